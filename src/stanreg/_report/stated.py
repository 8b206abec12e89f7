"""A model in ~ notation, with a line for each kind of parameter."""

from collections.abc import Sequence
from dataclasses import replace

from stanreg._families.family import SIGMA
from stanreg._model.group_block import GroupBlock
from stanreg._model.model import Model
from stanreg._model.smooth_block import SmoothBlock
from stanreg._priors.block_prior import as_given
from stanreg._probability.distributions import Distribution, Normal
from stanreg._probability.statement import StatedModel, Statement

# For two effects it is flat in their correlation.
LKJ = Distribution().statement("cor", distribution="LKJ", arguments=("1",))

# For each parameter that has a formula: its intercept, its columns and its slopes.
_SYMBOLS = (("a", "U", "gamma"), ("c", "V", "delta"), ("d", "T", "kappa"))


def stated_model(model: Model) -> StatedModel:
    """The likelihood, the mean, the priors of its parts, and then the family's parameters."""
    intercept = None if model.cut_names else "alpha"
    return StatedModel(
        [
            *_likelihood(model),
            *model.population.prior.statements(intercept),
            *_of_smooths(model.smooths),
            *_of_groups(model.groups),
            *_of_family_scalars(model),
            *_of_parameter_formulas(model),
        ]
    )


def _likelihood(model: Model) -> list[Statement]:
    roles, prior = model.design.roles, model.population.prior
    parts = {
        "alpha": prior.n_intercepts and not model.cut_names,
        "X beta": len(prior.coefficients) > prior.n_intercepts,
        "f": model.smooths,
        "Z u": model.groups,
        "offset": roles.offset,
        "log(exposure)": roles.exposure,
    }
    outcome, *rest = model.family.statements(" + ".join(part for part, has in parts.items() if has))
    if roles.se:
        outcome = outcome.with_argument(SIGMA.name, "se")
    elif roles.weights_are == "precisions":
        outcome = outcome.with_argument(SIGMA.name, "sigma/sqrt(weight)")
    if model.design.censoring:
        outcome = replace(outcome, note="; ".join(filter(None, [outcome.note, "censored"])))
    return [outcome, *rest]


def _of_family_scalars(model: Model) -> list[Statement]:
    return [
        as_given(replace(scalar, prior=model.chosen[scalar.name]).statement())
        if scalar.name in model.chosen
        else scalar.statement()
        for scalar in model.family_scalars
        if scalar in model.reported_scalars
    ]


def _of_parameter_formulas(model: Model) -> list[Statement]:
    lines = []
    for (name, block), symbols in zip(model.parameter_blocks.items(), _SYMBOLS, strict=False):
        intercept, columns, slopes = symbols
        scalar, prior = model.family_scalar(name), block.prior
        parts = [intercept] if prior.n_intercepts else []
        if len(prior.coefficients) > prior.n_intercepts:
            parts.append(f"{columns} {slopes}")
        value = scalar.link.stated.format(" + ".join(parts))
        value = f"{scalar.lower_bound:g} + {value}" if scalar.lower_bound > 0 else value
        lines += [Statement(name, None, (value,)), *prior.statements(intercept, slopes)]
    return lines


def _of_smooths(smooths: Sequence[SmoothBlock]) -> list[Statement]:
    if not smooths:
        return []
    lines = [block.line_prior for block in smooths if block.terms.has_lines]
    return [
        Statement("f", None, ("L b + W w" if lines else "W w",), note="the smooths"),
        *(prior.statement("b", note="a smooth's line") for prior in lines[:1]),
        Normal(0, 1).statement("w", arguments=("0", "sds"), note="a smooth's wiggles"),
        *_of_sds(smooths, "sds"),
    ]


def _of_groups(groups: Sequence[GroupBlock]) -> list[Statement]:
    if not groups:
        return []
    effects = Normal(0, 1).statement("u", arguments=("0", "sd"), note="each group's effects")
    if not any(block.correlations for block in groups):
        return [effects, *_of_sds(groups, "sd")]
    effects = replace(effects, distribution="Multi-normal", arguments=("0", "sd", LKJ.symbol))
    return [effects, *_of_sds(groups, "sd"), LKJ]


def _of_sds(blocks: Sequence[SmoothBlock | GroupBlock], symbol: str) -> list[Statement]:
    lines = [
        as_given(prior.statement(symbol, 0, label=name[len("sd(") : -1]))
        for block in blocks
        for name, prior in block.chosen.items()
    ]
    rest = [s.prior for block in blocks for s in block.scalars if s.name not in block.chosen]
    if rest:
        lines.append(rest[0].statement(symbol, 0, note="the rest" if lines else ""))
    return lines
