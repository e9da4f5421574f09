"""How varied and how unsettled a sequence is."""

import polars as pl

from polars_seq.core.errors import SeqError, whole_number
from polars_seq.core.limits import check_grid
from polars_seq.core.typing import Array
from polars_seq.describe.expressions.batches import indicator
from polars_seq.describe.profile import Profile, States
from polars_seq.describe.timelines import Missing


def entropy(sequence: pl.Expr, *, normalize: bool = True, missing: Missing = "skip") -> pl.Expr:
    """Return the entropy of the time in each state: 0 for one state, 1 for all equally long.

    Without `normalize` it is in nats, and does not depend on the size of the alphabet.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.entropy().round(3)).row(0)[0]
    0.512
    """
    return indicator(sequence, lambda rows: rows.entropy(normalize=normalize), missing)


def transition_share(sequence: pl.Expr, *, missing: Missing = "skip") -> pl.Expr:
    """Return the changes of state as a share of the most that the length allows.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.transition_share().round(3)).row(0)[0]
    0.667
    """
    return indicator(sequence, lambda rows: rows.transition_share, missing)


def visited_share(sequence: pl.Expr, *, missing: Missing = "skip") -> pl.Expr:
    """Return the share of the alphabet that is visited.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.visited_share().round(3)).row(0)[0]
    0.667
    """
    return indicator(sequence, lambda rows: rows.visited_share, missing)


def recurrence(sequence: pl.Expr, *, missing: Missing = "skip") -> pl.Expr:
    """Return the mean number of spells in each visited state.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.recurrence()).row(0)[0]
    1.5
    """
    return indicator(sequence, lambda rows: rows.recurrence, missing)


def n_subsequences(sequence: pl.Expr, *, missing: Missing = "skip") -> pl.Expr:
    """Count the distinct subsequences of the succession of states, the empty one included.

    The count can double with each spell, so it is a float: exact up to 53 spells at least, and
    infinite where it passes 1e308, which takes over a thousand.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.n_subsequences()).row(0)[0]
    7.0
    """
    return indicator(sequence, lambda rows: rows.n_subsequences, missing)


def complexity(sequence: pl.Expr, *, missing: Missing = "skip") -> pl.Expr:
    """Return the complexity index: the geometric mean of `transition_share` and `entropy`.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.complexity().round(3)).row(0)[0]
    0.584
    """
    return indicator(sequence, lambda rows: rows.complexity, missing)


def volatility(sequence: pl.Expr, positive: States = None, *, missing: Missing = "skip") -> pl.Expr:
    """Return the mean of `transition_share` and the share of the other states that are visited.

    With `positive`, the sequence is first recoded to being in one of those states or not.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.volatility().round(3)).row(0)[0]
    0.583
    """
    return indicator(
        sequence,
        lambda rows: rows.volatility if positive is None else rows.volatility_between(positive),
        missing,
    )


def turbulence(
    sequence: pl.Expr,
    *,
    unvisited: bool = False,
    normalize: bool = False,
    periods: int | None = None,
    missing: Missing = "skip",
) -> pl.Expr:
    """Return Elzinga's turbulence, which grows with the subsequences and with even durations.

    Parameters
    ----------
    unvisited
        Count a duration of 0 for each state never visited, as Ritschard's revision does.
    normalize
        Scale from 0 to 1, where 1 is a sequence that cycles through the alphabet.
    periods
        That sequence's length. By default the longest of the rows in view (in ``group_by``, of the
        group), which needs the whole column at once.

    Examples
    --------
    >>> lives = pl.DataFrame({"seq": [list("AABA")]}, {"seq": pl.List(pl.Enum(list("ABC")))})
    >>> lives.select(pl.col("seq").seq.turbulence().round(3)).row(0)[0]
    2.807
    """
    if not normalize:
        if periods is not None:
            raise SeqError("periods only sets the scale of normalize=True. Pass both, or neither.")
        return indicator(sequence, lambda rows: rows.turbulence(unvisited=unvisited), missing)
    if periods is not None:
        check_grid(0, whole_number("periods", periods), "periods=")

    def normalized(rows: Profile) -> Array:
        return rows.normalized_turbulence(periods or rows.longest, unvisited=unvisited)

    return indicator(sequence, normalized, missing, by_row=periods is not None)
