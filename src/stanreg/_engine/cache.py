"""Exclusive access to entries of the cache, across threads and processes."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from stanreg._engine.settings import cache_folder
from stanreg._engine.workspace import writing_to


@contextmanager
def locked(entries: Iterable[Path], tick: Callable[[], None]) -> Iterator[None]:
    """Hold a lock on each entry. Taking them in sorted order rules out deadlock."""
    from filelock import FileLock, Timeout

    remedy = "Make room there, or set STANREG_CACHE to a folder that you can write to."
    with writing_to(f"the cache {cache_folder()}", remedy), ExitStack() as stack:
        for entry in sorted(entries):
            entry.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(f"{entry}.lock")
            while not lock.is_locked:
                with suppress(Timeout):
                    stack.enter_context(lock.acquire(timeout=0.2))
                tick()
        yield


def cache_size() -> int:
    return folder_size(cache_folder())


def folder_size(folder: Path) -> int:
    """The bytes in a folder, which another process may be changing."""
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                size += Path(parent, name).lstat().st_size
    return size
