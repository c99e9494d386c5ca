"""A model's defaults and doc page in RecBole's style, made from its source and its YAML."""

import ast
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import recbole_newsfb

PACKAGE = Path(recbole_newsfb.__file__).parent
SETTING = re.compile(r"^(\w+): *(.*?) *# (\(.*?\)) *(.*)$", re.MULTILINE)
HOST_KEYS = ("learning_rate", "train_neg_sample_args")  # RecBole reads these, where a model reads the rest

PAGE = """\
{name}
{underline}

Introduction
---------------------

{reference}

{about}

Running with RecBole
-------------------------

**Model Hyper-Parameters:**

{settings}

**A Running Example:**

.. code:: python

   from recbole.quick_start import run_recbole

   run_recbole(model="{name}", dataset="ml-100k")

Tuning Hyper Parameters
-------------------------

Put these lines in ``hyper.test``. They are a starting point, and have not been tuned for any dataset.

.. code:: bash

   learning_rate choice [0.005,0.001,0.0005]
   embedding_size choice [32,64,128]

.. code:: bash

   python run_hyper.py --model={name} --dataset=[dataset_name] --params_file=hyper.test
"""


@dataclass
class Model:
    """Nothing is imported, so that this works without torch."""

    name: str

    @cached_property
    def path(self) -> Path:
        (path,) = (PACKAGE / "model").glob(f"*_recommender/{self.name.lower()}.py")
        return path

    @property
    def family(self) -> str:
        return self.path.parent.name

    @property
    def page_name(self) -> str:
        return f"model/{self.family.split('_')[0]}/{self.name.lower()}"

    def defaults(self) -> str:
        """RecBole's YAML files inherit nothing."""
        rows = [(f"{key}: {value}", f"{kind} {about}") for key, (value, kind, about) in self._settings.items()]
        return "".join(f"{setting:31} # {comment}".rstrip() + "\n" for setting, comment in rows)

    def page(self) -> str:
        settings = [
            f"- ``{key} {kind}`` : {about} Defaults to ``{value}``."
            for key, (value, kind, about) in self._settings.items()
        ]
        return PAGE.format(
            name=self.name,
            underline="=" * len(self.name),
            reference=_marked(ast.get_docstring(self._tree)).partition("\n\n")[2],
            about=_marked(ast.get_docstring(self._class)),
            settings="\n".join(settings),
        )

    @cached_property
    def _tree(self) -> ast.Module:
        return ast.parse(self.path.read_bytes())

    @cached_property
    def _class(self) -> ast.ClassDef:
        return next(node for node in self._tree.body if isinstance(node, ast.ClassDef) and node.name == self.name)

    @cached_property
    def _lineage(self) -> list[str]:
        """Its bases, oldest first, and itself."""
        base = ast.unparse(self._class.bases[0])
        return [*(Model(base)._lineage if base in MODELS else [base]), self.name]

    @cached_property
    def _settings(self) -> dict[str, tuple[str, str, str]]:
        """The value, type and meaning of each key, less those that only the plugin's data path reads."""
        code = [Model(name).path for name in self._lineage if name in MODELS] + shared_layers()
        text = "".join(path.read_text(encoding="utf-8") for path in code)
        settings: dict[str, tuple[str, str, str]] = {}
        for name in self._lineage:
            path = PACKAGE / "model" / "properties" / f"{name}.yaml"
            for key, value, kind, about in SETTING.findall(path.read_text(encoding="utf-8") if path.exists() else ""):
                if key in HOST_KEYS or f'config["{key}"]' in text:
                    about = re.sub(r" ?The other keys are .*", "", about)
                    settings[key] = value, kind, settings[key][2] if key in settings else about
        return settings


MODELS = ("CARFeedback", "CAR", "TempRec", "NRMS", "DUMN", "TailNet")


def shared_layers() -> list[Path]:
    layers = [path for path in (PACKAGE / "model" / "layers").glob("*.py") if path.stem != "graph"]  # none needs it
    return sorted([PACKAGE / "model" / "news_recommender.py", *layers])


def upstream_copy(path: Path) -> tuple[str, bytes]:
    """A file's name and contents there. RecBole has a layers.py of its own, so our layers/ becomes news_layers/."""
    name = path.relative_to(PACKAGE).as_posix().replace("/layers/", "/news_layers/")
    return f"recbole/{name}", path.read_bytes().replace(b"from ..layers.", b"from ..news_layers.")


def _marked(docstring: str | None) -> str:
    return re.sub(r"`+", "``", docstring or "")
