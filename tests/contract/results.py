"""Any method's result as plain values, so that two can be compared."""

import dataclasses
import math

import numpy as np
import polars as pl

from polars_seq.core.columns.handles import handle_keys
from polars_seq.plots.parts.chart import Figure
from tests.contract.people import N

# These differ by construction between the samples that are compared.
_INCIDENTAL = ["id", "seq_count"]


def plain(result, *, row_by_row=False):
    """Return nested lists and dicts. A result `row_by_row` is put in the order of the people."""
    if isinstance(result, pl.LazyFrame):
        result = result.collect()
    if isinstance(result, pl.DataFrame):
        return _table(result, row_by_row)
    if isinstance(result, Figure):
        chart = result.to_dict()
        return list(_chart_data(chart, chart.pop("datasets", {})))
    if dataclasses.is_dataclass(result):
        parts = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
        return {name: plain(part, row_by_row=row_by_row) for name, part in parts.items()}
    if isinstance(result, list):
        return [plain(part) for part in result]
    return result.tolist() if isinstance(result, np.ndarray) else result


def _table(table, row_by_row):
    if row_by_row and "person" in table.columns:
        first_copy = pl.col("id") == pl.col("id").min().over("person")
        table = table.filter(first_copy, pl.col("person") < N).sort("person", maintain_order=True)
    columns = table.drop(_INCIDENTAL, strict=False).to_dict(as_series=False)
    for name in handle_keys(table):
        known = table.filter(pl.col(name).is_not_null())
        columns[name] = known.seq.matrix(name).tolist() if row_by_row else None
    return columns


def _chart_data(part, datasets):
    """Yield each table that a chart draws."""
    if isinstance(part, dict):
        if isinstance(data := part.get("data"), dict):
            yield data.get("values") or datasets.get(data.get("name"))
        part = [value for key, value in part.items() if key != "data"]
    if isinstance(part, list):
        for each in part:
            yield from _chart_data(each, datasets)


def _leaves(value, path=""):
    if isinstance(value, dict | list | tuple):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(each, f"{path}/{key}")
    else:
        yield path, value


def nans(value):
    """Return the places of the NaNs in a plain result."""
    return [path for path, leaf in _leaves(value) if isinstance(leaf, float) and math.isnan(leaf)]


def differences(left, right):
    """Describe where two plain results differ by more than rounding."""
    left, right = dict(_leaves(left)), dict(_leaves(right))
    pairs = {path: (left.get(path, ...), right.get(path, ...)) for path in left | right}
    return [f"{path}: {a!r:.50} != {b!r:.50}" for path, (a, b) in pairs.items() if not _same(a, b)]


def _same(a, b):
    if isinstance(a, int | float) and isinstance(b, int | float):
        return math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-8)
    return a == b
