"""From a formula and a table in partitions to a problem, in three passes and one per transform."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from stanreg._algebra.quadratic import Quadratic
from stanreg._dask.design import PartitionedRows, learn_partitioned_design, unscaled_counts
from stanreg._dask.marginals import Marginals, tally_marginals
from stanreg._design.design import Design
from stanreg._design.table.roles import Roles
from stanreg._errors import ArgumentError
from stanreg._families.cox import Cox
from stanreg._families.family import Family
from stanreg._model import checks
from stanreg._model.build import kind_of_outcome, resolved_model, with_categories
from stanreg._model.observed import Observed
from stanreg._model.outcome_scale import OutcomeScale
from stanreg._model.population import components_of
from stanreg._model.problem import Problem
from stanreg._model.standardising import Standardised, likelihood_of, standardiser_of_bulk
from stanreg._priors.basis import Standardiser
from stanreg._priors.components import CONSTANT, separate_columns
from stanreg._priors.named import Flat, Prior


def build_partitioned(
    formula: str,
    data: Any,
    family: Family,
    prior: Prior,
    *,
    standardize: bool = True,
    missing: str = "drop",
    residuals: Any = None,
    structure: Any = None,
    **given_roles: str | None,
) -> Problem:
    """The arguments are those of `build_problem`."""
    if residuals or structure:
        raise ArgumentError(
            "residuals and structure need all the rows in one process, so the data cannot stay on "
            "Dask. Pass data.compute() if the columns that the model uses fit in memory."
        )
    if isinstance(family, Cox):
        raise ArgumentError(
            "A Cox model's baseline is learned from all the rows in one process, so the data "
            "cannot stay on Dask. Pass data.compute()."
        )
    roles = Roles(**given_roles, trials=family.trials_column)
    checks.check_roles(roles, family)
    design, rows = learn_partitioned_design(formula, data, roles, missing, kind_of_outcome(family))
    design, family = with_categories(design, family)
    checks.check_fitted_outcome(design, family, checks.checked_rows(design, family, rows.sample))
    marginals = tally_marginals(design, family, rows)
    is_whole = len(rows.sample) == rows.n_rows
    if not is_whole:  # the sample must show whether any row is censored
        rows = replace(rows, sample=pd.concat([rows.sample, marginals.censored_row]))
    columns = {name: marginals.described(name, each) for name, each in design.columns.items()}
    design = replace(design, columns=columns)
    sizes = _standardised(design, family, prior if standardize else None, rows, marginals)
    model = resolved_model(design, family, prior, rows.sample, sizes)
    if is_whole:
        return Problem(model, sizes.observed, rows.sample)
    source = replace(rows, n_observations=marginals.trials.total)
    return Problem(model, sizes.observed, rows.sample, source)


def _standardised(
    design: Design, family: Family, prior: Prior | None, rows: PartitionedRows, marginals: Marginals
) -> Standardised:
    terms, sample, additive = design.population.plain, rows.sample, family.sampled_as.additive
    components, scale, precision = None, OutcomeScale(), marginals.precision.mean
    counts = unscaled_counts(sample, design.roles)[0]
    if prior is not None:
        if prior.named == Flat():
            components = separate_columns(terms)
        else:
            tallies = {label: each / precision for label, each in marginals.numbers.items()}
            components = components_of(
                terms, sample, terms.matrix(sample), counts, not additive, tallies
            )
        scale = marginals.outcome_scale(family, centred=components[0].order == CONSTANT)
    observed_of = partial(_observed, design=design, family=family, scale=scale)
    quadratic = rows.parts.then(observed_of).total(_quadratic, Quadratic.joined)
    observed = replace(observed_of(sample), of_all_rows=quadratic)
    row_scale = precision**0.5 * scale.unit / scale.sigma_unit if additive else 1.0
    n_trials = marginals.trials.total * marginals.trials.mean
    mean = marginals.typical_mean(family)
    likelihood = likelihood_of(design, family, rows.n_rows, n_trials, mean, row_scale)
    if prior is None or components is None:
        return Standardised(None, scale, observed, likelihood)
    R = quadratic.R / row_scale
    standardiser = standardiser_of_bulk(design, family, prior, sample, counts / precision)
    standardiser = standardiser or Standardiser(components, R, likelihood.n_observations)
    return Standardised(standardiser, scale, observed, likelihood)


def _observed(frame: pd.DataFrame, design: Design, family: Family, scale: OutcomeScale) -> Observed:
    terms = design.population.plain
    return Observed.of(terms, terms.matrix(frame), design.rows(frame), family, scale)


def _quadratic(observed: Observed) -> Quadratic:
    return observed.quadratic
