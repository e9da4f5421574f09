"""Matching the frames of several life domains by id."""

from collections.abc import Sequence
from typing import Literal

import polars as pl

from polars_seq.core.errors import SeqError, check_choice, listing, warn
from polars_seq.core.frames import read_columns, schema_of, without
from polars_seq.core.typing import AnyFrame, Frame
from polars_seq.sequences.columns import is_sequence, sequence_columns
from polars_seq.sequences.ids import checked_ids, comparable
from polars_seq.sequences.reshape.long_table import role_columns
from polars_seq.sequences.weights import WEIGHT_COLUMNS


def join_domains(
    frame: Frame,
    others: AnyFrame | Sequence[AnyFrame],
    *,
    id: str = "id",
    how: Literal["exact", "inner"] = "exact",
) -> Frame:
    """Add the columns of other domains' frames, matching people by id and never by position.

    Rows keep the first frame's order. A column that several frames have is kept once if they
    agree. If not, a warning says so, and the later one gets its domain's name as a suffix.

    Parameters
    ----------
    others
        A frame or a list of them, each with its sequence column under a name of its own.
    id
        The column that identifies people, once each, in every frame.
    how
        ``"exact"`` refuses ids that are not in every frame. ``"inner"`` drops those people.

    Examples
    --------
    >>> work = pl.DataFrame({"id": [1, 2], "t": ["a-b", "b-b"]}).seq.from_text("t", name="work")
    >>> home = pl.DataFrame({"id": [2, 1], "t": ["y-y", "x-y"]}).seq.from_text("t", name="home")
    >>> work.seq.join_domains(home).select("id", "work", "home").rows()
    [(1, ['a', 'b'], ['x', 'y']), (2, ['b', 'b'], ['y', 'y'])]
    """
    check_choice("how", how, ("exact", "inner"))
    (id,) = role_columns(frame, id=id)
    frames = others if isinstance(others, Sequence) else [others]
    for number, other in enumerate(frames, start=2):
        (other_id,) = role_columns(other, id=id)
        frame = _joined(frame, other.lazy().rename({other_id: id}), id, how, number)
    return frame


def _joined(frame: Frame, other: pl.LazyFrame, id: str, how: str, number: int) -> Frame:
    ours: pl.Schema = schema_of(frame)
    theirs: pl.Schema = schema_of(other)
    shared: list[str] = [name for name in theirs if name in ours and name != id]
    if twice := [name for name in shared if is_sequence(ours[name]) or is_sequence(theirs[name])]:
        raise SeqError(
            f"Two frames have a sequence column called {listing(twice)}. Give each domain its "
            "own name, with name= when making the sequences or with rename()."
        )
    titles = _title(frame, 1), _title(other, number)
    left = read_columns(frame, [id, *shared])
    right = read_columns(other, [id, *shared])
    key = comparable(id, ours[id], theirs[id])
    keys = [checked_ids(*each, key, id) for each in zip((left, right), titles, strict=True)]
    numbered = keys[1].to_frame("id").with_row_index("row")
    matches = keys[0].to_frame("id").join(numbered, "id", "left", maintain_order="left")["row"]
    if how == "exact" and (matches.has_nulls() or left.height != right.height):
        raise SeqError(
            f"The frames hold different people. {_only(keys[0], keys[1], titles[0])}"
            f"{_only(keys[1], keys[0], titles[1])}Correct the ids, or pass how='inner' to keep "
            "only those who are in every frame."
        )
    left = left.filter(matches.is_not_null())
    right = right[matches.drop_nulls()]
    differing = [name for name in shared if not _agree(left[name], right[name])]
    suffix = next(iter(sequence_columns(other)), str(number))
    new_names: dict[str, str] = {name: f"{name}_{suffix}" for name in differing}
    clashes = [
        old
        for old, new in new_names.items()
        if new in {*ours, *theirs} or old in WEIGHT_COLUMNS.values()
    ]
    if clashes:
        raise SeqError(
            f"{listing(clashes)} differs between {titles[0]} and {titles[1]}. Drop it from one."
        )
    if differing:
        warn(
            f"{listing(differing)} differs between {titles[0]} and {titles[1]} for the same "
            f"people. The second version is kept as {listing(new_names.values())}."
        )
    added = without(other, [name for name in shared if name not in differing]).rename(new_names)
    if isinstance(frame, pl.DataFrame):  # A join would copy the sequences of both sides.
        rows = matches.drop_nulls()
        columns = [column.gather(rows) for column in added.collect() if column.name != id]
        return frame.filter(matches.is_not_null()).hstack(columns)
    # Without the id's own column, the key needs a name that neither frame has.
    spare = "_" * (1 + max(map(len, [*ours, *theirs, *new_names.values()])))
    added = without(added.with_columns(key.alias(spare)), [id])
    keyed = frame.with_columns(key.alias(spare))
    return keyed.join(added, on=spare, maintain_order="left").drop(spare)


def _title(frame: AnyFrame, number: int) -> str:
    return listing(sequence_columns(frame)) or f"frame {number}"


def _only(ids: pl.Series, others: pl.Series, title: str) -> str:
    alone = ids.filter(~ids.is_in(others.implode()))
    return f"Only in {title}: {listing(alone)} ({len(alone):,} in all). " if len(alone) else ""


def _agree(one: pl.Series, other: pl.Series) -> bool:
    if one.dtype != other.dtype and (one.dtype.is_nested() or other.dtype.is_nested()):
        return False
    form = comparable(one.name, one.dtype, other.dtype)
    return one.to_frame().select(form).equals(other.to_frame().select(form))
