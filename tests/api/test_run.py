from pathlib import Path

import numpy as np
import pytest
from support import simulate

import stanreg as sr

PROGRAM = Path(__file__).with_name("every_kind.stan")
DATA = {
    "pair": (0.5, [1, 2]),
    "nested": [(10, [1, 2]), (20.25, np.array([3.5, 100]))],
    "w": [3, 4 + 1j],
    "z": 2j,
    "gappy": [np.nan, 1, np.inf],
    "failing": 0,
}
UNUSED = {"note": "text", "a name": None, "ragged": [[1], [2, 3]], "about": {"by": "me"}}
ECHO = {"total": 133.75, "product.real": -2, "product.imag": 8, "gaps": 2}


@pytest.mark.parametrize(
    ("change", "echoed"),
    [
        (UNUSED, {}),
        ({"pair": {"1": 0.5, "2": (1, 2)}, "z": [0, 2], "gappy": ["NaN", 1, "-Inf"]}, {}),
        ({"z": 2}, {"product.real": 8, "product.imag": 2}),
        ({"gappy": np.ma.array([1, 2, 3], mask=[1, 0, 0])}, {"gaps": 1}),
    ],
)
def test_what_stan_takes_arrives_unchanged(change, echoed):
    draws = sr.run(PROGRAM, DATA | change, seed=1).draws
    assert draws[list(ECHO)].iloc[0].to_dict() == ECHO | echoed


def test_a_shipped_program_ignores_unused_entries_and_takes_a_tuple_as_an_array():
    plain = sr.run("normal_estimate", {"N": 9, "y": list(range(9))}, seed=1)
    found = sr.run("normal_estimate", {"N": 9, "y": tuple(range(9))} | UNUSED, seed=1)
    assert found.draws.equals(plain.draws)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pair": (1, [1, 2], 3)}, "'pair' must hold tuples of 2 items"),
        ({"nested": 1}, "'nested' must hold tuples of 2 items"),
        ({"pair": (1, [1, 2, 3])}, r"'pair.2' has shape \(3\)"),
        ({"pair": ("one", [1, 2])}, "'pair.1' must be a number"),
        ({"failing": None}, "'failing' must be a number"),
        ({"failing": 1j}, "'failing' is complex"),
    ],
)
def test_what_stan_cannot_take_is_named(change, message):
    with pytest.raises(sr.DataError, match=message):
        sr.run(PROGRAM, DATA | change)


def test_failed_generated_quantities_give_stans_message_and_no_interval():
    message = r"'total'.*Stan reported: normal_rng: Scale parameter is -1.*line 24"
    with pytest.warns(sr.ConvergenceWarning, match=message) as caught:
        result = sr.run(PROGRAM, DATA | {"failing": 0.02}, seed=1)
    assert (len(caught), result.diagnostics.ok) == (1, False)
    assert result.intervals().loc["noisy"].isna().all()
    assert result.intervals().loc["x"].notna().all()


def line(sd):
    rng = np.random.default_rng(0)
    x = rng.normal(size=50)
    return {"N": 50, "X": sd * x, "y": 1 + 2 * x + rng.normal(size=50)}


def test_trajectories_that_are_cut_short_are_reported():
    with pytest.warns(sr.ConvergenceWarning, match="of draws at the greatest tree depth"):
        result = sr.run("simple_regression", line(1), max_depth=2, seed=1)
    statistics = result.to_arviz()["sample_stats"]
    assert statistics["tree_depth"].max() == 2
    assert result.diagnostics.share_at_max_depth == (statistics["tree_depth"] == 2).mean()


@pytest.mark.parametrize("depth", [0, 31, 2.5])
def test_a_senseless_depth_is_refused(depth):
    with pytest.raises(sr.ArgumentError, match="max_depth"):
        sr.run("normal_draws", max_depth=depth)


@pytest.mark.slow
@pytest.mark.parametrize("warmup", [100, 149, 150])
def test_a_short_warm_up_adapts_the_metric(warmup):
    # Under the unit metric, more than half of these draws reach the greatest depth.
    result = sr.run("simple_regression", line(1000), warmup=warmup, draws=3000, seed=1)
    assert result.diagnostics.share_at_max_depth < 0.01


@pytest.mark.parametrize("warmup", [19, 20, 21, 40])
def test_the_shortest_warm_ups_still_tune_the_step_size(warmup):
    assert sr.run("simple_regression", line(1), warmup=warmup, seed=1).diagnostics.ok


def test_a_fit_keeps_its_diagnostics_when_saved(tmp_path):
    fit = sr.fit("y ~ a", simulate(), seed=1)
    fit.save(tmp_path / "fit.nc")
    assert fit.diagnostics.share_at_max_depth == 0
    assert sr.load(tmp_path / "fit.nc").diagnostics == fit.diagnostics
