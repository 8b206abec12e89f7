"""A fit as one netCDF file. docs/saved-format.md describes the layout."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from stanreg._api.arviz import by_draw
from stanreg._api.fit import Fit, Provenance
from stanreg._errors import DataError
from stanreg._files import write_atomically
from stanreg._model.model import Model
from stanreg._types import Array, PathLike

FORMAT_VERSION = 1


def save(fit: Fit, path: PathLike) -> None:
    model, frame = fit._model, fit._frame
    scalars = {s.name: fit._values[:, :, model.width + k] for k, s in enumerate(model.scalars)}
    draws = {"coefficient": fit._values[:, :, : model.width], **scalars}
    groups = {
        "posterior": by_draw(draws, "term", term=model.design.coefficients),
        "sample_stats": by_draw(fit._sampler),
    }
    described: dict[str, Any] = {
        "model": model.to_json(),
        "seed": fit.seed,
        "provenance": asdict(fit.provenance),
    }
    if frame is not None:
        groups["constant_data"], described["table"] = _pack(frame)
    text = json.dumps(described)
    attributes = {
        "stanreg_format": FORMAT_VERSION,
        "stanreg": text,
        "sha256": _digest(text, groups),
    }
    tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=attributes), **groups})
    # Built in memory, because HDF5 can take the process down when a disk fills under it.
    write_atomically(path, tree.to_netcdf(engine="h5netcdf"))


def load(path: PathLike) -> Fit:
    """Open a fit written by `Fit.save`. This runs no code from the file and needs no CmdStan."""
    path = Path(path).expanduser()
    try:
        file = path.open("rb")
    except OSError as error:
        raise DataError(f"Cannot open {path}: {error.strerror}.") from None
    try:
        with file, xr.open_datatree(file, engine="h5netcdf") as tree:
            version = tree.attrs.get("stanreg_format")
            if version is None:
                raise DataError(f"{path} is a netCDF file, but not a fit saved by stanreg.")
            if version > FORMAT_VERSION:
                raise DataError(
                    f"{path} has format version {version}, and this stanreg reads up to "
                    f"{FORMAT_VERSION}. Upgrade stanreg to open it."
                )
            groups = {name: node.to_dataset().load() for name, node in tree.children.items()}
            if tree.attrs["sha256"] != _digest(tree.attrs["stanreg"], groups):
                raise ValueError("its contents do not match their checksum")
            return _restore(json.loads(tree.attrs["stanreg"]), groups)
    except DataError:
        raise
    except Exception as error:  # HDF5 reports damage in many ways
        raise DataError(f"{path} is damaged, or is not a saved fit: {error}") from error


def _restore(described: dict[str, Any], groups: Mapping[str, xr.Dataset]) -> Fit:
    model, posterior = Model.from_json(described["model"]), groups["posterior"]
    values = np.dstack(
        [posterior[name] for name in ["coefficient", *(s.name for s in model.scalars)]]
    )
    sampler = {str(name): array.to_numpy() for name, array in groups["sample_stats"].items()}
    frame = _unpack(groups["constant_data"], described["table"]) if "table" in described else None
    provenance = Provenance(**described["provenance"])
    return Fit(
        tuple(model.parameters), described["seed"], values, sampler, model, frame, provenance
    )


def _digest(text: str, groups: Mapping[str, xr.Dataset]) -> str:
    digest = hashlib.sha256(text.encode())
    for group in sorted(groups):
        for name in sorted(map(str, groups[group].data_vars)):
            array = groups[group][name].to_numpy()
            digest.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return digest.hexdigest()


def _pack(frame: pd.DataFrame) -> tuple[xr.Dataset, dict[str, Any]]:
    """Columns as one matrix, a category as its level's position, and each index level apart."""
    values, levels = np.empty(frame.shape), {}
    for position, (name, column) in enumerate(frame.items()):
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.cat.remove_unused_categories()
            levels[name], column = list(column.cat.categories), column.cat.codes
        values[:, position] = column
    variables: dict[str, Any] = {"values": (("row", "column"), values)}
    index = []
    for number, name in enumerate(frame.index.names):
        labels, notes = _pack_labels(frame.index.get_level_values(number))
        variables[f"index_{number}"] = ("row", labels)
        index.append(notes | {"name": name if isinstance(name, int | None) else str(name)})
    table = {"columns": list(frame.columns), "levels": levels, "index": index}
    return xr.Dataset(variables, {"column": list(frame.columns)}), table


def _pack_labels(labels: pd.Index) -> tuple[Array, dict[str, Any]]:
    if isinstance(labels, pd.DatetimeIndex):
        return labels.asi8, {"unit": labels.unit, "zone": labels.tz and str(labels.tz)}
    if isinstance(labels.dtype, np.dtype) and labels.dtype.kind in "iuf":
        return labels.to_numpy(), {}
    codes, distinct = pd.factorize(labels, use_na_sentinel=False)
    plain = [label if isinstance(label, str | int | float) else str(label) for label in distinct]
    return codes, {"labels": plain}


def _unpack(dataset: xr.Dataset, table: dict[str, Any]) -> pd.DataFrame:
    columns: dict[str, Any] = dict(
        zip(table["columns"], dataset["values"].to_numpy().T, strict=True)
    )
    for name, levels in table["levels"].items():
        columns[name] = pd.Categorical.from_codes(
            columns[name].astype(int), pd.Index(levels, dtype=object)
        )
    levels = []
    for number, notes in enumerate(table["index"]):
        labels = dataset[f"index_{number}"].to_numpy()
        if "unit" in notes:
            labels = pd.DatetimeIndex(labels.view(f"datetime64[{notes['unit']}]"))
            labels = labels.tz_localize("UTC").tz_convert(notes["zone"])
        elif "labels" in notes:
            labels = pd.Index(notes["labels"])[labels]
        levels.append(pd.Index(labels, name=notes["name"]))
    return pd.DataFrame(
        columns, levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    )
