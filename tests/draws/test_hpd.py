import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats

from stanreg._draws.density import density
from stanreg._draws.hpd import Interval, hpd
from stanreg._errors import ArgumentError, DataError

N = 5000
MIXTURE_ENDS = [-3.819, -0.181, 2.127, 5.873]


def rngs(count=10):
    return [np.random.default_rng(seed) for seed in range(count)]


def mixture(rng):
    return np.r_[rng.normal(4, 0.9, 3000), rng.normal(-2, 1, 2000)]


def ends(pieces):
    return np.array([[piece.lower, piece.upper] for piece in pieces]).ravel()


def shares(draws, pieces):
    return [np.mean((draws >= piece.lower) & (draws <= piece.upper)) for piece in pieces]


def autoregression(rng, rho):
    return signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=(4, 1500)))[:, 500:]


def metropolis(rng, step, log_density=lambda x: -x * x / 2):
    chain = [0.1]
    for jump, bar in zip(rng.normal(0, step, 4000), -rng.exponential(size=4000), strict=True):
        here = chain[-1]
        chain.append(here + jump if log_density(here + jump) - log_density(here) > bar else here)
    return np.array(chain)


def test_the_true_ends_of_the_mixture_have_equal_density_and_hold_95_percent():
    parts = [(0.6, stats.norm(4, 0.9)), (0.4, stats.norm(-2, 1))]
    heights = sum(weight * part.pdf(MIXTURE_ENDS) for weight, part in parts)
    below = sum(weight * part.cdf(MIXTURE_ENDS) for weight, part in parts)
    assert heights == pytest.approx(heights[0], rel=0.005)
    assert below @ [-1, 1, -1, 1] == pytest.approx(0.95, abs=2e-4)


def test_the_chapters_own_draws():
    draws = mixture(np.random.RandomState(1))
    pieces = hpd(draws)
    assert ends(pieces) == pytest.approx(MIXTURE_ENDS, abs=0.15)
    assert [piece.mode for piece in pieces] == pytest.approx([-2, 4], abs=0.15)
    printed = [Interval(-4.06, 0.16, -1.93, 0), Interval(1.82, 6.18, 4.02, 0)]
    assert sum(shares(draws, printed)) == pytest.approx(0.975, abs=0.002)


def test_the_mixture_is_near_its_true_ends_for_nearly_all_seeds():
    errors = [np.abs(ends(hpd(mixture(rng))) - MIXTURE_ENDS).max() for rng in rngs(100)]
    assert np.mean(np.array(errors) < 0.15) >= 0.97


def test_a_skewed_density_gives_its_hpd_not_its_percentiles():
    (piece,) = hpd(np.random.default_rng(0).beta(5, 11, 1_000_000))
    assert ends([piece]) == pytest.approx([0.10482, 0.53286], abs=0.002)
    assert piece.mode == pytest.approx(4 / 14, abs=0.01)


@pytest.mark.parametrize("prob", [0.5, 0.95, 0.99])
@pytest.mark.parametrize(
    "law",
    [
        stats.norm(),
        stats.cauchy(),
        stats.t(3),
        stats.lognorm(2),
        stats.uniform(),
        stats.laplace(),
        stats.pareto(1),
    ],
    ids=lambda law: law.dist.name,
)
def test_one_mode_gives_one_piece_that_is_nearly_the_shortest(law, prob):
    for rng in rngs():
        draws = np.sort(law.rvs(N, random_state=rng))
        (piece,) = hpd(rng.permutation(draws), prob)
        count = round(prob * N)
        assert shares(draws, [piece]) == pytest.approx([prob], abs=1 / N)
        assert piece.upper - piece.lower < 1.05 * np.min(draws[count - 1 :] - draws[: 1 - count])


@pytest.mark.parametrize(
    "sample",
    [
        lambda rng: autoregression(rng, 0.9),
        lambda rng: autoregression(rng, 0.99),
        lambda rng: metropolis(rng, 0.2),
        lambda rng: metropolis(rng, 10),
        lambda rng: metropolis(rng, 3, lambda x: -np.log1p(x * x)),
        lambda rng: rng.choice(rng.normal(size=500), N),
        lambda rng: rng.normal(size=N).round(2),
    ],
    ids=["correlated", "slow", "small steps", "rejections", "cauchy", "resampled", "rounded"],
)
def test_dependent_and_repeated_draws_give_no_false_pieces(sample):
    for rng in rngs():
        draws = sample(rng)
        assert shares(draws, hpd(draws)) == pytest.approx([0.95], abs=0.01)


def test_chains_in_different_modes_give_a_piece_each():
    draws = autoregression(np.random.default_rng(0), 0.9) + np.array([[0], [0], [9], [9]])
    assert [piece.mode for piece in hpd(draws)] == pytest.approx([0, 9], abs=0.6)


@pytest.mark.parametrize(
    ("means", "sds", "weights"),
    [
        ([0, 1000], [0.01, 0.01], [0.5, 0.5]),
        ([0, 1e9], [1e-6, 1e3], [0.5, 0.5]),
        ([0, 10], [0.001, 3], [0.5, 0.5]),
        ([0, 50], [1, 0.01], [0.97, 0.03]),
        (range(10), [0.05] * 10, [0.1] * 10),
    ],
)
def test_narrow_modes_are_found(means, sds, weights):
    means, sds = np.array(means), np.array(sds)
    for rng in rngs(5):
        which = rng.choice(len(means), N, p=weights)
        draws = rng.normal(means[which], sds[which])
        pieces = hpd(draws)
        assert len(pieces) == len(means)
        assert np.all(np.abs([piece.mode for piece in pieces] - means) < sds)
        assert np.all(np.diff(ends(pieces))[::2] < 14 * sds)
        assert sum(shares(draws, pieces)) == pytest.approx(0.95, abs=0.01)


def test_a_shallow_valley_parts_only_a_small_set():
    for rng in rngs():
        draws = rng.normal(rng.choice([-1.6, 1.6], N))
        (piece,) = hpd(draws, 0.95)
        assert abs(piece.mode) == pytest.approx(1.6, abs=0.35)
        assert len(hpd(draws, 0.5)) == 2


@pytest.mark.parametrize("law", [stats.expon(), stats.halfnorm()], ids=["exponential", "half"])
def test_a_bound_is_kept_on_either_side(law):
    for rng in rngs():
        draws = law.rvs(N, random_state=rng)
        (piece,), (mirrored,) = hpd(draws), hpd(-draws)
        assert piece.lower == draws.min() == -mirrored.upper
        assert piece.upper == pytest.approx(law.ppf(0.95), rel=0.07)


def test_a_u_shape_keeps_both_bounds():
    for rng in rngs():
        draws = rng.beta(0.5, 0.5, N)
        left, right = hpd(draws)
        assert (left.lower, right.upper) == (draws.min(), draws.max())
        assert [left.mode, right.mode] == pytest.approx([0, 1], abs=0.001)


def test_a_point_mass_is_a_piece_of_its_own():
    spike, slab = hpd(np.r_[np.zeros(2000), np.random.default_rng(0).normal(5, 1, 3000)])
    assert spike == Interval(0, 0, 0, 0.4)
    assert ends([slab]) == pytest.approx(stats.norm(5).interval(0.55 / 0.6), abs=0.12)


@pytest.mark.parametrize(
    ("draws", "expected"),
    [
        (np.random.default_rng(0).poisson(3, N), [0, 6]),
        (np.random.default_rng(0).integers(1, 7, N), [1, 6]),
        ([True, False] * 50, [0, 1]),
        ([0, 100] * 50, [0, 0, 100, 100]),
        ([0, 1, 1, 2, 50, 51, 51, 52] * 50, [0, 2, 50, 52]),
    ],
)
def test_integers(draws, expected):
    assert ends(hpd(draws)).tolist() == expected


@pytest.mark.parametrize("draws", [[2.5], [2.5] * 1000, 2.5])
def test_constant_draws(draws):
    assert hpd(draws) == [Interval(2.5, 2.5, 2.5, 1.0)]


@pytest.mark.parametrize("scale", [1e-12, 1e-3, 1e12])
@pytest.mark.parametrize("shift", [0, -1e6])
def test_a_change_of_units_changes_nothing(scale, shift):
    rng = np.random.default_rng(0)
    for draws in (mixture(rng), rng.standard_cauchy(N), rng.poisson(rng.choice([3, 30], N))):
        moved = ends(hpd((draws + shift) * scale)) / scale - shift
        assert moved == pytest.approx(ends(hpd(draws)), abs=1e-6)


def test_containers_agree_and_are_left_alone():
    draws = mixture(np.random.default_rng(0))
    before, expected = draws.copy(), hpd(draws)
    for form in (draws.tolist(), pd.Series(draws, dtype="Float64"), draws.reshape(4, -1)):
        assert hpd(form) == expected
    assert ends(hpd(np.sort(draws))) == pytest.approx(ends(expected), abs=0.03)
    assert np.array_equal(draws, before)


@pytest.mark.parametrize(
    ("draws", "message"),
    [
        ([], "none"),
        ([1, np.nan, 2], "1 of 3 are missing"),
        ([1, np.inf], "infinite"),
        (np.ma.array([1, 2], mask=[0, 1]), "1 of 2 are missing"),
        (["1", "2"], "real numbers, not '1'"),
        ([1, None], "not None"),
        ([1j], "real numbers"),
        ([[1, 2], [3]], "equal length"),
        (np.ones((2, 3, 4)), "one quantity"),
        (pd.DataFrame({"a": [1], "b": [2]}), "one column"),
    ],
)
def test_unusable_draws_are_refused(draws, message):
    with pytest.raises(DataError, match=message):
        hpd(draws)


@pytest.mark.parametrize("prob", [0, 1, 95, np.nan, "0.9"])
def test_an_impossible_mass_is_refused(prob):
    with pytest.raises(ArgumentError, match="prob"):
        hpd([1, 2, 3], prob)


def test_an_interval_is_frozen_and_its_repr_tells_the_ends_apart():
    piece = Interval(1000.01234567, 1000.02345678, 1000.02, 0.95)
    assert repr(piece) == "Interval(lower=1000.0123, upper=1000.0235, mode=1000.02, mass=0.95)"
    with pytest.raises(dataclasses.FrozenInstanceError):
        piece.lower = 0


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(
        st.tuples(st.floats(-1e300, 1e300) | st.integers(-5, 5), st.integers(1, 60)), min_size=1
    ),
    st.floats(0.01, 0.999),
)
def test_pieces_are_ordered_and_hold_what_they_say(runs, prob):
    draws = np.concatenate([np.full(count, float(value)) for value, count in runs])
    pieces = hpd(draws, prob)
    assert all(piece.lower <= piece.mode <= piece.upper for piece in pieces)
    assert np.all(ends(pieces)[1:-1:2] < ends(pieces)[2::2])
    assert [piece.mass for piece in pieces] == pytest.approx(shares(draws, pieces))
    assert sum(piece.mass for piece in pieces) >= prob - 1e-9


@pytest.mark.parametrize(
    "law",
    [stats.norm(), stats.expon(), stats.uniform(), stats.cauchy()],
    ids=lambda law: law.dist.name,
)
def test_the_density_follows_the_truth_within_its_bounds(law):
    x, y = density(law.rvs(N, random_state=0))
    assert np.trapezoid(np.abs(y - law.pdf(x)), x) < 0.06
    assert law.ppf(1e-6) < x[0] < x[-1] < 60


def test_the_density_resolves_narrow_modes_and_drops_between_them():
    rng = np.random.default_rng(0)
    x, y = density(rng.normal(rng.choice([0, 1000], N), 0.01))
    assert y.max() == pytest.approx(stats.norm(0, 0.01).pdf(0) / 2, rel=0.1)
    assert np.trapezoid(y, x) == pytest.approx(1, abs=0.03)


def test_constant_draws_have_no_density():
    with pytest.raises(DataError, match="no density"):
        density([1, 1])
