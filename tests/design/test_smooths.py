"""Smooths: their columns against SciPy's splines, their invariances, and what is refused."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline, make_smoothing_spline

import stanreg as sr
from stanreg._design.bases.bulk import shares_of
from stanreg._design.learn import learn_design
from stanreg._design.table.roles import Roles
from stanreg._storage.terms import read_smooth, write_smooth

rng = np.random.default_rng(2)
ROW = np.arange(90)
DATA = pd.DataFrame(
    {
        "y": rng.normal(size=90),
        "x": rng.gamma(2, size=90),
        "größe z": rng.normal(size=90),
        "g": np.array(list("abc"))[ROW % 3],
        "k": ROW % 3,
        "flag": ROW % 2 == 0,
        "few": ROW % 5,
        "many": ROW % 21,
        "w": rng.integers(1, 5, size=90),
    }
).assign(months=lambda data: 12 * data["x"] + 3)
SHAPES = {
    "plain": DATA["x"],
    "skewed": np.exp(8 * DATA["größe z"]),
    "skewed left": -np.exp(8 * DATA["größe z"]),
    "clustered": ROW % 3 + 1e-9 * DATA["x"],
}


def learn(right, data=DATA, **roles):
    design, frame, _ = learn_design(f"y ~ {right}", data, Roles(**roles))
    return design, frame, design.blocks["mu"][1]


def test_a_knot_at_every_value_gives_scipys_smoothing_spline():
    data = DATA.iloc[:30].sort_values("x")
    x, y, w = (data[name].to_numpy(float) for name in "xyw")
    design, _, smooth = learn("s(x, k=30)", data, weights="w")

    def columns(at):
        return np.c_[np.ones(len(at)), smooth.matrix(design.conform({"x": at}))]

    X = columns(x)
    # Simpson's rule is exact for the square of a second derivative that is linear between knots.
    first = CubicSpline(x, X[:, 2], bc_type="natural")(x, 2)
    roughness = np.diff(x) @ (first[:-1] ** 2 + first[:-1] * first[1:] + first[1:] ** 2) / 3
    penalty = 0.3 * roughness * np.diag([0, 0] + [1] * 28)
    coefficients = np.linalg.solve(X.T @ (w[:, None] * X) + penalty, X.T @ (w * y))
    expected = make_smoothing_spline(x, y, w, lam=0.3)
    grid = np.linspace(x[0] - 3, x[-1] + 3, 200)
    inside = np.clip(grid, x[0], x[-1])
    continued = expected(inside) + (grid - inside) * expected(inside, 1)
    np.testing.assert_allclose(columns(grid) @ coefficients, continued, atol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_covariance_is_the_cubic_kernel_without_its_line(shape):
    """With a knot at every value, the wiggles have the generalised covariance |x - x'|**3."""
    x = np.asarray(SHAPES[shape])
    _, frame, smooth = learn("s(x, k=90)", DATA.assign(x=x))
    Z = smooth.matrix(frame)[:, 1:]
    Q = np.linalg.qr(np.c_[np.ones(90), x - x.mean()]).Q
    residual = np.eye(90) - Q @ Q.T
    kernel = residual @ np.abs(x[:, None] - x) ** 3 @ residual
    Z = residual @ Z  # under a long tail, it was the line of the bulk that was taken out
    np.testing.assert_allclose(
        90 * Z @ Z.T / np.sum(Z**2), 90 * kernel / np.trace(kernel), atol=1e-6
    )


def in_bulk(x, rows):
    weights = DATA["w"].to_numpy(float) * (rows := np.asarray(rows))
    if (shares := shares_of(x.to_numpy()[rows], weights[rows])) is not None:
        weights[rows] *= shares
    return weights / weights.sum()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("by", [False, True])
def test_columns_are_centred_orthogonal_to_the_line_and_scaled(shape, by):
    data = DATA.assign(x=SHAPES[shape])
    _, frame, smooth = learn("s(x, by=flag)" if by else "s(x)", data, weights="w")
    X = smooth.matrix(frame)
    levels = [~DATA["flag"], DATA["flag"]] if by else [ROW >= 0]
    for rows, line, wiggles in zip(
        levels, range(smooth.n_lines), smooth.penalised.values(), strict=True
    ):
        shares = in_bulk(data["x"], rows)
        assert len(wiggles) == (8 if by else 18)
        assert not X[~rows][:, [line, *wiggles]].any()
        # A level's curve has mean zero over all rows, as if each were of that level.
        everywhere = smooth.matrix(frame.assign(flag=float(DATA["flag"][rows].iloc[0])))
        size = np.abs(everywhere).max()
        np.testing.assert_allclose(in_bulk(data["x"], ROW >= 0) @ everywhere, 0, atol=1e-10 * size)
        own = X - shares @ X
        np.testing.assert_allclose((shares * own[:, line]) @ own[:, wiggles], 0, atol=1e-10)
        assert shares @ own[:, line] ** 2 == pytest.approx(1)
        assert np.sum(shares @ own[:, wiggles] ** 2) == pytest.approx(1)


@given(st.floats(-1e4, 1e4), st.integers(-100, 100))
def test_the_origin_and_unit_of_x_change_nothing(shift, power):
    _, frame, smooth = learn("s(x)")
    _, moved, other = learn("s(x)", DATA.assign(x=(DATA["x"] + shift) * 10.0**power))
    np.testing.assert_allclose(other.matrix(moved), smooth.matrix(frame), atol=1e-8)


def test_a_weight_repeats_its_row():
    _, frame, smooth = learn("s(x, by=g)", weights="w")
    repeated = learn("s(x, by=g)", DATA.loc[DATA.index.repeat(DATA["w"])])[2]
    np.testing.assert_allclose(repeated.matrix(frame), smooth.matrix(frame), atol=1e-10)


G = ["g[T.b]", "g[T.c]"]


@pytest.mark.parametrize(
    ("right", "name", "slopes", "lines", "width"),
    [
        ("s(x)", "s(x)", [], 1, 19),
        ("s(log(x), k=3) + x", "s(log(x))", ["x"], 1, 2),
        ("s(`größe z`, k=5) + (1|g)", "s(`größe z`)", [], 1, 4),
        ("s(few)", "s(few)", [], 1, 4),
        ("x + s(x)", "s(x)", ["x"], 0, 18),
        ("months + s(x)", "s(x)", ["months"], 0, 18),
        ("s(x, by=g)", "s(x):g", G, 3, 27),
        ("0 + s(x, by=g)", "s(x):g", ["g[a]", "g[b]", "g[c]"], 3, 27),
        ("C(g) + s(x, by=g)", "s(x):g", ["C(g)[T.b]", "C(g)[T.c]"], 3, 27),
        ("s(x, by=C(k), k=4)", "s(x):C(k)", ["C(k)[T.1]", "C(k)[T.2]"], 3, 9),
        ("s(x, by=flag)", "s(x):flag", ["flag"], 2, 18),
        ("g * x + s(x, by=g)", "s(x):g", [*G, "x", "g[T.b]:x", "g[T.c]:x"], 0, 24),
    ],
)
def test_a_smooth_has_its_columns_in_any_batch_and_after_saving(right, name, slopes, lines, width):
    design, frame, smooth = learn(right)
    assert (smooth.name, design.population.slopes) == (name, slopes)
    assert (smooth.n_lines, len(set(smooth.names))) == (lines, width)
    assert np.concatenate([range(smooth.n_lines), *smooth.penalised.values()]).tolist() == [
        *range(width)
    ]
    again = read_smooth(json.loads(json.dumps(write_smooth(smooth))))
    assert again == smooth
    row = again.matrix(design.conform(DATA.iloc[[7]]))
    np.testing.assert_allclose(row, smooth.matrix(frame)[[7]], atol=1e-12)
    assert smooth.matrix(design.typical_rows({})).shape == (1, width)


def test_each_level_has_its_own_sd():
    assert list(learn("s(x, by=g)")[2].penalised) == ["s(x):g[a]", "s(x):g[b]", "s(x):g[c]"]
    assert list(learn("s(x)")[2].penalised) == ["s(x)"]


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("s(x, w, x)", "s(x, z)"),
        ("s(g)", "(1|g)"),
        ("s(poly(x, 2))", "Write s(x)"),
        ("s(x, bs='cr')", "no setting bs"),
        ("s(x, k=2)", "from 3 to 200"),
        ("s(x, k=201)", "from 3 to 200"),
        ("s(x, k=4.5)", "from 3 to 200"),
        ("s(few, k=6)", "k=5 or less"),
        ("s(k)", "at least 4 different values"),
        ("s(x, by='g')", "without quotes"),
        ("s(x, by=k)", "s(x, by=C(k))"),
        ("s(x, by=C(many))", "21 levels"),
        ("k + s(x, by=C(k))", "Write C(k) in its place"),
        ("s(x):g", "s(x, by=g)"),
        ("log(s(x))", "s(log(x))"),
        ("(s(x)|g)", "s(x) + (x|g)"),
        ("x + s(x, by=g)", "g * x + s(x, by=g)"),
        ("s(x) + s(x, by=g)", "both hold a line"),
        ("s(x, by=g) + s(x)", "both hold a line"),
        ("s(x) + s(months)", "both hold a line"),
        ("s(x) + s(x, k=5)", "s(x) twice"),
        ("s(log(y))", "also among the predictors"),
        ("0 + s(x)", "need an intercept"),
    ],
)
def test_a_mistaken_smooth_says_what_to_write(right, message):
    with pytest.raises((sr.FormulaError, sr.DataError), match=re.escape(message)):
        learn(right)
