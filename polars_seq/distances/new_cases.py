"""Measuring new sequences against an existing matrix, with its own costs and parameters."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
import polars as pl

from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.typing import Array, Block, Integers
from polars_seq.distances.distance import first_period
from polars_seq.matrices.handles import Entry, Source
from polars_seq.matrices.matrix import Matrix
from polars_seq.matrices.tasks import run_tasks
from polars_seq.measures.recipes.joint import Joint
from polars_seq.measures.recipes.recipe import Recipe
from polars_seq.sequences.columns import start_column
from polars_seq.sequences.encoding import cells_of, distinct_rows, has_data

_TASK_SEQUENCES = 8192
NewColumn: TypeAlias = tuple[pl.Series, pl.Series | None]
"""New people's sequences, and their time axis if they have one."""


def distances_to_people(entry: Entry, rows: Integers, columns: Sequence[NewColumn]) -> Block:
    """Return the distances of new people (rows of the result) to some rows of a matrix.

    `columns` has one for each of the entry's sources. States are matched by label, and nothing is
    estimated again. A person without data gets NaN.
    """
    if len(columns) != len(entry.sources):
        raise SeqError(
            f"New sequences cannot be measured against a {entry.measure!r} distance: it was not "
            "computed from one sequence column. Add their rows, and compute it again."
        )
    present = np.logical_and.reduce([has_data(column) for column, _ in columns])
    mask = pl.Series(present)
    kept = [(c.filter(mask), None if s is None else s.filter(mask)) for c, s in columns]
    result = np.full((len(present), len(rows)), np.nan, dtype=np.float32)
    result[present] = _measured(
        entry.measure, entry.matrix.recipe, rows, iter(zip(entry.sources, kept, strict=True))
    )
    return result


def _measured(
    measure: str, recipe: Recipe, rows: Integers, new: Iterator[tuple[Source, NewColumn]]
) -> Block:
    """Measure new people against some rows, taking from `new` a column for each domain."""
    if recipe.is_joint:
        joint = Joint.of(recipe)
        if joint.design.how == "distances":
            domains = zip(joint.design.domains, joint.rows[rows].T, joint.design.scale, strict=True)
            parts = [
                factor * _measured(measure, domain, own, new) for domain, own, factor in domains
            ]
            return np.asarray(np.sum(parts, axis=0), dtype=np.float32)
        # A combined state is known only by the people who have it.
        known = np.arange(recipe.size) if joint.design.how == "states" else rows
        channels = []
        numbers = []
        for channel, own in zip(joint.design.channels, joint.rows[known].T, strict=True):
            source, (column, _) = next(new)
            extended, number = _with_new(channel, own, column, source)
            channels.append(extended)
            numbers.append(number)
        recipe, number = joint.extended(recipe, known, channels, np.column_stack(numbers))
        references = number[rows] if joint.design.how == "states" else number[: len(rows)]
        number = number[len(known) :]
    elif recipe.sequences is not None:
        source, (column, start) = next(new)
        if recipe.compares_periods:
            _check_periods(measure, recipe, source, column, start)
        recipe, number = _with_new(recipe, rows, column, source)
        references, number = np.split(number, [len(rows)])
    else:
        raise SeqError(
            f"New sequences cannot be measured against this {measure!r} distance: it was not "
            "computed from sequences alone. Add their rows, and compute it again."
        )
    distinct, position = np.unique(number, return_inverse=True)
    return to_references(Matrix(recipe), distinct, references)[position]


def _with_new(
    recipe: Recipe, rows: Integers, column: pl.Series, source: Source
) -> tuple[Recipe, Integers]:
    """Return the recipe on some of its rows and then a column's, and the row that each has."""
    assert recipe.sequences is not None
    new_codes, new_lengths = _matched(column, source)
    all_codes, all_lengths = recipe.sequences
    width = all_codes.shape[1]
    old_lengths = all_lengths[rows]
    old_codes = all_codes[rows][np.arange(width) < old_lengths[:, None]]
    number, codes, lengths = distinct_rows(
        np.concatenate([old_codes.astype(new_codes.dtype), new_codes]),
        np.concatenate([old_lengths, new_lengths]),
    )
    # The width sets the fixed-point scale: keeping it gives a known sequence its known distances.
    spare = max(0, width - codes.shape[1])
    codes = np.pad(codes.astype(np.uint16, copy=False), ((0, 0), (0, spare)))
    return recipe.with_sequences(codes, lengths), number


def to_references(matrix: Matrix, rows: Integers, references: Integers) -> Block:
    """Return some rows by others, in tasks that split whichever are more."""
    if len(references) > len(rows):
        return to_references(matrix, references, rows).T
    if matrix.values is None:
        _ = matrix.engine  # Built once, before the threads share it.
    memory = settings().memory_limit // (64 * settings().threads * max(len(references), 1))
    height = max(1, min(_TASK_SEQUENCES, memory))
    bands = np.split(rows, range(height, len(rows), height))
    tasks = [partial(matrix.block, band, references) for band in bands]
    return np.concatenate(run_tasks(tasks, "Distances"))


def _matched(column: pl.Series, source: Source) -> tuple[Array, Integers]:
    """Return a column's flat codes in the source's alphabet, and its lengths."""
    cells = cells_of(column.list.drop_nulls() if source.drops_missing else column)
    labels = (*cells.states, None)
    place = {state: code for code, state in enumerate(source.states)}
    stranger = len(place)
    table = [place.get(label, stranger) for label in labels]
    codes = np.array(table, dtype=np.uint8 if stranger < 255 else np.uint16)[cells.codes]
    unknown = [labels[code] for code in np.unique(cells.codes[codes == stranger]).tolist()]
    if unknown == [None]:
        raise SeqError(
            f"The sequences in {column.name!r} have missing states, but those that the distance "
            "was computed from had none, so no cost is known for them. Fill them, or compute the "
            "distance again with missing='drop', or on all the rows with missing='state'."
        )
    if unknown:
        raise SeqError(
            f"The sequences in {column.name!r} have the states {listing(unknown)}, but the "
            f"distance knows only {listing(source.states, 20)}. Correct or recode them, or "
            "compute the distance again on all the rows."
        )
    return codes, cells.lengths


def _check_periods(
    measure: str, recipe: Recipe, source: Source, column: pl.Series, start: pl.Series | None
) -> None:
    table = column.to_frame()
    if start is not None:
        table = table.with_columns(start.alias(start_column(column.name)))
    new = first_period(table, column.name, measure, drops_missing=source.drops_missing)
    old = recipe.first_period
    if None not in (new, old) and new != old:
        raise SeqError(
            f"{measure!r} compares the same periods, but the new sequences start in {new!r} "
            f"and the measured ones in {old!r}. Cut them with window(), or drop "
            f"{start_column(column.name)!r} to align them by their starts."
        )
