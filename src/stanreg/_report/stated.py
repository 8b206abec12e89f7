"""A model in ~ notation, with a line for each kind of parameter."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stanreg._design.roles import Roles
from stanreg._families.family import SIGMA, Family
from stanreg._model.group_block import GroupBlock
from stanreg._model.smooth_block import SmoothBlock
from stanreg._priors.block_prior import BlockPrior
from stanreg._probability.distributions import Distribution, Normal
from stanreg._probability.statement import Sketch, Statement

# For two effects it is flat in their correlation.
LKJ = Distribution().statement("cor", distribution="LKJ", arguments=("1",))


def statements(
    family: Family,
    roles: Roles,
    prior: BlockPrior,
    smooths: Sequence[SmoothBlock],
    groups: Sequence[GroupBlock],
) -> list[Statement]:
    """The likelihood, the mean, and the priors of what the mean is made of."""
    parts = {
        "alpha": prior.intercept,
        "X beta": len(prior.coefficients) > prior.intercept,
        "f": smooths,
        "Z u": groups,
        "offset": roles.offset,
        "log(exposure)": roles.exposure,
    }
    likelihood, mean = family.statements(" + ".join(part for part, has in parts.items() if has))
    if roles.se:
        likelihood = likelihood.with_argument(SIGMA.name, "se")
    elif roles.weights_are == "precisions":
        likelihood = likelihood.with_argument(SIGMA.name, "sigma/sqrt(weight)")
    return [likelihood, mean, *prior.statements(), *_of_smooths(smooths), *_of_groups(groups)]


def cut_at_zero(prior: Distribution, symbol: str) -> Statement:
    """A prior for a standard deviation. Only one that is centred on zero is cut in half."""
    location, scale = prior.arguments()["loc"], prior.arguments()["scale"]
    if location == 0:
        return prior.statement(symbol, 0)
    x = np.linspace(max(location - 4 * scale, 0), max(location, 0) + 4 * scale, 201)
    sketch = Sketch(x, np.exp(prior.log_density(x)))
    return replace(prior.statement(symbol), distribution=f"Truncated-{prior.name}", sketch=sketch)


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
        replace(cut_at_zero(prior, symbol), label=name[len("sd(") : -1], note="in the data's units")
        for block in blocks
        for name, prior in block.chosen.items()
    ]
    rest = [s.prior for block in blocks for s in block.scalars if s.name not in block.chosen]
    if rest:
        lines.append(replace(cut_at_zero(rest[0], symbol), note="the rest" if lines else ""))
    return lines
