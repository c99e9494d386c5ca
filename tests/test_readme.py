import re
import shlex
import shutil
from pathlib import Path

from recbole_newsfb.cli import newsfb, run_recbole
from tests.convert.fixtures import SOURCES

ROOT = Path(__file__).parents[1]


def test_the_examples_run(tmp_path, capsys):
    """On a made-up archive in Globo's layout, and for one epoch."""
    (tmp_path / "raw").mkdir()
    shutil.copy(SOURCES["globo"](tmp_path / "raw"), "archive.zip")
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert len(blocks) == 3
    for language, code in blocks:
        if language == "python":
            exec(code, {})
            continue
        for command, *words in map(shlex.split, code.splitlines()):
            if command == "newsfb":
                newsfb.main(words)
            else:
                run_recbole.main([*words, "--epochs=1"])
    assert capsys.readouterr().out.count("article_id") == 2
    assert len(list(Path("saved").glob("*.pth"))) == 4


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
