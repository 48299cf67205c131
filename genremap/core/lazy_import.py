"""Importing public names on first use, so that `--help` loads no numerical library."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def create_lazy_getattr(package: str, modules_by_name: dict[str, str]) -> Callable[[str], Any]:
    """Return a module-level `__getattr__` for `package`, given the submodule of each name."""

    def import_attribute(name: str) -> Any:
        if name not in modules_by_name:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{modules_by_name[name]}"), name)

    return import_attribute
