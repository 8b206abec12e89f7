"""Weak means weak where a predictor has a far value or a long tail."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from support import assert_matches, problem_of

import stanreg as sr
from stanreg._design.bases.bulk import shares_of
from stanreg._inference.modes.search import find_modes


def with_a_far_row(far):
    rng = np.random.default_rng(2)
    x = rng.normal(size=300)
    return pd.DataFrame({"x": [*x, far], "y": [*(rng.random(300) < special.expit(x)), True]})


def slope_under_flat_priors(data):
    """Its mean and SD, by quadrature."""
    a, b = np.meshgrid(np.linspace(-2.5, 1, 141), np.linspace(0.01, 2, 200))
    signs = np.where(data["y"], 1, -1)
    weights = special.softmax(
        sum(special.log_expit(s * (a + b * x)) for s, x in zip(signs, data["x"], strict=True))
    )
    mean = np.sum(weights * b)
    return mean, np.sqrt(np.sum(weights * (b - mean) ** 2))


@pytest.mark.grid
@pytest.mark.parametrize("prior", ["weak", "flat", {"x": sr.Normal(0, 5)}], ids=str)
@pytest.mark.parametrize("far", [99_999, 1e9])
def test_one_far_row_leaves_the_slope(far, prior):
    data = with_a_far_row(far)
    fit = sr.fit("y ~ x", data, family="bernoulli", prior=prior, seed=1)
    mean, sd = slope_under_flat_priors(data)
    assert_matches(fit.draws["x"], 0.05 * sd, mean=mean, sd=sd)
    assert fit.provenance.sampler["attempt"] == 1


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("far", [1e3, 1e5, 1e8])
def test_the_search_for_the_mode_does_not_stop_in_the_far_rows_tail(far, link):
    problems = (problem_of("y ~ x", with_a_far_row(far)[:n], "bernoulli", link) for n in (301, 300))
    with_it, without = (
        each.model.population.basis.to_user(find_modes(each).approximation.theta)[1]
        for each in problems
    )
    assert with_it == pytest.approx(without, abs=0.02)


def test_nor_does_a_long_tail_shrink_it():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 3, 300)
    data = pd.DataFrame({"x": x, "y": rng.random(300) < special.expit(0.5 * x - 1)})
    mean, sd = slope_under_flat_priors(data)
    assert_matches(sr.fit("y ~ x", data, family="bernoulli", seed=1).draws["x"], sd / 8, mean=mean)


@pytest.mark.grid
@pytest.mark.parametrize(
    ("formula", "options", "slope"),
    [
        ("y ~ x + (1|g)", {"family": "bernoulli"}, "x"),
        *(("y ~ x", {"family": "bernoulli", "link": link}, "x") for link in ("probit", "cloglog")),
        ("I(y * n) ~ x", {"family": sr.BetaBinomial("n"), "prior": {"phi": sr.Gamma(9, 9)}}, "x"),
        ("y ~ x", {"family": "ordinal"}, "x"),
        ("y ~ x", {"family": "categorical"}, "1~x"),
        ("count ~ x", {"family": "negative_binomial"}, "x"),
        ("count ~ 1; zero ~ x", {"family": "hurdle_poisson"}, "zero~x"),
        ("rising ~ x", {"family": "zero_inflated_poisson"}, "x"),
    ],
    ids=str,
)
def test_the_same_holds_wherever_a_slope_is(formula, options, slope):
    data, rng = with_a_far_row(99_999).astype({"y": int}), np.random.default_rng(0)
    data = data.assign(g=np.arange(301) % 10, n=1 + np.arange(301) % 2)
    data["count"] = (1 - data["y"]) * (1 + data["g"] % 3)
    data["rising"] = [*(rng.poisson(np.exp(1 + data["x"][:300] / 2)) * (data["g"][:300] > 2)), 0]
    fits = (sr.fit(formula, rows, seed=1, **options) for rows in (data, data[:-1]))
    with_it, without = (fit.draws[slope] for fit in fits)
    assert with_it.mean() == pytest.approx(without.mean(), abs=without.std() / 3)


@given(st.integers(0, 99), st.floats(-1e3, 1e3), st.sampled_from([-1e4, -1, 1e-3]))
def test_the_bulk_has_no_origin_and_no_unit_and_counts_as_repeated_rows(seed, shift, unit):
    rng = np.random.default_rng(seed)
    x, counts = rng.lognormal(0, 3, 60), rng.integers(1, 4, 60)
    shares = shares_of(x, counts)
    np.testing.assert_allclose(shares_of((x + shift) * unit, counts), shares, rtol=1e-6)
    repeated = shares_of(np.repeat(x, counts), np.ones(counts.sum()))
    np.testing.assert_allclose(repeated, np.repeat(shares, counts))


@pytest.mark.parametrize("law", ["normal", "exponential", "uniform", "lognormal"])
def test_ordinary_predictors_are_all_bulk(law):
    x = getattr(np.random.default_rng(0), law)(size=5000)
    assert shares_of(x, np.ones(5000)) is None
    assert shares_of(x * (np.arange(5000) % 9 == 1), np.ones(5000)) is None
