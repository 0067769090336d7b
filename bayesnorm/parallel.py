"""Thread-based parallelism, for the libraries that release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import islice
from typing import TypeVar

# More threads would wait for the one that reads or writes, and hold memory meanwhile.
_MAX_THREADS = 3

Input = TypeVar("Input")
Output = TypeVar("Output")


def count_cores() -> int:
    """Return the number of cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


def map_in_threads(function: Callable[[Input], Output], items: Iterable[Input]) -> Iterator[Output]:
    """Yield ``function(item)`` in order, computing a few items ahead. One item needs no thread."""
    items = iter(items)
    head = list(islice(items, 2))
    if len(head) < 2:
        yield from map(function, head)
        return
    thread_count = min(count_cores(), _MAX_THREADS)
    with ThreadPoolExecutor(thread_count) as pool:
        pending = deque(pool.submit(copy_context().run, function, item) for item in head)
        head.clear()  # An item may be a large buffer.
        for item in items:
            pending.append(pool.submit(copy_context().run, function, item))
            if len(pending) > thread_count + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
