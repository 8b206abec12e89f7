"""The settings that come from the environment, read afresh at each use."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    chosen = os.environ.get("STANREG_CACHE") or platformdirs.user_cache_dir("stanreg")
    return Path(chosen).expanduser().resolve()


def downloads_allowed() -> bool:
    return os.environ.get("STANREG_NO_DOWNLOAD", "").lower() in ("", "0", "false", "no")
