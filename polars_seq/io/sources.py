"""Reading users' files, and the tables of DuckDB, pandas and Arrow, by the reader that fits."""

import csv
import os
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import polars as pl

from polars_seq.core.arguments import as_list
from polars_seq.core.errors import SeqError
from polars_seq.core.interface.chains import SeqDataFrame, SeqLazyFrame
from polars_seq.io.delimited import scan_delimited
from polars_seq.io.libraries import scan_database, scan_object
from polars_seq.io.null_values import without_values
from polars_seq.io.options import OddRows, Options
from polars_seq.io.paths import PARQUET, local_files, names_files, scan_parquet
from polars_seq.sequences.states import spelling

_SUFFIXES = {
    "Parquet": PARQUET,
    "Arrow": (".arrow", ".ipc", ".feather", ".arrows"),
    "DuckDB": (".duckdb", ".ddb", ".db"),
    "spreadsheet": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "Stata, SPSS or SAS": (".dta", ".sav", ".zsav", ".sas7bdat", ".xpt"),
    "SPSS portable": (".por",),
    "R": (".rds", ".rda", ".rdata"),
}
LABELLED = ("Stata, SPSS or SAS", "SPSS portable", "R")
FORMATS_OF_OPTION = {
    "table": ("spreadsheet", "DuckDB", "R"),
    "header_row": ("text", "spreadsheet"),
    "separator": ("text",),
    "encoding": ("text", "Stata, SPSS or SAS", "R"),
    "decimal_comma": ("text", "spreadsheet"),
    "odd_rows": ("text", "spreadsheet"),
}
_UNSUPPORTED = {
    (".zip", ".7z", ".bz2", ".xz", ".zst", ".tar"): "Unpack it first.",
    (".json", ".xml", ".pdf", ".docx", ".sqlite"): "Export the table as CSV or Parquet.",
}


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
    One that does not apply to the file's format is refused.

    Parameters
    ----------
    source
        The path of a CSV or TSV (also gzipped), Excel, Parquet, Arrow, Stata, SPSS, SAS, R or
        DuckDB file; a folder, a glob or a list of Parquet files; or a DuckDB relation, an Arrow
        table or a pandas frame. URLs are refused.
    table
        The sheet of a workbook, the table of a DuckDB file, or the object in an R file.
    header_row
        The row, from 1, that holds the columns' names in a text file or a sheet. With 0 there is
        none, and they are ``column_1``, ``column_2`` and so on.
    separator
        That of a text file.
    encoding
        That of a text, Stata, SPSS, SAS or R file.
    decimal_comma
        Whether ``1,234`` is a little more than one.
    null_values
        Texts, codes or value labels that mean missing in any column, besides blanks. In a text
        file or a sheet ``NA`` does by default, unless the file also leaves text cells blank. Pass
        ``[]`` if ``NA`` is a state. Among numbers, ``NA``, ``NaN``, ``n/a``, ``NULL``, ``.`` and
        ``.a`` to ``.z`` always mean missing.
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

    A text file is streamed once at the start, since its types are judged on all its rows. Sheets
    and the files of Stata, SPSS, SAS and R are held whole.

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


def format_of(source: Any) -> str:
    """Return the format of the files that a source names. Any unknown extension is text."""
    path = local_files(source)[0]
    suffix = path.suffix.lower()
    for suffixes, remedy in _UNSUPPORTED.items():
        if suffix in suffixes:
            raise SeqError(f"{path.name!r} is in a format that cannot be read. {remedy}")
    return next((name for name, suffixes in _SUFFIXES.items() if suffix in suffixes), "text")


def _opened(source: Any, options: Options) -> pl.LazyFrame:
    form = format_of(source) if names_files(source) else None
    for option, formats in FORMATS_OF_OPTION.items():
        if getattr(options, option) is not None and form not in formats:
            what = f"{form} files" if form else "a table in memory"
            raise SeqError(f"{option}= does not apply to {what}. Leave it out.")
    try:
        frame = _scan_files(source, form, options) if form else scan_object(source)
        names = frame.collect_schema().names()
    except (pl.exceptions.PolarsError, OSError, EOFError, zlib.error, csv.Error) as error:
        raise _unreadable(source, error) from error
    if options.null_values and form in (None, "Parquet", "Arrow", "DuckDB"):
        return without_values(
            frame, dict.fromkeys(names, tuple(map(spelling, options.null_values)))
        )
    return frame


def _scan_files(source: Any, form: str, options: Options) -> pl.LazyFrame:
    files = local_files(source)
    path = files[0]
    match form:
        case "text":
            return scan_delimited(path, options)
        case "Parquet":
            is_one_file = (
                not isinstance(source, list | tuple) and Path(source).expanduser().is_file()
            )
            frame = scan_parquet(files, partitioned=not is_one_file)
            if pl.Categorical not in frame.collect_schema().dtypes():
                return frame
            from polars_seq.io.arrow import parquet_factors

            return frame.with_columns(parquet_factors(files))
        case "Arrow":
            from polars_seq.io.arrow import scan_arrow_file

            return scan_arrow_file(path)
        case "DuckDB":
            return scan_database(path, options)
        case "spreadsheet":
            from polars_seq.io.spreadsheets import scan_spreadsheet

            return scan_spreadsheet(path, options)
        case "R":
            from polars_seq.io.statistical.r_files import scan_r

            return scan_r(path, options)
    from polars_seq.io.statistical.files import scan_statistical

    return scan_statistical(path, options)


def _unreadable(source: Any, error: Exception) -> SeqError:
    name = repr(str(source)) if isinstance(source, str | os.PathLike) else "The table"
    cause = str(error).partition("\n")[0]
    return SeqError(
        f"{name} cannot be read: {cause:.200}. Check that it is complete, and of the format that "
        "its extension names."
    )
