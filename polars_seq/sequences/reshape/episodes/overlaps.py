"""Settling which spell counts where several of one person overlap."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import numpy as np

from polars_seq.core.arguments import as_list
from polars_seq.core.errors import SeqError, check_choice, listing
from polars_seq.core.typing import Array, Integers
from polars_seq.sequences.reshape.grids import Runs
from polars_seq.sequences.states import spelling

Overlap: TypeAlias = Literal["error", "later_start", "earlier_start", "last_row"] | Sequence[Any]
OVERLAP_RULES = ("error", "later_start", "earlier_start", "last_row")
Precedence: TypeAlias = Callable[[Runs, Integers], list[Array]]
"""Gives spells, with their places in the table, sort keys by which the greatest wins."""
_MOST_PIECES = 50_000_000


def ranks_of(parameter: str, listed: Any, states: list[str]) -> Integers:
    """Return each code's place in a list of states. The others, and missing, share the last."""
    labels = [spelling(state) for state in as_list(listed)]
    if not labels or isinstance(listed, set) or not set(labels) <= set(states):
        rules = f"be one of {listing(OVERLAP_RULES)}, or " if parameter == "overlap" else ""
        raise SeqError(
            f"{parameter} must {rules}list states among {listing(states, 20)}, in order. It has "
            f"{listing(labels) or 'nothing'}. A state that nobody has must be in states= too."
        )
    places = [labels.index(state) if state in labels else len(labels) for state in states]
    return np.array([*places, len(labels)])


def precedence_of(overlap: Overlap, states: list[str]) -> Precedence:
    """Read the argument ``overlap``."""

    def by_start(spells: Runs, sign: int) -> list[Array]:
        return [sign * spells.start, -spells.stop, -spells.code.astype(np.int64)]

    if isinstance(overlap, str):
        check_choice("overlap", overlap, OVERLAP_RULES)
        if overlap == "last_row":
            return lambda spells, rows: [rows]
        return lambda spells, rows: by_start(spells, -1 if overlap == "earlier_start" else 1)
    rank = ranks_of("overlap", overlap, states)
    return lambda spells, rows: [-rank[spells.code], *by_start(spells, 1)]


def without_overlaps(
    spells: Runs, rows: Integers, precedence: Precedence, missing: int
) -> tuple[Runs, Runs]:
    """Return spells that are free of overlaps, and the stretches for which states competed.

    A spell whose state is `missing` gives way to any other.
    """
    # Spells come by person, then start, so any overlap shows between two neighbours.
    collides = (spells.person[1:] == spells.person[:-1]) & (spells.start[1:] < spells.stop[:-1])
    if not collides.any():
        return spells, spells[:0]
    overlaps = np.isin(spells.person, spells.person[1:][collides])
    rivals = spells[overlaps]
    keys = [rivals.code != missing, *precedence(rivals, rows[overlaps])]
    pieces, contested = _flattened(rivals, keys, missing)
    spells = Runs.joined([spells[~overlaps], _merged(pieces)])
    return spells[np.argsort(spells.person, kind="stable")], contested


def _merged(runs: Runs) -> Runs:
    """Join neighbouring pieces in one state, so that a spell counts once."""
    continues = (runs.person[1:] == runs.person[:-1]) & (runs.code[1:] == runs.code[:-1])
    continues &= runs.start[1:] == runs.stop[:-1]
    heads = runs[np.concatenate([[True], ~continues])]
    return replace(heads, stop=runs.stop[np.append(~continues, True)])


def _flattened(spells: Runs, priority: list[Array], missing: int) -> tuple[Runs, Runs]:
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
    begins, ends = np.split(cut, 2)
    sizes = ends - begins
    if sizes.sum() > _MOST_PIECES:
        raise SeqError(
            "Thousands of spells of one person overlap. Check that id= names the column that "
            "identifies people."
        )
    # Each piece of each spell, and that spell.
    spell = np.repeat(np.arange(len(sizes)), sizes)
    piece = np.arange(len(spell)) + (ends - np.cumsum(sizes))[spell]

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
    known = np.where(spells.code == missing, -1, spells.code.astype(np.int64))
    contested = over_pieces(np.maximum.at, known, -1) > lowest
    return pieces, pieces[contested[covered]]
