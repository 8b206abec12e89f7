"""Formulas that could be fitted as something other than they seem to say."""

import re

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stanreg as sr
from stanreg._design.formula.expression import canonical
from stanreg._design.formula.parsing import parse_formula
from stanreg._design.terms.population import check_nestings
from stanreg._design.terms.variable import Variable
from stanreg._storage.format_1_variables import variable_from_format_1
from stanreg._storage.variables import read_variable

DATA = pd.DataFrame(
    {
        "y": [1.0, 3, 2, 5, 4, 6],
        "x": [0.2, 0.9, 0.4, 1.5, 0.7, 2.0],
        "z": [-1.0, 2, 0, 3, -2, 1],
        "k": [0.0, 1, 2, 0, 1, 2],
        "flag": [1.0, 1, 0, 0, 1, 0],
        "g": pd.Categorical(["case", "control", "other"] * 2),
        "h": pd.Categorical(["u", "v"] * 3),
    }
)


def terms(text, columns=tuple(DATA.columns), reserved=()):
    formula = parse_formula(text, columns, reserved)
    names = [":".join(formula.names[source] for source in term) for term in formula.terms]
    return ["1"] * formula.intercept + names


def learn(term, data=DATA):
    return Variable.learn(*canonical(term, data.columns), data)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + (x-3)**2", "I(x - 3)"),
        ("y ~ (x-3)^2", "I(x - 3)"),
        ("y ~ (x-1)**2", "I(x - 1)"),
        ("y ~ (x+1)**2", "I(x + 1)"),
        ("y ~ (1-x)*z", "I(1 - x)"),
        ("y ~ z/(1+x)", "I(1 + x)"),
        ("y ~ z + (x - 1)", "I(x - 1)"),
        ("y ~ x - 3", "I(x - 3)"),
        ("y ~ x - 0.5", "I(x - 0.5)"),
        ("y ~ x + 2", "I(x + 2)"),
        ("y ~ . - 2020", "backticks"),
        ("y ~ x - 'z'", "inside I()"),
        ("y ~ 2*x", "I(2 * x)"),
        ("y ~ 1*x", "I(1 * x)"),
        ("y ~ 0:x", "I(0 * x)"),
        ("y ~ 1/x", "I(1 / x)"),
        ("y ~ 2^x", "I(2 ** x)"),
        ("y ~ x^0.5", "I(x ** 0.5)"),
        ("y ~ (x+z)**0", "inside I()"),
        ("y ~ x**-1", "inside I()"),
        ("y ~ x*-1", "inside I()"),
        ("y ~ x*--z", "inside I()"),
        ("y ~ - ^ 2", "A term is missing before ^"),
        ("y ~ x z", "An operator is missing between x and z"),
        ("y ~ (x]", "round brackets"),
        ("y ~ x**z", "I(a**b)"),
        ("y ~ -x", "x is not among the terms"),
        ("y ~ x - z", "z is not among the terms"),
        ("y ~ x + -z", "z is not among the terms"),
        ("y ~ x - z + z", "z is not among the terms"),
        ("y ~ x + k - (k + z)", "z is not among the terms"),
        ("y ~ x + z + (x - z)**2", "z is not among the terms"),
        ("y ~ . + (x - z)", "z is not among the terms"),
        ("y ~ . - log(x)", "log(x) is not among the terms"),
        ("y ~ x + z - x:z", "x:z is not among the terms"),
        ("y ~ z:(-x)", "I(-a)"),
        ("y ~ x*x", "I(x**2)"),
        ("y ~ x + x:x", "I(x**2)"),
        ("y ~ x*z*x", "I(x**2)"),
        ("y ~ x*(x + z)", "I(x**2)"),
        ("y ~ log(x)^3", "I(log(x)**3)"),
        ("y ~ (x*z)**2", "I((x*z)**2)"),
        ("y ~ x %/% z", "no operator %/%"),
        ("y ~ x %*% z", "no operator %*%"),
        ("y ~ x > 0", "no operator >"),
        ("y / k ~ x", "several joined by +, not 'y / k'"),
        ("y ~ I(x > 0.5 & flag)", ": (x > 0.5) & flag."),
        ("y ~ I(flag | x > 0.5)", ": flag | (x > 0.5)."),
        ("y ~ I((x > 1) & z > 0)", ": (x > 1) & (z > 0)."),
        ("y ~ I(x > 1 & (z > 0))", ": (x > 1) & (z > 0)."),
        ("y ~ I(x > 0 & z < 1 | g == 'case')", ": (x > 0) & (z < 1) | (g == 'case')."),
        ("y ~ I(0 < `x` <= 1)", ": (0 < `x`) & (`x` <= 1)."),
        ("y ~ I(x > 0 and flag)", "write &, | and ~"),
        ("y ~ x + log(y)", "also among the predictors, through log(y)"),
        ("log(y) ~ y", "also among the predictors"),
        ("y ~ x:I(y > 0)", "also among the predictors"),
        ("I(y / x) ~ log(y) + x", "through log(y), x"),
        ("k | trials(m) ~ x", "'k ~ ...' with family=sr.Binomial(trials='m')"),
        ("k | trials(10) ~ x + (1|g)", "Add a column n that holds 10"),
        ("cbind(k, m - k) ~ x", "'k ~ ...' with family=sr.Binomial(trials='m')"),
        ("cbind(k, z) ~ x", "successes plus failures. Write 'k ~ ...' with family=sr.Binomial("),
        ("y | cens(flag) ~ x", "right_censored='status == 0'"),
        ("Surv(y, flag) ~ x", "right_censored='status == 0'"),
        ("y | weights(k) ~ x", "weights='k'"),
    ],
)
def test_a_misleading_formula_is_refused_with_what_to_write(formula, message):
    with pytest.raises(sr.FormulaError, match=re.escape(message)):
        terms(formula)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ x - 1", "x"),
        ("y~-1+x", "x"),
        ("y ~ x + 0", "x"),
        ("y ~ 0 + x - 1", "x"),
        ("(y) ~ 1 + x", "1 x"),
        ("y ~ x*z - x:z", "1 x z"),
        ("y ~ x*z - z:x - x - 1", "z"),
        ("y ~ (x + z + k)^2 - x*z*k", "1"),
        ("y ~ . - g - (h + flag)", "1 x z k"),
        ("y ~ . - y - g - h - flag - flag", "1 x z k"),
        ("y ~ g * (. - h - flag - k - z)", "1 g x g:x"),
        ("y ~ (x + z):(x + k)", "1 x x:k z:x z:k"),
        ("y ~ h %in% g", "1 g g:h"),
        ("y ~ g + h%in%g - 1", "g g:h"),
        ("I(y / x) ~ x", "1 x"),
        ("I(y - x) ~ x * z", "1 x z x:z"),
    ],
)
def test_a_sound_formula_has_its_terms(formula, expected):
    assert terms(formula) == expected.split()


def test_a_reserved_column_may_be_taken_from_the_dot():
    assert terms("y ~ . - w", ["y", "x", "w"], ["w"]) == ["1", "x"]


def test_a_power_is_limited_by_the_terms_that_it_makes():
    assert len(terms("y ~ (.)**6", list("yabcdefg"))) == 2**7 - 1
    assert len(terms("y ~ (.)**20", list("yabcd"))) == 2**4
    assert len(terms("y ~ (a:b + c + d + e + f + g + h)**7", list("yabcdefgh"))) == 2**7
    with pytest.raises(sr.FormulaError, match="over 100,000 terms"):
        terms("y ~ (.)**20", ["y", *(f"x{j}" for j in range(20))])


ALGEBRA = st.recursive(
    st.sampled_from(list("abcdefgh")),
    lambda part: st.one_of(
        st.builds("({} {} {})".format, part, st.sampled_from([*"+++-*:/", "%in%"]), part),
        st.builds("({} + {})**{}".format, part, part, st.integers(1, 3)).map("({})".format),
    ),
    max_leaves=6,
)


@given(ALGEBRA)
def test_whatever_is_accepted_has_formulaics_terms_in_its_order(right):
    try:
        found = terms(f"y ~ {right}", list("yabcdefgh"))
    except sr.FormulaError as error:
        assert re.search("I\\(|no terms", str(error))
    else:
        assert found == [str(term) for term in formulaic.Formula(right)]


@given(st.lists(st.sampled_from([*"xzg012.+-*/:^()|~", "**", "%in%", "'a'", "log(x)"]), max_size=7))
def test_any_run_of_symbols_gives_terms_or_a_formula_error(words):
    try:
        found = terms("y ~ " + " ".join(words))
    except sr.FormulaError as error:
        assert not re.search(r"\bf\d", str(error))
    else:
        assert {name for term in found for name in term.split(":")} <= {*DATA, "1", "log(x)"}


@pytest.mark.parametrize("column", ["µg", "m²", "ﬁt", "dose.µg", "e\u0301", "ｘ"])
def test_a_name_outside_ascii_means_that_very_column(column):
    data = DATA.assign(**{column: DATA["y"], "μg": 1.0, "m2": 1.0})
    factor = learn(f"log({column})", data)
    assert factor.name == f"log({column})"
    np.testing.assert_array_equal(factor.values(data), np.log(DATA["y"]))


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("I(~k)", "k has the value 2"),
        ("I(x & flag)", "x has the value 0.2"),
        ("I(flag | 2)", "2 has the value 2"),
        ("I(~z > 0)", "z has the value -1"),
        ("I(g == 'Case')", "no level 'Case'. Did you mean 'case'"),
        ("scale('Case' != g)", "no level 'Case'"),
        ("I((g == 'case') | (g == 'contrl'))", "Did you mean 'control'"),
        ("I(g == 1)", "no level '1'"),
        ("I(g == h)", "no level in common"),
        ("I(g == k)", "compares the numbers in k with the text g"),
        ("I(k == '1')", "compares the numbers in k with the text '1'"),
        ("I(log(z) > 0)", "log(z) has no value in row 0"),
        ("C(g, levels=['case', 'control'])", "omits 'other'"),
        ("C(g, levels=[])", "omits 'case'"),
        ("C(h, levels=['U', 'v'])", "'U', which no row used has. Did you mean 'u'"),
        ("C(h, levels=['w', 'u', 'v'])", "'w', which no row used has"),
        ("C(h, levels=['u', 'v', 'u'])", "'u' twice"),
    ],
)
def test_a_term_that_does_not_suit_the_data_is_refused(term, message):
    with pytest.raises((sr.DataError, sr.FormulaError), match=re.escape(message)):
        learn(term)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I((x > 0.5) & flag)", [0, 1, 0, 0, 1, 0]),
        ("I(~flag | (k == 1))", [0, 1, 1, 1, 1, 1]),
        ("I((flag & (x > 0.5)) == 0)", [1, 0, 1, 1, 0, 1]),
        ("I(0 == (flag & (x > 0.5)))", [1, 0, 1, 1, 0, 1]),
        ("I('case' == g)", [1, 0, 0, 1, 0, 0]),
        ("I(flag == True)", [1, 1, 0, 0, 1, 0]),
        ("I((z > 0) & (log(z) > 0))", [0, 1, 0, 1, 0, 0]),
        ("C(k, levels=[2, 0, 1])", [1, 2, 0, 1, 2, 0]),
    ],
)
def test_a_sound_condition_has_its_values(term, expected):
    assert learn(term).values(DATA).tolist() == expected


def test_polynomial_contrasts_stop_before_rounding_spoils_them():
    coding = learn("C(k, contr.poly)", pd.DataFrame({"k": np.arange(40.0)})).coding(True)
    np.testing.assert_allclose(coding.T @ coding, np.eye(39), atol=1e-6)
    with pytest.raises(sr.DataError, match="has 41 levels"):
        learn("C(k, contr.poly)", pd.DataFrame({"k": np.arange(41.0)}))


def test_a_slash_between_measurements_is_refused_and_nesting_is_not():
    def check(text):
        formula = parse_formula(text, list(DATA), [])
        factors = [Variable.learn(name, source, DATA) for source, name in formula.names.items()]
        check_nestings(formula, factors, DATA)
        return len(formula.terms)

    assert [check(f"y ~ {right}") for right in ("g/x", "flag/x", "C(k)/x", "g/h")] == [2] * 4
    with pytest.raises(sr.FormulaError, match=re.escape("I(x / z)")):
        check("y ~ x/z")


@pytest.mark.parametrize(
    ("source", "levels", "expected"),
    [
        ("I(Q('x') > 0.5 & Q('flag'))", None, [0, 0, 1, 1, 0, 1]),
        ("I(~Q('k'))", None, [1, 0, 0, 1, 0, 0]),
        ("I((Q('g') == 'Case') | Q('z'))", None, [1, 1, 0, 1, 1, 1]),
        ("I((Q('g') != Q('k')) * Q('k'))", None, [0, 1, 2, 0, 1, 2]),
        ("I(log(Q('z')) > 0)", None, [0, 1, 0, 1, 0, 0]),
        ("C(Q('h'), levels=['w', 'v', 'u'])", ["v", "u"], [1, 0, 1, 0, 1, 0]),
    ],
)
def test_a_saved_term_that_is_now_refused_evaluates_as_it_did(source, levels, expected):
    old = {"name": "old", "source": source, "state": {}, "levels": levels, "basis": None}
    assert read_variable(variable_from_format_1(old)).values(DATA).tolist() == expected
