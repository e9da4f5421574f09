"""Reading users' files, and the tables of DuckDB, pandas and Arrow, by the reader that fits."""

from __future__ import annotations

import csv
import os
import re
import zlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import polars as pl

from polars_seq.core.arguments import as_list
from polars_seq.core.chains import SeqDataFrame, SeqLazyFrame
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import col
from polars_seq.core.groups import natural_key
from polars_seq.io.delimited import scan_delimited
from polars_seq.io.options import OddRows, Options

_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_UNSUPPORTED = {
    (".rds", ".rda", ".rdata"): "In R, save the data frame with write.csv() or haven::write_dta().",
    (".zip", ".7z", ".bz2", ".xz", ".zst", ".tar"): "Unpack it first.",
    (".json", ".xml", ".pdf", ".docx", ".sqlite"): "Export the table as CSV or Parquet.",
}
if TYPE_CHECKING:
    import duckdb

# A view in the file could otherwise read other files, or a URL.
_OFFLINE: dict[str, Any] = {"enable_external_access": False, "autoinstall_known_extensions": False}


def read(
    source: Any,
    *,
    table: str | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal_comma: bool | None = None,
    null_values: Any = None,
    labels: bool = True,
    odd_rows: OddRows = None,
) -> SeqDataFrame:
    """Read a local file, or another library's table, into a DataFrame.

    The options are needed only where a file leaves doubt, and a message then names the one to use.

    Parameters
    ----------
    source
        The path of a CSV or TSV (also gzipped), Excel, Parquet, Arrow, Stata, SPSS, SAS or DuckDB
        file; or a DuckDB relation, an Arrow table or a pandas frame. URLs are refused.
    table
        The sheet of a workbook, or the table of a DuckDB file.
    header_row
        The row, from 1, that holds the columns' names in a text file or a sheet.
    separator, encoding
        Those of a text file.
    decimal_comma
        Whether ``1,234`` is a little more than one.
    null_values
        Texts that mean missing in a text file or a sheet, besides blanks. By default ``NA`` does,
        unless the file also leaves text cells blank. Pass ``[]`` if ``NA`` is a state. Among
        numbers, ``NA``, ``NaN``, ``n/a``, ``NULL`` and ``.`` always mean missing.
    labels
        Give Stata, SPSS and SAS variables their value labels, as Enums in the order of the codes.
    odd_rows
        Whether to ``"drop"`` or ``"keep"`` rows of a text file or a sheet that seem not to be
        people. By default, notes are dropped with a warning, and totals or units are refused.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("wave.csv").write_text("Wave 1\\n\\nid;weight;t1\\n007;0,5; work\\n")
    >>> ps.read("wave.csv").rows(named=True)
    [{'id': '007', 'weight': 0.5, 't1': 'work'}]
    """
    nulls = None if null_values is None else list(map(str, as_list(null_values)))
    options = Options(
        table, header_row, separator, encoding, decimal_comma, nulls, labels, odd_rows
    )
    frame = _opened(source, replace(options, hold=True))
    try:
        return cast(SeqDataFrame, frame.collect())
    except (pl.exceptions.PolarsError, OSError) as error:
        raise _unreadable(source, error) from error


def scan(
    source: Any,
    *,
    table: str | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal_comma: bool | None = None,
    null_values: Any = None,
    labels: bool = True,
    odd_rows: OddRows = None,
) -> SeqLazyFrame:
    """Open a file or table as a LazyFrame, for data too large to hold. The options are `read`'s.

    A text file is streamed once at the start, since its types are judged on all its rows.

    Examples
    --------
    >>> pl.DataFrame({"id": [1, 1], "year": [2020, 2021], "job": ["a", "b"]}).write_parquet("l.pq")
    >>> ps.scan("l.pq").seq.from_long("job", id="id", time="year").collect().rows()
    [(1, ['a', 'b'], '2020')]
    """
    nulls = None if null_values is None else list(map(str, as_list(null_values)))
    options = Options(
        table, header_row, separator, encoding, decimal_comma, nulls, labels, odd_rows
    )
    return cast(SeqLazyFrame, _opened(source, options))


def _opened(source: Any, options: Options) -> pl.LazyFrame:
    try:
        if isinstance(source, str | os.PathLike):
            frame = _scan_file(_local_file(source), options)
        else:
            frame = _scan_object(source)
        frame.collect_schema()
    except (pl.exceptions.PolarsError, OSError, EOFError, zlib.error, csv.Error) as error:
        raise _unreadable(source, error) from error
    return frame


def _local_file(source: str | os.PathLike[str]) -> Path:
    if _URL.match(os.fspath(source)):
        raise SeqError(f"{source!r} is a URL, and only local files are read. Download it first.")
    path = Path(source).expanduser().absolute()
    if path.is_dir() and path.suffix.lower() not in (".parquet", ".pq"):
        raise SeqError(f"{str(source)!r} is a folder. Give the path of a file in it.")
    if not path.exists():
        raise SeqError(f"There is no file {str(path)!r}. Check its name and folder.")
    return path


def _scan_file(path: Path, options: Options) -> pl.LazyFrame:
    suffix = path.suffix.lower()
    for suffixes, remedy in _UNSUPPORTED.items():
        if suffix in suffixes:
            raise SeqError(f"{path.name!r} is in a format that cannot be read. {remedy}")
    match suffix:
        case ".parquet" | ".pq":
            return pl.scan_parquet(path, glob=False)
        case ".arrow" | ".ipc" | ".feather":
            return pl.scan_ipc(path, glob=False)
        case ".arrows":
            return pl.read_ipc_stream(path).lazy()
        case ".duckdb" | ".ddb" | ".db":
            return _scan_database(path, options)
        case ".xlsx" | ".xlsm" | ".xlsb" | ".xls" | ".ods":
            from polars_seq.io.spreadsheets import scan_spreadsheet

            return scan_spreadsheet(path, options)
        case ".dta" | ".sav" | ".zsav" | ".por" | ".sas7bdat" | ".xpt":
            from polars_seq.io.statistical import scan_statistical

            return scan_statistical(path, options)
    return scan_delimited(path, options)


def _scan_object(source: Any) -> pl.LazyFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy()
    # By name, so that no library is imported to find out that the table is not its own.
    kinds = {(kind.__module__.split(".")[0], kind.__name__) for kind in type(source).__mro__}
    if ("pandas", "DataFrame") in kinds:
        return _from_pandas(source).lazy()
    if type(source).__name__ == "DuckDBPyRelation":
        return _scan_relation(source)
    if hasattr(source, "__arrow_c_stream__"):
        return pl.DataFrame(source).lazy()
    raise SeqError(
        f"A {type(source).__name__} cannot be read. Give the path of a file, a DuckDB relation, "
        "an Arrow table or a pandas frame."
    )


def _unreadable(source: Any, error: Exception) -> SeqError:
    name = repr(str(source)) if isinstance(source, str | os.PathLike) else "The table"
    cause = str(error).partition("\n")[0]
    return SeqError(
        f"{name} cannot be read: {cause:.200}. Check that it is complete, and of the format that "
        "its extension names."
    )


def _scan_database(path: Path, options: Options) -> pl.LazyFrame:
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
        quoted = ".".join('"' + part.replace('"', '""') + '"' for part in tables[table])
        return _scan_relation(connection.sql(f"select * from {quoted}"))
    except duckdb.Error as error:
        raise SeqError(
            f"{path.name!r} cannot be opened as a DuckDB database. If it is open elsewhere, close "
            f"it, or pass connection.table(name) instead. ({str(error).splitlines()[0]:.200})"
        ) from error


def _scan_relation(relation: duckdb.DuckDBPyRelation) -> pl.LazyFrame:
    """Scan a relation, keeping the order of each ENUM, which polars would lose."""
    ordered = []
    for name, dtype in zip(relation.columns, relation.types, strict=True):
        inner: Any = dtype.children[0][1] if dtype.id == "list" else dtype
        if inner.id == "enum":
            labels = pl.Enum(inner.children[0][1])
            if inner is dtype:
                ordered.append(col(name).cast(pl.String).cast(labels))
            else:
                ordered.append(col(name).cast(pl.List(pl.String)).cast(pl.List(labels)))
    table: pl.LazyFrame = relation.pl(lazy=True)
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
    for name, each in labels.items():
        if not categories[name].ordered and each == sorted(each):  # pandas's own order: 1, 10, 2.
            each.sort(key=natural_key)
    return pl.from_pandas(frame.assign(**as_text)).with_columns(
        col(name).cast(pl.String).cast(pl.Enum(each)) for name, each in labels.items()
    )
