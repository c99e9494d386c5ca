"""Applying parts to a checkout: whole or not at all, and only what it still lacks."""

import ast
import re
from contextlib import ExitStack
from pathlib import Path

from recbole_newsfb.errors import InputError
from recbole_newsfb.files import whole_file
from recbole_newsfb.upstream.parts import Insertion, Part, seeds


def plan(checkout: Path, parts: list[Part], force: bool = False) -> dict[str, bytes]:
    """The new contents of each file that changes. Nothing is written."""
    if not (checkout / "recbole/model/abstract_recommender.py").is_file():
        raise InputError(f"{checkout} is not a RecBole checkout. Give the folder that holds recbole/.")
    if b"NewsCollector" in (checkout / "recbole/trainer/trainer.py").read_bytes():
        raise InputError(f"{checkout} holds the change that release 0.1.0 made. Undo it, or use a fresh checkout.")
    files = {name: text for part in parts for name, text in part.files.items()}
    added = {name: text.encode() for name, text in files.items() if not _holds(checkout / name, text)}
    differing = [name for name in added if (checkout / name).exists()]
    if differing and not force:
        more = f" and {len(differing) - 1} more" * (len(differing) > 1)
        raise InputError(f"This would replace {checkout / differing[0]}{more}. To allow that, add --force.")
    return added | _edited(checkout, [insertion for part in parts for insertion in part.insertions])


def apply(checkout: Path, changes: dict[str, bytes]) -> None:
    """Every file is drafted before any takes its place, and ours do so before those that import them."""
    with ExitStack() as drafts:
        for name, data in reversed(changes.items()):
            drafts.enter_context(whole_file(checkout / name)).write_bytes(data)


def _holds(path: Path, text: str) -> bool:
    """Whether a file has this text, but for its line ends or what a formatter has done to its code."""
    if not path.exists():
        return False
    present = path.read_text(encoding="utf-8", errors="replace")
    try:
        return present == text or path.suffix == ".py" and ast.dump(ast.parse(present)) == ast.dump(ast.parse(text))
    except SyntaxError:
        return False


def _edited(checkout: Path, insertions: list[Insertion]) -> dict[str, bytes]:
    changes = {}
    for name in dict.fromkeys(insertion.file for insertion in insertions):
        path = checkout / name
        if not (path.exists() or name in seeds() or name.startswith("recbole/")):
            continue  # an installed RecBole has no docs or workflow
        stored = seeds()[name] if name in seeds() and not path.exists() else path.read_bytes().decode()
        before = text = stored.replace("\r\n", "\n")
        for insertion in insertions:
            if insertion.file == name:
                text = _inserted(text, insertion, path)
        if text != before:
            changes[name] = (text.replace("\n", "\r\n") if "\r\n" in stored else text).encode()
    return changes


def _inserted(text: str, insertion: Insertion, path: Path) -> str:
    """Lines are known by the first of them, so later edits to the others are kept."""
    _, after, lines, at_paragraph_end = insertion
    if lines.lstrip("\n").partition("\n")[0] in text.splitlines():
        return text
    text = text if text.endswith("\n") else f"{text}\n"
    if not after:
        return f"{text.rstrip()}\n{lines}\n"
    found = re.search(re.escape(f"{after}\n") + r"(?:.*\S.*\n)*" * at_paragraph_end, text)
    if not found:
        raise InputError(f"{path} lacks {after.strip()!r}, so nothing was changed. Check out RecBole 1.2.1.")
    return f"{text[: found.end()]}{lines}\n{text[found.end() :]}"
