"""Distances as a Parquet file of pairs, for programs that cannot read handles."""

import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from polars_seq.core.errors import SeqError, absolute_path, listing, real_number
from polars_seq.core.frames import column_names, id_column
from polars_seq.core.ties import just_above
from polars_seq.core.typing import AnyFrame, Array, Block, Columns, Integers
from polars_seq.matrices.handles import resolve_distances
from polars_seq.matrices.view import map_panels
from polars_seq.stats.cases import Cases, load_aligned
from polars_seq.study.files import nameless_until_written

_PIECE_CELLS = 2**20


def export_distances(
    frame: AnyFrame,
    path: str | os.PathLike[str],
    *,
    distances: Columns | None = None,
    columns: Columns | None = None,
    max_distance: float | None = None,
    overwrite: bool = False,
) -> Path:
    """Write every ordered pair of rows to Parquet, as in SQL's view of pairs, and return the path.

    The file has ``row_a`` and ``row_b`` (from 0), each of `columns` as ``a_...`` and
    ``b_...``, and each distance under its column's name. It is written in pieces, whatever its
    size. Rows without data are left out.

    Parameters
    ----------
    distances
        The distance columns; by default, all.
    columns
        What to say of the two people; by default ``id``, if there is one.
    max_distance
        Keep only the pairs that are at most this far apart, in the first of `distances`.

    Examples
    --------
    >>> careers = ps.datasets.careers(20, periods=12).seq.om()
    >>> pl.read_parquet(careers.seq.export_distances("pairs.parquet")).columns
    ['row_a', 'row_b', 'a_id', 'b_id', 'work_om']
    """
    names = resolve_distances(frame, distances)
    if columns is None:
        described = [name for name in [id_column(frame)] if name is not None]
    else:
        described = column_names(frame, columns)
    target = absolute_path("path", path)
    if target.exists() and not overwrite:
        raise SeqError(f"{target} exists. Choose another path, or pass overwrite=True.")
    limit = np.inf if max_distance is None else real_number("max_distance", max_distance)
    cases = load_aligned(frame, names, columns=described)
    people = pl.DataFrame([cases.table.get_column(name) for name in described])
    if objects := [name for name, dtype in people.schema.items() if dtype == pl.Object]:
        raise SeqError(f"Python objects cannot be exported, as in {listing(objects)}.")
    headings = [f"{side}_{name}" for name in described for side in "ab"]
    if taken := [name for name in names if name in ("row_a", "row_b", *headings)]:
        raise SeqError(f"The file would have two columns called {listing(taken)}. Rename one.")
    try:
        n_pairs = len(cases.unit) ** 2
        # A pair takes a byte at the least once compressed: refuse only what cannot fit.
        if max_distance is None and n_pairs > shutil.disk_usage(target.parent).free:
            raise SeqError(
                f"{n_pairs:,} pairs will not fit in {target.parent}. Filter the rows first, or "
                "keep only close pairs with max_distance=."
            )
        tables = (piece.to_arrow() for piece in _pairs(cases, names, people, limit))
        first = next(tables)
        with (
            nameless_until_written(target) as file,
            pq.ParquetWriter(file, first.schema, compression="zstd") as writer,
        ):
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)
    except OSError as error:
        raise SeqError(f"{target} cannot be written: {error.strerror}.") from error
    return target


def _pairs(
    cases: Cases, names: list[str], people: pl.DataFrame, limit: float
) -> Iterator[pl.DataFrame]:
    """Yield the pairs that are within the limit, in row order and in pieces; at least one."""
    views = [cases.views[name].subset(cases.unit) for name in names]
    reducer = partial(_close_cells, limit)
    for start, cells, distances in map_panels(reducer, *views, description="Exporting distances"):
        for first in range(0, max(len(cells), 1), _PIECE_CELLS):
            piece = slice(first, first + _PIECE_CELLS)
            left, right = np.divmod(cells[piece], len(cases.rows))
            sides = {"a": cases.rows[start + left], "b": cases.rows[right]}
            columns = [pl.Series(f"row_{side}", rows, pl.Int64) for side, rows in sides.items()]
            for column in people:
                columns += [column.gather(r).alias(f"{s}_{column.name}") for s, r in sides.items()]
            for name, values in zip(names, distances, strict=True):
                columns.append(pl.Series(name, values[piece].astype(np.float64)))
            yield pl.DataFrame(columns)


def _close_cells(limit: float, start: int, *blocks: Block) -> tuple[int, Integers, list[Array]]:
    cells = np.flatnonzero(blocks[0] <= np.float64(just_above(limit)))
    return start, cells, [block.ravel()[cells] for block in blocks]
