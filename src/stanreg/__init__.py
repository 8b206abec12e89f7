"""Bayesian regression on Stan: a formula, a family and a prior in; draws and intervals out."""

import ast
import importlib
from pathlib import Path
from typing import Any

# The exports are listed in __init__.pyi. Each loads on first use, so that `import stanreg` and
# `stanreg --help` are instant.
_HOMES = {
    alias.name: statement.module
    for statement in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(statement, ast.ImportFrom)
    for alias in statement.names
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'stanreg' has no attribute {name!r}")
    if _HOMES[name] == __name__:
        return importlib.import_module(f"{__name__}.{name}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
