"""Projection-predictive selection (Piironen, Paasiniemi and Vehtari 2020).

Each draw's linear predictor is projected on to some of the terms by weighted least squares. The
weights are the rows' information, so that to second order the predictions lose the least in
Kullback-Leibler divergence. For the Gaussian family that is exact. Group-level effects stay as they
are.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stanreg._design.design import MEAN
from stanreg._design.terms.variable import Variable
from stanreg._draws.diagnostics import relative_efficiency
from stanreg._draws.psis import smoothed_tails
from stanreg._errors import ArgumentError, ModelError, suggestion
from stanreg._families import censoring
from stanreg._families.family import SIGMA
from stanreg._model.draws import Draws, count, evenly_spaced, select
from stanreg._post.fitted import Fitted
from stanreg._post.predict.rows import RowBlock, row_blocks
from stanreg._types import Array

_DRAWS, _MOST_ROWS, _FIRST_SIZE = 1000, 5000, 20
_NEGLIGIBLE = 4  # in elpd
_SPANNED = 1e-9  # the share of a column's squares that may be left by columns which span it


@dataclass(frozen=True)
class Term:
    name: str
    columns: tuple[int, ...]
    parts: frozenset[
        tuple[str, int]
    ]  # the variables that it is a product of, to each power up to theirs


@dataclass(frozen=True, eq=False)
class Submodel:
    """Some terms, and the cross products of what they leave of every column."""

    terms: tuple[Term, ...]
    gram: Array

    def with_columns(
        self, columns: Sequence[int], term: Term | None = None
    ) -> tuple["Submodel", Array]:
        """And the regression of every column on what was left of these."""
        own = list(columns)
        slopes = _inverse(self.gram[np.ix_(own, own)]) @ self.gram[own]
        return Submodel(
            self.terms + ((term,) if term else ()), self.gram - self.gram[own].T @ slopes
        ), slopes

    def best_next(self, terms: Sequence[Term], keep: Sequence[Term], means: Array) -> list[Term]:
        """For each of some mean coefficients, which are targets by columns."""
        rest = [term for term in terms if term not in self.terms]
        ready = [term for term in keep if term in rest][:1] or [
            t for t in rest if not any(o.parts < t.parts for o in rest)
        ]
        scores, own = means @ self.gram, np.diag(self.gram)
        singles = np.sum(scores**2, axis=1) / np.where(own > _SPANNED, own, np.inf)

        def gain(columns: list[int]) -> Array:
            if len(columns) == 1:
                return singles[:, columns[0]]
            inverse = _inverse(self.gram[np.ix_(columns, columns)])
            return np.sum(scores[..., columns] @ inverse * scores[..., columns], axis=(1, 2))

        return [ready[k] for k in np.argmax([gain(list(term.columns)) for term in ready], axis=0)]


@dataclass(frozen=True, eq=False)
class Projection:
    """Its columns are the population terms' and the smooths', for one target, with squares of
    one."""

    fitted: Fitted
    terms: list[Term]
    keep: list[Term]

    @classmethod
    def of(cls, fitted: Fitted, keep: Sequence[str]) -> "Projection":
        fitted.require_likelihood("Selection")
        model, terms = fitted.model, []
        if model.residuals:
            raise ModelError(
                "select needs independent residuals and one outcome. Rank a few fits with "
                "sr.compare."
            )
        population = model.population.terms.plain
        for variables, names in population.by_term:
            columns = tuple(map(population.names.index, names))
            terms.append(Term(":".join(v.name for v in variables), columns, _powers(variables)))
        first = len(population.names)
        for smooth in (block.terms.plain for block in model.smooths if block.parameter == MEAN):
            own = _powers(smooth.variables) | {(smooth.name, 1)}
            terms.append(
                Term(smooth.name, tuple(range(first, first := first + len(smooth.names))), own)
            )
        if not (terms := [term for term in terms if term.columns]):
            raise ModelError("The model has no terms to select among.")
        by_name = {term.name: term for term in terms}
        for name in (name for name in keep if name not in by_name):
            raise ArgumentError(
                f"keep names {name!r}, which is no term. {suggestion(name, by_name)}"
            )
        kept = [t for t in terms if any(t.parts <= by_name[name].parts for name in keep)]
        return cls(fitted, terms, sorted(kept, key=lambda term: len(term.parts)))

    def table(self) -> tuple[pd.DataFrame, int, float]:
        """By size, as far as it takes. And the size that suffices, and the share of rows whose
        Pareto k is high."""
        most = min(len(self.keep) + _FIRST_SIZE, len(self.terms))
        while True:
            table, unreliable = self._cross_validated(most)
            enough = table["elpd_diff"] >= -np.maximum(table["se_diff"], _NEGLIGIBLE)
            if len(sizes := table.index[enough & (table.index >= len(self.keep))]) or most == len(
                self.terms
            ):
                return table, int(min(sizes, default=most)), unreliable
            most = min(2 * most, len(self.terms))

    def draws(self, size: int) -> tuple[list[str], Array]:
        """The names and the draws of the parameters that the first terms of the search leave."""
        fitted, model, theta = self.fitted, self.fitted.model, self._coefficients(self.fitted.draws)
        small = list(self._path(size))[-1]
        own = [*self._constant, *(column for term in small.terms for column in term.columns)]
        projected = np.zeros_like(theta)
        projected[..., own] = theta @ self._gram[:, own] @ _inverse(self._gram[np.ix_(own, own)])
        block, width = model.population, len(model.population.terms.plain.names)
        coefficients = (projected / self._norms)[..., :width].reshape(len(theta), -1)
        shift = coefficients[:, 0] - fitted.draws[block.name][:, 0]
        draws = {**fitted.draws, block.name: coefficients} | {
            name: fitted.draws[name] - shift for name in model.cut_names
        }
        if SIGMA.name in draws:
            lost = np.sum(theta @ small.gram * theta, axis=(1, 2))
            draws[SIGMA.name] = draws[SIGMA.name] * self._widening(lost, fitted.draws)
        dropped = {name for j, name in enumerate(block.terms.names) if j % width not in own}
        dropped |= {
            name for each in model.smooths if each.parameter == MEAN for name in each.parameters
        }
        dropped |= set(model.parameters[len(model.parameters) - len(block.prior.hyperparameters) :])
        kept = [name not in dropped for name in model.parameters]
        return [name for name in model.parameters if name not in dropped], model.table(draws)[
            :, kept
        ]

    def _cross_validated(self, most: int) -> tuple[pd.DataFrame, float]:
        fitted, n = self.fitted, self.fitted.n_rows
        rows = np.sort(fitted.rng().choice(n, min(n, _MOST_ROWS), replace=False))
        draws = select(fitted.draws, evenly_spaced(count(fitted.draws), _DRAWS))
        parts = [
            self._scores(block, rows[block.positions], draws, most)
            for block in row_blocks(fitted.model, draws, fitted.data.iloc[rows], True)
        ]
        full, k, *scores = np.hstack([scores for scores, _ in parts])
        weights = fitted.weights[rows] * fitted.weights.sum() / fitted.weights[rows].sum()
        path = list(self._path(most))[-1].terms
        chosen = [terms for _, each in parts for terms in each]

        def total(values: Array) -> tuple[float, float]:
            variance = np.average(
                (values - np.average(values, weights=weights)) ** 2, weights=weights
            )
            return weights @ values, np.sqrt(
                variance / max(fitted.weights[rows].sum() - 1, 1)
            ) * weights.sum()

        table = pd.DataFrame(
            [(*total(each), *total(each - full)) for each in scores],
            columns=["elpd", "se", "elpd_diff", "se_diff"],
        )
        table.insert(0, "term", ["", *(term.name for term in path)])
        table["share"] = [
            np.nan,
            *(
                np.mean([term in each[:size] for each in chosen])
                for size, term in enumerate(path, 1)
            ),
        ]
        return table.rename_axis("size"), float(np.mean(k > 0.7))

    def _scores(
        self, block: RowBlock, rows: Array, draws: Draws, most: int
    ) -> tuple[Array, list[tuple[Term, ...]]]:
        """Each row's score by the full model, its Pareto k, and its score at each size of a search
        that has not seen it.

        Rows whose searches have agreed so far share a submodel.
        """
        family, theta = self.fitted.model.family, self._coefficients(draws)
        values = np.maximum(
            censoring.log_likelihood(family, block.y, block.censored, block.at), -1e300
        )
        removed = values * np.minimum(self.fitted.weights[rows], 1)[:, None]
        weights = np.exp(removed.min(axis=1, keepdims=True) - removed)
        tail, smoothed, k = smoothed_tails(weights, relative_efficiency(self.fitted.values))
        np.put_along_axis(weights, tail, smoothed, 1)
        weights /= weights.sum(axis=1, keepdims=True)
        means, scores = np.tensordot(weights, theta, 1), [_log_average(values, weights), k]
        first, slopes = Submodel((), self._gram).with_columns(self._constant)
        left = self._design(self.fitted.data.iloc[rows]) / self._norms
        left -= left[:, self._constant] @ slopes
        lost = np.tile(np.sum(theta @ first.gram * theta, axis=(1, 2)), (len(rows), 1))
        searches = [(first, np.arange(len(rows)))]
        for size in range(most + 1):
            at = dict(block.at)
            at["eta"] = at["eta"] - (left @ theta.transpose(1, 2, 0)).reshape(at["eta"].shape)
            if SIGMA.name in at:
                at[SIGMA.name] = at[SIGMA.name] * self._widening(lost, draws)
            values = censoring.log_likelihood(family, block.y, block.censored, at)
            scores.append(_log_average(values, weights))
            if size == most:
                break
            searches, before = [], searches
            for small, own in before:
                best = small.best_next(self.terms, self.keep, means[own])
                for term in dict.fromkeys(best):
                    larger, slopes = small.with_columns(term.columns, term)
                    searches.append((larger, some := own[[each is term for each in best]]))
                    left[some] -= left[some[:, None], term.columns] @ slopes
                    if family.sampled_as.additive:
                        lost[some] -= np.sum(
                            (theta[:, 0] @ slopes.T) * (theta[:, 0] @ small.gram[:, term.columns]),
                            axis=1,
                        )
        return np.array(scores), [small.terms for small, own in searches for _ in own]

    def _path(self, most: int) -> Iterator[Submodel]:
        """The search on all the rows."""
        means = self._coefficients(self.fitted.draws).mean(axis=0, keepdims=True)
        yield (small := Submodel((), self._gram).with_columns(self._constant)[0])
        for _ in range(most):
            (term,) = small.best_next(self.terms, self.keep, means)
            yield (small := small.with_columns(term.columns, term)[0])

    def _widening(self, lost: Array, draws: Draws) -> Array:
        """Of sigma, by what the terms that are left out had explained."""
        if not self.fitted.model.family.sampled_as.additive or self.fitted.model.design.roles.se:
            return np.ones(1)
        relative = (
            self.fitted.draws[SIGMA.name].mean() / draws[SIGMA.name] if SIGMA.name in draws else 1
        )
        return np.sqrt(1 + np.maximum(lost, 0) * relative**2 / self.fitted.weights.sum())

    @property
    def _constant(self) -> list[int]:
        return [0] * self.fitted.model.population.terms.intercept

    def _design(self, frame: pd.DataFrame) -> Array:
        return np.hstack(
            [block.terms.plain.matrix(frame) for block in self.fitted.model.dense_blocks]
        )

    def _coefficients(self, draws: Draws) -> Array:
        """Draws by targets by columns."""
        model = self.fitted.model
        return (
            np.dstack(
                [
                    draws[b.name].reshape(count(draws), model.n_targets, -1)
                    for b in model.dense_blocks
                ]
            )
            * self._norms
        )

    @cached_property
    def _norms(self) -> Array:
        return self._products[0]

    @cached_property
    def _gram(self) -> Array:
        return self._products[1]

    @cached_property
    def _products(self) -> tuple[Array, Array]:
        X, weights = self._design(self.fitted.data), self.fitted.weights * self._information()
        centre = np.average(X, 0, weights) * bool(self._constant)
        norms = np.sqrt(weights @ (X - centre) ** 2)
        norms[self._constant] = np.sqrt(weights.sum())
        X /= (norms := np.where(norms > 0, norms, 1))
        return norms, X.T * weights @ X

    def _information(self) -> Array:
        """Of each row about its eta, at the posterior mean."""
        fitted, family = self.fitted, self.fitted.model.family
        if fitted.model.n_targets > 1:
            return np.ones(fitted.n_rows)
        means, parts = (
            {name: each.mean(axis=0, keepdims=True) for name, each in fitted.draws.items()},
            [],
        )
        for block in row_blocks(fitted.model, means, fitted.data, True):
            if family.sampled_as.additive:
                parts.append(block.at[SIGMA.name] ** -2 + 0 * block.y)
                continue
            moved = ({**block.at, "eta": block.at["eta"] + step} for step in (-0.01, 0, 0.01))
            below, here, above = (
                censoring.log_likelihood(family, block.y, block.censored, at) for at in moved
            )
            parts.append((2 * here - below - above) / 0.01**2)
        information = np.vstack(parts)[:, 0]
        return np.maximum(information, 1e-3 * np.abs(information).mean())


def _powers(variables: Sequence[Variable]) -> frozenset[tuple[str, int]]:
    total = Counter[str]()
    for variable in variables:
        total.update(
            {variable.name: 1} if variable.levels or variable.basis else variable.powers()[0]
        )
    return frozenset((base, k) for base, degree in total.items() for k in range(1, degree + 1))


def _log_average(values: Array, weights: Array) -> Array:
    largest = np.maximum(values.max(axis=1), -1e300)
    return largest + np.log(
        np.einsum("ns,ns->n", np.exp(values - largest[:, None]), weights) + 1e-300
    )


def _inverse(gram: Array) -> Array:
    """Directions that nothing is left of count for nothing."""
    if len(gram) == 1:
        return 1 / np.where(gram > _SPANNED, gram, np.inf)
    values, axes = np.linalg.eigh(gram)
    return axes / np.where(values > _SPANNED, values, np.inf) @ axes.T
