"""Lengths, spells and durations."""

import numpy as np
import polars as pl

from polars_seq.core.typing import Array
from polars_seq.describe.expressions.batches import check_arguments, indicator
from polars_seq.describe.profile import Profile, States
from polars_seq.describe.timelines import Missing
from polars_seq.sequences.reshape.grids import labelled, split_at


def length(sequence: pl.Expr) -> pl.Expr:
    """Count the periods, missing ones included.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.length()).row(0)[0]
    4
    """
    return indicator(sequence, lambda rows: rows.length, "state", pl.Int64)


def n_observed(sequence: pl.Expr) -> pl.Expr:
    """Count the periods whose state is not missing.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.n_observed()).row(0)[0]
    4
    """
    return indicator(sequence, lambda rows: rows.length, "skip", pl.Int64)


def n_spells(sequence: pl.Expr, states: States = None, *, missing: Missing = "skip") -> pl.Expr:
    """Count the spells; with `states`, only those in these states (``[None]`` for missing).

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.n_spells("A")).row(0)[0]
    2
    """
    if states is None:
        return indicator(sequence, lambda rows: rows.n_spells, missing, pl.Int64)
    return indicator(
        sequence, lambda rows: rows.total(rows.among(states)).astype(np.int64), missing, pl.Int64
    )


def n_transitions(sequence: pl.Expr, *, missing: Missing = "skip") -> pl.Expr:
    """Count the changes of state.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.n_transitions()).row(0)[0]
    2
    """
    return indicator(sequence, lambda rows: rows.n_transitions, missing, pl.Int64)


def n_visited(sequence: pl.Expr, *, missing: Missing = "skip") -> pl.Expr:
    """Count the different states.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.n_visited()).row(0)[0]
    2
    """
    return indicator(sequence, lambda rows: rows.n_visited, missing, pl.Int64)


def mean_duration(
    sequence: pl.Expr, *, unvisited: bool = False, missing: Missing = "skip"
) -> pl.Expr:
    """Return the spells' mean duration. `unvisited` adds a 0 for each state never visited.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.mean_duration().round(3)).row(0)[0]
    1.333
    """
    return indicator(sequence, lambda rows: rows.mean_duration(unvisited=unvisited), missing)


def duration_sd(
    sequence: pl.Expr, *, unvisited: bool = False, missing: Missing = "skip"
) -> pl.Expr:
    """Return the standard deviation of the spells' durations, with their number as divisor.

    `unvisited` adds a duration of 0 for each state never visited.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.duration_sd().round(3)).row(0)[0]
    0.471
    """
    return indicator(
        sequence, lambda rows: np.sqrt(rows.duration_variance(unvisited=unvisited)), missing
    )


def longest_spell(
    sequence: pl.Expr, states: States = None, *, missing: Missing = "skip"
) -> pl.Expr:
    """Return the longest spell's duration; with `states`, that in one of them, or else 0.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.longest_spell("B")).row(0)[0]
    1
    """

    def longest(rows: Profile) -> Array:
        counted = rows.spells.durations * (1 if states is None else rows.among(states))
        result = np.zeros(len(rows.column), dtype=np.int64)
        np.maximum.at(result, rows.spells.owners, counted.astype(np.int64))
        return result

    return indicator(sequence, longest, missing, pl.Int64)


def durations(sequence: pl.Expr, *, missing: Missing = "skip") -> pl.Expr:
    """Return the spells' durations, as a list.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.durations()).row(0)[0]
    [2, 1, 1]
    """
    return indicator(sequence, _durations, missing, pl.List(pl.Int64))


def spell_states(sequence: pl.Expr, *, missing: Missing = "skip") -> pl.Expr:
    """Return the succession of states without their durations, itself a sequence column.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.spell_states()).row(0)[0]
    ['A', 'B', 'A']
    """
    check_arguments(sequence, missing)
    return sequence.pipe_with_dtype(
        lambda column, dtype: indicator(column, _spell_states, missing, dtype)
    )


def spells(sequence: pl.Expr, *, missing: Missing = "skip") -> pl.Expr:
    """Return the spells, as a list of ``state, start, duration``; `start` counts from 1.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.spells().list.last()).row(0)[0]
    {'state': 'A', 'start': 4, 'duration': 1}
    """
    check_arguments(sequence, missing)
    return sequence.pipe_with_dtype(
        lambda column, dtype: indicator(column, _spells, missing, _spells_type(dtype))
    )


def _spells_type(dtype: pl.DataType) -> pl.DataType:
    state = dtype.inner if isinstance(dtype, pl.List) else dtype
    return pl.List(pl.Struct({"state": state, "start": pl.Int64, "duration": pl.Int64}))


def _durations(rows: Profile) -> pl.Series:
    return split_at(pl.Series(rows.spells.durations, dtype=pl.Int64), rows.spells.offsets)


def _spell_states(rows: Profile) -> pl.Series:
    return split_at(labelled(rows.spells.states, pl.Enum(rows.alphabet)), rows.spells.offsets)


def _spells(rows: Profile) -> pl.Series:
    found = rows.spells
    fields = {
        "state": labelled(found.states, pl.Enum(rows.alphabet)),
        "start": found.starts.astype(np.int64) + 1,
        "duration": found.durations.astype(np.int64),
    }
    return split_at(pl.DataFrame(fields).to_struct(), found.offsets)
