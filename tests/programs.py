"""A compiled Stan program, asked for its log density and its variables at many points at once."""

import subprocess
from types import SimpleNamespace

import numpy as np
from cmdstanpy import write_stan_json

from stanreg._engine.compiler import executables
from stanreg._engine.records import StanOutput
from stanreg._engine.stan_data import checked

_STEP = 1e-7


class Program:
    def __init__(self, job, folder):
        self.job, self.name, self.data = job, job.program.stem, job.data
        self.executable, self.folder = executables([job.program])[0], folder / self.name
        self.folder.mkdir()
        self.change_data()

    def change_data(self, **changes):
        write_stan_json(self.folder / "data.json", checked({**self.data, **changes}))

    def log_density(self, point, jacobian=1):
        """At the values of its parameters, by name."""
        write_stan_json(self.folder / "point.json", point)
        self._run("log_prob", "constrained_params=point.json", f"jacobian={jacobian}")
        return self._table("out.csv")[1][0]

    def _run(self, *words):
        files = ["data", "file=data.json", "output", "file=out.csv", "sig_figs=17"]
        run = subprocess.run(
            [self.executable, *words, *files], cwd=self.folder, capture_output=True
        )
        assert run.returncode == 0, run

    def _table(self, name):
        header, row = (n for n in (self.folder / name).read_text().splitlines() if n[0] != "#")
        return header.replace(".", "[").split(","), np.array(row.split(","), float)


class Tuned(Program):
    """A point is all that NUTS moves, and then the standard scores of effects that Python draws."""

    @property
    def sizes(self):
        data = self.data
        if self.name == "marginal_ridge":
            return {"v": data["H"], "z_alpha": data["A"]}
        sizes = {"v": data["H"], "z_local": len(data["local_start"])}
        if self.name == "marginal_mixture":
            return sizes
        return sizes | {"z": data["K"], "z_sampled": data["n_sampled"]}

    def point(self, x):
        names = [*self.sizes, "z_eliminated"]
        return dict(zip(names, np.split(x, np.cumsum([*self.sizes.values()])), strict=True))

    def output(self, xs):
        """As if each point were a draw."""
        for number, x in enumerate([*xs, xs[0]], 1):  # a single chain's files have no numbers
            write_stan_json(self.folder / f"start_{number}.json", self.point(x))
        method = "algorithm=fixed_param", "num_samples=1", f"num_chains={len(xs) + 1}"
        self._run("sample", *method, "init=start.json")
        tables = [self._table(f"out_{number}.csv") for number in range(1, len(xs) + 1)]
        return StanOutput(tables[0][0], np.array([[row for _, row in tables]]), "")

    def draws(self, xs):
        """Standardised, as the strategy reads them."""
        scores = np.array([self.point(x)["z_eliminated"] for x in xs])
        noise = SimpleNamespace(standard_normal=lambda size: scores)
        return self.job.complete(self.job.read(self.output(xs), noise), noise)

    def densities_of(self, variables, n_eliminated=0, count=3):
        """Random points, the `variables` there, and the log density with respect to those.

        `variables` takes points to an array of as many rows. Its Jacobian is by finite differences.
        """
        size = sum(self.sizes.values()) + n_eliminated
        for x in np.random.default_rng(1).normal(0, 1.2, (count, size)):
            at, *moved = variables(x + _STEP * np.eye(size + 1, size, -1))
            density = self.log_density(self.point(x)) - np.linalg.slogdet((moved - at) / _STEP)[1]
            if self.name == "quadratic":
                density -= 0.5 * np.sum(self.point(x)["z_eliminated"] ** 2)
            yield x, at, density

    def densities(self, names):
        """The same for Stan's own variables, without the points."""

        def variables(xs):
            output = self.output(xs)
            return np.hstack([output[name] for name in names])

        return ((at, density) for _, at, density in self.densities_of(variables))


def assert_constant(gaps):
    assert np.ptp(gaps) < 1e-4, gaps
