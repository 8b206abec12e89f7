"""A model in words."""

from collections.abc import Mapping
from typing import Any

from stanreg._errors import listing
from stanreg._model.model import Model
from stanreg._post.fitted import Fitted
from stanreg._probability.statement import number
from stanreg._report.priors import is_approximate


def heading(fitted: Fitted) -> list[str]:
    model, roles = fitted.model, fitted.model.design.roles
    rows = f"{fitted.n_rows:,} rows"
    if fitted.n_observations is not None:
        rows += f", counted as {round(fitted.n_observations, 2):,.15g} observations"
    parts = [rows, f"{model.family.name} family", f"{model.population.requested.name} prior"]
    weights = {"precisions": "precisions", "survey": "survey weights"}.get(roles.weights_are or "")
    columns = {
        weights or "weights": roles.weights,
        "offset": roles.offset,
        "exposure": roles.exposure,
        "trials": roles.trials,
    }
    parts += [f"{role} from {name}" for role, name in columns.items() if name]
    lines = [f"Bayesian regression: {model.design.formula}", f"{'; '.join(parts)}."]
    return [*lines, event(model)] if event(model) else lines


def event(model: Model) -> str:
    name = model.design.outcome.name
    return "" if model.event is None else f"The event is {name} = {model.event}."


def notes(model: Model) -> list[str]:
    block = model.population
    lines = ["Estimates are in the data's units."]
    if model.standardize and block.prior.proper:
        line = (
            "The model is stated for standardised data. Below, coefficients and their priors are "
            "in the data's units."
        )
        if block.terms.intercept and len(block.basis.loadings(0)[0]) > 1:
            line += " The intercept's prior holds at the predictors' means."
        lines = [line]
        if any(is_approximate(block, column) for column in range(len(block.terms.names))):
            lines.append(
                'A prior marked "about" is that of a sum of standardised coefficients, such as '
                "the difference between two levels."
            )
    if model.design.roles.weights_are == "survey":
        lines.append("The intervals allow for the survey weights, but not for clusters or strata.")
    return lines


def in_words(model: Model) -> str:
    design, family = model.design, model.family
    scale = family.link.coefficients_are
    depends = f"depends, with coefficients {scale}, on" if scale else "depends on"
    predictors = listing(design.predictors, 12)
    mean = f"{depends} {predictors}" if predictors else "is the same for every row"
    return (
        f"The outcome {design.outcome.name} follows a {family.stated[0]} distribution whose mean "
        f"{mean}. The model has {model.population.requested.in_words}."
    )


def as_code(fitted: Fitted) -> str:
    """The call that repeats a fit."""
    model, provenance = fitted.model, fitted.provenance
    roles, (chains, draws, _) = model.design.roles, fitted.values.shape
    family = f"sr.{model.family!r}" if roles.trials else repr(model.family.name)
    options: dict[str, Any] = {role: name for role, name in roles.given.items() if role != "trials"}
    options |= {} if model.standardize else {"standardize": False}
    options |= {} if provenance.program == "tuned" else {"program": provenance.program}
    options |= {} if provenance.warmup is None else {"warmup": provenance.warmup}
    options |= {"chains": chains, "draws": draws, "seed": fitted.seed}
    return (
        f'import stanreg as sr\n\ndata = sr.read_table("your-file")\nfit = sr.fit(\n'
        f"    {model.design.formula!r}, data,\n"
        f"    family={family}, prior={model.population.requested.as_code()},\n"
        f"    {', '.join(f'{key}={value!r}' for key, value in options.items())},\n)"
    )


def expected_outcome(model: Model) -> str:
    name = model.design.outcome.name
    if model.event is not None:
        return f"Probability that {name} = {model.event}"
    return f"{name} per trial" if model.design.roles.trials else name


def held(model: Model, predictor: str, at: Mapping[str, Any]) -> str:
    """Where the other predictors stay while one of them varies."""
    others = {name: model.design.columns[name] for name in model.design.predictors}
    others.pop(predictor, None)
    values = {name: c.typical for name, c in others.items() if c.discrete} | dict(at)
    parts = [f"{k} = {v if isinstance(v, str) else number(v)}" for k, v in values.items()]
    if others.keys() - values.keys():
        parts.append("other predictors at their means")
    return f"With {', '.join(parts)}" if parts else ""
