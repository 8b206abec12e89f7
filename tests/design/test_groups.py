"""Group-level terms: their syntax, their levels, new data, and what is refused."""

import datetime
import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stanreg as sr
from stanreg._design.learn import learn_design
from stanreg._design.table.roles import Roles
from stanreg._design.terms.groups import level_label
from stanreg._storage.terms import read_groups, read_population, write_groups, write_population

rng = np.random.default_rng(1)
ROW = np.arange(120)
DATA = pd.DataFrame(
    {
        "y": rng.normal(size=120),
        "x": rng.gamma(2, size=120),
        "my z": rng.normal(size=120),
        "g": ROW // 10 + 1,
        "h": np.array(list("abc"))[ROW % 3],
        "k": np.array(list("uv"))[ROW % 2],
        "arm": np.where(ROW < 60, "control", "drug"),
        "age": ROW // 10 * 1.5 + 20,
        "pupil": [f"p {i // 4}" for i in ROW],
    }
)


def learn(right, data=DATA, **roles):
    design, frame, _ = learn_design(f"y ~ {right}", data, Roles(**roles))
    return design, frame, design.blocks["mu"][1:]


@pytest.mark.parametrize(
    ("right", "names", "parts"),
    [
        ("(1|g)", ["Intercept"], [(0,)]),
        ("((1|C(g)))", ["Intercept"], [(0,)]),
        ("(x|g)", ["Intercept", "x"], [(0, 1)]),
        ("(1 + x|g) + x - 1", ["Intercept", "x"], [(0, 1)]),
        ("(0 + x|g)", ["x"], [(0,)]),
        ("(x - 1|g)", ["x"], [(0,)]),
        ("(-1 + x|g)", ["x"], [(0,)]),
        ("(1 + h||g)", ["Intercept", "h[T.b]", "h[T.c]"], [(0,), (1,), (2,)]),
        ("(0 + x|g) + (1|g)", ["Intercept", "x"], [(0,), (1,)]),
        ("(0 + x|g) + (`my z`|g)", ["Intercept", "x", "my z"], [(0, 2), (1,)]),
        ("(k * log(x)|g)", ["Intercept", "k[T.v]", "log(x)", "k[T.v]:log(x)"], [(0, 1, 2, 3)]),
        ("(0 + arm|g)", ["arm[control]", "arm[drug]"], [(0, 1)]),
        ("(0 + age|g)", ["age"], [(0,)]),
        ("(1|g) + (0 + k||g)", ["Intercept", "k[u]", "k[v]"], [(0,), (1,), (2,)]),
        ("(0 + I((x > 2) | (x < 1))|g)", ["I((x > 2) | (x < 1))"], [(0,)]),
    ],
)
def test_a_term_has_lme4s_effects_and_survives_saving(right, names, parts):
    _, _, (group,) = learn(right)
    assert (group.name, group.terms.names, list(group.parts)) == ("g", names, parts)
    assert group.levels == [str(level) for level in range(1, 13)]
    assert read_groups(json.loads(json.dumps(write_groups(group)))) == group


def test_population_terms_survive_saving():
    terms = learn("h * poly(x, 2) + arm:C(g)")[0].population
    assert terms.empty
    assert read_population(json.loads(json.dumps(write_population(terms)))) == terms


def test_nested_and_reordered_factors():
    _, frame, groups = learn("(1|arm/g/k) + (0 + x|g:arm)")
    assert [(g.name, len(g.levels)) for g in groups] == [("arm", 2), ("arm:g", 12), ("arm:g:k", 24)]
    assert groups[1].levels[5:8] == ["control:6", "drug:7", "drug:8"]
    assert groups[1].codes(frame).tolist() == (ROW // 10).tolist()
    np.testing.assert_array_equal(groups[1].terms.matrix(frame), np.c_[np.ones(120), DATA["x"]])


@given(st.lists(st.tuples(*[st.text(':"a', max_size=3)] * 2), unique=True))
def test_no_two_combinations_share_a_label(pairs):
    assert len(set(map(level_label, pairs))) == len(pairs)


@pytest.mark.parametrize(
    ("ids", "levels", "again"),
    [
        ([10.0, 7.0], ["7", "10"], ["10", "7"]),
        (["10", "7"], ["7", "10"], [10.0, 7.0]),
        (["010", "007"], ["007", "010"], [10, 7]),
        ([10**19 + 1, 10**19], [str(10**19), str(10**19 + 1)], [str(10**19 + 1), str(10**19)]),
        ([10**20 + 1, 10**20], [str(10**20), str(10**20 + 1)], [str(10**20 + 1), str(10**20)]),
        (["ab", "AB"], ["AB", "ab"], pd.Categorical(["ab", "AB"])),
        ([1.5, 0.5], ["0.5", "1.5"], ["1.5", "0.5"]),
        (
            list(pd.to_datetime(["2020-02-01", "2020-01-01"])),
            ["2020-01-01", "2020-02-01"],
            [datetime.date(2020, 2, 1), "2020-01-01"],
        ),
    ],
)
def test_ids_match_by_value(ids, levels, again):
    design, _, (group,) = learn("(1|id)", {"y": np.arange(6.0), "id": ids * 3})
    assert group.levels == levels
    assert group.codes(design.conform({"id": again})).tolist() == [1, 0]


@pytest.mark.parametrize(
    "ids",
    [["Oslo", "OSLO"], ["Site 3", "site 3"], ["St Mary", "St mary"], ["a1", "a1 "], ["7", " 7"]],
)
def test_one_id_typed_in_two_ways_is_refused(ids):
    with pytest.raises(sr.DataError, match=r"\(row \d\), which differ only in case or spaces"):
        learn("(1|id)", {"y": np.arange(6.0), "id": [*ids, "Bergen"] * 2})
    design, _, _ = learn("(1|id)", {"y": np.arange(4.0), "id": [ids[0], "Bergen"] * 2})
    with pytest.raises(sr.DataError, match=f"differs from the fitted {ids[0]!r}"):
        design.conform({"id": ids})


@pytest.mark.parametrize("ids", [["a3Fx", "a3fx"], ["abc", "ABC", "aBc", "abC", "AbC"]])
def test_case_tells_codes_apart(ids):
    _, _, (group,) = learn("(1|id)", {"y": np.arange(2.0 * len(ids)), "id": ids * 2})
    assert group.levels == sorted(ids)


def test_unseen_levels_keep_their_names_and_gaps_stay_gaps():
    design, _, (g, both) = learn("(1|g/k)")
    new = design.conform({"g": [7.0, 99, None, 99, 7], "k": ["u", "u", "u", "a:b", None]})
    assert g.codes(new).tolist() == [6, -1, -1, -1, 6]
    assert g.labels(new).tolist() == ["7", "99", None, "99", "7"]
    assert both.codes(new).tolist() == [12, -1, -1, -1, -1]
    assert both.labels(new).tolist() == ["7:u", "99:u", None, '99:"a:b"', None]
    assert new["g"].isna().tolist() == [False, False, True, False, False]
    assert both.codes(new.iloc[:0]).tolist() == []


def test_grouping_columns_are_needed_only_when_asked_for():
    design, _, _ = learn("x + (`my z`|g) + (1|pupil)")
    assert (design.predictors, design.grouping_columns) == (["x", "my z"], ["g", "pupil"])
    assert list(design.conform(DATA, groups=False)) == ["x", "my z"]
    assert list(design.typical_rows({"x": [1, 2]})) == ["x", "my z"]
    assert design.typical_rows({"x": [1, 2], "g": 3})["g"].tolist() == ["3", "3"]
    with pytest.raises(sr.FormulaError, match="no column 'g'"):
        design.conform(DATA.drop(columns="g"))


def test_a_grouping_column_may_be_a_predictor():
    design, _, (group,) = learn("g + (1|g)")
    new = design.conform({"g": ["12", "13"]}, groups=False)
    assert design.population.matrix(new).tolist() == [[1, 12], [1, 13]]
    assert (group.codes(new).tolist(), group.labels(new).tolist()) == ([11, -1], ["12", "13"])


@pytest.mark.parametrize("right", [". + (1|id)", "(1|id) + . - id"])
def test_the_dot_leaves_out_groups_and_standard_errors(right):
    data = DATA[["y", "x", "age"]].assign(id=[f"n{i}" for i in ROW])
    assert learn(right, data, se="age")[0].population.names == ["Intercept", "x"]


def test_a_level_whose_rows_are_all_dropped_is_unseen():
    design, _, (group,) = learn("(1|g)", DATA.assign(w=(DATA["g"] > 1) * 1), weights="w")
    assert group.codes(design.conform({"g": [1, 2]})).tolist() == [-1, 0]


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("x + 1|g", "need brackets"),
        ("x * (1|g)", "added on its own"),
        ("(1|g):x", "added on its own"),
        ("(1|h|g)", "has one bar"),
        ("x - (1|g)", "cannot be subtracted"),
        ("(|g)", "A term is missing"),
        ("(1|g", "Cannot read"),
        ("(0|g)", "neither an intercept nor a slope"),
        ("(g|1)", "After a bar come grouping columns"),
        ("(1|log(g))", "Compute it as a column"),
        ("0 + (1|g)", "need an intercept"),
        ("(1|g) + (x|g)", "(1|g) + (0 + x|g)"),
        ("(1|g:k) + (1|k:g)", "an intercept twice"),
        ("(x|g) + (0 + x|g)", "the effect 'x' twice"),
        ("(1|g) + (0 + k|g)", "same effect twice"),
        ("(0 + x:k|g) + (0 + k:x|g)", "same effect twice"),
        ("(1|one)", "has one level"),
        ("(age|g)", "'age' is constant within every level of 'g'"),
        ("(arm||g)", "'arm[T.drug]' is constant within"),
        ("(0 + arm + age|g)", "'age' is constant within"),
        ("(0 + I(x < 0)|g)", "zero in every row"),
        ("x + (pupil|x)", "'x' is continuous"),
        ("(pupil|k)", "30 effects, and the limit is 20"),
        ("(1|g/arm)", "'g' and 'g:arm' split the rows into the same groups"),
        ("(1|y)", "also among the predictors"),
        ("(y|g)", "also among the predictors"),
        ("(x/`my z`|g)", "For a ratio"),
        ("(1|long)", "too long for a float"),
    ],
)
def test_a_mistaken_term_says_why(right, message):
    with pytest.raises((sr.FormulaError, sr.DataError), match=re.escape(message)):
        learn(right, DATA.assign(one="a", long=DATA["g"] * 1e19))


def test_the_limit_on_all_effects():
    ids = np.arange(40_000) // 2
    data = {"y": ids * 1.0, "g": ids, "h": np.arange(40_000) % 11}
    with pytest.raises(sr.DataError, match="220,000 group-level effects"):
        learn("(C(h)|g)", data)


@pytest.mark.parametrize("function", [sr.vif, sr.least_squares])
@pytest.mark.parametrize("term", ["(1|g)", "s(age)"])
def test_classical_references_refuse_shrunken_terms(function, term):
    with pytest.raises(sr.FormulaError, match="no meaning"):
        function(f"y ~ x + {term}", DATA)


def test_standard_errors_are_precisions():
    design, frame, _ = learn("center(x)", se="age")
    precision = 1 / DATA["age"] ** 2
    np.testing.assert_allclose(design.rows(frame).precision, precision)
    assert design.columns["x"].typical == pytest.approx(np.average(DATA["x"], weights=precision))
    assert list(design.conform(DATA)) == ["x"]
    assert design.rows(design.conform({"x": 1, "age": 2}, noise=True), False).precision == [0.25]
    with pytest.raises(sr.DataError, match="standard errors in 'age' must be above zero"):
        design.conform({"x": 1, "age": 0}, noise=True)
    with pytest.raises(sr.DataError, match="standard errors in 'my z' must be above zero"):
        learn("x", se="my z")
    with pytest.raises(sr.ArgumentError, match="cannot be combined"):
        Roles(weights="g", se="age")


def test_a_neighbour_in_wide_letters_is_no_other_area():
    data = {"y": np.arange(12.0) ** 2, "area": ["North", "South", "East"] * 4}
    pairs = sr.Neighbours([("North", "South"), ("Ｎｏｒｔｈ", "East")])
    with pytest.raises(sr.DataError, match="has the level 'North'"):
        sr.fit("y ~ (1|area)", data, structure={"area": pairs})
