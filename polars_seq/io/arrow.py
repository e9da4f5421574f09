"""Arrow's dictionary columns, which is how pandas and R save categoricals and factors.

polars reads them without the order of their levels, and refuses pandas's if they have a null.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from polars_seq.core.frames import col
from polars_seq.core.limits import MAX_STATES
from polars_seq.io.libraries import in_meant_order


@contextmanager
def _damage_as_os_error() -> Iterator[None]:
    """Raise what `read` reports as an unreadable file, since it does not import pyarrow."""
    try:
        yield
    except pa.ArrowException as error:
        raise OSError(str(error)) from error


@_damage_as_os_error()
def scan_arrow_table(source: Any) -> pl.LazyFrame:
    """Scan anything that offers Arrow's stream interface."""
    table = pa.table(source)
    levels = _as_enums(_factors(table.schema), table.to_batches())
    return pl.DataFrame(table).lazy().with_columns(levels)


@_damage_as_os_error()
def scan_arrow_file(path: Path) -> pl.LazyFrame:
    """Scan a file, or a saved stream. With factors, it is held whole."""
    is_stream = path.suffix.lower() == ".arrows"
    with pa.OSFile(str(path)) as file:
        reader = pa.ipc.open_stream(file) if is_stream else pa.ipc.open_file(file)
        if _factors(reader.schema):
            return scan_arrow_table(reader.read_all())
    return pl.read_ipc_stream(path).lazy() if is_stream else pl.scan_ipc(path, glob=False)


@_damage_as_os_error()
def parquet_factors(files: Sequence[Path]) -> list[pl.Expr]:
    """Return the casts that give Parquet files' factors their levels. Only those are read."""
    factors = _factors(pq.read_schema(files[0]))
    names = [field.name for field in factors]
    batches = (
        batch for file in files for batch in pq.ParquetFile(file).iter_batches(columns=names)
    )
    return _as_enums(factors, batches)


def _factors(schema: pa.Schema) -> list[pa.Field]:
    """Return the dictionary columns, but for polars's own, which it marks and reads right."""
    return [
        field
        for field in schema
        if pa.types.is_dictionary(field.type)
        and not any(key.startswith(b"_PL_") for key in field.metadata or {})
    ]


def _as_enums(factors: list[pa.Field], batches: Iterable[pa.RecordBatch]) -> list[pl.Expr]:
    """Return a cast for each factor. One with more levels than states can have, of ids, is left."""
    levels: dict[str, dict[str, None]] = {field.name: {} for field in factors}
    for batch in batches if factors else ():
        for name, known in list(levels.items()):
            column = batch.column(name)
            labels = getattr(column, "dictionary", column).unique().drop_null()
            known |= dict.fromkeys(pl.Series(labels[: MAX_STATES + 1]).cast(pl.String))
            if len(known) > MAX_STATES:
                del levels[name]
        if not levels:
            break
    is_ordered = {field.name: field.type.ordered for field in factors}
    return [
        col(name)
        .cast(pl.String)
        .cast(pl.Enum(list(known) if is_ordered[name] else in_meant_order(list(known))))
        for name, known in levels.items()
    ]
