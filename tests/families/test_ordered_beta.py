import numpy as np
import pytest
from densities import Case, table
from scipy import integrate, special, stats
from support import scipy_prior

import stanreg as sr
from stanreg._families.families import as_family

CUTS = ["cut(0|between)", "cut(between|1)"]


def density(y, eta, at):
    """Kubinec's, which is a probability at either end."""
    zero, one = special.expit(at[CUTS[0]] - eta), special.expit(eta - at[CUTS[1]])
    between = stats.beta.pdf(y, at["phi"] * special.expit(eta), at["phi"] * special.expit(-eta))
    return np.select([y == 0, y == 1], [zero, one], (1 - zero - one) * between)


class OrderedCase(Case):
    def in_scipy(self, draws, data):
        eta = np.c_[np.ones(len(data)), data[["a", "b"]]] @ draws[self.model.population.name][0]
        return np.log(density(data["y"], eta + data["o"].to_numpy(), draws))

    def log_prior(self, standard):
        theta = standard[self.model.population.standardised_name]
        cuts = sum(stats.logistic.logpdf(standard[name] - theta[0]) for name in CUTS)
        return stats.t(3, 0, 2.5).logpdf(theta).sum() + scipy_prior("phi", standard["phi"]) + cuts


def test_the_density_in_stan_and_python(tmp_path):
    data = table("beta")
    data.loc[:2, "y"], data.loc[3:6, "y"] = 0, 1
    OrderedCase(tmp_path, "ordered_beta", None, data, weights="w").check_at_random_points()


def test_its_mean_tail_and_draws():
    family, own = as_family("ordered_beta"), {"phi": 5.0, CUTS[0]: -1.0, CUTS[1]: 1.5}
    at, one = own | {"eta": np.full(50_000, 0.3)}, density(1, 0.3, own)
    mean = integrate.quad(lambda y: y * density(y, 0.3, own), 0, 1)[0] + one
    above = integrate.quad(density, 0.4, 1, args=(0.3, own))[0] + one
    assert family.mean(at)[0] == pytest.approx(mean)
    assert 1 - family.cdf(0.4, at)[0] == pytest.approx(above)
    y = family.sample(np.random.default_rng(0), at)
    found = [y.mean(), np.mean(y > 0.4), np.mean(y == 1)]
    np.testing.assert_allclose(found, [mean, above, one], atol=0.01)


def test_a_fit_recovers_the_truth():
    rng, truth = np.random.default_rng(0), {"phi": 5.0, CUTS[0]: -1.0, CUTS[1]: 1.5}
    x = rng.normal(size=800)
    y = as_family("ordered_beta").sample(rng, truth | {"eta": 0.2 + 0.7 * x})
    summary = sr.fit("y ~ x", {"y": y, "x": x}, family="ordered_beta", seed=1).summary()
    for name, value in (truth | {"Intercept": 0.2, "x": 0.7}).items():
        assert abs(summary.loc[name, "mean"] - value) < 3.5 * summary.loc[name, "sd"]
