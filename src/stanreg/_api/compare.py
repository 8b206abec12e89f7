"""Ranking fits by cross-validation."""

from collections.abc import Mapping

import pandas as pd

from stanreg._api.fit import Fit
from stanreg._errors import ArgumentError, ConvergenceWarning, warn
from stanreg._post.compare import comparison
from stanreg._post.compare.loo import Loo


def compare(fits: Mapping[str, Fit | Loo]) -> pd.DataFrame:
    """Rank fits of the same rows by how well they predict rows left out, best first.

    The fits are scored by `loo`. To use `kfold`, pass its results in their place. Fits of `y` and
    of `log(y)` are compared as predictions of `y`.

    `elpd_diff` is a fit's elpd less the best one's, and `se_diff` is its standard error.
    """
    is_mapping = isinstance(fits, Mapping) and fits
    if not (is_mapping and all(isinstance(each, Fit | Loo) for each in fits.values())):
        raise ArgumentError("compare takes a dictionary from names to fits: {'a': fit_a, ...}.")
    orders, gains = comparison.alignments({name: each._fitted for name, each in fits.items()})
    results = {name: f._loo() if isinstance(f, Fit) else f for name, f in fits.items()}
    table = comparison.rank(results, orders, gains)
    for name, result in results.items():
        if not (diagnostics := result._fitted.diagnostics).ok:
            warn(f"{name!r}: {diagnostics}", ConvergenceWarning)
        if result.caution():
            warn(f"{name!r}: {result.caution()}")
    return table
