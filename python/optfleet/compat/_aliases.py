"""Makes a package importable under a second name. Both names give the same module objects."""

import importlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

# Holds a folder for each second name, with a module that sets the name up when first imported.
BOOT = Path(__file__).with_name("_boot")


class _Alias(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, alias: str, package: str) -> None:
        self.alias = alias
        self.package = package

    def _true_name(self, name: str) -> str:
        return self.package + name.removeprefix(self.alias)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != self.alias:
            return None
        if importlib.util.find_spec(self._true_name(name)) is None:
            return None
        return ModuleSpec(name, self)

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(self._true_name(module.__name__))


def is_foreign(name: str) -> bool:
    """Whether someone else's module of that name has been imported."""
    module = sys.modules.get(name)
    if module is None or module.__name__.startswith("optfleet."):
        return False
    return BOOT not in Path(getattr(module, "__file__", None) or "").parents


def install(alias: str, package: str, merged: Mapping[str, str] | None = None) -> None:
    """`merged` names, for a module that is loaded, the sub-modules that it also stands for."""
    if is_foreign(alias):
        return
    sys.meta_path.insert(0, _Alias(alias, package))
    # Importing a sub-module binds it in its parent, which would hide the function random_search.
    for name, module in list(sys.modules.items()):
        if name == package or name.startswith(package + "."):
            sys.modules[alias + name.removeprefix(package)] = module
    for name, parts in (merged or {}).items():
        for part in parts.split():
            sys.modules[f"{alias}.{name}.{part}"] = sys.modules[f"{package}.{name}"]
