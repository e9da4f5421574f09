"""Handles and sizes, fuzzed: the right answer or a SeqError."""

import contextlib

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import polars_seq as ps
from polars_seq.core import config
from polars_seq.core.columns.handles import format_handles, parse_handles

KEY = "om-0123456789abcdef"
UNITS = {"": 1, "b": 1, "kB": 10**3, "MB": 10**6, "g": 10**9, "GiB": 2**30, "tib": 2**40}
quick = settings(max_examples=150, deadline=None, derandomize=True, database=None)


def size_of(text):
    with ps.Config(disk_limit=text):
        return config.settings().disk_limit


@quick
@given(st.lists(st.integers(-1, 2**32 - 1)), st.sampled_from([pl.String, pl.Categorical]))
def test_handles_round_trip(rows, dtype):
    key, found = parse_handles(format_handles("d", KEY, np.array([0, *rows])).cast(dtype))
    assert (key, found.tolist()) == (KEY, [0, *rows])


@quick
@given(st.sampled_from(["", KEY, f"{KEY}#"]), st.text("0123456789#+-. e\n٣x", max_size=12))
@example(f"{KEY}#", str(2**32))
def test_an_altered_handle_is_read_rightly_or_refused(start, end):
    with contextlib.suppress(ps.SeqError):
        rows = parse_handles(pl.Series("d", [f"{KEY}#0", start + end]))[1]
        key, digits = (start + end).split("#")
        assert (key, int(digits)) == (KEY, rows[1])


@pytest.mark.parametrize("values", [[], [None], [1], [[f"{KEY}#0"]], [b"x"]])
def test_other_columns_are_not_distances(values):
    with pytest.raises(ps.SeqError, match="not a distance column"):
        parse_handles(pl.Series("d", values))


@quick
@given(st.integers(0, 4000), st.sampled_from(sorted(UNITS)), st.sampled_from(["", " "]))
def test_sizes(quarters, unit, space):
    assert size_of(f"{quarters / 4}{space}{unit}") == quarters * UNITS[unit] // 4


@quick
@given(st.text("0123456789.,-e kKGib\n٣", max_size=8) | st.floats() | st.integers() | st.binary())
@example("9" * 400)
@example(10**400)
def test_any_size_is_a_number_of_bytes_or_refused(size):
    with contextlib.suppress(ps.SeqError):
        assert size_of(size) >= 0


def test_the_scratch_folder_is_a_path():
    with pytest.raises(ps.SeqError, match="scratch must be"):
        ps.Config(scratch=3)
