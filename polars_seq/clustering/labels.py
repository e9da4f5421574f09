"""Numbering clusters, and checking how many are asked for."""

import numpy as np

from polars_seq.core.errors import SeqError, counted, whole_number
from polars_seq.core.ties import sort_key
from polars_seq.core.typing import Floats, Integers


def numbered_by_size(codes: Integers, weight: Floats) -> Integers:
    """Number clusters from 1 by decreasing weight; equal ones go by their first weighted unit."""
    sizes = np.bincount(codes, weights=weight)
    first = np.full(len(sizes), len(codes))
    counting = np.flatnonzero(weight > 0)
    np.minimum.at(first, codes[counting], counting)
    order = np.lexsort((first, -sort_key(sizes)))
    return np.argsort(order)[codes] + 1


def check_k(k: int, weight: Floats) -> int:
    """Return the number of clusters, refusing more than there are distinct weighted sequences."""
    k = whole_number("k", k)
    available = np.count_nonzero(weight)
    if k > available:
        weighted = " with a weight above 0" if available < len(weight) else ""
        raise SeqError(
            f"k={k} is more than the {counted(available, 'distinct sequence')}{weighted}. "
            f"Choose k of at most {available}."
        )
    return k
