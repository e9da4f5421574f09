"""Excel and OpenDocument workbooks."""

import datetime as dt
import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias
from xml.etree import ElementTree

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from polars_seq.core.errors import SeqError, listing, warn
from polars_seq.io.cells import Conventions, typed_table
from polars_seq.io.headers import SAMPLE_ROWS, find_header, tidy_rows
from polars_seq.io.options import Options

_Range: TypeAlias = tuple[tuple[int, int], tuple[int, int]]  # The first and last row and column.
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_DAY_ZERO = dt.datetime(1899, 12, 31)
_ODS_HOURS = re.compile(r"PT(\d+)H(\d\d)M(\d\d)[.\d]*S")  # As calamine leaves 24:00 and later.
_LOST_AS_A_NUMBER = re.compile(r"\s*\d+\.\d*[1-9]0+\s*")


def scan_spreadsheet(path: Path, options: Options) -> pl.LazyFrame:
    """Read one sheet as text, so that its header and types are found as a CSV file's are."""
    is_ods = path.suffix.lower() == ".ods"
    try:
        with CalamineWorkbook.from_path(path) as book:
            name = _sheet_name(book, options.table, path)
            sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
        merged = list(_merged_in_ods(path, name)) if is_ods else sheet.merged_cell_ranges
    except (CalamineError, zipfile.BadZipFile) as error:
        raise SeqError(
            f"{path.name!r} cannot be opened as a workbook. Save it again, without a password. "
            f"({str(error).splitlines()[0]:.200})"
        ) from error
    source = f"sheet {name!r} of {path.name!r}"
    rows = sheet.to_python(skip_empty_area=False, empty_as_none=True)
    _unmerge(rows, merged, across_from=len(rows))
    top = map(_texts, rows[: SAMPLE_ROWS + (options.header_row or 0)])
    header = find_header(tidy_rows(top), options.header_row, source)
    _unmerge(rows, merged, across_from=header.row)
    below = list(zip(*rows[header.row :], strict=True)) or [()] * len(header.names)
    columns = {str(place): column for place, column in enumerate(below)}
    cells = pl.DataFrame([pl.Series(key, _texts(each), pl.String) for key, each in columns.items()])
    as_text = frozenset(key for key, each in columns.items() if any(map(_is_code, set(each))))
    return typed_table(cells, header, Conventions(source, options, None, text_columns=as_text))


def _sheet_name(book: CalamineWorkbook, table: str | None, path: Path) -> str:
    if table is not None:
        if table not in book.sheet_names:
            raise SeqError(
                f"{path.name!r} has no sheet {table!r}. It has {listing(book.sheet_names, 20)}."
            )
        return table
    visible = [
        each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible
    ]
    names = visible or book.sheet_names
    if len(names) == 1:
        return names[0]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    sizes = {sheet.name: sheet.width * sheet.height for sheet in sheets}
    largest = max(names, key=sizes.__getitem__)
    if len(filled := [name for name in names if sizes[name]]) > 1:
        warn(
            f"{path.name!r} has the sheets {listing(filled)}, and the largest, {largest!r}, is "
            "read. Pass table= to confirm or change that."
        )
    return largest


def _is_code(cell: object) -> bool:
    return isinstance(cell, str) and _LOST_AS_A_NUMBER.fullmatch(cell) is not None


def _texts(cells: Sequence[Any]) -> list[str | None]:
    """Spell cells in full, as a CSV file would hold them."""
    among_times = dt.time in set(map(type, cells))
    return [_text(cell, among_times=among_times) for cell in cells]


def _text(cell: Any, *, among_times: bool) -> str | None:
    if isinstance(cell, str):
        hours = cell.startswith("PT") and _ODS_HOURS.fullmatch(cell)
        return ":".join(hours.groups()) if hours else cell
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell)
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(_DAY_ZERO, cell) - _DAY_ZERO
    elif isinstance(cell, dt.date) and among_times and cell.year <= 1900:
        # To a spreadsheet, 24:00 is midnight on 1 January 1900.
        cell = dt.datetime.fromisoformat(cell.isoformat()) - _DAY_ZERO
    if isinstance(cell, dt.timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    if isinstance(cell, dt.date):
        return str(cell).removesuffix(" 00:00:00")
    if isinstance(cell, bool):
        return str(cell).lower()
    return None if cell is None else str(cell)


def _unmerge(rows: list[list[Any]], merged: list[_Range], *, across_from: int) -> None:
    """Give a merged cell's value to all that it covers; above `across_from`, only downwards."""
    for (top, left), (bottom, right) in merged:
        if top >= len(rows) or left >= len(rows[top]):
            continue
        value = rows[top][left]
        is_alone = sum(cell is not None for cell in rows[top]) == 1
        # A title or a note across the table, unlike a state, is found nowhere else.
        if right > left and (
            top < across_from or (is_alone and sum(row.count(value) for row in rows) == 1)
        ):
            continue
        for row, column in product(rows[top : bottom + 1], range(left, right + 1)):
            if column < len(row):
                row[column] = value


def _merged_in_ods(path: Path, sheet: str) -> Iterator[_Range]:
    """Yield the merged cells of an OpenDocument sheet, which calamine does not report."""
    with zipfile.ZipFile(path) as archive:
        content = archive.read("content.xml")
    if b"-spanned=" not in content:
        return

    def number(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{_TABLE}number-{what}", 1))

    tables = ElementTree.fromstring(content).iter(f"{_TABLE}table")
    top = 0
    for row in next(each for each in tables if each.get(f"{_TABLE}name") == sheet).iter(
        f"{_TABLE}table-row"
    ):
        left = 0
        for cell in row:
            bottom = top + max(number(cell, "rows-spanned"), number(row, "rows-repeated")) - 1
            right = left + number(cell, "columns-spanned") - 1
            if right > left or number(cell, "rows-spanned") > 1:
                yield (top, left), (bottom, right)
            left += number(cell, "columns-repeated")
        top += number(row, "rows-repeated")
