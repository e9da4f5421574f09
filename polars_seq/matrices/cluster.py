"""Sending work to a dask.distributed cluster, whose workers share no disk with us.

Data travel as tasks, not by ``scatter``: dask runs a task again when its worker dies, but cannot
restore scattered data.
"""

import io
import pickle
import pkgutil
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

import cloudpickle
import dask
from distributed import KilledWorker
from numba.extending import is_jitted

from polars_seq.core.errors import SeqError
from polars_seq.matrices.matrix import Matrix

_SECONDS_FOR_A_WORKER = 120


@contextmanager
def on_cluster(
    client: Any, function: Callable[[Any], Any]
) -> Iterator[Callable[[Any], Callable[[], Any]]]:
    """Yield a function that starts ``function(item)``, and returns a way to await its result."""
    file = io.BytesIO()
    pickler = _Pickler(file)
    pickler.dump(function)

    def start(item: Any) -> Callable[[], Any]:
        future = client.submit(_call, pickled, item, *matrices, pure=False)
        return lambda: _result(client, future)

    try:
        pickled = _send(client, bytes, file.getvalue())
        matrices = [_on_workers(client, matrix) for matrix in pickler.matrices]
        yield start
    except KilledWorker as error:
        raise SeqError(
            f"The cluster keeps losing its workers ({error}). If they run out of memory, lower "
            "ps.Config(memory_limit=...), which sizes their tasks."
        ) from error
    except (CancelledError, OSError) as error:  # To the store, an OSError means a full disk.
        raise SeqError(
            f"The dask cluster broke off the work ({error!r}). Check that it is running, and try "
            "again, or use ps.Config(scheduler='threads')."
        ) from error


def _result(client: Any, future: Any) -> Any:
    """Wait for a result, for as long as the cluster has a worker."""
    while not future.done():
        try:
            future.exception(timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError:
            if not client.nthreads():
                raise SeqError(
                    f"The dask cluster has no worker, after {_SECONDS_FOR_A_WORKER} seconds of "
                    "waiting. Start some, or use ps.Config(scheduler='threads')."
                ) from None
    return future.result()


def _on_workers(client: Any, matrix: Matrix) -> Any:
    """Return the future of a matrix, which is sent once and kept for as long as we keep it."""
    future = matrix.memo.get(client.id)
    if future is None or future.status in ("error", "cancelled"):
        future = matrix.memo[client.id] = _send(client, pickle.loads, pickle.dumps(matrix))
    return future


def _send(client: Any, load: Callable[[bytes], Any], contents: bytes) -> Any:
    # dask's warning about large tasks would advise scattering.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
        return client.submit(load, contents, pure=False)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out matrices, and names our kernels, so that a worker uses its compiled copies."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.matrices: dict[Matrix, int] = {}

    def persistent_id(self, value: Any) -> int | str | None:
        if isinstance(value, Matrix):
            return self.matrices.setdefault(value, len(self.matrices))
        if is_jitted(value) and value.__module__.startswith("polars_seq."):
            return f"{value.__module__}:{value.__name__}"
        return None


def _call(pickled: bytes, item: Any, *matrices: Matrix) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key: int | str) -> Any:
            return matrices[key] if isinstance(key, int) else pkgutil.resolve_name(key)

    return Unpickler(io.BytesIO(pickled)).load()(item)
