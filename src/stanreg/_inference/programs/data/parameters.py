"""The data that the tuned programs share, as in stan/tuned/include/*_data.stan."""

from collections.abc import Sequence
from typing import Any

from stanreg._engine.records import Nuts, StanOutput
from stanreg._inference.coordinates.curve import Curve
from stanreg._inference.programs.job import CAREFUL, Job
from stanreg._model.draws import Draws
from stanreg._model.problem import Problem
from stanreg._priors.block_prior import BlockPrior
from stanreg._priors.shrinkage import LocalScales
from stanreg._probability.scalar import Scalar
from stanreg._resources import STAN
from stanreg._types import Array, Rng

TUNED = STAN / "tuned"
LOG_SCALE_SD = 0.5  # a rough posterior SD of log(tau) and its like, until the metric adapts


def tuned_job(
    program: str, problem: Problem, data: dict[str, Any], curve: Curve, *attempts: Nuts
) -> Job:
    """For a program whose draws are `theta`, and `scalars` in the order of the curve's names."""

    def read(output: StanOutput, rng: Rng) -> Draws:
        theta = {problem.model.population.standardised_name: output["theta"]}
        scalars = problem.own.gathered(read_scalars(output, curve))
        return problem.model.with_absolute_scalars(scalars | theta)

    return Job(TUNED / f"{program}.stan", data, read, (*attempts, *CAREFUL))


def read_scalars(output: StanOutput, curve: Curve) -> dict[str, Array]:
    return dict(zip(curve.names, output["scalars"].T, strict=True))


def parameters_data(
    prior: BlockPrior, in_any_order: Sequence[Scalar], curve: Curve
) -> dict[str, Any]:
    known = {scalar.name: scalar for scalar in in_any_order}
    scalars = [known[name] for name in curve.names]

    def argument(name: str) -> list[float]:
        return [scalar.prior.arguments().get(name, 0.0) for scalar in scalars]

    shrinkage = prior.shrinkage
    relative = isinstance(shrinkage, LocalScales) and shrinkage.relative_to_sigma
    return {
        "K": len(prior.coefficients),
        "kind": [distribution.code for distribution in prior.coefficients],
        "df": prior.df,
        "location": prior.location,
        "scale": prior.scale,
        "H": len(scalars),
        "lower_bound": [scalar.lower_bound for scalar in scalars],
        "upper_bound": [scalar.upper_bound for scalar in scalars],
        "scalar_kind": [scalar.prior.code for scalar in scalars],
        "scalar_df": argument("df"),
        "scalar_location": argument("loc"),
        "scalar_scale": argument("scale"),
        "scalar_shape": argument("shape"),
        "scalar_rate": argument("rate"),
        "scalar_a": argument("a"),
        "scalar_b": argument("b"),
        "sigma_index": index_of(curve, "sigma"),
        "lambda_index": index_of(curve, "lambda"),
        "tau_index": index_of(curve, "tau"),
        "slab_index": index_of(curve, "slab"),
        "r2_index": index_of(curve, "R2"),
        "unit_index": index_of(curve, "sigma") if relative else 0,
        "concentration": getattr(shrinkage, "concentration", 0),
        "guided_scale_index": index_of(curve, "guided_scale"),
        "n_knots": len(curve.knots),
        "knots": curve.knots,
        "knot_values": curve.values,
        "knot_slopes": curve.slopes,
        "linear_map": curve.linear_map,
        "increasing": curve.increasing,
    }


def index_of(curve: Curve, name: str) -> int:
    """A scalar's place, counted from 1 as Stan does, or 0 if there is none of that name."""
    return curve.names.index(name) + 1 if name in curve.names else 0
