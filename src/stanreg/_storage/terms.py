"""The design's blocks as JSON. Everything learned is written out, so reading learns nothing."""

from stanreg._design.dependence.across import Across
from stanreg._design.penalised.basis import kinds
from stanreg._design.terms.groups import GroupTerms
from stanreg._design.terms.population import Population
from stanreg._design.terms.smooth import Smooth
from stanreg._errors import DataError
from stanreg._storage.dependence import read_across, write_across
from stanreg._storage.variables import (
    read_calendars,
    read_variable,
    write_calendars,
    write_variable,
)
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
        "n_outcomes": terms.n_outcomes,
    }


def read_population(saved: Json) -> Population:
    products = tuple(
        tuple((part["factor"], part["drops_a_level"]) for part in product)
        for product in saved["products"]
    )
    variables = tuple(read_variable(variable) for variable in saved["factors"])
    return Population(
        saved["intercept"],
        variables,
        products,
        saved["empty"],
        tuple(saved["targets"]),
        n_outcomes=saved["n_outcomes"],
    )


def write_groups(groups: GroupTerms) -> Json:
    return {
        "name": groups.name,
        "by": list(groups.by),
        "levels": list(groups.levels),
        "terms": write_population(groups.terms),
        "parts": [list(part) for part in groups.parts],
        "across": groups.across and write_across(groups.across),
    } | write_calendars(groups.calendars)


def read_groups(saved: Json) -> GroupTerms:
    return GroupTerms(
        name=saved["name"],
        by=tuple(saved["by"]),
        levels=list(saved["levels"]),
        terms=read_population(saved["terms"]),
        parts=tuple(map(tuple, saved["parts"])),
        across=read_across(saved["across"], len(saved["levels"])) if saved["across"] else None,
        is_multiple=bool(saved["across"]) and saved["across"]["kind"] == Across.kind,
        calendars=read_calendars(saved),
    )


def write_smooth(smooth: Smooth) -> Json:
    return {
        "name": smooth.name,
        "function": smooth.bases[0].kind or smooth.bases[0].function,
        "arguments": [write_variable(variable) for variable in smooth.arguments],
        "by": None if smooth.by is None else write_variable(smooth.by),
        "bases": [basis.saved() for basis in smooth.bases],
        "has_lines": smooth.has_lines,
        "targets": list(smooth.targets),
        "where": smooth.where and write_variable(smooth.where),
    }


def read_smooth(saved: Json) -> Smooth:
    if saved["function"] not in kinds():
        raise DataError(
            f"The fit has {saved['name']}, and this version of stanreg lacks that kind of smooth. "
            "Install the version that saved it."
        )
    return Smooth(
        name=saved["name"],
        arguments=tuple(map(read_variable, saved["arguments"])),
        by=None if saved["by"] is None else read_variable(saved["by"]),
        bases=tuple(map(kinds()[saved["function"]].restored, saved["bases"])),
        has_lines=saved["has_lines"],
        targets=tuple(saved["targets"]),
        where=saved["where"] and read_variable(saved["where"]),
    )
