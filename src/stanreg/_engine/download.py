"""A script: `download.py SPEC STAGING FINAL` installs a conda-forge package under STAGING.

It runs as a child process, so that an interrupt ends it at once, and so that the installer's
threads never enter a process that may fork.
"""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from rattler import Config, Gateway, VirtualPackage, install, solve


async def download(spec: str, staging: Path, final: Path) -> None:
    config = Config.load_from_default_locations("stanreg")  # mirrors, proxies and certificates
    records = await solve(
        ["conda-forge"],
        [spec],
        gateway=Gateway.from_config(config, cache_dir=staging / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(
        records,
        staging / "prefix",
        cache_dir=staging / "packages",
        alternative_target_prefix=final,
        show_progress=False,
        config=config,
    )
    # GCC's specs hold the library path unquoted, which a space breaks. make passes it quoted.
    for specs in (staging / "prefix").glob("lib/gcc/*/*/specs"):
        unquoted = b"%{!static:-rpath " + os.fsencode(final / "lib") + b"}"
        specs.write_bytes(specs.read_bytes().replace(unquoted, b""))
    for licences in (staging / "packages").glob("*/info/licenses"):
        shutil.copytree(licences, staging / "prefix" / "licences" / licences.parents[1].name)


if __name__ == "__main__":
    try:
        asyncio.run(download(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
    except Exception as error:
        print(error, flush=True)
        os._exit(1)
    os._exit(0)  # without waiting for the installer's threads
