"""Correlated residuals and structured effects against a plainly written program, as in
test_multilevel_density.py."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from dependent import KNOWN, LEVELS, MAP_STEP, PAIRS, STRUCTURES, WALK_STEP, YEARS, panel
from programs import Program, Tuned, assert_constant
from scipy import stats

import stanreg as sr
from stanreg._families.families import as_family
from stanreg._inference.laplace.multilevel import arrangement
from stanreg._inference.modes.search import find_modes
from stanreg._inference.programs.data import effects
from stanreg._inference.strategies import choose_job
from stanreg._model.build import build_problem
from stanreg._model.residuals.free_covariance import ROOT
from stanreg._priors.named import as_prior
from stanreg._probability.positive import BetaPrior

PLAIN = Path(__file__).with_name("plain_dependent.stan")
RESIDUALS = {"": None, "serial": sr.AR1("t", "id"), "visits": sr.Unstructured("t", "id")}
TERMS = {"nested": "(1|g)", "crossed": "(1|h)", "members": "(1|mm(g, h))", "": "1"}
TERMS |= {"gp": "gp(z, k=6)", "surface": "s(z, x, k=3)", "cyclic": "s(z, period=1, k=4)"}
TERMS |= {name: f"(1|{factor})" for name, (factor, _) in STRUCTURES.items()}
ACROSS = {"known": 1, "ar": 2, "walk": 3, "map": 4, "gp": 5}


def plain_data(problem, kind, residuals):
    model, frame, X = problem.model, problem.frame, problem.X
    Z, part, position, scaling, lengths = np.zeros((len(X), 1)), [1], None, 1, (0, 1)
    for block in model.groups:
        columns = [frame[name].astype(float).to_numpy() for name in block.terms.by]
        Z = np.mean(
            [c[:, None] == (YEARS if c.max() > LEVELS else range(LEVELS)) for c in columns], 0
        )
        part, position, scaling = [1] * LEVELS, YEARS, WALK_STEP if kind == "walk" else MAP_STEP
    for block in model.smooths:
        lines, Z = np.hsplit(block.matrix(frame), [block.terms.n_lines])
        X, (basis,) = np.hstack([X, lines]), block.terms.bases
        part = np.repeat(np.arange(len(basis.parts)) + 1, list(basis.parts.values()))
        if kind == "gp":
            side, prior = np.ptp(frame["z"]) + 2 * basis.margin, block.shapes[0].prior
            position, scaling = np.pi * np.arange(1, 7) / side, np.sqrt(2 / side)
            lengths = prior.arguments()["loc"], prior.arguments()["scale"]
    J, y = Z.shape[1], problem.observed.y
    data = {"is_poisson": not problem.gaussian, "N": len(y), "y": y, "count": y // 1}
    data |= {
        "shift": problem.offset,
        "K": X.shape[1],
        "X": X,
        "residuals": list(RESIDUALS).index(residuals),
    }
    data |= {"V": 3 if residuals == "visits" else 1, "lkj_shape": 2}
    for name, column in (("series", "id"), ("time", "t")):
        data[name] = frame[column].astype(float).to_numpy() if residuals else 0 * y
    data |= {"across": ACROSS.get(kind, 0), "J": J, "Z": Z, "S": max(part), "part": part}
    data |= {"known": KNOWN if kind == "known" else np.eye(J), "scaling": scaling}
    data |= {"position": np.zeros(J) if position is None else position}
    data |= {"P": len(PAIRS), "pair": np.add(PAIRS, 1)}
    return data | dict(zip(["mean_log_length", "sd_log_length"], lengths, strict=True))


def own_parameters(model, draws):
    own = {"theta": draws[model.population.standardised_name]}
    for block in model.latent_blocks:
        own["sd"] = [abs(draws[sd.name]) for sd in block.sds]
        own |= {"shape": draws[block.shapes[0].name]} if block.shapes else {}
    for block in model.groups:
        own["u"] = draws[block.name][:, 0]
    for block in model.smooths:
        lines, own["u"] = np.split(draws[block.standardised_name], [block.terms.n_lines])
        own["theta"] = np.r_[own["theta"], lines]
    if ROOT in draws:
        own["sigma"] = np.linalg.norm(draws[ROOT], axis=1)
        own["cor"] = draws[ROOT] @ draws[ROOT].T / np.outer(own["sigma"], own["sigma"])
    own |= {"sigma": [draws["sigma"]]} if "sigma" in draws else {}
    return own | ({"ar": draws["ar"]} if "ar" in draws else {})


@pytest.mark.parametrize(
    ("kind", "family", "residuals"),
    [
        (kind, "gaussian", "")
        for kind in [*STRUCTURES, "members", "gp", "surface", "cyclic", "spatial map"]
    ]
    + [(kind, "poisson", "") for kind in [*STRUCTURES, "gp", "dense known", "spatial map"]]
    + [(kind, "gaussian", "serial") for kind in ("", "nested", "crossed", "known", "gp")]
    + [(kind, "gaussian", "visits") for kind in ("", "nested", "ar")],
)
def test_the_programs_equal_the_plain_one(kind, family, residuals, tmp_path, monkeypatch):
    variant, _, kind = kind.rpartition(" ")
    if variant != "dense":
        monkeypatch.setattr(arrangement, "MOST_DENSE_EFFECTS", 0)
    data = panel(24 if kind else 60, 3)
    options = {"residuals": RESIDUALS[residuals]}
    options |= {"structure": dict([STRUCTURES[kind]])} if kind in STRUCTURES else {}
    share = (9, 1) if variant == "spatial" else (1, 9)
    prior = {"spatial(g)": BetaPrior(*share)} if kind == "map" else {}
    prior = as_prior(prior | ({"cor(t)": sr.LKJ(2)} if residuals == "visits" else {}))
    formula = f"{'n' if family == 'poisson' else 'y'} ~ {'x + ' * (kind != 'surface')}{TERMS[kind]}"
    problem = build_problem(formula, data, as_family(family), prior, **options)
    modes = find_modes(problem)
    job, fit, plain = (
        choose_job(problem, modes),
        modes.laplace_fit,
        plain_data(problem, kind, residuals),
    )
    ours, theirs = (
        Tuned(job, tmp_path),
        Program(SimpleNamespace(program=PLAIN, data=plain), tmp_path),
    )
    assert (job.data["N"] < len(data) / 2) == (not kind) or job.program.stem == "quadratic"
    assert kind != "map" or (fit.arrangement.eliminated.root is not None) == (variant == "spatial")
    drawn, points, draw = [], [], effects.conditional_effects
    monkeypatch.setattr(
        effects, "conditional_effects", lambda *a: drawn.append(draw(*a)) or drawn[-1]
    )

    def flat(n, x, draws):
        """A walk and a map's spatial part add up to zero. The score that is idle takes the place
        of their last effect."""
        own, idle = own_parameters(problem.model, {k: v[n] for k, v in draws.items()}), []
        equations = fit.working.equations
        is_eliminated = equations.eliminated_rotation is not None
        if kind == "map":
            rotation = (
                equations.eliminated_rotation if is_eliminated else equations.sampled_rotations[0]
            )
            own["spatial"] = rotation @ drawn[is_eliminated][0][n]
        points.append(own)
        if summing := {"map": "spatial", "walk": "u"}.get(kind):
            own = own | {summing: own[summing][:-1]}
            idle = ours.point(x)["z_eliminated" if is_eliminated else "z_sampled"][:1]
        if "cor" in own:
            own = own | {"cor": own["cor"][np.triu_indices(3, 1)]}
        return np.concatenate([*map(np.ravel, own.values()), idle])

    def parameters(xs):
        drawn.clear(), points.clear()
        draws = ours.draws(xs)
        return np.array([flat(n, x, draws) for n, x in enumerate(xs)])

    gaps, weak = [], stats.t(3, 0, problem.family.link.weak_scale)
    lacking = {"sigma": [1], "ar": 0, "cor": [[1]], "sd": [1], "shape": 0, "u": [0]}
    for _, at, density in ours.densities_of(
        parameters, len(fit.working.equations.eliminated_cross)
    ):
        point = lacking | {"spatial": np.zeros(plain["J"])} | points[0]
        density -= weak.logpdf(point["theta"]).sum() + weak.logpdf(point["sigma"]).sum()
        density -= stats.beta(*share).logpdf(point["shape"]) if kind == "map" else 0
        density += 0.5 * at[-1] ** 2 * (kind in ("map", "walk"))
        gaps.append(density - theirs.log_density(point, jacobian=0))
    assert_constant(gaps)
