"""Small tables whose rows depend on each other."""

import numpy as np
import pandas as pd

import stanreg as sr

LEVELS = 6
PAIRS = [(0, 1), (1, 2), (2, 3), (3, 0), (3, 4), (4, 5)]
YEARS = np.array([2000, 2001, 2002, 2005, 2006, 2007])
KNOWN = 0.3 * np.eye(LEVELS) + 1.5 * 0.7 ** np.abs(np.subtract.outer(*[np.arange(LEVELS)] * 2))
STRUCTURES = {
    "known": ("g", sr.Covariance(pd.DataFrame(KNOWN))),
    "map": ("g", sr.Neighbours(PAIRS)),
    "ar": ("year", sr.AR1()),
    "walk": ("year", sr.RandomWalk()),
}


def panel(subjects=30, visits=4, seed=0, kept=0.9):
    """In a random order, with missed visits. Subjects nest in g, and cross h."""
    rng = np.random.default_rng(seed)
    subject, t = np.divmod(np.arange(subjects * visits), visits)
    g, x = subject % LEVELS, rng.normal(size=len(t))
    root = np.linalg.cholesky(0.6 ** np.abs(np.subtract.outer(*[np.arange(visits)] * 2)))
    noise = (rng.normal(size=(subjects, visits)) @ root.T).ravel()
    eta = 0.5 * x + 0.7 * rng.normal(size=LEVELS)[g]
    columns = {"id": subject, "t": t + 1, "g": g, "year": YEARS[g], "x": x}
    columns |= {"h": rng.integers(LEVELS, size=len(t)), "z": rng.uniform(size=len(t))}
    columns |= {"y": 10 + 2 * (eta + noise), "y2": noise + rng.normal(size=len(t))}
    data = pd.DataFrame(columns).assign(n=rng.poisson(np.exp(1 + eta)))
    return data.sample(frac=kept, random_state=seed).reset_index(drop=True)


def scaled_inverse(precision):
    """Of an intrinsic precision, so that a typical variance is one. And the SD of a step."""
    covariance = np.linalg.pinv(precision)
    typical = np.exp(np.log(np.diag(covariance)).mean())
    return covariance / typical, typical**-0.5


def laplacian(pairs, weights=1.0):
    differences = np.diff(np.eye(LEVELS)[np.array(pairs)], axis=1)[:, 0]
    return differences.T * weights @ differences


MAP, MAP_STEP = scaled_inverse(laplacian(PAIRS))
WALK, WALK_STEP = scaled_inverse(laplacian([(j, j + 1) for j in range(5)], 1 / np.diff(YEARS)))


def serial_correlation(data, ar):
    same = np.equal.outer(*[data["id"].to_numpy()] * 2)
    return same * ar ** np.abs(np.subtract.outer(*[data["t"].to_numpy()] * 2))
