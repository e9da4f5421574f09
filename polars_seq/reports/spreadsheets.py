"""Tables as CSV that is safe to open in a spreadsheet."""

import json

import polars as pl

# Spreadsheets run a cell that starts like this, unless it is a plain number.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+-]?[0-9]+([.,][0-9]+)?$"


def as_csv(table: pl.DataFrame) -> str:
    """Return CSV in which an apostrophe keeps text such as ``=1+1`` from being run."""
    header = _as_text(pl.Series(table.columns, dtype=pl.String))
    return pl.DataFrame(
        [_flat(column).alias(name) for name, column in zip(header, table, strict=True)]
    ).write_csv()


def _flat(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Duration, pl.Binary):
        texts = [json.dumps(value, ensure_ascii=False, default=str) for value in column.to_list()]
        return pl.Series(texts, dtype=pl.String).set(column.is_null(), None)
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return _as_text(column.cast(pl.String))
    return column


def _as_text(text: pl.Series) -> pl.Series:
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(runs.fill_null(False), text)
