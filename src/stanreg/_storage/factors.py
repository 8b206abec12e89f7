"""A factor as JSON. Every setting is written out, so reading fills in no default."""

import ast
import json
from typing import Any

import numpy as np

from stanreg._design import expression
from stanreg._design.contrasts import CONTRASTS, Contrasts
from stanreg._design.expression import Transform
from stanreg._design.factor import Factor, named_contrasts
from stanreg._design.splines import (
    EXTRAPOLATIONS,
    BSpline,
    CubicSpline,
    Matrix,
    PeriodicCubic,
    knot_values,
)
from stanreg._design.transforms import OrthogonalPolynomial, RawPolynomial, Scaling
from stanreg._types import Array, Json

# Format 1 left some settings in the source alone. Their positions there, and their defaults:
_FORMAT_1_SETTINGS: dict[str, dict[str, tuple[int, Any]]] = {
    "poly": {"degree": (0, 1), "raw": (1, False)},
    "bs": {"degree": (2, 3), "include_intercept": (3, False), "extrapolation": (6, "raise")},
    "cr": {"extrapolation": (6, "extend")},
}


def write_factor(factor: Factor) -> Json:
    return {
        "name": factor.name,
        "source": factor.source,
        "transforms": [_write_transform(transform) for transform in factor.transforms],
        "levels": None if factor.levels is None else list(factor.levels),
        "contrasts": None if factor.contrasts is None else _write_contrasts(factor.contrasts),
    }


def read_factor(saved: Json) -> Factor:
    """Raises ValueError if anything is missing, or if the records do not suit the source."""
    try:
        calls = expression.transform_calls(expression.parse(saved["source"]))
        if len(calls) != len(saved["transforms"]):
            raise ValueError(f"{saved['name']} does not have one record for each transform")
        levels, contrasts = saved["levels"], saved["contrasts"]
        return Factor(
            name=saved["name"],
            source=saved["source"],
            transforms=tuple(map(_read_transform, calls, saved["transforms"])),
            levels=None if levels is None else list(levels),
            contrasts=None if contrasts is None else _read_contrasts(contrasts, levels or []),
        )
    except KeyError as missing:
        raise ValueError(f"a saved factor lacks {missing}") from None


def factor_from_format_1(old: Json) -> Json:
    """Format 1 held formulaic's state for each transform, as JSON text, by place in the source."""
    try:
        name, levels, tree = old["name"], old["levels"], expression.parse(old["source"])
        transforms = [
            _transform_from_format_1(call, old["state"])
            for call in expression.transform_calls(tree)
        ]
    except KeyError as missing:
        raise ValueError(f"the saved state of {old.get('name')} lacks {missing}") from None
    return {
        "name": name,
        "source": old["source"],
        "transforms": transforms,
        "levels": levels,
        "contrasts": _write_contrasts(named_contrasts(name, tree, levels)) if levels else None,
    }


def _write_contrasts(contrasts: Contrasts) -> Json:
    return {"kind": contrasts.kind, "reference": contrasts.reference}


def _read_contrasts(saved: Json, levels: list[str]) -> Contrasts:
    kind, reference = saved["kind"], saved["reference"]
    if kind not in CONTRASTS or (kind == "treatment" and reference not in levels):
        raise ValueError(f"the contrasts {saved} do not suit their levels")
    return Contrasts(kind, reference)


def _write_transform(transform: Transform) -> Json:
    match transform:
        case Scaling():
            return {"kind": "scaling", "center": transform.center, "scale": transform.scale}
        case RawPolynomial():
            return {"kind": "raw_polynomial", "degree": transform.degree}
        case OrthogonalPolynomial():
            return {
                "kind": "orthogonal_polynomial",
                "centers": list(transform.centers),
                "squared_norms": list(transform.squared_norms),
            }
        case BSpline():
            return {
                "kind": "b_spline",
                "knots": list(transform.knots),
                "extrapolation": transform.extrapolation,
                "degree": transform.degree,
                "include_intercept": transform.include_intercept,
            }
        case CubicSpline():
            return {
                "kind": "cubic_spline",
                "knots": list(transform.knots),
                "extrapolation": transform.extrapolation,
                "cyclic": transform.cyclic,
                "knot_values": [list(row) for row in transform.knot_values],
            }
        case PeriodicCubic():
            return {
                "kind": "periodic_cubic",
                "knots": list(transform.knots),
                "extrapolation": transform.extrapolation,
                "knot_values": [list(row) for row in transform.knot_values],
                "knot_curvatures": [list(row) for row in transform.knot_curvatures],
            }


def _read_transform(call: ast.Call, saved: Json) -> Transform:
    match ast.unparse(call.func), saved["kind"]:
        case "scale" | "center", "scaling":
            return Scaling(center=float(saved["center"]), scale=float(saved["scale"]))
        case "poly", "raw_polynomial":
            return RawPolynomial(degree=int(saved["degree"]))
        case "poly", "orthogonal_polynomial":
            return OrthogonalPolynomial(
                centers=_floats(saved["centers"]), squared_norms=_floats(saved["squared_norms"])
            )
        case "bs", "b_spline" if saved["extrapolation"] in EXTRAPOLATIONS:
            return BSpline(
                knots=_floats(saved["knots"]),
                extrapolation=saved["extrapolation"],
                degree=int(saved["degree"]),
                include_intercept=bool(saved["include_intercept"]),
            )
        case "cr", "cubic_spline" if saved["extrapolation"] in EXTRAPOLATIONS:
            return CubicSpline(
                knots=_floats(saved["knots"]),
                extrapolation=saved["extrapolation"],
                cyclic=bool(saved["cyclic"]),
                knot_values=tuple(map(_floats, saved["knot_values"])),
            )
        case "cr", "periodic_cubic" if saved["extrapolation"] in EXTRAPOLATIONS:
            return PeriodicCubic(
                knots=_floats(saved["knots"]),
                extrapolation=saved["extrapolation"],
                knot_values=tuple(map(_floats, saved["knot_values"])),
                knot_curvatures=tuple(map(_floats, saved["knot_curvatures"])),
            )
    raise ValueError(f"the record of {expression.shown(call)} does not suit it")


def _floats(values: list[Any]) -> tuple[float, ...]:
    return tuple(map(float, values))


def _format_1_curvatures(knots: list[float], values: Matrix) -> Array:
    """The second derivatives at the knots of a format-1 cyclic `cr` of one or two intervals.

    There a knot's two neighbours are the same knot, and formulaic counted it once. So its curves
    were not periodic splines, and a fit's coefficients belong to those curves.
    """
    widths, free = np.diff(knots), np.array(values)[:-1]
    of_curvatures = np.full((len(widths), len(widths)), widths[0] / 6)
    of_values = np.full_like(of_curvatures, 1 / widths[0])
    if len(widths) == 2:
        np.fill_diagonal(of_curvatures, widths.sum() / 3)
        np.fill_diagonal(of_values, -np.sum(1 / widths))
    curvatures = np.linalg.solve(of_curvatures, of_values @ free)
    return np.vstack([curvatures, curvatures[0]])


def _transform_from_format_1(call: ast.Call, states: dict[str, str]) -> Json:
    called = ast.unparse(call.func)
    state = json.loads(states[f"{called} at {call.col_offset}"])
    positional, named = expression.literal_arguments(call, skip=1)
    settings = {
        name: positional[place] if place < len(positional) else named.get(name, default)
        for name, (place, default) in _FORMAT_1_SETTINGS.get(called, {}).items()
    }
    if called in ("scale", "center"):
        return {
            "kind": "scaling",
            "center": 0.0 if state["center"] is None else np.asarray(state["center"], float).item(),
            "scale": 1.0 if state["scale"] is None else np.asarray(state["scale"], float).item(),
        }
    if called == "poly" and settings["raw"]:
        return {"kind": "raw_polynomial", "degree": settings["degree"]}
    if called == "poly":
        return {
            "kind": "orthogonal_polynomial",
            "centers": [state["alpha"][str(k)] for k in range(settings["degree"])],
            "squared_norms": [state["norms2"][str(k)] for k in range(settings["degree"] + 1)],
        }
    knots = state["knots"]
    if called == "bs":
        degree = settings["degree"]  # each bound was repeated this many more times
        return {
            "kind": "b_spline",
            "knots": knots[degree : len(knots) - degree],
            "extrapolation": settings["extrapolation"],
            "degree": degree,
            "include_intercept": bool(settings["include_intercept"]),
        }
    cyclic = bool(state["cyclic"])
    values = knot_values(len(knots), cyclic, state["constraints"])
    if cyclic and len(knots) <= 3:
        return {
            "kind": "periodic_cubic",
            "knots": knots,
            "extrapolation": settings["extrapolation"],
            "knot_values": [list(row) for row in values],
            "knot_curvatures": _format_1_curvatures(knots, values).tolist(),
        }
    return {
        "kind": "cubic_spline",
        "knots": knots,
        "extrapolation": settings["extrapolation"],
        "cyclic": cyclic,
        "knot_values": [list(row) for row in values],
    }
