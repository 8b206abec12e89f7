"""A model: a design, a family and a prior, with the scaling that joins them."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stanreg._design.columns import row_name
from stanreg._design.design import Design, Rows
from stanreg._design.learn import learn_design
from stanreg._design.scaling import Scaling, learn_scaling, unscaled
from stanreg._errors import DataError, listing
from stanreg._model.distributions import Scalar, StudentT
from stanreg._model.families import FAMILIES
from stanreg._model.family import SIGMA, Family
from stanreg._model.priors import Bound, Prior, Setting, Weak, restore_prior
from stanreg._model.statement import StatedModel
from stanreg._types import Array, Rng

LARGEST_OFFSET = 100  # under a link, where exp(offset) is an exposure


@dataclass(frozen=True, eq=False)
class Model:
    design: Design
    family: Family
    prior: Prior
    standardize: bool
    scaling: Scaling
    n_obs: int
    unit_error: float

    @cached_property
    def bound(self) -> Bound:
        design, family = self.design, self.family
        weak = StudentT(3, 0, family.weak_scale)
        setting = Setting(
            design.coefficients,
            design.intercept,
            self.scaling,
            weak,
            self.unit_error,
            family.continuous,
        )
        return self.prior.bind(setting)

    @cached_property
    def own(self) -> tuple[Scalar, ...]:
        """The family's parameters."""
        sigma = replace(SIGMA, prior=self.prior.sigma())
        return tuple(sigma if scalar == SIGMA else scalar for scalar in self.family.scalars)

    def own_values(self, free: Array) -> list[Any]:
        """The family's parameters on their natural scale."""
        return [scalar.value(each) for scalar, each in zip(self.own, free, strict=True)]

    @property
    def scalars(self) -> tuple[Scalar, ...]:
        return self.own + self.bound.scalars

    @property
    def width(self) -> int:
        return len(self.design.coefficients)

    @cached_property
    def parameters(self) -> list[str]:
        taken = self.design.coefficients
        return taken + [s.name + " (parameter)" * (s.name in taken) for s in self.scalars]

    @property
    def event(self) -> str | None:
        """The outcome's value whose probability is modelled, if it is binary."""
        unlabelled = "True" if self.design.true_false else "1"
        return (
            (self.design.outcome.levels or [unlabelled])[-1] if self.family.takes_labels else None
        )

    @cached_property
    def stated(self) -> StatedModel:
        design = self.design
        parts = {
            "alpha": design.intercept,
            "X beta": design.names,
            "offset": "offset" in design.roles,
        }
        linear = " + ".join(part for part, present in parts.items() if present)
        lines = [*self.family.statements(linear), *self.bound.statements]
        return StatedModel(lines + [scalar.statement() for scalar in self.own])

    def to_user(self, draws: Array) -> Array:
        """Draws by `parameters`, from the standardised scale. Shrinkage scales stay on it."""
        draws = np.hstack([self.scaling.to_user(draws[:, : self.width]), draws[:, self.width :]])
        if self.family.continuous:
            draws[:, self.width] *= self.scaling.y_scale
        return draws

    def to_standard(self, draws: Array) -> Array:
        theta, scalars = self.scaling.to_standard(draws[:, : self.width]), draws[:, self.width :]
        units = np.ones(scalars.shape[1])
        units[: self.family.continuous] = self.scaling.y_scale
        return np.hstack([theta, scalars / units])

    def rows(self, frame: pd.DataFrame) -> Rows:
        """Rows with their outcome, checked against the family."""
        return _check_outcome(self.design, self.family, frame, self.design.rows(frame))

    def standardised(self, rows: Rows) -> Rows:
        return self.scaling.apply(rows, self.family.continuous)

    def absolute_scalars(self, scalars: Array) -> Array:
        """Draws of the scalars, with those that are sampled per sigma multiplied by it."""
        relative = [scalar.per_sigma and self.family.continuous for scalar in self.scalars]
        return scalars * np.where(relative, scalars[:, :1], 1)

    def sample_prior(self, rng: Rng, size: int) -> Array:
        """Standardised draws by `parameters` from a proper prior."""
        scalars = np.reshape([scalar.sample(rng, size) for scalar in self.scalars], (-1, size)).T
        scalars = self.absolute_scalars(scalars)
        theta = np.column_stack([prior.sample(rng, size) for prior in self.bound.coefficients])
        scales = self.prior.draw_scales(rng, scalars[:, len(self.own) :], len(self.design.names))
        theta[:, int(self.design.intercept) :] *= scales
        return np.hstack([theta, scalars])

    def to_json(self) -> dict[str, Any]:
        scaling = {key: np.asarray(value).tolist() for key, value in asdict(self.scaling).items()}
        return {
            "design": self.design.to_json(),
            "family": [self.family.name, asdict(self.family)],
            "prior": [self.prior.name, self.prior.settings()],
            "scaling": scaling,
            **{key: getattr(self, key) for key in ("standardize", "n_obs", "unit_error")},
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Model":
        scaling: dict[str, Any] = {
            k: np.array(v, float) if isinstance(v, list) else v for k, v in saved["scaling"].items()
        }
        rebuilt: dict[str, Any] = {
            "design": Design.from_json(saved["design"]),
            "family": FAMILIES[saved["family"][0]](**saved["family"][1]),
            "prior": restore_prior(*saved["prior"]),
            "scaling": Scaling(**scaling),
        }
        return cls(**(saved | rebuilt))


def build_model(
    formula: str,
    data: Any,
    family: Family,
    prior: Prior,
    *,
    weights: str | None = None,
    offset: str | None = None,
    standardize: bool = True,
    missing: str = "drop",
) -> tuple[Model, pd.DataFrame, Rows]:
    """The model, the data that it uses, and those data as standardised arrays."""
    roles = {"weights": weights, "offset": offset, "trials": family.trials_column}
    design, frame, rows = learn_design(formula, data, roles, missing)
    _check_outcome(design, family, frame, rows)
    if not family.continuous and np.abs(rows.offset).max() > LARGEST_OFFSET:
        raise DataError(
            f"The offset {offset!r} reaches {np.abs(rows.offset).max():g}. It is added on the "
            f"scale of the link, so give an exposure as log({offset})."
        )
    scaling = unscaled(design.intercept, len(design.names))
    if standardize:
        scaling = learn_scaling(rows, design.intercept, family.continuous, family.robust)
    if design.intercept and "Intercept" in prior.chosen():
        # The user's intercept is the prediction at zero, so zero must stay where it is.
        scaling = replace(scaling, x_centre=np.zeros(len(design.names)))
    if not design.names and (prior.global_scale or prior.local_scales):
        prior = Weak()  # there is nothing to shrink
    observations = max(float(rows.weights @ rows.trials), 1)
    unit_error = family.pseudo_sigma(mean_outcome(rows)) / observations**0.5
    model = Model(design, family, prior, bool(standardize), scaling, len(frame), float(unit_error))
    return model, frame, model.standardised(rows)


def mean_outcome(rows: Rows) -> float:
    """Per trial, and nudged off 0 and 1 so that a link can take it."""
    events, trials = rows.weights @ rows.y, rows.weights @ rows.trials
    return float((events + 0.5) / (trials + 1) if events in (0, trials) else events / trials)


def _check_outcome(design: Design, family: Family, frame: pd.DataFrame, rows: Rows) -> Rows:
    name, levels = design.outcome.name, design.outcome.levels
    if levels and not (family.takes_labels and len(levels) == 2):
        raise DataError(
            f"The outcome {name!r} holds the labels {listing(levels)}. An outcome must be numbers, "
            "or exactly two labels with family='bernoulli'."
        )
    if (bad := family.impossible(rows.y, rows.trials)).any():
        raise DataError(
            f"With family {family.name!r} the outcome {name!r} must hold {family.support}, but "
            f"{row_name(frame.index, int(np.argmax(bad)))} has {rows.y[bad][0]:g}."
        )
    return rows
