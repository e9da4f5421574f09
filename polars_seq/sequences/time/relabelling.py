"""Giving a sequence column's periods the scale and the title that readers know."""

import math

import polars as pl

from polars_seq.core.errors import SeqError, listing, real_number
from polars_seq.core.frames import col, column_names, schema_of
from polars_seq.core.typing import Columns, Frame
from polars_seq.sequences.columns import (
    period_labels,
    periods_or_positions,
    resolve_sequence,
    sequence_columns,
    start_column,
    title_columns,
)

_LARGEST = 1e8


def time_axis(
    frame: Frame,
    sequence: Columns | None = None,
    *,
    start: float | None = None,
    per_unit: float | None = None,
    title: str | None = None,
) -> Frame:
    """Relabel the periods, such as 264 months as ages 18 to 40, for every chart and table.

    A period is labelled by the time at which it begins: ``18``, ``18.08``, ``18.17`` and so on.
    The labels are kept in ``<sequence>_start``, and the title in ``<sequence>_time_title``.
    States, distances and clusters stay as they are.

    Parameters
    ----------
    sequence
        The sequence columns. By default all, which must then have the same periods.
    start
        The time at which the first period begins. Periods numbered from 1 begin at 0, and other
        numbered periods keep their zero, so that month -12 becomes year -1.
    per_unit
        How many periods make a unit of time; by default 1. Without this and `start`, the labels
        stay.
    title
        The title of the time axis in charts, such as ``"Age"``.

    Examples
    --------
    >>> lives = pl.DataFrame({"text": ["A-A-B-B"]}).seq.from_text("text")
    >>> aged = lives.seq.time_axis(start=18, per_unit=2, title="Age")
    >>> aged.seq.modal_states()["period"].to_list()
    ['18', '18.5', '19', '19.5']
    """
    if start is None and per_unit is None and title is None:
        raise SeqError("time_axis() needs start=, per_unit= or title=.")
    if title is not None and not isinstance(title, str):
        raise SeqError(f"title must be text, not {title!r}.")
    named = sequence_columns(frame) if sequence is None else column_names(frame, sequence)
    names = [resolve_sequence(frame, name) for name in named] or [resolve_sequence(frame, None)]
    columns = []
    if start is not None or per_unit is not None:
        labels_of = period_labels if start is None else periods_or_positions
        periods = {name: labels_of(frame, name) for name in names}
        if len(set(map(tuple, periods.values()))) > 1:
            raise SeqError(
                f"{listing(names)} have different periods, so one start cannot hold for all. Call "
                f"time_axis() for each, as in time_axis({names[0]!r}, ...)."
            )
        axis = pl.Enum(_labels(periods[names[0]], start, per_unit))
        columns += [_starts(frame, name, periods[name], axis) for name in names]
    columns += [column for name in names for column in title_columns(name, title)]
    schema = schema_of(frame)
    for name in (column.meta.output_name() for column in columns):
        if name in schema and not isinstance(schema[name], pl.Enum):
            raise SeqError(f"The time axis needs the name {name!r}. Rename that column first.")
    return frame.with_columns(columns)


def _labels(old: list[str], start: float | None, per_unit: float | None) -> list[str]:
    per_unit = real_number(
        "per_unit", 1 if per_unit is None else per_unit, minimum=1e-6, maximum=1e6
    )
    if start is None:
        start = _periods_from_zero(old) / per_unit
    start = real_number("start", start, minimum=-_LARGEST, maximum=_LARGEST)
    decimals = max(math.ceil(math.log10(5 * per_unit)), 2)  # Rounding is a tenth of a period.
    times = (round(start + period / per_unit, decimals) + 0.0 for period in range(len(old)))
    return [f"{time:.{decimals}f}".rstrip("0").removesuffix(".") for time in times]


def _periods_from_zero(labels: list[str]) -> int:
    first = int(labels[0]) if labels and labels[0].removeprefix("-").isdecimal() else 0
    if labels != [str(first + period) for period in range(len(labels))] or first > 1:
        raise SeqError(
            f"The periods {listing(labels, 3)} do not tell at what time the first begins. Give "
            "start= too."
        )
    return min(first, 0)


def _starts(frame: Frame, sequence: str, old: list[str], axis: pl.Enum) -> pl.Expr:
    name = start_column(sequence)
    if name in schema_of(frame):
        return col(name).replace_strict(old, axis.categories, default=None, return_dtype=axis)
    first = pl.lit(axis.categories.first(), axis)
    return pl.when(col(sequence).is_not_null()).then(first).alias(name)
