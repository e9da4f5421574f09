"""Sequences from lists of text, as they come back from DuckDB, pandas or JSON."""

from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import col, column_names, schema_of
from polars_seq.core.typing import AnyFrame, Columns, Frame
from polars_seq.sequences.columns import (
    alphabet,
    period_labels,
    resolve_sequence,
    start_column,
    with_time_axis,
)
from polars_seq.sequences.states import States, find_states, spelling
from polars_seq.sequences.time.axis import Window, make_axis
from polars_seq.sequences.time.steps import step_of
from polars_seq.sequences.time.times import Times, read_texts

_TEXT = (pl.String, pl.Categorical, pl.Enum)


def from_lists(
    frame: Frame,
    columns: Columns | None = None,
    *,
    like: AnyFrame | None = None,
    states: States = None,
    null_values: Any = (),
    first: Any = None,
    every: float | str | None = None,
) -> Frame:
    """Turn lists of states into sequence columns, each in its place and with its time axis.

    Other libraries keep a sequence's states, but may lose their order, the unused ones, and all
    the periods but the one in ``{column}_start``. The axis is counted on from that one.

    Parameters
    ----------
    columns
        Columns of lists. By default, all the lists of text.
    like
        A frame with sequence columns of the same names, whose states and periods are taken.
    states, null_values
        As in `from_wide`.
    first
        The period in which every list starts, if the frame has no ``{column}_start``.
    every
        The length of a period, as in `from_long`. Whole numbers count by 1, and months by months.

    Examples
    --------
    >>> back = pl.DataFrame({"work": [["job", "sick"]], "work_start": "2023-12"})
    >>> back.seq.from_lists().seq.to_wide().rows(named=True)
    [{'2023-12': 'job', '2024-01': 'sick'}]
    """
    schema = schema_of(frame)
    if columns is None:
        lists = {name: dtype for name, dtype in schema.items() if _is_list(dtype)}
        names = [name for name, dtype in lists.items() if dtype.inner in _TEXT]  # type: ignore[attr-defined]
        if not names:
            raise SeqError(
                "The frame has no column of lists of text. Name a column of lists of codes, or "
                "use from_text() for sequences such as A-A-B."
            )
    else:
        names = column_names(frame, columns)
    if like is not None and not (states is None and every is None):
        raise SeqError("like= gives the states and the periods. Leave out states= and every=.")
    for name in names:
        if not _is_list(schema[name]):
            raise SeqError(
                f"Column {name!r} has type {schema[name]}, and holds no lists. For sequences such "
                "as A-A-B, use from_text()."
            )
        model = (
            None
            if like is None
            else like.select(with_time_axis(like, resolve_sequence(like, name)))
        )
        own = states if model is None else alphabet(schema_of(model)[name])
        frame = frame.with_columns(_as_states(frame, name, own, null_values))
        labels = None if model is None else period_labels(model, name)
        frame = frame.with_columns(_time_axis(frame, name, labels, first, every))
    return frame


def _is_list(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.List | pl.Array)


def _as_states(frame: AnyFrame, name: str, states: States, null_values: Any) -> pl.Expr:
    dtype: Any = schema_of(frame)[name]
    lists = col(name).cast(pl.List(pl.String if dtype.inner == pl.Categorical else dtype.inner))
    cells = frame.lazy().select(lists.list.unique().explode())
    coding = find_states(cells, [name], states, null_values)
    labels = pl.Series(coding.labels[name], dtype=coding.dtype)
    state = pl.element().replace_strict(
        coding.values[name], labels, default=None, return_dtype=coding.dtype
    )
    return lists.list.eval(state)


def _time_axis(
    frame: AnyFrame, name: str, labels: list[str] | None, first: Any, every: Any
) -> list[pl.Expr]:
    """Return the column of the time axis, unless it is sound or nothing tells it."""
    column = start_column(name)
    dtype = schema_of(frame).get(column)
    if dtype is not None and first is not None:
        raise SeqError(f"{column!r} already says when each list starts. Leave out first=.")
    if isinstance(dtype, pl.Enum) and labels is None and every is None:
        return []
    length = col(name).list.len()
    if dtype is None and first is None:
        if labels is None and every is None:
            return []
        if labels is None or frame.lazy().select((length != len(labels)).any()).collect().item():
            raise SeqError(f"Nothing says when {name!r} starts. Keep {column!r}, or pass first=.")
        first = next(iter(labels), None)
    start = pl.when(col(name).is_not_null()).then(
        pl.lit(spelling(first), pl.String) if dtype is None else col(column).cast(pl.String)
    )
    spans = frame.lazy().group_by(start=start).agg(length=length.max()).drop_nulls().collect()
    texts = [spelling(text) or "" for text in spans["start"]]
    lengths = spans["length"].to_list()
    if labels is None:
        labels, texts = _counted_on(texts, lengths, every, column) if texts else ([], [])
    for text, n_periods in zip(texts, lengths, strict=True):
        if text not in labels or labels.index(text) + n_periods > len(labels):
            raise SeqError(
                f"Lists in {name!r} cover {n_periods} periods from {text!r}, which those of like= "
                f"do not: {listing(labels, 4)}. Pass states= in its place."
            )
    axis = pl.Enum(labels)
    starts = pl.Series(texts, dtype=axis)
    return [
        start.replace_strict(spans["start"], starts, default=None, return_dtype=axis).alias(column)
    ]


def _counted_on(
    starts: list[str], lengths: list[int], every: Any, column: str
) -> tuple[list[str], list[str]]:
    """Return the periods that lists with these starts and lengths span, and each one's first."""
    try:
        scale, found = read_texts(starts, repr(column))
        instants = np.array(found)
        times = Times(scale, np.unique(instants), repr(column), {})
        step = step_of(every, times, spells=True)
    except SeqError as error:
        raise SeqError(f"{error} Or pass like=, the frame that the lists came from.") from error
    lasts = step.edge(np.maximum(np.array(lengths) - 1, 0), instants)
    axis = make_axis(times, step, Window(None, None), (instants, lasts))
    firsts = axis.locate(instants, np.zeros(1, np.int64))
    return axis.labels, [axis.labels[period] for period in firsts]
