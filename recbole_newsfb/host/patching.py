"""The two ways in which we change what a name means in RecBole."""

import sys
from types import ModuleType
from typing import Any


def redirect(original: Any, replacement: Any, also_at_home: bool = True) -> None:
    """Make a function's or class's name mean `replacement` in each module that has imported it, ours excepted.

    So a script may import from RecBole before it calls `register`, or after. A class that calls
    `super(Name, self)` must keep its name in the module that defines it, which is what `also_at_home` is for.
    """
    name = original.__name__
    for module_name, module in list(sys.modules.items()):
        names = vars(module) if isinstance(module, ModuleType) else {}
        stays = module_name.startswith("recbole_newsfb.") or (module_name == original.__module__ and not also_at_home)
        if names.get(name) is original and not stays:
            names[name] = replacement


def overlay(module: ModuleType, **names: Any) -> ModuleType:
    """A view of a module in which some names differ. The module itself stays as it is."""
    view = ModuleType(module.__name__)
    vars(view).update(names, __spec__=module.__spec__, __getattr__=lambda name: getattr(module, name))
    return view
