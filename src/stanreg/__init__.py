"""Bayesian regression on Stan: a formula, a family and a prior in; draws and intervals out."""

import importlib
from typing import TYPE_CHECKING, Any

from stanreg._errors import (
    ArgumentError,
    ConvergenceWarning,
    DataError,
    DataWarning,
    EngineError,
    FormulaError,
    ModelError,
    StanregError,
    StanregWarning,
)
from stanreg._version import __version__

if TYPE_CHECKING:
    from stanreg import datasets, studies
    from stanreg._api.coin import Beta, plot_updating
    from stanreg._api.figures import (
        plot_bayes_rule,
        plot_binomial,
        plot_diagram,
        plot_estimates,
        plot_posterior,
        plot_vif,
    )
    from stanreg._api.fit import Fit
    from stanreg._api.posterior import Posterior
    from stanreg._api.run import run
    from stanreg._api.sampling import fit
    from stanreg._api.storage import load
    from stanreg._api.tools import compare, least_squares, prior_predictive, vif
    from stanreg._model.distributions import Normal, StudentT
    from stanreg._model.families import Binomial
    from stanreg._model.priors import Horseshoe, Lasso, Ridge
    from stanreg._post.hpd import hpd
    from stanreg._tables.read import read_table

# Modules load on first use, so that `import stanreg` and `stanreg --help` are instant.
_HOMES = {
    "_api.coin": ("Beta", "plot_updating"),
    "_api.figures": (
        "plot_bayes_rule",
        "plot_binomial",
        "plot_diagram",
        "plot_estimates",
        "plot_posterior",
        "plot_vif",
    ),
    "_api.fit": ("Fit",),
    "_api.posterior": ("Posterior",),
    "_api.run": ("run",),
    "_api.sampling": ("fit",),
    "_api.storage": ("load",),
    "_api.tools": ("compare", "least_squares", "prior_predictive", "vif"),
    "_model.distributions": ("Normal", "StudentT"),
    "_model.families": ("Binomial",),
    "_model.priors": ("Horseshoe", "Lasso", "Ridge"),
    "_post.hpd": ("hpd",),
    "_tables.read": ("read_table",),
}

__all__ = [
    "ArgumentError",
    "Beta",
    "Binomial",
    "ConvergenceWarning",
    "DataError",
    "DataWarning",
    "EngineError",
    "Fit",
    "FormulaError",
    "Horseshoe",
    "Lasso",
    "ModelError",
    "Normal",
    "Posterior",
    "Ridge",
    "StanregError",
    "StanregWarning",
    "StudentT",
    "__version__",
    "compare",
    "datasets",
    "fit",
    "hpd",
    "least_squares",
    "load",
    "plot_bayes_rule",
    "plot_binomial",
    "plot_diagram",
    "plot_estimates",
    "plot_posterior",
    "plot_updating",
    "plot_vif",
    "prior_predictive",
    "read_table",
    "run",
    "studies",
    "vif",
]


def __getattr__(name: str) -> Any:
    if name in ("datasets", "studies"):
        return importlib.import_module(f"stanreg.{name}")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"stanreg.{module}"), name)
    raise AttributeError(f"module 'stanreg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
