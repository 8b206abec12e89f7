"""Progress bars on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

SLOW_SECONDS = 1.0


@contextmanager
def progress_bar(
    title: str, total: int, done: Callable[[], int], show: bool | None
) -> Iterator[Callable[[], None]]:
    """Yield a function to call often, which brings the bar up to `done()`.

    With `show=None` the bar appears only on a terminal or in a notebook, once work is slow.
    """
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    due = time.monotonic() + (0 if show else SLOW_SECONDS)
    bar: Any = None

    def tick() -> None:
        nonlocal bar, due
        if not (watched if show is None else show) or time.monotonic() < due:
            return
        due = time.monotonic() + (0.2 if watched else 10)
        if bar is None:
            from tqdm import tqdm

            quiet: Any = type("Bar", (tqdm,), {"monitor_interval": 0})  # starts no thread
            layout = "{desc} {bar:20} {n}/{total} [{elapsed}]"
            bar = quiet(desc=title, total=total, bar_format=layout, leave=not watched)
        bar.n = done()
        bar.refresh()

    try:
        yield tick
        if bar is not None:
            bar.n = total
    finally:
        if bar is not None:
            bar.close()
