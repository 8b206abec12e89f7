"""The fitted rows as arrays, with a description of their columns and their labels."""

import datetime
import re
import zoneinfo
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from stanreg._types import Array, Json


def write_table(frame: pd.DataFrame) -> tuple[Json, dict[str, Array]]:
    """Columns as one matrix, a category as its level's position, and each index level apart."""
    values, levels = np.empty(frame.shape), {}
    for position, (name, column) in enumerate(frame.items()):
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.cat.remove_unused_categories()
            levels[name], column = list(column.cat.categories), column.cat.codes
        values[:, position] = column
    arrays, index = {"values": values}, []
    for number, name in enumerate(frame.index.names):
        arrays[f"index_{number}"], notes = _write_labels(frame.index.get_level_values(number))
        index.append(notes | {"name": name if isinstance(name, int | None) else str(name)})
    return {"columns": list(frame.columns), "levels": levels, "index": index}, arrays


def read_table(table: Json, arrays: Mapping[str, Array]) -> pd.DataFrame:
    columns: dict[str, Any] = dict(zip(table["columns"], arrays["values"].T, strict=True))
    for name, levels in table["levels"].items():
        categories = pd.Index(levels, dtype=object)
        columns[name] = pd.Categorical.from_codes(columns[name].astype(int), categories)
    index = [
        _read_labels(arrays[f"index_{number}"], notes).rename(notes["name"])
        for number, notes in enumerate(table["index"])
    ]
    return pd.DataFrame(columns, index[0] if len(index) == 1 else pd.MultiIndex.from_arrays(index))


def zone_record(text: str | None) -> str | float | None:
    """A time zone's IANA name or its fixed offset in seconds, from how any library prints it.

    A zone that has neither, such as the local one, becomes UTC. The instants stay the same.
    """
    if text is None:
        return None
    if found := re.fullmatch(r"tzoffset\(.*, (-?\d+)\)", text):
        return float(found[1])
    if found := re.fullmatch(r"pytz\.FixedOffset\((-?\d+)\)", text):
        return 60 * float(found[1])
    if found := re.fullmatch(r"UTC([-+])(\d\d):(\d\d)", text):
        return float(f"{found[1]}1") * (3600 * int(found[2]) + 60 * int(found[3]))
    if found := re.fullmatch(r"tzfile\('(?:.*zoneinfo/)?(.*)'\)", text):
        return found[1]
    return "UTC" if "(" in text else text


def _write_labels(labels: pd.Index) -> tuple[Array, Json]:
    if isinstance(labels, pd.DatetimeIndex):
        if isinstance(labels.tz, datetime.timezone) and labels.tz != datetime.UTC:
            zone: str | float | None = labels.tz.utcoffset(None).total_seconds()
        else:
            zone = zone_record(labels.tz and str(labels.tz))
        return labels.asi8, {"kind": "times", "unit": labels.unit, "zone": zone}
    if isinstance(labels.dtype, np.dtype) and labels.dtype.kind in "iuf":
        return labels.to_numpy(), {"kind": "numbers"}
    codes, distinct = pd.factorize(labels, use_na_sentinel=False)
    plain = [
        label.item() if isinstance(label, np.number | np.bool_) else label for label in distinct
    ]
    plain = [label if isinstance(label, str | int | float) else str(label) for label in plain]
    return codes, {"kind": "labels", "labels": plain}


def _read_labels(values: Array, notes: Json) -> pd.Index:
    if notes["kind"] == "times":
        instants = pd.DatetimeIndex(values.view(f"datetime64[{notes['unit']}]"))
        return instants.tz_localize("UTC").tz_convert(_zone(notes["zone"]))
    return pd.Index(notes["labels"])[values] if notes["kind"] == "labels" else pd.Index(values)


def _zone(record: str | float | None) -> datetime.tzinfo | None:
    if not isinstance(record, str):
        return None if record is None else datetime.timezone(datetime.timedelta(seconds=record))
    try:
        return datetime.UTC if record == "UTC" else zoneinfo.ZoneInfo(record)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):  # unknown on this machine
        return datetime.UTC
