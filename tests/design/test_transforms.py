from dataclasses import replace

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stanreg as sr
from stanreg._design.formula.expression import canonical
from stanreg._design.terms.variable import Variable

rng = np.random.default_rng(2)
DATA = pd.DataFrame(
    {
        "x": rng.gamma(2, size=40),
        "z": rng.normal(size=40),
        "tied": np.clip(rng.integers(-6, 14, size=40), 0, 6).astype(float),
        "g": pd.Categorical(list("bcaed") * 8),
    }
)
NEW = pd.DataFrame({"x": np.linspace(0.01, 12, 25), "z": np.linspace(-5, 5, 25)})
WITHIN_RANGE = [
    "bs(x)",
    "bs(x, df=6)",
    "bs(x, 5, None, 2, True)",
    "bs(x, df=4, degree=0)",
    "bs(x, knots=[1, 1, 2], degree=1)",
    "bs(tied, df=9)",
    "cr(tied, df=4)",
    "cr(x, df=3, extrapolation='raise')",
]
ANYWHERE = [
    "scale(x)",
    "scale(x, center=False)",
    "scale(x, scale=False)",
    "scale(x, 1, 2)",
    "scale(x, ddof=0)",
    "center(log(x))",
    "I(center(x) * scale(z))",
    "poly(x)",
    "poly(x, 4)",
    "poly(x, 3, raw=True)",
    "poly(scale(z), degree=2)",
    "bs(x, df=6, extrapolation='extend')",
    "bs(z, df=5, lower_bound=-1, upper_bound=1, extrapolation='extend')",
    "bs(z, df=5, lower_bound=-1, upper_bound=1, extrapolation='clip')",
    "bs(z, df=5, lower_bound=-1, upper_bound=1, extrapolation='zero')",
    "cr(x, df=5)",
    "cr(x, df=4, constraints='center')",
    "cr(z, knots=[0.5, -0.5], constraints=[[1, 2, 3, 4]])",
    "cr(z, df=4, cyclic=True)",
    "cr(z, df=4, cyclic=True, constraints='center')",
    "cr(z, 3, None, -1, 1, 'center', extrapolation='clip')",
    "cr(z, 3, None, -1, 1, 'center', extrapolation='zero')",
]
CATEGORIES = [
    "C(g)",
    "C(g, contr.treatment('c'))",
    "C(g, levels=['e', 'a', 'b', 'd', 'c'])",
    "C(g, contr.sum)",
    "C(g, contr.helmert)",
    "C(g, contr.diff)",
    "C(g, contr.poly)",
]


def learn(term, data=DATA, weights=None):
    return Variable.learn(*canonical(term, data.columns), data, weights)


@pytest.mark.parametrize("term", WITHIN_RANGE + ANYWHERE)
def test_a_transform_has_formulaics_labels_and_values(term):
    expected, factor = formulaic.model_matrix(f"0 + {term}", DATA), learn(term)
    assert factor.labels(False) == list(expected.columns)
    np.testing.assert_allclose(factor.encode(DATA, False), expected, atol=1e-11)
    if term in ANYWHERE:
        beyond = expected.model_spec.get_model_matrix(NEW)
        np.testing.assert_allclose(factor.encode(NEW, False), beyond, atol=1e-11)


@pytest.mark.parametrize("reduced", [True, False])
@pytest.mark.parametrize("term", CATEGORIES)
def test_contrasts_have_formulaics_labels_and_values(term, reduced):
    expected = formulaic.model_matrix(f"{int(reduced)} + {term}", DATA).iloc[:, int(reduced) :]
    factor = learn(term)
    assert factor.labels(reduced) == list(expected.columns)
    assert factor.coding(reduced).shape == (5, factor.width(reduced))
    np.testing.assert_allclose(factor.encode(DATA, reduced), expected.astype(float), atol=1e-12)


@given(st.sampled_from(WITHIN_RANGE + ANYWHERE), st.integers(0, 1000))
def test_whole_weights_learn_what_repeated_rows_do(term, seed):
    weights = np.random.default_rng(seed).integers(0, 6, size=len(DATA))
    repeated = DATA.loc[DATA.index.repeat(weights)]
    np.testing.assert_allclose(
        learn(term, DATA, weights.astype(float)).values(repeated),
        learn(term, repeated).values(repeated),
        atol=1e-9,
    )


@pytest.mark.parametrize("term", ["scale(x)", "poly(x, 2)", "bs(x, df=6)"])
def test_equal_weights_below_one_learn_what_no_weights_do(term):
    found = learn(term, DATA, np.full(len(DATA), 0.01)).values(DATA)
    np.testing.assert_allclose(found, learn(term).values(DATA), atol=1e-10)


def test_knots_move_smoothly_with_fractional_weights():
    whole = np.tile([1.0, 3.0], 20)
    knots = [learn("bs(x, df=7)", DATA, w).transforms[0].knots for w in (whole, whole + 1e-6)]
    np.testing.assert_allclose(*knots, atol=1e-4)


@given(st.sampled_from(WITHIN_RANGE + ANYWHERE + CATEGORIES), st.lists(st.integers(0, 39)))
def test_a_row_is_coded_alike_in_any_batch(term, picked):
    factor = learn(term)
    expected = factor.encode(DATA, True)[picked]
    np.testing.assert_allclose(factor.encode(DATA.iloc[picked], True), expected, atol=1e-12)


def test_a_missing_record_is_an_error():
    with pytest.raises(ValueError, match="one record for each"):
        replace(learn("scale(x)"), transforms=())


def test_an_outcomes_levels_can_be_reordered():
    factor = replace(learn("C(g)"), levels=list("edcba"))
    assert factor.values(DATA)[:3].tolist() == [3, 2, 4]


def test_knots_may_come_in_any_order():
    assert learn("bs(x, knots=[2, 1])").transforms == learn("bs(x, knots=[1, 2])").transforms


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("scale(x * 0 + 0.1)", "constant"),
        ("scale(log(z))", "no finite value in row"),
        ("I(scale(log(z)) > 0)", "no finite value in row"),
        ("scale(x, centre=False)", "unexpected keyword argument 'centre'"),
        ("poly(x, 2.5)", "degree must be a whole number"),
        ("poly(x, 2, raw='False')", "raw must be True or False"),
        ("poly(tied, 7)", "more than 7 different values"),
        ("poly(x, z)", "plain numbers"),
        ("bs(x, df=2)", "df must be from 3 to 200"),
        ("bs(x, df=1000000000)", "df must be from 3 to 200"),
        ("bs(x, df=5, knots=[1])", "not both"),
        ("bs(x, knots=[100])", "knot 100 lies outside"),
        ("bs(x, knots=2)", "knots must be a list"),
        ("bs(x, lower_bound=1)", "spline of x was fitted from 1"),
        ("bs(x, extrapolation='linear')", "Unknown extrapolation"),
        ("cr(x)", "give df or knots"),
        ("cr(x, df=4, constraints='centre')", "Did you mean 'center'"),
        ("cr(x, df=4, constraints=[1, 2])", "rows of 5 numbers"),
        ("cr(tied, knots=[0, 2])", "knots must differ"),
        ("log(poly(x, 2))", "several columns"),
        ("C(poly(x, 2))", "single column"),
        ("C(g, contr.treatment('f'))", "names no level"),
    ],
)
def test_a_mistaken_transform_says_why(term, message):
    with pytest.raises((sr.FormulaError, sr.DataError), match=message):
        learn(term)


X, Z = "Q('x')", "Q('z')"


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        (["I(x)", "scale(x)", "I(2*x - 3)", "I(-x / 4)"], [{X: 1}]),
        (["I((x-2000)**2)", "I(x*x)", "square(center(x))", "power(x, 2.0)"], [{X: 2}]),
        (["I(x**2 + x)", "I(1 - x*(x + 1))"], [{X: 2}]),
        (["I(x*z/10)", "I(x + z + x*z)"], [{X: 1, Z: 1}]),
        (["poly(x, 3)", "poly(scale(x), 3, raw=True)"], [{X: 1}, {X: 2}, {X: 3}]),
        (["poly(x*z, 2)"], [{X: 1, Z: 1}, {X: 2, Z: 2}]),
        (["log(x)", "scale(np.log(x))"], [{f"log({X})": 1}]),
        (["I(log(x)**2)"], [{f"log({X})": 2}]),
        (["I(x + z)"], [{f"{X} + {Z}": 1}]),
        (["I((x + z)**2)"], [{f"{X} + {Z}": 2}]),
        (["I(x / z)"], [{f"{X} / {Z}": 1}]),
        (["I(x**0.5)"], [{f"{X} ** 0.5": 1}]),
        (["bs(x)"], [{f"bs({X})[{k}]": 1} for k in (1, 2, 3)]),
    ],
)
def test_powers_are_the_degrees_in_each_variable(terms, expected):
    assert [learn(term).powers() for term in terms] == [expected] * len(terms)
