"""Distinct sequences as spells, which is how most engines walk through them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from polars_seq.core.typing import Array, Integers


@dataclass(frozen=True)
class Spells:
    """Every sequence's maximal runs of one state, end to end."""

    offsets: Integers
    """Where each sequence's spells start, and where the last one's end."""
    states: Integers
    starts: Integers
    durations: Integers

    @property
    def owners(self) -> Integers:
        """The sequence that each spell belongs to."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))


def spells_of(codes: Array, lengths: Integers) -> Spells:
    """Cut padded rows of codes into spells."""
    begins = np.ones(codes.shape, dtype=np.bool_)
    np.not_equal(codes[:, 1:], codes[:, :-1], out=begins[:, 1:])
    cells = np.flatnonzero(begins)
    owners, starts = np.divmod(cells, max(codes.shape[1], 1))
    inside = starts < lengths[owners]
    cells, owners, starts = cells[inside], owners[inside], starts[inside]
    ends = np.minimum(np.append(cells[1:], codes.size) - cells + starts, lengths[owners])
    offsets = np.searchsorted(owners, np.arange(len(lengths) + 1))
    return Spells(offsets, codes.ravel()[cells].astype(np.int64), starts, ends - starts)
