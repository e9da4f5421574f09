"""The loop of every simulation and bootstrap: make data, measure, cluster, score.

It works on views and arrays, never on frames. Simulated sequences are measured through a view of
``Matrix(recipe)``, which is not registered, so a replicate leaves nothing behind.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

import numpy as np

from polars_seq.clustering.partitions import partition_codes
from polars_seq.core.arguments import random_generator
from polars_seq.core.config import settings
from polars_seq.core.typing import Floats, Integers
from polars_seq.matrices.tasks import progress_bar, stream_tasks
from polars_seq.matrices.view import View


class Measured(Protocol):
    """Weighted units and their distances, such as `Cases`."""

    @property
    def view(self) -> View: ...
    @property
    def weight(self) -> Floats: ...


Data = TypeVar("Data", bound=Measured)
Score = TypeVar("Score")
_STREAM = 2


def replicates(
    make: Callable[[np.random.Generator], Data],
    score: Callable[[Data, list[Integers], np.random.Generator], Score],
    *,
    method: str | None,
    ks: Sequence[int],
    n_replicates: int,
    n_units: int,
    seed: int,
    description: str,
) -> Iterator[Score]:
    """Yield ``score(data, partitions, generator)`` for each ``data = make(generator)``, in order.

    A replicate has its own stream of the seed, so neither the threads nor the number of replicates
    change it. Only a few run ahead of the caller, who may stop early. `partitions` has one for
    each of `ks`, or none without a `method`. `n_units` is the most that a replicate may have.
    """

    def replicate(number: int) -> Score:
        generator = random_generator(seed, _STREAM, number)
        data = make(generator)
        return score(data, partitions_of(data, method, ks) if method else [], generator)

    # Clustering a replicate can take its square, and working rows of twice that size.
    if 12 * n_units**2 * settings().threads <= settings().memory_limit:
        yield from stream_tasks(replicate, range(n_replicates), description)
        return
    with progress_bar(description, n_replicates) as advance:
        for number in range(n_replicates):
            yield replicate(number)
            advance(1)


def partitions_of(data: Measured, method: str, ks: Sequence[int]) -> list[Integers]:
    """Return each unit's cluster for each k, or for fewer if there are fewer distinct sequences."""
    view, position, _ = data.view.distinct()
    weight = np.bincount(position, data.weight).astype(np.float64)
    ks = [min(k, int(np.count_nonzero(weight))) for k in ks]
    return [codes[position] for codes in partition_codes(view, weight, method, ks, keep=False)]
