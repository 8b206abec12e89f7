import dataclasses
import logging
import os
import random
import subprocess
import sys
import warnings

import arviz as az
import numpy as np
import pandas as pd
import pytest
from support import simulate

import stanreg as sr
from stanreg._engine.records import Nuts
from stanreg._inference.programs.data import shared


def test_the_tables_have_their_names(ridge_fit):
    terms = ["Intercept", "AGE", "BMI", "BP", *(f"S{j}" for j in range(1, 7)), "sigma", "lambda"]
    draws, summary = ridge_fit.draws, ridge_fit.summary(prob=0.5)
    assert list(draws.columns) == list(summary.index) == terms
    assert (draws.index.names, len(draws), ridge_fit.n_obs) == (["chain", "draw"], 4000, 442)
    assert " ".join(summary) == "mean sd median lower upper r_hat ess_bulk ess_tail mcse"
    expected = [draws.mean(), draws.std(), *draws.quantile([0.5, 0.25, 0.75]).to_numpy()]
    np.testing.assert_allclose(summary.iloc[:, :5].T, expected)
    pd.testing.assert_frame_equal(ridge_fit.intervals(0.5), summary[["lower", "upper"]])


def test_an_hpd_set_has_a_row_for_each_piece():
    posterior = sr.run("coin_flip", {"N": 0, "y": 0, "a": 0.3, "b": 0.3}, seed=1)
    found = posterior.intervals(0.8, kind="hpd")
    exact = [(piece.lower, piece.upper) for piece in sr.Beta(0.3, 0.3).hpd(0.8)]
    assert list(found.index) == ["theta", "theta"]
    np.testing.assert_allclose(found, exact, atol=0.1)


@pytest.mark.parametrize("prior", ["weak", "ridge", "horseshoe"])
def test_a_seed_reproduces_and_is_recorded(prior):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sr.ConvergenceWarning)  # the seed is left to chance
        first = sr.fit("y ~ a + b", simulate(), prior=prior)
        again = sr.fit("y ~ a + b", simulate(), prior=prior, seed=first.seed)
        other = sr.fit("y ~ a + b", simulate(), prior=prior)
    assert first.draws.equals(again.draws)
    assert not first.draws.equals(other.draws)
    assert first.predict(kind="observation").equals(again.predict(kind="observation"))
    simulated = [first.predict_draws(kind="observation", seed=seed) for seed in (5, 5, 6)]
    assert [np.array_equal(simulated[0], each) for each in simulated[1:]] == [True, False]


def test_a_healthy_fit_is_silent_and_changes_nothing(capfd):
    def state():
        generator = np.random.get_state()  # noqa: NPY002
        process = dict(os.environ), os.getcwd(), list(logging.getLogger().handlers)  # noqa: PTH109
        return *process, random.getstate(), generator[1].tolist(), generator[2]

    data = simulate()
    sr.fit("y ~ a", data, seed=1)  # importing is not fitting
    before = state()
    fit = sr.fit("y ~ scale(a) + b", data, prior="ridge", weights="w", seed=1)
    fit.predict_draws(kind="observation"), fit.prior_predictive()
    assert state() == before
    assert capfd.readouterr() == ("", "")
    pd.testing.assert_frame_equal(data, simulate())


def test_progress_can_be_forced(capfd):
    sr.fit("y ~ a", simulate(), seed=1, progress=True)
    out, err = capfd.readouterr()
    assert "Sampling" in err
    assert not out


def test_a_fit_cannot_be_changed_from_outside():
    data = simulate()
    fit = sr.fit("y ~ a", data, seed=1)
    before = fit.predict()
    for table in (data, fit.draws, fit.data):
        table.iloc[:, :2] = 0.0
    pd.testing.assert_frame_equal(fit.predict(), before)
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.seed = 2


def test_predictors_named_like_parameters_stay_apart():
    data = simulate().rename(columns={"a": "sigma", "b": "lambda"})
    fit = sr.fit("y ~ sigma + `lambda`", data, prior="ridge", seed=1)
    plain = sr.fit("y ~ a + b", simulate(), prior="ridge", seed=1)
    assert fit.parameters[1:] == ("sigma", "lambda", "sigma (parameter)", "lambda (parameter)")
    np.testing.assert_array_equal(fit.log_likelihood(), plain.log_likelihood())


def test_a_poor_first_attempt_is_retried_before_any_warning(monkeypatch):
    monkeypatch.setattr(shared, "QUICK", Nuts(warmup=50, metric="unit_e", acceptance=0.1))
    fit = sr.fit("y ~ a + b", simulate(), seed=1)
    assert fit.diagnostics.ok
    assert fit.provenance.sampler["acceptance"] > 0.8


def test_poor_diagnostics_give_one_warning():
    with pytest.warns(sr.ConvergenceWarning, match="more draws") as caught:
        fit = sr.fit("y ~ a", simulate(), draws=50, seed=1)
    assert (len(caught), caught[0].filename, fit.diagnostics.ok) == (1, __file__, False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "gausian"}, "Did you mean 'gaussian'"),
        ({"family": "binomial"}, "trials='column'"),
        ({"weights": [1] * 150}, "name of a column"),
        ({"weights": "a"}, "weights in 'a' must be zero or more"),
        ({"chains": 0}, "chains must be"),
        ({"draws": 1.5}, "draws must be a whole number"),
        ({"seed": -1}, "seed must be"),
        ({"missing": "fill"}, "Unknown missing"),
        ({"program": "fast"}, "Unknown program"),
    ],
)
def test_a_mistaken_argument_is_a_value_error(options, message):
    with pytest.raises(ValueError, match=message) as caught:
        sr.fit("y ~ a", simulate(), **options)
    assert isinstance(caught.value, sr.StanregError)


def test_print_and_the_notebook_show_the_model_and_the_table(ridge_fit):
    for text in (str(ridge_fit), ridge_fit._repr_html_()):
        for part in ("beta ~ Normal(0, lambda)", f"{ridge_fit.draws['BMI'].mean():.3f}", "R-hat"):
            assert part in text


def test_arviz_takes_a_fit(weak_fit):
    data = weak_fit.to_arviz()
    means = az.summary(data, round_to="none")["mean"].astype(float)
    np.testing.assert_allclose(means, weak_fit.draws.mean())
    assert az.plot_trace(data, var_names=["BMI", "sigma"]) is not None
    loo = az.loo(data)
    elpd = loo.elpd_loo if az.__version__.startswith("0.") else loo.elpd
    assert elpd == pytest.approx(weak_fit.loo().elpd, abs=0.05)


def test_heavy_imports_wait_until_they_are_needed():
    code = """if True:
        import sys, stanreg._cli.main, stanreg as sr
        assert not {"numpy", "pandas"} & set(sys.modules)
        print(sr.fit("Y ~ . - SEX", sr.datasets.diabetes(), prior="ridge", seed=1))
        assert not {"matplotlib", "arviz", "arviz_stats", "sklearn"} & set(sys.modules)
    """
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b""


def test_a_parameter_without_a_mean_is_printed_by_its_median():
    fit = sr.fit("y ~ a + b", simulate("poisson"), family="negative_binomial", offset="o", seed=1)
    assert f" {fit.draws['phi'].median():.3g}* " in str(fit)
    assert str(fit).count("*") == 2
