"""The commands made for Windows, on a mock of its folders. Nothing here runs them."""

import os

import pytest

from stanreg._engine import toolchain


@pytest.fixture(autouse=True)
def windows(tmp_path, monkeypatch):
    monkeypatch.setattr(toolchain, "WINDOWS", True)
    monkeypatch.setattr(toolchain, "EXE", ".exe")
    for name in ("CMDSTAN", "MAKE", "STAN_TBB"):
        monkeypatch.delenv(name, raising=False)
    for name, folder in {"HOME": "home", "STANREG_CACHE": "a cache", "PATH": "rtools"}.items():
        monkeypatch.setenv(name, str(tmp_path / folder))


def create(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch(mode=0o755)


def cmdstan(home):
    create(home, "bin/stanc.exe")
    (home / "makefile").write_text("CMDSTAN_VERSION := 2.39.0\n")
    return home


def path_of(env):
    return env["PATH"].split(os.pathsep)


@pytest.mark.parametrize("make", ["Library/usr/bin/make.exe", "Library/bin/mingw32-make.exe"])
def test_conda_forges_tools_are_found_under_library(tmp_path, make):
    prefix = toolchain.managed_prefix()
    programs = prefix / "Library" / "bin"
    create(prefix, "conda-meta/history", make)
    create(programs, "x86_64-w64-mingw32-g++.exe", "tbb.dll")
    cmdstan(programs / "cmdstan")
    command = toolchain.find_toolchain().make("name", "model.exe", tmp_path)
    assert command.arguments == [
        str(prefix / make),
        "CXX=x86_64-w64-mingw32-g++.exe",
        "O=2",
        "model.exe",
    ]
    assert {str(programs), str(prefix / "Library/usr/bin")} <= set(path_of(command.env))
    assert str(programs) in path_of(toolchain.run_environment(tmp_path / "model.exe"))


@pytest.mark.parametrize("make", ["make", "mingw32-make"])
def test_the_users_cmdstan_builds_with_rtools_and_finds_its_tbb(tmp_path, monkeypatch, make):
    create(tmp_path / "rtools", f"{make}.exe")
    home = cmdstan(tmp_path / "home" / ".cmdstan" / "cmdstan-2.39.0")
    command = toolchain.find_toolchain().make("name", "model.exe", tmp_path)
    assert command.arguments == [make, "model.exe"]
    tbb = home / "stan" / "lib" / "stan_math" / "lib" / "tbb"
    assert path_of(toolchain.run_environment(tmp_path / "model.exe")) == [
        str(tbb),
        os.environ["PATH"],
    ]
    monkeypatch.setenv("STAN_TBB", "elsewhere")
    assert path_of(toolchain.run_environment(tmp_path / "model.exe"))[0] == "elsewhere"


def test_a_program_of_the_wheel_finds_its_own_libraries():
    env = toolchain.run_environment(toolchain.PRECOMPILED / "key" / "model.exe")
    assert path_of(env) == [str(toolchain.PRECOMPILED / "lib"), os.environ["PATH"]]
