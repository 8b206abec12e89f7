"""Data dictionaries: checked on the way in, and Stan's complaints about them put plainly."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from stanreg._errors import DataError

_LARGEST_INT = 2**31 - 1


def checked(data: Mapping[str, Any]) -> dict[str, Any]:
    """Each entry as an array whose type Stan will accept wherever its values allow."""
    return {str(name): _entry(name, value) for name, value in data.items()}


def _entry(name: str, value: Any) -> Any:
    if isinstance(value, Mapping):  # a Stan tuple
        return checked(value)
    try:
        if np.asarray(value).dtype.kind in "USMmc":
            raise TypeError
        array = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise DataError(
            f"The data entry {name!r} must be a number or a rectangular array of numbers."
        ) from None
    if np.isnan(array).any():
        where = np.argwhere(np.isnan(array))[0].tolist()
        at = f" at position {where}, counting from 0" if where else ""
        raise DataError(f"The data entry {name!r} has a missing value{at}. Stan takes none.")
    # Stan reads an integer as a real, but neither 3.0 nor a 64-bit integer as an int.
    whole = (np.abs(array) <= _LARGEST_INT).all() and (array == np.round(array)).all()
    return array.astype(int) if whole else array


def complaint(output: str, data: Mapping[str, Any]) -> DataError | None:
    """The fault that CmdStan found in the data, if that is why it stopped."""
    if found := re.search(r"stage=data initialization; variable name=([\w.]+)(.*)", output):
        name = found[1]
        if name not in data:
            return DataError(f"The program needs the data entry {name!r}, which is missing.")
        if shapes := re.search(r"declared=(\(.*?\)); dims found=(\(.*?\))", found[2]):
            return DataError(
                f"The data entry {name!r} has shape {shapes[2]}, but the program declares "
                f"{shapes[1]}. An empty shape is a single number."
            )
        if "non-int" in output:
            return DataError(f"The data entry {name!r} must hold whole numbers below 2**31.")
        return DataError(f"The data entry {name!r} does not match its declaration{found[2]}")
    found = re.search(r"model_program_namespace::model_program: ((\w+).*?) \(in ", output)
    if found and found[2] in data:
        return DataError(f"The data entry {found[2]!r} is out of bounds: {found[1]}.")
    return None
