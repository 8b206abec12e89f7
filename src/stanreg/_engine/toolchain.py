"""Finding a CmdStan and a compiler: the user's own, or conda-forge's in the cache."""

import errno
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from stanreg._engine.cache import folder_size, locked
from stanreg._engine.progress import progress_bar
from stanreg._engine.settings import cache_folder, downloads_allowed
from stanreg._engine.workspace import Command, CommandFailed, workspace
from stanreg._errors import EngineError
from stanreg._resources import PRECOMPILED

OLDEST = (2, 37)
MANAGED = "2.39"
_ROOM = 1.2e9  # bytes
# A download may take any time, but is given up once this long passes with nothing written.
STALL_SECONDS = 60
WINDOWS = os.name == "nt"
EXE = ".exe" if WINDOWS else ""
# conda-forge's compilers for macOS, Linux and Windows.
_CONDA_COMPILERS = ("*-clang++", "*-conda-*-g++", "*-mingw32-g++")
# Optimising at link time uses all the cores, and skips what is never called. The compiler leaves
# its garbage until it holds 2 GB, and then collects it often.
_FOR_GCC = " -flto=auto --param ggc-min-heapsize=2000000 --param ggc-min-expand=8"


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

    @property
    def conda_folders(self) -> list[Path]:
        """Where conda's programs are, and on Windows its DLLs."""
        if not (prefix := self.conda_prefix):
            return []
        folders = ["Library/bin", "Library/usr/bin", "Library/mingw-w64/bin"] if WINDOWS else []
        return [prefix / folder for folder in [*folders, "bin"]]

    @property
    def library_folders(self) -> list[Path]:
        """Where Windows has TBB and the compiler's other DLLs."""
        tbb = os.environ.get("STAN_TBB") or self.home / "stan/lib/stan_math/lib/tbb"
        return [Path(tbb), *self.conda_folders]

    def make(self, name: str, target: str, scratch: Path) -> Command:
        """The command that builds `target`, a path relative to CmdStan's folder."""
        # An enclosing make, as in `make diabetes`, must not pass its flags down.
        env = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
        env |= {"TMPDIR": str(scratch), "LC_ALL": "C"}
        prefix, compiler = self.conda_prefix, self._conda_program(_CONDA_COMPILERS)
        if not (prefix and compiler):
            return Command(name, [_system_make(), target], self.home, env)
        # conda-forge's CmdStan links only with its own compiler. Its activation scripts break on
        # a path with a space, so their settings are made here, with relative paths.
        for flags in ("CXXFLAGS", "CPPFLAGS", "LDFLAGS"):
            env.pop(flags, None)
        folders = self.conda_folders
        env["PATH"] = os.pathsep.join([*map(str, folders), env.get("PATH", ""), os.defpath])
        if sys.platform == "darwin" and not env.get("SDKROOT"):
            env["SDKROOT"] = _apple_sdk()
        settings = [f"CXX={compiler.name}", "O=2"]
        if not WINDOWS:  # there the package brings its own TBB, which `run_environment` finds
            env["STANREG_LIB"] = str(prefix / "lib")
            env["TMPDIR"] = os.path.relpath(scratch, self.home)
            up = os.path.relpath(prefix, self.home)
            settings += [
                "CXXFLAGS_OPTIM=-DNDEBUG -pipe -fno-math-errno"
                + (_FOR_GCC if compiler.name.endswith("-g++") else ""),
                f"TBB_INC={up}/include",
                f"TBB_LIB={up}/lib",
                'LDFLAGS_TBB_RPATH=-Xlinker -rpath -Xlinker "$$STANREG_LIB"',
            ]
        make = self._conda_program(("make", "mingw32-make")) or _system_make()
        return Command(name, [str(make), *settings, target], self.home, env)

    def _conda_program(self, patterns: Sequence[str]) -> Path | None:
        folders = self.conda_folders
        found = (path for name in patterns for place in folders for path in place.glob(name + EXE))
        return next(found, None)


@cache
def _apple_sdk() -> str:
    """Apple's headers, which conda-forge may not ship."""
    command = ["/usr/bin/xcrun", "--sdk", "macosx", "--show-sdk-path"]
    found = subprocess.run(command, capture_output=True, text=True, check=False)
    if found.returncode:
        raise EngineError(
            "Compiling needs Apple's command line tools. Run `xcode-select --install` once, or "
            "install stanreg's wheel, whose programs are compiled."
        )
    return found.stdout.strip()


def _system_make() -> str:
    """RTools 4.0 calls it mingw32-make, and later versions make."""
    usual = "mingw32-make" if WINDOWS and shutil.which(f"mingw32-make{EXE}") else "make"
    return os.environ.get("MAKE", usual)


def run_environment(executable: Path) -> dict[str, str] | None:
    """The environment of a compiled program, where it differs from ours.

    Windows looks for its DLLs on the PATH.
    """
    if not WINDOWS:
        return None
    if PRECOMPILED in executable.parents:
        folders = [PRECOMPILED / "lib"]
    else:
        folders = toolchain.library_folders if (toolchain := find_toolchain()) else []
    return os.environ | {"PATH": os.pathsep.join([*map(str, folders), os.environ.get("PATH", "")])}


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
    if not find_spec("rattler"):
        raise EngineError(
            "This program needs compiling, and no suitable CmdStan was found. To have one fetched, "
            f"install stanreg's extra `compile`, which is py-rattler. Or {own}."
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
            command = Command("install", [str(word) for word in arguments])
            try:
                space.run([command], _while_growing(space.folder, tick))
            except (CommandFailed, TimeoutError) as failure:
                reason = failure.reason if isinstance(failure, CommandFailed) else failure
                raise EngineError(
                    f"Installing CmdStan failed, and nothing was kept: {reason}\n"
                    f"Check the network and any proxy, and run `stanreg setup`, or {own}."
                ) from None
            shutil.rmtree(prefix, ignore_errors=True)
            (space.folder / "prefix").rename(prefix)
    if toolchain := _managed():
        return toolchain
    raise EngineError(f"conda-forge's package holds no usable CmdStan here; {own}.")


def _while_growing(folder: Path, tick: Callable[[], None]) -> Callable[[], None]:
    """`tick`, but raising TimeoutError once the folder's size has stood still for too long.

    rattler's own limit is on a whole request, so it would also end a slow download that works.
    """
    size, due = 0, time.monotonic() + STALL_SECONDS

    def watch() -> None:
        nonlocal size, due
        tick()
        if time.monotonic() >= due:
            before, size = size, folder_size(folder)
            if size == before:
                raise TimeoutError(f"nothing arrived for {STALL_SECONDS} seconds.")
            due = time.monotonic() + STALL_SECONDS

    return watch
