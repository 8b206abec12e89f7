"""Cox models, intervals and late entry, against quadrature, SciPy and R's package survival."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from densities import CONTINUOUS, Case, log_mass, table
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from support import FEW_DRAWS, TRUE_PARAMETERS, assert_same_posterior, few_draws, scipy_family

import stanreg as sr
from stanreg._draws.distribution import turnbull
from stanreg._families.families import as_family
from stanreg._post.effects.median_time import median_time

DIED = {"family": "cox", "right_censored": "died == 0", "seed": 1}
LIMITS = {"upper": "high", "entry": "start"}


def colon():
    return sr.datasets.colon().dropna(subset="nodes")


@cache
def by_arm():
    return sr.fit("days ~ arm", sr.datasets.colon(), **DIED)


def in_intervals(family):
    """Rows that are exact, between, without an upper end and without a lower. Half enter late."""
    data, kind = table(family), np.arange(24) % 4
    y = data["y"]
    high = np.where(kind == 1, (y + y.max()) / 2 + 1e-5, y)
    start = np.where(np.arange(24) % 8 < 3, y - 0.2 * y.abs(), 0 if y.min() > 0 else -1e3)
    return data.assign(y=y.mask(kind == 3), high=np.where(kind == 2, np.nan, high), start=start)


class Limited(Case):
    def outcome(self, draws, eta):
        own = {name: draws[name][0] for name in TRUE_PARAMETERS if name in draws}
        return scipy_family(self.family, eta, 1, own)

    def in_scipy(self, draws, data):
        etas = np.c_[np.ones(len(data)), data[["a", "b"]]] @ draws[self.model.population.name][0]
        result = []
        for eta, row in zip(etas + data["o"], data.itertuples(), strict=True):
            law = self.outcome(draws, eta)
            low, high = np.nan_to_num(row.y, nan=-np.inf), np.nan_to_num(row.high, nan=np.inf)
            mass = law.logpdf(low) if low == high else log_mass(law, low, high)
            result.append(mass - np.log(law.sf(row.start)))
        return np.array(result)


class ByQuadrature:
    """A Cox model's law, from the definition of its hazard."""

    def __init__(self, family, draws, eta):
        self.base, self.eta = family.baseline, eta
        self.heights = family.joint_map @ [*(draws[name][0] for name in family.joint), 1]

    def hazard(self, t):
        since = t - self.base.start + self.base.shift
        return np.exp(self.eta + np.interp(np.log(since), self.base.knots, self.heights)) / since

    def sf(self, t):
        if t <= 0 or t == np.inf:
            return float(t <= 0)
        bends = np.exp(self.base.knots) - self.base.shift
        points = bends[(bends > 1e-9) & (bends < t)]
        return np.exp(-integrate.quad(self.hazard, 0, t, points=points, epsrel=1e-11)[0])

    def cdf(self, t):
        return 1 - self.sf(t)

    def logpdf(self, t):
        return np.log(self.hazard(t) * self.sf(t))


class CoxCase(Limited):
    def outcome(self, draws, eta):
        return ByQuadrature(self.model.family, draws, eta)

    def log_prior(self, standard):
        slope, *wiggles = (standard[name] for name in self.model.family.joint)
        theta = standard[self.model.population.standardised_name]
        of_wiggles = stats.multivariate_t(shape=np.eye(len(wiggles)) / 16, df=3).logpdf(wiggles)
        return stats.t(3, 0, 2.5).logpdf(theta).sum() + stats.t(3).logpdf(slope) + of_wiggles


@pytest.mark.parametrize("family", CONTINUOUS)
def test_intervals_and_entry_in_stan_and_python(family, tmp_path):
    case = Limited(tmp_path, family, None, in_intervals(family), weights="w", **LIMITS)
    case.check_at_random_points()


def test_the_cox_density_in_stan_and_python(tmp_path):
    case = CoxCase(tmp_path, "cox", None, in_intervals("weibull"), weights="w", **LIMITS)
    case.check_at_random_points()


def test_a_cox_models_mean_median_and_draws_follow_its_hazard():
    fitted = by_arm()._fitted
    family, eta = fitted.model.family, 0.4
    law = ByQuadrature(family, fitted.draws, eta)
    at = {name: fitted.draws[name][0] for name in family.joint} | {"eta": np.array([eta])}
    assert family.restricted_mean(900, at) == pytest.approx(integrate.quad(law.sf, 0, 900)[0], 1e-5)
    assert law.sf(family.median(at)[0]) == pytest.approx(0.5)
    times = family.sample(np.random.default_rng(0), at | {"eta": np.full(40_000, eta)})
    for time in (200, 1000, family.horizon):
        assert np.mean(times > time) == pytest.approx(law.sf(time), abs=0.011)


@pytest.mark.parametrize("family", ["exponential", "loglogistic", "inverse_gaussian"])
@pytest.mark.parametrize("shape", [0.6, 1.0, 5.0])
def test_restricted_means_and_medians(family, shape):
    at, law = (
        {"eta": np.array([0.5]), "shape": shape},
        scipy_family(family, 0.5, 1, {"shape": shape}),
    )
    assert as_family(family).median(at) == pytest.approx(law.median(), 1e-6)
    for limit in (0.2, 3, 60):
        expected = integrate.quad(law.sf, 0, limit)[0]
        assert as_family(family).restricted_mean(limit, at) == pytest.approx(expected, 2e-4)


def test_hazard_ratios_are_those_of_coxph():
    fit = sr.fit("days ~ arm + age + nodes", colon(), **DIED)
    estimates = np.array([-0.0805, -0.4011, 0.00534, 0.0926])
    errors = np.array([0.1116, 0.1204, 0.00405, 0.00884])
    found = fit.summary().iloc[:4]
    assert (abs(found["mean"] - estimates) < 0.25 * errors).all()
    np.testing.assert_allclose(found["sd"], errors, 0.1)
    assert "Hazard ratios" in str(fit)
    assert "Intercept" not in fit.parameters


def test_answers_are_close_to_kaplan_and_meiers():
    """R's survfit gives these, with errors of 33 days and 0.028."""
    means, alive = (by_arm().means("arm", time=1826, quantity=q) for q in ("mean", "survival"))
    np.testing.assert_allclose(means.draws.mean(), [1339, 1323, 1451], atol=20)
    np.testing.assert_allclose(alive.draws.mean(), [0.526, 0.535, 0.634], atol=0.012)
    medians = by_arm().means("arm", quantity="median")
    np.testing.assert_allclose(medians.draws.median(), [2083, 2152, np.inf], 0.06)
    assert medians.diagnostics.ok
    assert "nan" not in str(medians)


def test_a_median_time_is_that_of_the_averaged_curve():
    scales = np.array([[1, 30], [5, 6], [1e4, 1e4]])  # draws by rows

    def survival(time):
        return np.exp(-((time / scales) ** 1.5)).mean(axis=1)

    first, second, third = median_time(survival, 3, 100)
    np.testing.assert_allclose([survival(first)[0], survival(second)[1]], 0.5, atol=0.002)
    assert third == np.inf


def test_rows_that_are_split_in_time_give_the_same_posterior():
    data = colon()[:300]
    late = data[data["days"] > 700].assign(start=700)
    early = data.assign(
        start=0, days=data["days"].clip(upper=700), died=data["died"] * (data["days"] <= 700)
    )
    options = DIED | {"standardize": False}
    split = sr.fit("days ~ nodes", pd.concat([early, late]), entry="start", **options)
    assert_same_posterior(split.draws, sr.fit("days ~ nodes", data, **options).draws)


@pytest.mark.parametrize(("terms", "named"), [("arm + age", None), ("arm + C(grade)", "C(grade)")])
def test_the_check_of_proportional_hazards_agrees_with_cox_zph(terms, named):
    ok, finding = sr.fit(f"days ~ {terms}", colon().dropna(), **DIED).check().loc["hazards"]
    assert ok == (named is None)
    assert (named or "stay") in finding


def test_a_saved_fit_answers_alike_and_its_report_leads_with_the_curves(tmp_path):
    by_arm().save(tmp_path / "m.nc", data=False)
    new, options = pd.DataFrame({"arm": ["lev"]}), {"quantity": "survival", "time": 365}
    assert (
        sr.load(tmp_path / "m.nc").predict(new, **options).equals(by_arm().predict(new, **options))
    )
    by_arm().report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.index("<h2>Survival") < page.index("<h2>Effects")
    curve, steps = by_arm().plot_survival("arm").lines[:2]
    assert (
        np.abs(np.interp(steps.get_xdata(), *curve.get_data()) - steps.get_ydata())[:250].max()
        < 0.05
    )


@given(
    st.lists(
        st.tuples(st.integers(0, 5), st.integers(1, 6), st.booleans()), min_size=1, max_size=25
    )
)
def test_the_estimate_with_late_entry_is_the_product_limit(rows):
    entry, length, censored = np.array(rows, float).T
    y = entry + length
    values, below = turnbull(y, censored, None, entry)
    hazards = [
        np.sum((y == t) & (censored == 0)) / max(np.sum((entry < t) & (y >= t)), 1) for t in values
    ]
    np.testing.assert_allclose(1 - below, np.cumprod(1 - np.array(hazards)), atol=1e-4)


@few_draws
def test_nothing_is_said_beyond_the_last_time():
    with pytest.raises(sr.ArgumentError, match="beyond the last time seen, which is 3329"):
        by_arm().means(time=4000)
    fit = sr.fit("days ~ sex", colon().query("days > 2500"), **DIED, **FEW_DRAWS)
    with pytest.raises(sr.ModelError, match="Neither median"):
        fit.effects("sex", quantity="median")


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"start": [0, 0, 9, 0]}, {"entry": "start"}, "'start' must be below 'y', but row 2 has 9"),
        ({"high": [2, 1, 4, 5]}, {"upper": "high"}, "'high' must not be below 'y', but row 1"),
        ({"high": np.nan}, {"upper": "high"}, "no events at all"),
        ({"died": 0}, {"right_censored": "died == 0"}, "no events"),
        ({"y": 3.0}, {}, "two or more different values"),
        ({"high": 9, "died": 1}, {"upper": "high", "right_censored": "died"}, "upper cannot go"),
        ({"high": 9}, {"upper": "high", "family": "poisson"}, "takes no upper"),
        ({}, {"prior": {"Intercept": sr.Normal(0, 1)}}, "baseline stands for the intercept"),
    ],
)
def test_bad_input_is_named(changes, options, message):
    data = pd.DataFrame({"y": [1.0, 2, 3, 4], "x": [0.1, 0.5, 0.2, 0.9]}).assign(**changes)
    with pytest.raises(sr.StanregError, match=message):
        sr.fit("y ~ x", data, **{"family": "cox"} | options)
