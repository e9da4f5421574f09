"""Samples for choosing a typology, which no one sequence fills and no order of states changes."""

from dataclasses import dataclass, replace

import numpy as np

from polars_seq.core.arguments import random_generator
from polars_seq.core.groups import distinct_tuples
from polars_seq.core.typing import Floats, Integers
from polars_seq.matrices.view import View
from polars_seq.sequences.weights import Weights
from polars_seq.stats.cases import Cases

_STREAM = (0, 2)


@dataclass(frozen=True, eq=False)
class Units:
    """A data set's distinct sequences, in the order that settles ties between them."""

    view: View
    weight: Floats
    self_weight: Floats


def varied_sample(cases: Cases, n_distinct: int | None, most_people: int, seed: int) -> Cases:
    """Draw people at random until they have `n_distinct` sequences, or are `most_people`.

    The cost of an analysis lies in the distinct sequences, so the copies of a dominant one come
    free, and every sequence keeps its share. Each person is a row, in the order drawn.
    """
    everyone = cases.counted()
    weights = everyone.row_weights
    weights.require_whole("The null test")
    (entry,) = everyone.entries.values()
    rows = everyone.view.index[everyone.unit]
    # A fingerprint goes by the states' labels, and a matrix row by their order.
    marks = [source.fingerprints[rows] for source in entry.sources]
    order = np.lexsort((weights.per_person, rows, *marks))
    ends = np.cumsum(weights.people[order].astype(np.int64))
    n_people = int(ends[-1])
    drawn = random_generator(seed, *_STREAM).choice(n_people, min(n_people, most_people), False)
    positions = order[np.searchsorted(ends, drawn, side="right")]
    positions = positions[: people_within(rows[positions], n_distinct)]
    weight = weights.per_person[positions]
    sample = everyone.keep(positions, Weights(weight / weight.mean(), weights.kind))
    scale = float(everyone.weight.sum() / sample.weight.sum())
    return replace(sample, sampled=len(positions) < n_people, scale=scale)


def people_within(sequence: Integers, n_distinct: int | None) -> int:
    """Return how many of the first people have no more than so many distinct sequences."""
    _, firsts = distinct_tuples([sequence])
    if n_distinct is None or len(firsts) <= n_distinct:
        return len(sequence)
    return int(np.sort(firsts)[n_distinct])
