import numpy as np
import pytest
from scipy import stats
from support import simulate

import stanreg as sr


def test_gaussian_loo_matches_exact_refits():
    data = simulate(rows=80)
    X, y, exact = np.c_[np.ones(80), data[["a", "b"]]], data["y"].to_numpy(), []
    for i in range(80):
        rest = np.arange(80) != i
        estimate, (rss,), *_ = np.linalg.lstsq(X[rest], y[rest])
        leverage = X[i] @ np.linalg.solve(X[rest].T @ X[rest], X[i])
        exact.append(stats.t(75, X[i] @ estimate, np.sqrt(rss / 75 * (1 + leverage))).logpdf(y[i]))
    fit = sr.fit("y ~ a + b", data, prior="flat", draws=4000, seed=1)
    loo, ratios = fit.loo(), np.exp(-fit.log_likelihood())
    # Each term is minus the log of a mean of ratios, from at least 8,000 effective draws.
    errors = stats.variation(ratios) / np.sqrt(8000)
    assert (np.abs(loo.pointwise - exact) < 4.5 * errors).all()
    assert loo.elpd == pytest.approx(np.sum(exact), abs=0.1)
    assert loo.se == pytest.approx(np.std(exact, ddof=1) * 80**0.5, rel=0.01)


def test_weight_two_is_the_row_twice():
    data = simulate()
    weighted = sr.fit("y ~ a", data, weights="w", seed=1).loo()
    repeated = sr.fit("y ~ a", data.loc[data.index.repeat(data["w"])], seed=1).loo()
    assert (weighted.elpd, weighted.se) == pytest.approx((repeated.elpd, repeated.se), abs=0.2)


def test_a_high_pareto_k_is_reported_with_its_row():
    data = simulate(rows=30).rename(index="case {}".format)
    data.loc["case 4", ["a", "y"]] = 9, -30
    with pytest.warns(sr.DataWarning, match=r"Pareto k is above 0.70 in 1 of 30 rows \('case 4'\)"):
        assert sr.fit("y ~ a", data, seed=1).loo().pareto_k.idxmax() == "case 4"


def test_compare_ranks_by_pointwise_differences():
    data = simulate()
    fits = {formula: sr.fit(formula, data, seed=1) for formula in ("y ~ 1", "y ~ a + b")}
    table = sr.compare(fits)
    gaps = fits["y ~ 1"].loo().pointwise - fits["y ~ a + b"].loo().pointwise
    assert list(table.columns) == ["elpd", "se", "elpd_diff", "se_diff"]
    assert list(table.index) == ["y ~ a + b", "y ~ 1"]
    np.testing.assert_allclose(table.iloc[:, 2:], [[0, 0], [gaps.sum(), gaps.std() * 150**0.5]])


@pytest.mark.parametrize(
    ("formula", "rows", "options", "reason"),
    [
        ("y ~ a", slice(1, None), {}, "different rows"),
        ("y ~ a", slice(None, None, -1), {}, "different rows"),
        ("log1p(y) ~ a", slice(None), {}, "outcomes have different values"),
        ("y ~ a", slice(None), {"weights": "w"}, "weight the rows differently"),
        ("y ~ a", slice(None), {"family": "poisson"}, "a density and the other a probability"),
    ],
)
def test_unlike_fits_are_not_compared(formula, rows, options, reason):
    data = simulate("poisson")
    fits = {"a": sr.fit("y ~ a", data, seed=1), "b": sr.fit(formula, data[rows], seed=1, **options)}
    with pytest.raises(sr.DataError, match=reason):
        sr.compare(fits)
