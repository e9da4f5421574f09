"""Values that mean missing, in tables whose columns already have types."""

from collections.abc import Iterable, Mapping

import polars as pl

from polars_seq.core.frames import col, schema_of
from polars_seq.core.typing import Frame
from polars_seq.sequences.states import shown_code


def without_values(table: Frame, values: Mapping[str, Iterable[str | None]]) -> Frame:
    """Make each column's values null, and take them out of an Enum's categories."""
    schema = schema_of(table)
    columns = []
    for name, given in values.items():
        dtype = schema[name]
        texts = [text for text in given if text is not None]
        if not texts:
            continue
        if isinstance(dtype, pl.Enum):
            kept = [each for each in dtype.categories if {each, shown_code(each)}.isdisjoint(texts)]
            columns.append(col(name).cast(pl.String).cast(pl.Enum(kept), strict=False))
        elif dtype in (pl.String, pl.Categorical):
            columns.append(pl.when(~col(name).cast(pl.String).is_in(texts)).then(col(name)))
        elif dtype.is_numeric():
            codes = pl.Series(texts).cast(dtype, strict=False).drop_nulls()
            columns.append(pl.when(~col(name).is_in(codes.implode())).then(col(name)))
    return table.with_columns(columns)
