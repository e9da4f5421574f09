"""Excel and OpenDocument workbooks."""

from pathlib import Path

import fastexcel
import polars as pl

from polars_seq.core.errors import SeqError, listing, warn
from polars_seq.io.cells import Conventions, typed_table
from polars_seq.io.headers import SAMPLE_ROWS, find_header, tidy_rows
from polars_seq.io.options import Options


def scan_spreadsheet(path: Path, options: Options) -> pl.LazyFrame:
    """Read one sheet as text, so that its header and types are found as a CSV file's are."""
    try:
        book = fastexcel.read_excel(path)
        sheet = _sheet(book, options.table, path)
        cells = _cells(book, sheet)
    except fastexcel.FastExcelError as error:
        raise SeqError(
            f"{path.name!r} cannot be opened as a workbook. Save it again, without a password. "
            f"({str(error).splitlines()[0]:.200})"
        ) from error
    source = f"sheet {sheet!r} of {path.name!r}"
    top = cells.head(SAMPLE_ROWS + (options.header_row or 0))
    header = find_header(tidy_rows(top.rows()), options.header_row, source)
    conventions = Conventions(source, options, separator=None)
    return typed_table(cells.slice(header.row + 1), header, conventions)


def _sheet(book: fastexcel.ExcelReader, table: str | None, path: Path) -> str:
    if table is not None:
        if table not in book.sheet_names:
            raise SeqError(
                f"{path.name!r} has no sheet {table!r}. It has {listing(book.sheet_names, 20)}."
            )
        return table
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    sheets = [book.load_sheet(name, header_row=None, n_rows=1) for name in book.sheet_names]
    shown = [sheet for sheet in sheets if sheet.width and sheet.visible == "visible"]
    largest = max(shown or sheets, key=lambda sheet: sheet.width * sheet.total_height)
    if len(shown) > 1:
        warn(
            f"{path.name!r} has the sheets {listing(sheet.name for sheet in shown)}, and the "
            f"largest, {largest.name!r}, is read. Pass table= to confirm or change that."
        )
    return largest.name


def _cells(book: fastexcel.ExcelReader, sheet: str) -> pl.DataFrame:
    def load(dtype: fastexcel.DType) -> pl.DataFrame:
        table = pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype))
        table.columns = [str(place) for place in range(table.width)]
        return table

    cells = load("string").select(pl.all().str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1"))
    # As text, fractions are rounded to nine places, so they are taken from a second reading.
    rounded = cells.select(pl.all().str.contains(r"^-?(0|\d+\.\d+)$").any())
    if not any(map(any, rounded.rows())):
        return cells
    exact = []
    for text, number in zip(cells, load("float"), strict=True):
        is_fraction = (number % 1 != 0) & text.cast(pl.Float64, strict=False).is_not_null()
        exact.append(number.cast(pl.String).zip_with(is_fraction.fill_null(False), text))
    return pl.DataFrame(exact)
