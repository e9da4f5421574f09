"""Whatever is typed, each parser gives a sound answer or a SeqError."""

import contextlib
import datetime as dt

import polars as pl
import polars.selectors as cs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polars_seq as ps
from polars_seq.sequences.time.calendar import read_dates
from polars_seq.sequences.time.period_names import period_range

pytestmark = pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")


def typed(*pieces, size=6):
    return st.lists(st.sampled_from(pieces), max_size=size).map("".join)


NAMES = typed(
    "t",
    "T",
    "1",
    "01",
    "99",
    "2020",
    "Jan",
    "q",
    ".",
    "-",
    "_",
    ":",
    " ",
    "²",
    "ß",
    "^",
    "$",
    size=4,
)
TIMES = typed(
    "1", "12", "31", "0001", "2020", "9999", "Jan", "q", "-", "/", ".", ":", " ", "e", size=5
)


@settings(max_examples=200)
@given(st.lists(NAMES.filter(bool), min_size=1, max_size=5, unique=True), st.data())
def test_period_ranges(names, data):
    ends = st.sampled_from(names) | NAMES
    first, last = data.draw(ends), data.draw(ends)
    with contextlib.suppress(ps.SeqError):
        found = period_range(pl.DataFrame(schema=names), f"{first}:{last}")
        assert len(set(found)) == len(found) and set(found) <= set(names)
        if first in names and last in names:
            assert (found[0], found[-1]) == (first, last)


@given(st.permutations(range(1, 14)), st.sampled_from(["t{}", "{}", "job_{:02}", "w{}_job"]))
def test_a_range_ignores_the_order_of_columns(numbers, pattern):
    frame = pl.DataFrame(schema=["id", *map(pattern.format, numbers)])
    text = f"{pattern.format(2)}:{pattern.format(11)}"
    assert period_range(frame, text) == [pattern.format(number) for number in range(2, 12)]


@settings(max_examples=100)
@given(st.lists(NAMES.filter(bool), min_size=1, max_size=4, unique=True))
def test_period_names(names):
    wide = pl.DataFrame({name: [str(place)] for place, name in enumerate(names)})
    with contextlib.suppress(ps.SeqError):
        (sequence,) = wide.seq.from_wide(cs.all())["seq"]
        assert sorted(sequence) == [str(place) for place in range(len(names))]


@settings(max_examples=150)
@given(
    st.lists(typed("A", "(", ")", ",", "-", "/", "*", "0", "2", " ", "(B,3)", "A/2"), max_size=3),
    st.sampled_from(["-", "", ",", "/"]),
)
def test_text_sequences(texts, separator):
    with contextlib.suppress(ps.SeqError):
        frame = pl.DataFrame({"text": pl.Series(texts, dtype=pl.String)})
        sequences = frame.seq.from_text("text", separator=separator)["seq"].to_list()
        for text, sequence in zip(texts, sequences, strict=True):
            assert all(state in text for state in sequence or [] if state)


@settings(max_examples=150)
@given(TIMES, TIMES, st.sampled_from([None, 1, "1mo", "1y"]), st.none() | TIMES)
def test_times(start, end, every, last):
    table = pl.DataFrame({"id": 1, "start": start, "end": end, "state": "a"})
    with contextlib.suppress(ps.SeqError):
        (sequence,) = table.seq.from_spells("state", every=every, last=last)["seq"].to_list()
        assert sequence is None or "a" in sequence


@given(
    st.lists(st.dates(dt.date(1900, 1, 1), dt.date(2100, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(
        ["%Y-%m-%d", "%Y%m%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%d%b%Y", "%B %d, %Y"]
    ),
)
def test_dates_are_read_right_or_refused(dates, form):
    with contextlib.suppress(ps.SeqError):
        read = read_dates([date.strftime(form) for date in dates])
        assert [moment.date() for moment in read.moments] == dates
