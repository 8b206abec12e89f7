import numpy as np
import pytest
from scipy import special
from support import assert_matches, simulate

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


def cells():
    data = simulate(rows=60).assign(g=list("abb") * 20, h=list("uuv") * 20)
    return data.assign(twice=2 * data["a"], top=np.arange(60) < 6)


@pytest.mark.grid
@pytest.mark.parametrize("prior", ["weak", "ridge"])
@pytest.mark.parametrize(
    ("formula", "options", "named"),
    [
        ("y ~ a + b + twice", {}, "'a', 'twice': their columns are exactly collinear"),
        ("y ~ g * h + a", {}, r"'h\[T.v\]', 'g\[T.b\]:h\[T.v\]': their columns"),
        ("I((y > 0.5) | top) ~ a + top", {"family": "bernoulli"}, "the size of 'top': there is"),
        ("I(n * ~top) ~ a + g + top", {"family": "poisson"}, "the size of 'top': there is"),
    ],
)
def test_what_the_data_cannot_determine_is_named(formula, options, named, prior):
    with pytest.warns(sr.DataWarning, match=f"The data cannot determine {named}") as caught:
        fit = sr.fit(formula, cells(), prior=prior, seed=1, **options)
    assert len(caught) == 1
    assert str(caught[0].message) in " ".join(str(fit).split())


def test_more_columns_than_rows_warn_unless_the_prior_is_made_for_that():
    data = simulate(rows=4)
    with pytest.warns(sr.DataWarning, match="cannot determine 5 coefficients from 4 rows"):
        sr.fit("y ~ a + b + c + o", data, seed=1)
    assert "from 4 rows" in str(sr.fit("y ~ a + b + c + o", data, prior="ridge", seed=1))


def test_separation_in_one_level_names_only_that_level():
    data = simulate("bernoulli", rows=3000).assign(g=["c"] * 3 + ["a", "b", "b"] * 999)
    data.loc[:2, "y"] = 0
    with pytest.raises(sr.ModelError, match=r"coefficients of 'g\[T.c\]' can grow"):
        sr.fit("y ~ g + a", data.eval("a = a + 2000"), family="bernoulli", prior="flat")


@pytest.mark.slow
def test_one_overlapping_row_in_thousands_is_no_separation():
    x = np.linspace(-1, 1, 4000)
    y = (x > 0) ^ (np.arange(4000) == 2100)
    assert sr.fit(
        "y ~ x", {"x": x, "y": y}, family="bernoulli", prior="flat", seed=1
    ).diagnostics.ok


def test_a_saturated_table_is_proper_under_flat_priors():
    data = {"k": [30, 45], "n": [200, 200], "treated": [0, 1]}
    fit = sr.fit("k ~ treated", data, family=sr.Binomial("n"), prior="flat", seed=1)
    # Each arm's risk is Beta(k, n - k), whose log odds have digammas for their mean.
    counts = np.array([45, 155, 30, 170])
    mean, sd = special.digamma(counts) @ [1, -1, -1, 1], special.polygamma(1, counts).sum() ** 0.5
    assert_matches(fit.draws["treated"], mean=mean, sd=sd)


def test_an_unseen_cell_is_as_uncertain_as_the_prior():
    data = simulate(rows=60).assign(g=list("aab") * 20, h=list("uvu") * 20)
    with pytest.warns(sr.DataWarning, match="No rows tell of"):
        fit = sr.fit("y ~ g * h", data, seed=1)
    with pytest.warns(sr.DataWarning, match="take them from the prior"):
        width = fit.predict({"g": "b", "h": ["u", "v"]}).eval("upper - lower")
    assert width[1] > 20 * width[0]


def test_effects_that_can_mimic_the_noise_are_refused_at_once():
    data = simulate(rows=120).assign(id=np.arange(120) // 3, visit=list("pqr") * 40)[5:]
    for terms in ("(0 + visit|id)", "(visit|id)", "(0 + visit||id)"):
        with pytest.raises(sr.DataError, match="no more rows than its 3 effects.*mimic any noise"):
            sr.fit(f"y ~ a + {terms}", data)
    # Over uneven times, two rows a level do tell two effects from the noise.
    assert len(sr.prior_predictive("y ~ (a|id)", data[data["visit"] != "r"], draws=3)) == 3


def test_a_tiny_scatter_within_groups_is_not_called_an_exact_fit():
    rng, g = np.random.default_rng(0), np.arange(100) // 5
    y = rng.normal(size=20)[g]
    with pytest.raises(sr.DataError, match=r"is \de-0[78] of its whole spread.*limit is 3e-07"):
        sr.fit("y ~ 1 + (1|g)", {"y": y + 1e-7 * rng.normal(size=100), "g": g})
    with pytest.raises(sr.ModelError, match="fit 'y' exactly"):
        sr.fit("y ~ 1 + (1|g)", {"y": y, "g": g})


def test_the_limit_on_cells_counts_a_smooths_columns(monkeypatch):
    monkeypatch.setattr("stanreg._inference.programs.job.MOST_STAN_CELLS", 150 * 10)
    with pytest.raises(sr.DataError, match="visit 3,000 numbers"):
        sr.fit("y ~ s(a)", simulate("poisson"), family="poisson")
