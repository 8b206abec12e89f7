"""The tuned programs' log densities, less the Jacobian, against the models as they are stated.

Both the density and the change of variables are read from the executables. The Jacobian is taken
by finite differences, so nothing here repeats the algebra under test.
"""

import subprocess

import numpy as np
import pandas as pd
import pytest
from cmdstanpy import write_stan_json
from scipy import special, stats
from support import FAMILIES, scipy_family, scipy_log_density, scipy_prior, simulate

import stanreg as sr
from stanreg._engine.compiler import executables
from stanreg._engine.stan_data import checked
from stanreg._model import tuned
from stanreg._model.approximation import approximate
from stanreg._model.families import as_family
from stanreg._model.literal import literal_job
from stanreg._model.model import build_model
from stanreg._model.priors import as_prior
from stanreg._model.quadratic import summarise

WEAK = stats.t(3, 0, 10)


class Program:
    def __init__(self, job, folder):
        self.name, self.data = job.program.stem, job.data
        self.executable, self.folder = executables([job.program])[0], folder / self.name
        self.folder.mkdir()
        write_stan_json(self.folder / "data.json", checked(job.data))

    def _call(self, point, *words):
        write_stan_json(self.folder / "point.json", point)
        files = ["data", "file=data.json", "output", "file=out.csv", "sig_figs=17"]
        run = subprocess.run(
            [self.executable, *words, *files], cwd=self.folder, capture_output=True
        )
        assert run.returncode == 0, run
        return pd.read_csv(self.folder / "out.csv", comment="#").iloc[0]

    def log_density(self, point, jacobian=1):
        words = "log_prob", "constrained_params=point.json", f"jacobian={jacobian}"
        return self._call(point, *words)["lp__"]

    def transformed(self, point, names):
        row = self._call(
            point, "sample", "algorithm=fixed_param", "num_samples=1", "init=point.json"
        )
        return np.concatenate([row.filter(regex=rf"^{name}\.") for name in names])

    def densities(self, names):
        """At random points: the variables `names`, and the log density with respect to them."""
        K, first = self.data["K"], self.data.get("I", 0)
        sizes = {"v": self.data["H"]} | {
            "whitened": {"z_alpha": first, "z": K - first},
            "marginal_ridge": {"z_alpha": first},
            "mixture": {"z_local": K, "z": K},
            "marginal_mixture": {"z_local": K},
        }[self.name]

        def point(x):
            return dict(zip(sizes, np.split(x, np.cumsum([*sizes.values()])), strict=False))

        for x in np.random.default_rng(1).normal(0, 1.3, (4, sum(sizes.values()))):
            at = self.transformed(point(x), names)
            moved = [self.transformed(point(x + step), names) for step in 1e-6 * np.eye(len(x))]
            yield at, self.log_density(point(x)) - np.linalg.slogdet((moved - at) / 1e-6)[1]


def prepare(prior, family="gaussian", formula="y ~ a + b", rows=30, **options):
    data = simulate(family, rows)
    parts = as_family(FAMILIES[family]), as_prior(prior)
    model, _, standard = build_model(formula, data, *parts, **options)
    return model, standard, summarise(standard, model.design.intercept)


def assert_constant(gaps):
    assert np.ptp(gaps) < 1e-4, gaps


def horseshoe_terms(model, sigma, ratio, slab, local):
    """The scale of each coefficient, and the log prior of everything above them."""
    slopes = len(local) - 1
    nonzero = min(5, slopes / 2)
    width = nonzero / (slopes - nonzero) * model.unit_error
    wide = ratio * sigma * np.exp(local[1:])
    scales = np.r_[model.family.weak_scale * np.exp(local[0]), wide * slab / np.hypot(wide, slab)]
    level = stats.halfcauchy(0, width).logpdf(ratio) + np.sum(
        stats.halfcauchy.logpdf(np.exp(local[1:])) + local[1:]
    )
    level += stats.invgamma(2, scale=2 * 2**2).logpdf(slab**2) + np.log(slab)
    level += stats.invgamma(1.5, scale=1.5).logpdf(np.exp(2 * local[0])) + 2 * local[0]
    return scales, level


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("prior", ["flat", "weak", sr.Ridge(tau=0.25)])
def test_whitened_equals_the_literal_programs(prior, standardize, tmp_path):
    model, rows, quadratic = prepare(prior, weights="w", offset="o", standardize=standardize)
    ours = Program(tuned.whitened_job(model, rows, approximate(model, rows, quadratic)), tmp_path)
    literal, gaps = Program(literal_job(model, rows), tmp_path), []
    for x, level in ours.densities(["theta", "scalars"]):
        point = {"alpha": x[0], "beta": x[1:3], "sigma": x[3], "lambda": x[-1]}
        gaps.append(level - literal.log_density(point, jacobian=0))
    assert_constant(gaps)


def test_marginal_ridge_equals_the_ridge_with_beta_summed_on_a_grid(tmp_path):
    model, rows, quadratic = prepare(sr.Ridge(tau=0.5))
    ours, gaps = Program(tuned.tuned_job(model, rows, quadratic), tmp_path), []
    assert ours.name == "marginal_ridge"
    for (alpha, sigma, scale), level in ours.densities(["alpha", "scalars"]):
        line = np.linspace(-1, 1, 201) * min(8 * scale, 2.5)
        beta = np.dstack(np.meshgrid(line, line)).reshape(-1, 2)
        joint = stats.norm.logpdf(rows.y, alpha + beta @ rows.X.T, sigma).sum(axis=1)
        joint += stats.norm.logpdf(beta, 0, scale).sum(axis=1) + 2 * np.log(line[1] - line[0])
        priors = WEAK.logpdf([alpha, sigma]).sum() + stats.gamma(0.5).logpdf(scale)
        gaps.append(level - special.logsumexp(joint) - priors)
    assert_constant(gaps)


@pytest.mark.parametrize("count", [30, 3], ids=["tall", "wide"])
def test_marginal_mixture_equals_the_horseshoe_with_theta_integrated_out(count, tmp_path):
    model, rows, quadratic = prepare("horseshoe", formula="y ~ a + b + c", rows=count)
    ours, gaps = Program(tuned.tuned_job(model, rows, quadratic), tmp_path), []
    assert ours.name == "marginal_mixture"
    X = np.column_stack([np.ones(count), rows.X])
    for x, level in ours.densities(["scalars", "z_local"]):
        scales, priors = horseshoe_terms(model, *x[:3], x[3:] + ours.data["local_start"])
        covariance = X * scales**2 @ X.T + x[0] ** 2 * np.eye(count)
        evidence = stats.multivariate_normal(cov=covariance).logpdf(rows.y)
        gaps.append(level - evidence - priors - WEAK.logpdf(x[0]))
    assert_constant(gaps)


@pytest.mark.parametrize("whitened", [100, 0], ids=["whitened", "non-centred"])
def test_mixture_equals_the_horseshoe(whitened, tmp_path, monkeypatch):
    monkeypatch.setattr(tuned, "MOST_WHITENED", whitened)
    model, rows, quadratic = prepare("horseshoe", "poisson", offset="o")
    ours, gaps = Program(tuned.tuned_job(model, rows, quadratic), tmp_path), []
    assert (ours.name, bool(ours.data["W"])) == ("mixture", bool(whitened))
    assert model.unit_error == pytest.approx(rows.y.sum() ** -0.5)
    for x, level in ours.densities(["theta", "scalars", "z_local"]):
        scales, priors = horseshoe_terms(model, 1, *x[3:5], x[5:] + ours.data["local_start"])
        fit = stats.poisson.logpmf(rows.y, np.exp(rows.offset + x[0] + rows.X @ x[1:3])).sum()
        gaps.append(level - fit - stats.norm.logpdf(x[:3], 0, scales).sum() - priors)
    assert_constant(gaps)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_in_stan_equals_python_and_scipy(family, tmp_path):
    model, rows, quadratic = prepare("lasso", family, weights="w", offset="o")
    ours, gaps = Program(tuned.tuned_job(model, rows, quadratic), tmp_path), []
    intercept = stats.t(3, 0, 10 if "sigma" in model.parameters else 2.5)
    for x, level in ours.densities(["theta", "scalars"]):
        own, eta = dict(zip(model.parameters[3:], x[3:], strict=True)), x[0] + rows.X @ x[1:3]
        expected = scipy_family(family, eta + rows.offset, rows.trials, own)
        pointwise = model.family.log_density(rows.y, eta + rows.offset, rows.trials, *x[3:-1])
        np.testing.assert_allclose(pointwise, scipy_log_density(expected, rows.y), rtol=1e-9)
        level -= intercept.logpdf(x[0]) + stats.laplace.logpdf(x[1:3], 0, own["lambda"]).sum()
        gaps.append(level - rows.weights @ pointwise - sum(map(scipy_prior, own, own.values())))
    assert_constant(gaps)
