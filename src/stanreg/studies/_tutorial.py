"""Every figure of the chapter and of the article."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import stanreg as sr
from stanreg._engine.compiler import executables
from stanreg._files import output_folder
from stanreg._plots.style import panels, save
from stanreg._resources import programs
from stanreg._types import PathLike
from stanreg.studies import _diabetes


def tutorial(
    out: PathLike = "results/tutorial", seed: int = 1, progress: bool | None = None
) -> list[Path]:
    """Write every figure of both texts to `out`, and return the files."""
    folder = output_folder(out)
    needed = (*_diabetes.PROGRAMS, "normal_draws", "normal_estimate", "multiple_regression")
    executables([programs()[name] for name in needed], progress)
    data, fits, path = _diabetes.analyse(seed)
    figures = itertools.chain(_chapter(np.random.default_rng(seed)), _normal(seed))
    for name, axes in figures:
        save(axes, folder / f"{name}.png")
    for name, fit in fits.items():
        save(fit.plot_diagram(), folder / f"{name}_diagram.png")
    _diabetes.draw_figures(folder, data, fits, path)
    return sorted(folder.glob("*.png"))


def _chapter(rng: np.random.Generator) -> Iterator[tuple[str, Any]]:
    axes = panels(9, 3, (2.6, 2.0), sharex=True, sharey=True)
    for ax, (trials, theta) in zip(
        axes, itertools.product((1, 2, 4), (0.25, 0.5, 0.75)), strict=True
    ):
        sr.plot_binomial(trials, theta, ax=ax).label_outer()
    yield "binomial_grid", axes

    axes = panels(16, 4, (3.4, 2.4))
    for ax, (a, b) in zip(axes, itertools.product((0.5, 1, 2, 3), repeat=2), strict=True):
        sr.Beta(a, b).plot(ax=ax)
    yield "beta_grid", axes

    priors = [sr.Beta(1, 1), sr.Beta(0.5, 0.5), sr.Beta(20, 20)]
    heads, tosses = [0, 1, 1, 1, 1, 4, 6, 9, 13, 48], [0, 1, 2, 3, 4, 8, 16, 32, 50, 150]
    yield "updating", sr.plot_updating(priors, heads, tosses, truth=0.35)
    yield "coin_diagram", priors[0].plot_diagram()

    mixture = np.r_[rng.normal(4, 0.9, 3000), rng.normal(-2, 1, 2000)]
    for name, draws in {"skewed": rng.beta(5, 11, 20_000), "mixture": mixture}.items():
        axes = panels(2, 2, (4.6, 3.4), sharex=True)
        for ax, kind in zip(axes, ("eti", "hpd"), strict=True):
            sr.plot_posterior({"θ": draws}, kind=kind, ax=ax)
        yield f"hpd_{name}", axes


def _normal(seed: int) -> Iterator[tuple[str, Any]]:
    yield "bayes_rule", sr.plot_bayes_rule(prior=0.2, if_true=0.7, if_false=0.2)
    yield "normal_diagram", sr.plot_diagram(sr.Normal(0, 1))
    normal = sr.run("normal_draws", seed=seed)
    yield "normal_draws", normal.plot_posterior("y")

    y = normal.draws["y"].to_numpy()[::40]
    estimate = sr.run("normal_estimate", {"N": len(y), "y": y}, seed=seed)
    yield "normal_estimate", estimate.plot_posterior()
    same = sr.fit("y ~ 1", {"y": y}, prior="flat", program="literal", seed=seed)
    yield "normal_estimate_diagram", same.plot_diagram()
