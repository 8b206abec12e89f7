"""The peers' own environments, made on first use under `results/`."""

import asyncio
import subprocess
import sys
from functools import cache
from pathlib import Path

HOME = Path(__file__).parents[1] / "results" / "peers"


def _conda(prefix: Path, *specs: str) -> None:
    from rattler import VirtualPackage, install, solve

    async def create() -> None:
        records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
        await install(records, prefix, show_progress=False, execute_link_scripts=False)

    print(f"Installing {' '.join(specs)} into {prefix}", file=sys.stderr)
    asyncio.run(create())


@cache
def _rscript(name: str, *packages: str) -> Path:
    prefix = HOME / name
    if not (prefix / "ready").exists():
        _conda(prefix, *packages)
        (prefix / "ready").touch()
    return prefix / "bin" / "Rscript"


def rscript() -> Path:
    return _rscript("r", "r-rstanarm", "r-reformulas")  # rstanarm does not load without it


def brms_rscript() -> Path:
    return _rscript("brms", "r-brms", "r-bh", "r-rcppeigen", "r-stanheaders", "make")


def classical_rscript() -> Path:
    return _rscript(
        "classical",
        *(
            f"r-{name}"
            for name in (
                "glmmtmb",
                "lme4",
                "mgcv",
                "marginaleffects",
                "reformulas",
                "survival",
                "mice",
            )
        ),
    )


@cache
def python() -> Path:
    prefix = HOME / "python"
    if not (prefix / "ready").exists():
        _conda(prefix, "python=3.12", "pip")
        packages = ["bambi", "nutpie", "stanli", "numba>=0.63.1"]  # else a numba beta is chosen
        subprocess.run(
            [prefix / "bin" / "python", "-m", "pip", "install", "-q", *packages], check=True
        )
        (prefix / "ready").touch()
    return prefix / "bin" / "python"
