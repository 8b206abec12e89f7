"""Users' text as the names and labels that xarray and netCDF take."""

from collections.abc import Collection

SAMPLES = ("chain", "draw")


def label(text: str) -> str:
    """With escapes for the characters that cannot be printed, some of which HDF5 cannot hold."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def variable_name(name: str, taken: Collection[str]) -> str:
    """A tree reads a slash as a path, and a variable cannot share a dimension's name."""
    name = label(name).replace("/", "∕")
    while name in taken or name in SAMPLES:
        name += "_"
    return name


def level_dimension(factor: str, taken: Collection[str]) -> str:
    """A grouping factor's own name, if that is a plain word that nothing else has."""
    free = factor.isidentifier() and factor not in taken and factor not in SAMPLES
    return factor if free else variable_name(f"{factor}_level", taken)
