"""Whether a model suits its data, in plain words. docs/checking.md has the rules."""

from stanreg._post.checks.dependence import dependence
from stanreg._post.checks.finding import Finding
from stanreg._post.checks.hazards import proportional_hazards
from stanreg._post.checks.influence import Refit, influence
from stanreg._post.checks.prior import prior_sensitivity
from stanreg._post.checks.residuals import Sample, quantile_residuals
from stanreg._post.checks.shape import spread, tails, zeros
from stanreg._post.checks.survival import survival
from stanreg._post.checks.trend import too_coarse, trend
from stanreg._post.fitted import Fitted

MOST_OBSERVATIONS = 20_000


def run_checks(fitted: Fitted, refit: Refit) -> dict[str, Finding]:
    sample = Sample.of(fitted, MOST_OBSERVATIONS)
    has_order = fitted.model.cut_names or not fitted.model.categories
    residuals = quantile_residuals(sample, fitted.rng()) if has_order else None
    return {
        "zeros": zeros(sample),
        "spread": spread(sample, residuals),
        "tails": tails(sample, residuals),
        "trend": too_coarse(fitted) or trend(sample, residuals),
        "dependence": dependence(fitted, sample, MOST_OBSERVATIONS),
        "survival": survival(sample),
        "hazards": proportional_hazards(sample),
        "influence": influence(fitted, refit),
        "prior": prior_sensitivity(fitted),
    }
