"""Weights, mistaken arguments, and the rarer spellings of times."""

import datetime as dt

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest

import polars_seq as ps
from polars_seq.sequences.encoding import encode
from polars_seq.sequences.weights import read_weights

WIDE = pl.DataFrame({"id": [1, 2, 3], "w": [1, 2, 9], "t1": list("aab"), "t2": list("bbb")})
LIVES = WIDE.seq.from_wide(["t1", "t2"])
LONG = pl.DataFrame({"id": [1, 1, 2], "time": [1, 2, 1], "state": list("aba")})


def periods(frame):
    return frame.schema["seq_start"].categories.to_list()


def test_weights_are_scaled_over_the_analysed_rows():
    sampled, counted = (LIVES.seq.weighted("w", kind=kind) for kind in ("sampling", "frequency"))
    assert read_weights(sampled).values.tolist() == [0.25, 0.5, 2.25]
    assert read_weights(sampled, np.array([True, False, True])).values.tolist() == [0.2, 1.8]
    assert read_weights(sampled).people.tolist() == [1, 1, 1]
    assert read_weights(counted).people.tolist() == [1, 2, 9]
    assert encode(counted, "seq", "error").weights.tolist() == [3, 9]
    assert counted.seq.weighted(None).equals(LIVES)
    assert sampled.seq.weighted("w", kind="frequency", overwrite=True).equals(counted)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LIVES.seq.weighted("w").seq.weighted("id"), "already weighted"),
        (lambda: LIVES.seq.weighted("seq"), "must be numbers"),
        (lambda: LIVES.with_columns(w=1 - pl.col("w")).seq.weighted("w"), "id 2"),
        (lambda: read_weights(LIVES.with_columns(seq_weight=1.0, seq_count=1.0)), "both"),
        (lambda: read_weights(LIVES.with_columns(seq_weight=0.0)), "weight 0"),
        (lambda: read_weights(LIVES.with_columns(seq_count=0.5)).require_whole("It"), "fractions"),
        (lambda: LIVES.seq.window("w"), "List\\(Enum\\)"),
        (lambda: LIVES.with_columns(pl.col("seq").list.concat("seq")).seq.to_wide(), "run past"),
        (lambda: LIVES.seq.recode(["a"]), "needs a mapping"),
        (lambda: LIVES.with_columns(x=1).seq.rename("x"), "taken twice"),
        (lambda: LIVES.rename({"seq_start": "x_start"}).seq.rename("x"), "taken twice"),
        (lambda: WIDE.seq.from_wide(cs.starts_with("t").str.to_uppercase()), "computes"),
        (lambda: LONG.with_columns(pl.concat_list("id")).seq.from_long("state"), "hold ids"),
        (lambda: LONG.seq.from_long("state", first="2020-01-01"), "must be a number"),
        (lambda: LIVES.seq.to_long().seq.from_long("state", first=7), "not among"),
        (lambda: ps.read("a.csv", separator=";;"), "one character"),
        (lambda: ps.read([1, 2]), "list cannot be read"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ps.SeqError, match=message):
        call()


def test_a_window_by_label_and_a_step_as_text():
    cut = LIVES.seq.to_long().seq.from_long("state", first=2)
    assert (periods(cut), cut["seq"].to_list()) == (["2"], [["b"]] * 3)
    assert LONG.seq.from_long("state", every="1").equals(LONG.seq.from_long("state"))


def test_times_with_am_and_pm():
    times = [
        "2024-03-01 12:00 am",
        "2024-03-01 11:00 am",
        "2024-03-01 12:00 pm",
        "2024-03-01 1:00 pm",
    ]
    long = pl.DataFrame({"id": 1, "time": times, "state": list("abcd")})
    assert long.seq.from_long("state", every="1h")["seq"][0].to_list() == [
        "a",
        *[None] * 10,
        *"bcd",
    ]


def test_boolean_states():
    wide = pl.DataFrame({"t1": [True], "t2": [False], "t3": [1]})
    assert wide.seq.from_wide(cs.all())["seq"].to_list() == [["true", "false", "1"]]


def test_calendar_steps_need_periods_in_time_order():
    wide = pl.DataFrame({"2020-02": ["a"], "2020-01": ["b"]})
    with pytest.raises(ps.SeqError, match="not in time order"):
        wide.seq.from_wide(wide.columns).seq.coarsen("1y")


@pytest.mark.parametrize(
    "ids", [[3, 7, 20], ["10", "9", "a"], [dt.date(2000, 1, day) for day in (1, 2, 3)]]
)
def test_sorted_and_shuffled_rows_agree_across_batches(ids, monkeypatch):
    monkeypatch.setattr("polars_seq.sequences.reshape.long_table.BATCH_ROWS", 2)
    expected = [list("aab"), list("bca"), list("ccb")]
    rows = [
        (who, t, state)
        for who, row in zip(ids, expected, strict=True)
        for t, state in enumerate(row)
    ]
    long = pl.DataFrame(rows, schema=["id", "time", "state"], orient="row")
    for table in (long, long.reverse(), long.sort("time")):
        assert table.seq.from_long("state").select("id", "seq").rows() == list(
            zip(ids, expected, strict=True)
        )


def test_labelled_periods_that_nobody_starts_in():
    long = LIVES.seq.to_long().filter(time="2")
    frame = long.seq.from_long("state")
    assert (periods(frame), frame["seq"].to_list()) == (["1", "2"], [[None, "b"]] * 3)
    spells = long.with_columns(start="time", end="time").seq.from_spells("state")
    assert spells["seq"].equals(frame["seq"])


@pytest.mark.parametrize("overlap", ["later_start", "earlier_start"])
def test_of_spells_that_start_together_the_shorter_counts(overlap):
    spells = pl.DataFrame({"id": 1, "start": 1, "end": [3, 1], "state": ["a", "b"]})
    assert spells.seq.from_spells("state", overlap=overlap)["seq"].to_list() == [list("baa")]


@pytest.mark.parametrize("n_states", [254, 255, 256, 2000])
def test_alphabets_at_the_edges_of_a_byte_and_of_the_limit(n_states):
    long = pl.DataFrame(
        {"id": 1, "time": [*range(n_states - 1), n_states], "state": range(n_states)}
    )
    expected = [*map(str, range(n_states - 1)), None, str(n_states - 1)]
    frame = long.seq.from_long("state", every=1)
    assert frame["seq"].to_list() == frame.seq.window()["seq"].to_list() == [expected]
