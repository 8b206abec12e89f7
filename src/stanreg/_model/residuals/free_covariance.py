"""Residuals with a free covariance over a few visits, or over several outcomes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.dependence.series import Series
from stanreg._model.draws import Draws, count
from stanreg._model.residuals.residuals import Regression, Residuals, Sets
from stanreg._priors.block_prior import as_given
from stanreg._probability import correlations
from stanreg._probability.distributions import LKJ, Distribution
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.statement import Statement
from stanreg._types import Array, Rng

ROOT = "root|residuals"  # the standardised draws of a root of the covariance
_MOST_REMEMBERED = 500  # regressions of one visit on some others


@dataclass(frozen=True, eq=False)
class FreeCovariance(Residuals):
    """Its hyperparameters are the sigmas."""

    unit: float  # the size, in the user's units, of a standardised sigma of one
    default: Distribution  # the prior of a sigma, for an outcome of SD one

    @staticmethod
    def defaults(series: Series) -> list[Hyperparameter]:
        """With what stands for all the sigmas, and for the correlations, in a dictionary of
        priors."""
        sigmas = (Hyperparameter(name, Distribution()) for name in ["sigma", *_sigma_names(series)])
        return [*sigmas, Hyperparameter(f"cor({series.time})", correlations.UNIFORM)]

    @classmethod
    def of(
        cls,
        series: Series,
        given: Mapping[str, Distribution],
        default: Distribution,
        unit: float,
        sizes: Array | float,
    ) -> "FreeCovariance":
        """`sizes` are those of several outcomes, which are not standardised."""
        names, key = _sigma_names(series), f"cor({series.time})"
        chosen = {name: prior for name in names if (prior := given.get(name, given.get("sigma")))}
        sigmas = (
            Hyperparameter(
                name, chosen[name].times(1 / unit) if name in chosen else default.times(size)
            )
            for name, size in zip(names, np.broadcast_to(sizes, len(names)).tolist(), strict=True)
        )
        return cls(
            series,
            tuple(sigmas),
            chosen | ({key: given[key]} if key in given else {}),
            unit,
            default,
        )

    @property
    def lkj(self) -> LKJ:
        return next(
            (each for each in self.chosen.values() if isinstance(each, LKJ)), correlations.UNIFORM
        )

    @cached_property
    def lkj_powers(self) -> correlations.Powers:
        return correlations.lkj_powers([range(len(self.series.visits))], self.lkj)

    @cached_property
    def correlations(self) -> dict[str, tuple[int, int]]:
        visits = self.series.visits
        return {f"cor({visits[a]},{visits[b]})": (a, b) for a, b in self.lkj_powers}

    @property
    def parameters(self) -> list[str]:
        return [*_sigma_names(self.series), *self.correlations]

    @property
    def in_words(self) -> str:
        return (
            f"a free covariance over {self.series.time}, within each "
            f"{' and '.join(self.series.within)}"
        )

    def in_user_units(self, standard: Draws) -> Draws:
        sds, pairs = correlations.sds_and_correlations(
            self.unit * standard[ROOT], self.correlations
        )
        return dict(zip(_sigma_names(self.series), sds, strict=True)) | pairs

    def sample_prior(self, rng: Rng, size: int) -> Draws:
        sds = np.column_stack(list(super().sample_prior(rng, size).values()))
        return {
            ROOT: sds[:, :, None]
            * correlations.sample_roots(self.lkj_powers, sds.shape[1], rng, size)
        }

    def log_prior(self, draws: Draws) -> Any:
        of_sigmas = sum(
            each.prior.log_density(draws[each.name] / self.unit) for each in self.hyperparameters
        )
        return of_sigmas + correlations.log_prior(self.lkj, self._correlation(draws))

    def restated_priors(self) -> list[str]:
        priors = (
            self.chosen.get(each.name) or each.prior.times(self.unit)
            for each in self.hyperparameters
        )
        of_pairs = [self.lkj.statement("R").right_side()] * len(self.correlations)
        return [prior.statement("sigma", 0).right_side() for prior in priors] + of_pairs

    def stated(self) -> list[Statement]:
        pairs = zip(self.series.visits, self.hyperparameters, strict=True)
        given = [
            as_given(self.chosen[s.name].statement("sigma", 0, label=v))
            for v, s in pairs
            if s.name in self.chosen
        ]
        rest = [self.default.statement("sigma", 0)] * (len(given) < len(self.hyperparameters))
        rest = [replace(line, note="the rest") for line in rest] if given else rest
        covariance = Statement("Sigma", None, ("diag(sigma) R diag(sigma)",))
        return [covariance, *given, *rest, self.lkj.statement("R")]

    def sets(self, frame: pd.DataFrame) -> Sets:
        """Each subject's rows."""
        codes = self.series.codes(frame)
        members = np.full((codes.max() + 1, len(self.series.visits)), -1)
        members[codes, self.series.times(frame).astype(int)] = np.arange(len(frame))
        patterns, kinds, counts = np.unique(
            members >= 0, axis=0, return_inverse=True, return_counts=True
        )
        return Sets(members, kinds, patterns, counts)

    def sds(self, draws: Draws, frame: pd.DataFrame) -> Callable[[slice], Array]:
        """NaN where the visit is unknown."""
        times = (
            self.series.times(frame) if self.series.time in frame else np.full(len(frame), np.nan)
        )
        every = np.vstack([self._sigmas(draws), np.full(count(draws), np.nan)])
        return lambda rows: every[np.nan_to_num(times[rows], nan=-1).astype(int)]

    def sample(self, draws: Draws, codes: Array, times: Array, rng: Rng) -> Array:
        root = self._sigmas(draws).T[:, :, None] * correlations.any_root(self._correlation(draws))
        values, visits = np.zeros((len(codes), len(root))), times.astype(int)
        for column in root.T:
            values += column[visits] * rng.standard_normal((codes.max() + 1, len(root)))[codes]
        return values

    def neighbours(self, keys: Array, among: Array, n_times: int) -> Array:
        wanted = (keys - keys % n_times)[:, None] + np.arange(n_times)
        places = np.searchsorted(among, wanted)
        return np.where(
            (np.append(among, -1)[places] == wanted) & (wanted != keys[:, None]), places, -1
        )

    def regression(self, draws: Draws) -> Regression:
        sigmas, correlation = self._sigmas(draws), self._correlation(draws)

        @lru_cache(_MOST_REMEMBERED)
        def of_case(visit: int, *given: int) -> tuple[Array, Array]:
            others = [each for each in given if each >= 0]
            across, slopes = correlation[:, others, visit], np.zeros((len(given), len(correlation)))
            solved = np.linalg.solve(correlation[:, others][:, :, others], across[..., None])[
                ..., 0
            ]
            slopes[np.greater_equal(given, 0)] = solved.T * sigmas[visit] / sigmas[others]
            return slopes, sigmas[visit] * np.sqrt(
                np.maximum(1 - np.sum(solved * across, axis=1), 1e-300)
            )

        def of_rows(times: Array, others: Array) -> tuple[Array, Array]:
            cases = np.nan_to_num(np.column_stack([times, others]), nan=-1).astype(int).tolist()
            slopes, sds = zip(*(of_case(*case) for case in cases), strict=True)
            return np.array(slopes), np.array(sds)

        return of_rows

    def _sigmas(self, draws: Draws) -> Array:
        return np.array([draws[each.name] for each in self.hyperparameters])

    def _correlation(self, draws: Draws) -> Array:
        return correlations.matrices(
            draws, self.correlations, (count(draws), len(self.series.visits))
        )


def _sigma_names(series: Series) -> list[str]:
    return [f"sigma[{visit}]" for visit in series.visits]
