"""A scikit-learn estimator. It needs the `sklearn` extra."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from stanreg._api.fit import Fit
from stanreg._api.sampling import fit
from stanreg._errors import ArgumentError, ExactFitError
from stanreg._families.families import as_family
from stanreg._families.measurements import AdditiveNoise
from stanreg._post.predict.prediction import observation_sd
from stanreg._types import Array


class BayesianRegressor(RegressorMixin, BaseEstimator):
    """Bayesian linear regression with scikit-learn's interface.

    Where the features fit the outcome exactly, the posterior collapses onto that fit. Its
    coefficients are returned, predictions have no spread, and `fit_` is None.

    Parameters
    ----------
    prior, standardize, chains, draws
        As in `stanreg.fit`. A dict of priors is keyed by feature name, or by x0, x1 and so on.
    family
        `"gaussian"`, `"student_t"` or `"skew_normal"`.
    fit_intercept
        Whether the model has an intercept.
    random_state
        The seed, a NumPy `RandomState`, or None for NumPy's global one.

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
        """`sample_weight` counts observations: 2 means the row twice. Weights that add up to
        less than 2 can only be shares, and are scaled to a mean of one."""
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        if not isinstance(as_family(self.family), AdditiveNoise):
            raise ArgumentError(f"family must suit a measurement, not {self.family!r}.")
        weights = _check_sample_weight(sample_weight, X)
        if not weights.any():
            raise ArgumentError("Every sample weight is zero.")
        if weights.sum() < 2:
            weights = weights / weights[weights != 0].mean()
        seen = X[weights != 0]
        # A fold can leave a rare dummy constant. That must not stop a cross-validation.
        self._used = np.ptp(seen, axis=0) > 0 if self.fit_intercept else seen.any(axis=0)
        self.fit_: Fit | None = None
        try:
            self.fit_ = self._sample(X[:, self._used], y, weights)
            means = self.fit_._fitted.draws[self.fit_._model.population.name].mean(axis=0)
        except ExactFitError:  # as with make_regression's default data
            means = self._exact_fit(seen[:, self._used], y[weights != 0])
        self.intercept_ = float(means[0]) if self.fit_intercept else 0.0
        self.coef_ = np.zeros(X.shape[1])
        self.coef_[self._used] = means[int(self.fit_intercept) :]
        return self

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The posterior mean, and optionally the standard deviation of a new observation."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        mean = X @ self.coef_ + self.intercept_
        if not return_std:
            return mean
        if self.fit_ is None:
            return mean, np.zeros(len(X))
        design = np.column_stack([np.ones((len(X), int(self.fit_intercept))), X[:, self._used]])
        return mean, observation_sd(self.fit_._model, self.fit_._fitted.draws, design)

    def _sample(self, X: Array, y: Array, weights: Array) -> Fit:
        features = getattr(self, "feature_names_in_", [f"x{j}" for j in range(len(self._used))])
        features = [str(name) for name in np.array(features)[self._used]]
        names: list[str] = []
        for feature in features:  # a formula cannot spell a backtick, and has its own Intercept
            usable = feature != "Intercept" and "`" not in feature
            spelt = (
                feature
                if usable
                else _unused(feature.replace("`", "'"), ["Intercept", *features, *names])
            )
            names.append(spelt)
        prior, renamed = self.prior, dict(zip(features, names, strict=True))
        if isinstance(prior, dict):
            prior = {renamed.get(feature, feature): each for feature, each in prior.items()}
        outcome, weight = _unused("y", names), _unused("weight", names)
        table = pd.DataFrame(X, columns=names).assign(**{outcome: y, weight: weights})
        terms = [str(int(self.fit_intercept)), *(f"`{name}`" for name in names)]
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        return fit(
            f"{outcome} ~ {' + '.join(terms)}",
            table,
            family=self.family,
            prior=prior,
            weights=weight,
            weights_are="counts",
            standardize=self.standardize,
            chains=self.chains,
            draws=self.draws,
            seed=seed,
        )

    def _exact_fit(self, X: Array, y: Array) -> Array:
        if not self.fit_intercept:
            return np.linalg.lstsq(X, y)[0]
        centred, scale = X - X.mean(axis=0), X.std(axis=0)
        slopes = np.linalg.lstsq(centred / scale, y - y.mean())[0] / scale
        return np.r_[y.mean() - X.mean(axis=0) @ slopes, slopes]


def _unused(name: str, taken: list[str]) -> str:
    return _unused(name + "_", taken) if name in taken else name
