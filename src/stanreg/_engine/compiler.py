"""Stan programs to executables: precompiled in the wheel, or compiled once into the cache."""

import hashlib
import os
import re
import shutil
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

from stanreg._engine import stanc
from stanreg._engine.cache import locked
from stanreg._engine.progress import progress_bar
from stanreg._engine.settings import cache_folder
from stanreg._engine.toolchain import EXE, Toolchain, find_toolchain, require_toolchain
from stanreg._engine.workspace import CommandFailed, workspace
from stanreg._errors import EngineError
from stanreg._resources import PRECOMPILED

_BYTES_TO_COMPILE = 3e9  # the largest program


def executables(sources: Sequence[Path], progress: bool | None = None) -> list[Path]:
    """An executable for each program. Those that are missing compile in parallel."""
    found = {source: find_executable(source) for source in sources}
    if missing := [source for source, executable in found.items() if executable is None]:
        toolchain = require_toolchain(progress)
        places = {source: _cache_entry(source, toolchain) for source in missing}
        entries = {entry: source for source, entry in places.items()}
        title = "Compiling " + (missing[0].stem if len(entries) == 1 else "Stan programs")

        def done() -> int:
            return sum(entry.exists() for entry in entries)

        with progress_bar(title, len(entries), done, progress) as tick, locked(entries, tick):
            # Another process may have done the work while this one waited for the locks.
            _compile({e: source for e, source in entries.items() if not intact(e)}, toolchain, tick)
        found |= {source: _executable(entry) for source, entry in places.items()}
    return [path for source in sources if (path := found[source])]


def find_executable(source: Path) -> Path | None:
    """The program's executable, if it needs no compiling."""
    may_ship = PRECOMPILED.is_dir() and stanc.evident_includes(source) is not None
    if may_ship and (found := intact(PRECOMPILED / source_key(source))):
        return found
    toolchain = find_toolchain()
    return intact(_cache_entry(source, toolchain)) if toolchain else None


def source_key(source: Path) -> str:
    """A digest of the program and of what it includes."""
    digest = hashlib.sha256(source.read_bytes())
    if (evident := stanc.evident_includes(source)) is not None:
        digest.update(b"".join(file.read_bytes() for file in evident))
    else:
        # A digest for each, so that a line moved from one file to the next changes the key.
        for file in stanc.included_files(source):
            digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()[:20]


def seal(entry: Path) -> None:
    """Record the executable's checksum, so that a damaged one is never run."""
    (entry / "checksum").write_bytes(_checksum(entry))


def intact(entry: Path) -> Path | None:
    try:
        whole = (entry / "checksum").read_bytes() == _checksum(entry)
    except OSError:
        return None
    return _executable(entry) if whole else None


def _checksum(entry: Path) -> bytes:
    return b"%08x" % zlib.crc32(_executable(entry).read_bytes())


def _executable(entry: Path) -> Path:
    return entry / f"model{EXE}"


def _cache_entry(source: Path, toolchain: Toolchain) -> Path:
    local = toolchain.home / "make" / "local"
    build = (
        toolchain,
        stanc.ONE_VERSION.read_bytes(),
        toolchain.make("", "", Path()).arguments,
        local.is_file() and local.read_bytes(),
    )
    build_key = hashlib.sha256(ascii(build).encode()).hexdigest()[:8]
    return cache_folder() / "programs" / f"{source_key(source)}-{build_key}"


def _compile(entries: dict[Path, Path], toolchain: Toolchain, tick: Callable[[], None]) -> None:
    if not entries:
        return
    by_name = {entry.name: entry for entry in entries}
    # make cannot name a target that has a space in its path.
    parent = cache_folder()
    if not re.fullmatch(r"[\w./\\-]+", os.path.relpath(parent, toolchain.home), re.ASCII):
        parent = toolchain.home

    with workspace(parent) as space, workspace(cache_folder() / "programs") as staging:

        def publish(name: str) -> None:
            (entry := staging.folder / name).mkdir()
            shutil.move(space.folder / f"p{name}{EXE}", _executable(entry))
            seal(entry)
            shutil.rmtree(by_name[name], ignore_errors=True)
            entry.rename(by_name[name])

        commands = []
        for entry, source in entries.items():
            target = space.folder / f"p{entry.name}"
            space.check_room()  # or a full disk would pass for a fault in the program
            stanc.translate(source, target.with_suffix(".hpp"))
            relative = Path(os.path.relpath(target, toolchain.home)).as_posix() + EXE
            commands.append(toolchain.make(entry.name, relative, space.folder))
        try:
            space.run(commands, tick, publish, _BYTES_TO_COMPILE)
        except CommandFailed as failure:
            raise EngineError(
                f"Compiling {entries[by_name[failure.name]].name} with the CmdStan in "
                f"{toolchain.home} failed: {failure.reason}\nRun `stanreg doctor` for advice."
            ) from None
