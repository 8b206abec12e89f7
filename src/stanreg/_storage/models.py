"""A model as JSON. The keys are the format's own, and stay when a class's fields are renamed."""

from dataclasses import replace

import numpy as np

from stanreg._design.design import MEAN, Column, Design
from stanreg._design.table.calendar import Calendar
from stanreg._design.table.roles import Roles
from stanreg._design.terms.nesting import Nesting
from stanreg._families.baseline import Baseline
from stanreg._families.categories import Categories
from stanreg._families.cox import Cox
from stanreg._families.families import FAMILIES
from stanreg._model.blocks.block import Block, LatentBlock
from stanreg._model.blocks.groups import GroupBlock
from stanreg._model.blocks.monotonic import kind_of_smooth
from stanreg._model.blocks.population import PopulationBlock
from stanreg._model.blocks.smooth import SmoothBlock
from stanreg._model.blocks.structured import kind_of_block
from stanreg._model.model import LinearPredictor, Model
from stanreg._model.outcome_scale import OutcomeScale
from stanreg._probability.links import LINKS
from stanreg._storage import dependence, priors, terms
from stanreg._storage.variables import read_variable, write_variable
from stanreg._types import Json


def write_model(model: Model) -> Json:
    design, roles, scale = model.design, model.design.roles, model.outcome_scale
    return {
        "formula": design.formula,
        "outcome": write_variable(design.outcome),
        "columns": {name: _write_column(column) for name, column in design.columns.items()},
        "roles": {
            "weights": roles.weights,
            "weights_are": roles.weights_are,
            "offset": roles.offset,
            "exposure": roles.exposure,
            "trials": roles.trials,
            "se": roles.se,
            "left_censored": roles.left_censored,
            "right_censored": roles.right_censored,
            "upper": roles.upper,
            "entry": roles.entry,
            "cluster": roles.cluster,
            "strata": roles.strata,
        },
        "offsets": [write_variable(offset) for offset in design.offsets],
        "censoring": {role: write_variable(each) for role, each in design.censoring.items()},
        "nestings": [write_nesting(each) for each in design.nestings],
        "family": model.family.name,
        "baseline": _write_baseline(model.family.baseline)
        if isinstance(model.family, Cox)
        else None,
        "family_scalars": [
            priors.write_hyperparameter(hyperparameter) for hyperparameter in model.auxiliary
        ],
        "chosen": priors.write_distributions(model.chosen),
        "predictors": {
            parameter: {"link": each.link.name, "blocks": list(map(_write_block, each.blocks))}
            for parameter, each in model.linear_predictors.items()
        },
        "outcome_scale": {
            "centre": scale.centre,
            "unit": scale.unit,
            "sigma_unit": scale.sigma_unit,
            "shape_unit": scale.shape_unit,
        },
        "standardize": model.standardize,
        "residuals": model.residuals and dependence.write_residuals(model.residuals),
        "outcomes": design.outcomes and dependence.write_outcomes(design.outcomes),
    }


def read_model(saved: Json) -> Model:
    predictors = {name: _read_predictor(name, each) for name, each in saved["predictors"].items()}
    roles, scale = saved["roles"], saved["outcome_scale"]
    residuals = dependence.read_residuals(saved["residuals"]) if saved["residuals"] else None
    design = Design(
        formula=saved["formula"],
        outcome=read_variable(saved["outcome"]),
        blocks={name: tuple(b.terms for b in each.blocks) for name, each in predictors.items()},
        columns={name: _read_column(column) for name, column in saved["columns"].items()},
        roles=Roles(
            weights=roles["weights"],
            weights_are=roles["weights_are"],
            offset=roles["offset"],
            exposure=roles["exposure"],
            trials=roles["trials"],
            se=roles["se"],
            left_censored=roles["left_censored"],
            right_censored=roles["right_censored"],
            upper=roles["upper"],
            entry=roles["entry"],
            cluster=roles["cluster"],
            strata=roles["strata"],
        ),
        offsets=tuple(read_variable(offset) for offset in saved["offsets"]),
        censoring={role: read_variable(each) for role, each in saved["censoring"].items()},
        nestings=tuple(map(_read_nesting, saved["nestings"])),
        series=residuals.series if residuals else None,
        outcomes=dependence.read_outcomes(saved["outcomes"]) if saved["outcomes"] else None,
    )
    settings = {"trials": roles["trials"]} if roles["trials"] else {}
    family = FAMILIES[saved["family"]](**settings, link=predictors[MEAN].link)
    if isinstance(family, Categories):
        family = replace(family, levels=tuple(design.outcome.levels or ()))
    if isinstance(family, Cox):
        family = replace(family, learned=_read_baseline(saved["baseline"]))
    return Model(
        design,
        family,
        predictors,
        tuple(
            priors.read_hyperparameter(hyperparameter) for hyperparameter in saved["family_scalars"]
        ),
        priors.read_distributions(saved["chosen"]),
        OutcomeScale(scale["centre"], scale["unit"], scale["sigma_unit"], scale["shape_unit"]),
        saved["standardize"],
        residuals,
    )


def _write_baseline(baseline: Baseline) -> Json:
    return {
        "start": baseline.start,
        "shift": baseline.shift,
        "last": baseline.last,
        "knots": baseline.knots,
        "matrix": baseline.matrix,
    }


def _read_baseline(saved: Json) -> Baseline:
    matrix = tuple(map(tuple, saved["matrix"]))
    return Baseline(saved["start"], saved["shift"], saved["last"], tuple(saved["knots"]), matrix)


def write_nesting(nesting: Nesting) -> Json:
    return {
        "columns": list(nesting.columns),
        "combinations": [list(each) for each in nesting.combinations],
        "counts": list(nesting.counts),
    }


def _read_nesting(saved: Json) -> Nesting:
    combinations = tuple(map(tuple, saved["combinations"]))
    return Nesting(tuple(saved["columns"]), combinations, tuple(saved["counts"]))


def _write_column(column: Column) -> Json:
    return {
        "text": column.text,
        "typical": column.typical,
        "span": column.span,
        "discrete": column.discrete,
        "true_false": column.true_false,
    } | ({"origin": column.calendar.origin} if column.calendar else {})


def _read_column(saved: Json) -> Column:
    return Column(
        text=saved["text"],
        typical=saved["typical"],
        span=saved["span"],
        discrete=saved["discrete"],
        true_false=saved["true_false"],
        calendar=Calendar(saved["origin"]) if "origin" in saved else None,
    )


def _write_block(block: Block) -> Json:
    if isinstance(block, PopulationBlock):
        return {
            "kind": "population",
            "draws": block.name,
            **terms.write_population(block.terms),
            "basis": priors.write_basis(block.basis, block.terms.names),
            "prior": priors.write_prior(block.prior),
            "requested": priors.write_request(block.requested),
        }
    assert isinstance(block, SmoothBlock | GroupBlock)
    sds = {
        "unit": float(block.unit),
        "sds": [priors.write_hyperparameter(hyperparameter) for hyperparameter in block.sds],
        "shapes": [priors.write_hyperparameter(each) for each in block.shapes],
        "chosen": priors.write_distributions(block.chosen),
    }
    if isinstance(block, SmoothBlock):
        line = priors.write_distribution(block.line_prior)
        return {"kind": "smooth", **terms.write_smooth(block.terms), "line_prior": line, **sds}
    basis = block.basis.tolist()
    return {"kind": "group", **terms.write_groups(block.terms), "basis": basis, **sds}


def _read_predictor(parameter: str, saved: Json) -> LinearPredictor:
    first, *others = saved["blocks"]
    population = terms.read_population(first)
    block = PopulationBlock(
        population,
        priors.read_basis(first["basis"], population.names),
        priors.read_prior(first["prior"]),
        priors.read_request(first["requested"]),
        parameter=parameter,
    )
    latent = tuple(_read_latent_block(parameter, each) for each in others)
    return LinearPredictor(LINKS[saved["link"]], block, latent)


def _read_latent_block(parameter: str, saved: Json) -> LatentBlock:
    sds = tuple(map(priors.read_hyperparameter, saved["sds"]))
    shared = saved["unit"], sds, priors.read_distributions(saved["chosen"])
    shapes = tuple(map(priors.read_hyperparameter, saved["shapes"]))
    if saved["kind"] == "smooth":
        line = priors.read_distribution(saved["line_prior"])
        return kind_of_smooth(smooth := terms.read_smooth(saved))(
            smooth, *shared, line, parameter=parameter, shapes=shapes
        )
    if saved["kind"] == "group":
        basis, groups = np.array(saved["basis"]), terms.read_groups(saved)
        return kind_of_block(groups)(groups, *shared, basis, parameter=parameter, shapes=shapes)
    raise ValueError(f"a block has the unknown kind {saved['kind']!r}")
