"""Users' text as the names that xarray and netCDF take."""

from collections.abc import Collection

from stanreg._text import escaped

SAMPLES = ("chain", "draw")


def variable_name(name: str, taken: Collection[str]) -> str:
    """A tree reads a slash as a path, and a variable cannot share a dimension's name."""
    name = escaped(name).replace("/", "∕")
    while name in taken or name in SAMPLES:
        name += "_"
    return name


def level_dimension(factor: str, taken: Collection[str]) -> str:
    """A grouping factor's own name, if that is a plain word that nothing else has."""
    free = factor.isidentifier() and factor not in taken and factor not in SAMPLES
    return factor if free else variable_name(f"{factor}_level", taken)
