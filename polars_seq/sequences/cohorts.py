"""Putting the people of several frames below one another."""

from collections.abc import Mapping, Sequence
from typing import Literal

import polars as pl

from polars_seq.core.arguments import as_list
from polars_seq.core.errors import SeqError, check_choice, listing
from polars_seq.core.frames import col, schema_of
from polars_seq.core.limits import check_states
from polars_seq.core.typing import AnyFrame, Frame
from polars_seq.sequences.columns import (
    alphabet,
    period_labels,
    resolve_sequence,
    sequence_columns,
    start_column,
    with_time_axis,
)
from polars_seq.sequences.states import loose_spelling
from polars_seq.sequences.weights import weight_columns


def stack_cohorts(
    frame: Frame,
    others: AnyFrame | Sequence[AnyFrame],
    *,
    labels: Sequence[str] | None = None,
    name: str = "cohort",
    align: Literal["periods", "position"] = "periods",
) -> Frame:
    """Add the rows of other frames, whose states and periods may differ.

    States are matched by label, and those that the first frame lacks follow its own. A column
    that a frame lacks is null for its people. Compute distances afterwards.

    Parameters
    ----------
    others
        A frame or a list of them, with the same sequence columns as the first.
    labels, name
        A label for each frame, the first included, and the new column that holds them.
    align
        ``"periods"`` matches periods by label, so the time axes must overlap. ``"position"``
        matches each axis's first period, second and so on, and keeps the longest one's labels.

    Examples
    --------
    >>> old = pl.DataFrame({"text": ["farm-farm"]}).seq.from_text("text")
    >>> young = pl.DataFrame({"text": ["school-job"]}).seq.from_text("text")
    >>> old.seq.stack_cohorts(young, labels=["old", "young"]).select("seq", "cohort").rows()
    [(['farm', 'farm'], 'old'), (['school', 'job'], 'young')]
    """
    check_choice("align", align, ("periods", "position"))
    given = [frame, *(others if isinstance(others, Sequence) else [others])]
    names = list(dict.fromkeys(name for each in given for name in sequence_columns(each)))
    frames = [each.lazy() for each in given]
    if len({tuple(weight_columns(each)) for each in frames}) > 1:
        raise SeqError("The frames are not weighted alike. Call weighted() on all, or on none.")
    for sequence in names or [resolve_sequence(frame, None)]:
        alphabets = [alphabet(schema_of(each)[resolve_sequence(each, sequence)]) for each in frames]
        dtype = pl.List(pl.Enum(_all_states(alphabets, sequence)))
        starts = _shared_axis(frames, sequence, align)
        frames = [
            each.with_columns(col(sequence).cast(dtype), start)
            for each, start in zip(frames, starts, strict=True)
        ]
    shared = _shared_types([schema_of(each) for each in frames])
    frames = [
        each.with_columns(col(key).cast(shared[key]) for key in schema_of(each) if key in shared)
        for each in frames
    ]
    if labels is not None:
        frames = _with_labels(frames, [str(label) for label in as_list(labels)], name)
    elif name != "cohort":
        raise SeqError("name= is for the column of labels=. Give those too, or leave it out.")
    stacked = pl.concat(frames, how="diagonal_relaxed")
    try:
        stacked.collect_schema()
    except pl.exceptions.PolarsError as error:
        reason = str(error).splitlines()[0]
        raise SeqError(
            f"A column's types differ between the frames. Cast it. ({reason})"
        ) from error
    return stacked if isinstance(frame, pl.LazyFrame) else stacked.collect()


def _all_states(alphabets: list[tuple[str, ...]], sequence: str) -> list[str]:
    states = list(dict.fromkeys(state for each in alphabets for state in each))
    check_states(len(states), repr(sequence))
    spelt: dict[str, str] = {}
    for state in states:
        other = spelt.setdefault(loose_spelling(state), state)
        if not any({state, other} <= set(each) for each in alphabets):
            raise SeqError(
                f"{sequence!r} has the state {other!r} in one frame, and {state!r} in another. "
                "Spell them alike, or clearly apart, with recode()."
            )
    return states


def _shared_axis(frames: list[pl.LazyFrame], sequence: str, align: str) -> list[pl.Expr]:
    """Return each frame's starts, on an axis that holds the periods of them all."""
    axes = [period_labels(each, sequence) for each in frames]
    periods = max(axes, key=len) if align == "position" else _merged(axes, sequence)
    column = start_column(sequence)
    starts = []
    for frame, axis in zip(frames, axes, strict=True):
        offset = periods.index(axis[0]) if axis and align == "periods" else 0
        own: pl.Expr = pl.when(col(sequence).is_not_null()).then(0)
        if len(with_time_axis(frame, sequence)) > 1:
            own = col(column).to_physical()
        starts.append((own.cast(pl.UInt32) + offset).cat.to(pl.Enum(periods)).alias(column))
    return starts


def _merged(axes: list[list[str]], sequence: str) -> list[str]:
    """Join axes that overlap. Between two that do not, nothing tells how many periods lie."""
    periods, *waiting = axes
    while waiting:
        axis = next((each for each in waiting if set(each) & set(periods)), waiting[0])
        waiting.remove(axis)
        early, late = (periods, axis) if not axis or axis[0] in periods else (axis, periods)
        begin = early.index(late[0]) if late and late[0] in early else len(early)
        common = early[begin : begin + len(late)]
        merged = early + late[len(common) :]
        if late and (not common or common != late[: len(common)] or len(set(merged)) < len(merged)):
            raise SeqError(
                f"The frames have other periods in {sequence!r}: {listing(periods, 3)} against "
                f"{listing(axis, 3)}. Make them with the same step and window or, if their "
                "positions correspond (a later cohort at the same ages), pass align='position'."
            )
        periods = merged
    return periods


def _shared_types(schemas: list[pl.Schema]) -> Mapping[str, pl.Enum]:
    """Return an Enum with all the levels, for each column that is an Enum wherever it occurs."""
    shared = {}
    for name in {name for schema in schemas for name in schema}:
        dtypes = [schema[name] for schema in schemas if name in schema]
        enums = [dtype for dtype in dtypes if isinstance(dtype, pl.Enum)]
        if len(enums) == len(dtypes):
            levels = pl.concat([each.categories for each in enums])
            shared[name] = pl.Enum(levels.unique(maintain_order=True))
    return shared


def _with_labels(frames: list[pl.LazyFrame], labels: list[str], name: str) -> list[pl.LazyFrame]:
    if len(labels) != len(frames) or len(set(labels)) < len(labels):
        raise SeqError(f"labels needs {len(frames)} different labels, not {listing(labels)}.")
    if any(name in schema_of(each) for each in frames):
        raise SeqError(f"The frames already have {name!r}. Choose another name.")
    return [
        each.with_columns(pl.lit(label, pl.Enum(labels)).alias(name))
        for each, label in zip(frames, labels, strict=True)
    ]
