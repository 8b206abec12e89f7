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
        write_stan_json(self.folder / "data.json", checked(job.data))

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


def assert_constant(gaps):
    assert np.ptp(gaps) < 1e-4, gaps
