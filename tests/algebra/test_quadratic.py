import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stanreg._algebra.quadratic import reduce_rows
from stanreg._algebra.rank import ColumnSpace

SIZES = st.integers(1, 40), st.integers(1, 40), st.integers(1, 9), st.integers(0, 1000)


@given(*SIZES)
def test_merged_factors_keep_the_sum_of_squares(first, second, columns, seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([np.ones(first + second), 50 + rng.normal(size=(first + second, columns))])
    y, w = rng.random((2, first + second))
    a, b = (reduce_rows(X[s], y[s], w[s], True) for s in (slice(first), slice(first, None)))
    merged, theta = a.with_rows(b.rows), rng.normal(size=columns + 1)
    found = np.sum((merged.u - merged.R @ theta) ** 2) + merged.rss
    assert found == pytest.approx(w @ (y - X @ theta) ** 2)


@given(*SIZES)
def test_a_change_of_basis_keeps_the_sum_of_squares(rows, before, after, seed):
    rng = np.random.default_rng(seed)
    X, y, basis = (
        rng.normal(size=(rows, before)),
        rng.random(rows),
        rng.normal(size=(before, after)),
    )
    changed, phi = reduce_rows(X, y, np.ones(rows)).in_basis(basis), rng.normal(size=after)
    found = np.sum((changed.u - changed.R @ phi) ** 2) + changed.rss
    assert found == pytest.approx(np.sum((y - X @ basis @ phi) ** 2))
    assert not np.tril(changed.R, -1).any()


@pytest.mark.parametrize("rows", [20, 300_000])
@pytest.mark.parametrize("origin", [0, 2000, 1e9])
def test_only_exact_relations_are_collinear_wherever_the_origin_is(origin, rows):
    a, b, c = origin + np.random.default_rng(0).normal(size=(3, rows))
    X = np.column_stack([np.ones(rows), a, b, c, 3 * a - b / 7])
    for width, involved in ((4, []), (5, [1, 2, 4])):
        R = reduce_rows(X[:, :width], np.zeros(rows), np.ones(rows), True).R
        assert np.flatnonzero(ColumnSpace.of(R).collinear()).tolist() == involved
