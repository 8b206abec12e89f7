"""Parts of a model that do not go together, and outcomes that a family cannot have."""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from stanreg._algebra.quadratic import column_norms
from stanreg._algebra.rank import ColumnSpace
from stanreg._design.design import MEAN, Design, Rows
from stanreg._design.table.columns import row_name
from stanreg._design.table.roles import Roles
from stanreg._design.terms.groups import MOST_EFFECTS_PER_LEVEL, GroupTerms
from stanreg._errors import ArgumentError, DataError, FormulaError, listing
from stanreg._families.advice import suitable_family
from stanreg._families.categories import MOST_CATEGORIES, Categories
from stanreg._families.censoring import BETWEEN, LEFT, RIGHT
from stanreg._families.cox import Cox
from stanreg._families.families import FAMILIES
from stanreg._families.family import JOINT, SIGMA, Family
from stanreg._families.measurements import AdditiveNoise, Gaussian
from stanreg._families.shares import OrderedBeta
from stanreg._families.zeros import ExtraZeros

_LEVELS_LOOKED_AT = 200


def check_roles(roles: Roles, family: Family) -> None:
    if roles.exposure and not family.link.multiplicative:
        raise ArgumentError(
            f"An exposure multiplies the mean, which needs a log link, and family {family.name!r} "
            f"has the {family.link.name} link. To add a term to the linear predictor, use offset."
        )
    if roles.se and SIGMA not in family.parameters:
        raise ArgumentError(
            f"Known standard errors stand for sigma, and family {family.name!r} has none."
        )
    if roles.weights_are == "precisions" and SIGMA not in family.parameters:
        raise ArgumentError(
            f"Precisions divide the variance sigma**2, and family {family.name!r} has no sigma. "
            "For counts observed over unequal times or sizes, use exposure."
        )
    if roles.censoring and not family.censorable:
        able = [name for name, make in FAMILIES.items() if getattr(make, "censorable", False)]
        raise ArgumentError(
            f"Family {family.name!r} cannot be censored, so it takes no {roles.censoring[0]}. "
            f"That is for the continuous families: {', '.join(able)}."
        )


def check_design(design: Design, family: Family) -> None:
    names = [each.name for each in family.parameters if each.code != JOINT]
    for name in (name for name in design.blocks if name != MEAN):
        if name not in names:
            offered = f"It has {listing(names)}." if names else "It has none beside the mean."
            raise FormulaError(f"Family {family.name!r} has no parameter {name!r}. {offered}")
        if name == SIGMA.name and design.roles.se:
            raise FormulaError("With known standard errors there is no sigma to have a formula.")
    if isinstance(family, Categories):
        _check_categories(design, family)
    if (family.hides_intercept or family.joint) and not design.population.intercept:
        part = (
            "the baseline's level" if isinstance(family, Cox) else "what its cuts are measured from"
        )
        raise FormulaError(
            f"Family {family.name!r} needs the intercept, which is {part}. Leave out the 0 or the "
            "- 1."
        )


def check_dependence(design: Design, family: Family, frame: pd.DataFrame) -> None:
    roles, series = design.roles, design.series
    if roles.cluster and frame[roles.cluster].nunique() < 2:
        raise DataError(
            f"{roles.cluster!r} has a single cluster in the rows used, so nothing shows how "
            "clusters differ."
        )
    units = (
        frame.drop_duplicates([roles.strata, roles.cluster])
        if roles.strata and roles.cluster
        else frame
    )
    if roles.strata and units[roles.strata].is_unique:
        raise DataError(
            f"No stratum of {roles.strata!r} has two clusters or rows, so nothing shows how they "
            "differ. Merge strata."
        )
    if not (series or design.outcomes):
        return
    what = "Several outcomes" if design.outcomes else "Correlated residuals"
    if family != Gaussian():
        raise ArgumentError(
            f"{what} are for the Gaussian family with the identity link. Transform the outcome, as "
            "in log(y), or give the series a group-level term, with "
            "structure={'time': sr.AR1()} if it drifts."
        )
    others = [role for role in roles.given if role not in ("offset", "weights_are")]
    others += ["a formula for sigma"] * bool(design.of_parameters)
    others += [
        name
        for name, each in (("offset", roles.offset), ("residuals", series))
        if each and design.outcomes
    ]
    if others:
        raise ArgumentError(f"{what} cannot go with {others[0]}.")
    for terms in design.blocks[MEAN] if series and series.visits else ():
        if (
            series
            and isinstance(terms, GroupTerms)
            and not terms.across
            and set(terms.by) == set(series.within)
        ):
            raise FormulaError(
                f"A free covariance already holds all that the rows of one {terms.name} share, so "
                "nothing tells its group-level terms from it. Leave those out."
            )


def checked_rows(design: Design, family: Family, frame: pd.DataFrame) -> Rows:
    name, levels, rows = design.outcome.name, design.outcome.levels, design.rows(frame)
    takes_these = isinstance(family, Categories) or (family.takes_labels and len(levels or ()) == 2)
    if levels and not takes_these:
        raise DataError(
            f"The outcome {name!r} holds the labels {listing(levels)}. An outcome must be numbers, "
            "or exactly two labels with family='bernoulli', or any number of them with "
            "family='ordinal' or 'categorical'."
        )
    rows = _within_support(rows, family) if rows.limits else rows
    if (bad := family.impossible(rows.y, rows.trials)).any():
        raise DataError(
            f"With family {family.name!r} the outcome {name!r} must hold {family.support}, but "
            f"{row_name(frame.index, int(np.argmax(bad)))} has {rows.y[bad][0]:.10g}. "
            f"{suitable_family(family, rows.y, rows.trials)}"
        )
    return rows


def _within_support(rows: Rows, family: Family) -> Rows:
    """A limit at an end of the family's range, such as a time of zero, is no limit."""
    assert rows.censored is not None and rows.upper is not None and rows.entry is not None
    inside = rows.censored == BETWEEN
    left = inside & (rows.y == 0) & (not isinstance(family, AdditiveNoise))
    right = inside & ~left & family.impossible(rows.upper, rows.trials)
    return replace(
        rows,
        y=np.where(left, rows.upper, rows.y),
        censored=np.select([left, right], [LEFT, RIGHT], rows.censored),
        upper=np.where(left | right, np.nan, rows.upper),
        entry=np.where(family.impossible(rows.entry, rows.trials), np.nan, rows.entry),
    )


def check_fitted_outcome(design: Design, family: Family, rows: Rows) -> None:
    name = design.outcome.name
    if isinstance(family, Categories) and np.ptp(rows.y) == 0:
        raise DataError(f"The outcome {name!r} has a single category in the rows used.")
    if design.roles.upper and np.all(rows.censored == RIGHT):
        raise DataError(
            f"{design.roles.upper!r} has a gap in every row, so there are no events at all."
        )
    if (
        isinstance(family, OrderedBeta)
        and len(np.unique(rows.y[~family.is_probability(rows.y)])) < 2
    ):
        raise DataError(
            f"The outcome {name!r} has hardly any share between 0 and 1. Use family='bernoulli' "
            "or 'ordinal'."
        )
    if isinstance(family, ExtraZeros) and not rows.y.any():
        raise DataError(f"The outcome {name!r} is zero in every row, so it tells of nothing else.")
    if family.link.multiplicative and family.typical_mean(rows.y, rows.trials, rows.weights) <= 0:
        raise DataError(
            f"Under the log link the mean is above zero, and that of {name!r} is not. Use the "
            "identity link, or turn the outcome's sign round."
        )


def check_groups(
    groups: GroupTerms,
    parameter: str,
    frame: pd.DataFrame,
    rows: Rows,
    roles: Roles,
    family: Family,
) -> None:
    if roles.cluster or roles.strata:
        raise ArgumentError(
            "Clusters and strata cannot go with group-level terms. Keep the terms, and add one for "
            "the clusters, such as (1|cluster). Or leave them out, and keep cluster."
        )
    if roles.weights_are == "survey":
        raise ArgumentError(
            "Survey weights cannot go with group-level terms: that needs a weight for each group "
            "and one for each row within it. Fit without the weights, with what they were based "
            "on among the predictors."
        )
    one_of_few = family.takes_labels or isinstance(family, Categories) or parameter != MEAN
    has_own_noise = (one_of_few or not (family.discrete or roles.se)) and not groups.across
    if has_own_noise and len(groups.levels) >= rows.weights.sum():
        raise DataError(
            f"Every row has a level of {groups.name!r} to itself, so its effects cannot be told "
            "from the noise. Leave the term out. If each row has a known standard error, as in a "
            "meta-analysis, name that column as se."
        )
    if has_own_noise and not one_of_few and _can_mimic_noise(groups, frame, rows):
        raise DataError(
            f"Each level of {groups.name!r} has no more rows than its {len(groups.terms.names)} "
            "effects, and those can mimic any noise, so nothing tells them from it. Use fewer "
            f"terms that vary by group, as in (1|{groups.name})."
        )
    if (count := len(groups.terms.names)) > MOST_EFFECTS_PER_LEVEL:
        raise DataError(
            f"With an effect on each category, a level of {groups.name!r} would have {count} "
            f"effects, and the limit is {MOST_EFFECTS_PER_LEVEL}. Merge rare categories."
        )


def _can_mimic_noise(groups: GroupTerms, frame: pd.DataFrame, rows: Rows) -> bool:
    """Whether some covariance S of the effects gives Z S Z' = I within every level.

    Fewer rows than effects would not show that: slopes over uneven times are told from noise.
    """
    codes, q = groups.codes(frame), len(groups.terms.names)
    if np.bincount(codes, rows.weights).max() > q or (rows.weights > 1).any():
        return False
    some = np.flatnonzero(codes < _LEVELS_LOOKED_AT)
    Z = groups.terms.matrix(frame.iloc[some]) * np.sqrt(rows.precision[some, None])
    Z = Z / column_norms(Z)
    first, second = np.nonzero(np.triu(codes[some, None] == codes[some]))
    pairs = [pair for part in groups.parts for pair in combinations_with_replacement(part, 2)]
    products = [Z[first, a] * Z[second, b] + Z[first, b] * Z[second, a] for a, b in pairs]
    U, identity = ColumnSpace.of(np.column_stack(products)).U, 1.0 * (first == second)
    return bool(np.abs(identity - U @ (U.T @ identity)).max() < 1e-6)


def _check_categories(design: Design, family: Categories) -> None:
    name, count = design.outcome.name, len(design.outcome.levels or ())
    if count < 2:
        raise DataError(f"The outcome {name!r} has a single category in the rows used.")
    if count > MOST_CATEGORIES:
        raise DataError(
            f"The outcome {name!r} has {count:,} different values, and family {family.name!r} "
            f"takes {MOST_CATEGORIES}. Merge rare categories, or use a family for measurements."
        )
