"""The loop of every simulation and bootstrap: make data, measure, cluster, score.

It works on views and arrays, never on frames. Simulated sequences are measured through a view of
``Matrix(recipe)``, which is not registered, so a replicate leaves nothing behind.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from polars_seq.clustering.partitions import partition_codes
from polars_seq.core.arguments import random_generator
from polars_seq.core.config import settings
from polars_seq.core.typing import Integers
from polars_seq.matrices.tasks import progress_bar, stream_tasks
from polars_seq.stats.cases import Cases

Score = TypeVar("Score")
_STREAM = 2


def run_replicates(
    replicate: Callable[[np.random.Generator], Score],
    n_replicates: int,
    *,
    n_units: int,
    seed: int,
    description: str,
) -> Iterator[Score]:
    """Yield the replicates' results in order. `n_units` is the most that one may have.

    A replicate has its own stream of the seed, so neither the threads nor the number of replicates
    change it. Only a few run ahead of the caller, who may stop early.
    """

    def numbered(number: int) -> Score:
        return replicate(random_generator(seed, _STREAM, number))

    # Clustering a replicate can take its square, and working rows of twice that size.
    if 12 * n_units**2 * settings().threads <= settings().memory_limit:
        yield from stream_tasks(numbered, range(n_replicates), description)
        return
    with progress_bar(description, n_replicates) as advance:
        for number in range(n_replicates):
            yield numbered(number)
            advance(1)


def partitions_of(
    cases: Cases, method: str, ks: Sequence[int], *, keep: bool = False
) -> list[Integers]:
    """Return each unit's cluster for each k, or for fewer if there are fewer distinct sequences."""
    view, position, _ = cases.view.distinct()
    weight = np.bincount(position, cases.weight).astype(np.float64)
    ks = [min(k, int(np.count_nonzero(weight))) for k in ks]
    return [codes[position] for codes in partition_codes(view, weight, method, ks, keep=keep)]
