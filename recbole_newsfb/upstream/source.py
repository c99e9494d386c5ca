"""Our source files, as they go to RecBole.

A statement whose first line has the comment `# plugin only` stays behind, and so do the imports that only such
statements used. That keeps our catalogue, freshness and the fast path out of the copy.
"""

import ast
import re
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
MARK = "# plugin only"
FOR_OUR_LINTERS = re.compile(r" +# (noqa|type: ignore).*")
# Where modules go, if not under the same name. RecBole has a model/layers.py of its own.
MOVED = {"model.layers": "model.news_layers", "data.sampler": "sampler.news_sampler"}


def their_name(module: str) -> str:
    """Modules of ours are named from the package down, as in `model.layers.tail`."""
    for ours, theirs in MOVED.items():
        module = module.replace(ours, theirs)
    return f"recbole.{module}"


def copies(module: str) -> dict[str, str]:
    """The text of a module and of all ours that it imports, by their paths in a checkout."""
    text, imported = _copy(module)
    files = {path: text for other in imported for path, text in copies(other).items()}
    if module.startswith("model.layers."):
        files["recbole/model/news_layers/__init__.py"] = '"""Parts that the news models and metrics share."""\n'
    return files | {their_name(module).replace(".", "/") + ".py": text}


@cache
def _copy(module: str) -> tuple[str, list[str]]:
    """Its text there, and the modules of ours that it still imports."""
    text = _without_marked((PACKAGE / f"{module.replace('.', '/')}.py").read_text(encoding="utf-8"))
    tree, lines, imported = ast.parse(text), text.splitlines(keepends=True), []
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    for node in reversed(tree.body):
        if not isinstance(node, ast.ImportFrom) or node.module == "__future__":
            continue
        source = resolve_name("." * node.level + (node.module or ""), f"{PACKAGE.name}.{module}".rpartition(".")[0])
        names = [name for name in node.names if (name.asname or name.name) in used]
        if names and source.startswith(f"{PACKAGE.name}."):
            imported.append(source.partition(".")[2])
            source = their_name(imported[-1])
        line = ast.unparse(ast.ImportFrom(source, names, 0)) + "\n"
        lines[node.lineno - 1 : node.end_lineno] = [line] if names else []
    return FOR_OUR_LINTERS.sub("", "".join(lines)), imported


def _without_marked(text: str) -> str:
    lines, dropped = text.splitlines(keepends=True), set[int]()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.stmt) and MARK in lines[node.lineno - 1]:
            start = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]) - 1
            dropped.update(range(start, node.end_lineno or node.lineno))
    kept = ""
    for number, line in enumerate(lines):
        if number not in dropped:
            kept += line
        elif number + 1 not in dropped and lines[number + 1 : number + 2] in ([], ["\n"]):
            kept = kept.rstrip("\n") + "\n"  # the blank lines above went with it
    return kept
