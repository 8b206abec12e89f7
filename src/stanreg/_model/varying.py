"""The blocks of group-level terms and smooths, with their priors resolved."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from stanreg._algebra.quadratic import reduce_rows
from stanreg._design.terms.groups import GroupTerms
from stanreg._design.terms.smooth import Smooth
from stanreg._design.terms.variable import in_bulk
from stanreg._model.group_block import GroupBlock
from stanreg._model.smooth_block import SmoothBlock
from stanreg._priors.basis import Standardiser
from stanreg._priors.components import split_terms
from stanreg._priors.named import WEAK_DF
from stanreg._priors.spread import SpreadRule
from stanreg._probability.distributions import Distribution, StudentT
from stanreg._probability.scalar import Scalar
from stanreg._types import Array

SD_PRIOR = StudentT(WEAK_DF, 0, 2.5)  # on the standardised scale, and cut off at zero

Given = Mapping[str, Distribution]


def sd_names(terms: GroupTerms | Smooth) -> list[str]:
    if isinstance(terms, Smooth):
        return [f"sd({label})" for label in terms.penalised]
    return [f"sd({name}|{terms.name})" for name in terms.terms.names]


def smooth_block(terms: Smooth, unit: float, weak_scale: float, given: Given) -> SmoothBlock:
    names = sd_names(terms)
    scalars = _sds(names, [unit] * len(names), given)
    chosen = {name: given[name] for name in names if name in given}
    return SmoothBlock(terms, StudentT(WEAK_DF, 0, weak_scale), scalars, unit, chosen)


def group_block(
    terms: GroupTerms, frame: pd.DataFrame, counts: Array | None, unit: float, given: Given
) -> GroupBlock:
    """`counts` are the rows' observations, or None if the terms are not to be standardised."""
    names = sd_names(terms)
    basis = np.eye(len(names)) if counts is None else _standardising(terms, frame, counts)
    # Terms that are independent are so at the user's origin, and so is a prior of the user's.
    mixed = np.eye(len(names), dtype=bool)
    for part in terms.parts:
        if not any(names[a] in given and np.count_nonzero(basis[a, part]) > 1 for a in part):
            mixed[np.ix_(part, part)] = True
    basis = basis * mixed
    chosen = {name: given[name] for name in names if name in given}
    return GroupBlock(terms, basis, unit, _sds(names, unit * np.diag(basis), given), chosen)


def _standardising(terms: GroupTerms, frame: pd.DataFrame, counts: Array) -> Array:
    """As for population terms, but with the contrasts that were asked for."""
    plain, each_target = terms.terms.plain, np.eye(max(len(terms.terms.targets), 1))
    Z, intercept = plain.matrix(frame), plain.intercept
    if Z.shape[1] == intercept:
        return each_target
    counts = in_bulk(plain.variables, frame, counts)
    rule = SpreadRule(counts, intercept, mostly_one_value_too=False)
    components = split_terms(plain, frame, Z, rule, levels_alike=False)
    components.sort(key=lambda component: component.start + np.argmax(component.recipe))
    R = reduce_rows(Z, np.zeros(len(Z)), counts, intercept).R
    return np.kron(each_target, Standardiser(components, R, counts.sum()).matrix)


def _sds(names: Sequence[str], units: Sequence[float] | Array, given: Given) -> tuple[Scalar, ...]:
    return tuple(
        Scalar(name, given[name].times(1 / abs(unit)) if name in given else SD_PRIOR)
        for name, unit in zip(names, units, strict=True)
    )
