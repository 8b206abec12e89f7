import multiprocessing
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from support import simulate

import stanreg as sr
from stanreg._engine import workspace
from stanreg._engine.settings import downloads_allowed
from stanreg._engine.toolchain import find_toolchain
from stanreg._parallel import cores

downloads = pytest.mark.skipif(not downloads_allowed(), reason="downloads are forbidden")
DRAW = 'print(sr.run("normal_draws", seed=1).draws["y"].sum())'


@pytest.mark.slow
def test_one_compile_serves_four_processes_and_a_damaged_one_is_redone(machine):
    expected = f"{float(machine.run(DRAW)[0])}\n", ""
    machine.use_empty_cache()
    stopped = machine.start(DRAW)
    machine.wait_for(stopped, "cc1plus", "clang")
    stopped.terminate()  # while it holds the lock

    stopped.wait()
    processes, compilers = [machine.start(DRAW) for _ in range(4)], set()
    while any(process.poll() is None for process in processes):
        children = (pair for process in processes for pair in machine.descendants(process))
        compilers |= {child.pid for name, child in children if name in ("cc1plus", "clang")}
        time.sleep(0.5)
    assert [process.communicate() for process in processes] == [expected] * 4
    assert len(compilers) == 1

    (executable,) = machine.cache.rglob("model")
    executable.write_bytes(executable.read_bytes()[:100_000])
    assert machine.run(DRAW) == expected
    assert not machine.leftovers()


def draws(seed):
    return sr.fit("y ~ a + b", simulate(), prior="ridge", seed=seed).draws


@pytest.mark.parametrize("kind", ["threads", "forks"])
def test_parallel_fits_give_the_same_draws_as_alone(kind):
    alone = [draws(seed) for seed in range(4)]
    forks = multiprocessing.get_context("fork")
    with ThreadPoolExecutor(4) if kind == "threads" else ProcessPoolExecutor(4, forks) as pool:
        together = list(pool.map(draws, range(4)))
    assert all(a.equals(b) for a, b in zip(alone, together, strict=True))


def test_the_users_cmdstan_is_chosen_if_it_is_suitable(tmp_path, monkeypatch):
    def cmdstan(folder, version):
        (folder / "bin").mkdir(parents=True)
        (folder / "bin" / "stanc").touch()
        (folder / "makefile").write_text(f"CMDSTAN_VERSION := {version}\n")
        return folder

    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("STANREG_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CMDSTAN", str(cmdstan(tmp_path / "old", "2.36.0")))
    assert find_toolchain() is None
    homes = [cmdstan(tmp_path / ".cmdstan" / f"cmdstan-{v}", v) for v in ("2.38.0", "2.100.0")]
    assert find_toolchain().home == homes[1]
    monkeypatch.setenv("CMDSTAN", str(homes[0]))
    assert find_toolchain().home == homes[0]


def test_a_forbidden_download_says_what_to_do(machine):
    machine.use_no_toolchain()
    machine.env["STANREG_NO_DOWNLOAD"] = "1"
    assert "STANREG_NO_DOWNLOAD forbids fetching one. Unset it, or" in machine.run(DRAW)[1]
    assert not machine.cache.exists()


@pytest.mark.slow
@downloads
def test_the_toolchain_installs_and_compiles_in_an_odd_path(machine):
    expected = f"{float(machine.run(DRAW)[0])}\n"
    machine.use_no_toolchain()
    output, notices = machine.run(DRAW)
    shutil.rmtree(machine.cache)
    assert output == expected, notices


@downloads
def test_a_failed_install_keeps_nothing(machine):
    machine.use_no_toolchain()
    error = machine.run(f"import stanreg._engine.toolchain as t; t.MANAGED = '0.0.1'; {DRAW}")[1]
    assert "210 MB to download" in error
    assert "Installing CmdStan failed, and nothing was kept" in error
    assert [path for path in machine.cache.iterdir() if path.suffix != ".lock"] == []


@downloads
def test_an_interrupted_install_keeps_nothing(machine):
    machine.use_no_toolchain()
    process = machine.start(DRAW)
    while process.poll() is None and not list(machine.cache.glob("stanreg-*/index")):
        time.sleep(0.01)
    process.terminate()
    while machine.descendants(process):
        time.sleep(0.05)
    assert process.wait() == -15
    assert [path for path in machine.cache.iterdir() if path.suffix != ".lock"] == []


def test_compiles_wait_for_room_in_memory(tmp_path, monkeypatch):
    monkeypatch.setenv("STANREG_CORES", "3")
    code = "import sys, time; print(time.time()); time.sleep(0.3); print(time.time())"
    commands = [workspace.Command(name, [sys.executable, "-c", code]) for name in "abc"]
    for free, at_once in ((2.5e9, 2), (1e6, 1)):
        monkeypatch.setattr(workspace, "free_memory", lambda free=free: free)
        with workspace.workspace(tmp_path) as space:
            space.run(commands, bytes_each=1e9)
            spans = [list(map(float, space.output(name).split())) for name in "abc"]
        assert max(sum(a <= start < b for a, b in spans) for start, _ in spans) <= at_once


def test_a_containers_limit_bounds_the_memory(tmp_path, monkeypatch):
    (tmp_path / "max").write_text("max\n")
    (tmp_path / "limit").write_text("1000\n")
    monkeypatch.setattr(
        workspace, "_MEMORY_LIMITS", [tmp_path / n for n in ("max", "limit", "none")]
    )
    assert workspace.free_memory() == 1000


def test_the_cores_can_be_set(monkeypatch):
    monkeypatch.setenv("STANREG_CORES", "5")
    assert cores() == 5
    monkeypatch.setenv("STANREG_CORES", "many")
    with pytest.raises(sr.ArgumentError, match="STANREG_CORES must be a whole number"):
        cores()
