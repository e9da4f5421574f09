"""From cells of text to typed columns, for text files and sheets alike.

One pass notes the kinds of value that each column holds. Types follow from the whole column,
never from its first rows, so that no late value is rounded or lost.
"""

import enum
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from polars_seq.core.errors import SeqError, counted, listing, warn
from polars_seq.core.typing import AnyFrame
from polars_seq.io.headers import MARKERS, Header, tidy_cells
from polars_seq.io.odd_rows import EDGE_ROWS, Rows, inner_totals, odd_edge_rows, rows_without_data
from polars_seq.io.options import Options

_BATCH_CELLS = 4_000_000


class Kind(enum.IntFlag):
    """What a cell holds."""

    BLANK = enum.auto()
    NA = enum.auto()
    MARKER = enum.auto()
    INTEGER = enum.auto()
    POINT_OR_THOUSANDS = enum.auto()
    COMMA_OR_THOUSANDS = enum.auto()
    WHOLE = enum.auto()
    POINT = enum.auto()
    COMMA = enum.auto()
    POWER_OR_CODE = enum.auto()
    GROUPED_POINT = enum.auto()
    GROUPED_COMMA = enum.auto()
    DATE = enum.auto()
    TEXT = enum.auto()
    UNTIDY = enum.auto()


_NO_VALUE = Kind.BLANK | Kind.NA | Kind.MARKER | Kind.UNTIDY
_POINTS = Kind.POINT | Kind.WHOLE | Kind.GROUPED_POINT
_COMMAS = Kind.COMMA | Kind.COMMA_OR_THOUSANDS | Kind.GROUPED_COMMA
# The first that fits counts. A leading zero or a 19th digit marks a code, which stays text.
_DIGITS = r"[+-]?(0|[1-9][0-9]{0,17})"
_EXPONENT = r"([eE][+-]?[0-9]{1,3})?"
_NUMBERS = {
    Kind.INTEGER: _DIGITS,
    Kind.POINT_OR_THOUSANDS: r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}",
    Kind.COMMA_OR_THOUSANDS: r"[+-]?[1-9][0-9]{0,2},[0-9]{3}",
    Kind.WHOLE: rf"{_DIGITS}\.0+",
    Kind.POWER_OR_CODE: r"[0-9]+[eE][0-9]+",  # Programs write 1e+05, so 12E45 may be an id.
    Kind.POINT: rf"({_DIGITS}(\.[0-9]+)?|[+-]?\.[0-9]+){_EXPONENT}",
    Kind.COMMA: rf"({_DIGITS}|[+-]?),[0-9]+{_EXPONENT}",
    # 1,200.5, 1,200,000 and 1.200,5. Without decimals, 12.345.678 and 12 345 may be ids.
    Kind.GROUPED_POINT: r"[+-]?[1-9][0-9]{0,2}(([,'\s][0-9]{3})+\.[0-9]+|(,[0-9]{3}){2,4})",
    Kind.GROUPED_COMMA: r"[+-]?[1-9][0-9]{0,2}([.'\s][0-9]{3})+,[0-9]+",
}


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
    kinds = {key: survey.kinds[key] for key in keys if names[key] or survey.kinds[key] & ~_NO_VALUE}
    kinds |= {key: kinds[key] | Kind.TEXT for key in kinds.keys() & conventions.text_columns}
    for key in keys[len(header.names) :]:
        if key in kinds:
            example = table.select(pl.col(key).drop_nulls().first()).collect().item()
            raise SeqError(
                f"A row of {conventions.source} has more cells than the header's "
                f"{len(header.names)} ({example!r} is one too many). Put quotes around text that "
                "holds the separator, or name the column."
            )
    comma = _uses_decimal_comma(list(kinds.values()), conventions)
    dtypes = {key: _dtype(kind, comma) for key, kind in kinds.items()}
    nulls = _null_values(kinds, dtypes, names, conventions)
    if doubtful := [names[key] for key, kind in kinds.items() if _is_doubtful(kind, dtypes[key])]:
        warn(
            f"Columns {listing(doubtful)} of {conventions.source} are kept as text: in numbers "
            "such as 1,234 or 1.234 the sign may mark decimals or thousands. If it marks "
            "decimals, pass decimal_comma=True (for a comma) or decimal_comma=False (a point)."
        )
    changed = [
        _typed(key, kind, dtypes[key], nulls[key])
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
        for kind, holders in _kinds(values, options.null_values or ()):
            for key in holders.unique():
                survey.kinds[key] |= kind
    if edges is not None:
        survey.odd |= odd_edge_rows(edges, names)
    return survey


def _kinds(values: pl.DataFrame, null_values: Sequence[str]) -> Iterator[tuple[Kind, pl.Series]]:
    """Yield each kind with the columns (`key`) that hold it. Most values leave at an early test."""
    cell = pl.col("value")
    unusual = values.filter(cell.str.contains(r"^$|^ | $|[^ -~]"))
    if len(untidy := unusual.filter((tidy_cells(cell) != cell) | (cell == ""))):
        yield Kind.UNTIDY, untidy["key"]
        values = values.with_columns(tidy_cells(cell))
    tests = [
        (Kind.BLANK, cell.is_null() | cell.is_in(["", *null_values])),
        (Kind.NA, cell == "NA"),
        (Kind.MARKER, cell.is_in(MARKERS)),
        (Kind.TEXT, cell.str.contains(r"^[^0-9+.,-]")),
        *((kind, cell.str.contains(f"^(?:{pattern})$")) for kind, pattern in _NUMBERS.items()),
        (Kind.TEXT, ~cell.str.contains(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$")),
        (Kind.DATE, cell.str.to_date("%Y-%m-%d", strict=False).is_not_null()),
    ]
    for kind, test in tests:
        if len(values) and (fits := values.select(test).to_series()).any():
            yield kind, values["key"].filter(fits)
            values = values.filter(~fits)
    yield Kind.TEXT, values["key"]


def _uses_decimal_comma(kinds: list[Kind], conventions: Conventions) -> bool | None:
    """Tell the decimal sign from the columns of numbers; None if nothing shows it."""
    if conventions.options.decimal_comma is not None:
        return conventions.options.decimal_comma
    numbers = [kind for kind in kinds if not kind & (Kind.TEXT | Kind.DATE)]
    if conventions.separator == ",":
        return False
    if any(kind & (Kind.COMMA | Kind.GROUPED_COMMA) for kind in numbers):
        return True
    if conventions.separator is None or any(kind & _POINTS for kind in numbers):
        return False
    return None


def _dtype(kind: Kind, comma: bool | None) -> type[pl.DataType]:
    values = kind & ~_NO_VALUE
    if values == Kind.DATE:
        return pl.Date
    if values & ~Kind.INTEGER == Kind.POWER_OR_CODE:
        return pl.String
    if not values or values & (Kind.TEXT | Kind.DATE):
        return pl.String
    if not values & ~(Kind.INTEGER | Kind.WHOLE):
        return pl.Int64
    if values & Kind.GROUPED_COMMA:
        return pl.String if values & _POINTS else pl.Float64
    if values & Kind.GROUPED_POINT:
        return pl.String if values & Kind.COMMA else pl.Float64
    # 1.234 is a decimal only beside numbers that show the point to be the decimal sign.
    points = not values & _COMMAS and (comma is False or values & _POINTS)
    commas = comma and not values & Kind.POINT_OR_THOUSANDS
    return pl.Float64 if points or commas else pl.String


def _is_doubtful(kind: Kind, dtype: type[pl.DataType]) -> bool:
    either = Kind.POINT_OR_THOUSANDS | Kind.COMMA_OR_THOUSANDS
    return dtype is pl.String and bool(kind & either) and not kind & (Kind.TEXT | Kind.DATE)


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
        only_markers = not kind & ~_NO_VALUE and markers in among_numbers
        if markers and (key not in text or only_markers):
            nulls[key] = [*given, "NA", *MARKERS]
        else:
            nulls[key] = [*given, "NA"] if na_is_null and Kind.NA in kind else given
    return nulls


def _typed(key: str, kind: Kind, dtype: type[pl.DataType], nulls: list[str]) -> pl.Expr:
    cell = pl.col(key)
    if Kind.UNTIDY in kind:
        cell = tidy_cells(cell)
        nulls = ["", *nulls]
    if nulls:
        cell = pl.when(~cell.is_in(nulls)).then(cell)
    if dtype is pl.Date:
        return cell.str.to_date("%Y-%m-%d")
    if dtype is pl.Int64 and Kind.WHOLE in kind:
        cell = cell.str.replace(r"\.0+$", "")
    if dtype is pl.Float64 and kind & (Kind.GROUPED_POINT | Kind.GROUPED_COMMA):
        cell = cell.str.replace_all(r"[,'\s]" if Kind.GROUPED_POINT in kind else r"[.'\s]", "")
    if dtype is pl.Float64 and kind & _COMMAS:
        cell = cell.str.replace(",", ".", literal=True)
    return cell.cast(dtype)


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
