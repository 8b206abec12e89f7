from functools import reduce
from operator import add

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stanreg._design.bases.tally import Detail, Tally


@given(st.integers(0, 999), st.integers(1, 12), st.integers(2, 5), st.sampled_from([0, 1, 6]))
def test_merged_tallies_keep_the_moments_the_ends_and_the_value_apart(seed, parts, nodes, digits):
    rng = np.random.default_rng(seed)
    values = 2000 + (rng.lognormal(size=400) * (rng.random(400) < 0.7)).round(digits)
    weights, detail = rng.integers(1, 4, 400), Detail(20, nodes, apart=2000)
    pieces = np.split(np.arange(400), np.sort(rng.integers(0, 400, parts)))
    tally = reduce(add, (Tally.of(values[rows], weights[rows], detail) for rows in pieces))
    for power in range(2 * nodes):
        expected = weights @ (values - 2000) ** power
        assert tally.weights @ (tally.values - 2000) ** power == pytest.approx(expected)
    assert tally.ends == (values.min(), values.max())
    assert tally.weights[tally.values == 2000].sum() == pytest.approx(weights[values == 2000].sum())
    assert tally.is_exact == (len(np.unique(values)) <= 20)
