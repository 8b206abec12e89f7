"""Real processes, stopped and starved."""

import gc
import os
import shutil
import signal
import subprocess
import tempfile
import time

import psutil
import pytest

import stanreg as sr

FIT = 'print(sr.fit("Y ~ BMI", sr.datasets.diabetes(), seed=1).draws["BMI"].mean().round())'
LONG_FIT = 'sr.fit("Y ~ .", sr.datasets.diabetes(), warmup=10_000_000, seed=1)'
STOPS = {
    "Ctrl-C": lambda pid: os.killpg(pid, signal.SIGINT),
    "SIGINT": lambda pid: os.kill(pid, signal.SIGINT),
    "SIGTERM": lambda pid: os.kill(pid, signal.SIGTERM),
    "SIGKILL": lambda pid: os.kill(pid, signal.SIGKILL),
}


def assert_all_ends(machine, process):
    deadline = time.monotonic() + 10  # ample on a busy machine, yet too short for a compile
    while (
        left := machine.descendants(process) + machine.leftovers()
    ) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not left


@pytest.mark.grid
@pytest.mark.parametrize("stop", STOPS)
def test_stopping_the_sampler_ends_every_chain(machine, stop):
    process = machine.start(LONG_FIT)
    machine.wait_for(process, "model")
    STOPS[stop](process.pid)
    assert_all_ends(machine, process)


@pytest.mark.grid
@pytest.mark.parametrize("stop", STOPS)
def test_stopping_the_compiler_ends_every_child(machine, stop):
    machine.use_empty_cache()
    process = machine.start(FIT)
    machine.wait_for(process, "cc1plus", "clang")
    STOPS[stop](process.pid)
    assert_all_ends(machine, process)
    assert not list(machine.cache.rglob("model"))


def test_a_notebook_fits_again_after_an_interrupt(machine):
    process = machine.start(f"try: {LONG_FIT}\n except KeyboardInterrupt: {FIT}")
    machine.wait_for(process, "model")
    STOPS["SIGINT"](process.pid)
    assert process.communicate() == ("10.0\n", "")


def test_a_killed_chain_is_an_error(machine):
    process = machine.start(LONG_FIT)
    machine.wait_for(process, "model").kill()
    error = process.communicate()[1]
    assert "EngineError: Stan stopped in chain" in error
    assert "killed by signal 9" in error
    assert_all_ends(machine, process)


def test_output_that_cannot_be_written_is_an_error(machine):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))"
    error = machine.run(f"{limit}; {FIT}")[1]
    assert "EngineError: Cannot write to the temporary folder" in error
    assert "File too large" in error


def mounted(options, folder):
    """A command prefix that mounts a file system on the folder, for that process alone."""
    script = f'mount -t tmpfs -o {options} none "$0" && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(folder)]
    if (
        not shutil.which("unshare")
        or subprocess.run([*prefix, "true"], capture_output=True).returncode
    ):
        pytest.skip("this system allows no private mounts")
    return prefix


def test_a_full_disk_is_named(machine):
    error = machine.run(FIT, *mounted("size=200k", machine.temp))[1]
    assert "EngineError: Cannot write to the temporary folder" in error
    assert "No space left on device" in error


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "cause"), [("ro", "Read-only file system"), ("size=1m", "No space left on device")]
)
def test_a_cache_that_takes_nothing_is_named(machine, options, cause):
    machine.use_no_toolchain()
    machine.cache.mkdir()
    error = machine.run(FIT, *mounted(options, machine.cache))[1]
    assert "EngineError: Cannot write to the cache" in error
    assert cause in error
    assert "STANREG_CACHE" in error


@pytest.mark.slow
def test_odd_paths_and_a_decimal_comma_change_nothing(machine, tmp_path):
    code = """
        import locale; locale.setlocale(locale.LC_ALL, "")
        print(locale.localeconv()["decimal_point"])
        print(sr.fit("Y ~ .", sr.datasets.diabetes(), seed=1).draws.to_csv())
    """
    code = "; ".join(line.strip() for line in code.strip().splitlines())
    machine.env["LC_ALL"] = "C"
    plain = machine.run(code)[0]
    (source := tmp_path / "comma").write_text(
        'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
    )
    if shutil.which("localedef"):
        subprocess.run(["localedef", "-c", "-i", source, tmp_path / "xx_XX"], capture_output=True)
    if not (tmp_path / "xx_XX" / "LC_NUMERIC").exists():
        pytest.skip("this system cannot build a locale")
    machine.env = {k: v for k, v in machine.env.items() if not k.startswith(("LC_", "LANG"))}
    machine.env |= {"LOCPATH": str(tmp_path), "LC_NUMERIC": "xx_XX"}
    assert machine.run(code) == ("," + plain.removeprefix("."), "")


@pytest.mark.slow
def test_two_hundred_fits_grow_nothing(tmp_path, monkeypatch, diabetes):
    def use_after(fits):
        for seed in range(fits):
            sr.fit("Y ~ BMI + BP", diabetes, prior="ridge", chains=1, draws=2000, seed=seed)
        gc.collect()
        return me.memory_info().rss, me.num_fds(), me.num_threads(), len(me.children())

    import cmdstanpy  # noqa: F401 (it makes a temporary folder of its own, once)

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    me = psutil.Process()
    before, after = use_after(10), use_after(200)
    assert after[0] - before[0] < 8e6  # the draws alone come to 16 MB
    assert all(late <= early for early, late in zip(before[1:], after[1:], strict=True))
    assert not list(tmp_path.iterdir())
