"""A scikit-learn estimator. It needs the `sklearn` extra."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from stanreg._api.sampling import fit
from stanreg._errors import ArgumentError, ExactFitError
from stanreg._model.families import as_family
from stanreg._post.prediction import observation_sd
from stanreg._types import Array

_ROUNDING = 1e-8


class BayesianRegressor(RegressorMixin, BaseEstimator):
    """Bayesian linear regression with scikit-learn's interface.

    An outcome that the features fit exactly has no posterior. It is given noise of 1e-8 times its
    size, which leaves the least-squares coefficients.

    Parameters
    ----------
    prior, standardize, chains, draws
        As in `stanreg.fit`. A dict of priors is keyed by feature name, or by x0, x1 and so on.
    family
        `"gaussian"`, `"student_t"` or `"skew_normal"`.
    fit_intercept
        Whether the model has an intercept.
    random_state
        The seed, or a NumPy `RandomState`.

    Attributes
    ----------
    coef_, intercept_
        Posterior means. A feature that is constant in the training rows gets zero.
    fit_
        The `stanreg.Fit`, for intervals, diagnostics and plots.
    """

    def __init__(
        self,
        prior: Any = "weak",
        *,
        family: str = "gaussian",
        fit_intercept: bool = True,
        standardize: bool = True,
        chains: int = 4,
        draws: int = 1000,
        random_state: Any = None,
    ) -> None:
        self.prior = prior
        self.family = family
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.chains = chains
        self.draws = draws
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        if not as_family(self.family).continuous:
            raise ArgumentError(f"family must suit a continuous outcome, not {self.family!r}.")
        weights = _check_sample_weight(sample_weight, X)
        if not weights.any():
            raise ArgumentError("Every sample weight is zero.")
        seen = X[weights != 0]
        # A fold can leave a rare dummy constant. That must not stop a cross-validation.
        self._used = np.ptp(seen, axis=0) > 0 if self.fit_intercept else seen.any(axis=0)
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(X.shape[1])])
        self._names = [str(name) for name in np.array(names)[self._used]]
        outcome, weight = (_unused(name, self._names) for name in ("y", "weight"))
        table = pd.DataFrame(X[:, self._used], columns=self._names).assign(
            **{outcome: y, weight: weights}
        )
        terms = [str(int(self.fit_intercept)), *(f"`{name}`" for name in self._names)]
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        options: dict[str, Any] = {"weights": weight, "seed": seed} | {
            name: getattr(self, name)
            for name in ("family", "prior", "standardize", "chains", "draws")
        }
        formula = f"{outcome} ~ {' + '.join(terms)}"
        try:
            self.fit_ = fit(formula, table, **options)
        except ExactFitError:  # as with make_regression's default data
            size = _ROUNDING * (np.abs(y).max() or 1)
            table[outcome] = y + np.random.default_rng(seed).normal(0, size, len(y))
            self.fit_ = fit(formula, table, **options)
        means = self.fit_.draws.mean()
        self.intercept_ = float(means["Intercept"]) if self.fit_intercept else 0.0
        self.coef_ = np.zeros(X.shape[1])
        self.coef_[self._used] = means[self._names]
        return self

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The posterior mean, and optionally the standard deviation of a new observation."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        mean = X @ self.coef_ + self.intercept_
        if not return_std:
            return mean
        design = np.column_stack([np.ones((len(X), int(self.fit_intercept))), X[:, self._used]])
        return mean, observation_sd(self.fit_._model, self.fit_._flat, design)


def _unused(name: str, taken: list[str]) -> str:
    return _unused(name + "_", taken) if name in taken else name
