"""Which question `means` and `effects` answer: for what groups, rows, levels and times."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from support import FEW_DRAWS, REFERENCE, assert_follows, few_draws, simulate

import stanreg as sr
from stanreg._families.families import as_family
from stanreg._model.build import build_problem
from stanreg._post.fitted import Fitted
from stanreg._priors.named import Weak

pytestmark = pytest.mark.filterwarnings("ignore::stanreg.DataWarning")


def made_up(formula, data, family="gaussian", draws=None, **options):
    """A fit without sampling. Its draws are noise, unless they are given."""
    family = as_family(family, options.pop("link", None))
    built = build_problem(formula, data, family, Weak(), **options)
    model, frame = built.model, built.frame
    rng, found = np.random.default_rng(0), {}
    found[model.population.name] = rng.normal(0, 0.3, (20, len(model.population.terms.names)))
    found |= {scalar.name: rng.uniform(0.4, 0.9, 20) for scalar in model.hyperparameters}
    for block in model.groups:
        found |= {name: rng.uniform(0.2, 0.8, 20) for name in block.parameters}
        found[block.name] = rng.normal(size=(20, len(block.terms.levels), len(block.sds)))
    parts = model, found | (draws or {}), 1, {}, 1, None, frame, len(frame), None, (), ()
    return sr.Fit._of(Fitted(*parts))


def field(seed, rows=72):
    """Six blocks of three plots, each with its variety. The `_copy` columns are the same again."""
    rng, row = np.random.default_rng(seed), np.arange(rows)
    data = pd.DataFrame({"block": row // 12, "variety": np.array(list("PQR"))[row // 4 % 3]})
    data = data.assign(plot=row // 4, x=rng.normal(size=rows), t=rng.integers(3, 9, rows))
    data = data.assign(y=rng.integers(1, 4, rows), year=2000 + row // 12, e=rng.uniform(1, 2, rows))
    data = data.drop(index=rng.choice(rows // 2, 8, replace=False) * 2)
    return data.assign(**{f"{name}_copy": data[name] for name in ("t", "year", "e")})


# A formula and its options, in two spellings; and the predictor to ask about.
SPELLINGS = [
    (
        ("variety + x + (1|block/variety)", {}),
        ("variety + x + (1|block) + (1|plot)", {}),
        "variety",
    ),
    (("I(year - 2000) + (x|year)", {}), ("I(year - 2000) + (x|year_copy)", {}), "year"),
    (("log(t) + x", {"exposure": "t"}), ("log(t) + x", {"exposure": "t_copy"}), "t"),
    (("e + (1|block)", {"offset": "I(e)"}), ("e + (1|block)", {"offset": "I(e_copy)"}), "e"),
    (("t + (1|block)", {"weights": "t"}), ("t + (1|block)", {"weights": "t_copy"}), "t"),
    *(
        (*((f"log(t) + {more}", {"family": sr.Binomial(n)}) for n in ("t", "t_copy")), "t")
        for more in ("variety", "(1|block)")
    ),
    *(
        (*(("e + x", {"family": "lognormal", role: e, **more}) for e in ("e", "e_copy")), "e")
        for role, more in (("se", {}), ("weights", {"weights_are": "precisions"}))
    ),
]
questions = st.fixed_dictionaries(
    {
        "groups": st.sampled_from(["new", "own", "typical"]),
        "over": st.sampled_from(["rows", "levels"]),
        "scale": st.sampled_from(["formula", "link"]),
    }
)


def assert_same_answers(first, second, predictor, question):
    np.testing.assert_allclose(first.predict(), second.predict(), rtol=1e-7)
    lines = (fit.lines(predictor) for fit in (first, second))
    if not first._model.design.offsets:  # a line along an exposure does grow with it
        np.testing.assert_allclose(*lines, rtol=1e-7)
    for method, options in (("means", {}), ("effects", {"pairs": True})):
        one, other = (getattr(f, method)(predictor, **question, **options) for f in (first, second))
        assert one.parameters == other.parameters
        np.testing.assert_allclose(one.draws, other.draws, rtol=1e-5, atol=1e-7)


@pytest.mark.slow
@settings(max_examples=60)
@given(st.sampled_from(SPELLINGS), st.integers(0, 99), questions)
def test_two_spellings_of_one_model_give_one_answer(spellings, seed, question):
    *both, predictor = spellings
    fits = (made_up(f"y ~ {f}", field(seed), **{"family": "poisson"} | o) for f, o in both)
    assert_same_answers(*fits, predictor, question)


@pytest.mark.slow
@settings(max_examples=25)
@given(st.sampled_from(["sum", "helmert", "diff", "poly"]), st.integers(0, 99), questions)
def test_any_coding_gives_one_answer(contrasts, seed, question):
    data = field(seed)
    first = made_up("y ~ variety * x + (1|block)", data, "poisson")
    second = made_up(f"y ~ C(variety, contr.{contrasts}) * x + (1|block)", data, "poisson")
    X, other = (fit._model.population.terms.matrix(fit.data) for fit in (first, second))
    recoded = first._fitted.draws["coefficient"] @ np.linalg.lstsq(other, X)[0].T
    draws = first._fitted.draws | {"coefficient": recoded}
    assert_same_answers(
        first, sr.Fit._of(replace(second._fitted, draws=draws)), "variety", question
    )


def test_the_effect_in_a_repeated_measures_experiment_has_the_spread_of_the_subjects():
    rng, subject, hard = np.random.default_rng(0), np.arange(800) // 40, np.arange(800) % 2
    y = rng.normal(0, 50, (20, 2))[subject, hard] + rng.normal(0, 20, 800)
    fit = sr.fit("y ~ hard + (hard|subject)", {"y": y, "hard": hard, "subject": subject}, seed=1)
    effect = fit.effects("hard")
    np.testing.assert_allclose(effect.draws.iloc[:, 0], fit.draws["hard"], atol=1e-8)
    differences = np.diff(y.reshape(20, 20, 2).mean(axis=1))
    assert effect.draws.std().item() == pytest.approx(stats.sem(differences).item(), rel=0.15)
    assert "over the whole population of subject" in str(effect)


@pytest.mark.parametrize("over", ["rows", "levels"])
def test_a_groups_mean_is_that_of_its_own_rows(over):
    data = field(0).eval("soil = (block - 2) ** 2")
    fit = made_up("y ~ soil + (1|block) + (1|plot)", data, "poisson")
    by_plot = pd.DataFrame(fit.predict_draws().T).groupby(data["plot"].to_numpy()).mean()
    np.testing.assert_allclose(fit.means("plot", over=over).draws, by_plot.T)
    np.testing.assert_allclose(fit.means(at={"plot": 5}, over=over).draws["mean"], by_plot.loc[5])
    draws, effects = fit.draws, fit.group_effects("block").draws
    eta = draws["Intercept"] + 9 * draws["soil"] + effects["Intercept[5]"]
    expected = np.exp(eta + draws["sd(Intercept|plot)"] ** 2 / 2)  # for all plots of that block
    np.testing.assert_allclose(fit.means("block", over=over).draws["block=5"], expected)


def test_within_leaves_the_rows_as_they_are():
    fit = made_up("y ~ variety + x + I(year - 2000) + (1|year)", data := field(0), "poisson")
    rows = fit.data[data["year"] == 2003]
    found = fit.effects("x", values=(0, 1), within="year").draws["x: 1 vs 0 | year=2003"]
    low, high = (fit.predict_draws(rows.assign(x=x)).mean(axis=1) for x in (0, 1))
    np.testing.assert_allclose(found, high - low)
    with pytest.raises(sr.ArgumentError, match="No row has those values of 'x'"):
        fit.means(within="x", at={"x": 99})


@pytest.mark.parametrize("sd", [0.1, 1, 6, 25])
@pytest.mark.parametrize(
    ("family", "link", "inverse"),
    [
        ("bernoulli", None, stats.logistic),
        ("bernoulli", "probit", stats.norm),
        ("bernoulli", "cloglog", stats.gumbel_l),
    ],
)
def test_the_population_is_averaged_exactly_under_any_sd(family, link, inverse, sd):
    draws = {"coefficient": np.tile([-2.0, 0.7], (20, 1)), "sd(Intercept|block)": np.full(20, sd)}
    fit = made_up("y ~ x + (1|block)", field(0).eval("y = y % 2"), family, draws, link=link)

    def average(function):
        def weighted(eta):
            return function(eta) * stats.norm.pdf(eta, -1.3, sd)

        return integrate.quad(weighted, -1.3 - 9 * sd, -1.3 + 9 * sd, points=[-1.3], limit=300)[0]

    assert fit.means(at={"x": 1}).draws.iloc[0, 0] == pytest.approx(average(inverse.cdf), rel=1e-3)
    slope = fit.effects("x", at={"x": 1}).draws.iloc[0, 0]
    assert slope == pytest.approx(0.7 * average(inverse.pdf), rel=3e-3)


def test_a_hurdles_mean_is_averaged_though_it_grows_without_bound():
    draws = {"coefficient": np.zeros((20, 1)), "sd(Intercept|block)": np.full(20, 4.0)}
    fit = made_up("y ~ 1 + (1|block)", field(0), "hurdle_poisson", draws)
    eta = np.linspace(-30, 60, 9001)
    mean = np.trapezoid(np.exp(eta) / -np.expm1(-np.exp(eta)) * stats.norm.pdf(eta, 0, 4), eta)
    np.testing.assert_allclose(fit.means().draws["mean"], (1 - fit.draws["zero"]) * mean, rtol=1e-6)


def drugs(labels):
    drug = np.repeat(range(5), [6, 10, 8, 8, 12])
    y = np.array([30, 40, 20, 24, 22])[drug] + np.random.default_rng(0).normal(size=44)
    return pd.DataFrame(
        {
            "route": np.where(drug < 2, "inject", "oral"),
            "drug": np.array(list(labels))[drug],
            "y": y,
        }
    )


@pytest.mark.grid
@pytest.mark.parametrize(
    ("formula", "labels"),
    [("route/drug", "ABCDE"), ("route + drug", "ABCDE"), ("route/drug", "ABABC")],
)
def test_nested_levels_are_averaged_only_where_they_exist(formula, labels, tmp_path):
    data = drugs(labels)
    fit, cells = sr.fit(f"y ~ {formula}", data, seed=1), data.groupby(["route", "drug"])["y"]
    variance = np.sum((data["y"] - cells.transform("mean")) ** 2) / 38
    fit.save(tmp_path / "fit.nc", data=False)
    for route, sizes in cells.size().groupby("route"):
        error = np.sqrt(variance * np.sum(1 / sizes)) / len(sizes)
        found = sr.load(tmp_path / "fit.nc").means("route", over="levels").draws[f"route={route}"]
        assert_follows(found, stats.t(38, cells.mean()[route].mean(), error))
        rows = stats.t(
            38, data["y"][data["route"] == route].mean(), np.sqrt(variance / sizes.sum())
        )
        assert_follows(fit.means("route").draws[f"route={route}"], rows)
    assert len(fit.means(["route", "drug"]).parameters) == 5
    assert len(fit.effects("drug", by="route").parameters) == 3
    with pytest.raises(sr.ArgumentError, match="nested, and no row has both"):
        fit.means(at={"route": "inject", "drug": labels[-1]})


def test_a_fit_in_format_2_learns_its_nestings_from_its_rows():
    fit = sr.load(REFERENCE / "format_2" / "nested_categories.nc")
    assert [each.columns for each in fit._model.design.nestings] == [("route", "drug")]
    assert fit.means("route", over="levels").draws.std().max() < 0.5


@pytest.mark.parametrize(
    ("term", "names"),
    [
        ("C(variety, contr.treatment('R'))", ("variety: P vs R", "variety: Q vs R")),
        ("C(variety, levels=['Q', 'R', 'P'])", ("variety: R vs Q", "variety: P vs Q")),
        ("C(k, contr.treatment(2))", ("k: 0 vs 2", "k: 1 vs 2")),
    ],
)
def test_effects_are_against_the_chosen_reference(term, names):
    fit = made_up(f"y ~ {term}", field(0).eval("k = plot % 3"))
    assert fit.effects().parameters == names
    np.testing.assert_allclose(fit.effects().draws, fit.draws.iloc[:, 1:3], atol=1e-12)


@pytest.mark.grid
@pytest.mark.parametrize("family", ["weibull", "lognormal", "gamma"])
@pytest.mark.parametrize("groups", ["", " + (1|block)"])
def test_a_censored_time_has_its_mean_restricted_to_the_follow_up(family, groups):
    data = field(0).eval("y = y * 1.5")
    fit = made_up(f"y ~ variety{groups}", data, family, right_censored="y > 4")
    draw = fit.draws.iloc[0]
    effects = stats.norm.ppf(np.linspace(0, 1, 801)[1::2]) * draw.get("sd(Intercept|block)", 0)
    scale, shape = np.exp(draw["Intercept"] + effects)[:, None], draw.iloc[-1]
    law = {
        "weibull": stats.weibull_min(shape, scale=scale),
        "lognormal": stats.lognorm(shape, scale=scale),
        "gamma": stats.gamma(shape, scale=scale / shape),
    }[family]
    for time, limit in ((None, 4.5), (2, 2)):
        grid = limit * np.linspace(0, 1, 1001) ** 2
        expected = np.trapezoid(law.sf(grid).mean(axis=0), grid)
        assert fit.means("variety", time=time).draws.iloc[0, 0] == pytest.approx(expected, rel=1e-3)
    unlimited = fit.means("variety", time=np.inf).draws.iloc[0, 0]
    assert unlimited == pytest.approx(law.mean().mean(), rel=3e-3)
    assert "the mean of y, up to 4.5" in str(fit.effects())
    without_rows = sr.Fit._of(replace(fit._fitted, frame=None))
    assert "up to 4.5" in str(without_rows.means(over="levels"))


def test_a_logged_time_is_restricted_as_the_lognormal_is():
    options = {"data": field(0), "right_censored": "y > 2"}
    family, logged = (
        made_up("y ~ x", family="lognormal", **options),
        made_up("log(y) ~ x", **options),
    )
    np.testing.assert_allclose(logged.effects(scale="natural").draws, family.effects().draws, 1e-6)
    with pytest.raises(sr.ArgumentError, match="time restricts the mean of a time"):
        logged.means(time=2)
    with pytest.raises(sr.ArgumentError, match="time must be"):
        family.means(time=-1)


@few_draws
def test_a_standard_error_of_zero_can_be_asked_about_as_a_predictor():
    data = simulate().eval("e = 0.5 + n / 10")
    fit = sr.fit("y ~ e", data, se="e", seed=1, **FEW_DRAWS)
    np.testing.assert_allclose(fit.means(at={"e": 0}).draws["mean"], fit.draws["Intercept"])
    assert fit.predict({"e": 0})["mean"].item() == pytest.approx(fit.draws["Intercept"].mean())
