"""The article's study: collinear predictors under weak priors, the Bayesian ridge and glmnet."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from stanreg import datasets
from stanreg._api.classical import least_squares, vif
from stanreg._api.figures import plot_estimates, plot_vif
from stanreg._api.fit import Fit
from stanreg._api.sampling import fit
from stanreg._engine.compiler import executables
from stanreg._files import output_folder, write_atomically
from stanreg._plots.style import save
from stanreg._post.classical import RidgePath, glmnet_ridge
from stanreg._priors.named import Ridge
from stanreg._resources import DATA, programs
from stanreg._types import PathLike
from stanreg.studies._account import account

PROGRAMS = ("simple_regression", "weak_regression", "ridge_regression")
DRAWS = 4000  # a chain: enough to tell the ends of an interval to about 0.01


@dataclass(frozen=True, repr=False)
class Study:
    """`coefficients` is the table of `coefficients.csv`, and `account` the text of `account.md`."""

    coefficients: pd.DataFrame
    fits: dict[str, Fit]
    account: str

    def __repr__(self) -> str:
        return self.account


def diabetes(
    out: PathLike = "results/diabetes", seed: int = 1, progress: bool | None = None
) -> Study:
    """Compare weak priors, the ridge and glmnet on the diabetes data. Results go to `out`."""
    folder = output_folder(out)
    executables([programs()[name] for name in PROGRAMS], progress)
    data, fits, path = analyse(seed)
    tables = estimates(data, fits, path)
    coefficients = pd.concat(tables, names=["model", "term"]).reset_index()
    inflation = vif("Y ~ .", data)
    widths = {name: tables[name]["upper"] - tables[name]["lower"] for name in ("weak", "ridge")}
    narrowing = pd.DataFrame(
        {"vif": inflation} | {f"{k}_width": v for k, v in widths.items()}
    ).dropna()
    narrowing["narrowing"] = 1 - narrowing["ridge_width"] / narrowing["weak_width"]
    narrowing = narrowing.sort_values("vif", ascending=False).rename_axis("term")
    simple = pd.concat(simple_estimates(data, fits), names=["model", "term"]).reset_index()
    published = pd.read_csv(DATA / "diabetes_published.csv")
    text = account(coefficients, published, simple, narrowing, fits, path)
    files = {
        "coefficients.csv": coefficients.to_csv(index=False),
        "simple.csv": simple.to_csv(index=False),
        "vif.csv": narrowing.to_csv(),
        "account.md": text,
    }
    for name, content in files.items():
        write_atomically(folder / name, content.encode())
    draw_figures(folder, data, fits, path)
    return Study(coefficients, fits, text)


def analyse(seed: int) -> tuple[pd.DataFrame, dict[str, Fit], RidgePath]:
    raw = datasets.diabetes().drop(columns="SEX")
    data = (raw - raw.mean()) / raw.std()
    X = data.drop(columns="Y").to_numpy()
    models: dict[str, tuple[str, str | Ridge]] = {
        "simple": ("Y ~ BMI", "flat"),
        "weak": ("Y ~ .", "weak"),
        "ridge": ("Y ~ .", Ridge(tau=1 / (2 * X.shape[1]))),
    }
    fits = {
        name: fit(formula, data, prior=prior, program="literal", draws=DRAWS, seed=seed)
        for name, (formula, prior) in models.items()
    }
    return data, fits, glmnet_ridge(X, data["Y"].to_numpy(), np.arange(len(X)) % 10)


def estimates(data: pd.DataFrame, fits: dict[str, Fit], path: RidgePath) -> dict[str, pd.DataFrame]:
    terms = ["Intercept", *data.columns.drop("Y")]
    glmnet = pd.DataFrame({"estimate": path.coefficients[path.best]}, terms)
    return {name: _table(fits[name]) for name in ("weak", "ridge")} | {"glmnet": glmnet}


def simple_estimates(data: pd.DataFrame, fits: dict[str, Fit]) -> dict[str, pd.DataFrame]:
    return {"flat": _table(fits["simple"]), "least_squares": least_squares("Y ~ BMI", data)}


def draw_figures(folder: Path, data: pd.DataFrame, fits: dict[str, Fit], path: RidgePath) -> None:
    label = "Standardised estimate"
    names = ["Bayesian, flat priors", "Least squares"]
    simple = dict(zip(names, simple_estimates(data, fits).values(), strict=True))
    save(plot_estimates(simple, label=label), folder / "simple_intervals.png")
    lines = fits["simple"].plot_lines("BMI", n=200)
    lines.set(xlabel="BMI (standardised)", ylabel="Disease progression, Y (standardised)")
    save(lines, folder / "regression_lines.png")
    save(plot_vif(vif("Y ~ .", data)), folder / "vif.png")
    names = ["Weak priors", "Bayesian ridge", "glmnet ridge"]
    compared = dict(zip(names, estimates(data, fits, path).values(), strict=True))
    save(plot_estimates(compared, label=label), folder / "comparison.png")


def _table(result: Fit) -> pd.DataFrame:
    return result.summary().rename(columns={"mean": "estimate"})[["estimate", "lower", "upper"]]
