"""What a program includes and declares, and its C++, from Stan's own parser."""

import json
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stanreg._engine.toolchain import require_toolchain
from stanreg._errors import ArgumentError, EngineError
from stanreg._resources import STAN

ONE_VERSION = Path(__file__).with_name("one_version.hpp")
_HEADERS = b"#include <stan/model/model_header.hpp>"
_CALLS = (
    b"log_prob_impl<propto__, jacobian__>(params_r, params_i, pstream)",
    b"one_version<jacobian__>(*this, params_r, pstream)",
)
# Our programs solve no differential equations, and those headers cost the compiler 160 MB.
_WITHOUT_SOLVERS = b"".join(
    b"#define STAN_MATH_PRIM_FUNCTOR_%s_HPP\n" % header
    for header in (b"ODE_RK45", b"ODE_CKRK", b"INTEGRATE_ODE_RK45")
)
_PLAIN_INCLUDE = re.compile(rb"^ *#include ([\w/]+\.stan)\r?$", re.MULTILINE)


def translate(source: Path, header: Path) -> None:
    """Write the program as C++, with the calls that `ONE_VERSION` spares the compiler."""
    _stanc(source, "--name=model_program", f"--o={header}")
    code = header.read_bytes().replace(_HEADERS, _HEADERS + b"\n" + ONE_VERSION.read_bytes(), 1)
    header.write_bytes(_WITHOUT_SOLVERS * source.is_relative_to(STAN) + code.replace(*_CALLS))


def included_files(source: Path) -> list[Path]:
    """Every file that the program includes, at any depth."""
    return [source.parent / name for name in _info(source)["included_files"]]


def evident_includes(source: Path) -> list[Path] | None:
    """The included files where they are known without stanc, and otherwise None.

    The programs that ship must run with no toolchain, so they write each include in one plain form.
    """
    files = [source]
    for file in files:  # it grows as includes are found
        text = file.read_bytes()
        names = _PLAIN_INCLUDE.findall(text) if source.is_relative_to(STAN) else []
        paths = [source.parent / name.decode() for name in names]
        if len(paths) != text.count(b"#include") or not all(path.is_file() for path in paths):
            return None
        files += [path for path in paths if path not in files]
    return files[1:]


def declared_data(source: Path) -> Mapping[str, Any]:
    """The `type` and `dimensions` of each entry of the data block. A tuple's type is a list."""
    return _info(source)["inputs"]


def _info(source: Path) -> dict[str, Any]:
    return json.loads(_stanc(source, "--info"))


def _stanc(source: Path, *flags: str) -> bytes:
    stanc = require_toolchain(progress=None).stanc
    # Run from the program's folder, since stanc splits an include path at commas.
    arguments = [str(stanc), "--include-paths=.", *flags, f"./{source.name}"]
    try:
        done = subprocess.run(arguments, cwd=source.parent, capture_output=True)
    except OSError as error:
        raise EngineError(
            f"Cannot start {stanc}: {error.strerror}. Run `stanreg doctor` for advice."
        ) from error
    if done.returncode:
        message = done.stderr.decode(errors="replace").strip()
        raise ArgumentError(f"Stan cannot read {source}:\n{message}")
    return done.stdout
