"""`fit_python.py TOOL FAMILY PRIOR TERMS DATA FOLDER`: one tool's timed fits.

After an untimed fit, which compiles, it creates FOLDER/started. Each timed fit then leaves
FOLDER/SEED.csv with its draws, chain after chain, and FOLDER/SEED.txt with seconds and divergences.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

STAN = Path(__file__).parents[1] / "stan"
Read = Callable[[], tuple[pd.DataFrame, int]]  # called once the clock has stopped


def stanreg(
    data: pd.DataFrame, family: str, prior: str, terms: str, seed: int, draws: int, **options: Any
) -> Read:
    import stanreg as sr

    fit = sr.fit(
        f"y ~ {terms}",
        data,
        family=sr.Binomial("n") if family == "binomial" else family,
        prior=prior,
        draws=draws,
        seed=seed,
        **options,
    )
    return lambda: (fit.draws, fit.diagnostics.divergences)


def _dependence(file: Path) -> dict[str, Any]:
    """What a formula does not say, by the workload's name."""
    import stanreg as sr

    if (beside := file.with_name("matrix.csv")).exists():
        matrix = pd.read_csv(beside)
        if file.stem == "species":
            return {"structure": {"g": sr.Covariance(matrix)}}
        return {
            "structure": {"g": sr.Neighbours(pd.DataFrame(np.argwhere(matrix)))},
            "exposure": "e",
        }
    return {
        "residuals": {"panel": sr.AR1("t", "g"), "trial": sr.Unstructured("visit", "g")}.get(
            file.stem
        )
    }


def literal(data: pd.DataFrame, family: str, prior: str, terms: str, seed: int, draws: int) -> Read:
    import stanreg as sr

    run = sr.run(f"{prior}_regression", _stan_data(data), draws=draws, warmup=draws, seed=seed)
    return lambda: (_renamed(run.draws, data), run.diagnostics.divergences)


def stanli(data: pd.DataFrame, family: str, prior: str, terms: str, seed: int, draws: int) -> Read:
    import stanli

    model = stanli.Model(stan_file=str(STAN / f"{prior}_regression.stan"), data=_stan_data(data))
    fit = model.sample(seed=seed, chains=4, warmup=draws, samples=draws, refresh=0)

    def read() -> tuple[pd.DataFrame, int]:
        table = pd.DataFrame({name: fit[name] for name in fit.names})
        return _renamed(table, data), int(np.sum(fit["divergent__"]))

    return read


def nutpie(data: pd.DataFrame, family: str, prior: str, terms: str, seed: int, draws: int) -> Read:
    """Bambi where it has the model, and PyMC for the ridge."""
    import bambi
    import pymc as pm

    X, short = data.drop(columns="y"), {"tune": draws} if draws < 100 else {}
    options: dict[str, Any] = {
        "draws": draws,
        "chains": 4,
        "cores": 2,
        "random_seed": seed,
        "progressbar": False,
        **short,
    }
    if terms != ".":  # with Bambi's own priors
        outcome = "p(y, n)" if family == "binomial" else "y"
        if family == "ordinal":
            data, family = data.assign(y=pd.Categorical(data["y"], ordered=True)), "cumulative"
        link = {"link": "log"} if family == "gamma" else {}
        model = bambi.Model(f"{outcome} ~ {terms}", data, family=family, **link)
        return _without_effects(model.fit(inference_method="nutpie", **options))
    if prior == "ridge":
        with pm.Model():
            sigma, scale = pm.HalfStudentT("sigma", nu=3, sigma=10), pm.Gamma("lambda", 1, 1)
            alpha = pm.StudentT("Intercept", nu=3, mu=0, sigma=10)
            beta = pm.Normal("beta", 0, scale, shape=X.shape[1])
            pm.Normal("y", alpha + X.to_numpy() @ beta, sigma, observed=data["y"].to_numpy())
            result = pm.sample(nuts_sampler="nutpie", **options)
    else:
        weak = bambi.Prior("StudentT", nu=3, mu=0, sigma=2.5 if family == "bernoulli" else 10)
        priors = dict.fromkeys(["Intercept", *X], weak)
        if family != "bernoulli":
            priors["sigma"] = bambi.Prior("HalfStudentT", nu=3, sigma=10)
        formula = "y ~ " + " + ".join(X)
        model = bambi.Model(formula, data, family=family.replace("student_", ""), priors=priors)
        result = model.fit(inference_method="nutpie", **options)

    def read() -> tuple[pd.DataFrame, int]:
        posterior = result.posterior
        names = [n for n in ("Intercept", "sigma", "lambda", "nu", *X) if n in posterior]
        table = pd.DataFrame({name: np.ravel(posterior[name]) for name in names})
        if "beta" in posterior:
            table = table.join(
                pd.DataFrame(
                    np.reshape(posterior["beta"].values, (len(table), -1)), columns=X.columns
                )
            )
        return table, int(result.sample_stats["diverging"].sum())

    return read


def _without_effects(result: Any) -> Read:
    def read() -> tuple[pd.DataFrame, int]:
        columns = {}
        for name, values in result.posterior.data_vars.items():
            if (
                ("|" not in name or name.endswith("_sigma"))
                and not name.endswith("__")
                and "_weights" not in name
                and values.ndim < 4
                and values[0, 0].size < 100
            ):
                flat = values.to_numpy().reshape(values.shape[0] * values.shape[1], -1)
                columns |= {f"{name}[{j}]": column for j, column in enumerate(flat.T)}
        return pd.DataFrame(columns), int(result.sample_stats["diverging"].sum())

    return read


def _stan_data(data: pd.DataFrame) -> dict[str, Any]:
    X = data.drop(columns="y").to_numpy()
    return {"N": len(X), "P": X.shape[1], "X": X, "y": data["y"].to_numpy(), "tau": 1.0}


def _renamed(draws: pd.DataFrame, data: pd.DataFrame) -> pd.DataFrame:
    names = {
        form.format(j + 1): name
        for j, name in enumerate(data.columns.drop("y"))
        for form in ("beta[{}]", "beta.{}")
    }
    return draws.rename(columns=names | {"alpha": "Intercept"})


def main(tool: str, family: str, prior: str, terms: str, file: str, folder: str) -> None:
    fit = {f.__name__: f for f in (stanreg, literal, stanli, nutpie)}[tool]
    data, out = pd.read_csv(file), Path(folder)
    if fit is stanreg:
        fit = partial(stanreg, **_dependence(Path(file)))
    warming = data if tool in ("stanreg", "nutpie") else data[:20]  # nutpie compiles for the shapes
    fit(warming, family, prior, terms, 0, 1000 if tool == "stanreg" else 5)
    (out / "started").touch()
    began = time.perf_counter()
    for seed in range(1, 6):
        start = time.perf_counter()
        read = fit(data, family, prior, terms, seed, 1000)
        seconds = time.perf_counter() - start
        draws, divergences = read()
        draws.to_csv(out / f"{seed}.csv", index=False)
        (out / f"{seed}.txt").write_text(f"{seconds} {divergences}")
        if time.perf_counter() - began > 20:
            break


if __name__ == "__main__":
    main(*sys.argv[1:])
