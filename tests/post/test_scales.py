"""The way back from a transformed outcome, against quadrature."""

import numpy as np
import pytest
from scipy import special, stats
from support import scipy_family, simulate

import stanreg as sr

NEW = {"a": [0.5]}


@pytest.fixture(scope="module")
def data():
    return simulate("lognormal").assign(share=lambda d: d["y"] / (1 + d["y"]))


@pytest.mark.grid
@pytest.mark.parametrize(
    ("outcome", "family", "undo"),
    [
        ("log(y)", "gaussian", np.exp),
        ("log(y)", "skew_normal", np.exp),
        ("log10(y + 2)", "gaussian", lambda z: 10**z - 2),
        ("log1p(y)", "gaussian", np.expm1),
        ("sqrt(y)", "gaussian", np.square),
        ("I(y ** (1 / 3))", "gaussian", lambda z: z**3),
        ("logit(share)", "gaussian", special.expit),
        ("I(5 - y / 10)", "student_t", lambda z: 50 - 10 * z),
    ],
)
def test_the_natural_mean_includes_the_noise(data, outcome, family, undo):
    fit = sr.fit(f"{outcome} ~ a", data, family=family, seed=1)
    found, draws = fit.predict_draws(NEW, scale="natural")[:, 0], fit.draws
    for position in (0, 1234):
        draw = draws.iloc[position]
        noise = scipy_family(family, draw["Intercept"] + 0.5 * draw["a"], 1, draw)
        ends = noise.interval(1 - 1e-13) if family != "student_t" else (None, None)
        assert found[position] == pytest.approx(noise.expect(undo, *ends), rel=1e-5)
    assert fit.predict(NEW, scale="natural")["mean"][0] == pytest.approx(found.mean())
    np.testing.assert_allclose(fit.lines("a", [0.5], scale="natural").iloc[:, 0], found)
    np.testing.assert_allclose(fit.means(at={"a": 0.5}, scale="natural").draws["mean"], found)
    as_written = fit.predict_draws(NEW, "observation")
    np.testing.assert_allclose(
        fit.predict_draws(NEW, "observation", scale="natural"), undo(as_written)
    )


def test_a_mean_that_does_not_exist_is_not_given(data):
    fit = sr.fit("log(y) ~ a", data, family="student_t", seed=1)
    for ask in (fit.predict, fit.effects):
        with pytest.raises(sr.ModelError, match="no mean of 'y'"):
            ask(scale="natural")
    with pytest.warns(sr.DataWarning, match="Only the intervals"):
        natural = fit.predict(NEW, "observation", scale="natural").iloc[0]
    assert np.isnan(natural["mean"])
    as_written = fit.predict(NEW, "observation").iloc[0]
    np.testing.assert_allclose(natural[1:], np.exp(as_written[1:]), rtol=1e-3)


def test_an_outcome_of_two_columns_cannot_be_undone(data):
    fit = sr.fit("log(y / n) ~ a", data, seed=1)
    with pytest.raises(sr.ArgumentError, match="cannot be undone"):
        fit.predict(scale="natural")
    with pytest.raises(sr.ArgumentError, match="no link scale"):
        fit.predict(kind="observation", scale="link")


def test_the_link_scale_of_an_ordinal_fit_goes_with_its_cuts():
    fit = sr.fit("y ~ a", simulate("ordinal"), family="ordinal", seed=1)
    eta, lowest = fit.predict_draws(NEW, scale="link")[:, 0], fit.predict_draws(NEW)[:, 0, 0]
    np.testing.assert_allclose(stats.logistic.cdf(fit.draws["cut(1|2)"] - eta), lowest)
    assert fit.predict(NEW, scale="link").shape == (1, 3)
