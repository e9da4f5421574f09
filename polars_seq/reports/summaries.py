"""A report's "Table 1": some variables by group."""

from collections.abc import Collection, Sequence

import polars as pl

from polars_seq.core.errors import SeqError
from polars_seq.describe.summary_tables import summary_table
from polars_seq.disclosure.cells import min_cell
from polars_seq.disclosure.masking import people_shown
from polars_seq.disclosure.tables import safe_summary
from polars_seq.reports.document import Section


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
    """Lay a `summary_table` out as a journal would, with a column of text for each group."""
    table = table.with_columns(pl.col("group").fill_null("No group"))
    groups = table["group"].unique(maintain_order=True).to_list()
    values = {(name, level, group, kind): value for name, level, group, kind, value in table.rows()}
    rows = []
    for name, level, kind in (
        table.select("variable", "level", "statistic").unique(maintain_order=True).rows()
    ):
        found = [values[name, level, group, kind] for group in groups]
        if kind == "share":
            people = [values[name, level, group, "n"] for group in groups]
            pairs = zip(people, found, strict=True)
            rows.append(
                [
                    name,
                    level,
                    *("–" if n is None else f"{n:,.0f} ({_spelt(x, '.1%')})" for n, x in pairs),
                ]
            )
        elif kind == "mean":
            pairs = zip(found, [values[name, level, group, "sd"] for group in groups], strict=True)
            texts = (f"{_spelt(mean, '.2f')} ({_spelt(sd, '.2f')})" for mean, sd in pairs)
            rows.append([name, "mean (SD)", *texts])
        elif kind == "missing" and any(found):
            rows.append([name, "(missing)", *(_spelt(n, ",.0f") for n in found)])
    # A space keeps a cluster called "level" apart from that column.
    names = ["variable", "level", *(f"{group} " for group in groups)]
    return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")


def _spelt(value: float | None, style: str) -> str:
    return "–" if value is None else format(value, style)
