import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from stanreg._post.diagnostics import Diagnostics, convergence, diagnose, monte_carlo_error


@settings(max_examples=40)
@given(st.integers(2, 5), st.integers(100, 400), st.floats(-0.6, 0.9), st.booleans())
def test_the_values_are_arvizs(chains, half, memory, tied):
    draws = 2 * half
    x = lfilter([1], [1, -memory], np.random.default_rng(draws).normal(size=(chains, draws)))
    x = np.exp(x / 2) + 0.1 * np.arange(chains)[:, None]
    x = x.round(2) if tied else x
    r_hat, bulk, tail = convergence(x[..., None])[0]
    assert r_hat == pytest.approx(array_stats.rhat(x))
    assert bulk == pytest.approx(array_stats.ess(x, method="bulk"))
    assert tail == pytest.approx(array_stats.ess(x, method="tail", prob=(0.05, 0.95)))
    assert monte_carlo_error(x[..., None])[0] == pytest.approx(array_stats.mcse(x))


def test_a_stuck_chain_fails_and_a_constant_does_not_count():
    values = np.random.default_rng(1).normal(size=(4, 1000, 2))
    values[:, :, 1] = 3
    assert diagnose(convergence(values), 0).ok
    values[2, :, 0] = 0.1
    assert not diagnose(convergence(values), 0).ok


@pytest.mark.parametrize(
    ("figures", "advice"),
    [
        ((1, 1.0, 4000), "do not rely"),
        ((0, 1.02, 4000), "more draws"),
        ((0, 1.0, 99), "more draws"),
    ],
)
def test_each_failure_says_what_to_do(figures, advice):
    assert not Diagnostics(*figures).ok
    assert advice in str(Diagnostics(*figures))
