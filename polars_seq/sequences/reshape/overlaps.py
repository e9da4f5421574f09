"""Spells of one person that cover the same time."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from polars_seq.core.errors import SeqError
from polars_seq.core.typing import Array, Integers
from polars_seq.sequences.reshape.grids import Runs

_MOST_PIECES = 50_000_000


def overlapping(spells: Runs) -> Array:
    """Mark the spells of each person who has an overlap. Spells come by person, then start."""
    same = spells.person[1:] == spells.person[:-1]
    people = spells.person[1:][same & (spells.start[1:] < spells.stop[:-1])]
    return np.isin(spells.person, people)


def flattened(spells: Runs, priority: list[Array]) -> tuple[Runs, Runs]:
    """Cut spells at each other's ends, and give each piece to the spell of highest priority.

    `priority` holds sort keys, the most important first. Returns the pieces, then those for
    which different states compete.
    """
    owners = np.tile(spells.person, 2)
    instants = np.concatenate([spells.start, spells.stop])
    order = np.lexsort((instants, owners))
    owners = owners[order]
    instants = instants[order]
    is_new = np.concatenate([[True], (owners[1:] != owners[:-1]) | (instants[1:] != instants[:-1])])
    # Number each person's distinct instants; piece i runs from instant i to the next.
    cut = np.empty(len(order), dtype=np.int64)
    cut[order] = np.cumsum(is_new) - 1
    owners = owners[is_new]
    instants = instants[is_new]
    piece, spell = _pieces(cut[: len(spells)], cut[len(spells) :])

    def over_pieces(pick: Callable[..., None], values: Array, initial: int) -> Integers:
        picked = np.full(len(instants), initial)
        pick(picked, piece, values.astype(np.int64)[spell])
        return picked

    by_rank = np.lexsort(priority[::-1])
    best = over_pieces(np.maximum.at, np.argsort(by_rank), -1)
    covered = np.flatnonzero(best >= 0)
    winners = spells.code[by_rank[best[covered]]]
    pieces = Runs(owners[covered], instants[covered], instants[covered + 1], winners)
    lowest = over_pieces(np.minimum.at, spells.code, 2**31)
    contested = over_pieces(np.maximum.at, spells.code, -1) != lowest
    return pieces, pieces[contested[covered]]


def _pieces(begins: Integers, ends: Integers) -> tuple[Integers, Integers]:
    """List each piece of each spell, and that spell."""
    sizes = ends - begins
    if sizes.sum() > _MOST_PIECES:
        raise SeqError(
            "Thousands of spells of one person overlap. Check that id= names the column that "
            "identifies people."
        )
    spell = np.repeat(np.arange(len(sizes)), sizes)
    return np.arange(len(spell)) + (ends - np.cumsum(sizes))[spell], spell
