"""The data of stan/tuned/include/hyperparameters_data.stan."""

from collections.abc import Sequence
from typing import Any

from stanreg._inference.coordinates.curve import Curve
from stanreg._probability.hyperparameter import Hyperparameter

# The columns of `prior_argument`, which hyperparameters.stan names.
PRIOR_ARGUMENTS = ("df", "loc", "scale", "shape", "rate", "a", "b")


def hyperparameters_data(in_any_order: Sequence[Hyperparameter], curve: Curve) -> dict[str, Any]:
    known = {each.name: each for each in in_any_order}
    ordered = [known[name] for name in curve.names]
    return {
        "H": len(ordered),
        "sigma_index": index_of(curve, "sigma"),
        "lambda_index": index_of(curve, "lambda"),
        "lower_bound": [each.lower_bound for each in ordered],
        "upper_bound": [each.upper_bound for each in ordered],
        "sd_unit": [getattr(each, "unit", 0) for each in ordered],
        "prior_kind": [each.prior.code for each in ordered],
        "prior_argument": [
            [each.prior.arguments().get(name, 0) for name in PRIOR_ARGUMENTS] for each in ordered
        ],
        "n_knots": len(curve.knots),
        "knots": curve.knots,
        "knot_values": curve.values,
        "knot_slopes": curve.slopes,
        "linear_map": curve.linear_map,
        "increasing": curve.increasing,
    }


def index_of(curve: Curve, name: str) -> int:
    """A hyperparameter's place, counted from 1 as Stan does, or 0 if there is none of that name."""
    return curve.names.index(name) + 1 if name in curve.names else 0
