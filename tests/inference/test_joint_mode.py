from itertools import product

import numpy as np
import pytest
from scipy import optimize, stats
from support import (
    FAMILIES,
    FEW_DRAWS,
    few_draws,
    scipy_family,
    scipy_log_density,
    scipy_prior,
    simulate,
)

import stanreg as sr


def test_under_flat_priors_the_mode_is_least_squares(diabetes):
    mode = sr.fit("Y ~ .", diabetes, prior="flat", seed=1).map_estimate()
    estimate, (rss,), *_ = np.linalg.lstsq(
        np.c_[np.ones(442), diabetes.iloc[:, :-1]], diabetes["Y"]
    )
    np.testing.assert_allclose(mode, [*estimate, np.sqrt(rss / 442)], rtol=1e-5)


@pytest.mark.grid
@few_draws
@pytest.mark.parametrize(
    ("family", "seed"),
    [*((family, 0) for family in FAMILIES), *product(list(FAMILIES)[:3], (1, 2))],
)
def test_the_mode_is_the_peak_of_the_stated_density(family, seed):
    data, prior = simulate(family, rows=50, seed=seed), {"a": sr.Normal(1, 0.2)}
    fit = sr.fit(
        "y ~ a", data, family=FAMILIES[family], prior=prior, standardize=False, seed=1, **FEW_DRAWS
    )
    mode = fit.map_estimate()

    def loss(x):
        at = dict(zip(mode.index, x, strict=True))
        outcome = scipy_family(family, x[0] + x[1] * data["a"], data["n"], at)
        level = stats.t(3, 0, 10 if "sigma" in at else 2.5).logpdf(x[0])
        level += stats.norm(1, 0.2).logpdf(x[1]) + sum(
            scipy_prior(name, at[name], family) for name in mode.index[2:]
        )
        return -level - scipy_log_density(outcome, data["y"]).sum()

    best = optimize.minimize(loss, mode, method="Nelder-Mead", options={"maxfev": 150})
    assert loss(mode.to_numpy()) - best.fun < 1e-6


@pytest.mark.parametrize("prior", ["ridge", "lasso", "horseshoe"])
def test_a_degenerate_mode_gives_no_number(prior):
    with pytest.raises(sr.ModelError, match="degenerate"):
        sr.fit("y ~ a + b", simulate(), prior=prior, seed=1).map_estimate()


@pytest.mark.filterwarnings("ignore:The data cannot determine")
def test_a_wide_design_has_no_mode():
    with pytest.raises(sr.ModelError, match="sigma goes to zero"):
        sr.fit("y ~ a + b + c", simulate(rows=3), seed=1).map_estimate()
