"""Each reshaping and its way back, and each edit beside a naive version, on random sequences."""

from collections import Counter
from itertools import groupby

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_seq  # noqa: F401

STATES = ["part-time", "=1+1", "东京", "o'neil", "(a, b)", "</script>"]


@st.composite
def wide_tables(draw):
    width = draw(st.integers(1, 7))
    row = st.lists(
        st.sampled_from([*STATES[: draw(st.integers(1, 6))], None]), min_size=width, max_size=width
    )
    rows = draw(st.lists(row, min_size=1, max_size=6).filter(lambda rows: any(map(any, rows))))
    schema = {str(period + 8): pl.Enum(STATES) for period in range(width)}
    table = pl.DataFrame(rows, schema=schema, orient="row")
    return table.select(pl.int_range(pl.len()).alias("id"), pl.lit("x").alias("^a.*$"), pl.all())


def lives(wide, ends, lazy):
    frame = wide.lazy() if lazy else wide
    return frame.seq.from_wide(wide.columns[2:], leading=ends, trailing=ends)


def same(one, other):
    assert type(one) is type(other)
    assert_frame_equal(one.lazy().collect(), other.lazy().collect())


def rows(frame):
    return frame.lazy().collect()["seq"].to_list()


def or_null(row):
    return list(row) if any(row) else None


layouts = given(wide_tables(), st.sampled_from(["keep", "drop"]), st.booleans())


@layouts
def test_wide(wide, ends, lazy):
    frame = lives(wide, ends, lazy)
    same(frame.seq.to_wide().lazy(), wide.lazy())
    for row, sequence in zip(wide.rows(), rows(frame), strict=True):
        cells = list(row[2:])
        while ends == "drop" and any(cells) and not (cells[0] and cells[-1]):
            cells.pop(-1 if cells[0] else 0)
        assert sequence == or_null(cells)


@pytest.mark.filterwarnings("ignore:Nobody has a row at time")
@layouts
def test_long(wide, ends, lazy):
    frame = lives(wide, ends, lazy)
    same(frame.seq.to_long().reverse().seq.from_long("state", leading=ends, trailing=ends), frame)


@pytest.mark.filterwarnings("ignore:.*got a null sequence")
@layouts
def test_spells(wide, ends, lazy):
    frame = lives(wide, ends, lazy)
    spells = frame.seq.to_spells()
    runs = [(state, len(list(run))) for row in rows(frame) for state, run in groupby(row or [])]
    assert spells.lazy().drop_nulls("start").select("state", "duration").collect().rows() == runs
    back = spells.drop("duration").reverse().seq.from_spells("state", leading=ends, trailing=ends)
    same(back, frame)


@given(wide_tables(), st.sampled_from([("states", "|"), ("spells", "-")]), st.booleans())
def test_text(wide, style, lazy):
    form, separator = style
    frame = lives(wide, "drop", lazy)
    texts = frame.seq.to_text(form=form, separator=separator).select("seq_text")
    assert rows(texts.seq.from_text("seq_text", separator=separator)) == rows(frame)


@given(wide_tables(), st.data(), st.booleans())
def test_window_is_a_choice_of_columns(wide, data, lazy):
    periods = wide.columns[2:]
    first = data.draw(st.integers(0, len(periods) - 1))
    kept = periods[first : data.draw(st.integers(first + 1, len(periods)))]
    cut = lives(wide, "drop", lazy).seq.window(first=int(kept[0]), last=kept[-1])
    same(cut.seq.to_wide().lazy(), wide.select(pl.nth(0, 1), *kept).lazy())


@given(wide_tables(), st.integers(1, 4), st.sampled_from(["longest", "first", "last"]))
def test_coarsen(wide, every, rule):
    def merged(cells):
        counts = Counter(filter(None, cells))
        longest = max(counts, key=counts.get, default=None)
        return {"longest": longest, "first": cells[0], "last": cells[-1]}[rule]

    expected = [
        or_null([merged(row[i : i + every]) for i in range(2, len(row), every)])
        for row in wide.rows()
    ]
    assert rows(lives(wide, "keep", False).seq.coarsen(every, rule=rule)) == expected


@given(wide_tables(), st.integers(1, 4))
def test_coarsen_with_ties_by_the_alphabet(wide, every):
    frame = lives(wide, "keep", False)
    states = frame.schema["seq"].inner.categories.to_list()

    def merged(cells):
        return max((state for state in states if state in cells), key=cells.count, default=None)

    expected = [
        or_null([merged(row[i : i + every]) for i in range(2, len(row), every)])
        for row in wide.rows()
    ]
    assert rows(frame.seq.coarsen(every, ties="alphabet")) == expected


@pytest.mark.filterwarnings("ignore:.*stays null")
@layouts
def test_recode(wide, ends, lazy):
    frame, mapping = lives(wide, ends, lazy), {"part-time": "东京", "=1+1": None, None: "gap"}
    expected = [
        row and or_null([mapping.get(state, state) for state in row]) for row in rows(frame)
    ]
    assert rows(frame.seq.recode(mapping)) == expected


@layouts
def test_missing_summary(wide, ends, lazy):
    frame = lives(wide, ends, lazy)
    marks = ["".join("x" if state else " " for state in row) for row in rows(frame) if row]
    cells = {
        "leading": [len(row) - len(row.lstrip()) for row in marks],
        "inner": [row.strip().count(" ") for row in marks],
        "trailing": [len(row) - len(row.rstrip()) for row in marks],
    }
    summary = {kind: (n, total) for kind, n, *_, total in frame.seq.missing_summary().rows()}
    for kind, counts in cells.items():
        assert summary[kind] == (sum(map(bool, counts)), sum(counts))
    assert summary["no data"][0] == wide.height - len(marks)
    by_period = frame.seq.missing_summary(per="period")
    assert by_period["observed"].to_list() == list(wide.count().row(0)[2:])
