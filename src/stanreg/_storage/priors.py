"""Priors as JSON: both what was asked for, and what that came to."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from stanreg._priors.basis import Basis
from stanreg._priors.block_prior import BlockPrior, Chosen, LocalScales, SharedScale
from stanreg._priors.named import PRIORS, Informative, Prior
from stanreg._probability.distributions import DISTRIBUTIONS, Distribution
from stanreg._probability.scalar import Scalar
from stanreg._types import Json

# The saved names of each distribution's arguments, in the order that its class takes them.
_ARGUMENTS = {
    "flat": (),
    "normal": ("location", "scale"),
    "student_t": ("df", "location", "scale"),
    "laplace": ("location", "scale"),
    "locally_scaled": ("location", "scale"),
    "gamma": ("shape", "rate"),
    "root_inverse_gamma": ("shape", "scale"),
    "inverse_squared_exponential": ("rate",),
}


def write_distribution(distribution: Distribution) -> Json:
    values = map(float, distribution.arguments().values())
    arguments = zip(_ARGUMENTS[distribution.kind], values, strict=True)
    return {"kind": distribution.kind, **dict(arguments)}


def read_distribution(saved: Json) -> Distribution:
    return DISTRIBUTIONS[saved["kind"]](*(saved[name] for name in _ARGUMENTS[saved["kind"]]))


def write_distributions(named: Mapping[str, Distribution]) -> Json:
    return {name: write_distribution(each) for name, each in named.items()}


def read_distributions(saved: Json) -> dict[str, Distribution]:
    return {name: read_distribution(each) for name, each in saved.items()}


def write_scalar(scalar: Scalar) -> Json:
    return {
        "name": scalar.name,
        "prior": write_distribution(scalar.prior),
        "lower_bound": scalar.lower_bound if scalar.bounded else None,
        "relative_to_sigma": scalar.relative_to_sigma,
    }


def read_scalar(saved: Json) -> Scalar:
    bound = -np.inf if saved["lower_bound"] is None else saved["lower_bound"]
    return Scalar(
        saved["name"], read_distribution(saved["prior"]), bound, saved["relative_to_sigma"]
    )


def write_prior(prior: BlockPrior) -> Json:
    shrinkage = None
    if isinstance(prior.shrinkage, SharedScale):
        shrinkage = {"kind": "shared", "scale": write_scalar(prior.shrinkage.scale)}
    elif prior.shrinkage:
        tau, slab = write_scalar(prior.shrinkage.tau), write_scalar(prior.shrinkage.slab)
        shrinkage = {"kind": "local", "tau": tau, "slab": slab}
    return {
        "coefficients": [write_distribution(each) for each in prior.coefficients],
        "intercept": prior.intercept,
        "slope": write_distribution(prior.slope),
        "shrinkage": shrinkage,
        "chosen": {
            name: {"prior": write_distribution(chosen.prior), "place": chosen.place}
            for name, chosen in prior.chosen.items()
        },
    }


def read_prior(saved: Json) -> BlockPrior:
    shrinkage: SharedScale | LocalScales | None = None
    if (scales := saved["shrinkage"]) and scales["kind"] == "shared":
        shrinkage = SharedScale(read_scalar(scales["scale"]))
    elif scales:
        shrinkage = LocalScales(read_scalar(scales["tau"]), read_scalar(scales["slab"]))
    chosen = {
        name: Chosen(read_distribution(each["prior"]), each["place"])
        for name, each in saved["chosen"].items()
    }
    coefficients = [read_distribution(each) for each in saved["coefficients"]]
    slope = read_distribution(saved["slope"])
    return BlockPrior(coefficients, saved["intercept"], slope, shrinkage, chosen)


def write_request(requested: Prior) -> Json:
    """Its settings have the names of public arguments, which do not change."""
    settings = requested.settings()
    if isinstance(requested, Informative):
        settings = write_distributions(requested.chosen())
    return {"name": requested.name, "settings": settings}


def read_request(saved: Json) -> Prior:
    if saved["name"] == Informative.name:
        return Informative(read_distributions(saved["settings"]))
    return PRIORS[saved["name"]](**saved["settings"])


def write_basis(basis: Basis, names: list[str]) -> Json:
    matrix = basis.matrix
    places = np.split(matrix.indices, matrix.indptr[1:-1])
    loadings = np.split(matrix.data, matrix.indptr[1:-1])
    terms = {
        name: {"origin": origin, "places": at.tolist(), "loadings": values.tolist()}
        for name, origin, at, values in zip(names, basis.origin, places, loadings, strict=True)
    }
    return {"size": basis.size, "unit": basis.unit, "intercept": basis.intercept, "terms": terms}


def read_basis(saved: Json, names: list[str]) -> Basis:
    terms = [saved["terms"][name] for name in names]
    places = np.concatenate([term["places"] for term in terms]).astype(int)
    loadings = np.concatenate([term["loadings"] for term in terms])
    rows = np.repeat(np.arange(len(terms)), [len(term["places"]) for term in terms])
    matrix = sparse.csr_array((loadings, (rows, places)), (len(terms), saved["size"]))
    origin = np.array([term["origin"] for term in terms])
    return Basis(matrix, origin, saved["unit"], saved["intercept"])
