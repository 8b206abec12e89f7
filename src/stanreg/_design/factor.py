"""One expression of a formula, with what it learned from the data: levels, knots, means."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design import expression
from stanreg._design.columns import LARGEST, as_categories, level_name, match_levels, row_name
from stanreg._errors import DataError, FormulaError, suggestion
from stanreg._types import Array

_CONTRASTS = ("treatment", "sum", "helmert", "diff", "poly")


@dataclass(frozen=True)
class Factor:
    name: str
    source: str
    state: dict[str, str]
    levels: list[str] | None  # of a category
    basis: list[str] | None  # the column labels of a polynomial or spline

    @classmethod
    def learn(cls, name: str, source: str, frame: pd.DataFrame) -> "Factor":
        state: dict[str, str] = {}
        tree = expression.parse(source)
        value = _evaluate(name, tree, frame, state)
        if isinstance(value, Mapping):
            return cls(name, source, state, None, [str(label) for label in value])
        if not (isinstance(value, pd.Categorical) or is_declared_category(tree)):
            return cls(name, source, state, None, None)
        levels = list(as_categories(pd.Series(value)).remove_unused_categories().categories)
        if isinstance(tree, ast.Call) and (order := _settings(tree)[1]):
            levels = [level for level in dict.fromkeys(map(level_name, order)) if level in levels]
        return cls(name, source, state, levels, None)

    @cached_property
    def tree(self) -> ast.expr:
        return expression.parse(self.source)

    @cached_property
    def columns(self) -> list[str]:
        return expression.columns_in(self.tree)

    def width(self, reduced: bool) -> int:
        return len(self.levels) - reduced if self.levels else len(self.basis or [self.name])

    def labels(self, reduced: bool) -> list[str]:
        if not self.levels:
            return [f"{self.name}[{label}]" for label in self.basis] if self.basis else [self.name]
        layout = self._contrasts.get_factor_format(self.levels, reduced)
        fields = self._contrasts.get_coding_column_names(self.levels, reduced)
        return [layout.format(name=self.name, field=field) for field in fields]

    def values(self, frame: pd.DataFrame) -> Array:
        """A number for each row, or its level's position; rows by columns for a basis."""
        value = _evaluate(self.name, self.tree, frame, dict(self.state))
        if not self.levels:
            return np.column_stack([*value.values()]) if self.basis else np.asarray(value, float)
        return match_levels(pd.Series(value, frame.index, name=self.name), self.levels)

    def encode(self, frame: pd.DataFrame, reduced: bool) -> Array:
        """The factor's columns of the design matrix."""
        if not self.levels:
            return self.values(frame).reshape(len(frame), -1)
        coding = self._contrasts.get_coding_matrix(self.levels, reduced)
        return np.asarray(coding, dtype=float)[self.values(frame)]

    @cached_property
    def _contrasts(self) -> Any:
        from formulaic.transforms.contrasts import ContrastsRegistry

        choice = _settings(self.tree)[0] if isinstance(self.tree, ast.Call) else None
        called = choice.func if isinstance(choice, ast.Call) else choice
        kind = ast.unparse(called).removeprefix("contr.").lower() if called else "treatment"
        positional, named = (
            expression.literal_arguments(choice) if isinstance(choice, ast.Call) else ([], {})
        )
        settings = [*positional, *named.values()]
        if kind not in _CONTRASTS or len(settings) > (kind == "treatment"):
            raise FormulaError(
                f"Unknown contrasts in {self.name}. Use contr.treatment('level'), contr.sum, "
                "contr.helmert, contr.diff or contr.poly."
            )
        base = [level_name(setting) for setting in settings]
        if base and base[0] not in (levels := self.levels or []):
            raise FormulaError(f"{self.name} names no level. {suggestion(base[0], levels)}")
        return getattr(ContrastsRegistry, kind)(*base)


def is_declared_category(tree: ast.expr) -> bool:
    return isinstance(tree, ast.Call) and ast.unparse(tree.func) == "C"


def _settings(call: ast.Call) -> tuple[ast.expr | None, list[Any] | None]:
    """The contrasts and the order of levels in `C(x, contrasts, levels=[...])`."""
    if not is_declared_category(call):
        return None, None
    named = {keyword.arg: keyword.value for keyword in call.keywords}
    order = named.pop("levels", None)
    contrasts = [*call.args[1:], *filter(None, [named.pop("contrasts", None)])]
    if named or len(contrasts) > 1 or not isinstance(order, ast.List | None):
        raise FormulaError("C() takes a column, then contrasts and levels=[...].")
    levels = expression.literal_arguments(ast.Call(call.func, order.elts, []))[0] if order else None
    return (contrasts[0] if contrasts else None), levels


def _evaluate(name: str, tree: ast.expr, frame: pd.DataFrame, state: dict[str, str]) -> Any:
    with np.errstate(all="ignore"):
        value = expression.evaluate(tree, frame, state)
    if isinstance(value, pd.Categorical) or expression.column_of(tree):
        return value
    if not (columns := expression.columns_in(tree)):
        raise FormulaError(f"The term {name} uses no column.")
    for part in value.values() if isinstance(value, Mapping) else [value]:
        if (bad := ~(np.abs(np.asarray(part, dtype=float)) <= LARGEST)).any():
            position = int(np.argmax(bad))
            inputs = ", ".join(f"{column} = {frame[column].iloc[position]}" for column in columns)
            raise DataError(
                f"{name} has no finite value in {row_name(frame.index, position)}, where "
                f"{inputs}. Change the term, or leave such rows out."
            )
    return value
