"""A model in ~ notation, with a line for each kind of parameter, and its priors restated."""

from dataclasses import replace

import pandas as pd

from stanreg._design.design import MEAN
from stanreg._families.family import SIGMA
from stanreg._model.blocks.block import LatentBlock
from stanreg._model.model import Model
from stanreg._priors.block_prior import as_given
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._probability.statement import StatedModel, Statement

# For each linear predictor: its intercept, its columns, its slopes, and the mark of all else.
_SYMBOLS = (
    ("alpha", "X", "beta", ""),
    ("a", "U", "gamma", "2"),
    ("c", "V", "delta", "3"),
    ("d", "T", "kappa", "4"),
)


def stated_model(model: Model) -> StatedModel:
    """The likelihood, the mean, the priors of its parts, and then the auxiliary parameters."""
    pairs = zip(model.linear_predictors, _SYMBOLS, strict=False)
    stated = {name: _of_linear_predictor(model, name, *symbols) for name, symbols in pairs}
    parts, of_mean = stated.pop(MEAN)
    lines = [*_likelihood(model, parts), *of_mean]
    lines += [*(model.residuals.stated() if model.residuals else ()), *_of_auxiliary(model)]
    for name, (parts, priors) in stated.items():
        parameter = model.auxiliary_named(name)
        value = parameter.link.stated.format(" + ".join(parts))
        value = f"{parameter.lower_bound:g} + {value}" if parameter.lower_bound > 0 else value
        lines += [Statement(name, None, (value,)), *priors]
    return StatedModel(lines)


def _of_linear_predictor(
    model: Model, name: str, intercept: str, columns: str, slopes: str, mark: str
) -> tuple[list[str], list[Statement]]:
    """The parts that add up to it, and their priors."""
    predictor = model.linear_predictors[name]
    prior = predictor.population.prior
    is_hidden = model.family.hides_intercept
    parts = [intercept] if prior.n_intercepts and not is_hidden else []
    parts += [f"{columns} {slopes}"] if len(prior.coefficients) > prior.n_intercepts else []
    lines = prior.statements(None if is_hidden else intercept, slopes)
    by_kind: dict[type[LatentBlock], list[LatentBlock]] = {}
    for block in predictor.latent:
        by_kind.setdefault(type(block), []).append(block)
    for kind, blocks in by_kind.items():
        part, priors = kind.stated(blocks, mark)
        parts, lines = [*parts, part], lines + priors
    return parts, lines


def _likelihood(model: Model, parts: list[str]) -> list[Statement]:
    roles = model.design.roles
    parts = parts + ["offset"] * bool(roles.offset) + ["log(exposure)"] * bool(roles.exposure)
    outcome, *rest = model.family.statements(" + ".join(parts))
    if model.residuals:
        outcome = replace(outcome.with_argument(SIGMA.name, "Sigma"), distribution="Multi-normal")
    elif roles.se:
        outcome = outcome.with_argument(SIGMA.name, "se")
    elif roles.weights_are == "precisions":
        outcome = outcome.with_argument(SIGMA.name, "sigma/sqrt(weight)")
    notes = dict.fromkeys(
        "truncated" if role == "entry" else "censored" for role in roles.censoring
    )
    outcome = replace(outcome, note="; ".join(filter(None, [outcome.note, *notes])))
    return [outcome, *rest]


def _of_auxiliary(model: Model) -> list[Statement]:
    return [
        as_given(replace(hyperparameter, prior=model.chosen[hyperparameter.name]).statement())
        if hyperparameter.name in model.chosen
        else hyperparameter.statement()
        for hyperparameter in model.auxiliary
        if hyperparameter in model.reported_hyperparameters
    ]


def restated_priors(model: Model) -> pd.Series:
    texts = [text for block in model.population_blocks for text in block.restated_priors()]
    texts = [*texts[model.family.hides_intercept :], *model.family.summaries.values()]
    texts += [text for block in model.latent_blocks for text in block.restated_priors()]
    texts += model.residuals.restated_priors() if model.residuals else []
    texts += [_of_hyperparameter(model, each) for each in model.reported_hyperparameters]
    return pd.Series(texts, model.parameters, name="prior")


def _of_hyperparameter(model: Model, hyperparameter: Hyperparameter) -> str:
    unit = model.outcome_scale.unit_of(hyperparameter.name)
    line = replace(
        hyperparameter,
        prior=model.chosen.get(hyperparameter.name) or hyperparameter.prior.times(unit),
    ).statement()
    if (
        hyperparameter in model.population.prior.hyperparameters
    ):  # it may have another name, such as Half-Cauchy
        line = next(each for each in stated_model(model).statements if each.symbol == line.symbol)
    return (
        line.right_side()
        if line.symbol == hyperparameter.name
        else f"{line.symbol} ~ {line.right_side()}"
    )
