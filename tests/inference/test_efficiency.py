"""Speed without a clock: typical models succeed at the first attempt, in few leapfrog steps."""

from itertools import product

import numpy as np
import pytest
from support import CATEGORIES, FAMILIES, PAIRS, PRIORS, simulate

import stanreg as sr
from stanreg._families.families import as_family
from stanreg._inference import sampling

# The mean number of steps a draw, with room for a third more than the slowest family takes.
MOST_STEPS = {"flat": 7, "weak": 8, "ridge": 8, "lasso": 16, "informative": 14, "horseshoe": 33}
MOST_STEPS["r2d2"] = MOST_STEPS["horseshoe"]
# One family of each kind meets every prior. The others meet the default, and one more.
KINDS = ["gaussian", "student_t", "skew_normal", "bernoulli", "negative_binomial", "ordinal"]
CASES = {*product(KINDS, PRIORS), *product([*FAMILIES, *CATEGORIES], ["weak"]), *PAIRS}


@pytest.mark.grid
@pytest.mark.parametrize(("family", "prior"), sorted(CASES))
def test_the_first_attempt_is_enough(family, prior, monkeypatch):
    monkeypatch.setattr(sampling, "_worth_retrying", lambda *_: False)
    data = simulate(family, rows=300).assign(g=list("pqr") * 100).eval("b = b + 3 * a + 2000")
    options = {"family": FAMILIES.get(family, family), "prior": PRIORS[prior], "offset": "o"}
    fit = sr.fit("y ~ a + b + c + g", data, seed=1, **options)
    allowance = 1 if fit._model.family.nearly_normal else 1.5
    assert fit._sampler["n_steps"].mean() < allowance * MOST_STEPS[prior]
    assert fit.diagnostics.min_ess > (1000 if prior == "r2d2" else 1200)
    assert not fit.diagnostics.divergences


@pytest.mark.parametrize(
    ("family", "link"),
    [
        *((family, None) for family in [*KINDS[:5], "binomial", "poisson", "beta", "hurdle_gamma"]),
        *(("binomial", "probit"), ("binomial", "cloglog"), ("gaussian", "log")),
    ],
)
def test_the_information_is_the_variance_of_the_score(family, link):
    """A wrong one would leave every answer right, and only slow the sampler."""
    record, step = as_family(FAMILIES[family], link), 1e-4
    at = {"eta": np.full(100_000, 0.4), "trials": 6 if record.trials_column else 1}
    at |= {parameter.name: 1.3 * parameter.typical for parameter in record.parameters}
    y = record.sample(np.random.default_rng(0), at)
    above, below = (record.log_density(y, at | {"eta": at["eta"] + s}) for s in (step, -step))
    expected = np.mean(((above - below) / (2 * step)) ** 2)
    assert np.mean(record.information(y, at)) == pytest.approx(expected, rel=0.05)
