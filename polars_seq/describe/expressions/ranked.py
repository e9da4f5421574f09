"""Indicators for states that are better or worse. An `order` lists them all, best first."""

from collections.abc import Sequence

import polars as pl

from polars_seq.core.errors import SeqError
from polars_seq.core.frames import col
from polars_seq.describe.expressions.batches import check_arguments, indicator
from polars_seq.describe.profile import Profile, State, States
from polars_seq.describe.timelines import Missing
from polars_seq.sequences.weights import WEIGHT_COLUMNS, read_weights


def integration(sequence: pl.Expr, positive: States, *, missing: Missing = "skip") -> pl.Expr:
    """Return the share of time in the `positive` states, each period weighted by its position.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.integration("A")).row(0)[0]
    0.7
    """
    return indicator(sequence, lambda rows: rows.late_mean(rows.among(positive)), missing)


def badness(sequence: pl.Expr, order: Sequence[State], *, missing: Missing = "skip") -> pl.Expr:
    """Return how bad the states are, from 0 to 1, each period weighted by its position.

    `order` lists every state, from the best (0) to the worst (1).

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.badness(list("ABC"))).row(0)[0]
    0.15
    """
    return indicator(sequence, lambda rows: rows.badness(order), missing)


def degradation(sequence: pl.Expr, order: Sequence[State], *, missing: Missing = "skip") -> pl.Expr:
    """Return the moves down `order` less the moves up, weighted by the spells that they lead to.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.degradation(list("ABC"))).row(0)[0]
    -0.05
    """
    return indicator(sequence, lambda rows: rows.degradation(order), missing)


def insecurity(sequence: pl.Expr, order: Sequence[State], *, missing: Missing = "skip") -> pl.Expr:
    """Return `complexity` plus `degradation` plus the first spell's badness times its share.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.insecurity(list("ABC")).round(3)).row(0)[0]
    0.534
    """
    return indicator(sequence, lambda rows: rows.insecurity(order), missing)


def precarity(
    sequence: pl.Expr,
    order: Sequence[State],
    *,
    weights: str | pl.Expr | None = None,
    missing: Missing = "skip",
) -> pl.Expr:
    """Return the precarity index: a bad start, and complexity raised by moves down `order`.

    Rare moves count most. Their rates come from all the rows in view (in ``group_by``, from the
    group), so this needs the whole column at once. An expression cannot see the frame's weights:
    name their column in `weights`, or use `polars_seq.indicators`, which finds it.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.precarity(list("ABC")).round(3)).row(0)[0]
    0.467
    """
    if weights is None:
        return indicator(sequence, lambda rows: rows.precarity(order, None), missing, by_row=False)
    check_arguments(sequence, missing)

    def compute(columns: Sequence[pl.Series]) -> pl.Series:
        rows = Profile(columns[0], missing)
        table = columns[1].to_frame(WEIGHT_COLUMNS["frequency"])
        if table.height != len(rows.column):
            raise SeqError("weights must be a column, with a value for each sequence.")
        return rows.result(rows.precarity(order, read_weights(table).values))

    weight = weights if isinstance(weights, pl.Expr) else col(weights)
    return pl.map_batches([sequence, weight], compute, pl.Float64)
