"""A surrogate with importance weights gives the posterior of NUTS on the rows, or is not used."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from support import assert_matches, assert_same_posterior, problem_of, simulate

import stanreg as sr
from stanreg._inference import strategies
from stanreg._inference.identifiability.identification import identify
from stanreg._inference.importance.resampling import (
    WeightDiagnostics,
    resampled_statistics,
    systematic_resample,
)
from stanreg._inference.importance.totals import total_log_likelihood
from stanreg._inference.modes import search
from stanreg._inference.modes.search import find_modes
from stanreg._inference.programs import any_family
from stanreg._model.merging import merged


def strategy(fit):
    return fit.provenance.sampler["strategy"]


def both_ways(monkeypatch, *arguments, **options):
    chosen = sr.fit(*arguments, seed=1, **options)
    with monkeypatch.context() as patch:
        patch.setattr(strategies, "REWEIGHTED_STRATEGIES", ())
        return chosen, sr.fit(*arguments, seed=2, **options)


def with_rare_level(rows, rare, events, seed=0):
    data = simulate("bernoulli", rows, seed).assign(rare=np.arange(rows) < rare)
    data.loc[: rare - 1, "y"] = 1 * (np.arange(rare) < events)
    return data


@pytest.mark.grid
@pytest.mark.parametrize(
    ("family", "more", "options"),
    [
        ("bernoulli", "", {"prior": "horseshoe"}),
        ("bernoulli", "", {"link": "cloglog", "prior": {"c": sr.Normal(0, 1, lower=0)}}),
        ("poisson", "", {"weights": "w", "prior": "lasso"}),
        ("student_t", "", {"prior": "ridge"}),
        ("weibull", "", {"right_censored": "w == 1"}),
        ("gaussian", "; sigma ~ a", {"prior": "flat"}),
        ("zero_inflated_poisson", "; zero ~ b", {}),
        ("ordinal", "", {"prior": "r2d2"}),
        ("categorical", "", {}),
    ],
    ids=str,
)
def test_the_posterior_is_that_of_nuts_on_the_rows(family, more, options, monkeypatch):
    data = simulate(family, 2000 if more or family in ("student_t", "weibull") else 600)
    fits = both_ways(
        monkeypatch, f"y ~ a + b + c{more}", data, family=family, offset="o", chains=2, **options
    )
    assert strategy(fits[0]) == "reweighted" != strategy(fits[1])
    assert fits[0].provenance.sampler["importance_weights"]["efficiency"] > 0.8
    assert_same_posterior(*(fit.draws for fit in fits))


@pytest.mark.grid
@pytest.mark.filterwarnings("ignore:The data cannot determine")
@pytest.mark.parametrize(("rare", "events"), [(12, 11), (12, 1), (5, 0), (150, 0), (1, 1)])
def test_a_rare_level_keeps_its_skewed_tail(rare, events):
    data = with_rare_level(20_000, rare, events)
    fit = sr.fit("y ~ a + rare", data, family="bernoulli", draws=2000, seed=1)
    assert strategy(fit) == "reweighted"
    # The other coefficients are all but known, so the level's has its prior times its own rows.
    known = fit.draws.mean()
    eta = known["Intercept"] + known["a"] * data["a"][:rare].to_numpy()
    grid = 3 * np.sinh(np.linspace(-7, 7, 8001))
    signed = (2 * data["y"][:rare].to_numpy() - 1) * (eta + grid[:, None])
    log_mass = special.log_expit(signed).sum(axis=1) + stats.t(3, 0, 5).logpdf(grid)
    below = special.softmax(log_mass + np.log(np.gradient(grid))).cumsum()
    lower, median, upper = np.interp([0.025, 0.5, 0.975], below, grid)
    assert_matches(fit.draws["rare"], 0.03, lower=lower, median=median, upper=upper)


@pytest.mark.grid
@pytest.mark.parametrize("events", [3, 10, 60, 300])
def test_rare_events_have_the_exact_posterior_whichever_strategy_runs(events):
    data = {"y": np.arange(3000) < events, "o": np.linspace(0, 1e-6, 3000)}  # no two rows alike
    fit = sr.fit("y ~ 1", data, family="bernoulli", prior="flat", offset="o", draws=2000, seed=1)
    exact = special.logit(stats.beta(events, 3000 - events).ppf([0.025, 0.5, 0.975]))
    assert_matches(
        fit.draws["Intercept"], **dict(zip(["lower", "median", "upper"], exact, strict=True))
    )
    assert (strategy(fit) == "reweighted") == (events > 10)


def test_the_weights_restore_the_skew_that_the_surrogate_lacks():
    """The surrogate's mean is the mode, which is a dozen Monte Carlo errors from the true mean."""
    data = {"y": np.arange(3000) < 40, "o": np.linspace(0, 1e-6, 3000)}
    fit = sr.fit("y ~ 1", data, family="bernoulli", prior="flat", offset="o", draws=20_000, seed=1)
    assert strategy(fit) == "reweighted"
    assert_matches(fit.draws["Intercept"], mean=special.digamma(40) - special.digamma(2960))


@pytest.mark.parametrize(
    ("family", "formula"),
    [
        ("bernoulli", "y ~ a + b + rare"),
        ("negative_binomial", "y ~ a + b; phi ~ c"),
        ("student_t", "y ~ a + b"),
        ("ordinal", "y ~ a + rare"),
    ],
)
def test_a_search_that_starts_from_a_sample_finds_the_mode_of_all(family, formula, monkeypatch):
    data = simulate(family, 3000).assign(rare=np.arange(3000) % 500 == 3)
    if family == "student_t":
        data.loc[:99, ["a", "y"]] = 12, -20  # outliers with leverage
    problem = problem_of(formula, data, family)
    whole = find_modes(problem).approximation
    monkeypatch.setattr("stanreg._model.problem._SAMPLED_ROWS", 400)
    monkeypatch.setattr(search, "ascent", only_on_few(search.ascent))
    found = find_modes(problem).approximation
    gap = found.theta - whole.theta
    assert gap @ whole.precision @ gap < 0.3**2
    auxiliary_gap = np.linalg.solve(
        whole.auxiliary_root, found.auxiliary_mode - whole.auxiliary_mode
    )
    assert auxiliary_gap @ auxiliary_gap < 0.6**2
    np.testing.assert_allclose(np.diag(found.precision), np.diag(whole.precision), rtol=0.25)


def only_on_few(search):
    def guarded(problem, start):
        assert problem.n_rows <= 400
        return search(problem, start)

    return guarded


@pytest.mark.parametrize(("events", "separated"), [(0, True), (1, False)])
def test_separation_that_a_sample_misses_or_imagines_is_settled_by_all_rows(events, separated):
    problem = problem_of("y ~ a + rare", with_rare_level(40_000, 5, events), "bernoulli")
    assert problem.has_many_rows
    assert bool(identify(problem)) == separated


def test_a_rejected_surrogate_gets_a_second_try_with_more_rows_kept(monkeypatch):
    verdicts = iter([WeightDiagnostics(0.99, 0.9, 0.01)])
    judge = WeightDiagnostics.on
    monkeypatch.setattr(
        WeightDiagnostics, "on", lambda *given: next(verdicts, None) or judge(*given)
    )
    fit = sr.fit("y ~ a + rare", with_rare_level(12_000, 340, 43), family="bernoulli", seed=1)
    assert strategy(fit) == "reweighted"
    assert fit.provenance.sampler["importance_weights"]["efficiency"] > 0.995


def test_near_separation_is_left_to_nuts():
    data = simulate("bernoulli", 800).eval("y = a + 0.03 * b > 1")
    assert strategy(sr.fit("y ~ a + c", data, family="bernoulli", seed=1)) != "reweighted"


def test_outliers_with_leverage_are_set_aside_as_by_nuts(monkeypatch):
    data = simulate("student_t", 1000).eval("y = y + 3 * a")
    data.loc[:29, ["a", "y"]] = 12, 0
    fits = both_ways(monkeypatch, "y ~ a + b", data, family="student_t")
    assert fits[0].draws["a"].mean() == pytest.approx(3.5, abs=0.15)
    assert_same_posterior(*(fit.draws for fit in fits))


@pytest.mark.filterwarnings("ignore::stanreg.ConvergenceWarning")
def test_a_second_mode_rules_the_surrogate_out():
    rng = np.random.default_rng(0)
    x, noise = np.tile(rng.normal(size=(2, 300)) ** [[3], [1]], 2)
    data = {"x": x, "y": np.repeat([1, -1], 300) * (2 * x + 0.1 * noise)}  # an X, in mirror image
    fit = sr.fit("y ~ x", data, family="student_t", seed=1)
    assert strategy(fit) != "reweighted"
    assert "another mode" in str(fit.diagnostics)


def test_a_parameter_at_its_boundary_has_the_posterior_of_nuts(monkeypatch):
    data, options = simulate("poisson", 1500), {"family": "negative_binomial", "offset": "o"}
    fits = [sr.fit("y ~ a + b", data, seed=1, **options)]
    monkeypatch.setattr("stanreg._inference.strategies.REWEIGHTED_STRATEGIES", ())
    fits.append(sr.fit("y ~ a + b", data, seed=2, **options))
    assert list(map(strategy, fits)) == ["reweighted", "any_family"]
    assert_same_posterior(*(fit.draws.eval("phi = phi ** -0.5") for fit in fits))


def test_rows_that_are_too_many_for_nuts_need_the_surrogate(monkeypatch):
    monkeypatch.setattr("stanreg._inference.programs.job.MOST_STAN_CELLS", 1000)
    assert sr.fit("y ~ a", simulate("bernoulli", 2000), family="bernoulli", seed=1).diagnostics.ok
    monkeypatch.setattr(any_family, "_rows_data", None)  # the refusal comes first
    with pytest.raises(sr.DataError, match="limit is 1,000.*very few events"):
        sr.fit("y ~ a", with_rare_level(2000, 2000, 3), family="bernoulli")


@pytest.mark.parametrize(
    ("log_weights", "accepted"),
    [
        (lambda z: 0.01 * z**3 / 6, True),
        (lambda z: 0.02 * z**3, True),  # a heavy shape, with too little mass to matter
        (lambda z: 0.05 * z**3, False),
        (lambda z: 0.2 * z, True),
        (lambda z: 0.9 * z, False),  # too few effective draws
        (lambda z: 0.25 * np.maximum(z - 1.5, 0) ** 3, False),  # efficient, with a heavy tail
        (lambda z: np.where(z > 3, np.nan, 0), False),
    ],
)
def test_the_rule_looks_at_the_tail_as_well_as_the_efficiency(log_weights, accepted):
    z = special.ndtri((np.arange(4000) + 0.5) / 4000)
    assert WeightDiagnostics.on(log_weights(z)).accepted == accepted


@given(st.integers(1, 4), st.integers(0, 99), st.floats(0, 2))
def test_resampling_repeats_each_draw_as_its_weight_says(chains, seed, spread):
    rng = np.random.default_rng(seed)
    log_weights = spread * rng.normal(size=(chains, 50))
    chosen = systematic_resample(log_weights.ravel(), chains, rng)
    counts = np.bincount(chosen, minlength=chains * 50).reshape(chains, 50)
    assert (np.abs(counts - 50 * special.softmax(log_weights, axis=1)) < 1).all()
    assert (np.diff(chosen) >= 0).all()


@pytest.mark.parametrize(
    ("family", "weight", "spread"),
    [("bernoulli", 1, 0.02), ("bernoulli", 1, 0.1), ("bernoulli", 1, 1), ("binomial", 1e6, 2e-5)],
)
def test_the_quick_logistic_total_is_the_log_likelihood(family, weight, spread):
    data = simulate(family, 50_000).assign(w=weight)
    problem = problem_of("y ~ a + b + c", data, family, weights="w", offset="o")
    centre = np.array([0.8, 0.5, -0.4, 0])
    thetas = centre + np.random.default_rng(0).normal(0, spread, (20, 4))
    found = total_log_likelihood(problem, thetas, np.zeros((20, 0)), centre)
    expected = [problem.log_likelihood(problem.eta(theta), []) for theta in thetas]
    assert np.ptp(found - expected) < 0.005 + 0.03 * (spread == 1)  # of changes up to 40,000


def test_identical_rows_are_merged_and_change_nothing():
    data = simulate("poisson", 3000).eval("a = floor(a)").eval("o = floor(o)")
    problem = problem_of("y ~ a; phi ~ n", data, "negative_binomial", weights="w", offset="o")
    distinct = merged(problem)
    assert distinct.n_rows == len(data.drop_duplicates(["y", "a", "o", "n"])) < 1000
    theta, free = np.array([1.0, 0.4, 0.3, -0.2]), []
    expected = problem.log_likelihood(problem.eta(theta), free)
    assert distinct.log_likelihood(distinct.eta(theta), free) == pytest.approx(expected)


def test_merged_rows_keep_their_groups():
    rows = simulate("bernoulli", 1200).eval("a = a > 1").assign(g=np.arange(1200) % 12)
    cells = rows.groupby(["a", "g"])["y"].agg(y="sum", n="size").reset_index()
    fits = [
        sr.fit("y ~ a + (1|g)", data, family=family, seed=seed)
        for seed, data, family in [(1, rows, "bernoulli"), (2, cells, sr.Binomial("n"))]
    ]
    assert fits[0].n_obs == len(fits[0].loo().pointwise) == 1200
    assert_same_posterior(*(fit.group_effects().draws for fit in fits))


def test_a_wide_model_under_weak_priors_integrates_out(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 70)) + rng.normal(size=(100, 1))
    data = pd.DataFrame(X).add_prefix("x").assign(y=X[:, 0] + rng.normal(size=100))
    fits = both_ways(monkeypatch, "y ~ .", data, prior={"x1": sr.Normal(1, 0.1)})
    assert [strategy(fit) for fit in fits] == ["reweighted_prior", "quadratic"]
    assert_same_posterior(*(fit.draws for fit in fits))


def test_the_samplers_statistics_follow_their_draws():
    log_weights, lp = np.log([1, 0.01, 3, 0.01, 2, 0.01, 2, 0.01]), np.arange(8.0).reshape(2, 4)
    chosen = np.array([0, 2, 2, 2, 4, 4, 6, 6])
    statistics = {"lp": lp, "energy": -lp, "diverging": np.isin(lp, [1, 4, 7])}
    found = resampled_statistics(statistics, log_weights, chosen)
    np.testing.assert_array_equal(found["energy"].ravel(), -chosen)
    assert np.ptp(found["lp"].ravel() - chosen - log_weights[chosen]) < 1e-12
    assert np.flatnonzero(found["diverging"]).tolist() == [1, 4, 7]  # none is lost or doubled


def test_lp_is_the_true_log_density_of_each_resampled_draw():
    fit = sr.fit("y ~ a + b", simulate("poisson", 600), family="poisson", prior="flat", seed=1)
    assert strategy(fit) == "reweighted"
    assert np.ptp(fit._sampler["lp"].ravel() - fit.log_likelihood().sum(axis=1)) < 1e-4
