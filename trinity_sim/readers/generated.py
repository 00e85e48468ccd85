"""Imports one module of a generated schema without the package around it, which is slow to load."""

import functools
import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType


@functools.cache
def schema_module(name: str) -> ModuleType:
    """As `importlib.import_module`, which it falls back on should a release move the file."""
    package, *inner = name.split(".")
    found = None if package in sys.modules else importlib.util.find_spec(package)
    if found and found.origin:
        path = Path(found.origin).parent.joinpath(*inner).with_suffix(".py")
        spec = importlib.util.spec_from_file_location(name, path)
        if path.is_file() and spec and spec.loader:
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            return module
    return importlib.import_module(name)
