"""One batch at a time gives what all at once gives."""

import numpy as np
import pandas as pd
import pytest
from support import assert_follows, assert_same_posterior, flat_posterior, simulate

import stanreg as sr

PRIOR = {"Intercept": sr.Normal(0, 0.3), "a": sr.Normal(0, 0.1), "b": sr.Normal(0, 0.1)}


def test_under_flat_priors_it_is_the_closed_form_of_all_the_rows():
    data = simulate()
    fit = sr.fit("y ~ a + b", data[:20], prior="flat", seed=1).update(data[20:90]).update(data[90:])
    marginals, _ = flat_posterior(np.c_[np.ones(150), data.a, data.b], data.y)
    for name, truth in zip(fit.parameters, marginals, strict=False):
        assert_follows(fit.draws[name], truth)
    pd.testing.assert_frame_equal(fit.data, data[fit.data.columns], check_dtype=False)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_new_groups_and_the_order_of_batches(family, tmp_path):
    data = simulate(family, 240).assign(g=[f"g{k // 12}" for k in range(240)])
    prior = PRIOR | {"sd(Intercept|g)": sr.Exponential(2)}
    prior |= {"sigma": sr.Exponential(1)} if family == "gaussian" else {}
    options = {"family": family, "prior": prior, "weights": "w", "seed": 1}
    first = sr.fit("y ~ a + b + (1|g)", data[:100], **options)
    first.save(tmp_path / "first.nc")
    fit = sr.load(tmp_path / "first.nc").update(data[100:].reset_index(drop=True))
    whole = sr.fit("y ~ a + b + (1|g)", data, **options)
    assert_same_posterior(fit.draws, whole.draws)
    names = ["Intercept[g3]", "Intercept[g19]"]
    assert_same_posterior(fit.group_effects().draws[names], whole.group_effects().draws[names])
    assert first.n_obs == 100


def test_priors_scales_and_knots_stay(tmp_path):
    data = simulate(rows=200)
    first = sr.fit("y ~ scale(a) + s(b)", data[:100], prior="ridge", seed=1)
    fit = first.update(data[100:].assign(a=3 * data.a, b=1.2 * data.b))
    pd.testing.assert_series_equal(fit.priors, first.priors)
    matrices = [each._model.smooths[0].matrix(data) for each in (first, fit)]
    np.testing.assert_array_equal(*matrices)
    fit.save(tmp_path / "m.nc")
    pd.testing.assert_frame_equal(sr.load(tmp_path / "m.nc").predict(), fit.predict())


def test_a_series_goes_on():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"t": np.arange(120), "a": rng.normal(size=120), "b": rng.normal(size=120)})
    data["y"] = np.convolve(rng.normal(size=124), np.ones(5) / 2, "valid")
    options = {"residuals": sr.AR1("t"), "prior": PRIOR | {"sigma": sr.Exponential(1)}, "seed": 1}
    first = sr.fit("y ~ a + b", data[:60], **options)
    assert_same_posterior(first.update(data[60:]).draws, sr.fit("y ~ a + b", data, **options).draws)
    with pytest.raises(sr.DataError, match="the same 't'"):
        first.update(data[59:])


def test_bad_rows_are_named():
    data = simulate("poisson").assign(k=["p", "q"] * 75)
    first = sr.fit("y ~ a + k", data[:80], family="poisson", seed=1)
    for rows, message in [
        (data.drop(columns="y"), "'y'"),
        (data.assign(k="r"), "'r'"),
        (data.assign(y=0.5), "whole"),
    ]:
        with pytest.raises(sr.StanregError, match=message):
            first.update(rows)
    with pytest.warns(sr.DataWarning, match="1 of 70"):
        assert first.update(data[80:].assign(a=data.a.where(data.index != 99))).n_obs == 149
