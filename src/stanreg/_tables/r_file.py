"""R's .rds and .rda files, parsed by rdata into a tree of objects. Nothing in them is evaluated."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from rdata.parser import DEFAULT_ALTREP_MAP, RData, RObject, RObjectInfo, RObjectType, parse_data

from stanreg._errors import DataError
from stanreg._tables import limits
from stanreg._tables.choice import choose
from stanreg._tables.compression import blocks
from stanreg._tables.formats import Sheet
from stanreg._tables.r_frame import RValue, variables_of
from stanreg._tables.variables import StoredColumn

# R compresses a file without changing its suffix.
_COMPRESSIONS = {b"\x1f\x8b": ".gz", b"BZ": ".bz2", b"\xfd7": ".xz"}
_WORKSPACE_START = b"RD"
_OBJECT_STARTS = (b"X\n", b"A\n", b"A\r\n", b"B\n")
# rdata meets damage, or a type of object that it lacks, with whatever error the next step raises.
_UNREADABLE = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


def read_r(path: Path, sheet: Sheet, encoding: str | None) -> list[StoredColumn]:
    try:
        parsed = _parse(_unpack(path))
        tables = _tables_in(RValue(parsed.object, encoding or parsed.extra.encoding or "utf-8"))
        if not tables:
            raise DataError(
                "it holds no data frame. In R, save one, as in "
                'saveRDS(as.data.frame(x), "table.rds").'
            )
        if list(tables) == [""] and sheet is not None:
            raise DataError("it holds one table, which has no name. Leave out sheet= (--sheet).")
        return variables_of(tables[choose(list(tables), sheet)])
    except (DataError, UnicodeError):
        raise
    except _UNREADABLE:
        raise DataError(
            "it is damaged, or holds something that only R can read, as some models and functions "
            'are. In R, save the plain table alone, as in saveRDS(data.frame(x), "table.rds").'
        ) from None


def _unpack(path: Path) -> bytes:
    """The file's content. rdata would unpack it without a limit."""
    with path.open("rb") as file:
        compression = _COMPRESSIONS.get(file.read(2), "")
        file.seek(0)
        content = b"".join(blocks(file, compression, limits.MAX_R_BYTES))
    if not content.startswith((_WORKSPACE_START, *_OBJECT_STARTS)):
        raise DataError("it is damaged, or was not written by R's save or saveRDS.")
    return content


def _parse(content: bytes) -> RData:
    """R saves some vectors as recipes (ALTREP). rdata's own cut 10:1 short, and lose an NA."""
    expanded = 0

    def sequence(state: RObject, kind: RObjectType) -> tuple[RObjectInfo, Any]:
        nonlocal expanded
        length, start, step = map(int, state.value)
        expanded += max(length, 0)
        limits.check_size(expanded, limits.MAX_CELLS, "cells")
        return replace(state.info, type=kind), np.arange(start, start + length * step, step)

    def numbers_as_text(state: RObject) -> tuple[RObjectInfo, Any]:
        numbers = state.value[0]
        return replace(numbers.info, type=RObjectType.STR, attributes=False), numbers.value

    recipes = {
        **DEFAULT_ALTREP_MAP,
        b"compact_intseq": lambda state: sequence(state, RObjectType.INT),
        b"compact_realseq": lambda state: sequence(state, RObjectType.REAL),
        b"deferred_string": numbers_as_text,
        b"wrap_list": DEFAULT_ALTREP_MAP[b"wrap_real"],
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="rdata")  # about the suffix, which is often wrong
        return parse_data(content, altrep_constructor_dict=recipes)


def _tables_in(top: RValue) -> dict[str, RValue]:
    """The data frames by name, with those in plain lists, as in study$visits."""
    objects = top.pairs() if top.kind is RObjectType.LIST else {"": top}
    tables = {}
    for name, value in objects.items():
        if value.is_data_frame:
            tables[name] = value
        elif value.kind is RObjectType.VEC and not value.classes:
            for position, (part, element) in enumerate(value.elements(), 1):
                if element.is_data_frame:
                    tables[f"{name}${part or position}".removeprefix("$")] = element
    return tables
