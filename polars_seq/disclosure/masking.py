"""Frames in which no small cell is left, because its people's values are recoded.

Whatever is then counted by these groups, or over several of them, is a sum of cells that may be
shown. So a chart, its table and their totals cannot be set against each other.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError
from polars_seq.core.frames import read_columns
from polars_seq.core.groups import distinct_tuples, groups_of, members_of
from polars_seq.core.typing import AnyFrame, Array, Floats, Integers
from polars_seq.disclosure.cells import HIDDEN, MERGED, hidden_cells, min_cell, rounded_down
from polars_seq.sequences.columns import alphabet, time_axis, with_time_axis
from polars_seq.sequences.encoding import cells_of, code_type, has_data
from polars_seq.sequences.weights import WEIGHT_COLUMNS, Weights, read_weights, weight_columns

_COUNT = WEIGHT_COLUMNS["frequency"]
_ROWS_AT_ONCE = 100_000
_ODD = np.uint64(0x9E3779B97F4A7C15)


def people_shown(
    frame: AnyFrame, sequences: Sequence[str], by: Sequence[str], also: Sequence[str] = ()
) -> pl.DataFrame:
    """Return the rows that have weight and every sequence, with the small groups merged."""
    axes = [name for sequence in sequences for name in with_time_axis(frame, sequence)]
    table = read_columns(frame, [*axes, *by, *also, *weight_columns(frame)])
    counts = [read_weights(table).values > 0, *(has_data(table[name]) for name in sequences)]
    table = table.filter(np.logical_and.reduce(counts))
    people = read_weights(table).people
    if people.sum() < min_cell():
        raise SeqError(
            f"Fewer than min_cell={min_cell()} people have data, so nothing can be shown. Use "
            "more of them."
        )
    group = group_numbers(table, by)
    is_merged = hidden_cells(np.bincount(group, people))[group]
    return table.with_columns(recoded(table[name], is_merged, MERGED) for name in by)


def group_numbers(table: pl.DataFrame, by: Sequence[str]) -> Integers:
    """Number the combinations of some columns' values from 0. A null is a value."""
    keys = [groups_of(table.get_column(name)).nulls_last() for name in by]
    return distinct_tuples(keys)[0] if keys else np.zeros(table.height, dtype=np.int64)


def recoded(column: pl.Series, rows: Array, label: str) -> pl.Series:
    """Give some rows a label, in an Enum that does not list the values that only they had."""
    if not rows.any():
        return column
    kept = groups_of(column.filter(~rows)).levels.cast(pl.String)
    text = column.cast(pl.String).set(pl.Series(rows), label)
    return text.cast(pl.Enum([*dict.fromkeys([*kept, label])]))


def hide_small_values(table: pl.DataFrame, name: str, by: Sequence[str]) -> pl.Series:
    """Return a column of categories with each group's small cells hidden, nulls among them."""
    group = group_numbers(table, by)
    value = group_numbers(table, [name])
    cell, examples = distinct_tuples([group, value])
    people = np.bincount(cell, read_weights(table).people)
    # The cells are in the order of their groups. Only those that occur are made, as ids are many.
    lines = np.split(people, np.flatnonzero(np.diff(group[examples])) + 1)
    is_hidden = np.concatenate([hidden_cells(line) for line in lines])[cell]
    return recoded(table.get_column(name), is_hidden, HIDDEN)


def hide_small_states(
    table: pl.DataFrame, sequences: Sequence[str], by: Sequence[str]
) -> pl.DataFrame:
    """Return `each_masked` domain in one table."""
    first, *others = (masked for _, masked in each_masked(table, sequences, by))
    for name, masked in zip(sequences[1:], others, strict=True):
        first = first.with_columns(read_columns(masked, with_time_axis(masked, name)))
    return first


def each_masked(
    table: pl.DataFrame, sequences: Sequence[str], by: Sequence[str]
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield each domain's name, and `people_shown` with that domain's cells rounded down.

    Having no state is a cell like any other, so every row comes back over the whole time axis.
    Those with frequency weights come back in several parts.
    """
    weights = read_weights(table)
    are_fractions = weights.kind == "frequency" and (table[_COUNT] % 1 != 0).any()
    if weights.kind == "frequency":
        table = _with_single_people(table, 2 * min_cell() * weights.copies)
        weights = read_weights(table)
    group = group_numbers(table, by)
    for name in sequences:
        labels = (*alphabet(table.schema[name]), None)
        grid = _by_period(table, name)
        counts = _counts(grid, len(labels), group, weights.people)
        shown = rounded_down(counts)
        if are_fractions:  # Hiding rows of part of a person may take a little too much.
            shown[shown == min_cell()] = 0
        _hide_lightest(grid, group, weights, (counts - shown).round(6) * (shown > 0))
        masked = _masked(grid, group, labels, counts, shown)
        del grid
        starts = [
            pl.lit(table[start].dtype.categories[0], table.schema[start]).alias(start)  # type: ignore[attr-defined]
            for start in with_time_axis(table, name)[1:]
        ]
        yield name, table.with_columns(masked.alias(name), *starts)


def _with_single_people(table: pl.DataFrame, most: int) -> pl.DataFrame:
    """Split enough people off from each frequency weight to round a cell with."""
    n_single = np.minimum(table[_COUNT].to_numpy(), most).astype(np.int64)
    singles = table[np.repeat(np.arange(table.height), n_single)]
    others = table.with_columns((table[_COUNT] - n_single).cast(table.schema[_COUNT]))
    one = pl.lit(1, table.schema[_COUNT]).alias(_COUNT)
    return pl.concat([singles.with_columns(one), others.filter(pl.col(_COUNT) > 0)])


def _hide_lightest(grid: Array, group: Integers, weights: Weights, taken: Floats) -> None:
    """Give so many people of each cell the code after the missing state's."""
    if not taken.any():
        return
    # Among equal weights a hash of the sequence decides, never the order of the rows.
    hashes = np.zeros(len(group), dtype=np.uint64)
    for codes in grid:
        hashes = (hashes + codes) * _ODD
    order = np.lexsort((hashes, weights.values))
    people = weights.people
    members = [order[places] for places in members_of(group[order], taken.shape[1])]
    for period, number in np.argwhere(taken.any(axis=2)):
        rows = members[number]
        codes = grid[period, rows]
        for code in np.flatnonzero(taken[period, number]):
            in_cell = rows[codes == code]
            n_rows = np.searchsorted(people[in_cell].cumsum(), taken[period, number, code] - 1e-6)
            grid[period, in_cell[: n_rows + 1]] = taken.shape[2]


def _by_period(table: pl.DataFrame, sequence: str) -> Array:
    """Return codes as periods by rows. Outside its sequence, a row has the missing state."""
    axis = time_axis(table, sequence)
    n_states = len(alphabet(table.schema[sequence]))
    periods = np.arange(len(axis.labels))
    grid = np.full((len(periods), table.height), n_states, dtype=code_type(n_states))
    for first in range(0, table.height, _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        cells = cells_of(table.get_column(sequence)[rows])
        starts = axis.starts[rows, None]
        is_inside = (periods >= starts) & (periods < starts + cells.lengths[:, None])
        grid.T[rows][is_inside] = cells.codes
    return grid


def _counts(grid: Array, n_codes: int, group: Integers, people: Floats) -> Floats:
    """Count people as periods by groups by codes."""
    n_groups = int(group.max()) + 1
    offset = group * n_codes
    lines = [np.bincount(offset + codes, people, n_groups * n_codes) for codes in grid]
    return np.reshape(lines, (len(grid), n_groups, n_codes)).astype(np.float64)


def _masked(
    grid: Array, group: Integers, labels: tuple[str | None, ...], counts: Floats, shown: Floats
) -> pl.Series:
    """Rebuild the sequence column. A state that is never shown leaves its alphabet too."""
    codes_shown = np.flatnonzero(shown.any(axis=(0, 1)))
    kept = [label for code, label in enumerate(labels) if code in codes_shown and label is not None]
    is_hiding = (counts - shown).round(6).any()
    states = pl.Enum([*dict.fromkeys([*kept, HIDDEN])] if is_hiding else kept)
    values = pl.Series([*labels, HIDDEN], dtype=pl.String).cast(states, strict=False)
    hidden = np.pad(shown == 0, [(0, 0), (0, 0), (0, 1)], constant_values=True)
    new_code = np.where(hidden, len(labels), np.arange(len(labels) + 1)).astype(np.uint32)
    periods = np.arange(len(grid))
    parts = []
    for first in range(0, len(group), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        codes = new_code[periods, group[rows, None], grid.T[rows]]
        parts.append(values.gather(codes.ravel()).reshape(codes.shape).arr.to_list())
    return pl.concat(parts, rechunk=True)
