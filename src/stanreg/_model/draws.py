"""Draws by name. Each array has the draws along its first axis, chain after chain."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from stanreg._errors import check_integer
from stanreg._types import Array

Draws: TypeAlias = Mapping[str, Array]


def count(draws: Draws) -> int:
    return len(next(iter(draws.values())))


def select(draws: Draws, which: Any) -> Draws:
    return {name: values[which] for name, values in draws.items()}


def evenly_spaced(total: int, most: int) -> Array:
    """Up to `most` of `total` positions. Among draws, they come from all the chains."""
    return np.linspace(0, total - 1, min(check_integer("n", most, 1), total)).round().astype(int)
