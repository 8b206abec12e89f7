"""A smooth left to its default is as fine as its data need."""

import numpy as np
import pytest

import stanreg as sr


def wave(cycles, seed=0):
    rng = np.random.default_rng(seed)
    curve = np.sin(2 * np.pi * cycles * (x := rng.uniform(size=500)))
    return {"x": x, "y": curve + rng.normal(0, 0.3, 500), "g": np.arange(500) % 2}, curve


def knots(fit):
    return [len(spline.knots) for spline in fit._model.smooths[0].terms.bases]


def covered(fit, curve):
    bands = fit.predict(scale="link")
    return np.mean((bands["lower"] < curve) & (curve < bands["upper"]))


@pytest.mark.slow
@pytest.mark.parametrize("cycles", [7, 15, 40])
def test_the_band_covers_a_fast_wave(cycles):
    data, curve = wave(cycles)
    fit = sr.fit("y ~ s(x)", data, seed=1)
    assert covered(fit, curve) > 0.88
    assert fit.draws["sigma"].mean() == pytest.approx(np.std(data["y"] - curve), abs=0.015)


@pytest.mark.slow
def test_a_slow_wave_keeps_the_first_knots_and_each_level_gets_its_own():
    (slow, _), (fast, _) = wave(1), wave(9)
    assert knots(sr.fit("y ~ s(x)", slow, seed=1)) == [20]
    both = slow | {"y": np.where(slow["g"], fast["y"], slow["y"])}
    assert knots(sr.fit("y ~ s(x, by=g)", both, seed=1)) == [10, 40]


@pytest.mark.slow
def test_counts_get_a_finer_curve_too():
    data, curve = wave(12)
    data["y"] = np.random.default_rng(1).poisson(np.exp(1 + curve))
    assert covered(sr.fit("y ~ s(x)", data, family="poisson", seed=1), 1 + curve) > 0.88


@pytest.mark.slow
def test_a_curve_that_bends_where_a_skewed_predictor_crowds_is_covered():
    shares = []
    for rng in map(np.random.default_rng, range(4)):
        curve = (x := rng.lognormal(0, 2, 500)) / (x + 0.5)
        data = {"x": x, "y": curve + rng.normal(0, 0.1, 500)}
        shares.append(covered(sr.fit("y ~ s(x)", data, seed=1), curve))
    assert np.mean(shares) > 0.88


def test_a_given_k_is_kept_and_the_check_says_that_it_is_too_small():
    fit = sr.fit("y ~ s(x, k=20)", wave(7)[0], seed=1)
    assert knots(fit) == [20]
    assert "it has 20 knots, and 40 would fit far better" in fit.check()["finding"]["trend"]


@pytest.mark.slow
def test_a_saved_fit_and_its_refits_keep_the_knots(tmp_path):
    fit = sr.fit("y ~ s(x)", wave(7)[0], seed=1)
    fit.save(tmp_path / "fit.nc")
    again = sr.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(again.predict(), fit.predict())
    assert again.kfold(k=2).elpd == pytest.approx(fit.kfold(k=2).elpd)
