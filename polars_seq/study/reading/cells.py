"""From cells of text to typed columns, for text files and sheets alike.

One pass notes the kinds of value that each column holds. Types follow from the whole column,
never from its first rows, so that no late value is rounded or lost.
"""

from __future__ import annotations

import enum
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from polars_seq.core.errors import SeqError, listing, warn
from polars_seq.core.typing import AnyFrame
from polars_seq.study.reading.headers import Header

_PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"
_MARKERS = ("NaN", "nan", "N/A", "n/a", "#N/A", "#NULL!", "NULL", ".")
_TOTAL = r"(?i)^(grand )?totals?:?$"
_FENCE = "```"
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
    DATE = enum.auto()
    TEXT = enum.auto()
    UNTIDY = enum.auto()


_NO_VALUE = Kind.BLANK | Kind.NA | Kind.MARKER | Kind.UNTIDY
_POINTS = Kind.WHOLE | Kind.POINT | Kind.POINT_OR_THOUSANDS
_COMMAS = Kind.COMMA | Kind.COMMA_OR_THOUSANDS
# The first that fits counts. A leading zero or a 19th digit marks a code, which stays text.
_DIGITS, _EXPONENT = r"[+-]?(0|[1-9][0-9]{0,17})", r"([eE][+-]?[0-9]{1,3})?"
_NUMBERS = {
    Kind.INTEGER: _DIGITS,
    Kind.POINT_OR_THOUSANDS: r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}",
    Kind.COMMA_OR_THOUSANDS: r"[+-]?[1-9][0-9]{0,2},[0-9]{3}",
    Kind.WHOLE: rf"{_DIGITS}\.0+",
    Kind.POINT: rf"({_DIGITS}(\.[0-9]+)?|[+-]?\.[0-9]+){_EXPONENT}",
    Kind.COMMA: rf"({_DIGITS}|[+-]?),[0-9]+{_EXPONENT}",
}


@dataclass(frozen=True)
class Conventions:
    """What is known of a file's way of writing values."""

    source: str
    null_values: Sequence[str] | None
    decimal_comma: bool | None
    separator: str | None
    """None for a sheet, whose own numbers always come with a point."""
    written_by_r: bool = False


@dataclass
class Survey:
    """The kinds of value in each column, and the rows (from 0) that are not data."""

    kinds: dict[str, Kind] = field(default_factory=lambda: defaultdict(lambda: Kind(0)))
    not_data: list[int] = field(default_factory=list)
    n_rows: int = 0


def tidy_text(text: str | None) -> str:
    """Strip one cell, and compose its accents."""
    return unicodedata.normalize("NFC", (text or "").strip(_PADDING))


def typed_table(cells: AnyFrame, header: Header, conventions: Conventions) -> pl.LazyFrame:
    """Name and type the columns of text below a header, leaving out rows that are not data."""
    keys = cells.collect_schema().names()
    names = dict(zip(keys, [*header.names, *[""] * len(keys)], strict=False))
    survey = _survey(cells, names, conventions)
    table = cells.lazy()
    if survey.not_data:
        is_data = ~pl.col("row").is_in(survey.not_data)
        table = table.with_row_index("row").filter(is_data).drop("row")
    kinds = {key: survey.kinds[key] for key in keys if names[key] or survey.kinds[key] & ~_NO_VALUE}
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
            "decimals, pass decimal_comma=True (for a comma) or False (for a point)."
        )
    table = table.select(_typed(key, kinds[key], dtypes[key], nulls[key]) for key in kinds)
    return _named(table, {key: names[key] for key in kinds})


def _tidy(cell: pl.Expr) -> pl.Expr:
    return cell.str.strip_chars(_PADDING).str.normalize("NFC")


def _survey(cells: AnyFrame, names: dict[str, str], conventions: Conventions) -> Survey:
    survey = Survey()
    rows = max(1000, _BATCH_CELLS // len(names))
    batches = cells.collect_batches(chunk_size=rows) if isinstance(cells, pl.LazyFrame) else [cells]
    for batch in batches:
        skipped = _rows_without_data(batch, names, conventions.source)
        survey.not_data.extend(skipped.cast(pl.Int64) + survey.n_rows)
        survey.n_rows += batch.height
        data = (
            batch.filter(~pl.int_range(pl.len()).is_in(skipped.to_list()))
            if len(skipped)
            else batch
        )
        distinct = [column.unique() for column in data]
        values = pl.DataFrame({"key": data.columns, "value": distinct}).explode("value")
        for kind, keys in _kinds(values, conventions.null_values or ()):
            for key in keys.unique():
                survey.kinds[key] |= kind
    return survey


def _rows_without_data(batch: pl.DataFrame, names: dict[str, str], source: str) -> pl.Series:
    """Find empty rows, totals, and the header again where files were joined end to end."""
    key, name = next(
        ((key, name) for key, name in names.items() if name), next(iter(names.items()))
    )
    lead = pl.col(key).str.strip_chars(_PADDING).fill_null("")
    rows = batch.with_row_index("row")
    suspects = rows.filter(lead.is_in(["", name, _FENCE]) | lead.str.contains(_TOTAL))
    if suspects.is_empty():
        return suspects["row"]
    cells = {key: _tidy(pl.col(key)).fill_null("") for key in names}
    empty = pl.all_horizontal(cell.is_in(["", _FENCE]) for cell in cells.values())
    again = pl.all_horizontal(cell == names[key] for key, cell in cells.items())
    # A header such as 1, 2, 3 or A, B may also be somebody's states.
    again &= len(names) > 2 and re.search(r"[^\W\d]{2}", name) is not None
    totals = suspects.filter(lead.str.contains(_TOTAL))["row"]
    if len(totals) == 1 and batch.slice(totals[0] + 1).select(empty.all()).item():
        raise SeqError(f"The last row of {source} is a total, not a person. Delete that row.")
    return suspects.filter(empty | again)["row"]


def _kinds(values: pl.DataFrame, null_values: Sequence[str]) -> Iterator[tuple[Kind, pl.Series]]:
    """Yield each kind with the columns (`key`) that hold it. Most values leave at an early test."""
    cell = pl.col("value")
    unusual = values.filter(cell.str.contains(r"^$|^ | $|[^ -~]"))
    if len(untidy := unusual.filter((_tidy(cell) != cell) | (cell == ""))):
        yield Kind.UNTIDY, untidy["key"]
        values = values.with_columns(_tidy(cell))
    tests = [
        (Kind.BLANK, cell.is_null() | cell.is_in(["", *null_values])),
        (Kind.NA, cell == "NA"),
        (Kind.MARKER, cell.is_in(_MARKERS)),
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
    if conventions.decimal_comma is not None:
        return conventions.decimal_comma
    numbers = [kind for kind in kinds if not kind & (Kind.TEXT | Kind.DATE)]
    if conventions.separator == ",":
        return False
    if any(kind & Kind.COMMA for kind in numbers):
        return True
    if conventions.separator is None or any(kind & (Kind.POINT | Kind.WHOLE) for kind in numbers):
        return False
    return None


def _dtype(kind: Kind, comma: bool | None) -> type[pl.DataType]:
    values = kind & ~_NO_VALUE
    if values == Kind.DATE:
        return pl.Date
    if not values or values & (Kind.TEXT | Kind.DATE):
        return pl.String
    if not values & ~(Kind.INTEGER | Kind.WHOLE):
        return pl.Int64
    # 1.234 is a decimal only beside numbers that show the point to be the decimal sign.
    points = not values & _COMMAS and (comma is False or values & (Kind.POINT | Kind.WHOLE))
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
    given = list(conventions.null_values or ())
    text = {key: kind for key, kind in kinds.items() if dtypes[key] is pl.String}
    among_numbers = Kind(0)
    for key in kinds.keys() - text.keys():
        among_numbers |= kinds[key]
    proven = conventions.written_by_r or Kind.NA in among_numbers
    # A file that leaves text cells blank has its way of saying missing, so NA is a value there.
    has_blanks = any(Kind.BLANK in kind for kind in text.values())
    na_is_null = conventions.null_values is None and (conventions.written_by_r or not has_blanks)
    with_na = [names[key] for key, kind in text.items() if Kind.NA in kind]
    if na_is_null and with_na and not proven:
        warn(
            f"NA in the columns {listing(with_na)} of {conventions.source} is read as missing, "
            "as R writes it. Pass null_values=['NA'] to confirm that, or null_values=[] if NA "
            "is a state."
        )
    nulls = {}
    for key, kind in kinds.items():
        markers = kind & (Kind.NA | Kind.MARKER)
        # A period in which everybody is missing, among periods coded by numbers.
        only_markers = not kind & ~_NO_VALUE and markers in among_numbers
        if markers and (key not in text or only_markers):
            nulls[key] = [*given, "NA", *_MARKERS]
        else:
            nulls[key] = [*given, "NA"] if na_is_null and Kind.NA in kind else given
    return nulls


def _typed(key: str, kind: Kind, dtype: type[pl.DataType], nulls: list[str]) -> pl.Expr:
    cell = pl.col(key)
    if Kind.UNTIDY in kind:
        cell, nulls = _tidy(cell), ["", *nulls]
    if nulls:
        cell = pl.when(~cell.is_in(nulls)).then(cell)
    if dtype is pl.Date:
        return cell.str.to_date("%Y-%m-%d")
    if dtype is pl.Int64 and Kind.WHOLE in kind:
        cell = cell.str.replace(r"\.0+$", "")
    if dtype is pl.Float64 and kind & _COMMAS:
        cell = cell.str.replace(",", ".", literal=True)
    return cell.cast(dtype)


def _named(table: pl.LazyFrame, names: dict[str, str]) -> pl.LazyFrame:
    """Give the columns their names. A first one without a name holds R's or pandas's row names."""
    first, names = next(iter(names)), dict(names)
    if not names[first]:
        labels = table.select(first).collect().to_series()
        counts = labels.dtype == pl.Int64 and labels[0] in (0, 1)
        has_id = any(name.lower() == "id" for name in names.values())
        if counts and has_id and labels.diff()[1:].eq_missing(1).all():
            del names[first]
        else:
            names[first] = "row_name" if has_id else "id"
    return table.select(
        pl.col(key).alias(name or f"column_{int(key) + 1}") for key, name in names.items()
    )
