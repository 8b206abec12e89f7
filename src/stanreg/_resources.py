"""Where the Stan programs and the data are: inside an installed package, or in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
_ROOT = PACKAGE if (PACKAGE / "stan").is_dir() else PACKAGE.parents[1]
STAN = _ROOT / "stan"
DATA = _ROOT / "data"
PRECOMPILED = PACKAGE / "precompiled"


def programs() -> dict[str, Path]:
    """Every program that ships, by name: `ridge_regression`, `tuned/quadratic`."""
    files = sorted(STAN.glob("*.stan")) + sorted(STAN.glob("tuned/*.stan"))
    return {file.relative_to(STAN).with_suffix("").as_posix(): file for file in files}
