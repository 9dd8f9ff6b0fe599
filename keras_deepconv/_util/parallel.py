"""Threads for decoding. Pillow and hashlib release the interpreter's lock while they work."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 16  # Past this, threads only queue for the interpreter's lock.


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    iterator = iter(items)
    while chunk := list(itertools.islice(iterator, size)):
        yield chunk


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], chunk_size: int = 8
) -> Iterator[Result]:
    """`map` on threads, in order. Unlike `Executor.map` it works only a few chunks ahead."""
    iterator = iter(items)
    head = list(itertools.islice(iterator, 2))
    if len(head) < 2:  # One item gains nothing from a thread.
        yield from map(function, head)
        return
    threads = min(core_count(), _MOST_THREADS)
    pool = ThreadPoolExecutor(threads, thread_name_prefix="keras_deepconv")
    pending: deque[Future[list[Result]]] = deque()
    try:
        for chunk in chunks(itertools.chain(head, iterator), chunk_size):
            pending.append(pool.submit(list, map(function, chunk)))
            if len(pending) > 2 * threads:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
