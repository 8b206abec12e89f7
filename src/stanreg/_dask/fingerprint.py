"""A digest of the package's source. Unlike the version, it tells any two builds apart."""

import hashlib
from pathlib import Path

_SOURCES = sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix)
DIGEST = hashlib.sha256("".join(p.read_text("utf-8") for p in _SOURCES).encode()).hexdigest()
