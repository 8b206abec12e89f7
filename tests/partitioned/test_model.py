"""A table in partitions gives the model and the posterior that its rows give in memory."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from support import FAMILIES, assert_same_posterior, simulate

import stanreg as sr
from stanreg._dask import census
from stanreg._dask import design as learn
from stanreg._dask.problem import build_partitioned
from stanreg._families.families import as_family
from stanreg._model.build import build_problem
from stanreg._priors.named import as_prior

ROWS = 3000


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(census, "SAMPLED_ROWS", 300)
    with dask.config.set(scheduler="synchronous"):
        yield


def untidy(family="gaussian"):
    """Sorted, so that each partition lacks some levels and covers little of each range."""
    data, rng = simulate(family, ROWS).sort_values("a", ignore_index=True), np.random.default_rng(1)
    data["g"] = np.where(data["a"] > 2, "top", rng.choice(["p", "q"], ROWS))
    data.loc[1700:1711, "g"] = "rare"
    data["year"], data["flag"] = rng.integers(1990, 2020, ROWS), rng.random(ROWS) < 0.004
    data["dose"] = rng.lognormal(size=ROWS) * (rng.random(ROWS) < 0.03)
    data["k"] = np.where(np.arange(ROWS) == 77, 500, rng.integers(0, 3, ROWS))
    return data


def spread(data, parts=7):
    return dd.from_pandas(data, npartitions=parts)


@pytest.mark.grid
@pytest.mark.parametrize(
    ("formula", "family", "prior", "options"),
    [
        ("y ~ a * g + flag + C(k)", "gaussian", "ridge", {}),
        (
            "y ~ poly(year, 3) + scale(b) * center(c)",
            "gaussian",
            "weak",
            {"weights": "w", "offset": "o"},
        ),
        ("scale(y) ~ bs(a, df=5) + cr(year, df=3, constraints='center')", "gaussian", "lasso", {}),
        (
            "y ~ 0 + a + I(a**2)",
            "gaussian",
            "horseshoe",
            {"weights": "w", "weights_are": "precisions"},
        ),
        ("y ~ . - k", "student_t", "flat", {}),
        ("y ~ dose + flag + year", "binomial", "horseshoe", {"weights": "w"}),
        ("y ~ a + dose", "hurdle_gamma", "r2d2", {"offset": "o"}),
        ("y ~ a + g", "hurdle_lognormal", "weak", {"offset": "o"}),
        ("y ~ a + b", "gaussian", "ridge", {"link": "log"}),
        ("y ~ a + g", "categorical", "ridge", {"standardize": False}),
    ],
    ids=str,
)
def test_the_model_is_the_same(formula, family, prior, options):
    options, data = dict(options), untidy(family)
    parts = as_family(FAMILIES.get(family, family), options.pop("link", None)), as_prior(prior)
    built = build_problem(formula, data, *parts, **options)
    model, observed = built.model, built.observed
    problem = build_partitioned(formula, spread(data), *parts, **options)
    assert len(problem.frame) < ROWS / 3
    assert (problem.n_rows, problem.model.parameters) == (ROWS, model.parameters)
    assert problem.n_observations == observed.weights.sum()
    assert vars(problem.model.outcome_scale) == pytest.approx(vars(model.outcome_scale))
    ours, theirs = problem.model.population, model.population
    np.testing.assert_allclose(
        ours.terms.matrix(problem.frame), theirs.terms.matrix(problem.frame), atol=1e-9
    )
    np.testing.assert_allclose(
        ours.basis.matrix.toarray(), theirs.basis.matrix.toarray(), 1e-6, 1e-9
    )
    np.testing.assert_allclose(ours.prior.scale, theirs.prior.scale)
    for mine, other in zip(problem.model.hyperparameters, model.hyperparameters, strict=True):
        assert mine.prior.arguments() == pytest.approx(other.prior.arguments())
    ours, theirs = problem.observed.quadratic.rows, observed.quadratic.rows
    np.testing.assert_allclose(ours.T @ ours, theirs.T @ theirs, 1e-7, 1e-6)
    for name, column in model.design.columns.items():
        assert vars(problem.model.design.columns[name]) == vars(column) | {
            "typical": pytest.approx(column.typical)
        }


@pytest.mark.grid
@pytest.mark.parametrize(
    ("family", "options"),
    [
        *(("gaussian", {"prior": p}) for p in ("flat", "ridge", "lasso", "horseshoe", "r2d2")),
        ("gaussian", {"prior": {"a": sr.Normal(0.6, 0.01, lower=0.59)}}),
        ("gaussian", {"left_censored": "y + b < -2.9"}),
        ("bernoulli", {}),
        ("student_t", {"prior": "ridge"}),
        ("negative_binomial", {"weights": "w", "offset": "o"}),
        ("ordinal", {}),
    ],
    ids=str,
)
def test_the_posterior_is_the_same(family, options):
    data = untidy(family)
    fits = [
        sr.fit("y ~ a + c + g", table, family=family, chains=2, seed=seed, **options)
        for seed, table in enumerate([data, spread(data)])
    ]
    assert fits[1].n_obs == ROWS
    assert_same_posterior(*(fit.draws for fit in fits))


def test_gaps_and_rows_of_no_weight_are_left_out_with_their_levels():
    data = untidy().astype({"w": float})
    data.loc[:499, "w"] = 0  # a whole partition
    data.loc[[600, 2000], "g"], data.loc[2000, "b"] = [" ", "only here"], np.nan
    with pytest.warns(sr.DataWarning, match="^2 of 3,000 rows have a gap in") as caught:
        fit = sr.fit("y ~ b + g", spread(data), weights="w", seed=1)
    assert (len(caught), fit.n_obs, fit.levels) == (1, 2498, {"g": ["p", "q", "rare", "top"]})
    with pytest.raises(sr.DataError, match="2 of 3,000 rows have a gap"):
        sr.fit("y ~ b + g", spread(data), missing="raise")


def test_one_event_in_a_level_is_no_separation_and_none_is():
    data = untidy("bernoulli").assign(y=lambda d: d["y"] * (d["g"] != "rare"))
    with pytest.raises(sr.ModelError, match="perfect separation"):
        sr.fit("y ~ g", spread(data), family="bernoulli", prior="flat")
    data.loc[1705, "y"] = 1
    assert sr.fit("y ~ a + g", spread(data), family="bernoulli", seed=1).diagnostics.ok


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "ordinal"])
def test_predictions_stay_in_partitions(family, tmp_path):
    data = untidy(family)
    fit = sr.fit("y ~ a + g", spread(data), family=family, seed=1)
    new = data[::50].assign(a=lambda d: d["a"].where(d.index != 50))
    found = fit.predict(spread(new, 4))
    assert (type(found), found.npartitions) == (dd.DataFrame, 4)
    np.testing.assert_allclose(found.compute(), fit.predict(new).to_numpy().reshape(60, -1))
    assert list(found.compute().index) == list(new.index)
    assert fit.predict().npartitions == 7
    fit.save(tmp_path / "m.nc")
    pd.testing.assert_frame_equal(sr.load(tmp_path / "m.nc").predict(new), fit.predict(new))
    assert len(fit.effects("g", over="levels").parameters) == 3 * max(len(fit.categories), 1)
    with pytest.raises(sr.ModelError, match="made on Dask"):
        fit.loo()
    with pytest.raises(sr.DataError, match="the table is on Dask"):
        fit.predict_draws(spread(new))
    with pytest.raises(sr.FormulaError, match="no column 'a'"):
        fit.predict(spread(new.drop(columns="a")))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a + (1|g)", {}, "Group-level terms need"),
        ("y ~ s(a)", {}, "A smooth"),
        ("y ~ a; sigma ~ b", {}, "family's parameter"),
        ("y ~ a", {"weights": "w", "weights_are": "survey"}, "Survey weights"),
        ("y ~ a", {"program": "literal"}, "literal program"),
        ("I(k == 500) ~ a", {"family": "bernoulli"}, "too far from a quadratic"),
        ("y ~ bs(b, df=4)", {}, "Give knots"),
        ("y ~ A", {}, "Did you mean 'a'"),
    ],
)
@pytest.mark.filterwarnings("ignore:The data cannot determine")
def test_what_needs_all_rows_at_once_is_refused(formula, options, message, monkeypatch):
    monkeypatch.setattr(learn, "MOST_VALUES_FOR_KNOTS", 1000)
    with pytest.raises(sr.StanregError, match=message):
        sr.fit(formula, spread(untidy()), **options)


def test_given_knots_need_no_quantiles(monkeypatch):
    monkeypatch.setattr(learn, "MOST_VALUES_FOR_KNOTS", 1000)
    assert sr.fit("y ~ bs(b, knots=[0])", spread(untidy()), seed=1).diagnostics.ok


def test_a_bad_value_outside_the_sample_is_named_with_its_partition():
    data = untidy().assign(y=lambda d: 1.0 + d.index % 400)
    data.loc[1235, "y"] = 20.5
    with pytest.raises(sr.DataError, match="^In partition 3: .*row 1235 has 20.5"):
        sr.fit("y ~ a", spread(data), family="poisson")
