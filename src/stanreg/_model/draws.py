"""Draws by name. Each array has the draws along its first axis, chain after chain."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from stanreg._types import Array

Draws: TypeAlias = Mapping[str, Array]


def count(draws: Draws) -> int:
    return len(next(iter(draws.values())))


def select(draws: Draws, which: Any) -> Draws:
    return {name: values[which] for name, values in draws.items()}
