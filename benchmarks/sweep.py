"""Seeded, untidy models under the weak prior, each against maximum likelihood.

They have years, rare levels, skewed columns, interactions and precomputed products. A coefficient
is compared where the data are strong: where flat priors would be proper, and its standard error on
the scale of the link is small.
"""

import argparse
import sys
import warnings

import formulaic
import numpy as np
import pandas as pd
from scipy import optimize, special, stats

import stanreg as sr

FAMILIES = [
    *("gaussian", "student_t", "skew_normal"),
    *("bernoulli", "binomial", "poisson", "negative_binomial"),
]
TERMS = [
    "treated * year",
    "site * year + income",
    "year + I(year**2) + site",
    "year + year_squared + treated",
    "treated + year + treated_year",
    "income * kelvin + site",
    "site * treated + log(income)",
    "0 + site + site:kelvin + dose",
    "kelvin + I(kelvin**2) + I(kelvin**3) + dose",
    "income + dose + treated:income + treated",
]
MOST_GAP = 0.5  # standard errors
SD_RATIOS = (0.8, 1.3)
_STRONG = 0.6  # the largest standard error of any row's linear predictor, where a link has a tail


def predictors(rng: np.random.Generator) -> pd.DataFrame:
    rows = int(rng.choice([400, 800, 1500]))
    data = pd.DataFrame(
        {
            "year": rng.integers(1990, 2025, rows).astype(float),
            "treated": (rng.random(rows) < rng.choice([0.12, 0.5])).astype(float),
            "site": rng.choice(list("abcd"), rows, p=rng.permutation([0.08, 0.17, 0.3, 0.45])),
            "income": rng.lognormal(10, rng.uniform(0.4, 1), rows),
            "kelvin": rng.normal(288, 6, rows),
            "dose": rng.gamma(2, size=rows) * (rng.random(rows) < 0.2),
            "n": rng.integers(1, 20, rows),
        }
    )
    return data.eval("year_squared = year**2").eval("treated_year = treated * year")


def outcome(
    family: str, eta: np.ndarray, trials: np.ndarray, own: np.ndarray
) -> stats.rv_continuous:
    """`own` holds the logarithms of the family's parameters, or the skew itself."""
    scale = np.exp(own[0])
    if family == "skew_normal":
        mean, variance = stats.skewnorm.stats(own[1])
        scale /= np.sqrt(variance)
        return stats.skewnorm(own[1], eta - scale * mean, scale)
    return {
        "gaussian": lambda: stats.norm(eta, scale),
        "student_t": lambda: stats.t(np.exp(own[1]), eta, scale),
        "bernoulli": lambda: stats.bernoulli(special.expit(eta)),
        "binomial": lambda: stats.binom(trials, special.expit(eta)),
        "poisson": lambda: stats.poisson(np.exp(eta)),
        "negative_binomial": lambda: stats.nbinom(scale, 1 / (1 + np.exp(eta) / scale)),
    }[family]()


def maximum_likelihood(
    family: str, Q: np.ndarray, data: pd.DataFrame, truth: np.ndarray, own: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The estimate and its covariance, for a design Q with orthogonal columns."""
    width = Q.shape[1]

    def pointwise(eta: np.ndarray, own: np.ndarray) -> np.ndarray:
        law = outcome(family, eta, data["n"].to_numpy(), own)
        return (law.logpmf if hasattr(law.dist, "pmf") else law.logpdf)(data["y"].to_numpy())

    def gradient(x: np.ndarray, h: float = 1e-5) -> np.ndarray:
        eta, own = Q @ x[:width], x[width:]
        slopes = Q.T @ (pointwise(eta + h, own) - pointwise(eta - h, own))
        rest = [np.sum(pointwise(eta, own + s) - pointwise(eta, own - s)) for s in h * np.eye(2)]
        return -np.r_[slopes, rest] / (2 * h)

    best = optimize.minimize(
        lambda x: -pointwise(Q @ x[:width], x[width:]).sum(), np.r_[truth, own], jac=gradient
    ).x
    hessian = optimize.approx_fprime(best, gradient, 1e-4)
    return best[:width], np.linalg.pinv(hessian)[:width, :width]


def compare(seed: int) -> dict[str, object]:
    rng = np.random.default_rng(seed)
    family, terms = FAMILIES[seed % len(FAMILIES)], TERMS[seed % len(TERMS)]
    data = predictors(rng)
    X = formulaic.model_matrix(terms, data)
    Q, R = np.linalg.qr(X.to_numpy(float))
    Q, R = Q * len(Q) ** 0.5, R / len(Q) ** 0.5
    additive = family in FAMILIES[:3]
    eta = Q @ rng.normal(size=Q.shape[1])
    eta = (eta - eta.mean()) / (eta.std() if additive else np.ptp(eta) / 5) * rng.uniform(0.5, 1.5)
    eta += {"poisson": 2, "negative_binomial": 4}.get(family, 0)
    own = np.array([rng.uniform(-2, 0.5) if additive else 1, 3 if family == "skew_normal" else 1.3])
    data["y"] = outcome(family, eta, data["n"].to_numpy(), own).rvs(random_state=rng)
    estimate, covariance = maximum_likelihood(family, Q, data, Q.T @ eta / len(Q), own)
    chosen = sr.Binomial("n") if family == "binomial" else family
    fit = sr.fit(f"y ~ {terms}", data, family=chosen, chains=2, draws=600, seed=seed)
    to_user, draws = np.linalg.inv(R), fit.draws[list(X.columns)]
    errors = np.sqrt(np.einsum("ij,jk,ik->i", to_user, covariance, to_user))
    row_errors = np.sqrt(np.einsum("ij,jk,ik->i", Q, covariance, Q))
    # An empty cell, or separated rows, leave the likelihood without one maximum.
    determined = np.all(np.abs(np.diag(R)) > 1e-11 * np.linalg.norm(R, axis=0))
    has_maximum = determined and np.linalg.eigvalsh(covariance).min() > 0
    return {
        "family": family,
        "terms": terms,
        "seed": seed,
        "strong": has_maximum and (additive or np.quantile(row_errors, 0.99) < _STRONG),
        "poor": bool(fit.diagnostics.divergences or fit.diagnostics.doubts),
        "gap": np.max(np.abs(draws.mean() - to_user @ estimate) / errors),
        "least": np.min(draws.std() / errors),
        "most": np.max(draws.std() / errors),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=280)
    warnings.simplefilter("ignore")
    results = pd.DataFrame(map(compare, range(parser.parse_args().models)))
    strong = results[results["strong"]]
    print("| Family | Models | Strong | Poor fits | Largest gap, in SEs | SD over SE |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for family, of in results.groupby("family", sort=False):
        kept = of[of["strong"]]
        spread = f"{kept['gap'].max():.2f} | {kept['least'].min():.2f} to {kept['most'].max():.2f}"
        print(f"| {family} | {len(of)} | {len(kept)} | {of['poor'].sum()} | {spread} |")
    low, high = SD_RATIOS
    off = strong[(strong["gap"] > MOST_GAP) | (strong["least"] < low) | (strong["most"] > high)]
    sys.exit(f"These disagree:\n{off.to_string()}" if len(off) else 0)


if __name__ == "__main__":
    main()
