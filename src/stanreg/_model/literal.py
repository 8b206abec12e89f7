"""Jobs for the article's own programs."""

from typing import Any

import numpy as np

from stanreg._design.design import Rows
from stanreg._engine.records import Nuts, StanOutput
from stanreg._errors import ArgumentError
from stanreg._model.job import CAREFUL, Job, check_cells
from stanreg._model.model import Model
from stanreg._resources import programs
from stanreg._types import Array, Rng


def literal_job(model: Model, rows: Rows) -> Job:
    name = model.prior.literal
    if not (name and model.family.conjugate and model.design.intercept) or (rows.weights % 1).any():
        raise ArgumentError(
            "The literal programs cover the Gaussian family with an intercept, whole-number "
            "weights and the priors flat, weak and ridge. Use program='tuned' for this model."
        )
    check_cells(rows.weights.sum() * model.width)
    X, y = (np.repeat(values, rows.weights.astype(int), axis=0) for values in (rows.X, rows.y))
    data: dict[str, Any] = {"N": len(y), "P": X.shape[1], "X": X, "y": y, **model.prior.settings()}
    if not model.prior.proper and X.shape[1] == 1:
        name, data["X"] = "simple_regression", X[:, 0]

    def read(output: StanOutput, rng: Rng) -> Array:
        return np.hstack([output[name] for name in ("alpha", "beta", "sigma", "lambda")])

    return Job(programs()[name], data, read, (Nuts(), *CAREFUL))
