"""Running work on matrices on a dask.distributed cluster, whose workers share no disk with us."""

from __future__ import annotations

import importlib
import io
import pickle
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any, TypeVar

from numba.extending import is_jitted

from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError
from polars_seq.matrices.matrix import Matrix
from polars_seq.matrices.tasks import progress_bar

Result = TypeVar("Result")
_ATTEMPTS = 4
_SECONDS_FOR_A_WORKER = 120
_MATRICES_KEPT = 16

# For each client, the recipes that its workers hold, the least recently used first.
_scattered: weakref.WeakKeyDictionary[Any, dict[str, Any]] = weakref.WeakKeyDictionary()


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


def iter_on_cluster(
    function: Callable[..., Result],
    matrices: Sequence[Matrix],
    items: Sequence[Any],
    description: str,
) -> Iterator[Result]:
    """Yield ``function(item, *matrices)`` for each item, in order, from the cluster in force.

    dask runs a lost task again, but cannot restore scattered data; so when a dead worker takes
    the last copy with it, the data are sent again and the unfinished items resubmitted.
    """
    from distributed import KilledWorker

    client, window = settings().scheduler, 3 * computing_threads()
    n_done = n_failures = 0
    with progress_bar(description, len(items)) as advance:
        while n_done < len(items):
            shared = [_scatter(client, _Parcel(function)), *(_held(client, m) for m in matrices)]
            ahead: deque[Any] = deque()
            try:
                while n_done < len(items):
                    for item in items[n_done + len(ahead) : n_done + window]:
                        ahead.append(client.submit(_call, item, *shared, pure=False))
                    yield ahead.popleft().result()
                    n_done, n_failures = n_done + 1, 0
                    advance(1)
            except (CancelledError, KilledWorker) as error:
                _scattered.pop(client, None)
                n_failures += 1
                if n_failures == _ATTEMPTS:
                    raise SeqError(
                        f"The cluster keeps losing its workers ({error}). If they run out of "
                        "memory, lower ps.Config(memory_limit=...), which sizes their tasks."
                    ) from error
            finally:
                ahead.clear()  # dask drops the tasks that no future refers to.


def _call(item: Any, function: _Parcel, *matrices: _Parcel) -> Any:
    return function.value(item, *(matrix.value for matrix in matrices))


def _held(client: Any, matrix: Matrix) -> Any:
    """Return the future of a matrix's recipe, which is sent to the workers only once."""
    held = _scattered.setdefault(client, {})
    future = held.pop(matrix.recipe.id, None)
    if future is None or future.status != "finished":
        future = _scatter(client, _Parcel(matrix))
    held[matrix.recipe.id] = future
    for key in list(held)[:-_MATRICES_KEPT]:
        held.pop(key, None)
    return future


def _scatter(client: Any, parcel: _Parcel) -> Any:
    try:
        # Workers fetch it from each other as they need it.
        return client.scatter(parcel, hash=False, timeout=_SECONDS_FOR_A_WORKER)
    except TimeoutError as error:
        raise SeqError(
            f"The dask cluster has had no worker for {_SECONDS_FOR_A_WORKER} seconds. Start "
            "some, or use ps.Config(scheduler='threads')."
        ) from error


class _Parcel:
    """Carries a value between workers, with its kernels by name so that each uses its cache."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            def reducer_override(self, value: Any) -> Any:
                if is_jitted(value) and value.__module__.startswith("polars_seq."):
                    return _kernel_named, (value.__module__, value.__name__)
                return super().reducer_override(value)

        Pickler(file := io.BytesIO()).dump(self.value)
        return _unpack, (file.getvalue(),)


def _unpack(contents: bytes) -> _Parcel:
    return _Parcel(pickle.loads(contents))


def _kernel_named(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)
