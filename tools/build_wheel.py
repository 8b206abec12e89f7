"""`build_wheel.py FOLDER`: a Linux wheel that holds every program, compiled.

conda-forge's compiler targets baseline x86-64 and an old glibc, so the executables run wherever
the wheel's tag says. The libraries that they load from the toolchain travel with them.
"""

import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from stanreg._engine.compiler import executables, seal, source_key
from stanreg._engine.toolchain import managed_prefix, require_toolchain
from stanreg._resources import programs

ROOT = Path(__file__).parents[1]
PATCHELF = Path(sys.executable).with_name("patchelf")
# What every manylinux system has. Anything else must come from the toolchain.
SYSTEM = re.compile(r"(libc|libm|libpthread|libdl|librt|ld-linux[\w-]*)\.so")
# Everything whose code is inside the executables or beside them, and where its licence is.
_MATH = "bin/cmdstan/stan/lib/stan_math"
LICENCES = {
    "cmdstan": ["licences/cmdstan-*/LICENSE"],
    "stan": ["bin/cmdstan/stan/LICENSE.md"],
    "stan-math": [f"{_MATH}/LICENSE.md"],
    "boost": [f"{_MATH}/lib/boost_*/LICENSE_1_0.txt"],
    "eigen": [f"{_MATH}/lib/eigen_*/COPYING.{part}" for part in ("README", "MPL2", "BSD")],
    "sundials": [f"{_MATH}/lib/sundials_*/{part}" for part in ("LICENSE", "NOTICE")],
    "rapidjson": ["bin/cmdstan/stan/lib/rapidjson_*/rapidjson/rapidjson.h"],
    "cli11": ["bin/cmdstan/lib/CLI11-*/CLI11/CLI11.hpp"],
    "tbb": ["licences/tbb-[0-9]*/LICENSE.txt", "licences/tbb-[0-9]*/third-party-programs.txt"],
    "libstdc++-and-libgcc": [
        "licences/binutils_impl_*/COPYING3",  # the text of the GPL, version 3
        "share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION",
    ],
}


def output(*words: str | Path) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def add_programs(folder: Path, prefix: Path) -> list[Path]:
    """Copy the executables and their libraries into `folder`, and return them all."""
    (libraries := folder / "lib").mkdir(parents=True)
    sources = list(programs().values())[::-1]
    binaries = []
    for source, executable in zip(sources, executables(sources, progress=True), strict=True):
        (entry := folder / source_key(source)).mkdir()
        binaries.append(Path(shutil.copy(executable, entry)))
    (strip,) = prefix.glob("bin/*-conda-*-strip")
    for binary in binaries:  # it grows as libraries are found
        for name in output(PATCHELF, "--print-needed", binary).split():
            if not (SYSTEM.match(name) or (libraries / name).exists()):
                binaries.append(Path(shutil.copy(prefix / "lib" / name, libraries)))
        output(strip, "--strip-unneeded", binary)
        output(PATCHELF, "--force-rpath", "--set-rpath", "$ORIGIN/../lib", binary)
        if binary.parent != libraries:
            seal(binary.parent)
    return binaries


def add_licences(folder: Path, prefix: Path) -> None:
    for name, patterns in LICENCES.items():
        (folder / name).mkdir()
        for pattern in patterns:
            (file,) = prefix.glob(pattern)
            text = file.read_bytes()
            if file.suffix in (".h", ".hpp"):  # these libraries state it only in their headers
                text = text[: re.search(rb"#\s*(ifndef|include)", text).start()]
            (folder / name / file.name).write_bytes(text)


def platform_tag(binaries: list[Path]) -> str:
    needed = (re.findall(rb"GLIBC_2\.(\d+)", binary.read_bytes()) for binary in binaries)
    minor = max(17, *(int(version) for versions in needed for version in versions))
    return f"manylinux_2_{minor}_{platform.machine()}"


def main(out: Path) -> None:
    toolchain, prefix = require_toolchain(progress=True), managed_prefix()
    if sys.platform != "linux" or toolchain.conda_prefix != prefix:
        sys.exit("The wheel needs Linux and stanreg's own toolchain. Hide any other CmdStan.")
    out.mkdir(parents=True, exist_ok=True)
    wheel = (sys.executable, "-m", "wheel")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        output(sys.executable, "-m", "build", "--wheel", "--outdir", scratch, ROOT)
        output(*wheel, "unpack", "--dest", scratch / "tree", *scratch.glob("*.whl"))
        (tree,) = (scratch / "tree").iterdir()
        (metadata,) = tree.glob("*.dist-info")
        binaries = add_programs(tree / "stanreg" / "precompiled", prefix)
        add_licences(metadata / "licenses", prefix)
        header = (metadata / "WHEEL").read_text().replace("Purelib: true", "Purelib: false")
        (metadata / "WHEEL").write_text(header.replace("-any", f"-{platform_tag(binaries)}"))
        output(*wheel, "pack", "--dest-dir", out, tree)
    built = max(out.glob("*.whl"), key=lambda path: path.stat().st_mtime)
    print(f"{built}, {built.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
