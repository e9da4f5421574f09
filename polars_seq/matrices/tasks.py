"""The task runner: work on this machine's threads or on a dask cluster, with a progress bar."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError

Item = TypeVar("Item")
Result = TypeVar("Result")
_SECONDS_BEFORE_A_BAR = 2.0
_RESULTS_PER_THREAD = 3

_ends: ContextVar[tuple[threading.Event, ...]] = ContextVar("ends", default=())
"""An event for each call that this thread works for, which is set when that call ends."""


def stop_if_abandoned() -> None:
    """End a long task whose caller has given up: Ctrl-C reaches only the main thread."""
    if any(end.is_set() for end in _ends.get()):
        raise CancelledError


def awaited(future: Future[Result]) -> Result:
    """Wait for a result in short spells: Ctrl-C ends no wait on Windows or under polars."""
    while not future.done():
        wait([future], timeout=0.1)
    return future.result()


def computing_threads() -> int:
    """Return how many threads compute distances: the cluster's, or else this machine's."""
    client = settings().scheduler
    if client is None:
        return settings().threads
    if client.status != "running":
        raise SeqError(
            "The dask client in ps.Config(scheduler=...) is closed. Give a running one, or "
            "scheduler='threads'."
        )
    return max(1, sum(client.nthreads().values()))


def run_tasks(
    tasks: Sequence[Callable[[], Result]],
    description: str,
    *,
    sizes: Sequence[float] | None = None,
    at_once: int = sys.maxsize,
) -> list[Result]:
    """Run tasks on this machine's threads, earlier ones first, and return results in order.

    `sizes` weigh the tasks in the progress bar's estimate of the time left. No more than
    `at_once` run side by side.
    """
    sizes = sizes or [1.0] * len(tasks)
    results: dict[int, Result] = {}
    waiting = iter(range(len(tasks)))

    def work() -> None:
        # Workers draw from one queue: that keeps the order, and costs far less than a dask task.
        for number in waiting:
            stop_if_abandoned()
            results[number] = tasks[number]()
            advance(sizes[number])

    n_workers = min(settings().threads, len(tasks), at_once)
    with progress_bar(description, sum(sizes)) as advance:
        if n_workers <= 1:
            work()
        else:
            from dask.threaded import get

            graph = {("worker", worker): (work,) for worker in range(n_workers)}
            # dask waits on a thread of its own, since its wait would not hear Ctrl-C.
            with _threads(n_workers + 1) as pool:
                awaited(pool.submit(get, graph, list(graph), pool=pool))
    return [results[number] for number in range(len(tasks))]


@contextmanager
def standing_threads() -> Iterator[Callable[[Callable[[Item], object], Sequence[Item]], None]]:
    """Yield a function that does some work on each item, with threads that stay for its next call.

    That suits many steps of a millisecond, for which starting threads would take as long.
    """
    n_threads = settings().threads

    def for_each(work: Callable[[Item], object], items: Sequence[Item]) -> None:
        waiting = iter(items)

        def take_turns() -> None:
            for item in waiting:
                stop_if_abandoned()
                work(item)

        others = [pool.submit(take_turns) for _ in range(min(n_threads, len(items)) - 1)]
        take_turns()
        for other in others:
            awaited(other)

    with _threads(max(n_threads - 1, 1)) as pool:
        yield for_each


def stream_tasks(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    description: str,
    *,
    remote: bool = False,
    at_once: int = sys.maxsize,
) -> Iterator[Result]:
    """Yield ``function(item)`` for each item in order, holding only a few results at a time.

    With `remote`, the function runs on the cluster in force, and so must change nothing here.
    Otherwise no more than `at_once` run side by side.
    """
    n_threads = computing_threads() if remote else min(settings().threads, at_once)
    with (
        progress_bar(description, len(items)) as advance,
        _starter(function, min(n_threads, len(items)), remote) as start,
    ):
        n_ahead = _RESULTS_PER_THREAD * n_threads
        started = deque(map(start, items[:n_ahead]))
        try:
            for number in range(len(items)):
                if number + n_ahead < len(items):
                    started.append(start(items[number + n_ahead]))
                yield started.popleft()()
                advance(1)
        finally:
            started.clear()  # A cluster drops the tasks that no future refers to.


@contextmanager
def _starter(
    function: Callable[[Any], Any], n_workers: int, remote: bool
) -> Iterator[Callable[[Any], Callable[[], Any]]]:
    """Yield a function that starts ``function(item)``, and returns a way to await its result."""
    if remote:
        from polars_seq.matrices.cluster import on_cluster

        with on_cluster(settings().scheduler, function) as start:
            yield start
    elif n_workers <= 1:
        yield lambda item: partial(function, item)
    else:
        with _threads(n_workers) as pool:
            yield lambda item: partial(awaited, pool.submit(function, item))


@contextmanager
def _threads(n_workers: int) -> Iterator[ThreadPoolExecutor]:
    """Give one call its own threads, so that nested and concurrent calls wait for no others."""
    # Our own list: the pool never joins a thread if Ctrl-C comes while it starts that thread.
    threads: list[threading.Thread] = []
    ends = (*_ends.get(), threading.Event())

    def begin() -> None:
        threads.append(threading.current_thread())
        _ends.set(ends)

    pool = ThreadPoolExecutor(n_workers, "polars_seq", initializer=begin)
    try:
        yield pool
    finally:
        ends[-1].set()
        pool.shutdown(wait=False, cancel_futures=True)
        # Running tasks end first, so that none still writes after an interrupt. An abandoned
        # generator does not wait: the garbage collector may close it on one of these threads.
        if not isinstance(sys.exception(), GeneratorExit):
            for thread in threads:
                thread.join()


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
