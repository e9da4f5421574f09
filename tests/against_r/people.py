"""The invented people of fixtures/people.R, and what R's scripts found for them."""

import functools
import json

import numpy as np
import polars as pl

from tests.support import FIXTURES, lives


def results(name):
    return json.loads((FIXTURES / name).read_text(encoding="utf-8"))


_PEOPLE = results("people.json")
STATES = _PEOPLE["alphabets"]["work"]


def with_domains(*names):
    columns = [
        lives(*_PEOPLE["sequences"][name], name=name, states=_PEOPLE["alphabets"][name])[name]
        for name in names
    ]
    return pl.DataFrame(_PEOPLE["columns"]).with_columns(columns).seq.time_axis(start=1)


@functools.cache
def measured():
    """With OM distances, whose costs ignore the weights, and the planted types as clusters."""
    return with_domains("work").seq.om().with_columns(cluster="type")


def counted():
    """R's weights are our frequency weights."""
    return measured().seq.weighted("w", kind="frequency")


def as_text(column):
    return ["".join(state or "." for state in row) for row in column.to_list()]


def assert_close(found, expected, rtol=1e-5):
    found, expected = (np.array(each, dtype=float) for each in (found, expected))
    np.testing.assert_allclose(found, expected, rtol=rtol, atol=rtol / 10)


def assert_columns(table, expected, rtol=1e-5):
    """`expected` maps some of the table's columns to their values."""
    for name, values in expected.items():
        np.testing.assert_allclose(
            table[name].cast(pl.Float64), values, rtol=rtol, atol=rtol / 10, err_msg=name
        )


def assert_same_partition(found, expected):
    assert len(set(zip(found, expected, strict=True))) == len(set(found)) == len(set(expected))
