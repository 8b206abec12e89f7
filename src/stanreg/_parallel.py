"""Work on blocks of rows, spread over the cores. NumPy frees the interpreter as it computes."""

import contextvars
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

from stanreg._errors import ArgumentError

Block = TypeVar("Block")
Result = TypeVar("Result")

_lock, _limit, _users = threading.Lock(), ExitStack(), [0]


def cores() -> int:
    """STANREG_CORES, or else those that this process may use, within any container's quota."""
    if not (given := os.environ.get("STANREG_CORES")):
        return _available_cores()
    if not (given.strip().isdecimal() and int(given) > 0):
        raise ArgumentError(f"STANREG_CORES must be a whole number above zero, not {given!r}.")
    return int(given)


@cache
def _available_cores() -> int:
    from loky import cpu_count

    return cpu_count()


def map_blocks(function: Callable[[Block], Result], blocks: Iterable[Block]) -> Iterator[Result]:
    """The results in order. Only a few blocks exist at a time, so memory stays flat."""
    remaining = iter(blocks)
    first = list(islice(remaining, 2))
    if len(first) < 2 or cores() == 1:
        yield from map(function, chain(first, remaining))
        return
    with one_blas_thread(), ThreadPoolExecutor(cores()) as pool:
        waiting: deque[Future[Result]] = deque()
        for block in chain(first, remaining):
            # The caller's context carries NumPy's settings for overflows.
            waiting.append(pool.submit(contextvars.copy_context().run, function, block))
            if len(waiting) > 2 * cores():
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def for_each_block(function: Callable[[Block], None], blocks: Iterable[Block]) -> None:
    deque(map_blocks(function, blocks), maxlen=0)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's own threads would compete with ours. The limit is the process's, so it is set by the
    first pass that begins, and lifted by the last that ends."""
    with _lock:
        if not _users[0]:
            _limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _users[0] += 1
    try:
        yield
    finally:
        with _lock:
            _users[0] -= 1
            if not _users[0]:
                _limit.close()


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
