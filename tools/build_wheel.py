"""`build_wheel.py WHEEL FOLDER`: that wheel with every program compiled, for this platform.

conda-forge's compilers target baseline processors and old systems, so the executables run wherever
the wheel's tag says. The libraries that they load from the toolchain travel with them.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from bundled import declare

from stanreg._engine.compiler import executables, seal, source_key
from stanreg._engine.toolchain import Toolchain, managed_prefix, require_toolchain
from stanreg._resources import programs

# What every manylinux system has. Anything else must come from the toolchain.
SYSTEM = re.compile(r"(libc|libm|libpthread|libdl|librt|ld-linux[\w-]*)\.so")


def output(*words: str | Path) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def for_linux(binaries: list[Path], libraries: Path, toolchain: Toolchain) -> str:
    """Each of these three copies the libraries that are loaded, and returns the platform's tag."""
    patchelf, prefix = Path(sys.executable).with_name("patchelf"), managed_prefix()
    (strip,) = prefix.glob("bin/*-conda-*-strip")
    for binary in binaries:  # it grows as libraries are found
        for name in output(patchelf, "--print-needed", binary).split():
            if not (SYSTEM.match(name) or (libraries / name).exists()):
                binaries.append(Path(shutil.copy(prefix / "lib" / name, libraries)))
        output(strip, "--strip-unneeded", binary)
        output(patchelf, "--force-rpath", "--set-rpath", "$ORIGIN/../lib", binary)
    needed = (re.findall(rb"GLIBC_2\.(\d+)", binary.read_bytes()) for binary in binaries)
    minor = max(17, *(int(version) for versions in needed for version in versions))
    return f"manylinux_2_{minor}_{platform.machine()}"


def for_macos(binaries: list[Path], libraries: Path, toolchain: Toolchain) -> str:
    from delocate import delocate_path

    delocate_path(str(libraries.parent), str(libraries), sanitize_rpaths=True)
    oldest = os.environ.get("MACOSX_DEPLOYMENT_TARGET") or platform.mac_ver()[0]
    return f"macosx_{oldest.split('.')[0]}_0_{platform.machine()}"


def for_windows(binaries: list[Path], libraries: Path, toolchain: Toolchain) -> str:
    import pefile

    for binary in binaries:  # it grows as libraries are found
        for entry in pefile.PE(data=binary.read_bytes()).DIRECTORY_ENTRY_IMPORT:
            places = (folder / entry.dll.decode() for folder in toolchain.library_folders)
            found = next((path for path in places if path.exists()), None)
            if found and not (libraries / found.name).exists():
                binaries.append(Path(shutil.copy(found, libraries)))
    return sysconfig.get_platform().replace("-", "_")


def add_programs(folder: Path, toolchain: Toolchain) -> str:
    (libraries := folder / "lib").mkdir(parents=True)
    sources = list(programs().values())[::-1]
    entries = [folder / source_key(source) for source in sources]
    binaries = []
    for entry, executable in zip(entries, executables(sources, progress=True), strict=True):
        entry.mkdir()
        binaries.append(Path(shutil.copy(executable, entry)))
    bundle = {"linux": for_linux, "darwin": for_macos, "win32": for_windows}[sys.platform]
    tag = bundle(binaries, libraries, toolchain)
    for entry in entries:
        seal(entry)
    return tag


def main(plain: Path, out: Path) -> None:
    toolchain = require_toolchain(progress=True)
    if toolchain.conda_prefix != managed_prefix().resolve():
        sys.exit("The wheel needs stanreg's own toolchain. Hide any other CmdStan.")
    out.mkdir(parents=True, exist_ok=True)
    wheel = (sys.executable, "-m", "wheel")
    with tempfile.TemporaryDirectory() as scratch:
        output(*wheel, "unpack", "--dest", scratch, plain)
        (tree,) = Path(scratch).iterdir()
        (about,) = tree.glob("*.dist-info")
        tag = add_programs(tree / "stanreg" / "precompiled", toolchain)
        header = (about / "WHEEL").read_text().replace("Purelib: true", "Purelib: false")
        (about / "WHEEL").write_text(re.sub(r"Tag: .*", f"Tag: py3-none-{tag}", header))
        # Nothing needs compiling, so the installer of the toolchain is left to its extra.
        metadata = (about / "METADATA").read_text("utf-8")
        metadata = re.sub(r"Requires-Dist: py-rattler[^;\n]*\n", "", metadata)
        (about / "METADATA").write_text(declare(metadata, about / "licenses", toolchain), "utf-8")
        output(*wheel, "pack", "--dest-dir", out, tree)
    built = max(out.glob("*.whl"), key=lambda path: path.stat().st_mtime)
    print(f"{built}, {built.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
