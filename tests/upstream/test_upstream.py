import ast
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml

from recbole_newsfb.cli.newsfb import main
from recbole_newsfb.upstream.models import MODELS, PACKAGE, Model

# Of the plugin, only what RecBole needs in order to run at all on current libraries.
UPSTREAM_TESTS = """
import sys, unittest
for part in ("model", "evaluator", "data", "trainer"):
    sys.modules[f"recbole_newsfb.{part}"] = None
from recbole_newsfb.host import compat
compat.install()
import recbole
assert recbole.__file__.startswith(sys.argv.pop())
tests = unittest.TextTestRunner().run(unittest.defaultTestLoader.discover("tests/model"))
assert tests.wasSuccessful() and tests.testsRun == 4
"""


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(Path(find_spec("recbole").origin).parent, tmp_path / "RecBole" / "recbole")
    return tmp_path / "RecBole"


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_model_trains_there_without_the_plugin(checkout):
    main(["upstream", str(checkout)])
    command = [sys.executable, "-c", UPSTREAM_TESTS, str(checkout)]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    done = subprocess.run(command, cwd=checkout, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-5000:]
    assert all(f'"{name}"' in (checkout / "tests/model/test_news_models.py").read_text() for name in MODELS)


def test_the_files_are_ours_and_only_lines_are_added(checkout):
    index = checkout / "docs/source/user_guide/model_intro.rst"
    index.parent.mkdir(parents=True)
    index.write_bytes(b"   model/context/lr\r\n\r\n   model/sequential/fpmc\r\n")
    before = contents(checkout)
    main(["upstream", str(checkout), "--dry-run"])
    assert contents(checkout) == before
    main(["upstream", str(checkout)])
    after = contents(checkout)
    for name, data in before.items():
        lost = set(data.splitlines()) - set(after[name].splitlines()) if data != after[name] else set()
        assert lost <= {b"        self.eval_collector = Collector(config)"}
    for name in after.keys() - before.keys():
        if name.suffix == ".py":
            ast.parse(after[name], feature_version=(3, 8))
            assert b"recbole_newsfb" not in after[name]
    for model in map(Model, MODELS):
        assert (
            after[Path("recbole", model.path.relative_to(PACKAGE))].replace(b"news_layers", b"layers")
            == model.path.read_bytes()
        )
        assert f"   {model.page_name}\r\n".encode() in index.read_bytes()
    main(["upstream", str(checkout)])
    assert contents(checkout) == after


@pytest.mark.parametrize("name", MODELS)
def test_the_defaults_are_ours(name):
    from recbole_newsfb.host import install

    install()
    from recbole_newsfb.host.zoo import find_model, model_defaults

    model, ours = Model(name), model_defaults(find_model(name))
    theirs = yaml.safe_load(model.defaults())
    assert theirs.items() <= ours.items()
    assert {key for key in ours if f'config["{key}"]' in model.path.read_text()} <= theirs.keys()
    assert all(f"``{key} (" in model.page() for key in theirs)


def test_nothing_is_replaced_unasked(checkout):
    theirs = checkout / "recbole/model/sequential_recommender/nrms.py"
    theirs.write_text("# their own NRMS\n")
    before = contents(checkout)
    with pytest.raises(SystemExit, match="would replace .*nrms.py.*--force"):
        main(["upstream", str(checkout)])
    assert contents(checkout) == before
    main(["upstream", str(checkout), "--force"])
    assert b"class NRMS(" in theirs.read_bytes()


def test_an_unfamiliar_checkout_is_left_alone(checkout):
    with pytest.raises(SystemExit, match="not a RecBole checkout"):
        main(["upstream", "."])
    (checkout / "recbole/data/utils.py").write_text("# rewritten\n")
    before = contents(checkout)
    with pytest.raises(SystemExit, match="utils.py lacks"):
        main(["upstream", str(checkout)])
    assert contents(checkout) == before
