"""From cells of text to typed columns, for text files and sheets alike.

One pass notes the kinds of value that each column holds. Types follow from the whole column,
never from its first rows, so that no late value is rounded or lost.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from polars_seq.core.errors import SeqError, counted, listing, warn
from polars_seq.core.typing import AnyFrame
from polars_seq.io.headers import MARKERS, Header
from polars_seq.io.kinds import (
    NO_VALUE,
    Kind,
    dtype_of,
    is_doubtful,
    kinds_of,
    typed,
    uses_decimal_comma,
)
from polars_seq.io.odd_rows import EDGE_ROWS, Rows, inner_totals, odd_edge_rows, rows_without_data
from polars_seq.io.options import Options

_BATCH_CELLS = 4_000_000


@dataclass(frozen=True)
class Conventions:
    """What is known of a file's way of writing values."""

    source: str
    options: Options
    separator: str | None
    """None for a sheet, whose own numbers always come with a point."""
    written_by_r: bool = False
    text_columns: frozenset[str] = frozenset()
    """The columns in which a sheet has text that a number would not keep, such as ``1.10``."""


@dataclass
class Survey:
    """The kinds of value in each column, and the rows (from 0) that are not data."""

    kinds: dict[str, Kind] = field(default_factory=lambda: defaultdict(lambda: Kind(0)))
    not_data: list[int] = field(default_factory=list)
    notes: dict[int, str] = field(default_factory=dict)
    odd: Rows = field(default_factory=dict)


def typed_table(cells: AnyFrame, header: Header, conventions: Conventions) -> pl.LazyFrame:
    """Name and type the columns of text below a header, leaving out rows that are not data."""
    keys = cells.collect_schema().names()
    names = dict(zip(keys, [*header.names, *[""] * len(keys)], strict=False))
    survey = _checked_survey(cells, names, conventions)
    table = cells.lazy()
    if survey.not_data:
        is_data = ~pl.col("row").is_in(survey.not_data)
        table = table.with_row_index("row").filter(is_data).drop("row")
    kinds = {key: survey.kinds[key] for key in keys if names[key] or survey.kinds[key] & ~NO_VALUE}
    kinds |= {key: kinds[key] | Kind.TEXT for key in kinds.keys() & conventions.text_columns}
    for key in keys[len(header.names) :]:
        if key in kinds:
            example = table.select(pl.col(key).drop_nulls().first()).collect().item()
            raise SeqError(
                f"A row of {conventions.source} has more cells than the header's "
                f"{len(header.names)} ({example!r} is one too many). Put quotes around text that "
                "holds the separator, or name the column."
            )
    comma = conventions.options.decimal_comma
    if comma is None:
        comma = uses_decimal_comma(list(kinds.values()), conventions.separator)
    dtypes = {key: dtype_of(kind, comma) for key, kind in kinds.items()}
    nulls = _null_values(kinds, dtypes, names, conventions)
    if doubtful := [names[key] for key, kind in kinds.items() if is_doubtful(kind, dtypes[key])]:
        warn(
            f"Columns {listing(doubtful)} of {conventions.source} are kept as text: in numbers "
            "such as 1,234 or 1.234 the sign may mark decimals or thousands. If it marks "
            "decimals, pass decimal_comma=True (for a comma) or decimal_comma=False (a point)."
        )
    changed = [
        typed(key, kind, dtypes[key], nulls[key])
        for key, kind in kinds.items()
        if dtypes[key] is not pl.String or nulls[key] or Kind.UNTIDY in kind
    ]
    table = table.with_columns(changed)
    return _named(table, {key: names[key] for key in kinds})


def _checked_survey(cells: AnyFrame, names: dict[str, str], conventions: Conventions) -> Survey:
    """Survey the cells, and settle the rows that seem not to be people."""
    survey = _survey(cells, names, conventions.options)
    source = conventions.source
    dropped: list[int] = []
    while conventions.options.odd_rows == "drop" and survey.odd.keys() - dropped:
        dropped += survey.odd
        survey = _survey(cells, names, conventions.options, dropped)
    if conventions.options.odd_rows is None and survey.odd:
        row, example = min(survey.odd.items())
        raise SeqError(
            f"Row {row + 1:,} below the header of {source} is a total, units or a note rather "
            f"than a person, by the look of it: {listing(example, 5)}. Delete such rows, or pass "
            "odd_rows='drop'. If they are people, pass odd_rows='keep'."
        )
    if conventions.options.odd_rows is None and survey.notes:
        warn(
            f"{counted(len(survey.notes), 'row')} of {source} left out as notes: "
            f"{listing(survey.notes.values(), 3)}. Pass odd_rows='drop' to confirm that, or "
            "odd_rows='keep' if they are people.",
            public=f"{counted(len(survey.notes), 'row')} of the file left out as notes.",
        )
    return survey


def _survey(
    cells: AnyFrame, names: dict[str, str], options: Options, dropped: Sequence[int] = ()
) -> Survey:
    survey = Survey(not_data=list(dropped))
    offset = 0
    rows = max(1000, _BATCH_CELLS // len(names))
    batches = cells.collect_batches(chunk_size=rows) if isinstance(cells, pl.LazyFrame) else [cells]
    edges = None
    for batch in batches:
        void, notes = rows_without_data(batch, names)
        notes = {} if options.odd_rows == "keep" else notes
        for row, texts in notes.items():
            filled = list(filter(None, texts))
            if len(filled) == 1:
                survey.notes[offset + row] = filled[0]
            else:  # The other cells may be states, so only the user can have it dropped.
                survey.odd[offset + row] = filled
        survey.not_data += [offset + row for row in (*void, *notes)]
        data = batch.with_row_index("row", offset)
        offset += batch.height
        if survey.not_data:
            data = data.filter(~pl.col("row").is_in(survey.not_data))
        survey.odd |= inner_totals(data)
        edges = data if edges is None else edges.vstack(data)
        if edges.height > 2 * EDGE_ROWS:
            edges = edges.head(EDGE_ROWS).vstack(edges.tail(EDGE_ROWS))
        distinct = data.drop("row").select(pl.all().unique().implode())
        values = distinct.unpivot(variable_name="key").explode("value", empty_as_null=False)
        for kind, holders in kinds_of(values, options.null_values or ()):
            for key in holders.unique():
                survey.kinds[key] |= kind
    if edges is not None:
        survey.odd |= odd_edge_rows(edges, names)
    return survey


def _null_values(
    kinds: dict[str, Kind],
    dtypes: dict[str, type[pl.DataType]],
    names: dict[str, str],
    conventions: Conventions,
) -> dict[str, list[str]]:
    """Return the texts that mean missing in each column. ``NA`` may be R's word, or a state."""
    given = list(conventions.options.null_values or ())
    text = {key: kind for key, kind in kinds.items() if dtypes[key] is pl.String}
    among_numbers = Kind(0)
    for key in kinds.keys() - text.keys():
        among_numbers |= kinds[key]
    proven = conventions.written_by_r or Kind.NA in among_numbers
    # A file that leaves text cells blank has its way of saying missing, so NA is a value there.
    has_blanks = any(Kind.BLANK in kind for kind in text.values())
    na_is_null = conventions.options.null_values is None and (
        conventions.written_by_r or not has_blanks
    )
    with_na = [names[key] for key, kind in text.items() if Kind.NA in kind]
    if na_is_null and with_na and not proven:
        warn(
            f"NA in the columns {listing(with_na)} of {conventions.source} is read as missing, "
            "as R writes it. Pass null_values=['NA'] to confirm that, or null_values=[] if NA "
            "is a state.",
            public="NA is read as missing.",
        )
    nulls = {}
    for key, kind in kinds.items():
        markers = kind & (Kind.NA | Kind.MARKER)
        # A period in which everybody is missing, among periods coded by numbers.
        only_markers = not kind & ~NO_VALUE and markers in among_numbers
        if markers and (key not in text or only_markers):
            nulls[key] = [*given, "NA", *MARKERS]
        else:
            nulls[key] = [*given, "NA"] if na_is_null and Kind.NA in kind else given
    return nulls


def _named(table: pl.LazyFrame, names: dict[str, str]) -> pl.LazyFrame:
    """Give the columns their names. A first one without a name holds R's or pandas's row names."""
    first = next(iter(names))
    names = dict(names)
    if not names[first]:
        labels = table.select(first).collect().to_series()
        counts = labels.dtype == pl.Int64 and labels[0] in (0, 1)
        has_id = any(name.lower() == "id" for name in names.values())
        if counts and has_id and labels.diff()[1:].eq_missing(1).all():
            del names[first]
        else:
            names[first] = "row_name" if has_id else "id"
    final = {key: name or f"column_{int(key) + 1}" for key, name in names.items()}
    return table.select(pl.selectors.by_name(final)).rename(final)
