"""Users' text inside our own."""

import re


def escaped(text: str) -> str:
    """With escapes for the characters that cannot be printed. A terminal would act on some of
    them, and HDF5 cannot hold others."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def in_formula(column: object) -> str:
    """A column's name as a formula has to spell it."""
    return str(column) if str(column).isidentifier() else f"`{column}`"


def brief(name: str) -> str:
    """A coefficient's or an answer's name for the eye: without contrasts, or endless digits."""
    name = re.sub(r"C\(([^,()]+),[^\[]*?(?:\[.*?\])?\)\[", r"C(\1)[", name)
    return re.sub(r"(?<![\w.])(0\.0*[1-9]\d{3}|[1-9]\d*\.\d{3})\d{3,}(?![\w.])", _rounded, name)


def _rounded(found: re.Match[str]) -> str:
    return f"{float(found[0]):.{len(found[1].partition('.')[2])}f}"
