"""The command made for macOS, on a mock of its folders and of xcrun."""

from subprocess import CompletedProcess

import pytest

from stanreg._engine import toolchain
from stanreg._errors import EngineError


@pytest.fixture
def make(tmp_path, monkeypatch):
    for name in ("conda-meta/history", "bin/arm64-apple-darwin20-clang++", "bin/cmdstan/makefile"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def command(status):
        toolchain._apple_sdk.cache_clear()
        with monkeypatch.context() as patch:
            patch.delenv("SDKROOT", raising=False)
            patch.setattr(toolchain.sys, "platform", "darwin")
            patch.setattr(
                toolchain.subprocess, "run", lambda *_, **__: CompletedProcess([], status, "/sdk\n")
            )
            return toolchain.Toolchain(tmp_path / "bin/cmdstan", (2, 39)).make("n", "m", tmp_path)

    return command


def test_the_compiler_is_told_where_the_sdk_is(make):
    assert make(0).env["SDKROOT"] == "/sdk"


def test_without_the_sdk_the_remedy_is_named(make):
    with pytest.raises(EngineError, match="xcode-select --install"):
        make(1)
