"""R's .rds and .RData files: data frames, matrices and TraMineR's sequence objects."""

import lzma
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from rdata.parser import CharFlags, RObject, RObjectType, parse_data

from polars_seq.core.errors import SeqError, listing, warn
from polars_seq.core.frames import col
from polars_seq.io.encodings import encoding_of
from polars_seq.io.libraries import in_meant_order
from polars_seq.io.options import Options
from polars_seq.io.statistical.dates import clock, moments, periods
from polars_seq.io.statistical.labels import with_labels
from polars_seq.sequences.reshape.wide import from_wide
from polars_seq.sequences.states import spelling
from polars_seq.sequences.time.times import DAY
from polars_seq.sequences.weights import weighted

_VECTORS = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.STR)
# R reads what it marks as Latin-1 as Windows-1252.
_ENCODINGS: dict[int, str] = {
    CharFlags.UTF8: "utf-8",
    CharFlags.LATIN1: "cp1252",
    CharFlags.ASCII: "ascii",
}
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": DAY, "weeks": 7 * DAY}
_ERRORS = (ValueError, NotImplementedError, AssertionError, LookupError, lzma.LZMAError)


@dataclass(frozen=True)
class _Object:
    """An object as R stored it, and the encoding of the text in it that names none."""

    stored: RObject
    encoding: str | None
    source: str

    @cached_property
    def attributes(self) -> dict[str, "_Object"]:
        return dict(self.pairs(self.stored.attributes))

    def pairs(self, node: RObject | None) -> Iterator[tuple[str, "_Object"]]:
        """Yield the named items of a pairlist, which holds attributes or a workspace."""
        while node is not None and node.info.type is RObjectType.LIST and node.tag is not None:
            symbol = node.tag.referenced_object or node.tag
            item, node = node.value
            yield self._texts([symbol.value])[0], _Object(item, self.encoding, self.source)

    def attribute(self, name: str) -> list[Any]:
        found = self.attributes.get(name)
        return found.values().to_list() if found and found.stored.info.type in _VECTORS else []

    def items(self) -> list["_Object"]:
        return [_Object(item, self.encoding, self.source) for item in self.stored.value]

    def values(self) -> pl.Series:
        """Return a vector's own values, whatever its class."""
        stored = self.stored.value
        if self.stored.info.type is RObjectType.STR:
            return pl.Series(self._texts(stored), dtype=pl.String)
        data = np.ma.getdata(stored)
        values = pl.Series(data.astype(data.dtype.newbyteorder("=")))
        if "integer64" in self.attribute("class"):  # Stored in the bits of a double.
            return pl.Series(values.to_numpy().view(np.int64)).replace(-(2**63), None)
        if values.dtype.is_float():
            return values.fill_nan(None)
        return values.set(pl.Series(np.ma.getmaskarray(stored)), None)

    def _texts(self, strings: list[RObject]) -> list[Any]:
        mask = sum(_ENCODINGS)
        marked = [(each.value, each.info.gp & mask) for each in strings]
        unmarked = b"\n".join({text: None for text, flag in marked if text and not flag})
        native = self.encoding or encoding_of(unmarked, self.source)
        return [
            None if text is None else text.decode(_ENCODINGS.get(flag, native))
            for text, flag in marked
        ]

    @property
    def is_table(self) -> bool:
        is_matrix = self.stored.info.type in _VECTORS and len(self.attribute("dim")) == 2
        return is_matrix or "data.frame" in self.attribute("class")


def scan_r(path: Path, options: Options) -> pl.LazyFrame:
    """Read a file's one table, or that named by `table`. No R code is run."""
    source = repr(path.name)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About the extension, which does not matter.
            parsed = parse_data(path.read_bytes(), extension=path.suffix.lower())
        whole = _Object(parsed.object, options.encoding or parsed.extra.encoding, source)
        return _frame(_chosen(whole, options.table), options).lazy()
    except SeqError:
        raise
    except UnicodeError as error:
        raise SeqError(f"The text in {source} cannot be decoded. Pass its encoding=.") from error
    except _ERRORS as error:
        raise SeqError(
            f"{source} cannot be read as a file of R's. In R, save the data frame on its own, "
            f"with saveRDS(). ({error!s:.200})"
        ) from error


def _chosen(whole: _Object, name: str | None) -> _Object:
    if whole.is_table:
        if name is not None:
            raise SeqError(f"{whole.source} holds just one table. Leave table= out.")
        return whole
    objects = dict(whole.pairs(whole.stored))
    if whole.stored.info.type is RObjectType.VEC:
        objects = dict(zip(whole.attribute("names"), whole.items(), strict=False))
    tables = {each: found for each, found in objects.items() if found.is_table}
    if not tables:
        raise SeqError(f"{whole.source} holds no data frame, matrix or sequence object. Save one.")
    if name is None and len(tables) == 1:
        (name,) = tables
    if name not in tables:
        raise SeqError(
            f"Say which object of {whole.source} to read, with table=. "
            f"It has {listing(tables, 20)}."
        )
    return tables[name]


def _frame(table: _Object, options: Options) -> pl.DataFrame:
    labels = {}
    if table.stored.info.type is RObjectType.VEC:
        names = table.attribute("names")
        rows = table.attribute("row.names")
        columns = []
        for name, item in zip(names, table.items(), strict=True):
            if item.stored.info.type not in _VECTORS or item.attribute("dim")[1:] > [1]:
                warn(f"Column {name!r} of {table.source} holds a list or a table, and is left out.")
                continue
            columns.append(_column(item).alias(name))
            if coded := item.attributes.get("labels"):  # As haven keeps Stata's and SPSS's.
                labels[name] = dict(zip(coded.values(), coded.attribute("names"), strict=False))
    else:
        n_rows, n_columns = table.attribute("dim")
        margins = table.attributes["dimnames"].items() if "dimnames" in table.attributes else []
        rows, names = [
            each.values().to_list() if each.stored.value else [] for each in margins
        ] or [[], []]
        names = names or [f"V{place + 1}" for place in range(n_columns)]
        cells = _column(table)
        columns = [cells.slice(i * n_rows, n_rows).alias(name) for i, name in enumerate(names)]
    if len(set(names)) < len(names):
        raise SeqError(f"Columns of {table.source} share a name. In R, use make.unique(names(x)).")
    frame = pl.DataFrame(columns)
    if "stslist" in table.attribute("class"):
        frame = _sequences(frame, table, options)
    else:
        frame = with_labels(frame, labels, options)
    has_id = any(name.lower() == "id" for name in frame.columns)
    # R stores the row names 1, 2, 3 as NA and their number.
    if rows and rows[0] is not None and (isinstance(rows[0], str) or not has_id):
        ids = pl.Series("row_name" if has_id else "id", rows)
        numbers = ids.cast(pl.Int64, strict=False)  # So that they match a data frame's ids.
        frame.insert_column(0, numbers if numbers.cast(ids.dtype).equals(ids) else ids)
    return frame


def _column(vector: _Object) -> pl.Series:
    values = vector.values()
    classes = vector.attribute("class")
    if "factor" in classes:
        levels = pl.Series(vector.attribute("levels"), dtype=pl.String).replace("", None)
        order = levels.drop_nulls().unique(maintain_order=True).to_list()
        dtype = pl.Enum(order if "ordered" in classes else in_meant_order(order))
        return levels.cast(dtype).gather(values - 1)
    if "Date" in classes:
        return moments(values.cast(pl.Float64) * DAY).dt.date()
    if "POSIXct" in classes:
        zone = next(filter(None, vector.attribute("tzone")), None)
        if zone is None and (values % DAY).max():
            warn(
                f"Times in {vector.source} name no time zone, and are read in UTC, so midnight "
                "elsewhere may fall on the day before. Give them the zone of the computer that "
                "saved them, with dt.convert_time_zone()."
            )
        utc = moments(values.cast(pl.Float64)).dt.replace_time_zone("UTC")
        return utc.dt.convert_time_zone(zone or "UTC")
    if "difftime" in classes:
        seconds = values.cast(pl.Float64) * _SECONDS[vector.attribute("units")[0]]
        return clock(seconds) if "hms" in classes else values
    if "yearmon" in classes:
        months = (values * 12).round().cast(pl.Int64)
        return periods(months // 12, months % 12 + 1, "m")
    if "yearqtr" in classes:
        quarters = (values * 4).round().cast(pl.Int64)
        return periods(quarters // 4, quarters % 4 + 1, "q")
    is_missing = values.is_in(vector.attribute("na_values") or [None])  # SPSS's, through haven.
    if bounds := vector.attribute("na_range"):
        is_missing |= values.is_between(*bounds)
    values = values.set(is_missing.fill_null(False), None)
    return values.replace("", None) if values.dtype == pl.String else values


def _sequences(wide: pl.DataFrame, table: _Object, options: Options) -> pl.DataFrame:
    """Turn TraMineR's object into a sequence column, with its alphabet, lengths and weights."""
    nulls = options.null_values or []
    states = [each for each in map(spelling, table.attribute("alphabet")) if each not in nulls]
    void = table.attribute("void")
    cells = wide.cast(pl.String)
    frame = from_wide(
        cells, cells.columns, states=states, null_values=[*table.attribute("nr"), *void, *nulls]
    )
    ends = (
        pl.when(~col(name).is_in(void)).then(place + 1) for place, name in enumerate(cells.columns)
    )
    lengths = cells.select(pl.max_horizontal(ends).fill_null(0)).to_series()
    frame = frame.with_columns(pl.col("seq").list.head(pl.lit(lengths)))
    if weights := table.attribute("weights"):
        return weighted(frame.with_columns(weight=pl.Series(weights)), "weight").drop("weight")
    return frame
