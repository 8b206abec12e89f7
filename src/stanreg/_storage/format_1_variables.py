"""A variable from format 1 to format 2, dictionary to dictionary."""

import ast
import json
from typing import Any

import numpy as np

from stanreg._design.bases.splines import Matrix, knot_values
from stanreg._design.formula import expression
from stanreg._design.terms.variable import named_contrasts
from stanreg._storage.variables import write_contrasts
from stanreg._types import Array, Json

# Format 1 left some settings in the source alone. Their positions there, and their defaults:
_FORMAT_1_SETTINGS: dict[str, dict[str, tuple[int, Any]]] = {
    "poly": {"degree": (0, 1), "raw": (1, False)},
    "bs": {"degree": (2, 3), "include_intercept": (3, False), "extrapolation": (6, "raise")},
    "cr": {"extrapolation": (6, "extend")},
}


def variable_from_format_1(old: Json) -> Json:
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
        "contrasts": write_contrasts(named_contrasts(name, tree, levels)) if levels else None,
    }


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
