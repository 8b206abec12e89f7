"""Data dictionaries: put in Stan's form on the way in, and Stan's complaints put plainly."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from stanreg._errors import DataError
from stanreg._types import Array

_LARGEST_INT = 2**31 - 1
_NOT_FINITE = re.compile(r"NaN|[+-]?Inf(inity)?", re.IGNORECASE)  # as Stan's JSON spells them


def checked(data: Mapping[str, Any], declared: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The entries in a form that Stan will accept wherever their values allow.

    `declared` is the program's data block, as stanc describes it. Without it, whatever is not an
    array of numbers is left out, and `complaint` explains that if the program needed it.
    """
    if declared is not None:
        return {name: _entry(name, data[name], declared[name]) for name in declared if name in data}
    entries = {}
    for name, value in data.items():
        with suppress(DataError):
            entries[str(name)] = _numbers(name, value)
    return entries


def _entry(name: str, value: Any, declaration: Mapping[str, Any]) -> Any:
    kind, dimensions = declaration["type"], declaration["dimensions"]
    if isinstance(kind, list):
        return _tuples(name, value, kind, dimensions)
    array = _numbers(name, value)
    # With one more dimension than declared, the numbers are already pairs of real and imaginary.
    if kind == "complex" and array.ndim == dimensions:
        return array.astype(complex)
    if array.dtype.kind == "c":
        raise DataError(f"The data entry {name!r} is complex, but the program declares {kind}.")
    return array


def _tuples(name: str, value: Any, slots: list[Any], dimensions: int) -> Any:
    """A tuple as Stan's JSON has it, with slots numbered from 1, or an array of such tuples."""
    keys = [str(number + 1) for number in range(len(slots))]
    try:
        if dimensions:
            return [_tuples(name, item, slots, dimensions - 1) for item in value]
        pairs = value.items() if isinstance(value, Mapping) else enumerate(value, 1)
        given = {str(key): item for key, item in pairs}
    except TypeError:
        given = {}
    if given.keys() != set(keys):
        raise DataError(
            f"The data entry {name!r} must hold tuples of {len(slots)} items, as declared."
        )
    return {
        key: _entry(f"{name}.{key}", given[key], slot)
        for key, slot in zip(keys, slots, strict=True)
    }


def _numbers(name: str, value: Any) -> Array:
    try:
        array = np.asarray(value)
        if array.dtype.kind == "U":
            array = np.asarray(value, dtype=object)
        objects = array.ravel() if array.dtype.kind == "O" else ()
        text = any(isinstance(item, str) and not _NOT_FINITE.fullmatch(item) for item in objects)
        if value is None or text or array.dtype.kind not in "biufcO":
            raise TypeError
        array = np.asarray(value, dtype=complex if array.dtype.kind == "c" else float)
    except (TypeError, ValueError, OverflowError):
        raise _not_numbers(name) from None
    if np.ma.is_masked(value):
        array = np.where(value.mask, np.nan, array)
    if array.dtype.kind == "c":
        return array
    # Stan reads an integer as a real, but neither 3.0 nor a 64-bit integer as an int.
    whole = (np.abs(array) <= _LARGEST_INT).all() and (array == np.round(array)).all()
    return array.astype(int) if whole else array


def _not_numbers(name: str) -> DataError:
    return DataError(f"The data entry {name!r} must be a number or a rectangular array of numbers.")


def complaint(output: str, data: Mapping[str, Any], sent: Mapping[str, Any]) -> DataError | None:
    """The fault that CmdStan found in the data, if that is why it stopped.

    `sent` is what `checked` made of `data`.
    """
    if found := re.search(r"stage=data initialization; variable name=((\w+)[\d.]*)(.*)", output):
        name, entry, details = found.groups()
        if entry not in data:
            return DataError(f"The program needs the data entry {entry!r}, which is missing.")
        if entry not in sent:
            return _not_numbers(entry)
        if shapes := re.search(r"declared=(\(.*?\)); dims found=(\(.*?\))", details):
            return DataError(
                f"The data entry {name!r} has shape {shapes[2]}, but the program declares "
                f"{shapes[1]}. An empty shape is a single number."
            )
        if "non-int" in output:
            return DataError(f"The data entry {name!r} must hold whole numbers below 2**31.")
        return DataError(f"The data entry {name!r} does not match its declaration{details}")
    found = re.search(r"model_program_namespace::model_program: ((\w+).*?) \(in ", output)
    if found and found[2] in data:
        return DataError(f"The data entry {found[2]!r} is out of bounds: {found[1]}.")
    # A program may use NaN as a marker, so a gap is named only once Stan has stopped at one.
    exceptions = re.findall(r"Exception: (.*\bnan\b.*)", output)
    if exceptions and (gaps := " ".join(_gaps(sent))):
        return DataError(f"{gaps} Stan stopped: {exceptions[-1]}")
    return None


def _gaps(entries: Mapping[str, Any]) -> Iterator[str]:
    for name, array in entries.items():
        if isinstance(array, np.ndarray) and np.isnan(array).any():
            where = np.argwhere(np.isnan(array))[0].tolist()
            at = f" at position {where}, counting from 0" if where else ""
            yield f"The data entry {name!r} has a missing value{at}."
