from dataclasses import replace

import grouped
import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import stanreg as sr
from stanreg._draws.diagnostics import Diagnostics, convergence, diagnose, monte_carlo_error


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
    assert diagnose(convergence(values), {}).ok
    values[2, :, 0] = 0.1
    assert not diagnose(convergence(values), {}).ok


@pytest.mark.parametrize(
    ("figures", "advice"),
    [
        ((1, 1.0, 4000), "do not rely"),
        ((0, 1.02, 4000), "more draws"),
        ((0, 1.0, 99), "more draws"),
        ((0, 1.0, 4000, 0.58), "58% of draws at the greatest tree depth"),
        ((0, 1.0, 4000, 0.58), "max_depth"),
        ((0, 1.0, 4000, 0.0, 0.12), "E-BFMI 0.12. The sampler could not explore"),
    ],
)
def test_each_failure_says_what_to_do(figures, advice):
    assert not Diagnostics(*figures).ok
    assert advice in str(Diagnostics(*figures))


def posterior(values, kind=sr.Posterior, **statistics):
    return kind(tuple("abc"[: values.shape[2]]), 1, values, statistics)


def normal(*shape):
    return np.random.default_rng(1).normal(size=shape)


@pytest.mark.parametrize(("memory", "ok"), [(0.5, True), (0.95, False)])
def test_e_bfmi_is_that_of_the_worst_chain(memory, ok):
    energy = normal(4, 20_000)
    energy[2] = lfilter([1], [1, -memory], energy[2])
    found = posterior(normal(4, 20_000, 1), energy=energy).diagnostics
    # For an autoregression, the mean square of a step over the variance is 2 (1 - memory).
    assert found.min_e_bfmi == pytest.approx(2 * (1 - memory), rel=0.15)
    assert found.ok == ok


def test_statistics_that_were_not_kept_are_unknown():
    found = posterior(normal(4, 1000, 1), diverging=np.zeros((4, 1000), bool)).diagnostics
    assert (found.share_at_max_depth, found.min_e_bfmi, found.ok) == (None, None, True)


def test_a_doubt_is_printed_whole_in_place_of_the_advice():
    doubts = ("There is a second mode.", "It is far away. " * 40 + "No chain reached it.")

    class Doubted(sr.Posterior):
        def _doubts(self):
            return doubts

    result = posterior(normal(4, 1000, 1), Doubted)
    assert (result.diagnostics.ok, result.diagnostics.doubts) == (False, doubts)
    assert " ".join(repr(result).split()).endswith(" ".join(doubts))
    assert "more draws" not in str(Diagnostics(0, 1.0, 99, doubts=doubts))


@settings(max_examples=10)
@given(st.integers(0, 3), st.integers(0, 500), st.sampled_from(["eti", "hpd"]))
def test_a_single_nan_leaves_no_interval(chain, draw, kind):
    values = normal(4, 501, 2)
    values[chain, draw, 1] = np.nan
    result = posterior(values)
    summary = result.summary(kind=kind)
    assert summary.loc["a"].notna().all()
    assert summary.loc["b", :"upper"].isna().all()
    assert result.intervals(kind=kind).loc["b"].isna().all()
    assert not result.diagnostics.ok
    assert "In 1 of 2,004 draws" in str(result.diagnostics)
    assert "interval for 'b'." in str(result.diagnostics)


def test_infinite_draws_keep_their_rank():
    values = normal(4, 1000, 1)
    values[0, :200], values[1, :200] = np.inf, -np.inf
    result = posterior(values)
    assert result.intervals().loc["a"].tolist() == [-np.inf, np.inf]
    assert not result.diagnostics.ok


@pytest.mark.parametrize("fault", ["stuck", "slow", "narrow"])
@pytest.mark.parametrize("block", ["effects|draw", "s(`km/h`):arm"])
def test_the_verdict_covers_every_effect_and_every_smooth(block, fault):
    rng, fitted = np.random.default_rng(0), grouped.curves()._fitted
    shapes = {name: (4000, *values.shape[1:]) for name, values in fitted.draws.items()}
    draws = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    draws["effects|draw"] = rng.normal(size=(4000, 3000, 1))
    well = replace(fitted, draws=draws, chains=4, sampler={})
    assert sr.Fit._of(well).diagnostics.ok
    one = draws[block].reshape(4000, -1)[:, 11]
    if fault == "slow":
        one[:] = np.repeat(one[:200], 20)
    else:
        one[:1000] = one[:1000] + 1 if fault == "stuck" else one[:1000] / 4
    assert not sr.Fit._of(replace(well)).diagnostics.ok
