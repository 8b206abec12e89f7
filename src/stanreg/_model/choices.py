"""The priors that a user gave in a dict, each matched to the parameters that its key names."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stanreg._design.terms.population import Population
from stanreg._design.terms.targets import for_targets
from stanreg._design.terms.variable import Variable, is_declared_category
from stanreg._errors import ArgumentError, suggestion
from stanreg._families.cox import Cox
from stanreg._families.family import Family
from stanreg._priors.named import REST
from stanreg._probability.distributions import LKJ, Distribution, LocationScale, Normal, StudentT
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.positive import BetaPrior

# A prior with less of its mass within a parameter's range is surely a slip, and slow to draw from.
_LEAST_MASS_IN_RANGE = 0.01
AT_MEANS = "Intercept at means"
_MOST_REORDERED = 4  # factors of a term whose key may name them in any order


@dataclass(frozen=True)
class Choices:
    """In the user's units."""

    coefficients: dict[str, LocationScale]
    hyperparameters: dict[str, Distribution]


def match_priors(
    given: Mapping[str, Distribution],
    mean: Population,
    of_parameters: Sequence[Population],
    hyperparameters: Sequence[Hyperparameter],
    family: Family,
) -> Choices:
    """A key for one coefficient overrules that for its term, and both that for the rest."""
    names = [name for terms in (mean, *of_parameters) for name in terms.coefficients]
    by_name = {
        reported_name(hyperparameter.name, names): hyperparameter
        for hyperparameter in hyperparameters
    }
    groups = dict(_keys_for_several(mean, of_parameters))
    known = groups | {name: [name] for name in [*names, *by_name]}
    if family.hides_intercept:
        del known["Intercept"]
    if mean.intercept and not (family.hides_intercept or mean.targets):
        known[AT_MEANS], names = [AT_MEANS], [*names, AT_MEANS]
    keys = {key: _spelt_as_known(key, known, of_parameters, family) for key in given}
    coefficients: dict[str, LocationScale] = {}
    chosen_others = {}
    for key in sorted(given, key=lambda key: (key != REST, -len(known[keys[key]]))):
        if keys[key] in by_name:
            hyperparameter = by_name[keys[key]]
            chosen_others[hyperparameter.name] = _for_hyperparameter(
                key, given[key], hyperparameter
            )
        else:
            in_mean = set(known[keys[key]]) <= {*mean.coefficients, AT_MEANS}
            coefficients |= dict.fromkeys(
                known[keys[key]], _for_coefficient(key, given[key], in_mean)
            )
    if {"Intercept", AT_MEANS} <= coefficients.keys():
        raise ArgumentError(f"Give a prior for 'Intercept' or for {AT_MEANS!r}, and not for both.")
    return Choices({n: coefficients[n] for n in names if n in coefficients}, chosen_others)


def reported_name(hyperparameter: str, coefficients: Sequence[str]) -> str:
    """A hyperparameter gives way to a predictor of the same name."""
    return f"{hyperparameter} (parameter)" if hyperparameter in coefficients else hyperparameter


def _keys_for_several(
    mean: Population, of_parameters: Sequence[Population]
) -> Iterator[tuple[str, list[str]]]:
    yield REST, mean.slopes
    for terms in (mean, *of_parameters):
        singles = [([name], [name]) for name in terms.plain.coefficients]
        whole = [(_spellings(variables), names) for variables, names in terms.by_term]
        for spellings, names in whole + singles:
            for spelling in spellings:
                if terms is mean:  # for a categorical outcome, in every category
                    yield spelling, for_targets(names, terms.targets)
                for target in terms.targets:
                    yield f"{target}~{spelling}", for_targets(names, [target])


def _spellings(variables: Sequence[Variable]) -> list[str]:
    """Of a term: its factors in any order, and `g` for `C(g)`."""
    plain = [f.columns[0] if is_declared_category(f.tree) else f.name for f in variables]
    return [
        ":".join(order)
        for names in ([variable.name for variable in variables], plain)
        for order in (itertools.permutations(names) if len(names) <= _MOST_REORDERED else [names])
    ]


def _spelt_as_known(
    key: str, known: Mapping[str, list[str]], of_parameters: Sequence[Population], family: Family
) -> str:
    if key in known:
        return key
    if len(alike := [k for k in known if k.replace(" ", "") == key.replace(" ", "")]) == 1:
        return alike[0]
    if key.startswith("cor(") or "~cor(" in key:
        keys = [name for name in known if "cor(" in name]
        reason = (
            f"Correlations share one prior, such as {{{keys[0]!r}: sr.LKJ(2)}}."
            if keys
            else "The model has no correlations."
        )
    elif isinstance(family, Cox) and re.match(r"Intercept|(sd\()?baseline", key):
        reason = "The baseline stands for the intercept, and takes no prior but its own."
    elif family.joint_map.size and key.startswith(("cut", *["Intercept"] * family.hides_intercept)):
        reason = (
            "The cuts stand for the intercept, and take"
            if family.hides_intercept
            else "The cuts take"
        )
        reason += " no prior but the flat Dirichlet."
    elif key == AT_MEANS:
        reason = "It is for a model with one intercept."
    elif any((key,) == terms.targets for terms in of_parameters):
        reason = f"It has a formula, so name its coefficients, such as '{key}~Intercept'."
    else:
        raise ArgumentError(
            f"The prior names {key!r}, which is no coefficient, term or other parameter. "
            f"{suggestion(key, [name for name in known if name != REST])}"
        )
    raise ArgumentError(f"There can be no prior for {key!r}. {reason}")


def _for_coefficient(key: str, prior: Distribution, in_mean: bool) -> LocationScale:
    if not isinstance(prior, Normal | StudentT):
        raise ArgumentError(
            f"The prior for {key!r} must be sr.Normal(loc, scale) or sr.StudentT(df, loc, scale), "
            f"not {prior!r}. For a coefficient that cannot be negative, add lower=0."
        )
    if prior.bounds() and not in_mean:
        raise ArgumentError(f"Only the coefficients of the mean take bounds, and not {key!r}.")
    return prior


def _for_hyperparameter(
    key: str, prior: Distribution, hyperparameter: Hyperparameter
) -> Distribution:
    if isinstance(prior, LKJ) != isinstance(hyperparameter.prior, LKJ):
        raise ArgumentError(
            f"sr.LKJ is the prior for correlations, and for nothing else, so {prior!r} does not "
            f"suit {key!r}."
        )
    if isinstance(prior, LKJ):
        return prior
    if not isinstance(prior, LocationScale):
        if (
            isinstance(prior, BetaPrior) != hyperparameter.is_probability
            or hyperparameter.lower_bound < 0
        ):
            suited = (
                "sr.Beta(a, b)"
                if hyperparameter.is_probability and not hyperparameter.lower_bound
                else "sr.Normal(loc, scale)"
            )
            raise ArgumentError(f"{prior!r} does not suit the range of {key!r}. Use {suited}.")
        return prior
    own = {"lower": hyperparameter.lower_bound, "upper": hyperparameter.upper_bound}
    if any(value != own[end] for end, value in prior.bounds().items()):
        raise ArgumentError(
            f"Only coefficients take bounds, and not {key!r}. Its prior is cut off where its own "
            "range ends, so leave lower and upper out."
        )
    if prior.mass_within(*own.values()) < _LEAST_MASS_IN_RANGE:
        where = f"below {hyperparameter.lower_bound:g}".replace("below 0", "below zero")
        where = (
            f"outside {hyperparameter.lower_bound:g} to 1"
            if np.isfinite(hyperparameter.upper_bound)
            else where
        )
        raise ArgumentError(
            f"The prior for {key!r}, {prior!r}, has nearly all its mass {where}, where that "
            "parameter cannot be. It is a prior for the parameter itself, not for its logarithm."
        )
    return type(prior)(*prior.arguments().values())
