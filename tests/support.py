"""Simulated data, and comparisons whose tolerance is the Monte Carlo error."""

import itertools
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from reseed import COMMAND
from scipy import special, stats

import stanreg as sr
from stanreg._families.families import as_family
from stanreg._model.build import build_problem
from stanreg._priors.named import as_prior

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "tests" / "reference"
Z = 4.5  # standard errors
WITH_TRIALS = {"binomial": sr.Binomial("n"), "beta_binomial": sr.BetaBinomial("n")}
# Those whose outcome is a number. The families of categories, cox and ordered_beta have tests of
# their own.
FAMILIES = {
    name: WITH_TRIALS.get(name, name)
    for name in (
        *("gaussian", "student_t", "skew_normal"),
        *("bernoulli", "binomial", "poisson", "negative_binomial"),
        *("gamma", "lognormal", "weibull", "beta", "beta_binomial"),
        *("zero_inflated_poisson", "zero_inflated_negative_binomial"),
        *("hurdle_poisson", "hurdle_negative_binomial", "hurdle_gamma", "hurdle_lognormal"),
        *("exponential", "loglogistic", "inverse_gaussian"),
    )
}
CATEGORIES = ("ordinal", "categorical")
PRIORS = {name: name for name in ("flat", "weak", "ridge", "lasso", "horseshoe")} | {
    "informative": {"a": sr.Normal(0.4, 0.2), "b": sr.StudentT(3, 0, 0.5)},
    "r2d2": "r2d2",
}
PAIRS = list(zip(FAMILIES, itertools.cycle(PRIORS)))  # every family and every prior, at least once
# For tests of what is done with draws, where their precision does not matter.
FEW_DRAWS = {"chains": 2, "draws": 100}
few_draws = pytest.mark.filterwarnings("ignore::stanreg.ConvergenceWarning")
TRUE_PARAMETERS = {"sigma": 0.8, "nu": 4, "skew": 4, "phi": 3, "shape": 2, "zero": 0.25}


def simulate(family="gaussian", rows=150, seed=0, link=None):
    """y on correlated a, b and c, with trials n, an offset o and weights w."""
    rng = np.random.default_rng(seed)
    a, b, c, o = rng.normal(size=(4, rows))
    a, b, c, o = 1 + a, 0.6 * a + b, 3 * c, 0.2 * o
    eta, n = 0.3 + 0.5 * a - 0.4 * b + o, rng.integers(1, 9, rows)
    by_numpy = {
        "gaussian": lambda: rng.normal(eta, 0.8),
        "student_t": lambda: eta + 0.8 * rng.standard_t(4, rows),
        "skew_normal": lambda: eta + stats.skewnorm.rvs(4, size=rows, random_state=rng),
        "bernoulli": lambda: rng.binomial(1, special.expit(eta)),
        "binomial": lambda: rng.binomial(n, special.expit(eta)),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "negative_binomial": lambda: rng.negative_binomial(3, 3 / (3 + np.exp(eta))),
        "ordinal": lambda: 1 + np.digitize(eta + rng.logistic(size=rows), [-0.5, 0.8, 2.5]),
        "categorical": lambda: np.array(list("pqr"))[
            np.argmax(rng.gumbel([0 * eta, eta, o + 0.3 * b]), axis=0)
        ],
    }
    if family in by_numpy and link is None:
        y = by_numpy[family]()
    else:
        y = scipy_family(family, eta, n, TRUE_PARAMETERS, link).rvs(random_state=rng)
    columns = {"y": y, "a": a, "b": b, "c": c, "n": n, "o": o, "w": rng.integers(1, 4, rows)}
    return pd.DataFrame(columns)


def problem_of(formula, data, family, link=None, **options):
    parts = as_family(FAMILIES.get(family, family), link), as_prior("weak")
    return build_problem(formula, data, *parts, **options)


LATENT = {None: stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}  # by link


class ExtraZeros:
    """A SciPy distribution, mixed with zeros. Under a hurdle it first loses its own zeros."""

    def __init__(self, base, zero, hurdle):
        self.base, self.zero, self.discrete = base, zero, hasattr(base.dist, "pmf")
        self.kept = base.sf(0) if hurdle else 1
        self.lost = base.cdf(0) if hurdle else 0
        self.hurdle = hurdle

    def log_density(self, y):
        with np.errstate(divide="ignore"):
            of_base = scipy_log_density(self.base, y) - np.log(self.kept) + np.log1p(-self.zero)
        at_zero = np.log(self.zero) if self.hurdle else np.logaddexp(np.log(self.zero), of_base)
        return np.where(y == 0, at_zero, of_base)

    def cdf(self, y):
        return (self.zero + (1 - self.zero) * (self.base.cdf(y) - self.lost) / self.kept) * (y >= 0)

    def mean(self):
        return (1 - self.zero) * self.base.mean() / self.kept

    def rvs(self, random_state):
        u, v = random_state.random((2, *np.shape(self.mean())))
        return np.where(u < self.zero, 0, self.base.ppf(self.lost + v * self.kept))


def scipy_family(family, eta, trials, own, link=None):
    """SciPy's distribution of the outcome. `own` maps the family's parameters to values."""
    for prefix in ("zero_inflated_", "hurdle_"):
        if family.startswith(prefix):
            base = scipy_family(family.removeprefix(prefix), eta, trials, own)
            return ExtraZeros(base, own["zero"], hurdle=prefix == "hurdle_")
    if family == "skew_normal":
        mean, variance = stats.skewnorm.stats(own["skew"])
        scale = own["sigma"] / np.sqrt(variance)
        return stats.skewnorm(own["skew"], eta - scale * mean, scale)

    def shapes():
        return own["phi"] * special.expit(eta), own["phi"] * special.expit(-eta)

    return {
        "gaussian": lambda: stats.norm(np.exp(eta) if link else eta, own["sigma"]),
        "student_t": lambda: stats.t(own["nu"], eta, own["sigma"]),
        "bernoulli": lambda: stats.bernoulli(LATENT[link].cdf(eta)),
        "binomial": lambda: stats.binom(trials, LATENT[link].cdf(eta)),
        "poisson": lambda: stats.poisson(np.exp(eta)),
        "negative_binomial": lambda: stats.nbinom(own["phi"], 1 / (1 + np.exp(eta) / own["phi"])),
        "gamma": lambda: stats.gamma(own["shape"], scale=np.exp(eta) / own["shape"]),
        "lognormal": lambda: stats.lognorm(own["sigma"], scale=np.exp(eta)),
        "weibull": lambda: stats.weibull_min(own["shape"], scale=np.exp(eta)),
        "exponential": lambda: stats.expon(scale=np.exp(eta)),
        "loglogistic": lambda: stats.fisk(own["shape"], scale=np.exp(eta)),
        "inverse_gaussian": lambda: stats.invgauss(np.exp(eta) / own["shape"], scale=own["shape"]),
        "beta": lambda: stats.beta(*shapes()),
        "beta_binomial": lambda: stats.betabinom(trials, *shapes()),
    }[family]()


def scipy_prior(name, value, family=None):
    """The log prior of a parameter other than a coefficient, up to a constant."""

    def inverse_squared_exponential(x):
        return stats.expon.logpdf(x**-0.5) - 1.5 * np.log(x)

    return {
        "sigma": stats.t(3, 0, 10).logpdf,
        "nu": stats.gamma(2, scale=10).logpdf,
        "skew": stats.norm(0, 4).logpdf,
        "phi": inverse_squared_exponential,
        "shape": stats.lognorm(1.5).logpdf
        if family in ("weibull", "loglogistic")
        else inverse_squared_exponential,
        "zero": stats.uniform.logpdf,
        "lambda": stats.expon.logpdf,
    }[name](value)


def scipy_log_density(distribution, y):
    if isinstance(distribution, ExtraZeros):
        return distribution.log_density(y)
    return (distribution.logpmf if hasattr(distribution.dist, "pmf") else distribution.logpdf)(y)


def estimates(draws):
    """Each statistic of a column of `Posterior.draws`, with its Monte Carlo standard error."""
    chains = draws.unstack().to_numpy()
    ends = {"lower": 0.025, "median": 0.5, "upper": 0.975}
    return {
        "mean": (chains.mean(), array_stats.mcse(chains)),
        "sd": (chains.std(ddof=1), array_stats.mcse(chains, method="sd")),
    } | {
        name: (np.quantile(chains, p), array_stats.mcse(chains, method="quantile", prob=p))
        for name, p in ends.items()
    }


def assert_matches(draws, slack=0.0, **expected):
    """`slack` is the expected values' own error."""
    found = estimates(draws)
    for statistic, value in expected.items():
        estimate, error = found[statistic]
        assert abs(estimate - value) <= Z * error + slack, (draws.name, statistic, estimate, value)


def assert_follows(draws, distribution):
    lower, upper = distribution.interval(0.95)
    assert_matches(draws, mean=distribution.mean(), lower=lower, upper=upper)


def assert_matches_table(draws, table, slack=0.001):
    for term, row in table.iterrows():
        assert_matches(draws[term], slack, **row[["mean", "sd", "lower", "upper"]])


def assert_same_posterior(first, second):
    assert list(first.columns) == list(second.columns)
    for name in first.columns:
        a, b = estimates(first[name]), estimates(second[name])
        for statistic in ("lower", "median", "upper"):
            gap, error = (
                a[statistic][0] - b[statistic][0],
                np.hypot(a[statistic][1], b[statistic][1]),
            )
            assert abs(gap) <= Z * error, (name, statistic, a[statistic], b[statistic])


def exact_diabetes(model):
    return pd.read_csv(REFERENCE / "diabetes_exact.csv", index_col=["model", "term"]).loc[model]


def flat_posterior(X, y):
    """The closed form under flat priors: a distribution for each column of X, and sigma's ends."""
    estimate, spare = np.linalg.lstsq(X, y)[0], len(y) - X.shape[1] - 1
    rss = np.sum((y - X @ estimate) ** 2)
    scales = np.sqrt(np.diag(np.linalg.inv(X.T @ X)) * rss / spare)
    upper, lower = np.sqrt(rss / np.array(stats.chi2(spare).interval(0.95)))
    marginals = [stats.t(spare, *pair) for pair in zip(estimate, scales, strict=True)]
    return marginals, {"lower": lower, "upper": upper}


def command(*words, **options):
    """Run the command line in a new process."""
    arguments = [*COMMAND, *map(str, words)]
    return subprocess.run(arguments, capture_output=True, encoding="utf-8", **options)
