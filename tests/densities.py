"""A model's log likelihood and prior, in Stan, in Python and in SciPy."""

import numpy as np
import pandas as pd
import pytest
from programs import Tuned, assert_constant
from scipy import integrate, special, stats
from support import FAMILIES, LATENT, scipy_family, scipy_log_density, scipy_prior, simulate

from stanreg._families.families import as_family
from stanreg._inference.modes.search import find_modes
from stanreg._inference.programs import any_family
from stanreg._model.build import build_problem
from stanreg._model.draws import select
from stanreg._post.predict import prediction
from stanreg._priors.named import as_prior

CONTINUOUS = ["gaussian", "student_t", "skew_normal", "gamma", "lognormal", "weibull", "beta"]
CONTINUOUS += ["exponential", "loglogistic", "inverse_gaussian"]


class Case:
    """Any latent blocks are (1|g) and s(c)."""

    def __init__(self, folder, family, link, data, formula="y ~ a + b", prior="weak", **options):
        parts = as_family(FAMILIES.get(family, family), link), as_prior(prior)
        self.family, self.link, self.data = family, link, data
        self.problem = build_problem(formula, data, *parts, offset="o", **options)
        self.model, self.frame = self.problem.model, self.problem.frame
        self.stan = Tuned(any_family.job(self.problem, find_modes(self.problem)), folder)

    def parameters(self, standard):
        """Draws by all that the model has, on the standardised scale."""
        columns = [
            self.problem.theta_of(standard),
            *(standard[h.name] for h in self.model.auxiliary),
        ]
        for block in self.model.groups:
            columns += [standard[block.name][..., 0], np.abs(standard[block.root_name][:, 0])]
        for block in self.model.smooths:
            columns += [standard[block.standardised_name], standard[block.sds[0].name]]
        return np.column_stack(columns)

    def in_python(self, draws, frame):
        return prediction.log_likelihood(self.model, draws, frame)[0]

    def in_scipy(self, draws, data):
        draw = pd.Series(self.model.table(draws)[0], self.model.parameters)
        rows = data.assign(Intercept=1)

        def linear(prefix):
            terms = [name for name in ("Intercept", "a", "b") if prefix + name in draw]
            total = rows[terms].to_numpy() @ draw[[prefix + name for name in terms]].to_numpy()
            if prefix + "effects|g" in draws:
                total += draws[prefix + "effects|g"][0, rows["g"], 0]
            for block in (block for block in self.model.smooths if block.name == prefix + "s(c)"):
                total += block.matrix(self.frame) @ draws[block.name][0]
            return total

        offset, y = rows["o"].to_numpy(), rows["y"].to_numpy()
        if self.family == "categorical":
            etas = [0 * offset, linear("q~") + offset, linear("r~") + offset]
            return np.choose(np.searchsorted(list("pqr"), y), special.log_softmax(etas, axis=0))
        eta = linear("") + offset
        if self.family == "ordinal":
            edges = np.r_[-np.inf, draw.filter(like="cut("), np.inf]
            return log_mass(LATENT[self.link], edges[y - 1] - eta, edges[y] - eta)
        own = dict(draw)
        for name in (each.name for each in self.model.predicted):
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

    def log_prior(self, standard):
        """Of one standardised draw."""
        model, weak, half_t = self.model, stats.t(3, 0, 2.5), stats.t(3, 0, 2.5)
        theta = standard[model.population.standardised_name]
        of_mean = stats.t(3, 0, self.problem.family.link.weak_scale)
        if model.population.prior.chosen:
            place = model.population.prior.chosen["a"].place
            slope = model.population.basis.to_user(theta[None])[0, 1]
            assert slope > 0
            total = stats.norm(0, 1).logpdf(slope) + of_mean.logpdf(np.delete(theta, place)).sum()
        else:
            total = of_mean.logpdf(theta).sum()
        values = {each.name: standard[each.name] for each in model.auxiliary}
        if self.family == "ordinal":
            cuts = np.cumsum([0, *values.values()])
            total += LATENT[self.link].logpdf(cuts - cuts.mean() - theta[0]).sum() - of_mean.logpdf(
                theta[0]
            )
        else:
            total += sum(scipy_prior(name, value, self.family) for name, value in values.items())
        total += sum(
            weak.logpdf(standard[b.standardised_name]).sum() for b in model.population_blocks[1:]
        )
        for block in model.groups:
            sd = abs(standard[block.root_name].item())
            total += half_t.logpdf(sd) + stats.norm(0, sd).logpdf(standard[block.name]).sum()
        for block in model.smooths:
            (line, *wiggles), sd = standard[block.standardised_name], standard[block.sds[0].name]
            total += half_t.logpdf(sd) + weak.logpdf(line) + stats.norm(0, sd).logpdf(wiggles).sum()
        return total

    def check_at_random_points(self):
        gaps, draws = [], []

        def parameters(xs):
            draws.append(self.stan.draws(xs))
            return self.parameters(draws[-1])

        for _, _, density in self.stan.densities_of(parameters, self.stan.data["n_eliminated"]):
            density -= self.log_prior(select(draws[-1], 0))
            in_units = self.model.in_user_units(select(draws[-1], [0]))
            expected = self.in_scipy(in_units, self.data)
            np.testing.assert_allclose(self.in_python(in_units, self.frame), expected, 1e-7, 1e-9)
            gaps.append(density - self.problem.observed.weights @ expected)
        assert_constant(gaps)

    def check_far_from_the_data(self, distances):
        """Move every row's eta by the offset, with the parameters held where they are."""
        origin = np.zeros(sum(self.stan.sizes.values()))
        point, draws = self.stan.point(origin), self.model.in_user_units(self.stan.draws([origin]))
        weights, unit = self.problem.observed.weights, self.model.outcome_scale.unit
        offset = self.stan.data["row_offset"]
        of_mean = np.arange(len(offset)) < len(self.data) * self.model.n_targets
        start = self.stan.log_density(point) - weights @ self.in_scipy(draws, self.data)
        for distance in distances:
            expected = self.in_scipy(draws, self.data.assign(o=self.data["o"] + distance))
            assert expected.min() < -15
            found = self.in_python(draws, self.frame.assign(o=self.frame["o"] + distance))
            np.testing.assert_allclose(found, expected, 1e-6, 1e-9)
            self.stan.change_data(row_offset=offset + of_mean * distance / unit)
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
    data = simulate(family, 24, link=None if family == "ordinal" else link).assign(
        g=np.arange(24) // 8
    )
    return data.assign(side=np.resize([0, 0, -1, 1], 24)) if censored else data
