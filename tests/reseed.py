"""Other seeds for Stan than the tests state. `reseed.py N WORDS` is the command line under them."""

import runpy
import sys
from dataclasses import replace

from stanreg._engine import execution, sampler

COMMAND = [sys.executable, "-m", "stanreg"]


def reseed(number):
    def execute(source, data, run, progress):
        seed = (run.seed + 1_000_003 * number) % 2**32
        return execution.execute(source, data, replace(run, seed=seed), progress)

    sampler.execute = execute
    COMMAND[1:] = "-P", __file__, str(number)


if __name__ == "__main__":
    reseed(int(sys.argv.pop(1)))
    runpy.run_module("stanreg", run_name="__main__", alter_sys=True)
