"""Which of a saved table's columns are results, as its record in the manifest says."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from polars_seq.core.frames import read_columns
from polars_seq.core.handles import handle_keys
from polars_seq.core.lineage import Origin
from polars_seq.study.manifest import Record


def read_origins(record: Record, table: pl.DataFrame) -> list[Origin]:
    """Return the origins of a table's results."""
    if "origins" not in record:
        return list(_from_lineage(record["lineage"], table))
    origins = [
        Origin(tuple(each["results"]), each["anchor"], tuple(each["inputs"]), each["kind"])
        for each in record["origins"]
    ]
    return [each for each in origins if {each.anchor, *each.results} <= set(table.columns)]


def _from_lineage(lineage: Record, table: pl.DataFrame) -> Iterator[Origin]:
    """Read the lineage that release 0.1 saved.

    It lists every name that the saving process ever gave a result, so a user's column may be among
    them. A true result stands after its inputs, and equal inputs have equal results.
    """
    place = {name: number for number, name in enumerate(table.columns)}
    for anchor, key in handle_keys(table).items():
        for name, parents in lineage.get(key, {}).items():
            inputs = [parent for parent in parents if parent in place and parent != name]
            if name not in place or anchor not in inputs:
                continue
            if place[name] < max(place[parent] for parent in inputs):
                continue
            n_inputs = read_columns(table, inputs).n_unique()
            if read_columns(table, [*inputs, name]).n_unique() == n_inputs:
                inputs.remove(anchor)
                yield Origin((name,), anchor, tuple(inputs), "clusters")
            elif table[name].dtype.is_integer() and name == "order":  # Ranks differ among equals.
                yield Origin((name,), anchor, ())
