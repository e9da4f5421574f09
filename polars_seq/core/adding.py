"""Adding result columns to a frame, so that none is replaced or goes stale in silence."""

from __future__ import annotations

import threading
from collections.abc import Iterable

import polars as pl

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import schema_of
from polars_seq.core.handles import handle_keys
from polars_seq.core.machine import after_fork
from polars_seq.core.typing import AnyFrame, Frame

# Frames carry no metadata, so what each result column was made from is kept by matrix key.
_parents: dict[str, dict[str, set[str]]] = {}
# Frames share matrices, so one frame's result may have the name of another's own column. These
# keys, names and types are the user's, until a result is next written as one of them.
_own: set[tuple[str, str, pl.DataType]] = set()
_lock = threading.Lock()


@after_fork
def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


def check_free(
    frame: AnyFrame, names: Iterable[str], *, overwrite: bool, naming: str = "name"
) -> None:
    """Refuse to replace columns unless asked. Call it before long work, to fail early."""
    schema = schema_of(frame)
    taken = []
    for name in names:
        if not isinstance(name, str) or not name:
            raise SeqError(f"A column's name must be non-empty text, not {name!r}.")
        if name in schema:
            taken.append(name)
    if taken and not overwrite:
        raise SeqError(
            f"The frame already has {listing(taken)}. Choose another {naming}, or pass "
            "overwrite=True to replace it and drop what was derived from it."
        )


def make_room(frame: Frame, names: Iterable[str], *, overwrite: bool) -> Frame:
    """Drop what was derived from the columns that `names` will replace."""
    names = list(names)
    check_free(frame, names, overwrite=overwrite)
    return frame.drop(pl.selectors.by_name(sorted(derived_from(frame, names) - set(names))))


def derived_from(frame: AnyFrame, names: Iterable[str]) -> set[str]:
    """Return the frame's columns that were computed from these, directly or not."""
    schema = schema_of(frame)
    stale = {name for name in names if name in schema}
    if not stale:
        return set()
    lineages = [
        {
            child: parents
            for child, parents in lineage(key).items()
            if child not in schema or (key, child, schema[child]) not in _own
        }
        for key in handle_keys(frame).values()
    ]
    derived: set[str] = set()
    while stale:
        stale = {
            child
            for parents_of in lineages
            for child, parents in parents_of.items()
            if child not in derived and stale.intersection(parents)
        }
        derived |= stale
    return derived & set(schema)


def add_columns(
    frame: Frame, results: Iterable[pl.Series], *, inputs: pl.DataFrame, overwrite: bool
) -> Frame:
    """Return the frame with result columns, which are in the row order of `inputs`.

    `inputs` holds the frame's columns that the results were computed from.
    """
    added: pl.DataFrame = pl.DataFrame(list(results))
    stale = derived_from(frame, added.columns) if overwrite else set()
    check_free(frame, added.columns, overwrite=overwrite)
    for key in handle_keys(added).values():
        _note_own_columns(frame, key, stale)
    for key in {*handle_keys(inputs).values(), *handle_keys(added).values()}:
        record_lineage(key, dict.fromkeys(added.columns, inputs.columns))
        _own.difference_update([(key, name, added.schema[name]) for name in added.columns])
    dropped = pl.selectors.by_name(sorted(stale - {*added.columns, *inputs.columns}))
    if isinstance(frame, pl.DataFrame):
        return frame.with_columns(added.get_columns()).drop(dropped)
    aligned = pl.struct(pl.selectors.by_name(inputs.columns)).map_batches(
        lambda seen: _aligned(added, inputs, seen.struct.unnest()).to_struct(),
        return_dtype=pl.Struct(added.schema),
    )
    return frame.with_columns(aligned.struct.unnest()).drop(dropped)


def _note_own_columns(frame: AnyFrame, key: str, stale: set[str]) -> None:
    """Remember the columns that a frame had before it got a matrix."""
    schema = schema_of(frame)
    names = schema.keys() - stale
    if names.isdisjoint(lineage(key)) or key not in handle_keys(frame).values():
        _own.update([(key, name, schema[name]) for name in names])


def _aligned(results: pl.DataFrame, inputs: pl.DataFrame, seen: pl.DataFrame) -> pl.DataFrame:
    """Match results to rows by their inputs: a lazy query may give another order on each run."""
    if seen.equals(inputs):
        return results

    def numbered(rows: pl.DataFrame) -> pl.DataFrame:
        keys = rows.select(key=pl.struct(pl.all()))
        return keys.with_columns(copy=pl.int_range(pl.len()).over("key"))

    positions = numbered(seen).join(
        numbered(inputs).with_row_index("position"),
        on=["key", "copy"],
        how="left",
        nulls_equal=True,
        maintain_order="left",
    )["position"]
    if positions.has_nulls():
        raise SeqError(
            f"The LazyFrame now gives other rows than {listing(results.columns)} was computed "
            "from: its source changed, or it samples without a seed. Call collect() first."
        )
    return results[positions]


def lineage(key: str) -> dict[str, list[str]]:
    """Return the columns computed with a matrix, each with the columns that it was made from."""
    with _lock:
        return {child: sorted(parents) for child, parents in _parents.get(key, {}).items()}


def record_lineage(key: str, parents_of: dict[str, list[str]]) -> None:
    """Remember which columns were computed from which, with a matrix."""
    with _lock:
        for child, parents in parents_of.items():
            _parents.setdefault(key, {}).setdefault(child, set()).update(parents)
