"""The source files behind a user's model, so that an edit to any of them makes its runs new ones."""

import ast
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec, resolve_name
from pathlib import Path

import recbole_newsfb
from recbole_newsfb.files import digest
from recbole_newsfb.host.own_models import is_own, source_file

INSTALLED = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "platstdlib", "purelib", "platlib")]
INSTALLED.append(Path(recbole_newsfb.__file__).resolve().parent)

_loaded: dict[tuple[str, Path], str] = {}  # by the name and file of an imported module, its digest when first seen


def class_files(model: type) -> list[Path]:
    """The files that define the model and its bases, as far as they are the user's own."""
    kinds = [kind for kind in model.__mro__ if is_own(kind) and not kind.__module__.startswith("torch.")]
    files = [source_file(kind) for kind in kinds if kind.__module__ not in sys.stdlib_module_names]
    return [file for file in files if file]


def imported_files(model: type) -> list[Path]:
    """The user's modules that those files import, at any depth and also inside functions. Libraries are left out."""
    modules = {source_file(kind): sys.modules[kind.__module__].__package__ for kind in model.__mro__}
    waiting = [(file, modules[file]) for file in class_files(model)]
    found: dict[str, Path] = {}
    while waiting:
        for name in _imports(*waiting.pop()):
            if name not in found and (file := _own_file(name)):
                found[name] = file
                waiting.append((file, name if file.stem == "__init__" else name.rpartition(".")[0]))
    _loaded.update({module: digest([module[1]]) for module in found.items() if module not in _loaded})
    return [file for _, file in sorted(found.items())]


def forget_edited() -> None:
    """Python keeps a module once it is imported. After an edit, a run must not get the old code under a new key."""
    if any(not file.exists() or digest([file]) != then for (_, file), then in _loaded.items()):
        for name, _ in _loaded:
            sys.modules.pop(name, None)
        _loaded.clear()


def _imports(file: Path, package: str | None) -> Iterator[str]:
    """The names that may be modules, each after the packages that hold it."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        names = []
        match node:
            case ast.Import():
                names = [alias.name for alias in node.names]
            case ast.ImportFrom() if package or not node.level:
                base = resolve_name("." * node.level + (node.module or ""), package)
                names = [f"{base}.{alias.name}" for alias in node.names]
            case ast.Call(args=[ast.Constant(value=str(name))]) if ast.unparse(node.func).endswith("import_module"):
                names = [name]
        for parts in (name.split(".") for name in names):
            yield from (".".join(parts[: end + 1]) for end in range(len(parts)))


def _own_file(name: str) -> Path | None:
    with suppress(ImportError, ValueError):  # not a module, but a name in one
        origin = getattr(find_spec(name), "origin", None) or ""
        file = Path(origin).resolve()
        is_library = any(file.is_relative_to(place) for place in INSTALLED) or "site-packages" in file.parts
        if origin.endswith(".py") and not is_library:
            return file
    return None
