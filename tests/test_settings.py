import re
from pathlib import Path

import pytest

from recbole_newsfb.cli.newsfb import main
from recbole_newsfb.host.run import configure
from recbole_newsfb.settings import FIELDS, INHERITED, page
from recbole_newsfb.settings.names import OUR_MODELS, RECBOLE_PROPERTIES, general_keys, model_keys
from recbole_newsfb.settings.reading import read_settings

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"


def test_the_page_is_up_to_date():
    text = PAGE.read_text(encoding="utf-8")
    assert text == page.updated(text), "run: python -m recbole_newsfb.settings.page docs/settings.md"
    assert all(field.about for section in page.SECTIONS for field in section.fields().values())


def test_each_default_passes_its_own_check():
    for field in FIELDS.values():
        for default in [] if field.default is INHERITED else [field.default, *field.under.values()]:
            assert field.checked(default, default) == default


@pytest.mark.parametrize("root", [RECBOLE_PROPERTIES.parent, OUR_MODELS.parent], ids=["RecBole", "ours"])
def test_every_key_that_code_looks_up_is_known(root):
    looked_up = re.compile(r"""config(?:\[|\.get\()\s*["']([a-zA-Z][\w-]*)["']""")
    files = [path for path in root.rglob("*.py") if path.name != "own_models.py"]
    keys = {key for path in files for key in looked_up.findall(path.read_text(encoding="utf-8"))}
    assert len(keys) > 30
    only_upstream = read_settings(OUR_MODELS.parent / "upstream/defaults/CARFeedback.yaml")
    assert not keys - general_keys() - model_keys() - FIELDS.keys() - only_upstream.keys()


def test_a_field_and_its_key_are_one_value(small):
    config = configure("Pop", "small", small | {"track": "LIVE"})
    assert config.track == config["track"] == "live"
    config["fold"], config.epochs = 2, 7
    assert (config.fold, config["epochs"]) == (2, 7)
    assert (config.changed(fold=3).fold, config.fold) == (3, 2)


def test_the_command_shows_each_value_and_its_origin(data_path, capsys):
    main(["settings", "--model=NRMS", "--dataset=small", f"--data_path={data_path}", "--protocol=impression"])
    rows = re.findall(r"^(\w+): (.*?) +# (\w+)", capsys.readouterr().out, re.MULTILINE)
    shown = {key: (value, origin) for key, value, origin in rows}
    assert shown["protocol"] == ("impression", "given")
    assert shown["loss_type"] == ("NCE", "model")
    assert shown["topk"] == ("[5, 10]", "protocol")
    assert shown["update_epochs"] == ("3", "newsfb")
    assert shown["seed"] == ("2020", "RecBole")
    assert "kg_reverse_r" not in shown
