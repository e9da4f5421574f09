"""Running tasks on this machine's threads, with a progress bar."""

from __future__ import annotations

import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from polars_seq.core.config import settings
from polars_seq.core.machine import after_fork

Result = TypeVar("Result")
_SECONDS_BEFORE_A_BAR = 2.0

# Starting threads costs more than a small job, so pools are kept, by size, between calls.
_idle_pools: defaultdict[int, list[ThreadPoolExecutor]] = defaultdict(list)
after_fork(_idle_pools.clear)


def run_tasks(
    tasks: Sequence[Callable[[], Result]], description: str, *, sizes: Sequence[float] | None = None
) -> list[Result]:
    """Run tasks on this machine's threads, earlier ones first, and return results in order.

    `sizes` weigh the tasks in the progress bar's estimate of the time left.
    """
    sizes = sizes or [1.0] * len(tasks)
    results: dict[int, Result] = {}
    waiting = list(range(len(tasks)))[::-1]

    def work(advance: Callable[[float], object]) -> None:
        # Workers draw from one list: that keeps the order, and costs far less than a dask task.
        try:
            while True:
                try:
                    number = waiting.pop()
                except IndexError:
                    return
                results[number] = tasks[number]()
                advance(sizes[number])
        finally:
            waiting.clear()

    n_workers = min(settings().threads, len(tasks))
    with progress_bar(description, sum(sizes)) as advance:
        if n_workers <= 1:
            work(advance)
        else:
            from dask.threaded import get

            graph = {("worker", worker): (partial(work, advance),) for worker in range(n_workers)}
            with _pool() as pool:
                try:
                    get(graph, list(graph), pool=pool)
                finally:
                    waiting.clear()
    return [results[number] for number in range(len(tasks))]


def iter_tasks(tasks: Sequence[Callable[[], Result]], description: str) -> Iterator[Result]:
    """Yield results in order, holding only a few at a time: for results too large to keep."""
    threads = settings().threads
    with progress_bar(description, len(tasks)) as advance:
        if min(threads, len(tasks)) <= 1:
            for task in tasks:
                yield task()
                advance(1)
            return
        with _pool() as pool:
            ahead = deque(pool.submit(task) for task in tasks[: 3 * threads])
            for number in range(len(ahead), len(ahead) + len(tasks)):
                if number < len(tasks):
                    ahead.append(pool.submit(tasks[number]))
                yield ahead.popleft().result()
                advance(1)


@contextmanager
def _pool() -> Iterator[ThreadPoolExecutor]:
    """Lend a pool to one call, so that nested and concurrent calls never wait for each other."""
    threads = settings().threads
    try:
        pool = _idle_pools[threads].pop()
    except IndexError:
        pool = ThreadPoolExecutor(threads, thread_name_prefix="polars_seq")
    try:
        yield pool
    except BaseException as error:
        # Running tasks end first, so that none still writes after an interrupt. An abandoned
        # generator does not wait: the garbage collector may close it on one of these threads.
        pool.shutdown(wait=not isinstance(error, GeneratorExit), cancel_futures=True)
        raise
    _idle_pools[threads].append(pool)


@contextmanager
def progress_bar(description: str, total: float) -> Iterator[Callable[[float], object]]:
    """Yield a function that advances a bar, shown on long work in terminals and notebooks."""
    shown = settings().progress
    if shown is None:
        shown = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not shown or total <= 1:
        yield lambda amount: None
        return
    from tqdm import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"
    with tqdm(
        desc=description, total=total, delay=_SECONDS_BEFORE_A_BAR, leave=False, bar_format=layout
    ) as bar:
        yield bar.update
