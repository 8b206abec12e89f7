"""A document as one netCDF file."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import xarray as xr

from stanreg._errors import DataError
from stanreg._files import write_atomically
from stanreg._post.fitted import Fitted
from stanreg._storage import format_1, format_2
from stanreg._storage.document import Document, read_fit, write_fit
from stanreg._storage.names import SAMPLES
from stanreg._text import escaped
from stanreg._types import Array, PathLike

FORMAT_VERSION = 3


def save(fitted: Fitted, path: PathLike) -> None:
    document = write_fit(fitted)
    text = json.dumps(document.description)
    attributes = {
        "stanreg_format": FORMAT_VERSION,
        "stanreg": text,
        "sha256": _digest(text, document.groups),
    }
    groups = {name: _dataset(document, name) for name in document.groups}
    tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=attributes), **groups})
    # Built in memory, because HDF5 can take the process down when a disk fills under it.
    write_atomically(path, tree.to_netcdf(engine="h5netcdf"))


def load(path: PathLike) -> Fitted:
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
            document = _document(tree)
            if version == 1:
                document = format_1.migrate(document, list(tree["posterior"].indexes["term"]))
            return read_fit(format_2.migrate(document) if version <= 2 else document)
    except DataError:
        raise
    except Exception as error:  # HDF5 reports damage in many ways
        raise DataError(f"{path} is damaged, or is not a saved fit: {error}") from error


def _document(tree: xr.DataTree) -> Document:
    groups = {
        group: {str(name): array.to_numpy() for name, array in node.data_vars.items()}
        for group, node in tree.children.items()
    }
    if tree.attrs["sha256"] != _digest(tree.attrs["stanreg"], groups):
        raise ValueError("its contents do not match their checksum")
    return Document(json.loads(tree.attrs["stanreg"]), groups)


def _dataset(document: Document, group: str) -> xr.Dataset:
    """The arrays with dimensions and labels, which are for other readers, such as ArviZ."""
    arrays, description = document.groups[group], document.description
    if table := {"constant_data": "table", "filled_data": "filled"}.get(group):
        variables = {name: (("row", "column")[: v.ndim], v) for name, v in arrays.items()}
        return xr.Dataset(variables, {"column": list(map(escaped, description[table]["columns"]))})
    chains, draws = next(iter(arrays.values())).shape[:2]
    dataset = xr.Dataset(coords={"chain": np.arange(chains), "draw": np.arange(draws)})
    for name, values in arrays.items():
        axes = document.axes.get(name, {})
        dataset[name] = ([*SAMPLES, *(axes or [f"{name}_term"])][: values.ndim], values)
        for dimension, labels in axes.items():
            dataset.coords[dimension] = list(map(escaped, labels))
    return dataset


def _digest(text: str, groups: Mapping[str, Mapping[str, Array]]) -> str:
    digest = hashlib.sha256(text.encode())
    for group in sorted(groups):
        for name in sorted(groups[group]):
            array = groups[group][name]
            digest.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return digest.hexdigest()
