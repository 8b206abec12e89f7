"""Comparisons joined by & or |, which Python groups otherwise than people mean."""

import ast

_CONNECTIVES = {ast.BitAnd: "&", ast.BitOr: "|"}
COMPARISONS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}


def takes_connective(comparison: ast.Compare) -> bool:
    """Python reads `x > 0.5 & flag` as `x > (0.5 & flag)`.

    Brackets leave no node, but a side in brackets does not reach the comparison's edge.
    """
    return any(
        isinstance(side, ast.BinOp)
        and type(side.op) in _CONNECTIVES
        and (
            side.col_offset == comparison.col_offset
            or side.end_col_offset == comparison.end_col_offset
        )
        for side in [comparison.left, *comparison.comparators]
    )


def bracketed(comparison: ast.Compare) -> str:
    """What was meant: `(x > 0) & flag` for `x > 0 & flag`, and `(0 < x) & (x < 1)` for a chain."""

    def pieces(side: ast.expr) -> list[str]:
        if isinstance(side, ast.BinOp) and type(side.op) in _CONNECTIVES:
            return [*pieces(side.left), _CONNECTIVES[type(side.op)], *pieces(side.right)]
        return [f"({ast.unparse(side)})" if isinstance(side, ast.Compare) else ast.unparse(side)]

    words, shared = pieces(comparison.left), None
    for op, side in zip(comparison.ops, comparison.comparators, strict=True):
        first, *rest = pieces(side)
        words += ["&", shared] if shared else []
        words[-1] = f"({words[-1]} {COMPARISONS[type(op)]} {first})"
        words += rest
        shared = None if rest else first
    return " ".join(words)
