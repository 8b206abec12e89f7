"""Means and effects, against closed forms and against averages written out by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import CATEGORIES, FAMILIES, FEW_DRAWS, assert_follows, few_draws, simulate

import stanreg as sr


def with_factors(data):
    rng = np.random.default_rng(1)
    rows = len(data)
    return data.assign(
        g=rng.choice(["p", "q", "r"], rows, p=[0.6, 0.3, 0.1]),
        treated=rng.random(rows) < 0.4,
        site=rng.integers(0, 8, rows),
    )


@pytest.fixture(scope="module")
def binary():
    data = with_factors(simulate("bernoulli", 300))
    formula = "y ~ a + I(a**2) + g + b * treated"
    return sr.fit(formula, data, family="bernoulli", weights="w", offset="o", seed=1)


def averaged(fit, weights=None, **values):
    return np.average(fit.predict_draws(fit.data.assign(**values)), axis=1, weights=weights)


def test_a_mean_over_levels_has_the_closed_form_of_the_cell_means():
    data = with_factors(simulate())
    means = sr.fit("y ~ g * treated", data, prior="flat", seed=1).means("treated", over="levels")
    cells = data.groupby(["treated", "g"])["y"]
    df = len(data) - 7
    variance = np.sum((data["y"] - cells.transform("mean")) ** 2) / df
    assert means.parameters == ("treated=False", "treated=True")
    for name, level in zip(means.parameters, (False, True), strict=True):
        scale = np.sqrt(variance * np.sum(1 / cells.size()[level])) / 3
        assert_follows(means.draws[name], stats.t(df, cells.mean()[level].mean(), scale))


def test_means_give_every_row_the_value_and_use_the_weights(binary):
    means = binary.means(["g", "treated"], at={"b": 1})
    assert means.parameters[:2] == ("g=p, treated=False", "g=p, treated=True")
    expected = averaged(binary, binary.data["w"], g="r", treated=True, b=1)
    np.testing.assert_allclose(means.draws["g=r, treated=True"], expected)
    np.testing.assert_allclose(binary.means().draws["mean"], averaged(binary, binary.data["w"]))


@pytest.mark.parametrize(
    ("compare", "of"),
    [
        ("difference", lambda a, b: b - a),
        ("ratio", lambda a, b: b / a),
        ("odds_ratio", lambda a, b: b * (1 - a) / (a * (1 - b))),
    ],
)
def test_contrasts_compare_the_averages(binary, compare, of):
    q, r = (averaged(binary, binary.data["w"], g=level) for level in "qr")
    effects = binary.effects("g", compare=compare, pairs=True)
    assert effects.parameters == ("g: q vs p", "g: r vs p", "g: r vs q")
    np.testing.assert_allclose(effects.draws["g: r vs q"], of(q, r))


def test_the_average_slope_is_the_derivative(binary):
    data, draws, p = binary.data, binary.draws, binary.predict_draws()
    on_link = draws[["a"]].to_numpy() + 2 * np.outer(draws.iloc[:, 2], data["a"])
    expected = np.average(p * (1 - p) * on_link, axis=1, weights=data["w"])
    np.testing.assert_allclose(binary.effects("a").draws["a"], expected, atol=1e-6)
    by_arm = binary.effects("b", by="treated", scale="link").draws
    np.testing.assert_allclose(by_arm["b | treated=False"], draws["b"], atol=1e-6)
    interaction = draws.filter(like="b:").iloc[:, 0]
    np.testing.assert_allclose(by_arm["b | treated=True"], draws["b"] + interaction, atol=1e-6)


def test_without_a_predictor_each_is_taken_in_turn(binary):
    names = {"a", "b", "g: q vs p", "g: r vs p", "treated: True vs False"}
    assert set(binary.effects().parameters) == names
    assert binary.effects(["b", "a"]).parameters == ("b", "a")
    assert binary.effects("a", values=(0, 2.5)).parameters == ("a: 2.5 vs 0",)
    printed = str(binary.effects("g", compare="ratio"))
    assert "Ratios of the probability that y = 1" in printed
    assert "P(>1)" in printed


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_slope_follows_the_unit_and_not_the_origin(unit):
    data = simulate("poisson")
    moved = data.assign(a=(data["a"] + 2000) * unit)
    fit = sr.fit("y ~ a", moved, family="poisson", seed=1)
    expected = fit.draws["a"] * fit.predict_draws().mean(axis=1)
    np.testing.assert_allclose(fit.effects("a").draws["a"], expected, rtol=1e-4)
    ratio = fit.effects("a", values=(2000 * unit, 2001 * unit), compare="ratio").draws.iloc[:, 0]
    np.testing.assert_allclose(ratio, np.exp(fit.draws["a"] * unit))


@few_draws
@pytest.mark.parametrize("family", [*list(FAMILIES)[1::3], *CATEGORIES])
def test_every_kind_of_family_averages_its_own_mean(family):
    data = simulate(family)
    fit = sr.fit("y ~ a + b", data, family=FAMILIES.get(family, family), seed=1, **FEW_DRAWS)
    trials = fit.data.get("n", pd.Series(1, data.index))
    low, high = (fit.predict_draws(fit.data.assign(a=a)).sum(axis=1) / trials.sum() for a in (0, 1))
    effects = fit.effects("a", values=(0, 1))
    np.testing.assert_allclose(effects.draws, (high - low).reshape(200, -1), atol=1e-12)
    if fit.categories:
        assert effects.parameters[0] == f"a: 1 vs 0 | y={fit.categories[0]}"


def test_groups_are_their_own_or_typical_or_integrated_out():
    data = with_factors(simulate("poisson"))
    fit = sr.fit("y ~ s(a) + treated + (1|site)", data, family="poisson", seed=1)
    assert fit.means("treated").draws.equals(fit.means("treated", groups="new").draws)
    own, typical, new = (
        fit.means("treated", groups=groups).draws["treated=True"]
        for groups in ("own", "typical", "new")
    )
    np.testing.assert_allclose(own, averaged(fit, treated=True))
    np.testing.assert_allclose(new, typical * np.exp(fit.draws["sd(Intercept|site)"] ** 2 / 2))
    assert len(fit.means("site").parameters) == 8
    assert fit.effects("a").probability("a > 0") > 0.99
    with pytest.raises(sr.ArgumentError, match="names groups"):
        fit.effects("site")


def test_a_term_that_jumps_has_no_slope():
    fit = sr.fit("y ~ I(a > 1) + b", simulate(), seed=1)
    with pytest.raises(sr.ArgumentError, match=r"values=\(a, b\)"):
        fit.effects("a")
    np.testing.assert_allclose(fit.effects().draws.iloc[:, 0], fit.draws.iloc[:, 1])


def test_the_slope_at_a_pile_of_zeros_does_not_decide_the_effect():
    data = simulate().eval("debt = (a > 2.2) * exp(7 + b)").eval("visits = n - 1")
    effects = sr.fit("y ~ log1p(debt) + log1p(visits)", data, seed=1).effects()
    typical = np.quantile(data["debt"][data["debt"] > 0], 0.5, method="inverted_cdf")
    assert effects.parameters == (f"debt: {float(f'{typical:.3g}'):g} vs 0", "visits")


def test_a_mean_that_a_few_draws_decide_is_flagged():
    fit = sr.fit("y ~ c", simulate("poisson"), family="poisson", seed=1)
    with pytest.warns(sr.DataWarning, match=r"In 1 of 2 rows \(1\) a few extreme draws"):
        fit.predict({"c": [0, 500]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predictor": "A"}, "Did you mean 'a'"),
        ({"predictor": "g", "values": ("p", "z")}, "'z'"),
        ({"predictor": "a", "values": 3}, "two or more values"),
        ({"values": (0, 1)}, "needs the predictor"),
        ({"predictor": "g", "by": "g"}, "cannot also be in by"),
        ({"at": {"a": [1, 2]}}, "one value for 'a'"),
        ({"at": "a=1"}, "dictionary"),
        ({"compare": "odds"}, "Unknown comparison"),
        ({"compare": "ratio", "scale": "link"}, "effects are differences"),
        ({"over": "level"}, "Did you mean 'levels'"),
        ({"by": ["a", "b"], "at": {"a": range(100), "b": range(100)}}, "limit is 5,000"),
    ],
)
def test_senseless_questions_are_refused(binary, options, message):
    with pytest.raises(sr.StanregError, match=message):
        binary.effects(**options)


def test_the_printout_has_signs_and_odds_ratios(binary):
    lines, draws = str(binary).splitlines(), binary.draws["b"]
    estimate, ratio = (line.split() for line in lines if line.startswith("b "))
    assert float(estimate[5].lstrip("<")) == pytest.approx((draws > 0).mean(), abs=0.0011)
    expected = np.exp(draws.quantile([0.5, 0.025, 0.975]))
    np.testing.assert_allclose(np.array(ratio[1:], float), expected, atol=0.0051)
    assert "Odds ratios, which are exp(coefficient):" in lines
    on_link = binary.predict_draws(scale="link")
    np.testing.assert_allclose(special.expit(on_link), binary.predict_draws())
