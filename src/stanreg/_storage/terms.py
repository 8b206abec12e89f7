"""The design's blocks as JSON. Everything learned is written out, so reading learns nothing."""

from stanreg._design.bases.penalised_spline import PenalisedSpline
from stanreg._design.terms.groups import GroupTerms
from stanreg._design.terms.population import Population
from stanreg._design.terms.smooth import Smooth
from stanreg._storage.variables import read_variable, write_variable
from stanreg._types import Json


def write_population(terms: Population) -> Json:
    return {
        "intercept": terms.intercept,
        "factors": [write_variable(variable) for variable in terms.variables],
        "products": [
            [{"factor": variable, "drops_a_level": reduced} for variable, reduced in product]
            for product in terms.products
        ],
        "empty": terms.empty,
        "targets": list(terms.targets),
    }


def read_population(saved: Json) -> Population:
    products = tuple(
        tuple((part["factor"], part["drops_a_level"]) for part in product)
        for product in saved["products"]
    )
    variables = tuple(read_variable(variable) for variable in saved["factors"])
    return Population(
        saved["intercept"], variables, products, saved["empty"], tuple(saved["targets"])
    )


def write_groups(groups: GroupTerms) -> Json:
    return {
        "name": groups.name,
        "by": list(groups.by),
        "levels": list(groups.levels),
        "terms": write_population(groups.terms),
        "parts": [list(part) for part in groups.parts],
    }


def read_groups(saved: Json) -> GroupTerms:
    return GroupTerms(
        name=saved["name"],
        by=tuple(saved["by"]),
        levels=list(saved["levels"]),
        terms=read_population(saved["terms"]),
        parts=tuple(map(tuple, saved["parts"])),
    )


def write_smooth(smooth: Smooth) -> Json:
    return {
        "name": smooth.name,
        "variable": write_variable(smooth.variable),
        "by": None if smooth.by is None else write_variable(smooth.by),
        "splines": [_write_spline(spline) for spline in smooth.splines],
        "has_lines": smooth.has_lines,
        "targets": list(smooth.targets),
    }


def read_smooth(saved: Json) -> Smooth:
    return Smooth(
        name=saved["name"],
        variable=read_variable(saved["variable"]),
        by=None if saved["by"] is None else read_variable(saved["by"]),
        splines=tuple(map(_read_spline, saved["splines"])),
        has_lines=saved["has_lines"],
        targets=tuple(saved["targets"]),
    )


def _write_spline(spline: PenalisedSpline) -> Json:
    return {
        "knots": list(spline.knots),
        "center": spline.center,
        "scale": spline.scale,
        "values": [list(row) for row in spline.values],
        "curvatures": [list(row) for row in spline.curvatures],
        "intercepts": list(spline.intercepts),
        "slopes": list(spline.slopes),
    }


def _read_spline(saved: Json) -> PenalisedSpline:
    return PenalisedSpline(
        knots=tuple(saved["knots"]),
        center=saved["center"],
        scale=saved["scale"],
        values=tuple(map(tuple, saved["values"])),
        curvatures=tuple(map(tuple, saved["curvatures"])),
        intercepts=tuple(saved["intercepts"]),
        slopes=tuple(saved["slopes"]),
    )
