"""Finding a CmdStan and a compiler: the user's own, or conda-forge's in the cache."""

import errno
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from stanreg._engine.cache import locked
from stanreg._engine.progress import progress_bar
from stanreg._engine.settings import cache_folder, downloads_allowed
from stanreg._engine.workspace import Command, CommandFailed, workspace
from stanreg._errors import EngineError

OLDEST = (2, 37)
MANAGED = "2.39"
_ROOM = 1.2e9  # bytes
EXE = ".exe" if os.name == "nt" else ""


@dataclass(frozen=True)
class Toolchain:
    home: Path
    version: tuple[int, ...]

    @property
    def stanc(self) -> Path:
        return self.home / "bin" / f"stanc{EXE}"

    @property
    def conda_prefix(self) -> Path | None:
        return next(
            (up for up in list(self.home.parents)[:3] if (up / "conda-meta").is_dir()), None
        )

    def make(self, name: str, target: str, scratch: Path) -> Command:
        """The command that builds `target`, a path relative to CmdStan's folder."""
        # An enclosing make, as in `make diabetes`, must not pass its flags down.
        env = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
        env |= {"TMPDIR": str(scratch), "LC_ALL": "C"}
        prefix = self.conda_prefix
        compilers = prefix and [*prefix.glob("bin/*-clang++"), *prefix.glob("bin/*-conda-*-g++")]
        if not (prefix and compilers):
            return Command(name, [os.environ.get("MAKE", "make"), target], self.home, env)
        # conda-forge's CmdStan links only with its own compiler. Its activation scripts break on
        # a path with a space, so their settings are made here, with relative paths.
        for flags in ("CXXFLAGS", "CPPFLAGS", "LDFLAGS"):
            env.pop(flags, None)
        env["PATH"] = os.pathsep.join([str(prefix / "bin"), env.get("PATH", ""), os.defpath])
        env["STANREG_LIB"] = str(prefix / "lib")
        up = os.path.relpath(prefix, self.home)
        settings = [
            f"CXX={compilers[0].name}",
            "CXXFLAGS_OPTIM=-DNDEBUG -pipe -ffunction-sections -fno-math-errno",
            f"TBB_INC={up}/include",
            f"TBB_LIB={up}/lib",
            'LDFLAGS_TBB_RPATH=-Xlinker -rpath -Xlinker "$$STANREG_LIB"',
        ]
        return Command(name, [str(prefix / "bin" / "make"), *settings, target], self.home, env)


def inspect(home: Path) -> Toolchain | None:
    """The CmdStan at `home`, if it is built and recent enough."""
    if not (home / "makefile").is_file():
        return None
    found = re.search(rb"CMDSTAN_VERSION := ([\d.]+\d)", (home / "makefile").read_bytes())
    toolchain = Toolchain(home.resolve(), tuple(map(int, found[1].split(b"."))) if found else ())
    return toolchain if toolchain.version >= OLDEST and toolchain.stanc.is_file() else None


def find_toolchain() -> Toolchain | None:
    """The first suitable one of: $CMDSTAN, the newest in ~/.cmdstan, the one in the cache."""
    named = os.environ.get("CMDSTAN")
    if named and (toolchain := inspect(Path(named).expanduser())):
        return toolchain
    installed = filter(None, map(inspect, Path("~/.cmdstan").expanduser().glob("cmdstan-*")))
    return max(installed, key=lambda found: found.version, default=None) or _managed()


def require_toolchain(progress: bool | None) -> Toolchain:
    return find_toolchain() or _install(progress)


def managed_prefix() -> Path:
    return cache_folder() / f"cmdstan-{MANAGED}"


def _managed() -> Toolchain | None:
    prefix = managed_prefix()
    return inspect(prefix / "bin" / "cmdstan") or inspect(prefix / "Library" / "bin" / "cmdstan")


def _install(progress: bool | None) -> Toolchain:
    own = "set CMDSTAN to the folder of your own CmdStan {}.{} or later".format(*OLDEST)
    if not downloads_allowed():
        raise EngineError(
            "This program needs compiling, no suitable CmdStan was found, and STANREG_NO_DOWNLOAD "
            f"forbids fetching one. Unset it, or {own}."
        )
    prefix = managed_prefix()
    with (
        progress_bar("Installing CmdStan", 1, lambda: 0, progress) as tick,
        locked([prefix], tick),
    ):
        if toolchain := _managed():
            return toolchain
        if shutil.disk_usage(prefix.parent).free < _ROOM:
            raise OSError(errno.ENOSPC, f"{os.strerror(errno.ENOSPC)} for CmdStan's 1 GB")
        print(
            f"stanreg: fetching CmdStan {MANAGED} and a C++ compiler from conda-forge, once: about "
            f"210 MB to download and 1 GB on disk, in {prefix}",
            file=sys.stderr,
        )
        with workspace(prefix.parent) as space:
            script = Path(__file__).with_name("download.py")
            arguments = [sys.executable, "-P", script, f"cmdstan={MANAGED}", space.folder, prefix]
            try:
                space.run([Command("install", [str(word) for word in arguments])], tick)
            except CommandFailed as failure:
                raise EngineError(
                    f"Installing CmdStan failed, and nothing was kept: {failure.reason}\n"
                    f"Check the network and run `stanreg setup`, or {own}."
                ) from None
            shutil.rmtree(prefix, ignore_errors=True)
            (space.folder / "prefix").rename(prefix)
    if toolchain := _managed():
        return toolchain
    raise EngineError(f"conda-forge's package holds no usable CmdStan here; {own}.")
