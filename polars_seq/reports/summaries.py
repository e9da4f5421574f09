"""A report's "Table 1": some variables by group."""

from collections.abc import Collection, Sequence

import polars as pl

from polars_seq.core.errors import SeqError
from polars_seq.describe.summary_tables import summary_table
from polars_seq.disclosure.cells import min_cell
from polars_seq.disclosure.masking import people_shown
from polars_seq.disclosure.tables import safe_summary
from polars_seq.plots.parts.labels import Labels
from polars_seq.reports.document import Section
from polars_seq.tables.summaries import summary_grid

_INDENT = "\N{EM SPACE}"


def add_summary(
    section: Section,
    frame: pl.DataFrame,
    sequences: Sequence[str],
    variables: Sequence[str],
    by: str | None,
    codes: Collection[str] = (),
) -> None:
    """Add the table. Of the variables, `codes` are categories whatever their type."""
    caption = "People (and the share of those with a value), or the mean (and standard deviation)."
    if min_cell():
        people = people_shown(frame, sequences, [by] if by else [], variables)
        table = safe_summary(people, variables, by, codes)
        caption += " A dash is a hidden cell."
    else:
        categorical = [name for name in variables if name in codes] or None
        table = summary_table(frame, variables, by=by, categorical=categorical)
    section.add("summary_table", caption, table, shown=side_by_side(table))


def refuse_ids(variables: Sequence[str], person: str | None) -> None:
    """Refuse a table that would list people."""
    if person in variables:
        raise SeqError(f"{person!r} names people, whom a report does not list. Leave it out.")


def side_by_side(table: pl.DataFrame) -> pl.DataFrame:
    """Lay a `summary_table` out as `write_table` would, with a column of text for each group."""
    grid = summary_grid(table, Labels(None), None)
    # A space keeps a cluster called "variable" apart from that column.
    names = ["variable", *(f"{group.text} " for group in grid.headings[0][1:])]
    rows = [
        [
            _INDENT * row.indented + row.cells[0],
            *row.cells[1:],
            *[""] * (len(names) - len(row.cells)),
        ]
        for row in grid.rows
    ]
    return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")
