import ast
import json
from pathlib import Path

import formulaic
import h5netcdf
import numpy as np
import pandas as pd
import pytest
from formulaic.transforms import TRANSFORMS

import stanreg as sr
from stanreg._design.formula.expression import canonical
from stanreg._design.terms.variable import Variable
from stanreg._storage.format_1_variables import variable_from_format_1
from stanreg._storage.variables import read_variable, write_variable

REFERENCE = Path(__file__).parents[1] / "reference"
FORMAT_1 = sorted([*REFERENCE.glob("format_1/*.nc"), *REFERENCE.glob("format_1_*.nc")])
DATA = pd.DataFrame({"x": np.linspace(0.5, 4, 12) ** 2, "g": pd.Categorical(list("abc") * 4)})
TERMS = [
    "log(x)",
    "I(scale(x) * center(log(x)))",
    "poly(scale(x), 3)",
    "poly(x, 2, raw=True)",
    "bs(x, df=5, degree=2, include_intercept=True, extrapolation='clip')",
    "cr(x, df=3, constraints='center', cyclic=True)",
    "C(g, contr.treatment('b'))",
    "C(g, contr.helmert)",
]


def learn(term):
    return Variable.learn(*canonical(term, DATA.columns), DATA)


def saved_design(path):
    with h5netcdf.File(path) as file:
        return json.loads(file.attrs["stanreg"])["model"]["design"]


def rows_within(columns):
    def spread(column):
        if column["text"]:
            return pd.Categorical(np.resize(column["span"], 24))
        return (
            np.resize(column["span"], 24)
            if column["discrete"]
            else np.linspace(*column["span"], 24)
        )

    return pd.DataFrame({name: spread(column) for name, column in columns.items()})


def formulaics_values(old, frame):
    """The saved source, run by Python, with formulaic's transforms on their saved state."""
    tree = ast.parse(old["source"], mode="eval")
    states = []
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        if text := old["state"].get(f"{call.func.id} at {call.col_offset}"):
            state = json.loads(
                text, object_hook=lambda d: {int(k) if k.isdigit() else k: d[k] for k in d}
            )
            if state.get("constraints"):
                state["constraints"] = np.array(state["constraints"])
            call.keywords.append(ast.keyword("_state", ast.Name(f"states[{len(states)}]")))
            states.append(state)
    names = TRANSFORMS | {"Q": lambda name: frame[name].to_numpy(), "states": states}
    value = eval(ast.unparse(tree), names)
    return np.column_stack(list(value.values())) if isinstance(value, dict) else np.asarray(value)


@pytest.mark.parametrize("term", TERMS)
def test_a_factor_comes_back_from_json(term):
    factor = learn(term)
    assert read_variable(json.loads(json.dumps(write_variable(factor)))) == factor


@pytest.mark.parametrize("term", TERMS)
def test_reading_fills_in_nothing(term):
    saved = write_variable(learn(term))
    for record in filter(None, [saved, saved["contrasts"], *saved["transforms"]]):
        for key in list(record):
            value = record.pop(key)
            with pytest.raises(ValueError, match=f"lacks '{key}'"):
                read_variable(saved)
            record[key] = value


@pytest.mark.parametrize("source", ["log(Q('x'))", "bs(Q('x'))", "scale(scale(Q('x')))"])
def test_records_must_suit_the_source(source):
    with pytest.raises(ValueError, match="record"):
        read_variable(write_variable(learn("scale(x)")) | {"source": source})


@pytest.mark.parametrize("path", FORMAT_1, ids=lambda path: path.stem)
def test_every_format_1_factor_keeps_its_labels_and_values(path):
    design = saved_design(path)
    frame = rows_within(design["columns"])
    for old in filter(None, [design["outcome"], design["offset"], *design["factors"]]):
        new = variable_from_format_1(old)
        factor = read_variable(json.loads(json.dumps(new)))
        assert write_variable(factor) == new
        assert (factor.levels, factor.basis) == (old["levels"], old["basis"])
        if old["levels"]:
            levels = pd.DataFrame({factor.columns[0]: pd.Categorical(old["levels"], old["levels"])})
            expected = formulaic.model_matrix(old["name"], levels).iloc[:, 1:]
            assert factor.labels(True) == list(expected.columns)
            np.testing.assert_allclose(factor.encode(levels, True), expected, atol=1e-12)
        else:
            expected = formulaics_values(old, frame)
            np.testing.assert_allclose(factor.values(frame), expected, atol=1e-12)


@pytest.mark.parametrize("settings", ["df=1", "df=2", "df=1, constraints='center'", "df=3"])
def test_format_1_cyclic_curves_with_few_knots_keep_their_values(settings):
    state = {}
    source = f"cr(Q('x'), {settings}, cyclic=True)"
    eval(f"{source[:-1]}, _state=state)", TRANSFORMS | {"Q": DATA.get, "state": state})
    old = saved_design(REFERENCE / "format_1" / "cr_settings.nc")["factors"][0]
    old |= {"source": source, "state": {"cr at 0": json.dumps(state, default=np.ndarray.tolist)}}
    new = json.loads(json.dumps(variable_from_format_1(old)))
    beyond_both_ends = pd.DataFrame({"x": np.linspace(-20, 40, 200)})
    np.testing.assert_allclose(
        read_variable(new).values(beyond_both_ends),
        formulaics_values(old, beyond_both_ends),
        atol=1e-12,
    )
    assert write_variable(read_variable(new)) == new


@pytest.mark.parametrize("name", ["scale", "center", "poly", "bs_settings", "cr_settings"])
def test_format_1_without_its_state_is_refused(name):
    old = saved_design(REFERENCE / "format_1" / f"{name}.nc")["factors"][0]
    for state in ({}, dict.fromkeys(old["state"], "{}")):
        with pytest.raises(ValueError, match=r"saved state of .* lacks"):
            variable_from_format_1(old | {"state": state})


@pytest.mark.parametrize(
    "source",
    [
        "open({!r}, 'w')",
        "I(Q('x').to_csv({!r}))",
        "log(Q('x') + __import__('pathlib').Path({!r}).touch())",
        "poly(Q('x'), open({!r}, 'w'), True)",
        "C(Q('g'), contr.treatment(open({!r}, 'w')))",
    ],
)
def test_a_forged_source_runs_no_code(source, tmp_path):
    source = source.format(str(tmp_path / "made"))
    levels = ["a", "b", "c"] if source.startswith("C") else None
    old = {"name": "x", "source": source, "state": {"poly at 0": "{}"}, "levels": levels}
    with pytest.raises(sr.FormulaError):
        read_variable(variable_from_format_1(old)).values(DATA)
    assert not list(tmp_path.iterdir())
