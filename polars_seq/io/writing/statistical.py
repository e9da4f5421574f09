"""Tables as Stata and SPSS files, with value labels."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import pyreadstat

from polars_seq.core.errors import SeqError, listing, warn
from polars_seq.core.groups import natural_key
from polars_seq.io.writing.spreadsheets import flat

_LARGEST_LONG = 2_147_483_620  # Above it are Stata's codes for missing.
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,8}")


@dataclass(frozen=True)
class _Program:
    """What a program allows in names and labels. Lengths are in bytes."""

    name: str
    name_length: int
    reserved: str
    title_length: int
    label_length: int
    text_length: int


_STATA = _Program(
    "Stata",
    name_length=32,
    reserved=r"byte|double|float|if|in|int|long|str(L|\d+)|using|with"
    r"|_(all|b|coef|cons|[nN]|pi|pred|rc|se|skip)",
    title_length=80,
    label_length=32_000,
    text_length=2_000_000_000,
)
_SPSS = _Program(
    "SPSS",
    name_length=64,
    reserved=r"(?i)all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with|_.*",
    title_length=255,
    label_length=120,
    text_length=32_767,
)


def write_statistical(
    table: pl.DataFrame, path: Path, suffix: str, periods: Mapping[str, str]
) -> None:
    """Write a file. `periods` has a title for each column that holds a sequence's period."""
    program = _STATA if suffix == ".dta" else _SPSS
    names = _legal_names(table.columns, program)
    if renamed := [old for old, new in names.items() if old != new and old not in periods]:
        changes = listing((f"{old!r} as {names[old]!r}" for old in renamed), quote=False)
        warn(f"{program.name} does not allow some names, so these are written: {changes}.")
    titles = {old: old for old in renamed} | dict(periods)
    columns = []
    labels = {}
    for column in table:
        name = names[column.name]
        if column.dtype in (pl.Enum, pl.Categorical):
            labels[name] = _coded(column, program)
            code_of = {label: code for code, label in labels[name].items()}
            column = column.cast(pl.String).replace_strict(code_of, return_dtype=pl.Int32)
        columns.append(_storable(column, program).alias(name))
    settings: dict[str, Any] = {
        "variable_value_labels": {name: own for name, own in labels.items() if own},
        "column_labels": {
            names[old]: _cut(title, program.title_length) for old, title in titles.items()
        },
    }
    stored = pl.DataFrame(columns)
    try:
        if program is _STATA:
            # Version 14 is the first with Unicode. Later ones differ only past 32,767 variables.
            pyreadstat.write_dta(stored, path, version=14, **settings)
        else:
            pyreadstat.write_sav(stored, path, row_compress=True, **settings)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise OSError(None, str(error)) from error


def _legal_names(names: list[str], program: _Program) -> dict[str, str]:
    def legal(name: str) -> str:
        word = re.sub(r"\W+", "_", name).rstrip("_")
        starts_well = word[:1].isalpha() or word.startswith("_")
        return _cut(
            word if starts_well and not re.fullmatch(program.reserved, word) else f"v_{word}",
            program.name_length,
        )

    fold = str if program is _STATA else str.casefold  # SPSS ignores the case of names.
    chosen: dict[str, str] = {}
    taken = set()
    for name in sorted(names, key=lambda name: legal(name) != name):  # Legal names stay.
        new = legal(name)
        copies = 1
        while fold(new) in taken:
            copies += 1
            new = f"{_cut(legal(name), program.name_length - 6)}_{copies}"
        taken.add(fold(new))
        chosen[name] = new
    return chosen


def _cut(text: str, n_bytes: int) -> str:
    return text.encode()[:n_bytes].decode(errors="ignore")


def _coded(column: pl.Series, program: _Program) -> dict[int, str]:
    """Code categories from 1, in their order. Those that are whole numbers are their own codes."""
    if isinstance(column.dtype, pl.Enum):
        labels = column.dtype.categories.to_list()
    else:
        labels = sorted(column.cast(pl.String).drop_nulls().unique(), key=natural_key)
    if long := [label for label in labels if len(label.encode()) > program.label_length]:
        raise SeqError(
            f"{program.name} allows {program.label_length} bytes in a value label, but "
            f"{column.name!r} has {long[0]!r}. Shorten it, as with recode() or name_clusters()."
        )
    if all(map(_WHOLE.fullmatch, labels)):
        return {int(label): label for label in sorted(labels, key=int)}
    return dict(enumerate(labels, start=1))


def _storable(column: pl.Series, program: _Program) -> pl.Series:
    """Give a column a type that holds its values exactly."""
    column = flat(column)
    dtype = column.dtype
    if dtype.is_integer() or dtype in (pl.Boolean, pl.Null):
        sizes = column.cast(pl.Float64).abs()
        if (sizes >= 2.0**53).any():
            return column.cast(pl.String)
        return column.cast(pl.Float64 if (sizes > _LARGEST_LONG).any() else pl.Int32)
    if dtype.is_numeric():
        numbers = column.cast(pl.Float64)
        if numbers.is_infinite().any():
            warn(f"{program.name} has no infinity, so in {column.name!r} it is written as missing.")
        return numbers.set(~numbers.is_finite().fill_null(False), None)
    if dtype == pl.String and (column.str.len_bytes() > program.text_length).any():
        raise SeqError(
            f"Column {column.name!r} has text longer than the {program.text_length:,} bytes that "
            f"{program.name} allows. Drop it, or write the table as .csv or .parquet."
        )
    if dtype == pl.String:  # Blank is missing text, and the writer fails on nulls among long texts.
        return column.fill_null("")
    return column.dt.replace_time_zone(None) if dtype == pl.Datetime else column
