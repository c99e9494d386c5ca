"""Users' own models: loading them from model_dir, and finding the keys that they read."""

import ast
import sys
from importlib.util import module_from_spec, spec_from_file_location
from logging import getLogger
from pathlib import Path
from types import ModuleType

from recbole.model.abstract_recommender import AbstractRecommender

from recbole_newsfb.errors import InputError
from recbole_newsfb.model.base import contract_of
from recbole_newsfb.settings import Settings

LOADED = "newsfb_model_"  # how the names of modules from model_dir begin
_folders: set[Path] = set()  # that `_import_from` has put on sys.path


def is_own(kind: type) -> bool:
    return not kind.__module__.startswith(("recbole.", "recbole_newsfb."))


def recbole_base(model: type) -> type:
    """The nearest of a model's classes that RecBole defines."""
    return next(kind for kind in model.__mro__ if kind.__module__.startswith("recbole."))


def own_inputs(model: type) -> list[str]:
    """The batch fields that a user's model asks for beyond those of its base. Only a protocol gives them."""
    base = next(kind for kind in model.__mro__ if not is_own(kind))
    return [name for name in contract_of(model).inputs or () if name not in (contract_of(base).inputs or ())]


def load_model(path: Path, name: str) -> type:
    """The class of that name in a file. RecBole's `get_model` finds it from now on."""
    spec = spec_from_file_location(LOADED + path.stem, path)
    assert spec and spec.loader
    _import_from(path.parent.resolve())
    sys.modules[spec.name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    if not hasattr(module, name):
        raise InputError(f"{path} has no class {name}. Name the class as the model, with the same capitals.")
    sys.modules[f"recbole.model.general_recommender.{path.stem}"] = module  # the family that is searched first
    return getattr(module, name)


def _import_from(folder: Path) -> None:
    """Let a model import the files beside it, and not those of the same names in an earlier model_dir."""
    for earlier in _folders - {folder}:
        for name, module in list(sys.modules.items()):
            file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
            if (
                file
                and Path(file).is_relative_to(earlier / name.partition(".")[0])
                or file == str(earlier / f"{name}.py")
            ):
                del sys.modules[name]
        sys.path[:] = [place for place in sys.path if place != str(earlier)]
        _folders.remove(earlier)
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
        _folders.add(folder)


def loaded_from(model: type) -> Path | None:
    """The file of a class that came from model_dir."""
    path = source_file(model) if model.__module__.startswith(LOADED) else None
    return path and path.resolve()


def reload_model(path: Path, name: str) -> type:
    """The class that a checkpoint's Config had loaded from model_dir."""
    kind = getattr(sys.modules.get(LOADED + path.stem), name, None)
    if kind and loaded_from(kind) == path:
        return kind
    if not path.exists():
        raise InputError(f"The checkpoint's model was in {path}, which is gone. Put its model_dir back.")
    return load_model(path, name)


def source_file(kind: type) -> Path | None:
    """None for a class that was typed into a notebook or a shell."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return Path(file) if file and file.endswith(".py") and Path(file).is_file() else None


def keys_read_by(model: type) -> set[str] | None:
    """The keys that the user's own classes of a model look up. None if one has no source file to tell by.

    As in RecBole, a user's model may read a key that no YAML declares, and that must not be taken for a misspelling.
    """
    files = [source_file(kind) for kind in model.__mro__ if is_own(kind) and issubclass(kind, AbstractRecommender)]
    return None if None in files else {key for path in files if path for key in _looked_up(path)}


def warn_of_unset(config: Settings) -> None:
    """Config gives None for a key that it lacks, on which a user's model fails further on. It may also expect that."""
    path = source_file(config.model_class)
    if path and config.model_class.__module__.startswith(LOADED):
        for key in sorted(_looked_up(path) - set(config.final_config_dict)):
            defaults = path.with_name(f"{config.model}.yaml")
            getLogger().warning(f"{path} reads '{key}', which has no value. Give it a default in {defaults}.")


def _looked_up(path: Path) -> set[str]:
    """Each KEY of config["KEY"] and config.get("KEY") in a file."""
    keys = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        match node:
            case (
                ast.Subscript(value=owner, slice=ast.Constant(value=str(key)))
                | ast.Call(func=ast.Attribute(value=owner, attr="get"), args=[ast.Constant(value=str(key)), *_])
            ) if ast.unparse(owner).endswith(("config", "cfg")):
                keys.add(key)
    return keys
