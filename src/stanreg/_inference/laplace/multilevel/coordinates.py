"""The hyperparameters of a multilevel model, and their free values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from stanreg._algebra import spectra
from stanreg._model.blocks.block import Spectral
from stanreg._probability.correlations import Powers
from stanreg._probability.distributions import PartialCorrelation
from stanreg._probability.hyperparameter import Hyperparameter, StandardDeviation
from stanreg._types import Array

_FIRST_SD = 0.5


@dataclass(frozen=True)
class Covariance:
    """Where the hyperparameters of one grouping factor are. A correlation that it lacks has -1."""

    sds: Array
    partial_correlations: Array  # q by q, below the diagonal

    def root(self, signed: Array) -> Array:
        """A lower triangular root of the effects' covariance, for one point or for draws."""
        q = len(self.sds)
        root = np.zeros((*signed.shape[:-1], q, q))
        for a, sd in enumerate(self.sds):
            remaining = signed[..., sd]
            for b, place in enumerate(self.partial_correlations[a, :a]):
                if place >= 0:
                    correlation = special.erf(signed[..., place] / np.sqrt(2))
                    root[..., a, b] = remaining * correlation
                    remaining = remaining * np.sqrt(1 - correlation**2)
            root[..., a, a] = remaining
        return root


@dataclass(frozen=True, eq=False)
class SpectralSds:
    """Each is one hyperparameter, an SD, times a function of another, a shape."""

    sds: Array
    shapes: Array
    spectrum: Array

    def multiples(self, free: Array) -> Array:
        return spectra.multiples(self.spectrum, free[..., self.shapes])


@dataclass(frozen=True)
class Coordinates:
    """The auxiliary parameters come first. The places after the last are the spectral SDs'."""

    hyperparameters: tuple[Hyperparameter, ...]
    spectral: SpectralSds
    shapes: Array  # the places of lengths, spatial shares and correlations in time

    @cached_property
    def names(self) -> list[str]:
        return [each.name for each in self.hyperparameters]

    @cached_property
    def sds(self) -> Array:
        """The places of the latent blocks' SDs."""
        return np.flatnonzero(
            [isinstance(each, StandardDeviation) for each in self.hyperparameters]
        )

    @cached_property
    def units(self) -> Array:
        return np.array([e.unit for e in self.hyperparameters if isinstance(e, StandardDeviation)])

    def first_guess(self) -> Array:
        free = np.zeros(len(self.names))
        free[self.sds] = np.arcsinh(_FIRST_SD)
        for place in self.shapes:
            free[place] = (shape := self.hyperparameters[place]).free(shape.prior_median)
        return free

    def places(self, hyperparameters: Sequence[Hyperparameter]) -> Array:
        return np.array([self.names.index(each.name) for each in hyperparameters], dtype=int)

    def with_units(self, units: Array, free: Array) -> tuple["Coordinates", Array]:
        """With other units for the standard deviations, and the same point in those."""
        moved, remaining = free.copy(), iter(units.tolist())
        moved[self.sds] = np.arcsinh(np.abs(self.units * np.sinh(free[self.sds])) / units)
        changed = (
            replace(each, unit=next(remaining)) if isinstance(each, StandardDeviation) else each
            for each in self.hyperparameters
        )
        return replace(self, hyperparameters=tuple(changed)), moved

    def signed(self, free: Array) -> Array:
        """The values along the last axis, where a standard deviation keeps its free value's
        sign."""
        values = np.empty_like(free)
        for place, each in enumerate(self.hyperparameters):
            values[..., place] = each.value(free[..., place])
        values[..., self.sds] *= np.where(free[..., self.sds] < 0, -1, 1)
        if not len(self.spectral.sds):
            return values
        spectral = values[..., self.spectral.sds] * self.spectral.multiples(free)
        return np.concatenate([values, spectral], axis=-1)

    def log_prior(self, free: Array) -> float:
        """Of the free values, up to a constant."""
        return float(sum(e.log_density(x) for e, x in zip(self.hyperparameters, free, strict=True)))


class Places:
    """Gives each hyperparameter its place, and then each spectral SD."""

    def __init__(self, first: Sequence[Hyperparameter]) -> None:
        self._hyperparameters, self._shapes = list(first), list[int]()
        self._spectral = [np.zeros((0, 2 + spectra.SHARE.shape[1]))]

    def of(self, name: str) -> int:
        return [each.name for each in self._hyperparameters].index(name)

    def add(self, hyperparameters: Iterable[Hyperparameter]) -> Array:
        first = len(self._hyperparameters)
        self._hyperparameters += hyperparameters
        return np.arange(first, len(self._hyperparameters))

    def add_sds(self, sds: Iterable[Hyperparameter]) -> Array:
        return self.add(StandardDeviation(sd.name, sd.prior) for sd in sds)

    def add_shapes(self, shapes: Iterable[Hyperparameter]) -> None:
        self._shapes += self.add(shapes).tolist()

    def add_correlations(self, sds: Array, powers: Powers, name: str) -> Covariance:
        places = np.full((len(sds),) * 2, -1)
        for (b, a), power in powers.items():
            prior = PartialCorrelation(power + 1)
            (places[a, b],) = self.add(
                [Hyperparameter(f"partial {a},{b} of {name}", prior, -np.inf)]
            )
        return Covariance(sds, places)

    def following(self, sd: Hyperparameter, spectral: Spectral | None) -> Array:
        """The SD's own place, or new ones for its multiples. No hyperparameter may come after."""
        if spectral is None:
            return np.array([self.of(sd.name)])
        (shape, spectrum), first = (
            spectral,
            len(self._hyperparameters) + sum(map(len, self._spectral)),
        )
        places = np.tile([self.of(sd.name), self.of(shape.name)], (len(spectrum), 1))
        self._spectral.append(np.hstack([places, spectrum]))
        return first + np.arange(len(spectrum))

    def coordinates(self) -> Coordinates:
        places, spectrum = np.hsplit(np.vstack(self._spectral), [2])
        spectral = SpectralSds(places[:, 0].astype(int), places[:, 1].astype(int), spectrum)
        return Coordinates(
            tuple(self._hyperparameters), spectral, np.array(self._shapes, dtype=int)
        )
