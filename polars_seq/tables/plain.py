"""Any frame as a table, row for row."""

from collections.abc import Iterable
from itertools import groupby

import polars as pl

from polars_seq.patterns.spelling import label_of
from polars_seq.plots.parts.labels import Labels
from polars_seq.sequences.columns import is_sequence
from polars_seq.tables.grid import (
    UNDEFINED,
    Grid,
    Heading,
    Row,
    decimals_for,
    number,
    people,
)

_DECIMALS = 3
_COUNTS = ("n", "n_missing", "count", "weight")


def plain_grid(table: pl.DataFrame, labels: Labels, digits: int | None) -> Grid:
    columns = [_texts(column, labels, digits) for column in table]
    return Grid(
        headings=[[Heading(labels.of(name)) for name in table.columns]],
        rows=[Row(cells) for cells in zip(*columns, strict=True)],
        alignment="".join("r" if dtype.is_numeric() else "l" for dtype in table.dtypes),
    )


def spells_text(states: Iterable[str | None]) -> str:
    """Spell a sequence as its spells: ``school 12 → job 24``."""
    runs = groupby(states)
    return " → ".join(f"{'*' if state is None else state} {len(list(run))}" for state, run in runs)


def _texts(column: pl.Series, labels: Labels, digits: int | None) -> list[str]:
    if column.dtype.is_float():
        return _numbers(column, digits)
    return [
        UNDEFINED if value is None else _text(value, column, labels) for value in column.to_list()
    ]


def _text(value: object, column: pl.Series, labels: Labels) -> str:
    if isinstance(value, bool):
        return labels.of_level(column.name, "yes" if value else "no")
    if not isinstance(value, list):
        return labels.of_level(column.name, value)
    if is_sequence(column.dtype):
        return spells_text(None if state is None else labels.of(state) for state in value)
    if column.name == "pattern" and column.dtype == pl.List(pl.List(pl.String)):
        return label_of([[labels.of(event) for event in events] for events in value])
    return ", ".join(map(labels.of, value))


def _numbers(column: pl.Series, digits: int | None) -> list[str]:
    values = column.to_list()
    if "p_value" in column.name or column.name in ("p_adjusted", "p_unadjusted"):
        return [_p_value(value) for value in values]
    if (column.drop_nans() % 1 == 0).all():
        return [people(value) if column.name in _COUNTS else number(value, 0) for value in values]
    if digits is None:
        digits = 1 if column.name in _COUNTS else decimals_for(values, _DECIMALS, significant=2)
    return [number(value, digits, thousands=column.name in _COUNTS) for value in values]


def _p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value, _DECIMALS)
