"""The edits that turn one person's sequence into another's at the least cost."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.arguments import as_list
from polars_seq.core.errors import SeqError, counted
from polars_seq.core.frames import read_columns, schema_of
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import AnyFrame, Floats
from polars_seq.matrices.handles import checked_lookup, resolve_distance, source_column
from polars_seq.sequences.columns import sequence_columns, time_axis, with_time_axis
from polars_seq.sequences.weights import weight_columns

OPERATIONS = pl.Enum(["match", "substitute", "delete", "insert"])
_MAX_CELLS = 100_000_000


def alignment(
    frame: AnyFrame, pair: Sequence[Any], *, id: str = "id", distance: str | None = None
) -> pl.DataFrame:
    """List the edits behind the optimal matching distance between two people.

    Returns a row for each ``step``: its ``operation`` (match, substitute, delete from the first, or
    insert from the second); ``first_period, first_state, second_period, second_state``, where a
    null period is a gap; its ``cost``; and the running ``total``, which ends at the distance before
    any `norm`. Of equally cheap alignments, this one pairs periods up as early as it can.

    Parameters
    ----------
    pair
        Two values of the column `id`.
    distance
        A column from `om` or ``distance("lcs")``, whose costs are used.

    Examples
    --------
    >>> lives = pl.DataFrame({"id": [1, 2], "t1": ["a", "b"], "t2": ["b", "c"]})
    >>> lives = lives.seq.from_wide(["t1", "t2"]).seq.om(costs=1.5)
    >>> lives.seq.alignment([1, 2]).select("operation", "total").rows()
    [('delete', 1.0), ('match', 1.0), ('insert', 2.0)]
    """
    distance = resolve_distance(frame, distance)
    table = _two_rows(frame, as_list(pair), id, distance)
    entry, rows = checked_lookup(table, distance)
    recipe = entry.matrix.recipe.unnormalised
    if recipe.edit_costs is None or recipe.sequences is None or len(entry.sources) != 1:
        raise SeqError(
            f"{distance!r} is a distance by {entry.measure!r}, and alignments are those of om() or "
            "distance('lcs') in one domain. Pass such a column as distance=."
        )
    (source,) = entry.sources
    sequence = source_column(table, source, rows, distance)
    if sequence is None:
        raise SeqError(f"The frame no longer has the sequences of {distance!r}. Keep their column.")
    codes, lengths = recipe.sequences
    first, second = (codes[row, : lengths[row]] for row in rows)
    if len(first) * len(second) > _MAX_CELLS:
        raise SeqError(
            f"Sequences of {len(first):,} and {len(second):,} periods are past the limit of "
            f"{_MAX_CELLS:,} pairs of periods for an alignment. Use window() or coarsen() first."
        )
    substitution, indel = recipe.edit_costs
    edits = _cheapest_edits(substitution[np.ix_(first, second)], indel[first], indel[second])
    schema = pl.Schema({"first": pl.Int64, "second": pl.Int64, "cost": pl.Float64})
    steps = pl.DataFrame(list(edits), schema, orient="row")
    axis = time_axis(table, sequence)
    periods = pl.Series(axis.labels, dtype=pl.Enum(axis.labels))
    columns = {}
    for side, states, start in zip(("first", "second"), table[sequence], axis.starts, strict=True):
        measured = (states.is_not_null() | (not source.drops_missing)).arg_true()
        position = measured.gather(steps[side])
        columns[f"{side}_period"] = periods.gather(position + int(start))
        columns[f"{side}_state"] = states.gather(position)
    operation = (
        pl.when(pl.col("second_period").is_null())
        .then(pl.lit("delete"))
        .when(pl.col("first_period").is_null())
        .then(pl.lit("insert"))
        .when(pl.col("first_state").eq_missing(pl.col("second_state")))
        .then(pl.lit("match"))
        .otherwise(pl.lit("substitute"))
    )
    return pl.DataFrame(columns).select(
        pl.int_range(1, pl.len() + 1).alias("step"),
        operation.cast(OPERATIONS).alias("operation"),
        pl.all(),
        cost=steps["cost"],
        total=steps["cost"].cum_sum(),
    )


def _two_rows(frame: AnyFrame, pair: list[Any], id: str, distance: str) -> pl.DataFrame:
    if len(pair) != 2:
        raise SeqError(
            f"pair is the ids of two people, such as [3, 7], not {counted(len(pair), 'value')}."
        )
    if id == "id" and id not in schema_of(frame):
        raise SeqError(
            "The frame has no column 'id'. Pass the one that names people as id=, or number the "
            "rows with with_row_index('id')."
        )
    timed = [name for each in sequence_columns(frame) for name in with_time_axis(frame, each)]
    table = read_columns(frame, [id, distance, *timed, *weight_columns(frame)])
    ids = np.array(table[id].to_list(), dtype=object)
    rows = []
    for person in pair:
        found = np.flatnonzero(ids == person)
        if len(found) != 1:
            raise SeqError(
                f"Column {id!r}, of type {table.schema[id]}, has {person!r} in "
                f"{counted(len(found), 'row')}. Give an id that names one row."
            )
        if table[distance][int(found[0])] is None:
            raise SeqError(f"The person with {id} {person!r} has no value in {distance!r}.")
        rows.append(int(found[0]))
    return table[rows]


def _cheapest_edits(
    substitution: Floats, deletion: Floats, insertion: Floats
) -> Iterator[tuple[int | None, int | None, float]]:
    """Yield each edit's position in the first and the second sequence, if any, and its cost."""
    n_first, n_second = substitution.shape
    # remaining[i, j] is the least cost of the edits from positions i and j on.
    inserted = np.append(insertion[::-1].cumsum()[::-1], 0)
    remaining = np.empty((n_first + 1, n_second + 1))
    remaining[-1] = inserted
    for i in reversed(range(n_first)):
        best = remaining[i + 1] + deletion[i]
        best[:-1] = np.minimum(best[:-1], remaining[i + 1, 1:] + substitution[i])
        # A run of insertions from j to l costs inserted[j] - inserted[l].
        remaining[i] = inserted + np.minimum.accumulate((best - inserted)[::-1])[::-1]
    margin = SUM_TIE * (deletion.sum() + insertion.sum())
    i = j = 0
    while i < n_first or j < n_second:
        allowed = remaining[i, j] + margin
        if i < n_first and j < n_second and substitution[i, j] + remaining[i + 1, j + 1] <= allowed:
            yield i, j, substitution[i, j]
            i += 1
            j += 1
        elif i < n_first and deletion[i] + remaining[i + 1, j] <= allowed:
            yield i, None, deletion[i]
            i += 1
        else:
            yield None, j, insertion[j]
            j += 1
