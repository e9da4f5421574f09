"""The most frequent sequences."""

import numpy as np
import polars as pl

from polars_seq.core.errors import whole_number
from polars_seq.core.frames import read_columns
from polars_seq.core.jit import kernel
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import AnyFrame, Array, Columns, Floats, Integers
from polars_seq.describe.timelines import Timelines, load_timelines, with_groups
from polars_seq.sequences.columns import with_time_axis
from polars_seq.sequences.spells import Spells
from polars_seq.stats.cases import Cases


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
    polars.DataFrame
        ``rank``, the sequence column and its time axis, ``count, share``.

    Examples
    --------
    >>> wide = pl.DataFrame({"t1": ["school"] * 4, "t2": ["school", "job", "job", "job"]})
    >>> wide.seq.from_wide(["t1", "t2"]).seq.frequent_sequences().select("seq", "share").rows()
    [(['school', 'job'], 0.75), (['school', 'school'], 0.25)]
    """
    cases, timelines = load_timelines(frame, sequence, by, "state")
    ranking = rank_sequences(cases, timelines, top)
    sequences = read_columns(cases.table, with_time_axis(cases.table, timelines.name))
    columns = [ranking["rank"], *sequences[ranking["row"]], ranking["count"], ranking["share"]]
    return with_groups(cases, ranking["group"].to_numpy(), columns)


def rank_sequences(cases: Cases, timelines: Timelines, top: int | None) -> pl.DataFrame:
    """Return each group's `top` heaviest sequences: ``group, rank, count, share, row``."""
    n = len(cases.rows)
    top = n if top is None else whole_number("top", top)
    slots = np.full(1 << (2 * n).bit_length(), -1, dtype=np.int32)
    hashes = np.empty(n, dtype=np.uint64)
    counts = np.zeros(n)
    _count_distinct(
        timelines.spells, timelines.first_periods,
        cases.rows, cases.unit, cases.row_weights.values,
        slots, hashes, counts,
    )  # fmt: skip
    least = 0.0
    if len(cases) == 1 and top < n:  # Rank only those that may be kept.
        least = np.sort(counts)[-top]  # With so many ties, quicker than a partition.
    examples = np.flatnonzero(counts > least * (1 - SUM_TIE))
    groups = cases.unit[examples]
    shares = counts[examples] / cases.weight[groups]
    # Equal counts may differ in the last bits of their sums, which this rounding removes.
    rounded = np.round(shares / SUM_TIE)
    return (
        pl.DataFrame({"group": groups, "count": counts[examples], "share": shares})
        .with_columns(row=cases.rows[examples], rounded=rounded, hash=hashes[examples])
        .sort("group", "rounded", "hash", descending=[False, True, True])
        .with_columns(rank=pl.int_range(1, pl.len() + 1).over("group"))
        .filter(pl.col("rank") <= min(top, n))
    )


# Grouping in polars instead makes a whole `frequent_sequences` 1.3 times as slow or more on packed
# spells, and 5 times on the lists.
@kernel
def _count_distinct(
    spells: Spells,
    first_periods: Integers,
    rows: Integers,
    groups: Integers,
    weights: Floats,
    slots: Array,
    hashes: Array,
    counts: Floats,
) -> None:
    """Add each row's weight to the first row like it, found in a hash table with open slots."""
    multiplier = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio: Fibonacci hashing.
    half = np.uint64(32)
    mask = len(slots) - 1
    for i, row in enumerate(rows):
        first = spells.offsets[row]
        end = spells.offsets[row + 1]
        mixed = np.uint64(first_periods[row] + 1) * multiplier
        for spell in range(first, end):
            mixed = (
                mixed ^ np.uint64(spells.durations[spell] * 65536 + spells.states[spell])
            ) * multiplier
            mixed ^= mixed >> half
        hashes[i] = mixed
        slot = np.int64((mixed + np.uint64(groups[i])) * multiplier >> half) & mask
        while slots[slot] >= 0:
            other = slots[slot]
            shift = spells.offsets[rows[other]] - first
            same = hashes[other] == mixed and groups[other] == groups[i]
            same = same and first_periods[rows[other]] == first_periods[row]
            if same and spells.offsets[rows[other] + 1] == end + shift:
                for spell in range(first, end):
                    same &= spells.states[spell] == spells.states[spell + shift]
                    same &= spells.durations[spell] == spells.durations[spell + shift]
                if same:
                    break
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot] = i
        counts[slots[slot]] += weights[i]
