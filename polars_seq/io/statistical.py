"""Stata, SPSS and SAS files, with their value labels."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import polars as pl
import polars_readstat

from polars_seq.core.errors import SeqError
from polars_seq.core.frames import col
from polars_seq.core.groups import natural_key
from polars_seq.io.options import Options
from polars_seq.sequences.states import distinct_values, spelling

_Labels = frozenset[tuple[str | None, str]]
_STATA_MONTHS = {"m": 1, "q": 3, "h": 6}


def scan_statistical(path: Path, options: Options) -> pl.LazyFrame:
    """Scan a file, with each labelled variable as an Enum in the order of its codes."""
    try:
        table: pl.LazyFrame = polars_readstat.scan_readstat(
            str(path), preserve_order=True, missing_string_as_null=True
        )
        variables = polars_readstat.ScanReadstat(str(path)).metadata_df.to_dicts()
        schema = table.collect_schema()
    except Exception as error:  # The reader raises plain exceptions.
        raise SeqError(
            f"{path.name!r} cannot be read as a {path.suffix} file. Export it again. ({error})"
        ) from error
    dates = [_stata_date(each["name"], each["format"], schema) for each in variables]
    table = table.with_columns(date for date in dates if date is not None)
    if not options.labels:
        return table
    if options.hold:  # Finding the codes in use would otherwise read the file once more.
        table = table.collect().lazy()
    catalog = _catalog(path)
    sharing = defaultdict(list)
    for variable in variables:
        if labels := _labels(variable, catalog):
            sharing[labels].append(variable["name"])
    return _with_labels(table, sharing) if sharing else table


def _stata_date(name: str, display: str | None, schema: pl.Schema) -> pl.Expr | None:
    """Correct Stata's weekly to yearly dates, whose counts the reader takes for days."""
    unit = re.match(r"%-?t([wmqhy])", display or "")
    if unit is None or schema.get(name) != pl.Date:
        return None
    count = (col(name) - pl.date(1960, 1, 1)).dt.total_days()
    if unit[1] == "y":
        return count
    if unit[1] == "w":  # Each of Stata's years has 52 weeks, the first starting on 1 January.
        return (pl.date(1960 + count // 52, 1, 1) + pl.duration(weeks=count % 52)).alias(name)
    months = count * _STATA_MONTHS[unit[1]]
    return pl.date(1960 + months // 12, months % 12 + 1, 1).alias(name)


def _catalog(path: Path) -> dict[str, dict[Any, str]]:
    """Return the formats in the catalogue beside a SAS file, where SAS keeps value labels."""
    if path.suffix.lower() in (".sas7bdat", ".xpt"):
        for catalog in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
            if catalog.is_file():
                formats = polars_readstat.read_sas7bcat(str(catalog))
                return {name.rstrip(".").upper(): labels for name, labels in formats.items()}
    return {}


def _labels(variable: dict[str, Any], catalog: dict[str, dict[Any, str]]) -> _Labels:
    if variable["value_label_codes"]:
        pairs = zip(variable["value_label_codes"], variable["value_label_labels"], strict=True)
        return frozenset((spelling(code), label) for code, label in pairs)
    labels = catalog.get(re.sub(r"[\d.]+$", "", variable["format"] or "").upper(), {})
    return frozenset((spelling(code), label) for code, label in labels.items())


def _with_labels(table: pl.LazyFrame, sharing: dict[_Labels, list[str]]) -> pl.LazyFrame:
    """Label together the variables that share labels, so that periods get one alphabet."""
    found = distinct_values(table, [name for names in sharing.values() for name in names])
    columns = []
    for pairs, names in sharing.items():
        codes = {code for name in names for code in map(spelling, found[name]) if code}
        known = {code: text for code, label in pairs if (text := spelling(label))}
        # An income with a label for "refused" is still a number.
        if not codes or 2 * len(codes & known.keys()) <= len(codes):
            continue
        texts = {code: known.get(code, code) for code in sorted(codes, key=natural_key)}
        times = Counter(texts.values())
        label_of: dict[str | None, str] = {
            code: text if times[text] == 1 else f"{text} ({code})" for code, text in texts.items()
        }
        dtype = pl.Enum(label_of.values())
        for name in names:
            old = found[name]
            new = pl.Series([label_of.get(spelling(value)) for value in old], dtype=dtype)
            columns.append(col(name).replace_strict(old, new, default=None, return_dtype=dtype))
    return table.with_columns(columns)
