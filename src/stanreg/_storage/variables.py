"""A variable as JSON. Every setting is written out, so reading fills in no default."""

import ast
from typing import Any

from stanreg._design.bases.contrasts import CONTRASTS, Contrasts
from stanreg._design.bases.splines import EXTRAPOLATIONS, BSpline, CubicSpline, PeriodicCubic
from stanreg._design.bases.transforms import OrthogonalPolynomial, RawPolynomial, Scaling
from stanreg._design.formula import expression
from stanreg._design.formula.expression import Transform
from stanreg._design.table.calendar import Calendar, Calendars
from stanreg._design.terms.variable import Variable
from stanreg._types import Json


def write_variable(variable: Variable) -> Json:
    return {
        "name": variable.name,
        "source": variable.source,
        "transforms": [_write_transform(transform) for transform in variable.transforms],
        "levels": None if variable.levels is None else list(variable.levels),
        "contrasts": None if variable.contrasts is None else write_contrasts(variable.contrasts),
    } | write_calendars(variable.calendars)


def write_calendars(calendars: Calendars) -> Json:
    """The entry is there only if there are dates."""
    return {"origins": {n: each.origin for n, each in calendars.items()}} if calendars else {}


def read_calendars(saved: Json) -> Calendars:
    return {name: Calendar(origin) for name, origin in saved.get("origins", {}).items()}


def read_variable(saved: Json) -> Variable:
    """Raises ValueError if anything is missing, or if the records do not suit the source."""
    try:
        calls = expression.transform_calls(expression.parse(saved["source"]))
        if len(calls) != len(saved["transforms"]):
            raise ValueError(f"{saved['name']} does not have one record for each transform")
        levels, contrasts = saved["levels"], saved["contrasts"]
        return Variable(
            name=saved["name"],
            source=saved["source"],
            transforms=tuple(map(_read_transform, calls, saved["transforms"])),
            levels=None if levels is None else list(levels),
            contrasts=None if contrasts is None else _read_contrasts(contrasts, levels or []),
            calendars=read_calendars(saved),
        )
    except KeyError as missing:
        raise ValueError(f"a saved variable lacks {missing}") from None


def write_contrasts(contrasts: Contrasts) -> Json:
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
