import arviz as az
import numpy as np
import pytest
from scipy import stats
from support import ROOT, simulate

import stanreg as sr

OLD_ARVIZ = az.__version__.startswith("0.")


def test_predictive_plots_and_loo_pit_work(weak_fit):
    data = weak_fit.to_arviz()
    plot = az.plot_ppc(data, num_pp_samples=5) if OLD_ARVIZ else az.plot_ppc_dist(data)
    assert plot is not None
    found = az.loo_pit(data, y="y") if OLD_ARVIZ else az.loo_pit(data)["y"]
    residuals = weak_fit.data["Y"] - weak_fit.predict()["mean"]
    np.testing.assert_allclose(found, stats.norm.cdf(stats.zscore(residuals)), atol=0.07)


def test_counted_rows_get_independent_outcomes():
    data = simulate("poisson").assign(w=2)
    groups = sr.fit("y ~ a", data, family="poisson", weights="w", seed=1).to_arviz()
    simulated = groups["posterior_predictive"]["y"].to_numpy()
    assert (simulated.shape, simulated.dtype.kind) == ((4, 1000, 300), "i")
    assert abs(np.corrcoef(simulated[..., 0].ravel(), simulated[..., 1].ravel())[0, 1]) < 0.1


def test_bounds_are_not_set_against_simulated_outcomes():
    groups = sr.fit("y ~ a", simulate(), left_censored="y < 0", seed=1).to_arviz()
    assert hasattr(groups, "log_likelihood")
    assert not hasattr(groups, "posterior_predictive")


@pytest.mark.slow
def test_a_programs_arrays_keep_their_dimensions():
    data = {"pair": (0, [0, 0]), "nested": [(0, [0, 0])] * 2, "z": 1j, "w": [1, 2]}
    data |= {"gappy": [0, 0, 0], "failing": 0}
    result = sr.run(ROOT / "tests/api/every_kind.stan", data, seed=1)
    groups, draws = result.to_arviz(), result.draws
    assert groups["posterior"]["grid"].dims == ("chain", "draw", "grid_dim_0", "grid_dim_1")
    np.testing.assert_array_equal(
        groups["posterior"]["grid"][..., 1, 2], draws["grid[2,3]"].unstack()
    )
    np.testing.assert_array_equal(
        groups["log_likelihood"]["log_lik"][..., 1], draws["log_lik[2]"].unstack()
    )
    assert "log_lik" not in groups["posterior"]
    assert groups["posterior"]["x"].mean() == pytest.approx(draws["x"].mean())
