"""Projection finds real terms, leaves noise out, and scores itself honestly."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import simulate

import stanreg as sr


def correlated(rows, seed, effects=(), family="gaussian"):
    rng = np.random.default_rng(seed)
    X = np.sqrt(0.5) * (rng.normal(size=(rows, 50)) + rng.normal(size=(rows, 1)))
    eta = X[:, [3, 17, 40][: len(effects)]] @ effects
    y = rng.normal(eta) if family == "gaussian" else rng.binomial(1, special.expit(2 * eta))
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


@pytest.mark.parametrize(("family", "rows"), [("gaussian", 200), ("bernoulli", 600)])
def test_three_real_terms_among_fifty(family, rows):
    data = correlated(rows, 0, (1, -0.8, 0.7), family)
    prior = "horseshoe" if family == "gaussian" else "ridge"
    selection = sr.fit("y ~ .", data, family=family, prior=prior, seed=1).select()
    assert sorted(selection.terms) == ["x17", "x3", "x40"]
    assert selection.table["share"][3] > 0.95


@pytest.mark.parametrize("prior", ["weak", "ridge"])
def test_noise_keeps_nothing(prior):
    selection = sr.fit("y ~ .", correlated(400, 2), prior=prior, seed=1).select()
    assert selection.terms == []
    assert selection.posterior.parameters == ("Intercept", "sigma")
    # A search that had seen each row would gain over 5 by now.
    assert selection.table["elpd"][10] < selection.table["elpd"][0] + 1


@pytest.mark.slow
def test_the_stated_elpd_holds_on_new_rows():
    gaps = []
    for seed in range(12):
        data, new = (correlated(n, s, (0.5, -0.4, 0.3)) for n, s in ((120, seed), (3000, 99)))
        selection = sr.fit("y ~ .", data, prior="ridge", seed=1).select()
        draws = selection.posterior.draws[::20]
        eta = (
            new[selection.terms].to_numpy() @ draws[selection.terms].to_numpy().T
            + draws["Intercept"].to_numpy()
        )
        scores = stats.norm.logpdf(new[["y"]], eta, draws["sigma"])
        stated = selection.table["elpd"][len(selection.terms)] / len(data)
        gaps.append(stated - np.mean(special.logsumexp(scores, axis=1, b=1 / len(draws))))
    assert abs(np.mean(gaps)) < 3 * stats.sem(gaps)


def test_a_gaussian_projection_is_least_squares_on_each_draws_line():
    data = simulate(rows=300)
    fit = sr.fit("y ~ a + b + c", data, weights="w", seed=1)
    selection = fit.select()
    assert sorted(selection.terms) == ["a", "b"]
    X, root = np.c_[np.ones(300), data.a, data.b], np.sqrt(data[["w"]].to_numpy())
    slopes, lost = np.linalg.lstsq(root * X, root * fit.predict_draws().T)[:2]
    found = selection.posterior.draws
    np.testing.assert_allclose(found[["Intercept", "a", "b"]], slopes.T, atol=1e-8)
    np.testing.assert_allclose(found["sigma"] ** 2, fit.draws["sigma"] ** 2 + lost / data.w.sum())
    assert selection.table["elpd"].iloc[-1] == pytest.approx(fit.loo().elpd, abs=1)


def test_a_product_follows_its_parts_and_kept_terms_stay():
    data = simulate(rows=300).assign(g=list("pqr") * 100, id=np.arange(300) // 10)
    data["y"] = (
        data.y
        + data.c * (data.g == "q")
        - data.c * (data.g == "r")
        + np.sin(12 * data.o)
        + data.b**2
    )
    fit = sr.fit("y ~ I(b**2) + a + b + c * g + n + s(o) + (1|id)", data, seed=1)
    terms = (selection := fit.select(keep="n")).terms
    assert terms[0] == "n"
    assert terms.index("c:g") > max(terms.index("c"), terms.index("g"))
    assert terms.index("I(b ** 2)") > terms.index("b")
    assert "s(o)" in terms
    assert [label.get_text() for label in selection.plot().get_xticklabels()][1:3] == terms[:2]
    with pytest.raises(sr.ArgumentError, match="'d'"):
        fit.select(keep=["d"])


@pytest.mark.parametrize("family", ["ordinal", "categorical", "negative_binomial"])
def test_other_families(family):
    selection = sr.fit("y ~ a + b + c", simulate(family, 1500), family=family, seed=1).select()
    assert sorted(selection.terms) == ["a", "b"]
