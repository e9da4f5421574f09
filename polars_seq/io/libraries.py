"""The tables of DuckDB, pandas and Arrow."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import col
from polars_seq.core.groups import natural_key
from polars_seq.io.options import Options
from polars_seq.queries.sql_text import enum_dtype, identifier
from polars_seq.sequences.time.period_names import time_keys

if TYPE_CHECKING:
    import duckdb

# A view in the file could otherwise read other files, or a URL.
_OFFLINE: dict[str, Any] = {"enable_external_access": False, "autoinstall_known_extensions": False}


def scan_object(source: Any) -> pl.LazyFrame:
    """Scan a table that another library holds."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy()
    # By name, so that no library is imported to find out that the table is not its own.
    kinds = {(kind.__module__.split(".")[0], kind.__name__) for kind in type(source).__mro__}
    if ("pandas", "DataFrame") in kinds:
        return _from_pandas(source).lazy()
    if type(source).__name__ == "DuckDBPyRelation":
        return _scan_relation(source)
    if hasattr(source, "__arrow_c_stream__"):
        from polars_seq.io.arrow import scan_arrow_table

        return scan_arrow_table(source)
    raise SeqError(
        f"A {type(source).__name__} cannot be read. Give the path of a file, a DuckDB relation, "
        "an Arrow table or a pandas frame."
    )


def scan_database(path: Path, options: Options) -> pl.LazyFrame:
    """Scan a table or view of a DuckDB file, which is opened read-only."""
    import duckdb

    try:
        connection = duckdb.connect(path, read_only=True, config=_OFFLINE)
        listed = connection.sql("select table_schema, table_name from information_schema.tables")
        tables = {
            name if schema == "main" else f"{schema}.{name}": (schema, name)
            for schema, name in sorted(listed.fetchall())
        }
        table = next(iter(tables)) if options.table is None and len(tables) == 1 else options.table
        if table not in tables:
            raise SeqError(
                f"Say which table of {path.name!r} to read, with table=. "
                f"It has {listing(tables, 20) or 'none'}."
            )
        quoted = ".".join(map(identifier, tables[table]))
        return _scan_relation(connection.sql(f"select * from {quoted}"))
    except duckdb.Error as error:
        raise SeqError(
            f"{path.name!r} cannot be opened as a DuckDB database. If it is open elsewhere, close "
            f"it, or pass connection.table(name) instead. ({str(error).splitlines()[0]:.200})"
        ) from error


def _scan_relation(relation: duckdb.DuckDBPyRelation) -> pl.LazyFrame:
    """Scan a relation, keeping the order of each ENUM, which polars would lose."""
    dtypes = zip(relation.columns, map(enum_dtype, relation.types), strict=True)
    ordered = [col(name).cast(dtype) for name, dtype in dtypes if dtype is not None]
    try:
        table: pl.LazyFrame = relation.pl(lazy=True)
    except TypeError:  # DuckDB 1.3, which Colab has, can only read it all.
        table = relation.pl().lazy()
    return table.with_columns(ordered)


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Convert a pandas frame, keeping an index that holds ids and the order of categories."""
    if any(frame.index.names):
        frame = frame.reset_index()
    elif frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(names="row_name" if "id" in frame.columns else "id")
    frame = frame.rename(columns=str)
    categories = {name: dtype for name, dtype in frame.dtypes.items() if dtype.name == "category"}
    labels = {name: list(map(str, dtype.categories)) for name, dtype in categories.items()}
    as_text = {name: frame[name].cat.rename_categories(each) for name, each in labels.items()}
    # A column of objects may hold numbers beside text, which Arrow refuses.
    mixed = [name for name, dtype in frame.dtypes.items() if dtype.name == "object"]
    as_text |= {
        name: frame[name].astype("string")
        for name in mixed
        if frame[name].dropna().map(lambda value: isinstance(value, str)).nunique() > 1
    }
    labels |= {
        name: in_meant_order(each) for name, each in labels.items() if not categories[name].ordered
    }
    return pl.from_pandas(frame.assign(**as_text)).with_columns(
        col(name).cast(pl.String).cast(pl.Enum(each)) for name, each in labels.items()
    )


def in_meant_order(levels: list[str]) -> list[str]:
    """Put in time or natural order the levels that R or pandas has sorted as text: 1, 10, 2."""
    if len(levels) < 2 or levels not in (sorted(levels), sorted(levels, key=str.casefold)):
        return levels
    with contextlib.suppress(SeqError):
        if keys := time_keys(levels):
            return [level for _, level in sorted(zip(keys, levels, strict=True))]
    return sorted(levels, key=natural_key) if any(map(str.isdigit, "".join(levels))) else levels
