"""A table as a Word document, with horizontal rules only, as journals set them."""

import io
from collections.abc import Sequence
from typing import Any

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.table import WD_CELL_VERTICAL_ALIGNMENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Pt, RGBColor

from polars_seq.core.errors import SeqError
from polars_seq.tables.grid import Grid, Heading, one_line

_MOST_COLUMNS = 63  # Word's own limit.
_ALIGNMENT = {
    "l": WD_ALIGN_PARAGRAPH.LEFT,
    "c": WD_ALIGN_PARAGRAPH.CENTER,
    "r": WD_ALIGN_PARAGRAPH.RIGHT,
}
_FONT = "Times New Roman"
# In points.
_FONT_SIZE = 10
_CHARACTER_WIDTH = 5
_CELL_PADDING = 12
_MARGIN = 56
_A4 = (595, 842)
# In characters.
_WIDEST_TEXT = 45
_WIDEST_HEADING = 12
# In eighths of a point.
_THIN = 4
_THICK = 8


def as_word(grid: Grid) -> bytes:
    if len(grid.alignment) > _MOST_COLUMNS:
        raise SeqError(
            f"The table has {len(grid.alignment)} columns, and Word allows {_MOST_COLUMNS}. "
            "Select fewer, or write it as .html."
        )
    widths = _widths(grid)
    document = _document(grid.title, is_wide=sum(widths) > _A4[0] - 2 * _MARGIN)
    shrink = min(1.0, (_A4[1] - 2 * _MARGIN) / sum(widths))
    table = document.add_table(rows=0, cols=len(widths))
    table.autofit = False
    for column, width in zip(table.columns, widths, strict=True):
        column.width = Pt(width * shrink)
    for level, headings in enumerate(grid.headings):
        _add_headings(table, headings, grid, level)
    for place, row in enumerate(grid.rows):
        cells = table.add_row().cells
        if len(row.cells) < len(cells):
            cells = [cells[0].merge(cells[-1])]
            cells[0].paragraphs[0].paragraph_format.keep_with_next = True
        if row.indented:
            cells[0].paragraphs[0].paragraph_format.left_indent = Pt(_FONT_SIZE)
        is_last = place == len(grid.rows) - 1
        for cell, text, alignment in zip(cells, row.cells, grid.alignment, strict=False):
            _fill(cell, text, alignment, top=_THIN * row.ruled, bottom=_THICK * is_last)
    for note in grid.notes:
        paragraph = document.add_paragraph()
        paragraph.paragraph_format.space_before = Pt(4)
        paragraph.add_run(one_line(note)).font.size = Pt(_FONT_SIZE - 1)
    content = io.BytesIO()
    document.save(content)
    return content.getvalue()


def _document(title: str, *, is_wide: bool) -> Any:
    document: Any = docx.Document()
    document.core_properties.author = ""
    document.core_properties.comments = ""
    page = document.sections[0]
    page.orientation = WD_ORIENT.LANDSCAPE if is_wide else WD_ORIENT.PORTRAIT
    page.page_width, page.page_height = map(Pt, _A4[::-1] if is_wide else _A4)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Pt(_MARGIN)
    normal = document.styles["Normal"]
    normal.font.name = _FONT
    normal.font.size = Pt(_FONT_SIZE)
    normal.paragraph_format.space_before = normal.paragraph_format.space_after = Pt(1)
    normal.paragraph_format.line_spacing = 1
    if title:
        caption = document.styles["Caption"]
        caption.font.color.rgb = RGBColor(0, 0, 0)
        caption.font.size = Pt(_FONT_SIZE)
        caption.paragraph_format.space_after = Pt(6)
        caption.paragraph_format.keep_with_next = True
        document.add_paragraph(one_line(title), style=caption)
    return document


def _widths(grid: Grid) -> list[float]:
    """Make each column as wide as its cells. Headings and long texts wrap."""
    full_rows = [row for row in grid.rows if len(row.cells) == len(grid.alignment)]
    widths = []
    for place, heading in enumerate(grid.headings[-1]):
        lengths = [len(row.cells[place]) + 2 * (row.indented and not place) for row in full_rows]
        lengths += [min(len(heading.text), _WIDEST_HEADING), *map(len, heading.text.split())]
        widths.append(min(max(lengths), _WIDEST_TEXT) * _CHARACTER_WIDTH + _CELL_PADDING)
    return [float(width) for width in widths]


def _add_headings(table: Any, headings: Sequence[Heading], grid: Grid, level: int) -> None:
    row = table.add_row()
    # python-docx has no call for repeating a row on each page, nor for borders.
    row._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
    cells = row.cells
    is_last = level == len(grid.headings) - 1
    place = 0
    for text, span in headings:
        cell = cells[place].merge(cells[place + span - 1])
        alignment = grid.alignment[place] if is_last else "c"
        _fill(
            cell, text, alignment, top=_THICK * (level == 0), bottom=_THIN * bool(is_last or text)
        )
        cell.vertical_alignment = WD_CELL_VERTICAL_ALIGNMENT.BOTTOM
        place += span


def _fill(cell: Any, text: str, alignment: str, **rules: int) -> None:
    paragraph = cell.paragraphs[0]
    paragraph.alignment = _ALIGNMENT[alignment]
    paragraph.add_run(one_line(text))
    if any(rules.values()):
        borders = OxmlElement("w:tcBorders")
        for side, size in rules.items():
            if size:
                line = {qn("w:val"): "single", qn("w:sz"): str(size), qn("w:color"): "000000"}
                borders.append(OxmlElement(f"w:{side}", line))
        cell._tc.get_or_add_tcPr().append(borders)
