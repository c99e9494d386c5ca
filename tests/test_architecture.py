import ast
import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "recbole_newsfb"


def test_no_two_classes_share_a_name():
    trees = [ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")]
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_files_that_the_page_names_exist():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    paths = re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", page)
    assert len(paths) > 25
    assert [path for path in paths if not any(PACKAGE.glob(f"**/{path}"))] == []
