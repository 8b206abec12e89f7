"""From format 1 to format 2, dictionary to dictionary.

Format 1 saved a prior's name and left the rest to the code. The numbers here are the defaults of
that release, under which its fits were made. They must never follow today's.
"""

from typing import Any

import numpy as np

from stanreg._storage.document import Document
from stanreg._storage.format_1_variables import variable_from_format_1
from stanreg._storage.rows import zone_record
from stanreg._types import Array, Json

_LINKS = {
    **dict.fromkeys(["gaussian", "student_t", "skew_normal"], "identity"),
    **dict.fromkeys(["bernoulli", "binomial"], "logit"),
    **dict.fromkeys(["poisson", "negative_binomial"], "log"),
}
_FLAT = {"kind": "flat"}
_SHRUNK_SLOPES = {"ridge": "normal", "lasso": "laplace", "horseshoe": "locally_scaled"}


def migrate(old: Document, terms: list[str]) -> Document:
    """`terms` name the saved coefficients."""
    saved, posterior = old.description, old.groups["posterior"]
    model, empty = saved["model"], list(saved["model"]["design"]["empty"])
    coefficients = posterior["coefficient"]
    draws: Json = {
        name: {"group": "posterior", "variable": name, "terms": None} for name in posterior
    }
    draws["coefficient"] = draws["coefficient"] | {"terms": terms + empty}
    name = "standardised_coefficient"
    draws[name] = {"group": "standardised", "variable": name, "terms": None}
    zeros = np.zeros((*coefficients.shape[:2], len(empty)))
    groups = old.groups | {
        "posterior": posterior | {"coefficient": np.dstack([coefficients, zeros])},
        "standardised": {name: _standardised(coefficients, model["scaling"])},
    }
    table, weights = saved.get("table"), model["design"]["roles"].get("weights")
    n_observations = None
    if table and weights:
        column = old.groups["constant_data"]["values"][:, table["columns"].index(weights)]
        n_observations = float(column.sum())
    description = {
        "model": _model(model, terms),
        "draws": draws,
        "seed": saved["seed"],
        "provenance": saved["provenance"],
        "n_rows": model["n_obs"],
        "n_observations": n_observations,
        "cautions": [],
        "doubts": [],
        "table": table and table | {"index": [_labels(notes) for notes in table["index"]]},
    }
    return Document(description, groups)


def _model(old: Json, terms: list[str]) -> Json:
    design, scaling, family = old["design"], old["scaling"], old["family"][0]
    roles = {role: design["roles"].get(role) for role in ("weights", "offset", "trials")}
    boolean_outcome = design["true_false"] and design["outcome"]["source"]
    (name, settings), prior = old["prior"], _prior(old, terms)
    if name == "informative":
        settings = {term: chosen["prior"] for term, chosen in prior["chosen"].items()}
    block = {
        "kind": "population",
        "draws": "coefficient",
        "intercept": design["intercept"],
        "factors": [variable_from_format_1(variable) for variable in design["factors"]],
        "products": [
            [{"factor": variable, "drops_a_level": reduced} for variable, reduced in product]
            for product in design["products"]
        ],
        "empty": design["empty"],
        "targets": [],
        "basis": _basis(scaling, terms, design["empty"]),
        "prior": prior,
        "requested": {"name": name, "settings": settings},
    }
    return {
        "formula": design["formula"],
        "outcome": variable_from_format_1(design["outcome"]),
        "columns": {
            name: column | {"true_false": f"Q({name!r})" == boolean_outcome}
            for name, column in design["columns"].items()
        },
        "roles": roles
        | {"weights_are": roles["weights"] and "counts", "exposure": None, "se": None}
        | {"left_censored": None, "right_censored": None},
        "censoring": {},
        "offsets": [variable_from_format_1(design["offset"])] if design["offset"] else [],
        "family": family,
        "family_scalars": _family_scalars(family, flat=name == "flat"),
        "chosen": {},
        "predictors": {"mu": {"link": _LINKS[family], "blocks": [block]}},
        "outcome_scale": {
            "centre": scaling["y_centre"],
            "unit": scaling["y_scale"],
            "sigma_unit": scaling["y_scale"],
        },
        "standardize": old["standardize"],
    }


def _basis(scaling: Json, terms: list[str], empty: Json) -> Json:
    """Each column was centred and divided by its own standard deviation."""
    first = int(scaling["intercept"])
    rows: Json = {name: {"origin": 0.0, "places": [], "loadings": []} for name in empty}
    for place, scale in enumerate(scaling["x_scale"], first):
        rows[terms[place]] = {"origin": 0.0, "places": [place], "loadings": [1 / scale]}
    if first:
        shifts = [-c / s for c, s in zip(scaling["x_centre"], scaling["x_scale"], strict=True)]
        places = list(range(len(terms)))
        rows[terms[0]] = {"origin": scaling["y_centre"], "places": places, "loadings": [1, *shifts]}
    return {"size": len(terms), "unit": scaling["y_scale"], "intercepts": first, "terms": rows}


def _standardised(coefficients: Array, scaling: Json) -> Array:
    theta, first = coefficients.copy(), int(scaling["intercept"])
    if first:
        theta[..., 0] += theta[..., 1:] @ np.array(scaling["x_centre"]) - scaling["y_centre"]
    theta[..., first:] *= scaling["x_scale"]
    return theta / scaling["y_scale"]


def _prior(old: Json, terms: list[str]) -> Json:
    (name, settings), scaling = old["prior"], old["scaling"]
    first, has_sigma = int(scaling["intercept"]), _LINKS[old["family"][0]] == "identity"
    intercept = slope = _FLAT if name == "flat" else _student_t(3, 10 if has_sigma else 2.5)
    shrinkage = None
    if name in _SHRUNK_SLOPES:
        slope = {"kind": _SHRUNK_SLOPES[name], "location": 0, "scale": 1}
        shrinkage = _shrinkage(old, len(terms) - first, has_sigma)
    coefficients, chosen = [intercept] * first + [slope] * (len(terms) - first), {}
    for term, given in (settings if name == "informative" else {}).items():
        place = terms.index(term)
        prior = {"kind": "student_t", "df": given["df"]} if "df" in given else {"kind": "normal"}
        prior |= {"location": given["loc"], "scale": given["scale"]}
        origin = scaling["y_centre"] if place < first else 0
        unit = scaling["y_scale"] / (1 if place < first else scaling["x_scale"][place - first])
        standardised = {"location": (given["loc"] - origin) / unit, "scale": given["scale"] / unit}
        coefficients[place], chosen[term] = prior | standardised, {"prior": prior, "place": place}
    return {
        "coefficients": coefficients,
        "intercepts": first,
        "slope": slope,
        "shrinkage": shrinkage,
        "chosen": chosen,
    }


def _shrinkage(old: Json, slopes: int, has_sigma: bool) -> Json:
    name, settings = old["prior"]
    if name != "horseshoe":
        prior = {"kind": "gamma", "shape": settings["tau"], "rate": 1}
        return {"kind": "shared", "scale": _scalar("lambda", prior)}
    nonzero = settings["expected_nonzero"] or min(5, slopes / 2)
    tau = _scalar("tau", _student_t(1, nonzero / (slopes - nonzero) * old["unit_error"]))
    slab = {"kind": "root_inverse_gamma", "shape": 2, "scale": 2 * settings["slab_scale"] ** 2}
    return {
        "kind": "horseshoe",
        "tau": tau | {"relative_to_sigma": has_sigma},
        "slab": _scalar("slab", slab),
    }


def _family_scalars(family: str, flat: bool) -> list[Json]:
    sigma = _scalar("sigma", _FLAT if flat else _student_t(3, 10))
    nu = _scalar("nu", {"kind": "gamma", "shape": 2, "rate": 0.1}, lower_bound=1)
    skew = _scalar("skew", {"kind": "normal", "location": 0, "scale": 4}, lower_bound=None)
    phi = _scalar("phi", {"kind": "inverse_squared_exponential", "rate": 1})
    return {
        "gaussian": [sigma],
        "student_t": [sigma, nu],
        "skew_normal": [sigma, skew],
        "negative_binomial": [phi],
    }.get(family, [])


def _scalar(name: str, prior: Json, lower_bound: Any = 0) -> Json:
    return {
        "name": name,
        "prior": prior,
        "lower_bound": lower_bound,
        "relative_to_sigma": False,
        "is_probability": False,
    }


def _student_t(df: float, scale: float) -> Json:
    return {"kind": "student_t", "df": df, "location": 0, "scale": scale}


def _labels(notes: Json) -> Json:
    if "unit" in notes:
        return notes | {"kind": "times", "zone": zone_record(notes["zone"])}
    return notes | {"kind": "labels" if "labels" in notes else "numbers"}
