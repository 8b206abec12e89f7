"""A compiled Stan program, asked for its log density and its transformed parameters."""

import subprocess

import numpy as np
import pandas as pd
from cmdstanpy import write_stan_json

from stanreg._engine.compiler import executables
from stanreg._engine.stan_data import checked


class Program:
    def __init__(self, job, folder):
        self.name, self.data = job.program.stem, job.data
        self.executable, self.folder = executables([job.program])[0], folder / self.name
        self.folder.mkdir()
        self.change_data()

    def change_data(self, **changes):
        write_stan_json(self.folder / "data.json", checked({**self.data, **changes}))

    def _call(self, point, *words):
        write_stan_json(self.folder / "point.json", point)
        files = ["data", "file=data.json", "output", "file=out.csv", "sig_figs=17"]
        run = subprocess.run(
            [self.executable, *words, *files], cwd=self.folder, capture_output=True
        )
        assert run.returncode == 0, run
        return pd.read_csv(self.folder / "out.csv", comment="#").iloc[0]

    def log_density(self, point, jacobian=1):
        words = "log_prob", "constrained_params=point.json", f"jacobian={jacobian}"
        return self._call(point, *words)["lp__"]

    def row(self, point):
        return self._call(
            point, "sample", "algorithm=fixed_param", "num_samples=1", "init=point.json"
        )

    def transformed(self, point, names):
        row = self.row(point)
        return np.concatenate([row.filter(regex=rf"^{name}\.") for name in names])


class SingleLevel(Program):
    """A tuned program for population terms alone."""

    @property
    def sizes(self):
        K, first = self.data["K"], self.data.get("A", 0)
        return {"v": self.data["H"]} | {
            "whitened": {"z_alpha": first, "z": K - first},
            "marginal_ridge": {"z_alpha": first},
            "mixture": {"z_local": K, "z": K},
            "marginal_mixture": {"z_local": K},
        }[self.name]

    def point(self, x):
        return dict(zip(self.sizes, np.split(x, np.cumsum([*self.sizes.values()])), strict=False))

    def densities(self, names):
        """At random points: the variables `names`, and the log density with respect to them."""
        for x in np.random.default_rng(1).normal(0, 1.3, (4, sum(self.sizes.values()))):
            at = self.transformed(self.point(x), names)
            steps = 1e-6 * np.eye(len(x))
            moved = [self.transformed(self.point(x + step), names) for step in steps]
            yield at, self.log_density(self.point(x)) - np.linalg.slogdet((moved - at) / 1e-6)[1]


def assert_constant(gaps):
    assert np.ptp(gaps) < 1e-4, gaps
