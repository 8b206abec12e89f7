"""A scratch folder and the child processes that work in it. Neither outlives the job."""

import multiprocessing
import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from stanreg._errors import EngineError
from stanreg._parallel import cores

_MEMORY_LIMITS = (  # of a control group, in its two versions
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)

# If Python is killed, no `finally` runs. So a shell leads the children's process group and waits
# on a pipe from Python; when the pipe closes, it ends the group and removes the folder. Unlike a
# signal handler, this works from any thread and leaves the host program's signals alone.
_JANITOR = """
trap '' TERM HUP INT
read -r _
kill -TERM 0
command -p rmdir "$2"
command -p rm -rf "$1"
command -p sleep 0.2
command -p rm -rf "$1"
"""


@dataclass(frozen=True)
class Command:
    name: str
    arguments: Sequence[str]
    cwd: Path | None = None
    env: Mapping[str, str] | None = None


class CommandFailed(Exception):
    def __init__(self, name: str, code: int, output: str) -> None:
        self.name, self.code, self.output = name, code, output

    @property
    def reason(self) -> str:
        """How the process ended, and the end of what it printed."""
        if self.code < 0:
            hint = ", as when memory runs out" if self.code == -9 else ""
            ending = f"killed by signal {-self.code} ({signal.strsignal(-self.code)}){hint}"
        else:
            ending = f"exit status {self.code}"
        lines = [line[:300] for line in self.output.splitlines() if line.strip()]
        return "\n".join([ending, *lines[-12:]])


@dataclass(frozen=True)
class Workspace:
    folder: Path
    group: int | None

    def log(self, name: str) -> Path:
        """The file that holds what the command `name` prints."""
        return self.folder / f"{name}.log"

    def output(self, name: str, last: int = 65536) -> str:
        """The end of what the command `name` has printed so far."""
        log = self.log(name)
        if not log.exists():
            return ""
        with log.open("rb") as file:
            file.seek(max(0, log.stat().st_size - last))
            return file.read().decode(errors="replace")

    def run(
        self,
        commands: Sequence[Command],
        tick: Callable[[], None] = lambda: None,
        finished: Callable[[str], None] = lambda name: None,
        bytes_each: float = 0,
    ) -> None:
        """Run the commands, one to a core, as far as the free memory has room for `bytes_each`.

        The first failure or interrupt stops them all.
        """
        waiting = list(commands)
        running: dict[str, subprocess.Popen[bytes]] = {}
        started, width = time.monotonic(), cores()
        if bytes_each:
            width = max(min(width, int(free_memory() / bytes_each)), 1)
        try:
            while waiting or running:
                while waiting and len(running) < width:
                    command = waiting.pop(0)
                    running[command.name] = self._start(command)
                tick()
                time.sleep(min(0.05, 0.001 + (time.monotonic() - started) / 200))
                for name in [name for name, child in running.items() if child.poll() is not None]:
                    if code := running.pop(name).returncode:
                        self.check_room()
                        raise CommandFailed(name, code, self.output(name))
                    finished(name)
        finally:
            for child in running.values():
                child.kill()
                child.wait()

    def check_room(self) -> None:
        """Raise the system's own error if the disk is full, which CmdStan does not report."""
        (self.folder / "room").write_bytes(bytes(1 << 16))

    def _start(self, command: Command) -> "subprocess.Popen[bytes]":
        with self.log(command.name).open("wb") as log:
            try:
                return subprocess.Popen(
                    command.arguments,
                    cwd=command.cwd or self.folder,
                    env=command.env,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    process_group=self.group,
                )
            except OSError as error:
                raise EngineError(
                    f"Cannot start {command.arguments[0]}: {error.strerror}. "
                    "Run `stanreg doctor` for advice."
                ) from error


def free_memory() -> int:
    """In bytes, within any container's limit."""
    import psutil

    limits = (path.read_text().strip() for path in _MEMORY_LIMITS if path.is_file())
    return min([psutil.virtual_memory().available, *(int(x) for x in limits if x.isdecimal())])


@contextmanager
def workspace(parent: Path) -> Iterator[Workspace]:
    folder = parent / f"stanreg-{secrets.token_hex(6)}"
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        group = None
        if os.name == "posix":
            janitor = subprocess.Popen(
                ["/bin/sh", "-c", _JANITOR, "stanreg", str(folder), _cmdstanpy_folder()],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,
            )
            stack.enter_context(janitor)
            stack.callback(_kill_group, group := janitor.pid)
        folder.mkdir(mode=0o700)
        yield Workspace(folder, group)


@contextmanager
def writing_to(place: str, remedy: str) -> Iterator[None]:
    """Turn the system's refusal to write into an error with its cause and a remedy."""
    try:
        yield
    except OSError as error:
        raise EngineError(
            f"Cannot write to {place}: {error.strerror or error}. {remedy}"
        ) from error


def _kill_group(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def _cmdstanpy_folder() -> str:
    """The empty folder that CmdStanPy makes on import, and removes only at a clean exit."""
    if multiprocessing.parent_process() is not None:  # a forked worker shares its parent's
        return ""
    return getattr(sys.modules.get("cmdstanpy"), "_TMPDIR", "")
