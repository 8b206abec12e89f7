"""A model in words."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from stanreg._design.design import MEAN
from stanreg._design.table.calendar import among
from stanreg._design.terms.censoring import SIDES
from stanreg._errors import listing
from stanreg._families.censoring import BETWEEN, LEFT, RIGHT
from stanreg._model.blocks.groups import GroupBlock
from stanreg._model.blocks.structured import StructuredBlock
from stanreg._model.model import Model
from stanreg._post.fitted import Fitted
from stanreg._post.predict.scales import Scale
from stanreg._priors.named import Weak
from stanreg._report.answers import as_settings, quantity_in_words


def heading(fitted: Fitted) -> list[str]:
    model, roles = fitted.model, fitted.model.design.roles
    rows = f"{fitted.n_rows:,} rows"
    if outcomes := model.design.outcomes:
        rows = f"{fitted.n_rows:,} values of {len(outcomes.names)} outcomes"
    if fitted.n_observations is not None:
        rows += f", counted as {round(fitted.n_observations, 2):,.15g} observations"
    family, requested = model.family, model.population.requested
    link = f" with the {family.link.name} link" if _chosen_link(model) else ""
    rest = (
        f", and {requested.named.name} for the rest"
        if requested.named not in (requested, Weak())
        else ""
    )
    parts = [rows, f"{family.name} family{link}", f"{requested.name} prior{rest}"]
    weights = {"precisions": "precisions", "survey": "survey weights"}.get(roles.weights_are or "")
    columns = {
        weights or "weights": roles.weights,
        "standard errors": roles.se,
        "offset": roles.offset,
        "exposure": roles.exposure,
        "trials": roles.trials,
        "clusters": roles.cluster,
        "strata": roles.strata,
    }
    parts += [f"{role} from {name}" for role, name in columns.items() if name]
    lines = [f"Bayesian regression: {model.design.formula}", f"{'; '.join(parts)}."]
    if model.groups:
        counts = (
            f"{len(terms.levels):,} levels of {name}" for name, terms in model.factors.items()
        )
        lines.append(f"Groups: {'; '.join(counts)}.")
    if first := fitted.provenance.sampler.get("priors_from_rows"):
        lines.append(
            f"It is an update, with the priors, scales and knots of the first {first:,} rows."
        )
    if model.residuals:
        lines.append(f"Residuals: {_residuals(model)}.")
    if roles.cluster and fitted.frame is not None:
        count = len(fitted.frame.drop_duplicates(list(filter(None, [roles.strata, roles.cluster]))))
        lines.append(f"There are {count:,} clusters.")
    if imputation := fitted.imputation:
        shares = [f"{name} ({100 * share:.2g}%)" for name, share in imputation["shares"].items()]
        shown = ", ".join(shares[:12]) + f", and {len(shares) - 12} more" * (len(shares) > 12)
        lines.append(
            f"Pooled over {imputation['tables']} completed tables. Filled: {shown or 'nothing'}."
        )
    return [*lines, *filter(None, [_censoring(fitted), event(model)])]


def event(model: Model) -> str:
    name = model.design.outcome.name
    if model.cut_names:
        return f"From lowest to highest, {name} is {listing(model.categories, 12)}."
    if model.categories:
        return f"The coefficients are log odds against {name} = {model.categories[0]}."
    return "" if model.event is None else f"The event is {name} = {model.event}."


def notes(model: Model) -> list[str]:
    block = model.population
    lines = ["Estimates are in the data's units."]
    if model.standardize and (block.prior.proper or model.latent_blocks):
        line = (
            "The model is stated for standardised data. Below, coefficients and their priors are "
            "in the data's units."
        )
        centred = (
            block.terms.intercept and block.basis.loadings(0)[0].max() >= block.basis.n_intercepts
        )
        if block.prior.proper and centred and model.family.horizon == np.inf:
            whose = "cuts'" if model.cut_names else "intercept's"
            line += f" The {whose} prior holds at the predictors' means."
        lines = [line]
        proper = (each for each in model.population_blocks if each.prior.proper)
        if any(b.is_approximate(column) for b in proper for column in range(len(b.terms.names))):
            lines.append(
                'A prior marked "about" is that of a sum of standardised coefficients, such as '
                "the difference between two levels."
            )
    for name, calendar in among(model.design.calendars, model.design.predictors).items():
        lines.append(f"{name} counts the years since {calendar.origin}.")
    if any(group.is_centred.any() for group in model.groups):
        lines.append(
            'A prior marked "centred" holds at the predictors\' means. Its estimate is for where '
            "they are zero."
        )
    lines += dict.fromkeys(filter(None, (far_origin(model, group) for group in model.groups)))
    for name in (each.name for each in model.predicted):
        if scale := model.linear_predictors[name].link.coefficients_are:
            lines.append(f"The coefficients of {name} are {scale}.")
    if design := model.design.roles.sampling_design:
        without = ", but not for clusters or strata" * (design == "survey weights")
        lines.append(f"The intervals allow for the {design}{without}.")
    return lines


def far_origin(model: Model, block: GroupBlock) -> str:
    """A sentence, if the groups' intercepts are for a value far outside the data, like year 0."""
    terms = block.terms.terms.plain
    for name in (n for n in terms.names if terms.intercept and n in model.design.columns):
        low, high = model.design.columns[name].span[0], model.design.columns[name].span[-1]
        if max(low, -high) > high - low:
            return (
                f"The groups' intercepts are for {name} = 0, far from the data. Write "
                f"center({name}) to have them at its mean."
            )
    return ""


def in_words(model: Model) -> str:
    design, family = model.design, model.family
    scale, made_up = family.link.coefficients_are, design.outcomes and design.outcomes.column
    depends = f"depends, with coefficients {scale}, on" if scale else "depends on"
    predictors = listing(
        dict.fromkeys(c for terms in design.blocks[MEAN] for c in terms.columns if c != made_up), 12
    )
    mean = f"{depends} {predictors}" if predictors else "is the same for every row"
    if model.linear_predictors[MEAN].latent and not predictors:
        mean = "differs only by group"
    subject = (
        f"Each of {listing(design.outcomes.names)}"
        if design.outcomes
        else f"The outcome {design.outcome.name}"
    )
    sentences = [
        f"{subject} follows the {family.stated[0]} distribution, whose {family.predicts} {mean}."
    ]
    sentences += [
        f"Its parameter {name} depends on {listing(dict.fromkeys(columns), 12)}."
        for name, blocks in design.blocks.items()
        if name != MEAN and (columns := [c for terms in blocks for c in terms.columns])
    ]
    for role, condition in design.censoring.items():
        bound = "an upper" if SIDES[role] < 0 else "a lower"
        sentences.append(f"Where {condition.name}, the recorded outcome is only {bound} bound.")
    if design.roles.se:
        sentences.append(f"Each row's standard error is known, from {design.roles.se}.")
    if design.roles.upper:
        sentences.append(
            f"It is known only to lie between its own column and {design.roles.upper}."
        )
    if design.roles.entry:
        sentences.append(f"A row is seen only because its outcome is above {design.roles.entry}.")
    if curves := ["the baseline hazard"] * (family.horizon < np.inf) + [
        b.name for b in model.smooths if b.sds
    ]:
        sentences.append(f"The smoothness of {' and '.join(curves)} is learned from the data.")
    if steps := [block.terms.name for block in model.smooths if not block.sds]:
        sentences.append(
            f"From level to level, {listing(steps)} goes in one direction, which is learned."
        )
    sentences += [
        f"Each level of {block.terms.name} has its own {listing(block.effect_names)}, from "
        f"a normal distribution whose spread is learned{_across(block)}."
        for block in model.groups
    ]
    sentences += [f"The residuals are correlated: {_residuals(model)}."] if model.residuals else []
    requested = model.population.requested.in_words
    subject = "The population terms have" if model.latent_blocks else "The model has"
    return " ".join([*sentences, f"{subject} {requested}."])


def as_code(fitted: Fitted) -> str:
    """The call that repeats a fit."""
    model, provenance = fitted.model, fitted.provenance
    roles, (chains, draws, _) = model.design.roles, fitted.values.shape
    family = f"sr.{model.family!r}" if roles.trials else repr(model.family.name)
    options: dict[str, Any] = {role: name for role, name in roles.given.items() if role != "trials"}
    options |= {"link": model.family.link.name} if _chosen_link(model) else {}
    options |= {"missing": "impute"} if fitted.imputation and fitted.imputation["is_ours"] else {}
    stated = _dependence_as_code(model)
    options |= {} if model.standardize else {"standardize": False}
    options |= {} if provenance.program == "tuned" else {"program": provenance.program}
    options |= {} if provenance.warmup is None else {"warmup": provenance.warmup}
    options |= {"chains": chains, "draws": draws, "seed": fitted.seed}
    return (
        f'import stanreg as sr\n\ndata = sr.read_table("your-file")\nfit = sr.fit(\n'
        f"    {model.design.formula!r}, data,\n"
        f"    family={family}, prior={model.population.requested.as_code()},\n"
        f"{stated}    {', '.join(f'{key}={value!r}' for key, value in options.items())},\n)"
    )


def expected_outcome(scale: Scale, at: Mapping[str, Any] | None = None) -> str:
    """As the label of an axis."""
    label = quantity_in_words(scale).removeprefix("the ").removeprefix("parameter ")
    if outcomes := scale.model.design.outcomes:
        label = label.replace("each outcome", str((at or {}).get(outcomes.column, "outcome")))
    if scale.is_parameter:
        return label
    if label.startswith("mean of "):
        return label.removeprefix("mean of ")
    return label[0].upper() + label[1:]


def held(
    model: Model, varied: Collection[str], at: Mapping[str, Any], typical: Collection[str]
) -> str:
    """Where the other predictors stay while some vary, and which grouping factors are typical."""
    others = {n: model.design.columns[n] for n in model.design.predictors if n not in varied}
    values = {name: c.typical for name, c in others.items() if c.discrete} | dict(at)
    values = model.design.in_dates(values)
    made_up = model.design.outcomes and model.design.outcomes.column
    parts = as_settings({name: value for name, value in values.items() if name != made_up})
    if others.keys() - values.keys():
        parts.append("other predictors at their means")
    offsets = {*model.design.offset_columns} - {*varied, *at, *others}
    parts += [f"{name} at its mean" for name in sorted(offsets)]
    parts += [f"a typical {name}" for name in sorted(typical)]
    return f"With {', '.join(parts)}" if parts else ""


def _residuals(model: Model) -> str:
    assert model.residuals is not None
    return (
        "a free covariance over the outcomes" if model.design.outcomes else model.residuals.in_words
    )


def _across(block: GroupBlock) -> str:
    return f"; {block.in_words}" if isinstance(block, StructuredBlock) else ""


def _dependence_as_code(model: Model) -> str:
    lines = []
    if (series := model.design.series) and not model.design.outcomes:
        within = (
            f", within={series.within[0] if len(series.within) == 1 else list(series.within)!r}"
            if series.within
            else ""
        )
        kind = "AR1" if series.clock else "Unstructured"
        lines.append(f"residuals=sr.{kind}(time={series.time!r}{within})")
    stated = [
        f"{name!r}: {terms.across.as_code}"
        for name, terms in model.factors.items()
        if terms.across and terms.across.as_code
    ]
    lines += [f"structure={{{', '.join(stated)}}}"] if stated else []
    return "".join(f"    {line},\n" for line in lines)


def _chosen_link(model: Model) -> bool:
    return model.family.link in model.family.other_links


def _censoring(fitted: Fitted) -> str:
    """With how many rows, so that a condition which marks the wrong ones is noticed."""
    design, parts = fitted.model.design, []
    for role, condition in design.censoring.items():
        rows = "rows"
        if fitted.frame is not None:
            rows = f"{np.count_nonzero(condition.values(fitted.frame)):,} rows"
        parts.append(f"on the {role.removesuffix('_censored')} in {rows}, where {condition.name}")
    if upper := design.roles.upper:
        parts.append(f"between the outcome and {upper}")
        if fitted.frame is not None:
            sides = fitted.model.rows(fitted.frame).censored
            between, left, right = (
                np.count_nonzero(sides == side) for side in (BETWEEN, LEFT, RIGHT)
            )
            parts[-1] += (
                f" in {between:,} rows, on the left in {left:,}, and on the right in {right:,}"
            )
    entry = f"Rows enter at {design.roles.entry}." if design.roles.entry else ""
    return " ".join(filter(None, [f"Censored {'; and '.join(parts)}." if parts else "", entry]))
