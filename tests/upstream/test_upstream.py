import ast
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml

from recbole_newsfb.cli import upstream as command
from recbole_newsfb.cli.newsfb import main
from recbole_newsfb.upstream.models import MODELS, Model
from recbole_newsfb.upstream.parts import PARTS, chosen_parts
from recbole_newsfb.upstream.source import copies

RECBOLE = Path(find_spec("recbole").origin).parent
# An installed RecBole has no docs, so these stand in for its index pages.
INDEXES = {
    "user_guide/model_intro.rst": "   model/context/lr\r\n\r\n   model/sequential/fpmc\r\n   model/sequential/sine\r\n",
    "user_guide/usage.rst": "   usage/run_recbole\n   usage/qa",
    "recbole/recbole.evaluator.rst": "   recbole.evaluator.metrics\n",
    "recbole/recbole.model.sequential_recommender.rst": "   recbole.model.sequential_recommender.bert4rec\n",
    "recbole/recbole.model.context_aware_recommender.rst": "   recbole.model.context_aware_recommender.afm\n",
}
EDITED = ["data/utils.py", "evaluator/collector.py", "evaluator/register.py", "sampler/__init__.py"]
EDITED += [f"model/{family}_recommender/__init__.py" for family in ("sequential", "context_aware")]


def bare_checkout(folder):
    """Only the files that the command reads."""
    files = {f"docs/source/{name}": text.encode() for name, text in INDEXES.items()}
    for name in [*EDITED, "model/abstract_recommender.py", "trainer/trainer.py"]:
        files[f"recbole/{name}"] = (RECBOLE / name).read_bytes()
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


@pytest.fixture
def checkout(tmp_path):
    return bare_checkout(tmp_path / "RecBole")


def upstream(checkout, *flags):
    main(["upstream", str(checkout), *flags])
    return contents(checkout)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_printed_command_passes_there_without_the_plugin(tmp_path, capsys):
    checkout = tmp_path / "RecBole"
    shutil.copytree(RECBOLE, checkout / "recbole", ignore=shutil.ignore_patterns("dataset_example"))
    (checkout / "recbole_newsfb.py").write_text("raise ImportError\n")
    main(["upstream", str(checkout)])
    arguments = re.search("To test it there: python (.*)", capsys.readouterr().out)[1].split()
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run([sys.executable, *arguments], cwd=checkout, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:]
    assert "23 passed" in done.stdout


@pytest.mark.parametrize("part", PARTS)
def test_a_part_is_small_and_whole_by_itself(part, checkout):
    before, after = contents(checkout), upstream(checkout, "--part", part.lower())
    added = {name: after[name].decode() for name in after.keys() - before.keys()}
    assert sum(text.count("\n") for name, text in added.items() if name.startswith("recbole/")) < 800
    assert any("def test_" in text for text in added.values())
    for name, data in before.items():  # no line of RecBole's is changed, and the trainer is left alone
        assert set(data.splitlines()) <= set(after[name].splitlines())
    assert after["recbole/trainer/trainer.py"] == before["recbole/trainer/trainer.py"]
    for name in filter(lambda name: name.endswith(".py"), after):
        for module in re.findall(r"^from recbole\.(\S+) import", after[name].decode(), re.MULTILINE):
            path = module.replace(".", "/")
            assert f"recbole/{path}.py" in after or (RECBOLE / path).is_dir() or (RECBOLE / f"{path}.py").exists()
    listed = [entry for name in INDEXES for entry in after[f"docs/source/{name}"].decode().split()]
    pages = [name for name in added if name.endswith(".rst")]
    assert pages
    assert all(sum(page.endswith(f"/{entry}.rst") for entry in listed) == 1 for page in pages)
    assert upstream(checkout, "--part", part) == after
    assert part in command.__doc__


def test_parts_apply_together_as_they_do_one_by_one(checkout, tmp_path):
    before = contents(checkout)
    assert upstream(checkout, "--dry-run") == before
    together, other = upstream(checkout), bare_checkout(tmp_path / "other")
    for part in PARTS:
        main(["upstream", str(other), "--part", part])
    assert contents(other) == together == upstream(checkout)
    assert b"sine\r\n   model/sequential/carfeedback\r\n" in together["docs/source/user_guide/model_intro.rst"]


def test_nothing_of_the_plugin_goes_there(tmp_path):
    code = {name: text for part in chosen_parts(None) for name, text in part.files.items() if name.endswith(".py")}
    for name, text in code.items():
        ast.parse(text, feature_version=(3, 8))
        assert not re.search(r'recbole_newsfb|plugin|[fF]reshness|[."]catalogue|noqa', text), name
        (tmp_path / name.replace("/", "_")).write_text(text, encoding="utf-8")
    # A statement that stayed behind must leave no name undefined, and no import unused.
    lint = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F", "--target-version=py38", "."]
    done = subprocess.run(lint, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", MODELS)
def test_the_defaults_are_ours(name):
    from recbole_newsfb.host.zoo import find_model, model_defaults

    model, ours = Model(name), model_defaults(find_model(name))
    theirs = yaml.safe_load(model.defaults())
    assert all(theirs[key] == ours[key] for key in theirs.keys() & ours.keys())
    code = "".join(copies(model.module).values())
    assert {key for key in ours if key.islower() and f'config["{key}"]' in code} <= theirs.keys()
    assert all(f"``{key} (" in model.page() for key in theirs)


def test_nothing_is_replaced_unasked(checkout):
    theirs = checkout / "recbole/model/sequential_recommender/nrms.py"
    theirs.write_text("# their own NRMS\n")
    before = contents(checkout)
    with pytest.raises(SystemExit, match="would replace .*nrms.py.*--force"):
        upstream(checkout)
    assert contents(checkout) == before
    upstream(checkout, "--force")
    assert b"class NRMS(" in theirs.read_bytes()


def test_a_shared_file_may_be_formatted_between_parts(checkout):
    upstream(checkout, "--part", "NRMS")
    shared = checkout / "recbole/model/news_layers/features.py"
    formatted = ast.unparse(ast.parse(shared.read_text()))
    shared.write_text(formatted)
    upstream(checkout, "--part", "metrics")
    assert shared.read_text() == formatted


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [("data/utils.py", "# rewritten\n", "utils.py lacks"), ("trainer/trainer.py", "NewsCollector\n", "release 0.1.0")],
)
def test_an_unfamiliar_checkout_is_left_alone(file, text, message, checkout):
    (checkout / "recbole" / file).write_text(text)
    before = contents(checkout)
    with pytest.raises(SystemExit, match=message):
        upstream(checkout, "--force")
    assert contents(checkout) == before


def test_slips_are_named(checkout):
    with pytest.raises(SystemExit, match="not a RecBole checkout"):
        main(["upstream", "."])
    with pytest.raises(SystemExit, match="Did you mean 'metrics'"):
        upstream(checkout, "--part", "metric")
