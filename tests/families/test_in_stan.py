"""Each family's log likelihood, in Stan and in Python, against SciPy's in the user's units."""

import numpy as np
import pandas as pd
import pytest
from programs import SingleLevel, assert_constant
from scipy import integrate, special, stats
from support import FAMILIES, LATENT, scipy_family, scipy_log_density, scipy_prior, simulate

from stanreg._engine.records import StanOutput
from stanreg._families.families import as_family
from stanreg._inference.modes.search import find_modes
from stanreg._inference.programs import whitened
from stanreg._model.build import build_model
from stanreg._model.problem import Problem
from stanreg._post.predict import prediction
from stanreg._priors.named import as_prior

LINKED = [("binomial", "probit"), ("binomial", "cloglog"), ("gaussian", "log")]
PLAIN = [(family, None) for family in FAMILIES]
CONTINUOUS = ["gaussian", "student_t", "skew_normal", "gamma", "lognormal", "weibull", "beta"]
CENSORABLE = [*((family, None) for family in CONTINUOUS), ("gaussian", "log")]
ORDINAL = [("ordinal", link) for link in LATENT]
CENSORING = {"left_censored": "side < 0", "right_censored": "side > 0"}


class Case:
    def __init__(self, folder, family, link, data, formula="y ~ a + b", **options):
        parts = as_family(FAMILIES.get(family, family), link), as_prior("weak")
        self.family, self.link, self.data = family, link, data
        self.model, self.frame, observed = build_model(formula, data, *parts, offset="o", **options)
        self.problem = Problem(self.model, observed, self.frame)
        self.job = whitened.job(self.problem, find_modes(self.problem))
        self.stan = SingleLevel(self.job, folder)

    def draws(self, x):
        """One draw, in the user's units, from Stan's theta and scalars."""
        names = ["theta"] * self.problem.size + ["scalars"] * len(self.problem.scalars)
        standard = self.job.read(StanOutput(names, x[None, None], ""), None)
        return self.model.in_user_units(standard)

    def in_python(self, draws, frame):
        return prediction.log_likelihood(self.model, draws, frame)[0]

    def in_scipy(self, draws, data):
        draw = pd.Series(self.model.table(draws)[0], self.model.parameters)
        rows = data.assign(Intercept=1)

        def linear(prefix):
            terms = [name for name in ("Intercept", "a", "b") if prefix + name in draw]
            return rows[terms].to_numpy() @ draw[[prefix + name for name in terms]].to_numpy()

        offset, y = rows["o"].to_numpy(), rows["y"].to_numpy()
        if self.family == "categorical":
            etas = [0 * offset, linear("q~") + offset, linear("r~") + offset]
            return np.choose(np.searchsorted(list("pqr"), y), special.log_softmax(etas, axis=0))
        eta = linear("") + offset
        if self.family == "ordinal":
            edges = np.r_[-np.inf, draw.filter(like="cut("), np.inf]
            return log_mass(LATENT[self.link], edges[y - 1] - eta, edges[y] - eta)
        own = dict(draw)
        for name in self.model.parameter_blocks:
            inverse = {"zero": special.expit, "skew": np.positive}.get(name, np.exp)
            own[name] = inverse(linear(f"{name}~")) + (name == "nu")
        if self.model.design.roles.weights_are == "precisions":
            own["sigma"] = own["sigma"] / np.sqrt(rows["w"].to_numpy())
        result = np.zeros(len(y))
        for n, side in enumerate(rows.get("side", result)):
            of_row = {name: np.broadcast_to(value, len(y))[n] for name, value in own.items()}
            outcome = scipy_family(self.family, eta[n], rows["n"].iloc[n], of_row, self.link)
            result[n] = log_tail(outcome, y[n], side) if side else scipy_log_density(outcome, y[n])
        return result

    def log_prior(self, x):
        """Of Stan's theta and scalars."""
        problem, (theta, scalars) = self.problem, np.split(x, [self.problem.size])
        weak = stats.t(3, 0, problem.family.link.weak_scale)
        if self.family == "ordinal":
            cuts = np.cumsum(np.r_[0, scalars])
            shares_at_means = LATENT[self.link].logpdf(cuts - cuts.mean() - theta[0]).sum()
            return shares_at_means + weak.logpdf(theta[1:]).sum()
        return weak.logpdf(theta).sum() + sum(
            stats.t(3, 0, 2.5).logpdf(value)
            if "~" in name
            else scipy_prior(name, value, self.family)
            for name, value in zip(problem.own.names, scalars, strict=True)
        )

    def check_at_random_points(self):
        gaps = []
        for x, density in self.stan.densities(["theta", "scalars"]):
            draws = self.draws(x)
            expected = self.in_scipy(draws, self.data)
            np.testing.assert_allclose(self.in_python(draws, self.frame), expected, 1e-7, 1e-9)
            gaps.append(density - self.problem.observed.weights @ expected - self.log_prior(x))
        assert_constant(gaps)

    def check_far_from_the_data(self, distances):
        """Move every row's eta by the offset, with the parameters held where they are."""
        point = self.stan.point(np.zeros(sum(self.stan.sizes.values())))
        draws = self.draws(self.stan.transformed(point, ["theta", "scalars"]))
        weights, unit = self.problem.observed.weights, self.model.outcome_scale.unit
        start = self.stan.log_density(point) - weights @ self.in_scipy(draws, self.data)
        for distance in distances:
            expected = self.in_scipy(draws, self.data.assign(o=self.data["o"] + distance))
            assert expected.min() < -15
            found = self.in_python(draws, self.frame.assign(o=self.frame["o"] + distance))
            np.testing.assert_allclose(found, expected, 1e-6, 1e-9)
            self.stan.change_data(shift=self.job.data["shift"] + distance / unit)
            assert self.stan.log_density(point) - start == pytest.approx(weights @ expected, 1e-6)


def log_mass(distribution, low, high):
    """From the tail that the two are in."""
    with np.errstate(divide="ignore"):
        above = distribution.sf(low) - distribution.sf(high)
        return np.log(np.where(low > 0, above, distribution.cdf(high) - distribution.cdf(low)))


def log_tail(distribution, y, side):
    """SciPy's skew normal loses its digits in the short tail, so there its density is summed."""
    found = distribution.logsf(y) if side > 0 else distribution.logcdf(y)
    if distribution.dist.name != "skewnorm" or found > -5:
        return found
    height = distribution.logpdf(y)
    rate = (height - distribution.logpdf(y + side * 1e-6)) / 1e-6
    steps = np.linspace(0, 40 / rate, 4001)
    ratios = np.exp(distribution.logpdf(y + side * steps) - height)
    return height + np.log(integrate.simpson(ratios, x=steps))


def table(family, link=None, censored=False):
    data = simulate(family, 24, link=None if family == "ordinal" else link)
    return data.assign(side=np.resize([0, 0, -1, 1], 24)) if censored else data


@pytest.mark.parametrize(("family", "link"), [*PLAIN, *LINKED, *ORDINAL, ("categorical", None)])
def test_weighted_rows(family, link, tmp_path):
    Case(tmp_path, family, link, table(family, link), weights="w").check_at_random_points()


@pytest.mark.parametrize("family", [f for f in FAMILIES if as_family(FAMILIES[f]).has_fused_form])
def test_the_fused_forms(family, tmp_path):
    case = Case(tmp_path, family, None, table(family))
    assert case.job.data["fused"]
    case.check_at_random_points()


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
    elif (family, link) == ("ordinal", "cloglog"):
        distances = (-4, 300)
    elif family.endswith(("binomial", "bernoulli")):
        distances = {"probit": (-25, 4), None: (-300, 16)}.get(link, distances)
    # Without a formula for sigma, Stan would get these two as a QR factor, and not as rows.
    formula = "y ~ a + b" + "; sigma ~ 1" * (family in ("gaussian", "lognormal"))
    case = Case(tmp_path, family, link, table(family, link), formula, weights="w")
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
        ("beta", (-100, 100)),
    ],
)
def test_distribution_functions_far_in_the_tails(family, distances, tmp_path):
    case = Case(tmp_path, family, None, table(family, censored=True), **CENSORING)
    case.check_far_from_the_data(distances)
