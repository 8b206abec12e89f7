"""What counts as the draws of one quantity."""

import numbers

import numpy as np

from stanreg._errors import DataError
from stanreg._types import Array


def check_draws(draws: object, what: str = "draws") -> Array:
    """The draws of one quantity as a flat array of floats, chain after chain."""
    if len(getattr(draws, "columns", ())) > 1:
        raise DataError(f"{what} must be of one quantity, not a table. Choose one column.")
    try:
        array = np.asarray(draws)
    except ValueError:
        raise DataError(f"{what} must be numbers, in chains of equal length.") from None
    if array.size == 0:
        raise DataError(f"{what} must hold at least one number, but there are none.")
    if array.dtype.kind not in "biuf":
        for item in array.flat:
            if array.dtype.kind != "O" or not isinstance(item, numbers.Real):
                shown = item.item() if isinstance(item, np.generic) else item
                raise DataError(f"{what} must be real numbers, not {shown!r:.60}.")
    if array.ndim > 2:
        raise DataError(
            f"{what} must be of one quantity, shaped (draw,) or (chain, draw), not {array.shape}."
        )
    flat = (draws.compressed() if isinstance(draws, np.ma.MaskedArray) else array).ravel()
    flat = flat.astype(float)
    if bad := array.size - int(np.isfinite(flat).sum()):
        raise DataError(
            f"{what} must be finite, but {bad:,} of {array.size:,} are missing (NaN) or infinite. "
            "Remove them first."
        )
    return flat
