"""What a formula and the roles ask of a table, before any of its rows are read."""

from collections.abc import Sequence
from dataclasses import dataclass

from stanreg._design.formula import expression
from stanreg._design.formula.expression import columns_of
from stanreg._design.formula.parsing import Formula, parse_formula
from stanreg._design.table.roles import Roles
from stanreg._design.terms.censoring import condition_sources
from stanreg._errors import ArgumentError


@dataclass(frozen=True)
class TableRequest:
    formula: Formula
    offsets: dict[str, str]  # what adds to the linear predictor: expressions by their names
    conditions: dict[str, str]  # the expressions that mark censored rows, by their role
    numeric: list[str]  # the columns that a role needs to be numbers
    marking: list[str]  # the columns of the conditions
    ids: list[str]  # those of a sampling design, and of the residuals' series

    @classmethod
    def of(
        cls, text: str, roles: Roles, columns: Sequence[str], series: Sequence[str] = ()
    ) -> "TableRequest":
        offsets, conditions = _offset_sources(roles, columns), condition_sources(roles, columns)
        numeric = [
            name
            for name in (roles.weights, roles.trials, roles.se, roles.upper, roles.entry)
            if name
        ]
        numeric += columns_of(offsets.values())
        marking = columns_of(conditions.values())
        ids = [name for name in (roles.cluster, roles.strata, *series) if name is not None]
        formula = parse_formula(text, columns, numeric + marking + ids)
        return cls(formula, offsets, conditions, numeric, marking, ids)

    @property
    def fillable(self) -> list[str]:
        """The predictors that have no other role."""
        formula = self.formula
        others = {
            *columns_of(formula.outcomes),
            *formula.grouping_columns,
            *self.numeric,
            *self.marking,
            *self.ids,
        }
        return [name for name in dict.fromkeys(columns_of(formula.sources)) if name not in others]


def _offset_sources(roles: Roles, columns: Sequence[str]) -> dict[str, str]:
    """Each is a column, or a term such as log(t)."""

    def source(text: str) -> str:
        if text in columns or "(" not in text:
            return expression.column_expression(expression.require(text, columns))
        return expression.canonical(text, columns)[1]

    sources = {roles.offset: source(roles.offset)} if roles.offset else {}
    if roles.exposure:
        name = f"log({roles.exposure})"
        if name in sources or roles.exposure in sources:
            raise ArgumentError(f"{roles.exposure!r} is both the exposure and in the offset.")
        sources[name] = f"log({source(roles.exposure)})"
    return sources
