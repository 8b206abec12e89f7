"""What is inside a wheel's executables or beside them: each part's licence, and its source."""

import re
import sys
from pathlib import Path
from typing import NamedTuple

from stanreg._engine.toolchain import Toolchain, managed_prefix


class Part(NamedTuple):
    licence: str
    source: str
    files: list[str]  # patterns, in CmdStan's folder or in the toolchain's


_MATH, _GITHUB = "stan/lib/stan_math", "https://github.com/"
PARTS = {
    "cmdstan": Part("BSD-3-Clause", _GITHUB + "stan-dev/cmdstan", ["licences/cmdstan-*/LICENSE"]),
    "stan": Part("BSD-3-Clause", _GITHUB + "stan-dev/stan", ["stan/LICENSE.md"]),
    "stan-math": Part("BSD-3-Clause", _GITHUB + "stan-dev/math", [f"{_MATH}/LICENSE.md"]),
    "boost": Part("BSL-1.0", "https://www.boost.org", [f"{_MATH}/lib/boost_*/LICENSE_1_0.txt"]),
    "eigen": Part(
        "MPL-2.0",
        "https://gitlab.com/libeigen/eigen",
        [f"{_MATH}/lib/eigen_*/COPYING.{part}" for part in ("README", "MPL2", "BSD")],
    ),
    "sundials": Part(
        "BSD-3-Clause",
        _GITHUB + "LLNL/sundials",
        [f"{_MATH}/lib/sundials_*/{part}" for part in ("LICENSE", "NOTICE")],
    ),
    "rapidjson": Part(
        "MIT", _GITHUB + "Tencent/rapidjson", ["stan/lib/rapidjson_*/rapidjson/rapidjson.h"]
    ),
    "cli11": Part("BSD-3-Clause", _GITHUB + "CLIUtils/CLI11", ["lib/CLI11-*/CLI11/CLI11.hpp"]),
    "tbb": Part(
        "Apache-2.0",
        _GITHUB + "uxlfoundation/oneTBB",
        [f"{_MATH}/lib/tbb_*/LICENSE" if sys.platform == "win32" else "licences/tbb-[0-9]*/*.txt"],
    ),
}
if sys.platform == "darwin":
    PARTS["libc++"] = Part(
        "Apache-2.0 WITH LLVM-exception",
        _GITHUB + "llvm/llvm-project",
        ["licences/libcxx-[0-9]*/**/LICENSE*"],
    )
else:
    PARTS["libstdc++-and-libgcc"] = Part(
        "GPL-3.0-or-later WITH GCC-exception-3.1",
        "https://gcc.gnu.org/git/gcc.git",
        ["licences/binutils_impl_*/COPYING3", "**/libstdc++/RUNTIME.LIBRARY.EXCEPTION"],
    )
if sys.platform == "win32":
    PARTS["winpthreads"] = Part(
        "MIT", "https://www.mingw-w64.org", ["licences/libwinpthread-*/**/COPYING*"]
    )


def declare(metadata: str, folder: Path, toolchain: Toolchain) -> str:
    """Write the licences and a list of the sources into `folder`, and name them in the metadata."""
    prefix, lines = (
        managed_prefix(),
        ["The compiled programs hold or load these.", ""],
    )
    for name, part in PARTS.items():
        (folder / name).mkdir()
        for pattern in part.files:
            if not (files := [*toolchain.home.glob(pattern)] or [*prefix.glob(pattern)]):
                sys.exit(f"The licence of {name} is not at {pattern}.")
            for file in files:
                text = file.read_bytes()
                if file.suffix in (".h", ".hpp"):  # these libraries state it only in their headers
                    text = re.split(rb"#\s*(?:ifndef|include)", text)[0]
                (folder / name / file.name).write_bytes(text)
        lines += [name, f"  Licence: {part.licence}", f"  Source: {part.source}"]
    lines += ["", "The versions are those in these packages of conda-forge:"]
    lines += sorted(f"  {file.stem}" for file in prefix.glob("conda-meta/*.json"))
    (folder / "BUNDLED.txt").write_text("\n".join(lines) + "\n")
    licences = " AND ".join(dict.fromkeys(part.licence for part in PARTS.values()))
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    listed = "".join(f"License-File: {path.relative_to(folder).as_posix()}\n" for path in files)
    stated = r"License-Expression: .*\n(License-File: .*\n)*"
    return re.sub(stated, f"License-Expression: {licences}\n{listed}", metadata, count=1)
