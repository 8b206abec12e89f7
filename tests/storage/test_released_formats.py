"""A fit saved by any release keeps meaning what it meant, under the priors it was fitted with."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from support import REFERENCE, Z

import stanreg as sr
from stanreg._priors import named
from stanreg._probability.links import Link

EXPECTED = {
    f"{folder}/{name}": expected
    for folder in ("format_1", "format_2")
    for name, expected in json.loads((REFERENCE / folder / "expected.json").read_text()).items()
}
NAMES = list(EXPECTED)

pytestmark = pytest.mark.filterwarnings("ignore::stanreg.DataWarning")


@cache
def opened(name):
    expected = EXPECTED[name]
    return sr.load(REFERENCE / f"{name}.nc"), expected, pd.DataFrame(**expected["new"])


def having(key):
    return [name for name in NAMES if key in EXPECTED[name]]


@pytest.mark.parametrize("name", NAMES)
def test_the_draws_priors_and_predictions_are_the_same(name):
    fit, expected, new = opened(name)
    stated = [fit.formula, fit.event, fit.n_obs, list(fit.parameters), list(fit.priors)]
    assert stated == [expected[k] for k in ("formula", "event", "n_obs", "parameters", "priors")]
    assert str(fit.model) == expected["model"]
    found = {
        "means": fit.draws.mean(),
        "predictions": fit.predict(new),
        "new_log_likelihood": fit.log_likelihood(new).mean(axis=0),
    }
    if not fit.categories:
        found["observations"] = fit.predict(new, kind="observation")
    for key, values in found.items():
        np.testing.assert_allclose(np.ravel(values), expected[key], rtol=1e-8, err_msg=key)


@pytest.mark.parametrize("name", having("effects"))
def test_the_groups_are_the_same(name):
    fit, expected, new = opened(name)
    for factor, means in expected["effects"].items():
        np.testing.assert_allclose(fit.group_effects(factor).draws.mean(), means, rtol=1e-8)
    typical = np.ravel(fit.predict(new, groups="typical"))
    np.testing.assert_allclose(typical, expected["typical"], rtol=1e-8)


@pytest.mark.parametrize("name", having("log_likelihood"))
def test_the_rows_are_the_same(name):
    fit, expected, _ = opened(name)
    assert fit.log_likelihood().mean() == pytest.approx(expected["log_likelihood"])
    if "elpd" in expected:
        assert fit.loo(refit=0).elpd == pytest.approx(expected["elpd"])


@pytest.mark.parametrize("name", having("prior_predictive_quartiles"))
def test_the_prior_predicts_the_same(name):
    fit, expected, new = opened(name)
    size = 20_000
    outcomes = fit.prior_predictive(new, draws=size, seed=2)
    quartiles = np.reshape(expected["prior_predictive_quartiles"], (2, -1))
    for share, quartile in zip((0.25, 0.75), quartiles, strict=True):
        # The expected quartiles come from ten times as many draws. A count may tie with them.
        margin = Z * np.sqrt(1.1 * share * (1 - share) / size)
        assert ((outcomes < quartile).mean(axis=0) < share + margin).all()
        assert ((outcomes <= quartile).mean(axis=0) > share - margin).all()


@pytest.mark.parametrize("name", having("mode"))
def test_the_mode_is_the_same(name):
    fit, expected, _ = opened(name)
    assert (abs(fit.map_estimate() - expected["mode"]) < 0.01 * fit.draws.std()).all()


@pytest.mark.parametrize("name", having("log_bayes_factor"))
def test_the_bayes_factor_is_the_same(name):
    fit, expected, _ = opened(name)
    term, value = expected["log_bayes_factor"]
    # Either estimate has a Monte Carlo error of at most 0.04.
    assert fit.bayes_factor(term, log=True) == pytest.approx(value, abs=0.1)


@pytest.mark.parametrize("name", having("last_label"))
def test_times_in_any_zone_open(name):
    fit, expected, _ = opened(name)
    assert fit.data.index[-1].isoformat() == expected["last_label"]


@pytest.mark.parametrize("name", NAMES[::5])
def test_saving_it_again_changes_nothing(name, tmp_path):
    fit, _, new = opened(name)
    fit.save(tmp_path / "again.nc")
    again = sr.load(tmp_path / "again.nc")
    assert str(again) == str(fit)
    pd.testing.assert_frame_equal(again.predict(new), fit.predict(new))


def test_a_new_default_does_not_rewrite_a_saved_prior(monkeypatch, tmp_path):
    before = sr.load(first := REFERENCE / "format_1" / "poisson_weak.nc")
    before.save(tmp_path / "again.nc")
    monkeypatch.setattr(named, "WEAK_DF", 7)
    monkeypatch.setattr(Link, "weak_scale", 1.0)
    assert "Student-t(7, 0, 1)" in str(sr.fit("y ~ a", before.data, family="poisson", seed=1).model)
    for path in (first, tmp_path / "again.nc"):
        assert list(sr.load(path).priors) == EXPECTED["format_1/poisson_weak"]["priors"]
