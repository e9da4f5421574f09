"""The kinds of value that a cell of text may hold, and the type of a column of them."""

import enum
from collections.abc import Iterator, Sequence

import polars as pl

from polars_seq.io.headers import MARKERS, tidy_cells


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
    GROUPED_OR_CODES = enum.auto()
    GROUPED_POINT = enum.auto()
    GROUPED_COMMA = enum.auto()
    DATE = enum.auto()
    TEXT = enum.auto()
    UNTIDY = enum.auto()


NO_VALUE = Kind.BLANK | Kind.NA | Kind.MARKER | Kind.UNTIDY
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
    Kind.GROUPED_OR_CODES: r"[1-9][0-9]{2}(,[0-9]{3}){2,4}",  # 211,213,311 may list three jobs.
    # 1,200.5, 1,200,000 and 1.200,5. Without decimals, 12.345.678 and 12 345 may be ids.
    Kind.GROUPED_POINT: r"[+-]?[1-9][0-9]{0,2}(([,'\s][0-9]{3})+\.[0-9]+|(,[0-9]{3}){2,4})",
    Kind.GROUPED_COMMA: r"[+-]?[1-9][0-9]{0,2}([.'\s][0-9]{3})+,[0-9]+",
}


def kinds_of(values: pl.DataFrame, null_values: Sequence[str]) -> Iterator[tuple[Kind, pl.Series]]:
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


def uses_decimal_comma(kinds: list[Kind], separator: str | None) -> bool | None:
    """Tell the decimal sign from the columns of numbers; None if nothing shows it."""
    numbers = [kind for kind in kinds if not kind & (Kind.TEXT | Kind.DATE)]
    if separator == ",":
        return False
    if any(kind & (Kind.COMMA | Kind.GROUPED_COMMA) for kind in numbers):
        return True
    if separator is None or any(kind & _POINTS for kind in numbers):
        return False
    return None


def dtype_of(kind: Kind, comma: bool | None) -> type[pl.DataType]:
    values = kind & ~NO_VALUE
    if values == Kind.DATE:
        return pl.Date
    if values & ~Kind.INTEGER == Kind.POWER_OR_CODE:
        return pl.String
    if not values or values & (Kind.TEXT | Kind.DATE):
        return pl.String
    if not values & ~(Kind.INTEGER | Kind.WHOLE):
        return pl.Int64
    if values & Kind.GROUPED_OR_CODES and not values & Kind.GROUPED_POINT:
        return pl.String
    if values & Kind.GROUPED_COMMA:
        return pl.String if values & _POINTS else pl.Float64
    if values & Kind.GROUPED_POINT:
        return pl.String if values & Kind.COMMA else pl.Float64
    # 1.234 is a decimal only beside numbers that show the point to be the decimal sign.
    points = not values & _COMMAS and (comma is False or values & _POINTS)
    commas = comma and not values & Kind.POINT_OR_THOUSANDS
    return pl.Float64 if points or commas else pl.String


def is_doubtful(kind: Kind, dtype: type[pl.DataType]) -> bool:
    either = Kind.POINT_OR_THOUSANDS | Kind.COMMA_OR_THOUSANDS
    return dtype is pl.String and bool(kind & either) and not kind & (Kind.TEXT | Kind.DATE)


def typed(key: str, kind: Kind, dtype: type[pl.DataType], nulls: list[str]) -> pl.Expr:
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
