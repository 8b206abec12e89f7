"""Expressions that compare a column of dates with a date, or put two such columns together."""

import ast

from stanreg._design.formula.expression import column_of, columns_in, shown
from stanreg._design.table.calendar import YEAR, Calendars
from stanreg._errors import DataError, FormulaError


class InYears(ast.NodeTransformer):
    """Counts every date of an expression from the earliest of its columns' origins."""

    def __init__(self, calendars: Calendars) -> None:
        self.calendars = calendars
        self.first = min(calendars.values(), key=lambda calendar: calendar.origin)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = column_of(node) or ""
        if self.calendars.get(name, self.first) == self.first:
            return self.generic_visit(node)
        # Rounded to the millisecond, so that equal dates stay equal.
        lead = self.first.read(name, self.calendars[name].origin)
        whole = f"floor(({ast.unparse(node)} + {lead!r}) * {YEAR!r} + 0.5) / {YEAR!r}"
        return ast.parse(whole, mode="eval").body

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        sides = [node.left, *node.comparators]
        for side, other in (sides, sides[::-1]):
            if (name := column_of(side)) in self.calendars and not columns_in(other):
                try:
                    if not (isinstance(other, ast.Constant) and isinstance(other.value, str)):
                        raise DataError("Write a date in quotes, as in '2024-01-31'.")
                    other.value = self.first.read(str(name), other.value)
                except DataError as error:
                    raise FormulaError(
                        f"Cannot compare the dates in {shown(node)}. {error}"
                    ) from None
        return self.generic_visit(node)
