"""Tables as CSV and Excel files, in which no text is run as a formula."""

import datetime as dt
import io
import json
import math

import polars as pl

from polars_seq.core.errors import SeqError

# Spreadsheets run a cell that starts like this, unless it is a plain number.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+-]?[0-9]+([.,][0-9]+)?$"
_EXCEL_ROWS = 1_048_575
_EXCEL_COLUMNS = 16_384
_EXCEL_CHARACTERS = 32_767
_EXCEL_FORMATS = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}


def as_csv(table: pl.DataFrame, separator: str = ",") -> str:
    """Return CSV in which an apostrophe keeps text such as ``=1+1`` from being run."""
    header = _as_text(pl.Series(table.columns, dtype=pl.String))
    return pl.DataFrame(
        [_as_text(flat(column)).alias(name) for name, column in zip(header, table, strict=True)]
    ).write_csv(separator=separator)


def as_workbook(table: pl.DataFrame) -> bytes:
    """Return an Excel file. It is made in memory, so that no temporary file holds the data."""
    import xlsxwriter

    if table.height > _EXCEL_ROWS or table.width > _EXCEL_COLUMNS:
        raise SeqError(
            f"A sheet holds {_EXCEL_ROWS:,} rows and {_EXCEL_COLUMNS:,} columns, but the table has "
            f"{table.height:,} and {table.width:,}. Write it as .csv or .parquet."
        )
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "remove_timezone": True}) as book:
        sheet = book.add_worksheet("data")
        sheet.freeze_panes(1, 0)
        bold = book.add_format({"bold": True})
        for place, column in enumerate(map(_for_excel, table)):
            sheet.write_string(0, place, column.name, bold)
            shown = _EXCEL_FORMATS.get(column.dtype.base_type())
            style = shown and book.add_format({"num_format": shown})
            sheet.set_column(place, place, max(10, len(column.name) + 2, len(shown or "")))
            # Unlike write(), write_string() never takes text for a formula or a link.
            write = sheet.write_string if column.dtype == pl.String else sheet.write
            for row, value in enumerate(column.to_list(), start=1):
                if isinstance(value, float) and not math.isfinite(value):
                    sheet.write_string(row, place, str(value))
                elif value is not None:
                    write(row, place, value, style)
    return content.getvalue()


def _for_excel(column: pl.Series) -> pl.Series:
    """Make text of what a cell would change: numbers past 15 digits, and days before March 1900."""
    column = flat(column)
    if column.dtype.is_float():
        return column.fill_nan(None)
    if column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= 1e15).any():
        return column.cast(pl.String)
    if column.dtype in (pl.Date, pl.Datetime) and (column.dt.date() < dt.date(1900, 3, 1)).any():
        return column.cast(pl.String)
    if column.dtype == pl.String and (column.str.len_chars() > _EXCEL_CHARACTERS).any():
        raise SeqError(
            f"Column {column.name!r} has text longer than the {_EXCEL_CHARACTERS:,} characters "
            "that a cell holds. Drop it, or write the table as .csv or .parquet."
        )
    return column


def flat(column: pl.Series) -> pl.Series:
    """Return categories as text, and lists and the like as JSON."""
    if column.dtype.is_nested() or column.dtype in (pl.Duration, pl.Binary, pl.Object):
        texts = [json.dumps(value, ensure_ascii=False, default=str) for value in column.to_list()]
        return pl.Series(column.name, texts, dtype=pl.String).set(column.is_null(), None)
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column


def _as_text(text: pl.Series) -> pl.Series:
    if text.dtype != pl.String:
        return text
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(runs.fill_null(False), text)
