import dataclasses
import itertools
import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from stanreg._api.coin import Beta, plot_updating
from stanreg._errors import ArgumentError

PRIORS = [Beta(1, 1), Beta(0.5, 0.5), Beta(20, 20)]
TRIALS = [0, 1, 2, 3, 4, 8, 16, 32, 50, 150]
HEADS = [0, 1, 1, 1, 1, 4, 6, 9, 13, 48]
GRID = list(itertools.product([0.5, 1, 2, 3], repeat=2))
LARGE = [(3.5e8, 6.5e8), (2, 1e9), (1e9, 2), (1000, 1e9), (1e4, 1e4)]
shapes = st.floats(-0.5, 9).map(lambda power: 10**power)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("prior", PRIORS, ids=repr)
def test_one_toss_at_a_time_equals_all_at_once(prior):
    running, seen = prior, (0, 0)
    for heads, trials in zip(HEADS, TRIALS, strict=True):
        for toss in range(trials - seen[1]):
            running = running.update(int(toss < heads - seen[0]), 1)
        seen = heads, trials
        assert running == prior.update(*seen) == Beta(prior.a + heads, prior.b + trials - heads)
    assert running.eti().lower < 0.35 < running.eti().upper


def test_the_flat_priors_mode_is_the_share_of_heads():
    for heads, trials in zip(HEADS[1:], TRIALS[1:], strict=True):
        assert Beta(1, 1).update(heads, trials).mode == pytest.approx(heads / trials)


def test_modes_at_an_end_or_not_unique():
    assert [Beta(*ab).mode for ab in [(0.5, 1), (1, 3), (3, 0.5), (1, 0.5)]] == [0, 0, 1, 1]
    assert all(math.isnan(Beta(*ab).mode) for ab in [(1, 1), (0.5, 0.5), (0.2, 0.7)])


@pytest.mark.parametrize(("a", "b"), GRID + LARGE)
def test_moments_density_and_quantiles(a, b):
    coin, law = Beta(a, b), stats.beta(a, b)
    assert (coin.mean, coin.sd) == pytest.approx((law.mean(), law.std()), rel=1e-12, abs=0)
    x = law.mean() + law.std() * np.array([-0.5, 0, 0.5])
    assert coin.pdf(x) == pytest.approx(law.pdf(x), rel=1e-6)
    assert law.cdf(coin.eti(0.9)) == pytest.approx([0.05, 0.95], abs=1e-6)


def test_the_density_at_and_beyond_the_ends():
    assert Beta(0.5, 2).pdf([-1, 0, 1, np.inf]).tolist() == [0, np.inf, 0, 0]
    assert Beta(1, 3).pdf(0) == pytest.approx(3)
    assert isinstance(Beta(1, 3).pdf(0), float)


def test_the_chapters_intervals():
    (piece,) = Beta(5, 11).hpd()
    assert (piece.lower, piece.upper) == pytest.approx((0.10482, 0.53286), abs=5e-6)
    assert Beta(5, 11).eti() == pytest.approx((0.11824, 0.55100), abs=5e-6)


def test_the_arcsine_law_has_two_pieces():
    inner = math.sin(0.475 * math.pi / 2) ** 2
    left, right = Beta(0.5, 0.5).hpd()
    assert dataclasses.astuple(left) == pytest.approx((0, inner, 0, 0.475))
    assert dataclasses.astuple(right) == pytest.approx((1 - inner, 1, 1, 0.475))


def test_flat_and_j_shaped_sets():
    assert dataclasses.astuple(*Beta(1, 1).hpd(0.9)) == pytest.approx((0.05, 0.95, 0.5, 0.9))
    assert dataclasses.astuple(*Beta(0.5, 1).hpd(0.9)) == pytest.approx((0, 0.81, 0, 0.9))
    assert dataclasses.astuple(*Beta(2, 1).hpd(0.91)) == pytest.approx((0.3, 1, 1, 0.91))


@pytest.mark.parametrize(("a", "b"), [(2, 3), (3, 3), (0.3, 0.8), (0.9, 0.6), *LARGE])
def test_the_inner_ends_have_equal_density(a, b):
    pieces = Beta(a, b).hpd()
    inner = [pieces[0].upper, pieces[-1].lower]
    assert np.ptp(stats.beta(a, b).logpdf(inner)) < 1e-5


@settings(derandomize=True, deadline=None, max_examples=60)
@given(shapes, shapes, st.floats(0.3, 0.99))
def test_the_set_holds_its_mass_and_is_no_longer_than_the_equal_tailed_one(a, b, prob):
    coin, law = Beta(a, b), stats.beta(a, b)
    pieces = coin.hpd(prob)
    masses = [law.cdf(piece.upper) - law.cdf(piece.lower) for piece in pieces]
    assert masses == pytest.approx([piece.mass for piece in pieces], abs=1e-4)
    assert sum(masses) == pytest.approx(prob, abs=1e-4)
    length = sum(piece.upper - piece.lower for piece in pieces)
    assert length <= np.ptp(coin.eti(prob)) * (1 + 1e-6) + 1e-15


@pytest.mark.parametrize(("a", "b", "trials"), [(5, 11, 10), (0.5, 0.5, 1000), (2, 3, 0)])
def test_the_predictive_is_beta_binomial(a, b, trials):
    chances = Beta(a, b).predictive(trials)
    assert chances.index.tolist() == list(range(trials + 1))
    assert chances.to_numpy() == pytest.approx(stats.betabinom(trials, a, b).pmf(chances.index))


@pytest.mark.parametrize(("n", "theta"), list(itertools.product([1, 2, 4], [0.25, 0.5, 0.75])))
def test_a_known_bias_predicts_the_binomial_grid(n, theta):
    chances = Beta(1e12 * theta, 1e12 * (1 - theta)).predictive(n)
    assert chances.to_numpy() == pytest.approx(stats.binom(n, theta).pmf(range(n + 1)), rel=1e-9)


@pytest.mark.parametrize("prior", PRIORS, ids=repr)
@pytest.mark.parametrize("at", [0.5, 0.35])
def test_the_bayes_factor_is_the_ratio_of_marginal_likelihoods(prior, at):
    expected = stats.betabinom(150, prior.a, prior.b).pmf(48) / stats.binom(150, at).pmf(48)
    assert prior.update(48, 150).bayes_factor(prior, at) == pytest.approx(expected)


def test_the_bayes_factor_after_a_billion_tosses():
    flat, n = Beta(1, 1), 10**9
    assert flat.update(n // 4, n).bayes_factor(flat) == math.inf
    assert flat.update(n // 2, n).bayes_factor(flat) == pytest.approx(math.sqrt(math.pi / 2 / n))


def test_the_model_is_stated_with_the_likelihood_first():
    model = Beta(0.5, 20).model
    assert str(model).split("\n") == ["    y ~ Binomial(N, theta)", "theta ~ Beta(0.5, 20)"]
    assert [line.sketch.discrete for line in model.statements] == [True, False]
    assert all(np.isfinite(line.sketch.density).all() for line in model.statements)


def test_a_beta_is_immutable():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Beta(1, 1).a = 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Beta(0, 1), "shape a must be above 0"),
        (lambda: Beta(1, math.nan), "shape b must be finite"),
        (lambda: Beta("1", 1), "must be a number"),
        (lambda: Beta(1e20, 1), "must be from"),
        (lambda: Beta(1, 1).update(5, 4), "cannot exceed"),
        (lambda: Beta(1, 1).update(-1, 4), "heads must be at least 0"),
        (lambda: Beta(1, 1).update(1.5, 4), "whole number"),
        (lambda: Beta(1, 1).pdf("half"), "x must be"),
        (lambda: Beta(1, 1).hpd(95), "prob"),
        (lambda: Beta(1, 1).eti(0), "prob"),
        (lambda: Beta(1, 1).predictive(10**9), "1,000,000"),
        (lambda: Beta(2, 2).bayes_factor((1, 1)), "must be a Beta"),
        (lambda: Beta(1, 1).bayes_factor(Beta(5, 11)), "No tosses lead"),
        (lambda: Beta(2, 2).bayes_factor(Beta(1, 1), at=1), "between 0 and 1"),
        (lambda: plot_updating([], [1], [2]), "number of priors"),
        (lambda: plot_updating([(1, 1)], [1], [2]), "must be a Beta"),
        (lambda: plot_updating(PRIORS, [1], [2, 3]), "equally long"),
        (lambda: plot_updating(PRIORS, [3], [2]), "cannot exceed"),
        (lambda: plot_updating(PRIORS, [0] * 37, range(37)), "from 1 to 36"),
        (lambda: plot_updating(PRIORS, [1], [2], truth=35), "truth"),
    ],
)
def test_impossible_arguments_are_refused_before_any_drawing(call, message):
    with pytest.raises(ArgumentError, match=message):
        call()
    assert not plt.get_fignums()


@pytest.mark.parametrize(("a", "b"), [(5, 11), (0.5, 0.5), (1, 1), (0.5, 1e9), (3.5e8, 6.5e8)])
def test_the_plot_shows_the_density_and_the_whole_set(a, b):
    _, ax = plt.subplots()
    assert Beta(a, b).plot(ax) is ax
    x, y = ax.lines[0].get_data()
    assert y == pytest.approx(stats.beta(a, b).pdf(x), rel=1e-6)
    pieces = Beta(a, b).hpd()
    assert ax.get_xlim()[0] <= pieces[0].lower < pieces[-1].upper <= ax.get_xlim()[1]


def test_the_updating_plot_has_a_panel_for_each_stage():
    axes = plot_updating(PRIORS, HEADS, TRIALS, truth=0.35)
    assert [len(axes), axes[-1].get_title()] == [10, "48 heads in 150 tosses"]
    *curves, truth = axes[-1].lines
    assert truth.get_xdata()[0] == 0.35
    for prior, curve in zip(PRIORS, curves, strict=True):
        x, y = curve.get_data()
        assert y == pytest.approx(stats.beta(prior.a + 48, prior.b + 102).pdf(x))


def test_named_priors_are_labelled_literally():
    (ax,) = plot_updating({"$x^$": Beta(1, 1), "_firm": Beta(20, 20)}, 3, 10)
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.figure.legends[0].texts] == [r"\$x^\$", "_firm"]
