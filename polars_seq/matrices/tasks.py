"""The one place that runs tasks on dask, with a progress bar."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from polars_seq.core.config import settings

Result = TypeVar("Result")
_SECONDS_BEFORE_A_BAR = 2.0


def run_tasks(
    tasks: Sequence[Callable[[], Result]], description: str, *, sizes: Sequence[float] | None = None
) -> list[Result]:
    """Run tasks on this machine's threads, earlier ones first, and return results in order.

    `sizes` weigh the tasks in the progress bar's estimate of the time left.
    """
    sizes = sizes or [1.0] * len(tasks)
    with progress_bar(description, sum(sizes)) as advance:
        return _run(tasks, sizes, advance)


def iter_tasks(tasks: Sequence[Callable[[], Result]], description: str) -> Iterator[Result]:
    """Yield results in order, holding only a few at a time: for results too large to keep."""
    wave = 4 * settings().threads
    with progress_bar(description, len(tasks)) as advance:
        for start in range(0, len(tasks), wave):
            yield from _run(tasks[start : start + wave], [1.0] * wave, advance)


def _run(
    tasks: Sequence[Callable[[], Result]],
    sizes: Sequence[float],
    advance: Callable[[float], object],
) -> list[Result]:
    results: dict[int, Result] = {}
    waiting = list(range(len(tasks)))[::-1]

    def work(worker: int) -> None:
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
    if n_workers <= 1:
        work(0)
    else:
        from concurrent.futures import ThreadPoolExecutor

        from dask.threaded import get

        graph = {("worker", worker): (partial(work, worker),) for worker in range(n_workers)}
        # Leaving the pool waits for running tasks, so none still writes after an interrupt.
        with ThreadPoolExecutor(n_workers) as pool:
            try:
                get(graph, list(graph), pool=pool)
            finally:
                waiting.clear()
    return [results[number] for number in range(len(tasks))]


@contextmanager
def progress_bar(description: str, total: float) -> Iterator[Callable[[float], object]]:
    """Yield a function that advances a bar, shown on long work in terminals and notebooks."""
    shown = settings().progress
    if shown is None:
        shown = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not shown:
        yield lambda amount: None
        return
    from tqdm import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"
    with tqdm(
        desc=description, total=total, delay=_SECONDS_BEFORE_A_BAR, leave=False, bar_format=layout
    ) as bar:
        yield bar.update
