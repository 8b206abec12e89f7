"""What to try when the outcomes do not have the family's shape."""

from stanreg._families.counts import Counts
from stanreg._families.events import Events
from stanreg._families.family import SIGMA, Family
from stanreg._families.zeros import ExtraZeros
from stanreg._post.checks.residuals import Sample
from stanreg._text import in_formula


def on_zeros(family: Family, too_many: bool) -> str:
    if isinstance(family, Events):
        return "Try sr.BetaBinomial, or a group-level term." if too_many else ""
    if not isinstance(family, Counts | ExtraZeros):
        return "If each share is a count out of a total, try sr.BetaBinomial."
    base = family.base.name if isinstance(family, ExtraZeros) else family.name
    if not too_many or isinstance(family, ExtraZeros):
        return f"Try family='hurdle_{base}'."
    wider = "'negative_binomial', or else " if base == "poisson" else ""
    return f"Try family={wider}'zero_inflated_{base}'."


def on_changing_zeros(family: Family, predictor: str) -> str:
    formula = f"'; zero ~ {in_formula(predictor)}'"
    if isinstance(family, ExtraZeros):
        return f"Try adding {formula} to the formula."
    if isinstance(family, Counts):
        return f"Try family='hurdle_{family.name}', with {formula}."
    return "A term may be missing."


def on_spread(sample: Sample, too_wide: bool) -> str:
    family = sample.model.family
    if not too_wide:
        return ""
    if sample.model.design.roles.se:
        return "Let the true effects differ, with a group-level term for each row."
    if family.name.endswith("poisson"):
        return f"Try family={family.name.replace('poisson', 'negative_binomial')!r}."
    return "Try sr.BetaBinomial." if family.name == "binomial" else ""


def on_changing_spread(sample: Sample, predictor: str | None, grows: bool) -> str:
    family = sample.model.family
    names = [each.name for each in family.parameters if each.name in (SIGMA.name, "phi", "shape")]
    if sample.model.residuals:
        return "Try a transform of the outcome, such as its logarithm."
    if not names:
        return "A term may be missing, or another family may suit."
    if not predictor and family.additive and grows and sample.model.rows(sample.frame).y.min() > 0:
        return "It grows with the mean, so try family='gamma' or 'lognormal'."
    if predictor is None:
        return f"Try adding '; {names[0]} ~ ' and the main predictors to the formula."
    return f"Try adding '; {names[0]} ~ {in_formula(predictor)}' to the formula."


def on_tails(family: Family, right_skewed: bool, light: bool, is_positive: bool) -> str:
    if family.additive and right_skewed and is_positive:
        return "Try family='lognormal' or 'gamma'."
    if family.additive and not light:
        other = "skew_normal" if family.heavy_tailed else "student_t"
        return f"Check those values, or try family={other!r}."
    if isinstance(family, Counts) and family.name == "poisson":
        return "Try family='negative_binomial'."
    return {"gamma": "Try family='lognormal'.", "lognormal": "Try family='gamma'."}.get(
        family.name, ""
    )
