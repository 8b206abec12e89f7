import re

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import assert_matches

import stanreg as sr


def doses(means, rows=45):
    k = np.arange(rows) % len(means)
    return pd.DataFrame({"k": k, "y": np.random.default_rng(0).normal(np.array(means)[k])})


@pytest.mark.parametrize("means", [[0, 0.3, 1.5], [0, 0, 0], [1, 0.2, -0.5]])
def test_the_posterior_matches_quadrature(means):
    data, prior = (
        doses(means).assign(s=1),
        {"mo(k)": sr.Normal(0.2, 1), "Intercept": sr.Normal(0, 50)},
    )
    fit = sr.fit("y ~ mo(k)", data, se="s", prior=prior, seed=1)
    total, share = np.meshgrid(np.linspace(-4, 4, 400), (np.arange(200) + 0.5) / 200)
    effects = np.array([0 * total, share * total, total])[data["k"]]
    residuals = data["y"].to_numpy()[:, None, None] - effects
    weight = special.softmax(
        stats.norm(0.2, 1).logpdf(total) - len(data) * residuals.var(axis=0) / 2
    )
    mean = np.sum(weight * total)
    assert_matches(fit.draws["mo(k)"], mean=mean, sd=np.sum(weight * (total - mean) ** 2) ** 0.5)
    assert_matches(fit.effects("k").draws["k: 1 vs 0"], mean=np.sum(weight * share * total))


def test_every_draw_is_monotonic_and_survives_saving(tmp_path):
    data = doses([0, 1, 0.8, 2], 80).assign(g=np.repeat(["p", "q"], 40)).query("k > 0 or g == 'p'")
    data["k"] = pd.Categorical.from_codes(data["k"], ["none", "low", "mid", "high"], ordered=True)
    fit = sr.fit("y ~ mo(k, by=g)", data, seed=1)
    fit.save(tmp_path / "m.nc")
    fit.report(tmp_path / "m.html")
    assert re.search(r"excludes zero for [^<]*mo\(k", (tmp_path / "m.html").read_text())
    new = pd.DataFrame({"k": data["k"].cat.categories, "g": "q"})
    steps = np.diff(sr.load(tmp_path / "m.nc").predict_draws(new), axis=1)
    assert ((steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)).all()
    np.testing.assert_allclose(steps.sum(axis=1), fit.draws.filter(regex=r"^mo.*q").squeeze())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ mo(word)", {}, "nothing says in which order"),
        ("y ~ k + mo(k)", {}, "Other terms repeat part of mo"),
        ("y ~ mo(y2)", {}, "takes up to 50"),
        ("y ~ mo(k)", {"cluster": "y2"}, r"mo\(\) cannot go with"),
    ],
)
def test_what_is_refused(formula, options, message):
    data = doses([0, 1, 2], 120).assign(word=["a", "b", "c"] * 40, y2=np.arange(120) // 2)
    with pytest.raises(sr.StanregError, match=message):
        sr.fit(formula, data, **options)
