"""The benchmark's data sets.

The outcome is always the column `y`. Every continuous column is standardised, so that
each tool's default priors mean about the same thing.
"""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.linalg import toeplitz
from scipy.spatial.distance import squareform

DIABETES = Path(__file__).parents[1] / "data" / "diabetes.csv"


def standardised(frame: pd.DataFrame) -> pd.DataFrame:
    return (frame - frame.mean()) / frame.std()


def diabetes() -> pd.DataFrame:
    """442 rows, the article's nine predictors."""
    return standardised(pd.read_csv(DIABETES).drop(columns="SEX").rename(columns={"Y": "y"}))


def diabetes64() -> pd.DataFrame:
    """442 rows, 64 predictors: ten main effects, their squares and their products."""
    raw = pd.read_csv(DIABETES)
    main = standardised(raw.drop(columns="Y"))
    terms = {f"{a}_2": main[a] ** 2 for a in main if a != "SEX"}
    terms |= {f"{a}_{b}": main[a] * main[b] for a, b in itertools.combinations(main, 2)}
    return standardised(pd.concat([main, pd.DataFrame(terms), raw["Y"].rename("y")], axis=1))


def correlated(
    rows: int, columns: int, rho: float, rng: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray]:
    """Predictors with AR(1) correlation `rho`, and a dense signal of variance 1."""
    x = rng.normal(size=(rows, columns))
    for j in range(1, columns):
        x[:, j] = rho * x[:, j - 1] + np.sqrt(1 - rho**2) * x[:, j]
    signal = x @ rng.normal(size=columns)
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(columns)]), signal / signal.std()


def tall(rows: int = 100_000) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    x, signal = correlated(rows, 20, 0.9, rng)
    return standardised(x.assign(y=signal + rng.normal(size=rows)))


def wide() -> pd.DataFrame:
    rng = np.random.default_rng(2)
    x, signal = correlated(200, 1000, 0.5, rng)
    return standardised(x.assign(y=signal + rng.normal(size=200)))


def outliers(rows: int = 10_000) -> pd.DataFrame:
    rng = np.random.default_rng(3)
    x, signal = correlated(rows, 20, 0.9, rng)
    return standardised(x.assign(y=signal + rng.standard_t(3, size=rows)))


def binary(rows: int = 10_000) -> pd.DataFrame:
    rng = np.random.default_rng(4)
    x, signal = correlated(rows, 20, 0.9, rng)
    return standardised(x).assign(y=(rng.random(rows) < 1 / (1 + np.exp(-signal))).astype(int))


def ordinal(rows: int = 3_000) -> pd.DataFrame:
    rng = np.random.default_rng(5)
    x, signal = correlated(rows, 10, 0.5, rng)
    return standardised(x).assign(
        y=np.digitize(signal + rng.logistic(size=rows), [-2, -0.7, 0.5, 2])
    )


def gamma(rows: int = 3_000) -> pd.DataFrame:
    rng = np.random.default_rng(6)
    x, signal = correlated(rows, 10, 0.5, rng)
    return standardised(x).assign(y=rng.gamma(2, np.exp(signal / 2) / 2))


def zero_inflated(rows: int = 3_000) -> pd.DataFrame:
    rng = np.random.default_rng(7)
    x, signal = correlated(rows, 10, 0.5, rng)
    return standardised(x).assign(y=rng.poisson(np.exp(1 + signal / 2)) * (rng.random(rows) > 0.3))


def _autoregressive(rng: np.random.Generator, series: int, times: int, ar: float) -> np.ndarray:
    return rng.multivariate_normal(
        np.zeros(times), toeplitz(ar ** np.arange(times)), series
    ).ravel()


def panel() -> pd.DataFrame:
    """100 series of 20 times."""
    rng, (g, t) = np.random.default_rng(8), np.divmod(np.arange(2000), 20)
    x = rng.normal(size=len(t))
    y = 0.5 * x + rng.normal(size=100)[g] + _autoregressive(rng, 100, 20, 0.6)
    return standardised(pd.DataFrame({"x": x, "y": y})).assign(g=g, t=t)


def trial() -> pd.DataFrame:
    """500 subjects by 6 visits, of whom a third drop out."""
    rng, (g, t) = np.random.default_rng(9), np.divmod(np.arange(3000), 6)
    base = rng.normal(size=500)[g]
    noise = (rng.normal(size=500)[g] + _autoregressive(rng, 500, 6, 0.6)) * (1 + t / 5)
    table = standardised(pd.DataFrame({"base": base, "y": base + g % 2 * t / 5 + noise}))
    table = table.assign(g=g, arm=g % 2, visit=[f"v{each}" for each in t])
    return table[t <= rng.integers(15, size=500)[g]]


def _phylogeny() -> np.ndarray:
    tree = hierarchy.linkage(np.random.default_rng(10).normal(size=(500, 2)), "average")
    distances = squareform(hierarchy.cophenet(tree))
    return 1 - distances / distances.max()


def species() -> pd.DataFrame:
    rng = np.random.default_rng(11)
    x, effects = rng.normal(size=500), np.linalg.cholesky(_phylogeny()) @ rng.normal(size=500)
    y = 0.5 * x + effects + 0.7 * rng.normal(size=500)
    return standardised(pd.DataFrame({"x": x, "y": y})).assign(g=range(500))


def _adjacency() -> np.ndarray:
    """Of a grid of 20 by 20."""
    along = np.eye(20, k=1) + np.eye(20, k=-1)
    return np.kron(along, np.eye(20)) + np.kron(np.eye(20), along)


def areas() -> pd.DataFrame:
    rng = np.random.default_rng(12)
    smooth, x = np.linalg.matrix_power(_adjacency(), 2) @ rng.normal(size=400), rng.normal(size=400)
    expected = 10 * rng.lognormal(0, 0.7, 400)
    eta = 0.2 * x + 0.3 * smooth / smooth.std() + 0.2 * rng.normal(size=400)
    return pd.DataFrame(
        {"x": x, "e": expected, "g": range(400), "y": rng.poisson(expected * np.exp(eta))}
    )


def surface() -> pd.DataFrame:
    rng = np.random.default_rng(13)
    a, b = rng.uniform(size=(2, 1000))
    return standardised(
        pd.DataFrame(
            {"a": a, "b": b, "y": np.sin(5 * a) * np.cos(4 * b) + 0.5 * rng.normal(size=1000)}
        )
    )


MATRICES = {"species": _phylogeny, "areas": _adjacency}  # over the levels of g


def grouped(reference: Path, name: str) -> pd.DataFrame:
    """A data set of R's lme4 or mlmRev, with its ids as text and its outcome as `y`."""
    data = pd.read_csv(reference / "peers" / f"{name}.csv")
    outcome, numbers, others = GROUPED[name]
    y = data[outcome]
    if name in ("Contraception", "VerbAgg"):
        y = (y == "Y").astype(int)
    elif name != "cbpp":
        y = standardised(y)
    table = standardised(data[numbers]).join("_" + data[others].astype(str)).assign(y=y)
    if name == "Contraception":
        table["age2"] = table["age"] ** 2
    return table.assign(n=data["size"]) if name == "cbpp" else table


# The outcome, the numeric predictors, and the categories and ids.
GROUPED = {
    "sleepstudy": ("Reaction", ["Days"], ["Subject"]),
    "Penicillin": ("diameter", [], ["plate", "sample"]),
    "Exam": ("normexam", ["standLRT"], ["sex", "school"]),
    "Chem97": ("score", ["gcsescore"], ["gender", "school"]),
    "InstEval": ("y", [], ["service", "s", "d"]),
    "cbpp": ("incidence", [], ["period", "herd"]),
    "Contraception": ("use", ["age"], ["urban", "livch", "district"]),
    "VerbAgg": ("r2", ["Anger"], ["Gender", "btype", "situ", "id", "item"]),
}
