"""Running CmdStan's sampler and optimiser.

CmdStanPy checks the arguments, composes the commands and splits the output. The processes are
ours, because its runner cannot be interrupted and changes the environment of the whole program.
"""

import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from cmdstanpy.cmdstan_args import CmdStanArgs, OptimizeArgs, SamplerArgs
from cmdstanpy.utils.stancsv import parse_comments_header_and_draws
from stanio.json import dump_stan_json

from stanreg._engine import stan_data
from stanreg._engine.compiler import executables
from stanreg._engine.progress import progress_bar
from stanreg._engine.records import Nuts, StanOutput
from stanreg._engine.workspace import Command, CommandFailed, Workspace, workspace, writing_to
from stanreg._errors import EngineError


@dataclass(frozen=True)
class _Run:
    method: SamplerArgs | OptimizeArgs
    chains: int
    rows: int
    iterations: int
    seed: int
    start_radius: float


def sample(
    source: Path,
    data: Mapping[str, Any],
    nuts: Nuts,
    *,
    chains: int,
    draws: int,
    seed: int,
    progress: bool | None = None,
) -> StanOutput:
    """Draw with NUTS. Either every chain comes back whole, or this raises."""
    method = SamplerArgs(
        iter_warmup=nuts.warmup,
        iter_sampling=draws * nuts.thin,
        thin=nuts.thin,
        max_treedepth=nuts.max_depth,
        metric_type=nuts.metric,
        adapt_delta=nuts.acceptance,
    )
    run = _Run(method, chains, draws, nuts.warmup + draws * nuts.thin, seed, nuts.start_radius)
    return _execute(source, data, run, progress)


def optimize(source: Path, data: Mapping[str, Any]) -> StanOutput:
    """Climb from the origin to a mode with L-BFGS, without the Jacobian of any constraint."""
    method = OptimizeArgs(
        algorithm="LBFGS", iter=10_000, tol_obj=1e-14, tol_rel_obj=1.0, tol_rel_grad=10.0
    )
    return _execute(source, data, _Run(method, 1, 1, 10_000, 1, 0), progress=None)


def _execute(source: Path, data: Mapping[str, Any], run: _Run, progress: bool | None) -> StanOutput:
    text = dump_stan_json(stan_data.checked(data))
    (executable,) = executables([source], progress)
    names = [f"chain {chain + 1}" for chain in range(run.chains)]
    remedy = "Make room there, or set TMPDIR to another folder."
    with (
        writing_to(f"the temporary folder {tempfile.gettempdir()}", remedy),
        workspace(Path(tempfile.gettempdir()).resolve()) as space,
    ):
        (space.folder / "data.json").write_text(text, encoding="ascii")
        del text
        arguments = CmdStanArgs(
            source.stem,
            str(executable),
            chain_ids=list(range(1, run.chains + 1)),
            method_args=run.method,
            seed=run.seed,
            inits=run.start_radius,
            sig_figs=17,
            refresh=max(run.iterations // 50, 1),
        )
        # CmdStan splits file names at commas, so it gets plain ones, relative to the workspace.
        arguments.data = "data.json"
        commands = [
            Command(name, arguments.compose_command(chain, f"{chain}.csv"))
            for chain, name in enumerate(names)
        ]

        def done() -> int:
            logs = (re.findall(r"Iteration: *(\d+)", space.output(name, 4096)) for name in names)
            return sum(int(counts[-1]) for counts in logs if counts)

        with progress_bar("Sampling", run.chains * run.iterations, done, progress) as tick:
            try:
                space.run(commands, tick)
            except CommandFailed as failure:
                raise stan_data.complaint(failure.output, data) or EngineError(
                    f"Stan stopped in {failure.name} of {source.name}: {failure.reason}"
                ) from None
        tables = [_read(space, chain, run.rows) for chain in range(run.chains)]
    return replace(tables[0], values=np.stack([table.values for table in tables]))


def _read(space: Workspace, chain: int, rows: int) -> StanOutput:
    comments, header, lines = parse_comments_header_and_draws(space.folder / f"{chain}.csv")
    if header is None or len(lines) != rows or not lines[-1].endswith(b"\n"):
        space.check_room()
        raise EngineError(
            f"Chain {chain + 1} wrote {len(lines)} of its {rows} draws. "
            f"The temporary folder {space.folder.parent} may be full."
        )
    names = [re.sub(r"\.([\d.]*\d)", _brackets, name) for name in header.split(",")]
    version = b".".join(re.findall(rb"# stan_version_\w+ = (\d+)", b"".join(comments[:3])))
    return StanOutput(names, np.loadtxt(lines, delimiter=",", ndmin=2), version.decode())


def _brackets(indices: re.Match[str]) -> str:
    return "[" + indices[1].replace(".", ",") + "]"
