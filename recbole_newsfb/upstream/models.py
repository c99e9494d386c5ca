"""A model's defaults and doc page in RecBole's style, made from its source and its YAML."""

import ast
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from recbole_newsfb.upstream.source import PACKAGE, copies

HERE = Path(__file__).parent
MODELS = ("CARFeedback", "CAR", "NRMS", "TempRec", "DUMN", "TailNet")  # each after the one that it extends
SETTING = re.compile(r"^(\w+): *(.*?) *# (\(.*?\)) *(.*)$", re.MULTILINE)
# RecBole reads these, where a model reads the rest. Our own comments on them speak of our trainer.
HOST_KEYS = {
    "learning_rate": "The optimizer's step size.",
    "train_neg_sample_args": "The model needs no sampled rows.",
}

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

{notes}**A Running Example:**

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
    def module(self) -> str:
        return f"model.{self.family}.{self.name.lower()}"

    def defaults(self) -> str:
        """RecBole's YAML files inherit nothing."""
        rows = [(f"{key}: {value}", f"{kind} {about}") for key, (value, kind, about) in self._settings.items()]
        return "".join(f"{setting:31} # {comment}".rstrip() + "\n" for setting, comment in rows)

    def page(self) -> str:
        settings = [
            f"- ``{key} {kind}`` : {about} Defaults to ``{value}``."
            for key, (value, kind, about) in self._settings.items()
        ]
        notes = [_text_if_any(HERE / "pages" / f"{name}.rst") for name in self.lineage]
        return PAGE.format(
            notes="".join(f"{note}\n" for note in notes if note),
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
    def lineage(self) -> list[str]:
        """Its bases, oldest first, and itself."""
        base = ast.unparse(self._class.bases[0])
        return [*(Model(base).lineage if base in MODELS else dict.fromkeys(["NextClickRecommender", base])), self.name]

    @cached_property
    def _settings(self) -> dict[str, tuple[str, str, str]]:
        """The value, type and meaning of each key that is read there. defaults/ has those that differ from ours."""
        read = {*re.findall(r'config\["([a-z_]+)"\]', "".join(copies(self.module).values())), *HOST_KEYS}
        settings: dict[str, tuple[str, str, str]] = {}
        for name in self.lineage:
            for folder in (PACKAGE / "model" / "properties", HERE / "defaults"):
                for key, value, kind, about in SETTING.findall(_text_if_any(folder / f"{name}.yaml")):
                    if key in read:
                        about = re.sub(r" ?The other keys are .*", "", about) or settings[key][2]
                        settings[key] = value, kind, HOST_KEYS.get(key, about)
        return settings


def _text_if_any(path: Path) -> str:
    return path.read_text(encoding="utf-8") if path.exists() else ""


def _marked(docstring: str | None) -> str:
    return re.sub(r"`+", "``", docstring or "")
