"""Each of the article's programs, against its exact answer."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import (
    assert_follows,
    assert_matches,
    assert_matches_table,
    assert_same_posterior,
    exact_diabetes,
    flat_posterior,
    simulate,
)

import stanreg as sr


def test_normal_draws():
    assert_follows(sr.run("normal_draws", seed=1).draws["y"], stats.norm())


def test_normal_estimate():
    y = np.random.default_rng(1).normal(3, 2, 12)
    draws = sr.run("normal_estimate", {"N": 12, "y": y}, seed=1).draws
    (mu,), sigma = flat_posterior(np.ones((12, 1)), y)
    assert_follows(draws["mu"], mu)
    assert_matches(draws["sigma"], **sigma)


@pytest.mark.parametrize(("a", "b"), [(1, 1), (0.5, 0.5), (20, 20)])
def test_coin_flip(a, b):
    theta = sr.run("coin_flip", {"N": 14, "y": 4, "a": a, "b": b}, seed=1).draws["theta"]
    exact = sr.Beta(a, b).update(4, 14)
    assert_matches(theta, mean=exact.mean, sd=exact.sd, **exact.eti()._asdict())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "model"),
    [
        ("multiple_regression", "flat"),
        ("weak_regression", "weak"),
        ("ridge_regression", "ridge_tau_1_over_2p"),
    ],
)
def test_diabetes(standard_diabetes, program, model):
    X = standard_diabetes.drop(columns="Y")
    data = {"N": 442, "P": 9, "X": X, "y": standard_diabetes["Y"], "tau": 1 / 18}
    names = {"alpha": "Intercept"} | {f"beta[{j + 1}]": name for j, name in enumerate(X)}
    draws = sr.run(program, data, seed=1).draws.rename(columns=names)
    assert_matches_table(draws, exact_diabetes(model))


def test_simple_regression(standard_diabetes):
    data = {"N": 442, "X": standard_diabetes["BMI"], "y": standard_diabetes["Y"]}
    draws = sr.run("simple_regression", data, seed=1).draws
    names = {"alpha": "Intercept", "beta": "BMI"}
    assert_matches_table(draws.rename(columns=names), exact_diabetes("simple"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": None}, "needs the data entry 'X'"),
        ({"X": np.ones((3, 3))}, r"'X' has shape \(3,3\), but the program declares \(3,2\)"),
        ({"y": [1, np.nan, 3]}, "'y' has a missing value at position"),
        ({"y": ["a", "b", "c"]}, "'y' must be a number"),
        ({"X": [[1, 2], [3]]}, "'X' must be a number or a rectangular array"),
        ({"N": 3.5}, "'N' must hold whole numbers"),
        ({"N": 2**40}, "'N' must hold whole numbers"),
        ({"tau": -1}, "'tau' is out of bounds"),
    ],
)
def test_a_bad_entry_is_named(change, message):
    data = {"N": 3, "P": 2, "X": np.eye(3, 2), "y": [1, 2, 4], "tau": 1} | change
    with pytest.raises(sr.DataError, match=message):
        sr.run("ridge_regression", {k: v for k, v in data.items() if v is not None})


def test_a_syntax_error_is_shown_with_its_line(tmp_path):
    (source := tmp_path / "mine.stan").write_text("parameters {\n real y\n}\nmodel { }")
    with pytest.raises(sr.ArgumentError, match=r"(?s)mine\.stan.*line \d"):
        sr.run(source)


def test_an_unknown_program_gets_a_suggestion():
    with pytest.raises(sr.ArgumentError, match="Did you mean 'ridge_regression'"):
        sr.run("ridge_regresion")


@pytest.mark.parametrize(
    "options",
    [{"prior": "lasso"}, {"family": "student_t"}, {"weights": "half", "weights_are": "counts"}],
)
def test_models_without_a_literal_program_are_refused(options):
    with pytest.raises(sr.ArgumentError, match="program='tuned'"):
        sr.fit("y ~ a", simulate().assign(half=0.5), program="literal", **options)


def test_a_ridge_with_its_mass_next_to_zero_is_refused():
    rng = np.random.default_rng(5)
    data = pd.DataFrame(rng.normal(size=(50, 11)), columns=[*"abcdefghij", "y"])
    data["y"] += 0.15 * data.drop(columns="y").sum(axis=1)
    with pytest.raises(sr.ModelError, match="lambda next to zero.*program='tuned'"):
        sr.fit("y ~ .", data, prior=sr.Ridge(tau=1 / 20), program="literal", seed=1)


@pytest.mark.slow
def test_a_widened_prior_reaches_the_literal_program():
    data = simulate(rows=12).eval("b = a + b / 100").eval("y = y + 300 * (b - a)")
    literal, tuned = (
        sr.fit("y ~ a + b", data, program=program, chains=2, seed=1)
        for program in ("literal", "tuned")
    )
    assert "wider if collinear" in str(literal.model)
    assert_same_posterior(literal.draws, tuned.draws)
