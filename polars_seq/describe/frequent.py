"""The most frequent sequences."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_seq.core.errors import whole_number
from polars_seq.core.jit import kernel
from polars_seq.core.typing import AnyFrame, Array, Columns, Floats, Integers
from polars_seq.describe.sample import Sample, load_sample
from polars_seq.sequences.columns import with_time_axis


def frequent_sequences(
    frame: AnyFrame,
    sequence: str | None = None,
    *,
    by: Columns | None = None,
    top: int | None = 10,
) -> pl.DataFrame:
    """Return the commonest sequences, each with its weighted count and its share of the people.

    Sequences are the same if they start in the same period and agree in every cell, missing ones
    included. The order among equal counts is arbitrary, but the same for any order of the rows.

    Parameters
    ----------
    sequence, by
        As in `state_distribution`.
    top
        How many to return from each group; None returns all the distinct sequences.

    Returns
    -------
    ``rank``, the sequence column and its time axis, ``count, share``.

    Examples
    --------
    >>> wide = pl.DataFrame({"t1": ["school"] * 4, "t2": ["school", "job", "job", "job"]})
    >>> wide.seq.from_wide(["t1", "t2"]).seq.frequent_sequences().select("seq", "share").rows()
    [(['school', 'job'], 0.75), (['school', 'school'], 0.25)]
    """
    sample = load_sample(frame, sequence, by, "state")
    ranking = rank_sequences(sample, top)
    names = with_time_axis(sample.table, sample.sequence)
    columns = [
        pl.Series("rank", ranking.ranks),
        *(sample.table.get_column(name).gather(sample.rows[ranking.examples]) for name in names),
        pl.Series("count", ranking.counts),
        pl.Series("share", ranking.shares),
    ]
    return sample.with_keys(sample.groups[ranking.examples], columns)


@dataclass(frozen=True)
class Ranking:
    """Each group's commonest sequences, in order. `examples` index the sample's rows."""

    examples: Integers
    ranks: Integers
    counts: Floats
    shares: Floats


def rank_sequences(sample: Sample, top: int | None) -> Ranking:
    """Count the distinct sequences, and keep the `top` heaviest of each group."""
    spells, n = sample.spells, len(sample.rows)
    top = n if top is None else whole_number("top", top)
    slots = np.full(1 << (2 * n).bit_length(), -1, dtype=np.int32)
    hashes, counts = np.empty(n, dtype=np.uint64), np.zeros(n)
    _count_distinct(
        spells.states, spells.durations, spells.offsets,
        sample.rows, sample.starts, sample.groups, sample.weights.values,
        slots, hashes, counts,
    )  # fmt: skip
    least = 0.0
    if sample.n_groups == 1 and top < n:  # Rank only those that may be kept.
        least = np.sort(counts)[-top]  # With so many ties, quicker than a partition.
    examples = np.flatnonzero(counts > least * (1 - 1e-9))
    counts, groups = counts[examples], sample.groups[examples]
    shares = counts / sample.group_totals(sample.weights.values)[groups]
    # Rounding joins the ties that differ in the last bits of their sums.
    distinct = pl.DataFrame({"group": groups, "rounded": shares.round(13)}).with_columns(
        hash=hashes[examples], example=examples, count=counts, share=shares
    )
    kept = (
        distinct.sort("group", "rounded", "hash", descending=[False, True, True])
        .with_columns(rank=pl.int_range(1, pl.len() + 1).over("group"))
        .filter(pl.col("rank") <= min(top, n))
    )
    return Ranking(*(kept[name].to_numpy() for name in ("example", "rank", "count", "share")))


@kernel
def _count_distinct(
    states: Array,
    durations: Array,
    offsets: Integers,
    rows: Integers,
    first_periods: Integers,
    groups: Integers,
    weights: Floats,
    slots: Array,
    hashes: Array,
    counts: Floats,
) -> None:
    """Add each row's weight to the first row like it, found in a hash table with open slots."""
    multiplier, half, mask = np.uint64(0x9E3779B97F4A7C15), np.uint64(32), len(slots) - 1
    for i in range(len(rows)):
        first, end = offsets[rows[i]], offsets[rows[i] + 1]
        mixed = np.uint64(first_periods[i] + 1) * multiplier
        for spell in range(first, end):
            mixed = (mixed ^ np.uint64(durations[spell] * 65536 + states[spell])) * multiplier
            mixed ^= mixed >> half
        hashes[i] = mixed
        slot = np.int64((mixed + np.uint64(groups[i])) * multiplier >> half) & mask
        while slots[slot] >= 0:
            other = slots[slot]
            shift = offsets[rows[other]] - first
            same = hashes[other] == mixed and groups[other] == groups[i]
            same = same and first_periods[other] == first_periods[i]
            if same and offsets[rows[other] + 1] == end + shift:
                for spell in range(first, end):
                    same &= states[spell] == states[spell + shift]
                    same &= durations[spell] == durations[spell + shift]
                if same:
                    break
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot] = i
        counts[slots[slot]] += weights[i]
