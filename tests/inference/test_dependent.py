"""Posteriors of dependent rows, against quadrature and against the same model written otherwise."""

import itertools

import numpy as np
import pandas as pd
import pytest
from dependent import KNOWN, LEVELS, MAP, STRUCTURES, WALK, YEARS, panel, serial_correlation
from scipy import special
from support import assert_matches, assert_same_posterior

import stanreg as sr

DATA = panel()
PRIOR = {"Intercept": sr.Normal(0, 100), "x": sr.Normal(0, 100), "sigma": sr.Exponential(0.5)}
SHARES = (np.arange(24) + 0.5) / 24
LAGS = np.abs(np.subtract.outer(YEARS, YEARS))
ACROSS = {
    "known": lambda _: KNOWN,
    "walk": lambda _: WALK,
    "map": lambda share: share * MAP + (1 - share) * np.eye(LEVELS),
    "ar": lambda ar: ar**LAGS,
}


def by_quadrature(grids, covariance, log_prior):
    """The posterior means of the hyperparameters and of the slope. The coefficients are integrated
    out."""
    X, y = np.c_[np.ones(len(DATA)), DATA["x"]], DATA["y"].to_numpy()
    points, heights, slopes = np.array(list(itertools.product(*grids))), [], []
    for point in points:
        total = covariance(*point) + 100**2 * X @ X.T
        solved = np.linalg.solve(total, y)
        heights.append(log_prior(*point) - 0.5 * (np.linalg.slogdet(total)[1] + y @ solved))
        slopes.append(100**2 * X[:, 1] @ solved)
    return special.softmax(heights) @ np.c_[points, slopes]


def test_serial_residuals_follow_quadrature():
    fit = sr.fit("y ~ x", DATA, residuals=sr.AR1("t", "id"), prior=PRIOR, standardize=False, seed=1)
    expected = by_quadrature(
        [np.linspace(1.3, 4, 40), np.linspace(0.2, 0.98, 40)],
        lambda sigma, ar: sigma**2 * serial_correlation(DATA, ar),
        lambda sigma, ar: -0.5 * sigma,
    )
    for name, mean in zip(["sigma", "ar", "x"], expected, strict=True):
        assert_matches(fit.draws[name], mean=mean)


@pytest.mark.grid
@pytest.mark.parametrize("kind", STRUCTURES)
def test_structured_effects_follow_quadrature(kind):
    factor, structure = STRUCTURES[kind]
    sd = f"sd(Intercept|{factor})"
    options = {"structure": {factor: structure}, "prior": PRIOR | {sd: sr.Normal(0, 1)}}
    fit = sr.fit(f"y ~ x + (1|{factor})", DATA, standardize=False, seed=1, **options)
    Z, shapes = np.eye(LEVELS)[DATA["g"]], {"map": SHARES, "ar": 2 * SHARES - 1}.get(kind, [0])
    expected = by_quadrature(
        [np.linspace(1.3, 2.6, 13), np.arange(0.1, 4, 0.2), shapes],
        lambda sigma, sd, shape: sigma**2 * np.eye(len(Z)) + sd**2 * Z @ ACROSS[kind](shape) @ Z.T,
        lambda sigma, sd, shape: -0.5 * (sigma + sd**2),
    )
    names = ["sigma", sd, {"map": "spatial(g)", "ar": "ar(year)"}.get(kind), "x"]
    for name, mean in zip(names, expected, strict=True):
        if name:
            assert_matches(fit.draws[name], 0.005, mean=mean)


def test_several_outcomes_are_visits():
    data = DATA.assign(y2=DATA["y2"].mask(DATA["x"] > 1))
    long = data.reset_index().melt(["index", "x"], ["y", "y2"], "which", "value").dropna()
    wide = sr.fit("y + y2 ~ x", data, prior="flat", seed=1)
    options = {"residuals": sr.Unstructured("which", "index"), "prior": "flat", "seed": 2}
    visits = sr.fit("value ~ 0 + which + which:x", long, **options)
    names = ["y~Intercept", "y2~Intercept", "y~x", "y2~x", "sigma[y]", "sigma[y2]", "cor(y,y2)"]
    assert_same_posterior(wide.draws[names], visits.draws.set_axis(names, axis=1))


def test_an_identity_covariance_is_independent_levels():
    identity = {"g": sr.Covariance(pd.DataFrame(np.eye(LEVELS)))}
    fits = (
        sr.fit("n ~ x + (1|g)", DATA, family="poisson", structure=s, seed=1)
        for s in (identity, None)
    )
    assert_same_posterior(*(fit.draws for fit in fits))


def test_the_unit_and_the_spelling_of_time_change_nothing():
    days = pd.Timestamp("2024-02-20") + pd.to_timedelta(7 * DATA["t"], "D")
    data = DATA.assign(half=DATA["t"] / 2, date=days, text=days.dt.strftime("%Y-%m-%d"))
    fits = {
        t: sr.fit("y ~ x", data, residuals=sr.AR1(t, "id"), seed=1).draws for t in data.columns[-3:]
    }
    pd.testing.assert_frame_equal(fits["date"], fits["text"])
    assert_same_posterior(fits["date"], fits["half"].assign(ar=fits["half"]["ar"] ** 0.5))


def test_a_prior_on_correlations_is_used():
    tight = {"cor(g)": sr.LKJ(200)}
    fit = sr.fit("y ~ x + (1 + x|g)", DATA, prior=tight, standardize=False, seed=1)
    assert_matches(fit.draws["cor(Intercept,x|g)"], 0.003, sd=401**-0.5)


def sandwich(data, strata=None):
    """The standard errors of Binder (1983), as R's survey has them."""
    X, w = np.c_[np.ones(len(data)), data["x"]], data["w"].to_numpy()
    bread = np.linalg.inv(X.T * w @ X)
    scores = pd.DataFrame(
        X * (w * (data["y"] - X @ bread @ (X.T * w) @ data["y"])).to_numpy()[:, None]
    )
    totals = scores.groupby([data[strata] if strata else 0 * data["id"], data["id"]]).sum()
    meat = sum(len(each) * np.cov(each.T) for _, each in totals.groupby(level=0))
    return np.sqrt(np.diag(bread @ meat @ bread))


@pytest.mark.parametrize("strata", [None, "g"])
def test_many_clusters_give_the_classical_sandwich(strata):
    data = panel(600, 4).assign(w=lambda d: 0.5 + d["z"])
    fit = sr.fit(
        "y ~ x", data, weights="w", weights_are="survey", cluster="id", strata=strata, seed=1
    )
    for name, error in zip(["Intercept", "x"], sandwich(data, strata), strict=True):
        assert_matches(fit.draws[name], 0.01 * error, sd=error)


def test_few_clusters_give_a_t_interval():
    data = panel(8, 30, kept=1)
    means = data.groupby("id")["y"].mean()
    draws = sr.fit("y ~ 1", data, cluster="id", draws=4000, seed=1).draws["Intercept"]
    half = special.stdtrit(7, 0.975) * means.sem()
    assert_matches(draws, 0.03 * half, lower=means.mean() - half, upper=means.mean() + half)


def test_a_clusters_own_intercept_keeps_the_models_variance():
    data = panel(12, 20)
    plain, clustered = (
        sr.fit("y ~ x + C(id)", data, cluster=c, seed=1).draws.std() for c in (None, "id")
    )
    assert (clustered / plain).filter(like="C(id)").between(0.85, 1.2).all()


MATRIX = pd.DataFrame(KNOWN)
TOWNS = DATA.assign(
    g=np.array(["Ashford", "Bexhill", "Cheadle", "Dorking", "Epping", "Frome"])[DATA["g"]]
)


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("y ~ x", DATA, {"residuals": sr.AR1("t", "g")}, "have the same 't'"),
        ("y ~ x", DATA, {"residuals": sr.AR1("t")}, "of the one series"),
        ("y ~ x", TOWNS, {"residuals": sr.AR1("g", "id")}, "must be numbers, or dates"),
        ("y ~ x", panel(5, 8), {"residuals": sr.Unstructured("t", "id")}, "5 subjects cannot show"),
        ("y ~ x", panel(30, 21), {"residuals": sr.Unstructured("t", "id")}, "from 2 to 20"),
        ("y ~ (1|id)", DATA, {"residuals": sr.Unstructured("t", "id")}, "already holds"),
        ("n ~ x", DATA, {"residuals": sr.AR1("t", "id"), "family": "poisson"}, "Gaussian family"),
        ("y + y2 + I(y - y2) ~ x", DATA, {}, "nothing is left"),
        (
            "I(y * (t > 1)) ~ C(t)",
            DATA,
            {"residuals": sr.Unstructured("t", "id")},
            "nothing is left",
        ),
        ("y ~ x", DATA.assign(g=1), {"cluster": "g"}, "single cluster"),
        ("y ~ x", DATA, {"cluster": "g", "strata": "year"}, "No stratum"),
        ("y ~ (1|h)", DATA, {"cluster": "g"}, "cannot go with group-level"),
        (
            "y ~ (1|g)",
            DATA,
            {"structure": {"g": sr.Covariance(MATRIX.iloc[1:, 1:])}},
            "lacks .*'0'",
        ),
        (
            "y ~ (1|g)",
            DATA,
            {"structure": {"g": sr.Covariance(2 - MATRIX)}},
            "not positive definite",
        ),
        (
            "y ~ (1|g)",
            TOWNS,
            {"structure": {"g": sr.Neighbours([("Ashford", "Bexhil"), ("Frome", "Epping")])}},
            "'Bexhil'.*'Bexhill'",
        ),
        ("y ~ (1|g)", DATA, {"structure": {"h": sr.AR1()}}, "'h'"),
        ("y ~ (1 + x|year)", DATA, {"structure": {"year": sr.AR1()}}, "two bars"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_before_stan_starts(formula, data, options, message, monkeypatch):
    monkeypatch.delattr("stanreg._inference.sampling.sample")
    with pytest.raises(sr.StanregError, match=message):
        sr.fit(formula, data, **options)
