"""Drawing a sample of people from distinct cases."""

from __future__ import annotations

import numpy as np

from polars_seq.core.errors import SeqError, whole_number
from polars_seq.core.typing import Floats

_MAX_PEOPLE = 10**9  # NumPy's limit for this draw.


def drawn_people(people: Floats, sample: int, rng: np.random.Generator) -> Floats:
    """Return how many of each case's people a simple random sample holds; all, if they are few."""
    if whole_number("sample", sample) >= people.sum():
        return people
    if people.sum() >= _MAX_PEOPLE:
        raise SeqError(
            f"The weights count {people.sum():,.0f} people, too many to sample from. "
            "Use weighted(kind='sampling')."
        )
    drawn, present = np.zeros(len(people)), people > 0
    drawn[present] = rng.multivariate_hypergeometric(people[present].astype(np.int64), sample)
    return drawn
