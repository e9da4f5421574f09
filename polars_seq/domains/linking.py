"""Putting domains that came in separate files into one frame, person by person."""

from __future__ import annotations

from typing import Literal

import polars as pl

from polars_seq.core.errors import SeqError, check_choice, counted, listing, warn
from polars_seq.core.frames import require_columns
from polars_seq.core.typing import AnyFrame, Frame


def join_domains(
    frame: Frame,
    other: AnyFrame,
    *,
    on: str = "id",
    unmatched: Literal["error", "drop", "keep"] = "error",
) -> Frame:
    """Add another frame's columns by person, refusing what a plain join would let pass.

    Each id must occur once in each frame, and a column that both have must agree. Rows keep the
    first frame's order. A LazyFrame is collected.

    Parameters
    ----------
    unmatched
        What to do with people who are in only one frame. ``"drop"`` leaves them out and counts
        them in a warning; ``"keep"`` gives them nulls for the other's columns.

    Examples
    --------
    >>> work = pl.DataFrame({"id": [1, 2], "t1": ["a", "b"]}).seq.from_wide("t1", name="work")
    >>> home = pl.DataFrame({"id": [2, 1], "t1": ["x", "y"]}).seq.from_wide("t1", name="home")
    >>> work.seq.join_domains(home).select("id", "work", "home").rows()
    [(1, ['a'], ['y']), (2, ['b'], ['x'])]
    """
    check_choice("unmatched", unmatched, ("error", "drop", "keep"))
    require_columns(frame, [on])
    require_columns(other, [on])
    if isinstance(frame, pl.LazyFrame):
        return join_domains(frame.collect(), other, on=on, unmatched=unmatched).lazy()
    second = other.lazy().collect()
    ids = _checked_ids(frame.get_column(on), "first"), _checked_ids(second.get_column(on), "second")
    keys = _comparable(*ids)
    if keys is None:
        raise SeqError(
            f"{on!r} has type {ids[0].dtype} in the first frame and {ids[1].dtype} in the second. "
            "Cast one to the other's type."
        )
    left, right = (
        key.to_frame("id").with_row_index(side) for key, side in zip(keys, "lr", strict=True)
    )
    pairs = left.join(right, on="id", how="full", coalesce=True, maintain_order="left_right")
    both = pairs.drop_nulls()
    if both.height < pairs.height and unmatched != "keep":
        alone = [pairs.filter(pl.col(absent).is_null())["id"] for absent in "rl"]
        found = "; ".join(
            f"{listing(own, 5)} only in the {side}"
            for own, side in zip(alone, ("first", "second"), strict=True)
            if len(own)
        )
        people = counted(pairs.height - both.height, "person", "people")
        if unmatched == "error":
            raise SeqError(
                f"The frames differ by {people} in {on!r}: {found}. Correct the ids, or pass "
                "unmatched='drop' to leave those people out, or 'keep' to give them nulls."
            )
        warn(f"Left out {people} without both domains: {found}.")
        pairs = both
    shared = [name for name in second.columns if name in frame.columns and name != on]
    if differing := [name for name in shared if not _agree(frame[name], second[name], both)]:
        raise SeqError(
            f"Both frames have {listing(differing)}, with different values. Give each domain its "
            "own name, as in from_wide(name=...), and rename or drop other such columns."
        )
    columns = {column.name: column.gather(pairs["l"]) for column in frame}
    for column in second:
        added = column.gather(pairs["r"])
        if column.name in columns and pairs["l"].has_nulls():
            values = _comparable(columns[column.name], added) or (added, added)
            merged = pl.DataFrame({"own": values[0], "added": values[1]})
            columns[column.name] = merged.select(pl.coalesce("own", "added")).to_series()
        columns.setdefault(column.name, added)
    return pl.DataFrame(columns)


def _checked_ids(ids: pl.Series, side: str) -> pl.Series:
    if ids.has_nulls() or ids.is_duplicated().any():
        bad = ids.filter(ids.is_duplicated() | ids.is_null()).unique(maintain_order=True)
        raise SeqError(
            f"{ids.name!r} is missing or repeated in the {side} frame ({listing(bad, 5)}), so its "
            "rows cannot be matched to people. Give each person one row and an id."
        )
    return ids


def _comparable(first: pl.Series, second: pl.Series) -> tuple[pl.Series, pl.Series] | None:
    """Return two columns in one type, if both hold numbers or both hold text."""
    if first.dtype == second.dtype:
        return first, second
    if all(column.dtype.is_integer() for column in (first, second)):
        return first.cast(pl.Int64), second.cast(pl.Int64)
    if all(column.dtype.is_numeric() for column in (first, second)):
        return first.cast(pl.Float64), second.cast(pl.Float64)
    if all(column.dtype in (pl.String, pl.Categorical, pl.Enum) for column in (first, second)):
        return first.cast(pl.String), second.cast(pl.String)
    return None


def _agree(first: pl.Series, second: pl.Series, pairs: pl.DataFrame) -> bool:
    values = _comparable(first.gather(pairs["l"]), second.gather(pairs["r"]))
    return values is not None and values[0].equals(values[1])
