"""Drawing a sample of people from distinct cases."""

from __future__ import annotations

import numpy as np

from polars_seq.core.errors import SeqError, whole_number
from polars_seq.core.typing import Floats
from polars_seq.stats.cases import Cases

_MAX_PEOPLE = 10**9  # NumPy's limit for this draw.


def shares_drawn(cases: Cases, sample: int | None, seed: int) -> Floats | None:
    """Return the share of each unit's people that a sample holds; None if none was asked for."""
    rng = np.random.default_rng(whole_number("seed", seed, minimum=0))
    if sample is None:
        return None
    cases.row_weights.require_whole("Sampling")
    drawn = drawn_people(np.where(cases.weight > 0, cases.people, 0), sample, rng)
    return np.asarray(drawn / np.maximum(cases.people, 1))


def weight_drawn(cases: Cases, sample: int | None, seed: int) -> Floats:
    """Return the weight of each unit's people in a sample; without one, their whole weight."""
    shares = shares_drawn(cases, sample, seed)
    return cases.weight if shares is None else cases.weight * shares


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
