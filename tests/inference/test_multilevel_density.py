"""The multilevel programs' log densities, less the Jacobian, against a plainly written program.

The Jacobian is taken by finite differences of the whole map from what NUTS moves to the draws, so
the effects that are rebuilt or drawn in Python are held to the model too.
"""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from programs import Program, Tuned, assert_constant
from scipy import stats
from support import scipy_prior, simulate

import stanreg as sr
from stanreg._families.families import as_family
from stanreg._inference.laplace.multilevel import arrangement
from stanreg._inference.modes.search import find_modes
from stanreg._inference.programs import any_family
from stanreg._inference.programs.data import whitening
from stanreg._inference.strategies import choose_job
from stanreg._model.build import build_problem
from stanreg._priors.named import as_prior

PLAIN = Path(__file__).with_name("plain_multilevel.stan")
ROWS = 48
CASES = {
    "slopes": ("a + (1 + a + b|g)", {}),
    "compressed": ("b + (1|many)", {}),
    "frozen": ("a + (1 + a|g)", {"_FEW_LEVELS": 0}),
    "small factor": ("a + (1|g) + (1|h)", {}),
    "sampled factor": ("a + (1 + a|g) + (1 + b|h)", {}),
    "nested": ("a + (1|h/g)", {"MOST_DENSE_EFFECTS": 0}),
    "smooth": ("a + s(b, k=4)", {}),
    "sparse": ("a + C(many) + (1|h)", {"_LEAST_SPARSE": 5}),
    "sparser": ("a:C(many) + C(many) + (1|h)", {"_LEAST_SPARSE": 5}),
    "large": ("a + s(b, k=4) + (1|g)", {"MOST_FACTORISED": 0}),
}


def plain_data(problem):
    """A factor that the model lacks has one level, whose column is zero."""
    model, frame, rows = problem.model, problem.frame, problem.observed
    data = {
        "N": ROWS,
        "y": rows.y,
        "count": rows.y // 1,
        "weight": rows.weights,
        "shift": rows.offset,
    }
    data |= {"K": problem.size, "X": problem.X, "line_scale": model.family.link.weak_scale}
    data["family"] = 1 + ["gaussian", "poisson", "student_t"].index(model.family.name)
    columns = model.smooths[0].terms.matrix(frame) if model.smooths else np.zeros((ROWS, 2))
    data |= {"K_line": 1, "X_line": columns[:, :1], "K_wiggle": columns.shape[1] - 1}
    data["X_wiggle"] = columns[:, 1:]
    for name, block in zip("ab", [*model.groups, None, None], strict=False):
        Z = block.terms.terms.matrix(frame) @ block.basis if block else np.zeros((ROWS, 1))
        levels = block.terms.codes(frame) + 1 if block else np.ones(ROWS)
        data |= {
            f"J_{name}": levels.max(),
            f"q_{name}": Z.shape[1],
            f"level_{name}": levels,
            f"Z_{name}": Z,
        }
    return data


def plain_point(model, draws):
    """The plain program's parameters, and those of them that the model has, as one vector."""
    point = {"sigma": 1, "nu": 1, "line": [0], "wiggle": [0], "sd_wiggle": 1}
    point |= {"sd_a": [1], "cor_a": [[1]], "a": [[0]], "sd_b": [1], "cor_b": [[1]], "b": [[0]]}
    own = {"theta": draws[model.population.standardised_name]}
    own |= {each.name: draws[each.name] for each in model.hyperparameters}
    for smooth in model.smooths:
        coefficients = draws[smooth.standardised_name]
        own |= {
            "line": coefficients[:1],
            "wiggle": coefficients[1:],
            "sd_wiggle": draws[smooth.parameters[0]],
        }
    correlations = []
    for name, block in zip("ab", model.groups, strict=False):
        covariance = draws[block.root_name] @ draws[block.root_name].T
        sds = np.sqrt(np.diag(covariance))
        own |= {name: draws[block.name], f"sd_{name}": sds}
        point[f"cor_{name}"] = covariance / np.outer(sds, sds)
        correlations.append(point[f"cor_{name}"][np.triu_indices(len(sds), 1)])
    return point | own, np.concatenate([*map(np.ravel, own.values()), *correlations])


def other_priors(problem, point, local):
    """Those that the plain program leaves out."""
    prior, theta = problem.prior, point["theta"]
    log_prior = sum(scipy_prior(s.name, point[s.name]) for s in problem.model.auxiliary)
    weak = stats.t(3, 0, problem.family.link.weak_scale)
    name = problem.model.population.requested.name
    if name == "lasso":
        slopes = stats.laplace(0, point["lambda"])
        log_prior += scipy_prior("lambda", point["lambda"])
    elif name == "horseshoe":
        wide, slab = point["tau"] * np.exp(local), point["slab"]
        slopes = stats.norm(0, wide * slab / np.hypot(wide, slab))
        log_prior += stats.halfcauchy(0, prior.shrinkage.tau.prior.scale * point["sigma"]).logpdf(
            point["tau"]
        )
        log_prior += np.sum(stats.halfcauchy.logpdf(np.exp(local)) + local)
        log_prior += stats.invgamma(2, scale=8).logpdf(slab**2) + np.log(slab)
    else:
        slopes = stats.norm(prior.location[1], prior.scale[1]) if prior.chosen else weak
    return log_prior + weak.logpdf(theta[0]) + slopes.logpdf(theta[1:]).sum()


@pytest.mark.parametrize(
    ("case", "family", "prior"),
    [(case, "gaussian", "weak") for case in CASES if "spars" not in case]
    + [(case, "poisson", "weak") for case in ("slopes", "small factor", "sampled factor", "smooth")]
    + [
        ("sampled factor", "student_t", "lasso"),
        ("sparse", "poisson", "weak"),
        ("sparser", "poisson", "lasso"),
        ("small factor", "gaussian", "horseshoe"),
        ("large", "poisson", "horseshoe"),
        ("sampled factor", "gaussian", {"a": sr.Normal(0.3, 0.2)}),
    ],
    ids=str,
)
def test_the_programs_equal_the_plain_one(case, family, prior, tmp_path, monkeypatch):
    terms, settings = CASES[case]
    for name, value in settings.items():
        (module,) = (each for each in (arrangement, whitening, any_family) if hasattr(each, name))
        monkeypatch.setattr(module, name, value)
    row = np.arange(ROWS)
    data = simulate(family, ROWS).assign(g=row % 4, h=row // 16, many=row % 12)
    options = {"offset": "o"} | ({} if case == "compressed" else {"weights": "w"})
    problem = build_problem(f"y ~ {terms}", data, as_family(family), as_prior(prior), **options)
    job = choose_job(problem, find_modes(problem))
    model, ours = problem.model, Tuned(job, tmp_path)
    plain = Program(SimpleNamespace(program=PLAIN, data=plain_data(problem)), tmp_path)
    n_eliminated = max([0, *(len(b.terms.levels) * len(b.sds) for b in model.groups)])
    assert (job.data["n_eliminated"] < n_eliminated) == (case == "compressed")
    assert bool(job.data.get("n_sparse")) == ("spars" in case)
    points = []

    def parameters(xs):
        draws = ours.draws(xs)
        found = [plain_point(model, {k: v[n] for k, v in draws.items()}) for n in range(len(xs))]
        points.append(found[0][0])
        return np.array(
            [np.r_[v, ours.point(x)["z_local"]] for (_, v), x in zip(found, xs, strict=True)]
        )

    gaps = []
    for x, _, density in ours.densities_of(parameters, n_eliminated):
        local = ours.point(x)["z_local"] + job.data["local_start"]
        density -= other_priors(problem, points[-1], local)
        gaps.append(density - plain.log_density(points[-1], jacobian=0))
    assert_constant(gaps)


def test_terms_that_fit_most_rows_exactly_are_refused_under_heavy_tails():
    data = simulate("student_t", ROWS).assign(h=np.arange(ROWS) // 16, many=np.arange(ROWS) % 12)
    with pytest.raises(sr.ModelError, match="most rows of 'y' exactly"):
        sr.fit("y ~ a * C(many) + (1|h)", data, family="student_t", prior="lasso", weights="w")


def test_a_mean_that_is_whitened_given_sigma_equals_the_model(tmp_path):
    data, formula = simulate("gaussian", ROWS), "y ~ a; sigma ~ s(b, k=4)"
    problem = build_problem(formula, data, as_family("gaussian"), as_prior("weak"), weights="w")
    modes = find_modes(problem)
    ours, X = Tuned(choose_job(problem, modes), tmp_path), modes.laplace_fit.arrangement.X
    assert ours.data["follows_sigma"]
    gaps, scales = [], [2.5, 10, 10, 2.5]
    for at, density in ours.densities(["theta", "hyperparameters"]):
        (weak, wiggles, (sd,)), eta = np.split(at, [4, 6]), X @ at[:6]
        density -= data["w"] @ stats.norm(eta[::2], np.exp(eta[1::2])).logpdf(problem.observed.y)
        density -= stats.t(3, 0, scales).logpdf(weak).sum() + stats.t(3, 0, 2.5).logpdf(sd)
        gaps.append(density - stats.norm(0, sd).logpdf(wiggles).sum())
    assert_constant(gaps)
