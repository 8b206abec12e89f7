"""The multilevel programs' log densities, less the Jacobian, against a plainly written program.

The Jacobian is taken by finite differences of the whole map from what NUTS moves to the draws, so
the effects that are rebuilt or drawn in Python are held to the model too.
"""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from programs import Program, assert_constant
from scipy import stats
from support import scipy_prior, simulate

import stanreg as sr
from stanreg._engine.records import StanOutput
from stanreg._families.families import as_family
from stanreg._inference.laplace.multilevel import arrangement
from stanreg._inference.modes.search import find_modes
from stanreg._inference.programs.data import multilevel as program_data
from stanreg._inference.strategies import choose_job
from stanreg._model.build import build_model
from stanreg._model.problem import Problem
from stanreg._priors.named import as_prior

PLAIN = Path(__file__).with_name("plain_multilevel.stan")
ROWS = 48
CASES = {
    "slopes": ("a + (1 + a + b|g)", {}),
    "folded": ("b + (1|many)", {}),
    "frozen": ("a + (1 + a|g)", {"_FEW_LEVELS": 0}),
    "small factor": ("a + (1|g) + (1|h)", {}),
    "outer factor": ("a + (1 + a|g) + (1 + b|h)", {}),
    "nested": ("a + (1|h/g)", {"MOST_DENSE_EFFECTS": 0}),
    "smooth": ("a + s(b, k=4)", {}),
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
    own |= {scalar.name: draws[scalar.name] for scalar in model.scalars}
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
    log_prior = sum(scipy_prior(s.name, point[s.name]) for s in problem.model.family_scalars)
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
    [(case, "gaussian", "weak") for case in CASES]
    + [(case, "poisson", "weak") for case in ("slopes", "small factor", "outer factor", "smooth")]
    + [
        ("outer factor", "student_t", "lasso"),
        ("small factor", "gaussian", "horseshoe"),
        ("large", "poisson", "horseshoe"),
        ("outer factor", "gaussian", {"a": sr.Normal(0.3, 0.2)}),
    ],
    ids=str,
)
def test_the_programs_equal_the_plain_one(case, family, prior, tmp_path, monkeypatch):
    terms, settings = CASES[case]
    for name, value in settings.items():
        monkeypatch.setattr(
            arrangement if hasattr(arrangement, name) else program_data, name, value
        )
    row = np.arange(ROWS)
    data = simulate(family, ROWS).assign(g=row % 4, h=row // 16, many=row % 12)
    options = {"offset": "o"} | ({} if case == "folded" else {"weights": "w"})
    model, frame, observed = build_model(
        f"y ~ {terms}", data, as_family(family), as_prior(prior), **options
    )
    problem = Problem(model, observed, frame)
    job = choose_job(problem, find_modes(problem))
    ours = Program(job, tmp_path)
    plain = Program(SimpleNamespace(program=PLAIN, data=plain_data(problem)), tmp_path)
    n_main = sorted([0, *(len(b.terms.levels) * len(b.scalars) for b in model.groups)])[-1]
    assert (job.data["n_main"] < n_main) == (case == "folded")
    sizes = {"v": "H", "z_local": "n_local", "z": "K", "z_outer": "n_outer"}
    sizes = {name: job.data[size] for name, size in sizes.items()} | {"z_main": n_main}

    def moved_by_nuts(x):
        return dict(zip(sizes, np.split(x, np.cumsum([*sizes.values()])), strict=False))

    def parameters(x):
        point = moved_by_nuts(x)
        row = ours.row(point)
        output = StanOutput(
            [name.replace(".", "[") for name in row.index], row.to_numpy()[None, None], ""
        )
        noise = SimpleNamespace(standard_normal=lambda size: point["z_main"][None])
        draws = job.complete(job.read(output, noise), noise)
        plain, vector = plain_point(model, {k: v[0] for k, v in draws.items()})
        return plain, np.r_[vector, point["z_local"]]

    gaps = []
    for x in np.random.default_rng(1).normal(0, 1.2, (3, sum(sizes.values()))):
        (point, at), start = parameters(x), moved_by_nuts(x)
        jacobian = [(parameters(x + step)[1] - at) / 1e-7 for step in 1e-7 * np.eye(len(x))]
        density = ours.log_density(start) - np.linalg.slogdet(jacobian)[1]
        if family == "gaussian":
            density += stats.norm.logpdf(start["z_main"]).sum()
        density -= other_priors(problem, point, start["z_local"] + job.data["local_start"])
        gaps.append(density - plain.log_density(point, jacobian=0))
    assert_constant(gaps)
