"""Distances as a Parquet file of pairs, for programs that cannot read handles."""

import os
import shutil
from pathlib import Path

import polars as pl

from polars_seq.core.errors import SeqError, real_number
from polars_seq.core.frames import column_names, id_column
from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.matrices.handles import resolve_distances
from polars_seq.queries.sql import sql
from polars_seq.queries.sql_text import identifier, literal
from polars_seq.sequences.weights import weight_columns
from polars_seq.stats.cases import load_aligned
from polars_seq.study.files import move_into_place, temporary_file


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
    target = Path(path).expanduser().absolute()
    if target.exists() and not overwrite:
        raise SeqError(f"{target} exists. Choose another path, or pass overwrite=True.")
    cases = load_aligned(frame, names, columns=described)
    for view in cases.views.values():
        view.subset(cases.unit).require_passes(1, "Exporting distances")
    # Our own names inside the query, so that none of the user's can clash.
    table = cases.inputs
    inner = {name: f"c{number}" for number, name in enumerate([*described, *names])}
    weights = weight_columns(table)
    people = pl.DataFrame(
        [table.get_column(name).alias(alias) for name, alias in inner.items()]
    ).with_columns(*(table.get_column(name) for name in weights), kept=pl.Series(cases.analysed))
    outputs = ["row_a", "row_b"]
    outputs += [f"{s}_{inner[c]} AS {identifier(f'{s}_{c}')}" for c in described for s in "ab"]
    outputs += [f"{inner[name]} AS {identifier(name)}" for name in names]
    query = f"SELECT {', '.join(outputs)} FROM people_pairs WHERE a_kept AND b_kept"
    if max_distance is not None:
        query += f" AND {inner[names[0]]} <= {real_number('max_distance', max_distance)!r}::DOUBLE"
    try:
        n_pairs = len(cases.unit) ** 2
        # A pair takes a byte at the least once compressed: refuse only what cannot fit.
        if max_distance is None and n_pairs > shutil.disk_usage(target.parent).free:
            raise SeqError(
                f"{n_pairs:,} pairs will not fit in {target.parent}. Filter the rows first, or "
                "keep only close pairs with max_distance=."
            )
        with temporary_file(target.parent) as temporary:
            # Without USE_TMP_FILE, DuckDB writes to our private file instead of replacing it.
            options = "FORMAT parquet, COMPRESSION zstd, USE_TMP_FILE false"
            sql(f"COPY ({query}) TO {literal(str(temporary))} ({options})", people=people)
            move_into_place(temporary, target)
    except OSError as error:
        raise SeqError(f"{target} cannot be written: {error.strerror}.") from error
    return target
