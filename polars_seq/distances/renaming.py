"""Renaming columns, so that time axes, distances and results still know their sequences."""

from collections.abc import Mapping

import polars as pl

from polars_seq.core.columns.adding import check_free, with_results
from polars_seq.core.columns.handles import handle_keys
from polars_seq.core.columns.lineage import certain_origins, remember
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import read_columns, require_columns, schema_of
from polars_seq.core.registry import registry
from polars_seq.core.typing import Frame
from polars_seq.matrices.handles import lookup
from polars_seq.sequences.columns import (
    is_sequence,
    resolve_sequence,
    start_column,
    time_title,
    title_column,
    with_time_axis,
)


def rename(frame: Frame, mapping: Mapping[str, str] | str) -> Frame:
    """Rename columns, taking along each sequence column's time axis, distances and results.

    Parameters
    ----------
    mapping
        From old name to new, or just the new name of the only sequence column.

    Examples
    --------
    >>> pl.DataFrame({"text": ["A-B"]}).seq.from_text("text").seq.rename("work").columns
    ['work', 'work_start']
    """
    names: dict[str, str] = (
        dict(mapping) if isinstance(mapping, Mapping) else {resolve_sequence(frame, None): mapping}
    )
    require_columns(frame, names)
    schema: pl.Schema = schema_of(frame)
    reserved: list[str] = []
    for old, new in list(names.items()):
        if time_title(frame, old) is not None:
            names[title_column(old)] = title_column(new)
        if len(with_time_axis(frame, old)) > 1 and is_sequence(schema[old]):
            names[start_column(old)] = start_column(new)
        elif is_sequence(schema[old]):
            reserved.append(start_column(new))  # It would pass for this column's time axis.
    check_free(pl.DataFrame(), names.values(), overwrite=False)
    after = [*(names.get(name, name) for name in schema), *reserved]
    if taken := [name for name in dict.fromkeys(after) if after.count(name) > 1]:
        raise SeqError(f"The name {listing(taken)} would be taken twice. Choose another.")
    known = [origin.renamed(names) for origin in certain_origins(frame)]
    renamed = _with_new_sources(frame.rename(names), names)
    return remember(renamed, known)


def _with_new_sources(frame: Frame, names: Mapping[str, str]) -> Frame:
    """Give new handles to the distances whose sequences were renamed: a handle names its source."""
    for distance, key in handle_keys(frame).items():
        entry = registry.entries.get(key)
        if entry is not None and (renamed := entry.renamed(names)).key != key:
            old = read_columns(frame, [distance])
            _, rows = lookup(old.to_series())
            frame = with_results(frame, renamed.handles(distance, rows).to_frame(), old)
    return frame
