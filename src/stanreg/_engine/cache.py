"""Exclusive access to entries of the cache, across threads and processes."""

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
    files = (path for path in cache_folder().rglob("*") if not path.is_symlink())
    return sum(path.stat().st_size for path in files if path.is_file())
