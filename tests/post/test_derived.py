import numpy as np
import pytest
from support import simulate

import stanreg as sr


@pytest.fixture(scope="module")
def fit():
    return sr.fit("y ~ a * b + log(n)", simulate(), prior="ridge", seed=1)


def test_functions_of_the_parameters(fit):
    draws = fit.draws
    derived = fit.derive({"turn": "-a / `a:b`", "big": "exp(`log(n)`) > 1", "bare": "a:b * sigma"})
    expected = -draws["a"] / draws["a:b"], draws["log(n)"] > 0, draws["a:b"] * draws["sigma"]
    np.testing.assert_allclose(derived.draws, np.column_stack(expected))
    assert fit.derive("exp(a)").parameters == ("exp(a)",)
    assert fit.probability("log(n) > 0") == expected[1].mean()
    assert "exp(a)" in str(fit.derive("exp(a)"))


def test_the_probability_of_a_condition(fit):
    draws = fit.draws
    expected = ((draws["a"] > -draws["b"]) & (draws["sigma"] < 0.8)).mean()
    assert 0 < expected < 1
    assert fit.probability("(a > -b) & (sigma < 0.8)") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A > 0", "Did you mean 'a'"),
        ("a", "takes a condition"),
        ("__import__('os').getpid() > 0", "expression"),
        ("a.mean() > 0", "expression|parameter"),
        (3, "is text"),
        ("a > 0 and b > 0", "write &"),
    ],
)
def test_what_is_no_condition_is_refused_and_not_run(fit, text, message):
    with pytest.raises(sr.ArgumentError, match=message):
        fit.probability(text)
