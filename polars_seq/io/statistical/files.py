"""Stata, SPSS and SAS files."""

import codecs
import contextlib
import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl
import pyreadstat

from polars_seq.core.errors import SeqError
from polars_seq.core.frames import col
from polars_seq.io.encodings import encoding_of
from polars_seq.io.options import Options
from polars_seq.io.statistical.dates import format_name, from_sas, from_spss, from_stata
from polars_seq.io.statistical.labels import with_labels

_Contents: TypeAlias = tuple[pl.DataFrame, dict[str, dict[Any, str]], dict[str, str]]
"""The table, and its variables' value labels and display formats."""

_FORMATS: dict[str, tuple[Any, Any]] = {
    ".dta": (pyreadstat.read_dta, from_stata),
    ".sav": (pyreadstat.read_sav, from_spss),
    ".zsav": (pyreadstat.read_sav, from_spss),
    ".por": (pyreadstat.read_por, from_spss),
    ".sas7bdat": (pyreadstat.read_sas7bdat, from_sas),
    ".xpt": (pyreadstat.read_xport, from_sas),
}
_DTYPES = {
    "int8": pl.Int8,
    "int16": pl.Int16,
    "int32": pl.Int32,
    "float": pl.Float32,
    "double": pl.Float64,
    "string": pl.String,
}
_ERRORS = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError)
# The reader makes a Python object of each cell, so it is given this many at a time.
_BATCH_CELLS = 8_000_000


def scan_statistical(path: Path, options: Options) -> pl.LazyFrame:
    """Read a file, with each labelled variable as an Enum in the order of its codes."""
    try:
        table, labels, formats = _decoded(path, options.encoding)
    except _ERRORS as error:
        raise SeqError(
            f"{path.name!r} cannot be read as a {path.suffix} file. Export it again or, if its "
            f"text is the cause, pass the right encoding=. ({error})"
        ) from error
    _, convert = _FORMATS[path.suffix.lower()]
    # A date has labels only for codes such as -1, which null_values may name.
    numbers = table.clear().select(pl.selectors.numeric())
    dated = [each.name for each in numbers if convert(each, formats[each.name]) is not each]
    codes = with_labels(table.select(map(col, dated)), labels, replace(options, labels=False))
    table = with_labels(table, {name: labels[name] for name in labels.keys() - dated}, options)
    return table.with_columns(
        convert(each, formats[each.name]).alias(each.name) for each in codes
    ).lazy()


def _decoded(path: Path, encoding: str | None) -> _Contents:
    """Read a file in the encoding that is given, or that it names, or that its text shows."""
    if encoding is not None or path.suffix.lower() == ".por":
        return _read(path, encoding)
    if _names_its_encoding(path):
        with contextlib.suppress(*_ERRORS):  # Converted files often keep their old bytes.
            return _read(path, None)
    # Each byte is a letter in Latin-1. Trying UTF-8 would not do: the reader drops a last é.
    contents = table, labels, _ = _read(path, "latin1")
    texts = {text for own in labels.values() for text in own.values()} | set(table.columns)
    for column in table.select(pl.selectors.string()):
        texts.update(column.filter(column.str.contains(r"[^\x00-\x7f]")).unique())
    sample = "".join(sorted(f"{text}\n" for text in texts if not text.isascii()))
    if not sample:
        return contents
    return _read(path, encoding_of(sample.encode("latin1", "replace"), repr(path.name)))


def _names_its_encoding(path: Path) -> bool:
    """Tell other files from SAS's transport files and those of Stata 13 (format 117) or earlier."""
    if path.suffix.lower() != ".dta":
        return path.suffix.lower() != ".xpt"
    with path.open("rb") as file:
        return re.match(rb"<stata_dta><header><release>(?!117)", file.read(40)) is not None


def _read(path: Path, encoding: str | None) -> _Contents:
    read, convert = _FORMATS[path.suffix.lower()]
    settings = {"output_format": "dict"}
    if encoding is not None:  # By the name that iconv knows.
        name = codecs.lookup(encoding).name.removesuffix("-sig").replace("_", "-")
        settings["encoding"] = {"mac-roman": "macintosh"}.get(name, name)
    _, about = read(path, metadataonly=True, **settings)
    schema = {name: _DTYPES[kind] for name, kind in about.readstat_variable_types.items()}
    n_rows = max(_BATCH_CELLS // max(len(schema), 1), 1)
    numbers = pl.DataFrame()
    if convert is from_stata and about.number_rows > n_rows:
        numbers = _stata_numbers(path, schema, n_rows)
    rest = {name: dtype for name, dtype in schema.items() if name not in numbers}
    batches = [pl.DataFrame(schema=rest)]
    n_read = 0
    while rest and n_read == (len(batches) - 1) * n_rows:
        part: dict[str, Any] = {"row_offset": n_read, "row_limit": n_rows}
        part |= {"usecols": list(rest)} if numbers.width else {}
        cells, _ = read(path, disable_datetime_conversion=True, **part, **settings)
        batches.append(pl.DataFrame(cells, schema=rest))
        n_read += len(batches[-1])
    columns = {**numbers.to_dict(), **pl.concat(batches).to_dict()}
    table = pl.DataFrame([columns[name] for name in schema])
    table = table.with_columns(pl.selectors.string().replace("", None))
    formats = {name: each or "" for name, each in about.original_variable_types.items()}
    labels = about.variable_value_labels
    if convert is from_sas:
        catalog = _catalog(path, settings)
        labels = {name: catalog.get(format_name(each), {}) for name, each in formats.items()}
    return table, labels, formats


def _stata_numbers(path: Path, schema: dict[str, Any], n_rows: int) -> pl.DataFrame:
    """Read the numbers of a file large enough to repay importing pandas, which is much quicker."""
    import pandas

    kinds = schema.items()
    raw = {"convert_dates": False, "convert_categoricals": False}
    with warnings.catch_warnings(), contextlib.suppress(ValueError):  # A format too new for it.
        warnings.simplefilter("ignore", UnicodeWarning)  # Its texts and names are not used.
        with pandas.read_stata(path, chunksize=n_rows, **raw) as chunks:
            return pl.concat(
                pl.DataFrame(
                    [
                        pl.Series(name, values.to_numpy(), nan_to_null=True).cast(dtype)
                        for (name, dtype), (_, values) in zip(kinds, chunk.items(), strict=True)
                        if dtype != pl.String
                    ]
                )
                for chunk in chunks
            )
    return pl.DataFrame()


def _catalog(path: Path, settings: dict[str, Any]) -> dict[str, dict[Any, str]]:
    """Return the formats in the catalogue beside a SAS file, where SAS keeps value labels."""
    for catalog in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
        if catalog.is_file():
            _, about = pyreadstat.read_sas7bcat(catalog, **settings)
            return {format_name(name): labels for name, labels in about.value_labels.items()}
    return {}
