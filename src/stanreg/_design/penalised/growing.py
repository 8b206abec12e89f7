"""A basis that is centred on its rows, and that gets finer for as long as that fits them better."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from stanreg._algebra.quadratic import Quadratic, reduce_rows
from stanreg._algebra.spectrum import Spectrum
from stanreg._design.penalised.basis import BasisRequest, PartialFit, PenalisedBasis
from stanreg._errors import FormulaError
from stanreg._types import Array

CLEAR_GAIN = 2.5  # in log marginal likelihood
MOST_COLUMNS = 400
_ALWAYS_TRIED = 100  # columns; a basis that is far too coarse gains nothing from one step


@dataclass(frozen=True)
class GrowingBasis(PenalisedBasis):
    means: tuple[float, ...] = field(default=(), kw_only=True)  # of `columns`
    may_grow: bool = field(default=False, compare=False, kw_only=True)  # the user gave no size

    def columns(self, x: Array) -> Array:
        """The lines and then the wiggles, before they are centred."""
        raise NotImplementedError

    def finer(self, fit: PartialFit) -> Self | None:
        """With about twice the columns, unless the rows have too few values for that."""
        raise NotImplementedError

    def lines(self, x: Array) -> Array:
        count = self.widths[0]
        return (self.columns(x) - self.means)[:, :count] if count else np.zeros((len(x), 0))

    def wiggles(self, x: Array) -> Array:
        return (self.columns(x) - self.means)[:, self.widths[0] :]

    def centred_over(self, x: Array, counts: Array) -> Self:
        return replace(self, means=tuple(np.average(self.columns(x), 0, counts).tolist()))

    def refined(self, fit: PartialFit, most_columns: int) -> PenalisedBasis:
        if not self.may_grow:
            return self
        found = list(self._resolutions(fit, min(most_columns, MOST_COLUMNS)))
        best = max(evidence for _, evidence in found)
        return next((each for each, evidence in found if evidence > best - CLEAR_GAIN), self)

    def why_too_coarse(self, fit: PartialFit, log_evidence: float) -> str:
        found = [evidence for _, evidence in self._resolutions(fit, 2 * MOST_COLUMNS)]
        if max(found) - found[0] <= log_evidence:
            return ""
        return "more columns would fit far better. Leave k out, or write a larger one."

    def log_evidences(self, fit: PartialFit, shapes: Array) -> Array:
        """Of the curve on its own, for each row of `shapes` as the wiggles' relative SDs."""
        X = np.column_stack([np.ones(len(fit.x)), self.columns(fit.x) - self.means])
        total, fixed = np.zeros(len(shapes)), 1 + self.widths[0]
        for z, weights in zip((fit.fitted + fit.residuals).T, fit.weights.T, strict=True):
            quadratic = _with_faint_ridge(reduce_rows(X, z, weights))
            spectra = (Spectrum.of(quadratic, 0 * shape, shape, fixed) for shape in shapes)
            total += [best_log_evidence(each, fit) for each in spectra]
        return total

    def log_evidence(self, fit: PartialFit) -> float:
        return float(self.log_evidences(fit, np.ones((1, self.widths[1])))[0])

    def _resolutions(self, fit: PartialFit, most: int) -> Iterator[tuple[Self, float]]:
        basis: Self | None = self
        best = -np.inf
        while basis and (basis is self or basis.widths[1] <= most):
            yield basis, (evidence := basis.log_evidence(fit))
            if (
                basis is not self
                and basis.widths[1] > _ALWAYS_TRIED
                and evidence < best + CLEAR_GAIN
            ):
                return
            basis, best = basis.finer(fit), max(best, evidence)


def best_log_evidence(spectrum: Spectrum, fit: PartialFit) -> float:
    """At the best size of the wiggles, and at the best variance if that is unknown."""
    half_log_det, squares = spectrum.marginal(np.arange(-3, 30, 0.2) - np.log(spectrum.d.max()))
    if fit.n_observations:
        squares = (fit.n_observations - spectrum.n_alpha) * np.log(squares + 1e-12 * squares[0])
    return float(np.max(-half_log_det - 0.5 * squares))


def size_given(request: BasisRequest, least: int, most: int) -> Any:
    """The setting k, or None."""
    count = request.settings.get("k")
    if count is not None and not (type(count) is int and least <= count <= most):
        raise FormulaError(f"In {request.name}, k must be a whole number from {least} to {most}.")
    return count


def _with_faint_ridge(quadratic: Quadratic) -> Quadratic:
    """So that its factor is square and has an inverse, however few the rows."""
    size = quadratic.R.shape[1]
    return quadratic.with_rows(1e-9 * np.abs(quadratic.R).max() * np.eye(size, size + 1))
