import numpy as np
import pytest
from support import simulate

import stanreg as sr


@pytest.mark.parametrize("program", ["tuned", "literal"])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (simulate(rows=5), r"too few rows \(5\) for 4 coefficients"),
        (simulate().eval("c = 3 * a + 7"), "'a', 'c' are exactly collinear"),
        (simulate().eval("y = a - b / 3"), "perfect fit"),
        (simulate().assign(y=0.1), "'y' is constant"),
    ],
)
def test_an_improper_posterior_is_refused_with_its_cause(data, cause, program):
    with pytest.raises(sr.ModelError, match=cause):
        sr.fit("y ~ a + b + c", data, prior="flat", program=program)


def test_a_group_of_zero_counts_is_refused_under_flat_priors():
    data = simulate("poisson").assign(g=np.arange(150) % 3 == 0).eval("y = y * ~g")
    with pytest.raises(sr.ModelError, match="'g' can grow without bound"):
        sr.fit("y ~ a + g", data, family="poisson", prior="flat")


def test_an_exact_fit_is_improper_under_any_prior():
    with pytest.raises(sr.ModelError, match="sigma goes to zero"):
        sr.fit("y ~ a + b", simulate().eval("y = 2 * a"), prior="ridge")
