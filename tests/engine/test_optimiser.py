from dataclasses import replace

import numpy as np
import pytest
from cmdstanpy.cmdstan_args import OptimizeArgs

import stanreg as sr
from stanreg._engine import sampler
from stanreg._resources import programs

Y = np.array([1.0, 2, 4, 8, 30])


def optimize(y=Y):
    return sampler.optimize(programs()["normal_estimate"], {"N": len(y), "y": y})


def test_a_line_search_that_stalls_in_rounding_is_at_the_mode(monkeypatch):
    tolerances = ("tol_obj", "tol_rel_obj", "tol_grad", "tol_rel_grad", "tol_param")
    unreachable = OptimizeArgs(algorithm="LBFGS", **dict.fromkeys(tolerances, 1e-300))
    monkeypatch.setattr(sampler, "OptimizeArgs", lambda **settings: unreachable)
    stalled = 0
    for seed in range(40):
        y = np.random.default_rng(seed).normal(3, 2, 3000)
        output = optimize(y)
        stalled += "Line search failed" in output.last_words
        found = output["mu"].item(), output["sigma"].item()
        assert found == pytest.approx((y.mean(), y.std()), rel=1e-6)
    assert stalled


def test_a_line_search_that_fails_on_a_slope_is_no_mode():
    # With every value the same, the density grows without bound as sigma falls.
    with pytest.raises(sr.EngineError, match="Line search failed"):
        optimize(np.full(5, 0.3))


@pytest.mark.parametrize("column", ["converged__", "absent before Stan 2.39"])
def test_the_iteration_limit_is_no_mode(monkeypatch, column):
    def execute(*arguments, real=sampler.execute, **options):
        output = real(*arguments, **options)
        return replace(output, names=[name.replace("converged__", column) for name in output.names])

    monkeypatch.setattr(sampler, "execute", execute)
    assert optimize()["mu"].item() == pytest.approx(Y.mean())
    monkeypatch.setattr(sampler, "MOST_OPTIMISER_STEPS", 2)
    with pytest.raises(sr.EngineError, match="no mode in 2 iterations"):
        optimize()
