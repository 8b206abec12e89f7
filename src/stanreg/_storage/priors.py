"""Priors as JSON: both what was asked for, and what that came to."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from stanreg._priors.basis import Basis
from stanreg._priors.block_prior import BlockPrior, Chosen
from stanreg._priors.named import PRIORS, Informative, Prior, Weak
from stanreg._priors.shrinkage import RegularisedHorseshoe, SharedScale, Shrinkage, VarianceShares
from stanreg._probability import distributions, positive
from stanreg._probability.distributions import Distribution
from stanreg._probability.hyperparameter import Hyperparameter
from stanreg._types import Json

# The saved names of each distribution's arguments, in the order that its class takes them.
ARGUMENTS: dict[type[Distribution], tuple[str, ...]] = {
    Distribution: (),
    distributions.Normal: ("location", "scale"),
    distributions.StudentT: ("df", "location", "scale"),
    distributions.Laplace: ("location", "scale"),
    distributions.LocallyScaled: ("location", "scale"),
    distributions.LKJ: ("shape",),
    positive.Gamma: ("shape", "rate"),
    positive.Exponential: ("rate",),
    positive.LogNormal: ("location", "scale"),
    positive.RootInverseGamma: ("shape", "scale"),
    positive.InverseSquaredExponential: ("rate",),
    positive.BetaPrior: ("a", "b"),
}
_BY_KIND = {distribution.kind: distribution for distribution in ARGUMENTS}


def write_distribution(distribution: Distribution) -> Json:
    arguments = zip(ARGUMENTS[type(distribution)], distribution.arguments().values(), strict=True)
    return {"kind": distribution.kind, **dict(arguments), **distribution.bounds()}


def read_distribution(saved: Json) -> Distribution:
    distribution = _BY_KIND[saved["kind"]]
    bounds = {end: saved[end] for end in ("lower", "upper") if end in saved}
    return distribution(*(saved[name] for name in ARGUMENTS[distribution]), **bounds)


def write_distributions(named: Mapping[str, Distribution]) -> Json:
    return {name: write_distribution(each) for name, each in named.items()}


def read_distributions(saved: Json) -> dict[str, Distribution]:
    return {name: read_distribution(each) for name, each in saved.items()}


def write_hyperparameter(hyperparameter: Hyperparameter) -> Json:
    return {
        "name": hyperparameter.name,
        "prior": write_distribution(hyperparameter.prior),
        "lower_bound": hyperparameter.lower_bound if hyperparameter.bounded else None,
        "relative_to_sigma": hyperparameter.relative_to_sigma,
        "is_probability": hyperparameter.is_probability,
    }


def read_hyperparameter(saved: Json) -> Hyperparameter:
    bound = -np.inf if saved["lower_bound"] is None else saved["lower_bound"]
    prior = read_distribution(saved["prior"])
    return Hyperparameter(
        saved["name"], prior, bound, saved["relative_to_sigma"], saved["is_probability"]
    )


def write_prior(prior: BlockPrior) -> Json:
    return {
        "coefficients": [write_distribution(each) for each in prior.coefficients],
        "intercepts": prior.n_intercepts,
        "slope": write_distribution(prior.slope),
        "shrinkage": _write_shrinkage(prior.shrinkage),
        "chosen": {
            name: {"prior": write_distribution(chosen.prior), "place": chosen.place}
            for name, chosen in prior.chosen.items()
        },
    }


def read_prior(saved: Json) -> BlockPrior:
    shrinkage = saved["shrinkage"] and _read_shrinkage(saved["shrinkage"])
    chosen = {
        name: Chosen(read_distribution(each["prior"]), each["place"])
        for name, each in saved["chosen"].items()
    }
    coefficients = [read_distribution(each) for each in saved["coefficients"]]
    slope = read_distribution(saved["slope"])
    return BlockPrior(coefficients, saved["intercepts"], slope, shrinkage, chosen)


def _write_shrinkage(scales: Shrinkage | None) -> Json | None:
    match scales:
        case SharedScale(scale):
            return {"kind": "shared", "scale": write_hyperparameter(scale)}
        case RegularisedHorseshoe(tau, slab):
            return {
                "kind": "horseshoe",
                "tau": write_hyperparameter(tau),
                "slab": write_hyperparameter(slab),
            }
        case VarianceShares(r2, concentration, has_sigma):
            settings = {"concentration": concentration, "relative_to_sigma": has_sigma}
            return {"kind": "r2d2", "r2": write_hyperparameter(r2), **settings}
    return None


def _read_shrinkage(saved: Json) -> Shrinkage:
    if saved["kind"] == "shared":
        return SharedScale(read_hyperparameter(saved["scale"]))
    if saved["kind"] == "horseshoe":
        return RegularisedHorseshoe(
            read_hyperparameter(saved["tau"]), read_hyperparameter(saved["slab"])
        )
    r2 = read_hyperparameter(saved["r2"])
    return VarianceShares(r2, saved["concentration"], saved["relative_to_sigma"])


def write_request(requested: Prior) -> Json:
    """Its settings have the names of public arguments, which do not change."""
    if isinstance(requested, Informative):
        given, rest = write_distributions(requested.given), write_request(requested.rest)
        return {"name": requested.name, "settings": given, "rest": rest}
    return {"name": requested.name, "settings": requested.settings()}


def read_request(saved: Json) -> Prior:
    if saved["name"] == Informative.name:
        rest = read_request(saved["rest"]) if "rest" in saved else Weak()
        return Informative(read_distributions(saved["settings"]), rest)
    return PRIORS[saved["name"]](**saved["settings"])


def write_basis(basis: Basis, names: list[str]) -> Json:
    matrix = basis.matrix
    places = np.split(matrix.indices, matrix.indptr[1:-1])
    loadings = np.split(matrix.data, matrix.indptr[1:-1])
    terms = {
        name: {"origin": origin, "places": at.tolist(), "loadings": values.tolist()}
        for name, origin, at, values in zip(names, basis.origin, places, loadings, strict=True)
    }
    return {
        "size": basis.size,
        "unit": basis.unit,
        "intercepts": basis.n_intercepts,
        "terms": terms,
    }


def read_basis(saved: Json, names: list[str]) -> Basis:
    terms = [saved["terms"][name] for name in names]
    places = np.concatenate([term["places"] for term in terms]).astype(int)
    loadings = np.concatenate([term["loadings"] for term in terms])
    rows = np.repeat(np.arange(len(terms)), [len(term["places"]) for term in terms])
    matrix = sparse.csr_array((loadings, (rows, places)), (len(terms), saved["size"]))
    origin = np.array([term["origin"] for term in terms])
    return Basis(matrix, origin, saved["unit"], saved["intercepts"])
