import fnmatch
import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from stanreg._engine.toolchain import require_toolchain


class Machine:
    """Python processes with a working folder, a home and a temporary folder of their own."""

    def __init__(self, root):
        self.work, self.temp, self.cache = (
            root / name for name in ("wörk, 1", "témp 2", "cåche 3")
        )
        for folder in (self.work, self.temp):
            folder.mkdir()
        self.env = os.environ | {"TMPDIR": str(self.temp)}
        self.started = []

    def use_empty_cache(self):
        """The toolchain stays, and nothing is compiled."""
        self.env |= {"CMDSTAN": str(require_toolchain(None).home), "STANREG_CACHE": str(self.cache)}

    def use_no_toolchain(self):
        self.env.pop("CMDSTAN", None)
        self.env |= {"HOME": str(self.work), "STANREG_CACHE": str(self.cache)}

    def start(self, code, *before):
        process = subprocess.Popen(
            [*before, sys.executable, "-c", f"import stanreg as sr\nif True:\n {code.strip()}"],
            cwd=self.work,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def run(self, code, *before):
        return self.start(code, *before).communicate(timeout=600)

    def descendants(self, process):
        """Every live process of its session, orphans included."""
        found = []
        for other in psutil.process_iter():
            with suppress(psutil.Error, ProcessLookupError):
                if os.getsid(other.pid) == process.pid and other.status() != psutil.STATUS_ZOMBIE:
                    found.append((other.name(), other))
        return found

    def wait_for(self, process, *names):
        while process.poll() is None:
            if found := [child for name, child in self.descendants(process) if name in names]:
                return found[0]
            time.sleep(0.02)
        pytest.fail(f"{names} never started: {process.communicate()}")

    def leftovers(self):
        # Unlike rglob, os.walk passes over a folder that is removed while it looks.
        cached = [name for _, folders, files in os.walk(self.cache) for name in folders + files]
        return [*self.temp.iterdir(), *self.work.iterdir(), *fnmatch.filter(cached, "stanreg-*")]


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    for process in machine.started:
        process.kill()
        process.communicate()
