"""A model in words."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from stanreg._errors import listing
from stanreg._model.distributions import LocationScale
from stanreg._model.model import Model
from stanreg._model.statement import number


def heading(model: Model) -> list[str]:
    roles = "".join(f"; {role} from {name}" for role, name in model.design.roles.items())
    lines = [
        f"Bayesian regression: {model.design.formula}",
        f"{model.n_obs:,} rows; {model.family.name} family; {model.prior.name} prior{roles}.",
    ]
    return [*lines, event(model)] if event(model) else lines


def event(model: Model) -> str:
    name = model.design.outcome.name
    return "" if model.event is None else f"The event is {name} = {model.event}."


def notes(model: Model) -> list[str]:
    if not (model.standardize and model.prior.proper):
        return ["Estimates are in the data's units."]
    centred = model.design.intercept and model.scaling.x_centre.any()
    return [
        "The model is stated for standardised data. Below, coefficients and their priors are in "
        "the data's units."
        + " The intercept's prior holds at the predictors' means."
        * int(centred)
    ]


def in_words(model: Model) -> str:
    design, family = model.design, model.family
    predictors = listing(design.predictors, 12)
    depends = f"{family.depends} {predictors}" if predictors else "is the same for every row"
    return (
        f"The outcome {design.outcome.name} follows a {family.stated[0]} distribution whose mean "
        f"{depends}. The model has {model.prior.in_words}."
    )


def as_code(
    model: Model, shape: tuple[int, ...], seed: int, program: str, warmup: int | None
) -> str:
    """The call that repeats a fit."""
    roles = model.design.roles
    family = f"sr.{model.family!r}" if "trials" in roles else repr(model.family.name)
    given = {role: roles.get(role) for role in ("weights", "offset")}
    usual = {
        "weights": None,
        "offset": None,
        "standardize": True,
        "program": "tuned",
        "warmup": None,
    }
    chosen = given | {"standardize": model.standardize, "program": program, "warmup": warmup}
    options = "".join(f"{key}={value!r}, " for key, value in chosen.items() if value != usual[key])
    return (
        f'import stanreg as sr\n\ndata = sr.read_table("your-file")\nfit = sr.fit(\n'
        f"    {model.design.formula!r}, data,\n"
        f"    family={family}, prior={model.prior.as_code()},\n"
        f"    {options}chains={shape[0]}, draws={shape[1]}, seed={seed},\n)"
    )


def expected_outcome(model: Model) -> str:
    name = model.design.outcome.name
    if model.event is not None:
        return f"Probability that {name} = {model.event}"
    return f"{name} per trial" if "trials" in model.design.roles else name


def held(model: Model, predictor: str, at: Mapping[str, Any]) -> str:
    """Where the other predictors stay while one of them varies."""
    others = {name: model.design.columns[name] for name in model.design.predictors}
    others.pop(predictor, None)
    values = {name: c.typical for name, c in others.items() if c.discrete} | dict(at)
    parts = [f"{k} = {v if isinstance(v, str) else number(v)}" for k, v in values.items()]
    parts += ["other predictors at their means"] * bool(others.keys() - values.keys())
    return f"With {', '.join(parts)}" if parts else ""


def effective_priors(model: Model) -> pd.Series:
    scaling, first = model.scaling, int(model.design.intercept)
    texts = []
    scaled = zip(model.bound.coefficients, scaling.origin, scaling.unit, strict=True)
    for index, (prior, origin, unit) in enumerate(scaled):
        if isinstance(prior, LocationScale):
            *shape, scale = map(number, vars(prior.rescaled(origin, unit)).values())
            factor = model.prior.multiplier if index >= first else ""
            texts.append(f"{prior.name}({', '.join([*shape, f'{scale} {factor}'.strip()])})")
        else:
            texts.append(prior.name)
    stated = {line.symbol: line for line in model.stated.statements}
    for index, scalar in enumerate(model.scalars):
        line = stated[scalar.statement().symbol]
        if not index and model.family.continuous and isinstance(scalar.prior, LocationScale):
            line = scalar.prior.rescaled(0, scaling.y_scale).statement(scalar.name, 0)
        texts.append(f"{line.symbol} ~ " * (line.symbol != scalar.name) + line.right_side())
    return pd.Series(texts, model.parameters, name="prior")
