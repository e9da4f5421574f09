"""When and for how long chosen states occur, and successions of states."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import polars as pl

from polars_seq.core.arguments import as_list
from polars_seq.core.errors import SeqError
from polars_seq.core.frames import col
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Integers
from polars_seq.describe.expressions.batches import indicator
from polars_seq.describe.profile import Profile, State, States
from polars_seq.describe.timelines import Missing
from polars_seq.sequences.spells import Spells

Pattern: TypeAlias = State | Sequence[States]


def time_in(sequence: pl.Expr, states: States, *, missing: Missing = "skip") -> pl.Expr:
    """Count the periods in one state, or in any of several.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.time_in("A")).row(0)[0]
    3
    """
    return indicator(sequence, lambda rows: rows.time_in(states), missing, pl.Int64)


def share_in(sequence: pl.Expr, states: States, *, missing: Missing = "skip") -> pl.Expr:
    """Return the share of the periods that are in one state, or in any of several.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.share_in(["B", "C"])).row(0)[0]
    0.25
    """
    return indicator(sequence, lambda rows: rows.share_in(states), missing)


def spell_share(sequence: pl.Expr, states: States, *, missing: Missing = "skip") -> pl.Expr:
    """Return the share of the spells that are in one state, or in any of several.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.spell_share("B").round(3)).row(0)[0]
    0.333
    """
    return indicator(sequence, lambda rows: rows.spell_share(states), missing)


def first_occurrence(
    sequence: pl.Expr, states: States, *, start: str | pl.Expr | None = None
) -> pl.Expr:
    """Return the position, from 1, of the first period in one of the states; null if never.

    Missing cells keep their places. With `start`, the time axis's column (``"work_start"``), the
    result is the period's label instead, which can be compared between rows that start apart.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.first_occurrence("B")).row(0)[0]
    3
    """
    return _occurrence(sequence, states, start, last=False)


def last_occurrence(
    sequence: pl.Expr, states: States, *, start: str | pl.Expr | None = None
) -> pl.Expr:
    """Return the position of the last period in one of the states, like `first_occurrence`.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.last_occurrence("A")).row(0)[0]
    4
    """
    return _occurrence(sequence, states, start, last=True)


def contains(
    sequence: pl.Expr,
    pattern: Pattern,
    *,
    adjacent: bool = True,
    missing: Missing = "skip",
) -> pl.Expr:
    """Tell whether the spells pass through these states in this order, however long each lasts.

    Parameters
    ----------
    pattern
        One state, or a list of steps. A step is a state, or a list of states of which any will do.
    adjacent
        Whether each step must directly follow the last. If False, other spells may lie between.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.contains(["B", ["A", "C"]])).row(0)[0]
    True
    """
    return _matching(sequence, pattern, missing, adjacent=bool(adjacent))


def starts_with(sequence: pl.Expr, pattern: Pattern, *, missing: Missing = "skip") -> pl.Expr:
    """Tell whether the first spells follow a pattern, written as for `contains`.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.starts_with(["A", "B"])).row(0)[0]
    True
    """
    return _matching(sequence, pattern, missing, edge="first")


def ends_with(sequence: pl.Expr, pattern: Pattern, *, missing: Missing = "skip") -> pl.Expr:
    """Tell whether the last spells follow a pattern, written as for `contains`.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.ends_with("B")).row(0)[0]
    False
    """
    return _matching(sequence, pattern, missing, edge="last")


def _occurrence(
    sequence: pl.Expr, states: States, start: str | pl.Expr | None, *, last: bool
) -> pl.Expr:
    def position(rows: Profile) -> pl.Series:
        spells = rows.spells
        owners = spells.owners
        hits = np.flatnonzero(rows.among(states))
        edge = np.diff(owners[hits], prepend=-1, append=-1) != 0
        hits = hits[edge[1:] if last else edge[:-1]]
        result = np.full(len(rows.column), np.nan)
        result[owners[hits]] = spells.starts[hits] + (spells.durations[hits] if last else 1)
        return pl.Series(result, nan_to_null=True).cast(pl.Int64)

    positions = indicator(sequence, position, "state", pl.Int64)
    if start is None:
        return positions

    def label(first: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        if not isinstance(dtype, pl.Enum):
            raise SeqError(
                f"start has type {dtype}. Give the time axis's column, as in start='work_start'."
            )
        return (positions - 1 + first.to_physical()).cast(pl.UInt32).cat.to(dtype)

    return (start if isinstance(start, pl.Expr) else col(start)).pipe_with_dtype(label)


def _steps(rows: Profile, pattern: Pattern, adjacent: bool) -> Array:
    """Return a mask of the states for each step of a pattern."""
    if isinstance(pattern, set | frozenset):
        raise SeqError("A set has no order. Give a list of steps; [[a, b]] is one step, a or b.")
    steps = np.array([rows.chosen(step) for step in as_list(pattern) or [[]]])
    if adjacent and ((steps[1:] | steps[:-1]).sum(axis=1) == 1).any():
        raise SeqError(
            f"The pattern {pattern!r} can never match: its steps are spells, and a spell is never "
            "followed by one in the same state. Use longest_spell() to ask for a duration, or "
            "contains(adjacent=False) for a return."
        )
    return steps


def _matching(
    sequence: pl.Expr, pattern: Pattern, missing: str, *, adjacent: bool = True, edge: str = ""
) -> pl.Expr:
    """Look for a pattern in each row's spells or, at an `edge`, in as many as it has steps."""

    def found(rows: Profile) -> Array:
        steps = _steps(rows, pattern, adjacent)
        firsts = rows.spells.offsets[:-1]
        ends = rows.spells.offsets[1:]
        if edge == "first":
            ends = np.minimum(ends, firsts + len(steps))
        elif edge == "last":
            firsts = np.maximum(firsts, ends - len(steps))
        result = np.zeros(len(firsts), dtype=np.bool_)
        _matches(rows.spells, firsts, ends, steps, adjacent, result)
        return result

    return indicator(sequence, found, missing, pl.Boolean)


@kernel
def _matches(
    spells: Spells, firsts: Integers, ends: Integers, steps: Array, adjacent: bool, found: Array
) -> None:
    """Mark the ranges of spells that pass through `steps`, a mask of states for each step."""
    for row, end in enumerate(ends):
        spell = firsts[row]
        step = 0
        while step < len(steps) and spell < end:
            if steps[step, spells.states[spell]]:
                step += 1
            elif adjacent:  # Start again, one spell after the last start.
                spell -= step
                step = 0
            spell += 1
        found[row] = step == len(steps)
