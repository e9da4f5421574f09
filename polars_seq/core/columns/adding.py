"""Adding result columns to a frame, so that none is replaced or goes stale in silence."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import polars as pl

from polars_seq.core.columns.handles import handle_keys
from polars_seq.core.columns.lineage import Kind, Origin, Step, derived_from
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import col, read_columns, schema_of, without
from polars_seq.core.typing import AnyFrame, Frame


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
    return without(frame, derived_from(frame, names) - set(names))


def add_columns(
    frame: Frame,
    results: Iterable[pl.Series],
    *,
    inputs: pl.DataFrame,
    overwrite: bool,
    kind: Kind = "together",
) -> Frame:
    """Return the frame with result columns, which are in the row order of `inputs`.

    `inputs` holds the frame's columns that the results were computed from, first the distance or
    the sequence. What was derived from a replaced column, or written with it, is dropped.
    """
    added: pl.DataFrame = pl.DataFrame(list(results))
    check_free(frame, added.columns, overwrite=overwrite)
    stale = derived_from(frame, added.columns, siblings=True) - set(added.columns)
    # A distance's entry itself knows the sequences and weights that it was computed from.
    if inputs.height and (handle_keys(inputs) or not handle_keys(added)):
        anchor, *others = inputs.columns
        remaining = tuple(name for name in others if name not in stale and name not in added)
        step = Step(Origin(tuple(added.columns), anchor, remaining, kind))
        added = step.note(inputs[anchor], added)
        added = added.hstack(step.carried_by(inputs[anchor], schema_of(frame).keys() - stale))
    return without(with_results(frame, added, inputs), stale)


def with_results(frame: Frame, added: pl.DataFrame, inputs: pl.DataFrame) -> Frame:
    """Put columns, which are in the row order of `inputs`, beside their rows in the frame."""
    if isinstance(frame, pl.DataFrame):
        return frame.with_columns(added.get_columns())
    aligned = partial(_aligned, added, inputs)
    return with_computed(frame, inputs.columns, aligned, added.schema, by_row=False)


def with_computed(
    frame: Frame,
    inputs: Sequence[str],
    compute: Callable[[pl.DataFrame], pl.DataFrame],
    schema: pl.Schema,
    *,
    by_row: bool = True,
) -> Frame:
    """Add the columns that `compute` makes from `inputs`. A LazyFrame streams them, if `by_row`."""
    if isinstance(frame, pl.DataFrame):
        return frame.with_columns(compute(read_columns(frame, inputs)).get_columns())
    results = pl.struct(pl.selectors.by_name(inputs)).map_batches(
        lambda batch: compute(batch.struct.unnest()).to_struct(),
        return_dtype=pl.Struct(schema),
        is_elementwise=by_row,
    )
    # The struct is stored under a result's name first, or each field would compute it again.
    holder = schema.names()[0]
    return frame.with_columns(results.alias(holder)).with_columns(col(holder).struct.unnest())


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
