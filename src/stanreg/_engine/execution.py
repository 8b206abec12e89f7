"""One run of a compiled program: its data in, a process for each chain, and its tables out.

CmdStanPy checks the arguments, composes the commands and splits the output. The processes are
ours, because its runner cannot be interrupted and changes the environment of the whole program.
"""

import re
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from cmdstanpy.cmdstan_args import CmdStanArgs, OptimizeArgs, SamplerArgs
from cmdstanpy.utils.stancsv import parse_comments_header_and_draws
from stanio.json import dump_stan_json

from stanreg._engine import stan_data, stanc
from stanreg._engine.compiler import executables
from stanreg._engine.progress import progress_bar
from stanreg._engine.records import StanOutput
from stanreg._engine.toolchain import find_toolchain, run_environment
from stanreg._engine.workspace import Command, CommandFailed, Workspace, workspace, writing_to
from stanreg._errors import EngineError
from stanreg._resources import STAN
from stanreg._types import Array

_BYTES_AT_A_TIME = 1 << 22
# These announce an exception that only rejected a proposal or a starting point.
_REJECTIONS = ("Informational Message", "Error evaluating")


@dataclass(frozen=True)
class Run:
    """`rows` and `iterations` are per chain.

    `harmless` tells from the log of a failed process that its result stands all the same. It suits
    a run of one chain, since a failure stops the others.
    """

    method: SamplerArgs | OptimizeArgs
    chains: int
    rows: int
    iterations: int
    seed: int
    start_radius: float
    harmless: Callable[[str], bool] | None = None


def execute(source: Path, data: Mapping[str, Any], run: Run, progress: bool | None) -> StanOutput:
    """Either every chain comes back whole, or this raises."""
    (executable,) = executables([source], progress)
    # The programs that ship take only arrays of numbers, and they, or a copy, run without stanc.
    own = not source.is_relative_to(STAN) and find_toolchain() is not None
    declared = stanc.declared_data(source) if own else None
    sent = stan_data.checked(data, declared)
    remedy = "Make room there, or set TMPDIR to another folder."
    with (
        writing_to(f"the temporary folder {tempfile.gettempdir()}", remedy),
        workspace(Path(tempfile.gettempdir()).resolve()) as space,
    ):
        (space.folder / "data.json").write_text(dump_stan_json(sent), encoding="ascii")
        del sent  # a copy of the data, which the chains need not wait beside
        commands = _commands(source, executable, run)

        def done() -> int:
            logs = (space.output(command.name, 4096) for command in commands)
            counts = (re.findall(r"Iteration: *(\d+)", log) for log in logs)
            return sum(int(found[-1]) for found in counts if found)

        with progress_bar("Sampling", run.chains * run.iterations, done, progress) as tick:
            try:
                space.run(commands, tick)
            except CommandFailed as failure:
                if not (run.harmless and run.harmless(failure.output)):
                    sent = stan_data.checked(data, declared)
                    raise stan_data.complaint(failure.output, data, sent) or EngineError(
                        f"Stan stopped in {failure.name} of {source.name}: {failure.reason}"
                    ) from None
        tables = [_read(space, chain, run.rows) for chain in range(run.chains)]
        exceptions = (
            _first_exception(space.log(command.name))
            for command, table in zip(commands, tables, strict=True)
            if np.isnan(table.values).any()
        )
        exception = next(filter(None, exceptions), None)
        last_words = space.output(commands[0].name, 4096)
    values = np.stack([table.values for table in tables])
    return replace(tables[0], values=values, exception=exception, last_words=last_words)


def _commands(source: Path, executable: Path, run: Run) -> list[Command]:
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
    env = run_environment(executable)
    return [
        Command(f"chain {chain + 1}", arguments.compose_command(chain, f"{chain}.csv"), env=env)
        for chain in range(run.chains)
    ]


def _first_exception(log: Path) -> str | None:
    """The first exception in generated quantities. Stan logs it, writes NaN and goes on."""
    with log.open(encoding="utf-8", errors="replace") as lines:
        for before, line in pairwise(lines):
            if line.startswith("Exception: ") and not before.strip().startswith(_REJECTIONS):
                return line.removeprefix("Exception: ").strip()
    return None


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
    return StanOutput(names, _numbers(lines), version.decode())


def _numbers(lines: list[bytes]) -> Array:
    """Arrow reads them exactly, and several times as fast as NumPy."""
    parts, step = [], max(_BYTES_AT_A_TIME // len(lines[0]), 1)
    for start in range(0, len(lines), step):
        text = pa.array([line.rstrip() for line in lines[start : start + step]], pa.string())
        parts.append(pc.split_pattern(text, ",").flatten().cast(pa.float64()).to_numpy())
    return np.concatenate(parts).reshape(len(lines), -1)


def _brackets(indices: re.Match[str]) -> str:
    return "[" + indices[1].replace(".", ",") + "]"
