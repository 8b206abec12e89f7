import itertools
import math

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stanreg as sr
from stanreg._design.formula.parsing import parse_formula
from stanreg._design.terms.population import full_rank_products
from stanreg._design.terms.variable import Variable
from stanreg._storage.variables import read_variable, write_variable

rng = np.random.default_rng(1)
DATA = pd.DataFrame(
    {
        "y": rng.gamma(3, size=60),
        "x": rng.gamma(2, size=60),
        "my z": rng.normal(size=60),
        "g": pd.Categorical(list("bca") * 20),
        "k": [1, 2] * 30,
    }
)
FORMULAS = [
    "y ~ 1",
    "y ~ . - k",
    "y ~ 0 + g + x",
    "log(y) ~ x * g",
    "y ~ g:x + C(k)",
    "y ~ g * C(k)",
    "y ~ (x + k + g)**2",
    "y ~ I(x**2) + log(x + 1) + `my z`",
    "y ~ poly(x, 3) + scale(k)",
    "y ~ bs(x, df=5) + center(`my z`)",
    "y ~ cr(x, df=3, constraints='center')",
    "y ~ C(g, contr.treatment('c')) + C(k, contr.sum)",
]


def learn(text, data):
    formula = parse_formula(text, list(data.columns), [])
    sources = dict.fromkeys(source for term in formula.terms for source in term)
    return formula, [Variable.learn(formula.names[source], source, data) for source in sources]


def matrix(text, data=DATA):
    formula, factors = learn(text, data)
    place = {factor.source: index for index, factor in enumerate(factors)}
    terms = [tuple(place[source] for source in term) for term in formula.terms]
    categorical = {index for index, factor in enumerate(factors) if factor.levels}
    columns = {}
    for product in full_rank_products(terms, categorical, formula.intercept):
        parts = [
            zip(factors[f].labels(reduced), factors[f].encode(data, reduced).T, strict=True)
            for f, reduced in reversed(product)
        ]
        for chosen in itertools.product(*parts):
            labels, values = zip(*reversed(chosen), strict=True)
            columns[":".join(labels)] = math.prod(values)
    return pd.DataFrame(columns, index=data.index)


@pytest.mark.parametrize("formula", FORMULAS)
def test_names_and_values_are_formulaics(formula):
    expected = formulaic.model_matrix(formula, DATA).rhs.drop(columns="Intercept", errors="ignore")
    found = matrix(formula)
    assert list(found.columns) == list(expected.columns)
    np.testing.assert_allclose(found, expected.astype(float), atol=1e-12)


@given(st.sampled_from(FORMULAS), st.lists(st.integers(0, 59), min_size=1, max_size=6))
def test_a_row_is_coded_alike_in_any_batch_and_after_saving(formula, picked):
    for factor in learn(formula, DATA)[1]:
        again = read_variable(write_variable(factor)).encode(DATA.iloc[picked], True)
        np.testing.assert_allclose(again, factor.encode(DATA, True)[picked], atol=1e-12)


@pytest.mark.parametrize(
    "term",
    [
        "I(open('{}', 'w'))",
        "{{open('{}', 'w')}}",
        "I(__import__('pathlib').Path('{}').touch())",
        "I(x.to_csv('{}'))",
        "poly(x, degree=open('{}', 'w'))",
        "C(g, open('{}', 'w'))",
        "C(g, levels=[open('{}', 'w')])",
        "I([open('{}', 'w') for _ in x])",
        "np.save('{}', x)",
    ],
)
def test_a_formula_runs_no_code(term, tmp_path):
    with pytest.raises(sr.FormulaError):
        matrix("y ~ " + term.format(tmp_path / "made"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ xx", "no column 'xx'. Did you mean 'x'"),
        ("y ~ x + 1|g", "Group-level terms"),
        ("y ~ I(x - x.mean())", "cannot contain"),
        ("y ~ x^2", r"write I\(x\*\*2\)"),
        ("y ~ rng", "no column 'rng'"),
        ("x + k", "one outcome"),
        ("y ~ x +", "Cannot read"),
        ("y ~ y + x", "also among the predictors"),
        ("y ~ 0", "neither an intercept nor a predictor"),
        ("y ~ x + offset(k)", "offset='column'"),
        ("y ~ factor(k)", r"Write C\(x\)"),
        ("y ~ S(k)", r"C\(x, contr.sum\)"),
        ("y ~ lag(x)", "as a column first"),
        ("y ~ ar(p=1)", "sr.AR1"),
        ("y ~ hsgp(x)", r"gp\(x\)"),
        ("y ~ x / 1000", r"I\(x / 1000\)"),
    ],
)
def test_a_mistaken_formula_says_why(formula, message):
    with pytest.raises(sr.FormulaError, match=message):
        matrix(formula)


def test_a_transformed_outcome_stays_out_of_the_dot():
    assert "y" not in matrix("scale(y) ~ .")


def test_exp10_is_ten_to_the_power():
    np.testing.assert_allclose(matrix("y ~ exp10(x)").iloc[:, 0], 10 ** DATA["x"])


def test_similar_names_keep_their_own_state():
    data = DATA.assign(my_z=DATA["x"] + 100)
    np.testing.assert_allclose(matrix("y ~ scale(`my z`) + scale(my_z)", data).std(), 1)


def test_a_value_outside_a_functions_domain_is_named():
    with pytest.raises(sr.DataError, match=r"log\(k - 1\) has no finite value in row 0"):
        matrix("y ~ log(k - 1)")


def test_a_design_past_the_limit_is_refused_before_it_is_built():
    size = 200_000
    data = {"y": np.arange(size), "a": np.arange(size) % 2000, "b": np.arange(size) % 1999}
    with pytest.raises(sr.DataError, match=r"3,997,999 columns.*limits are 5,000 columns"):
        sr.least_squares("y ~ C(a) * C(b)", data)
