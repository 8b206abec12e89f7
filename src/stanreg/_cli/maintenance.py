"""`stanreg setup` and `stanreg doctor`."""

import os
import platform
import sys
import time
from pathlib import Path

import numpy as np

import stanreg as sr
from stanreg._engine.cache import cache_size
from stanreg._engine.compiler import executables, find_executable
from stanreg._engine.settings import cache_folder, downloads_allowed
from stanreg._engine.toolchain import OLDEST, find_toolchain, inspect
from stanreg._resources import PRECOMPILED, programs


def setup() -> None:
    longest_first = sorted(programs().values(), key=lambda source: -source.stat().st_size)
    ready = executables(longest_first, progress=True)
    print(f"All {len(ready)} programs are ready.")


def doctor() -> bool:
    """Whether a fit works."""
    toolchain = find_toolchain()
    found = {name: find_executable(source) for name, source in programs().items()}
    shipped = sum(path is not None and path.is_relative_to(PRECOMPILED) for path in found.values())
    waiting = [name for name, path in found.items() if path is None]
    cmdstan = "none; only compiling needs one"
    if toolchain:
        cmdstan = f"{'.'.join(map(str, toolchain.version))} in {toolchain.home}"
    system = f"Python {platform.python_version()} ({sys.platform}, {platform.machine()})"
    facts = {
        "stanreg": f"{sr.__version__}, on {system}",
        "CmdStan": cmdstan,
        "Downloads": "allowed" if downloads_allowed() else "forbidden by STANREG_NO_DOWNLOAD",
        "Cache": f"{cache_folder()}, {cache_size() / 1e6:,.0f} MB; STANREG_CACHE moves it",
        "Programs": f"{len(found) - len(waiting)} of {len(found)} ready, {shipped} from the wheel"
        + ("; `stanreg setup` compiles the rest" if waiting else ""),
    }
    if (named := os.environ.get("CMDSTAN")) and not inspect(Path(named).expanduser()):
        facts["CMDSTAN"] = "{} is ignored: it is not a built CmdStan {}.{} or later".format(
            named, *OLDEST
        )
    for name, fact in facts.items():
        print(f"{name + ':':11}{fact}", flush=True)
    try:
        print(f"{'Tiny fit:':11}{_tiny_fit()}")
    except sr.StanregError as error:
        print(f"{'Tiny fit:':11}FAILED\n\n{error}\n")
        print(
            f"If that does not mend it, delete {cache_folder()}, which holds no results, and run "
            "`stanreg setup`. To use conda-forge's CmdStan in place of your own, unset CMDSTAN and "
            "move ~/.cmdstan aside."
        )
        return False
    return True


def _tiny_fit() -> str:
    x = np.linspace(0, 1, 30)
    data = {"x": x, "y": 2 * x + np.random.default_rng(1).normal(size=30)}
    executables([programs()["tuned/quadratic"]], progress=True)
    started = time.perf_counter()
    slope = sr.fit("y ~ x", data, prior="flat", seed=1).summary().loc["x"]
    if (
        abs(slope["mean"] - sr.least_squares("y ~ x", data).loc["x", "estimate"])
        > 5 * slope["mcse"]
    ):
        raise sr.EngineError("Stan ran, but its answer does not match least squares.")
    return f"matches least squares, in {time.perf_counter() - started:.1f} s"
