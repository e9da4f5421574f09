"""A table as LaTeX, for ``\\input``."""

import re
import textwrap
from collections.abc import Sequence

from pylatexenc.latexencode import (
    RULE_REGEX,
    UnicodeToLatexConversionRule,
    UnicodeToLatexEncoder,
)

from polars_seq.tables.grid import Grid, Heading, Row, one_line

_ROWS_ON_A_PAGE = 42
_HEADING_WIDTH = 14
_LONGEST_UNWRAPPED = 45
_OWN_RULES = {
    r"[\[\]*]": r"{\g<0>}",  # After the \\ that ends a row, these would be its options.
    r"([-',])(?=\1)": r"\1{}",  # Doubled, these would merge into one sign.
    r"\|": r"\\textbar{}",
    r"`": r"\\textasciigrave{}",
    r"−": r"\\ensuremath{-}",
    r"→": r"\\ensuremath{\\rightarrow}",
    r"[\u0400-\u04ff]": r"\g<0>",  # Commands for Cyrillic letters need a package of their own.
}
_ENCODER = UnicodeToLatexEncoder(
    conversion_rules=[
        UnicodeToLatexConversionRule(
            RULE_REGEX, [(re.compile(pattern), latex) for pattern, latex in _OWN_RULES.items()]
        ),
        "defaults",
    ],
    unknown_char_policy="keep",
    unknown_char_warning=False,
)


def as_latex(grid: Grid, name: str) -> bytes:
    """Return a ``table`` that shrinks to fit the line or, if it needs pages, a ``longtable``."""
    label = rf"\label{{tab:{re.sub(r'[^A-Za-z0-9-]+', '-', name)}}}"
    caption = [rf"\caption{{{_escaped(grid.title)}}}{label}"] if grid.title else []
    head = [r"\toprule", *(line for row in grid.headings for line in _headings(row, grid))]
    body = [_row(row, len(grid.alignment)) for row in grid.rows]
    notes = [rf"{{\footnotesize\raggedright\noindent {_escaped(note)}\par}}" for note in grid.notes]
    if len(grid.rows) > _ROWS_ON_A_PAGE:
        lines = [
            r"% Needs \usepackage{booktabs, longtable}.",
            r"\begingroup\small",
            rf"\begin{{longtable}}{{{_column_types(grid)}}}",
            *(rf"{line}\\" for line in caption),
            *head,
            r"\endfirsthead",
            *head,
            r"\endhead",
            *body,
            r"\bottomrule",
            r"\end{longtable}",
            *notes,
            r"\endgroup",
        ]
    else:
        lines = [
            r"% Needs \usepackage{booktabs, graphicx}.",
            r"\begin{table}[htbp]\centering\small",
            *(rf"{line}\smallskip" for line in caption),
            r"\sbox0{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{_column_types(grid)}}}",
            *head,
            *body,
            r"\bottomrule",
            r"\end{tabular}}}\usebox0\par\smallskip",
            r"\begin{minipage}{\wd0}",  # The notes are as wide as the table.
            *notes,
            r"\end{minipage}",
            r"\end{table}",
        ]
    return "\n".join([*lines, ""]).encode()


def _escaped(text: str) -> str:
    return str(_ENCODER.unicode_to_latex(one_line(text)))


def _column_types(grid: Grid) -> str:
    """Give a column of long texts a width, so that they wrap."""
    full_rows = [row.cells for row in grid.rows if len(row.cells) == len(grid.alignment)]
    return "".join(
        r"p{0.45\linewidth}"
        if letter == "l" and any(len(cells[place]) > _LONGEST_UNWRAPPED for cells in full_rows)
        else letter
        for place, letter in enumerate(grid.alignment)
    )


def _headings(headings: Sequence[Heading], grid: Grid) -> list[str]:
    is_last = headings is grid.headings[-1]
    cells = []
    rules = []
    place = 0
    for text, span in headings:
        lines = textwrap.wrap(
            one_line(text), _HEADING_WIDTH * span, break_long_words=False, break_on_hyphens=False
        )
        cell = r"\\".join(map(_escaped, lines))
        alignment = grid.alignment[place] if is_last else "c"
        if len(lines) > 1:
            cell = rf"\begin{{tabular}}[b]{{@{{}}{alignment}@{{}}}}{cell}\end{{tabular}}"
        cells.append(cell if is_last else rf"\multicolumn{{{span}}}{{c}}{{{cell}}}")
        if text:
            rules.append(rf"\cmidrule(lr){{{place + 1}-{place + span}}}")
        place += span
    return [" & ".join(cells) + r" \\", r"\midrule" if is_last else "".join(rules) + "%"]


def _row(row: Row, n_columns: int) -> str:
    cells = [_escaped(text) for text in row.cells]
    if len(cells) < n_columns:
        return rf"\multicolumn{{{n_columns}}}{{l}}{{{cells[0]}}} \\"
    # After a rule, booktabs would read a leading parenthesis or bracket as an option.
    cells[0] = (r"\quad " if row.indented else "{}" * cells[0].startswith("(")) + cells[0]
    return "\\midrule\n" * row.ruled + " & ".join(cells) + r" \\"
