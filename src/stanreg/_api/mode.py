"""The joint mode of a fitted model."""

import numpy as np
import pandas as pd

from stanreg._engine.sampler import optimize
from stanreg._errors import ModelError
from stanreg._model.model import Model
from stanreg._model.propriety import exact_fit
from stanreg._model.quadratic import summarise
from stanreg._model.tuned import mode_job
from stanreg._types import Array


def joint_mode(model: Model, frame: pd.DataFrame, draws: Array) -> Array:
    instead = "Use the posterior mean or median in summary()."
    if not model.prior.has_mode(len(model.design.names)):
        raise ModelError(
            f"The joint mode is degenerate under the {model.prior.name} prior: the density grows "
            f"without bound as the learned scale and the slopes go to zero together. {instead}"
        )
    rows, standard = model.standardised(model.rows(frame)), model.to_standard(draws)
    quadratic = summarise(rows, model.design.intercept)
    collapse = (
        f"The joint mode is degenerate: sigma goes to zero as rows are fitted exactly. {instead}"
    )
    if model.family.continuous and exact_fit(model, quadratic)[1]:
        raise ModelError(collapse)
    job = mode_job(model, rows, quadratic, standard)
    mode = job.read(optimize(job.program, job.data), np.random.default_rng(0))
    if model.family.continuous and mode[0, model.width] < 1e-3 * standard[:, model.width].min():
        raise ModelError(collapse)
    return model.to_user(mode)[0]
