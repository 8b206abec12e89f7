"""A second mode in a hyperparameter, against quadrature and the best of many starts."""

from dataclasses import replace

import numpy as np
import pytest
import sweep_modes
from scipy import special, stats
from support import assert_matches
from sweep_modes import slope_by_quadrature

import stanreg as sr
from stanreg._families.families import as_family
from stanreg._inference.modes import search
from stanreg._model.build import build_problem
from stanreg._priors.named import Weak


def two_slopes(within, seed=0):
    """The slope between 40 groups is -0.4, and x hardly varies within one."""
    rng = np.random.default_rng(seed)
    between, apart = rng.normal(size=(40, 1)), rng.normal(0, 0.1, (40, 20))
    y = -0.4 * between + within * apart + rng.normal(0, 0.3, (40, 1)) + rng.normal(size=(40, 20))
    return between + apart, y


@pytest.mark.parametrize(("within", "follows_groups"), [(-11, True), (-5, False)])
def test_the_slope_is_that_of_the_heavier_mode(within, follows_groups):
    x, y = two_slopes(within)
    weights, slopes = slope_by_quadrature(x, y)
    assert (np.sum(weights * slopes) < -3) == follows_groups
    fit = sr.fit("y ~ x + (1|g)", sweep_modes.long_table(x, y), prior="flat", seed=1)
    assert_matches(fit.draws["x"], 0.005, mean=np.sum(weights * slopes))


@pytest.mark.parametrize("first_sd", [1e-3, 0.5, 30])
@pytest.mark.parametrize("within", [-11, -5])
def test_the_mode_does_not_depend_on_the_start(within, first_sd, monkeypatch):
    monkeypatch.setattr("stanreg._inference.laplace.multilevel.coordinates._FIRST_SD", first_sd)
    x, y = two_slopes(within)
    table = sweep_modes.long_table(x, y)
    problem = build_problem("y ~ x + (1|g)", table, as_family("gaussian"), Weak())
    theta = search.find_modes(problem).approximation.theta
    slope = problem.model.population.basis.to_user(theta)[1]
    assert slope == pytest.approx(np.sum(np.multiply(*slope_by_quadrature(x, y))), rel=0.1)


def test_two_modes_that_share_the_mass_are_called_unreliable():
    def share_of_steep(within):
        weights, slopes = slope_by_quadrature(*two_slopes(within))
        return weights[slopes < -3].sum()

    within = min(np.linspace(-8, -5, 31), key=lambda w: abs(share_of_steep(w) - 0.5))
    assert 0.1 < share_of_steep(within) < 0.9
    with pytest.warns(sr.ConvergenceWarning, match="another mode, where x is near.*group means"):
        sr.fit("y ~ x + (1|g)", sweep_modes.long_table(*two_slopes(within)), prior="flat", seed=1)


def test_one_odd_group_is_no_set_of_outliers():
    g, rng = np.repeat(np.arange(30), 8), np.random.default_rng(0)
    effects = np.r_[15, rng.normal(0, 0.5, 30)[1:]]
    data = {"y": effects[g] + rng.normal(size=240), "g": g}
    fit = sr.fit("y ~ 1 + (1|g)", data, family="student_t", seed=1)
    assert_matches(fit.draws["sd(Intercept|g)"], 0.02, mean=2.88)  # by quadrature
    assert_matches(fit.draws["nu"], 0.6, mean=23)
    assert fit.predict({"g": 0})["mean"].item() == pytest.approx(data["y"][:8].mean(), abs=0.4)


def test_a_formula_for_sigma_excuses_the_side_that_costs_least():
    rng = np.random.default_rng(5)
    x = rng.uniform(-1, 1, 300)
    data = {"x": x, "y": 3 * abs(x) + rng.normal(0, 0.2, 300)}
    slope = sr.fit("y ~ x; sigma ~ x", data, seed=1).draws["x"]
    assert_matches(slope, 0.02, median=-2.58)  # the greater of the likelihood's two maxima


def test_a_smooth_finds_a_fast_wiggle_and_not_a_flat_line():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=400)
    data = {"x": x, "y": np.sin(30 * np.pi * x) + rng.normal(0, 0.5, 400)}
    fit = sr.fit("y ~ s(x, k=60)", data, seed=1)
    grid = np.stack(np.meshgrid(np.linspace(-5, 8, 131), np.linspace(-1.2, 0.2, 71)), axis=-1)
    scale, standard = data["y"].std(ddof=1), fit.data.assign(y=stats.zscore(data["y"], ddof=1))
    density = sweep_modes.of_smooth(sr.Fit._of(replace(fit._fitted, frame=standard)))
    weights = special.softmax(np.apply_along_axis(density, -1, grid))
    sigma = scale * np.sum(weights * np.exp(grid[..., 1]))
    assert sigma < 0.55
    assert_matches(fit.draws["sigma"], 0.001, mean=sigma)


@pytest.mark.grid
@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        *(("Bernoulli, two slopes", seed) for seed in (2, 42)),
        *(("Student-t, odd groups", seed) for seed in (5, 9)),
    ],
)
def test_modes_under_any_family_get_the_masses_of_quadrature(kind, seed):
    case = sweep_modes.case_of(kind, seed)
    family = as_family(case.options["family"])
    problem = build_problem(case.formula, case.data, family, Weak(), standardize=False)
    first, second = search._distinct(search._multilevel_modes(problem))
    with np.errstate(all="ignore"):
        expected = sweep_modes.reference_modes(case.log_posterior, case.starts)
    (point, _, mass), (*_, other_mass) = sorted(expected, key=lambda mode: -mode[2])
    sd = np.exp(point[case.names.index("sd(Intercept|g)")])
    assert first.position.sds[0] == pytest.approx(sd, rel=0.1)
    assert first.log_mass - second.log_mass == pytest.approx(mass - other_mass, abs=0.6)
