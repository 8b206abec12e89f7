"""Users' text inside our own."""


def escaped(text: str) -> str:
    """With escapes for the characters that cannot be printed. A terminal would act on some of
    them, and HDF5 cannot hold others."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def in_formula(column: object) -> str:
    """A column's name as a formula has to spell it."""
    return str(column) if str(column).isidentifier() else f"`{column}`"
