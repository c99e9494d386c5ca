import re
import shlex
import shutil
from pathlib import Path

from recbole_newsfb.cli import newsfb, run_recbole
from recbole_newsfb.convert.simulate import simulate
from tests.convert.fixtures import SOURCES

ROOT = Path(__file__).parents[1]


def test_the_examples_run(tmp_path, capsys):
    """On a made-up archive in Globo's layout and a made-up log, and for one epoch."""
    (tmp_path / "raw").mkdir()
    shutil.copy(SOURCES["globo"](tmp_path / "raw"), "archive.zip")
    site = simulate(seed=0, sessions=900, articles=90, days=8, length=3.5, shown=0, readers=200)
    site.clicks.to_pandas().to_csv("clicks.csv", index=False)
    site.articles.to_pandas().to_csv("articles.csv", index=False)
    blocks = re.findall(r"```(sh|python|yaml)\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert len(blocks) == 4
    for language, code in blocks:
        if language == "python":
            exec(code, {})
            continue
        if language == "yaml":
            Path("paper.yaml").write_text(code)
            code = "newsfb benchmark paper.yaml --epochs=1 --fold=2"
        for command, *words in map(shlex.split, code.splitlines()):
            if command == "newsfb":
                newsfb.main(words)
            else:
                run_recbole.main([*words, "--epochs=1"])
    assert capsys.readouterr().out.count("article_id") == 2
    assert len(list(Path("saved").glob("*.pth"))) == 3
    assert "SASRec" in Path("results/paper/results.md").read_text()


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
