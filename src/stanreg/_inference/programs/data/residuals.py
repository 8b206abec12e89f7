"""The data of stan/tuned/include/residuals_data.stan, and the few rows that stand for all."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stanreg._algebra.quadratic import column_norms, large_sets, triangular
from stanreg._inference.laplace.multilevel.arrangement import Arrangement
from stanreg._inference.laplace.multilevel.correlated import SerialRows, VisitRows
from stanreg._inference.laplace.multilevel.factor import GroupFactor
from stanreg._types import Array

INDEPENDENT_ROWS = dict.fromkeys(
    ["n_kinds", "residual_ar_index", "n_pairs", "n_weights", "n_times"], 0
)
_MOST_GAPS, _MOST_COEFFICIENTS = 20, 60  # for theta's whitening to follow the correlation
_LEAST_COMPRESSED = 10  # sets
_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class StandIns:
    """Sets of rows that are of one kind, and in the same groups, enter the likelihood only by their
    cross products. A few made-up sets have those too, so the number of rows is free."""

    arrangement: Arrangement
    X: Array
    y: Array
    factors: list[GroupFactor]
    members: Array  # as in Sets, and in order of their kinds
    kinds: Array

    @classmethod
    def of(cls, arrangement: Arrangement) -> "StandIns":
        assert arrangement.residuals is not None
        sets, factors = arrangement.residuals.sets, arrangement.factors
        parts = [
            arrangement.X,
            arrangement.problem.observed.y[:, None],
            *(f.columns for f in factors),
        ]
        rows, like = [np.hstack(parts)], [np.arange(len(arrangement.X))]  # the latter are real rows
        groups = [f.memberships[sets.members] * (sets.members >= 0)[..., None] for f in factors]
        cells = np.column_stack([sets.kinds, *(each.reshape(len(each), -1) for each in groups)])
        alone, large = large_sets(cells, _LEAST_COMPRESSED)
        members, kinds, n_rows = [sets.members[alone]], [sets.kinds[alone]], len(rows[0])
        for cell in large:
            own, present = sets.members[cell], sets.members[cell[0]] >= 0
            few = _with_same_products(rows[0][own[:, present]].reshape(len(cell), -1))
            if 2 * len(few) <= len(cell):
                rows.append(few.reshape(-1, rows[0].shape[1]))
                like.append(np.tile(own[0, present], len(few)))
                own = np.full((len(few), len(present)), -1)
                own[:, present] = n_rows + np.arange(len(rows[-1])).reshape(len(few), -1)
                n_rows += len(rows[-1])
            members.append(own)
            kinds.append(sets.kinds[cell[: len(own)]])
        order = np.argsort(every_kind := np.concatenate(kinds), kind="stable")
        every = np.vstack(members)[order]
        # Rows are numbered as they first appear.
        used, first, places = np.unique(every[every >= 0], return_index=True, return_inverse=True)
        used, every[every >= 0] = used[np.argsort(first)], np.argsort(np.argsort(first))[places]
        X, y, *columns = np.hsplit(
            np.vstack(rows)[used], np.cumsum([part.shape[1] for part in parts[:-1]])
        )
        real = np.concatenate(like)[used]
        factors = [
            replace(f, memberships=f.memberships[real], columns=c)
            for f, c in zip(factors, columns, strict=True)
        ]
        return cls(arrangement, X, y[:, 0], factors, every, every_kind[order])

    @property
    def data(self) -> dict[str, Any]:
        residuals = self.arrangement.residuals
        assert residuals is not None
        sets = residuals.sets
        data = INDEPENDENT_ROWS | {"n_kinds": len(sets.counts), "kind_count": sets.counts}
        if isinstance(residuals, VisitRows):
            return data | {
                "n_times": sets.keys.shape[1],
                "time_sigma_index": residuals.covariance.sds + 1,
                "time_cor_index": [residuals.covariance.partial_correlations + 1],
                "kind_visits": np.argsort(~sets.keys, axis=1, kind="stable") + 1,
                "kind_n_visits": sets.keys.sum(axis=1),
                "kind_n_subjects": np.bincount(self.kinds),
            }
        earlier, later = self.members.T
        if follows_correlation(self.arrangement):
            data |= {
                "n_weights": 2 * len(sets.counts),
                "gram_by_weight": self._grams(len(sets.counts)),
            }
        return data | {
            "residual_ar_index": residuals.places[0] + 1,
            "kind_gap": sets.keys,
            "n_pairs": len(later),
            "pair_kind": self.kinds + 1,
            "pair_earlier": np.where(earlier < 0, later, earlier) + 1,
            "pair_later": later + 1,
        }

    def _grams(self, n_kinds: int) -> Array:
        """What each of `serial_weights` in residuals.stan multiplies."""
        rows, grams = (
            np.column_stack([self.X, self.y - self.X @ self.arrangement.prior.location]),
            [],
        )
        for kind in range(n_kinds):
            earlier, later = rows[self.members[self.kinds == kind].T]
            grams += [
                -earlier.T @ earlier - later.T @ later,
                (later - earlier).T @ (later - earlier),
            ]
        return np.column_stack([gram[:, :-1].ravel() for gram in grams])  # Stan fills by columns


def follows_correlation(arrangement: Arrangement) -> bool:
    """Whether theta is whitened afresh for each correlation of AR(1) residuals."""
    residuals = arrangement.residuals
    if not isinstance(residuals, SerialRows) or arrangement.factors:
        return False
    return len(residuals.sets.counts) <= _MOST_GAPS and arrangement.X.shape[1] <= _MOST_COEFFICIENTS


def _with_same_products(matrix: Array) -> Array:
    """As many rows as its rank."""
    norms = column_norms(matrix)
    _, sizes, axes = np.linalg.svd(triangular(matrix / norms), full_matrices=False)
    return (sizes[:, None] * axes * norms)[: max(np.sum(sizes > _ROUNDING * sizes[0]), 1)]
