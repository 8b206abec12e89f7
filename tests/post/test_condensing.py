"""Averages over condensed rows are those over the rows themselves."""

import numpy as np
import pytest
from support import simulate

import stanreg as sr
from stanreg._post.effects import condensing


@pytest.mark.grid
@pytest.mark.filterwarnings("ignore::stanreg.ConvergenceWarning")
@pytest.mark.parametrize(
    ("family", "terms", "options"),
    [
        ("bernoulli", "a + b * c + k + (1|g)", {}),
        ("poisson", "s(a) + b + k", {"offset": "o"}),
        ("ordinal", "a + k + (1|g)", {"link": "cloglog"}),
        ("weibull", "a + k", {"right_censored": "y > 3"}),
    ],
)
def test_means_slopes_and_contrasts_are_unchanged(family, terms, options, monkeypatch):
    rows = np.arange(900)
    data = simulate(family, 900).assign(g=rows % 11, k=[f"k{row % 4}" for row in rows])
    fit = sr.fit(f"y ~ {terms}", data, family=family, draws=100, chains=2, seed=1, **options)
    sizes, whole = [], condensing.Condensed.draws

    def counted(rows, shift=0.0):
        sizes.append(len(rows.eta))
        return whole(rows, shift)

    monkeypatch.setattr(condensing.Condensed, "draws", counted)
    found = fit.effects(), fit.means("k")
    assert min(sizes) < 600
    monkeypatch.setattr(condensing, "LEAST_ROWS", np.inf)
    for first, second in zip(found, (fit.effects(), fit.means("k")), strict=True):
        np.testing.assert_allclose(first.draws, second.draws, atol=2e-6, rtol=1e-5)
