"""Sequences from a column for each period."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import polars as pl

from polars_seq.core.adding import make_room
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import col, column_names
from polars_seq.core.groups import natural_key
from polars_seq.core.limits import check_states
from polars_seq.core.typing import Columns, Frame
from polars_seq.sequences.columns import start_column


def from_wide(
    frame: Frame,
    columns: Columns,
    *,
    name: str = "seq",
    states: Sequence[Any] | Mapping[Any, str] | None = None,
    leading: Literal["keep", "drop"] = "keep",
    trailing: Literal["keep", "drop"] = "keep",
    overwrite: bool = False,
) -> Frame:
    """Replace a column for each period by one sequence column and its time axis."""
    periods = column_names(frame, columns)
    frame = make_room(frame, [name, start_column(name)], overwrite=overwrite)
    cells = [col(period).cast(pl.String) for period in periods]
    found = frame.lazy().select(pl.concat([cell.unique() for cell in cells]).unique().drop_nulls())
    seen = sorted(found.collect().to_series(), key=natural_key)
    check_states(len(seen), "the period columns")
    labels = seen if states is None else [str(state) for state in states]
    if unknown := [state for state in seen if state not in labels]:
        raise SeqError(f"States {listing(unknown)} are not in states=. Add them.")
    whole = pl.concat_arr([cell.cast(pl.Enum(labels)) for cell in cells]).arr.to_list()
    observed = whole.list.eval(pl.element().is_not_null().arg_true())
    first = observed.list.first() if leading == "drop" else observed.list.first() * 0
    end = observed.list.last() + 1 if trailing == "drop" else pl.lit(len(periods))
    return frame.with_columns(
        pl.when(first.is_not_null())
        .then(whole.list.slice(first.fill_null(0), (end - first).fill_null(0)))
        .alias(name),
        first.cat.to(pl.Enum(periods)).alias(start_column(name)),
    ).drop(periods)
