"""The tuned programs' log densities, less the Jacobian, against the models as they are stated.

Both the density and the change of variables are read from the executables. The Jacobian is taken
by finite differences, so nothing here repeats the algebra under test.
"""

import re

import numpy as np
import pytest
from programs import Tuned, assert_constant
from scipy import special, stats
from support import CATEGORIES, FAMILIES, scipy_family, scipy_log_density, scipy_prior, simulate

import stanreg as sr
from stanreg._families.families import as_family
from stanreg._inference.modes.search import find_modes
from stanreg._inference.programs import any_family, literal, quadratic
from stanreg._inference.programs.data import whitening
from stanreg._inference.programs.data.hyperparameters import PRIOR_ARGUMENTS
from stanreg._inference.programs.job import TUNED
from stanreg._inference.strategies import choose_job
from stanreg._model.build import build_problem
from stanreg._priors.named import as_prior
from stanreg._probability.distributions import Laplace, LocallyScaled, PartialCorrelation
from stanreg._probability.links import LINKS
from stanreg._storage.priors import ARGUMENTS

WEAK = stats.t(3, 0, 10)


def prepare(prior, family="gaussian", formula="y ~ a + b", rows=30, **options):
    parts = as_family(FAMILIES[family]), as_prior(prior)
    return build_problem(formula, simulate(family, rows), *parts, **options)


def program(problem, folder, make=choose_job):
    return Tuned(make(problem, find_modes(problem)), folder)


def unmarginalised(problem, modes):
    return (quadratic if problem.gaussian else any_family).job(problem, modes)


def by_name(ours, problem, values):
    """By name. Each program is told where the hyperparameters that it needs are."""
    places = {
        name: ours.data.get(f"{name}_index") for name in ("sigma", "lambda", "tau", "slab", "r2")
    }
    if not problem.prior.shrinkage and "scale_index" in ours.data:
        places["guided_scale"] = max(ours.data["scale_index"])
    codes = dict(zip(*(ours.data.get(f"constant_{x}", []) for x in ("code", "index")), strict=True))
    places |= {p.name: codes[p.code] for p in problem.family.parameters if p.code in codes}
    return {name: values[place - 1] for name, place in places.items() if place}


def log_likelihood(problem, theta, own):
    rows = problem.observed
    outcome = scipy_family(problem.family.name, rows.offset + problem.X @ theta, rows.trials, own)
    return rows.weights @ scipy_log_density(outcome, rows.y)


def family_log_prior(problem, own):
    return sum(scipy_prior(p.name, own[p.name]) for p in problem.family.parameters)


def student_t_log_prior(df, local):
    """Of the logarithm of the hidden factor in a Student-t's standard deviation."""
    return stats.invgamma(df / 2, scale=df / 2).logpdf(np.exp(2 * local)) + 2 * local


def horseshoe_terms(problem, own, local):
    """The scale of each coefficient, and the log prior of everything above them."""
    slopes, rows = len(local) - 1, problem.observed
    nonzero = min(5, slopes / 2)
    information = rows.y.sum() if problem.family.name == "poisson" else len(rows.y)
    tau_scale = nonzero / (slopes - nonzero) / np.sqrt(information)
    wide, slab = own["tau"] * own.get("sigma", 1) * np.exp(local[1:]), own["slab"]
    weak_scale = 10 if "sigma" in own else 2.5
    scales = np.r_[weak_scale * np.exp(local[0]), wide * slab / np.hypot(wide, slab)]
    log_prior = stats.halfcauchy(0, tau_scale).logpdf(own["tau"])
    log_prior += np.sum(stats.halfcauchy.logpdf(np.exp(local[1:])) + local[1:])
    log_prior += stats.invgamma(2, scale=2 * 2**2).logpdf(slab**2) + np.log(slab)
    return scales, log_prior + student_t_log_prior(3, local[0])


def guided_terms(problem, ours, own, local):
    """The same under Student-t priors, where that of `a` has its scale among the
    hyperparameters."""
    prior, guided = problem.prior, own["guided_scale"]
    scales = prior.scale * np.exp(np.insert(local, 1, 0))
    scales[1] = guided
    log_prior = student_t_log_prior(3, local).sum()
    return scales, log_prior + student_t_log_prior(4, np.log(guided / prior.scale[1])) - np.log(
        guided
    )


CONTRADICTED = {"a": sr.StudentT(4, -3, 0.1)}


def test_the_codes_in_stan_are_those_in_python():
    text = "".join(path.read_text() for path in (TUNED / "include").glob("*.stan"))
    in_stan = {n: int(c) for n, c in re.findall(r"int ([A-Z_]+)\(\) \{ return (\d+); \}", text)}
    names = *FAMILIES.values(), *CATEGORIES, "cox", "ordered_beta"
    records = [as_family(name).sampled_as for name in names if name != "exponential"]
    parameters = {p.name: p.code for family in records for p in family.parameters if p.code}
    parameters["first_cut"] = max(parameters.values()) + 1
    families = {family.name: family.code for family in records if not family.extra_zeros_code}
    wrappers = {getattr(f, "prefix", "no_extra_zeros"): f.extra_zeros_code for f in records}
    links = {f"{name}_link": link.code for name, link in LINKS.items()}
    of_hyperparameters = {*ARGUMENTS, PartialCorrelation} - {Laplace, LocallyScaled, sr.LKJ}
    priors = {f"{each.kind}_prior": each.code for each in of_hyperparameters}
    arguments = {f"{name}_argument": code for code, name in enumerate(PRIOR_ARGUMENTS, 1)}
    forms = {each.name: each.value for each in whitening.Whitening}
    spectrum = dict(
        zip(["constant", "slope", "power", "steepness", "shift"], range(1, 6), strict=True)
    )
    kinds = spectrum, families, parameters, wrappers, links, priors, arguments, forms
    assert in_stan == {name.upper(): code for codes in kinds for name, code in codes.items()}
    assert all(len(set(codes.values())) == len(codes) for codes in kinds)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("prior", ["flat", "weak", sr.Ridge(tau=0.25)])
def test_theta_along_axes_equals_the_literal_programs(prior, standardize, tmp_path):
    problem = prepare(prior, rows=80, weights="w", offset="o", standardize=standardize)
    ours, theirs = (program(problem, tmp_path, each.job) for each in (quadratic, literal))
    gaps = []
    for x, density in ours.densities(["theta", "hyperparameters"]):
        point = {"alpha": x[0], "beta": x[1:3], **by_name(ours, problem, x[3:])}
        gaps.append(density - theirs.log_density(point, jacobian=0))
    assert_constant(gaps)


@pytest.mark.parametrize("prior", ["weak", "lasso"])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_theta_along_axes_equals_the_model_with_more_columns_than_rows(family, prior, tmp_path):
    problem = prepare(prior, family, "y ~ a + b + c + o + I(a * b)", rows=3)
    ours, gaps = program(problem, tmp_path, unmarginalised), []
    assert ours.data["n_axes"] < ours.data["K"] - ours.data["A"]
    weak = stats.t(3, 0, 10 if family == "gaussian" else 2.5)
    for x, density in ours.densities(["theta", "hyperparameters"]):
        own = by_name(ours, problem, x[6:])
        slopes = stats.laplace(0, own["lambda"]) if prior == "lasso" else weak
        priors = weak.logpdf(x[0]) + slopes.logpdf(x[1:6]).sum()
        priors += sum(map(scipy_prior, own, own.values()))
        gaps.append(density - log_likelihood(problem, x[:6], own) - priors)
    assert_constant(gaps)


def test_marginal_ridge_equals_the_ridge_with_beta_summed_on_a_grid(tmp_path):
    problem = prepare(sr.Ridge(tau=0.5))
    ours, gaps = program(problem, tmp_path), []
    assert ours.name == "marginal_ridge"
    for (alpha, *values), density in ours.densities(["alpha", "hyperparameters"]):
        sigma, scale = by_name(ours, problem, values).values()
        line = np.linspace(-1, 1, 201) * min(8 * scale, 2.5)
        beta = np.dstack(np.meshgrid(line, line)).reshape(-1, 2)
        means = alpha + beta @ problem.X[:, 1:].T
        joint = stats.norm.logpdf(problem.observed.y, means, sigma).sum(axis=1)
        joint += stats.norm.logpdf(beta, 0, scale).sum(axis=1) + 2 * np.log(line[1] - line[0])
        priors = WEAK.logpdf([alpha, sigma]).sum() + stats.gamma(0.5).logpdf(scale)
        gaps.append(density - special.logsumexp(joint) - priors)
    assert_constant(gaps)


@pytest.mark.parametrize(
    ("prior", "rows"), [("horseshoe", 30), ("horseshoe", 2), (CONTRADICTED, 30)], ids=str
)
def test_marginal_mixture_equals_the_model_with_theta_integrated_out(prior, rows, tmp_path):
    problem = prepare(prior, rows=rows)
    ours, gaps, X = program(problem, tmp_path), [], problem.X
    assert ours.name == "marginal_mixture"
    for x, density in ours.densities(["hyperparameters", "z_local"]):
        own, local = by_name(ours, problem, x), x[ours.data["H"] :] + ours.data["local_start"]
        if prior == "horseshoe":
            scales, priors = horseshoe_terms(problem, own, local)
        else:
            scales, priors = guided_terms(problem, ours, own, local)
        covariance = X * scales**2 @ X.T + own["sigma"] ** 2 * np.eye(rows)
        evidence = stats.multivariate_normal(X @ problem.prior.location, covariance)
        gaps.append(
            density - evidence.logpdf(problem.observed.y) - priors - WEAK.logpdf(own["sigma"])
        )
    assert_constant(gaps)


@pytest.mark.parametrize("family", ["poisson", "student_t", "gaussian"])
@pytest.mark.parametrize("form", ["whitened", "non-centred", "guided"])
def test_mixture_equals_the_model(form, family, tmp_path, monkeypatch):
    monkeypatch.setattr(whitening, "MOST_MIXED", 0 if form == "non-centred" else 100)
    problem = prepare(CONTRADICTED if form == "guided" else "horseshoe", family, offset="o")
    ours, gaps = program(problem, tmp_path, unmarginalised), []
    assert ("gram" in ours.data) == (form != "non-centred")
    for x, density in ours.densities(["theta", "hyperparameters", "z_local"]):
        own, local = by_name(ours, problem, x[3:]), x[-2:] + ours.data["local_start"]
        if form == "guided":
            scales, priors = guided_terms(problem, ours, own, local)
            priors += stats.norm.logpdf(x[:3], problem.prior.location, scales).sum()
        else:
            scales, priors = horseshoe_terms(problem, own, np.r_[0, local])
            priors += stats.norm.logpdf(x[1:3], 0, scales[1:]).sum() + stats.t.logpdf(
                x[0], 3, 0, scales[0]
            )
        priors += family_log_prior(problem, own)
        gaps.append(density - log_likelihood(problem, x[:3], own) - priors)
    assert_constant(gaps)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_r2d2_divides_the_variance_in_dirichlet_shares(family, tmp_path):
    problem = prepare(sr.R2D2(0.3, 5, 0.7), family, "y ~ a + b + c")
    ours, gaps = program(problem, tmp_path, unmarginalised), []
    for x, density in ours.densities(["theta", "hyperparameters", "z_local"]):
        own, local = by_name(ours, problem, x[4:]), x[-3:] + ours.data["local_start"]
        unit = own.get("sigma") or problem.observed.y.mean() ** -0.5
        shares = special.softmax(2 * local)
        slopes = stats.norm(0, unit * np.sqrt(shares * own["r2"] / (1 - own["r2"])))
        intercept = stats.t(3, 0, problem.family.link.weak_scale)
        priors = slopes.logpdf(x[1:4]).sum() + intercept.logpdf(x[0])
        # Independent gamma variables, divided by their sum, are Dirichlet.
        priors += stats.loggamma(0.7).logpdf(2 * local).sum()
        priors += stats.beta(1.5, 3.5).logpdf(own["r2"]) + family_log_prior(problem, own)
        gaps.append(density - log_likelihood(problem, x[:4], own) - priors)
    assert_constant(gaps)


@pytest.mark.parametrize("family", ["gaussian", "zero_inflated_poisson"])
def test_bounded_coefficients_keep_their_priors_within_the_bounds(family, tmp_path):
    given = {
        "a": sr.Normal(0, 1, upper=0.1),
        "b": sr.Normal(0, 2, lower=0),
        "c": sr.Normal(0.1, 1, lower=-0.05, upper=0.02),
    }
    problem = prepare(given | {".": "lasso"}, family, "y ~ o + a + b + c")
    ours, gaps, block = program(problem, tmp_path), [], problem.model.population
    for x, density in ours.densities(["theta", "hyperparameters"]):
        own, (_, _, a, b, c) = by_name(ours, problem, x[5:]), block.basis.to_user(x[:5])
        assert a < 0.1
        assert b > 0
        assert -0.05 < c < 0.02
        priors = stats.norm([0, 0, 0.1], [1, 2, 1]).logpdf([a, b, c]).sum()
        priors += stats.t(3, 0, problem.family.link.weak_scale).logpdf(x[0])
        priors += stats.laplace(0, own["lambda"]).logpdf(x[4])
        priors += sum(map(scipy_prior, own, own.values()))
        gaps.append(density - log_likelihood(problem, x[:5], own) - priors)
    assert_constant(gaps)
