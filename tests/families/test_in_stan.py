"""Each family's log likelihood, in Stan and in Python, against SciPy's in the user's units."""

import pytest
from densities import CONTINUOUS, Case, table
from support import FAMILIES, LATENT

import stanreg as sr
from stanreg._families.families import as_family

LINKED = [("binomial", "probit"), ("binomial", "cloglog"), ("gaussian", "log")]
PLAIN = [(family, None) for family in FAMILIES]
CENSORABLE = [*((family, None) for family in CONTINUOUS), ("gaussian", "log")]
ORDINAL = [("ordinal", link) for link in LATENT]
CENSORING = {"left_censored": "side < 0", "right_censored": "side > 0"}


@pytest.mark.parametrize(("family", "link"), [*PLAIN, *LINKED, *ORDINAL, ("categorical", None)])
def test_weighted_rows(family, link, tmp_path):
    Case(tmp_path, family, link, table(family, link), weights="w").check_at_random_points()


@pytest.mark.parametrize("family", [f for f in FAMILIES if as_family(FAMILIES[f]).has_fused_form])
def test_the_fused_forms(family, tmp_path):
    case = Case(tmp_path, family, None, table(family))
    assert case.stan.data["fused"]
    case.check_at_random_points()


@pytest.mark.parametrize(("family", "link"), [*PLAIN, *ORDINAL[:1]])
def test_groups_and_a_bound(family, link, tmp_path):
    censored, prior = (family, link) in CENSORABLE, {"a": sr.Normal(0, 1, lower=0)}
    data, options = table(family, link, censored), CENSORING if censored else {}
    Case(
        tmp_path, family, link, data, "y ~ a + b + (1|g)", prior, **options
    ).check_at_random_points()


@pytest.mark.parametrize(("family", "link"), CENSORABLE)
def test_censored_rows(family, link, tmp_path):
    data = table(family, link, censored=True)
    Case(tmp_path, family, link, data, weights="w", **CENSORING).check_at_random_points()


@pytest.mark.parametrize(
    ("family", "link"), [("gaussian", "log"), ("student_t", None), ("hurdle_lognormal", None)]
)
def test_precisions(family, link, tmp_path):
    options = {"weights": "w", "weights_are": "precisions"}
    Case(tmp_path, family, link, table(family, link), **options).check_at_random_points()


@pytest.mark.parametrize(
    ("family", "formulas", "censored"),
    [
        ("gaussian", "sigma ~ b", False),
        ("lognormal", "sigma ~ a + b", True),
        ("student_t", "nu ~ a; sigma ~ b", False),
        ("skew_normal", "skew ~ a", False),
        ("gamma", "shape ~ b", True),
        ("weibull", "shape ~ b", False),
        ("beta", "phi ~ a", False),
        ("beta_binomial", "phi ~ a", False),
        ("zero_inflated_negative_binomial", "zero ~ a", False),
        ("hurdle_negative_binomial", "zero ~ a; phi ~ b", False),
        ("hurdle_lognormal", "sigma ~ a", False),
        ("gaussian", "sigma ~ s(c, k=4) + (1|g)", False),
        ("student_t", "nu ~ (1|g); sigma ~ b + (1|g)", True),
        ("zero_inflated_poisson", "zero ~ a + (1|g)", False),
        ("hurdle_negative_binomial", "zero ~ s(c, k=4); phi ~ (1|g)", False),
    ],
)
def test_formulas_for_parameters(family, formulas, censored, tmp_path):
    data, options = table(family, censored=censored), CENSORING if censored else {}
    Case(tmp_path, family, None, data, f"y ~ a + b; {formulas}", **options).check_at_random_points()


# Beyond these, a chance is too small for SciPy to hold.
FAR = {"probit": (-25, 6), "cloglog": (-300, 2.2), "log": (3,)}


@pytest.mark.parametrize(("family", "link"), [*PLAIN, *LINKED, *ORDINAL, ("categorical", None)])
def test_densities_far_in_the_tails(family, link, tmp_path):
    distances = FAR.get(link, (-18, 18))
    if family.endswith(("poisson", "negative_binomial")):
        distances = (-12, 18)
    elif family == "inverse_gaussian":  # a vast mean leaves it a law of its own
        distances = (-5,)
    elif (family, link) == ("ordinal", "cloglog"):
        distances = (-4, 300)
    elif family.endswith(("binomial", "bernoulli")):
        distances = {"probit": (-25, 4), None: (-300, 16)}.get(link, distances)
    case = Case(tmp_path, family, link, table(family, link), weights="w")
    case.check_far_from_the_data(distances)


@pytest.mark.parametrize(
    ("family", "distances"),
    [
        ("gaussian", (-60, 60)),
        ("student_t", (-1e8, 1e8)),
        ("skew_normal", (-30, -5, 5, 30)),
        ("gamma", (-4, 60)),
        ("lognormal", (-40, 40)),
        ("weibull", (-20, 100)),
        ("loglogistic", (-12, 12)),
        ("inverse_gaussian", (-4,)),
        ("beta", (-100, 100)),
    ],
)
def test_distribution_functions_far_in_the_tails(family, distances, tmp_path):
    case = Case(tmp_path, family, None, table(family, censored=True), **CENSORING)
    case.check_far_from_the_data(distances)
