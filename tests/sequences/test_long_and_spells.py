"""Times, steps, ages and overlaps."""

import datetime as dt

import polars as pl
import pytest

import polars_seq as ps
from polars_seq.sequences.reshape import long_table


def long(times, states=None, **columns):
    states = list(states or "abcdef"[: len(times)])
    return pl.DataFrame({"id": 1, "time": times, "state": states, **columns})


def spells(*rows, **columns):
    return pl.DataFrame(rows, schema=["start", "end", "state"], orient="row").with_columns(
        id=1, **columns
    )


def periods(frame):
    return frame.collect_schema()["seq_start"].categories.to_list()


def text(frame):
    return frame.seq.to_text(separator="", missing=".")["seq_text"].to_list()


@pytest.mark.parametrize(
    ("times", "labels"),
    [
        (["10", "8", "9"], ["8", "9", "10"]),
        ([10.0, 8.0, 9.0], ["8", "9", "10"]),
        (["wave 10", "wave 8", "wave 9"], ["8", "9", "10"]),
        (pl.Series(["x", "z", "y"], dtype=pl.Enum(["z", "y", "x"])), ["z", "y", "x"]),
        ([2005, 2001, 2003], ["2001", "2003", "2005"]),
        ([202401, 202311, 202312], ["2023-11", "2023-12", "2024-01"]),
        (["Jan.00", "Nov.99", "Dec.99"], ["1999-11", "1999-12", "2000-01"]),
        (["2024m1", "2023m11", "2023m12"], ["2023-11", "2023-12", "2024-01"]),
        (["31.01.2024", "30.11.2023", "31.12.2023"], ["2023-11", "2023-12", "2024-01"]),
        (["1/15/2024", "11/15/2023", "12/15/2023"], ["2023-11", "2023-12", "2024-01"]),
        (["2024Q1", "2023Q3", "2023Q4"], ["2023-Q3", "2023-Q4", "2024-Q1"]),
        ([dt.date(year, 7, 1) for year in (2021, 2019, 2020)], ["2019", "2020", "2021"]),
        (["2024-03-01", "2024-02-28", "2024-02-29"], ["2024-02-28", "2024-02-29", "2024-03-01"]),
        ([dt.time(10, 0), dt.time(9, 40), dt.time(9, 50)], ["09:40", "09:50", "10:00"]),
        (
            [dt.datetime(2024, 1, 1, hour) for hour in (10, 8, 9)],
            ["2024-01-01 08:00", "2024-01-01 09:00", "2024-01-01 10:00"],
        ),
    ],
)
def test_times_in_any_spelling(times, labels):
    frame = long(times).seq.from_long("STATE")
    assert (periods(frame), text(frame)) == (labels, ["bca"])


def test_fractional_steps_do_not_drift():
    frame = long([0.1, 0.2, 0.3, 0.7]).seq.from_long("state", every=0.1)
    assert (periods(frame)[2], text(frame)) == ("0.3", ["abc...d"])


def test_day_and_month_are_never_guessed():
    table = long(["01/02/2024", "01/03/2024"])
    with pytest.raises(ps.SeqError, match=r"2024-02-01 or 2024-01-02.*day_first"):
        table.seq.from_long("state")
    assert periods(table.seq.from_long("state", day_first=True)) == ["2024-02", "2024-03"]
    assert periods(table.seq.from_long("state", day_first=False)) == ["2024-01-02", "2024-01-03"]


def test_weeks_start_on_monday():
    frame = long(["2024-01-07", "2024-01-08"]).seq.from_long("state", every="1w")
    assert periods(frame) == ["2024-01-01", "2024-01-08"]


@pytest.mark.parametrize("batch_rows", [1, 100])
def test_repeated_periods(batch_rows, monkeypatch):
    monkeypatch.setattr(long_table, "BATCH_ROWS", batch_rows)
    table = long(["2020-06-01", "2020-01-01", "2020-12-01", "2020-12-01", "2020-01-01"])
    with pytest.raises(ps.SeqError, match="id 1 has two states in period 2020"):
        table.seq.from_long("state", every="1y")
    assert text(table.seq.from_long("state", every="1y", repeats="first")) == ["b"]
    assert text(table.seq.from_long("state", every="1y", repeats="last")) == ["d"]
    repeated = long([1, 1, 1, 2], ["a", None, "a", "b"])
    with pytest.warns(ps.SeqWarning, match="1 repeated row skipped: id 1 at time 1"):
        assert text(repeated.seq.from_long("state")) == ["ab"]
    assert text(repeated.seq.from_long("state", repeats="first")) == ["ab"]


def test_only_constant_columns_are_kept():
    table = long([1, 2], sex=["f", "f"], pay=[1, 2], person=[None, None], earliest=[3, 3])
    with pytest.warns(ps.SeqWarning, match="1 column left out .* 'pay' varies within id 1"):
        kept = table.seq.from_long("state").columns
    assert kept == ["id", "sex", "person", "earliest", "seq", "seq_start"]
    with pytest.raises(ps.SeqError, match="weight 'seq_weight' differs"):
        table.seq.weighted("pay").seq.from_long("state")


def test_ages_from_years_and_from_birthdays():
    years = pl.DataFrame(
        {"id": [1, 1, 2], "time": [2005, 2006, 1996], "born": [1990, 1990, 1980], "s": list("abc")}
    ).seq.from_long("s", origin="born")
    assert (periods(years), text(years)) == (["15", "16"], ["ab", ".c"])
    days = long(["2019-02-27", "2019-02-28", "2020-02-29"], born=[dt.date(2000, 2, 29)] * 3)
    ages = days.seq.from_long("state", every="1y", origin="born", first=17, last=19)
    assert (periods(ages), text(ages)) == (["17", "18", "19"], [".ab"])


def test_a_window_in_years_or_months_covers_them_whole():
    table = spells(("2019-05-01", "9999-12-31", "a"))
    frame = table.seq.from_spells("state", every="1q", first="2019-03", last=2019)
    assert (periods(frame)[-1], text(frame)) == ("2019-Q4", [".aaa"])


def test_spells_in_months_include_their_last_month():
    table = spells(("2023-11", "2023-12", "a"), ("2024-01", None, "b"))
    assert text(table.seq.from_spells("state", open_end="extend", last="2024-02")) == ["aabb"]


def test_overlaps_settled_by_a_list_of_states():
    table = spells((1, 4, "a"), (2, 6, "b"), (4, 5, "c"))
    assert text(table.seq.from_spells("state", overlap=["a", "b"])) == ["aaaabb"]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (long([1, None]), {}, "id 1 have a state but no time"),
        (long([1, 2]).clear(), {}, "No row has a time"),
        (long([1, 2]).with_columns(id=None), {}, "'id' is empty in 2 rows"),
        (long(["2024-01-01", "soon"]), {}, "'soon'"),
        (long(["2024-02-30"]), {}, "2024-02-30"),
        (long([1.5, 2.25]), {}, "every=1"),
        (long([1.0, float("inf")]), {}, "infinite"),
        (long([45000, 45031]), {"every": "1mo"}, "serial numbers"),
        (long([202312, 202401]), {"every": 1}, "are dates"),
        (long([[1], [2]]), {}, "lists or structs"),
        (long(["2020-01"], born=["9999-12"]), {"origin": "born"}, "placeholder"),
        (long(["1", "31e112"]), {}, "too large"),
        (long([1, 2]), {"every": 0}, "every must be"),
        (long([1, 2]), {"first": 3}, "holds no time"),
        (long([1, 2]), {"last": "2020-01"}, "must be a number"),
        (long([1, 2]), {"time": "id"}, "different column"),
        (long([1, 2]), {"name": "id"}, "replace the ids"),
        (long([1, 2], seq=[1, 1]), {}, "already has 'seq'"),
        (long([1, 2], born=[0, 1]), {"origin": "born"}, "origin 'born' differs"),
        (long([1, 2], born=[None, None]), {"origin": "born"}, "empty for id 1"),
        (long([1, 2], born=["2020-01-01"] * 2), {"origin": "born"}, "holds dates"),
    ],
)
def test_mistakes_are_named(table, options, message):
    with pytest.raises(ps.SeqError, match=message):
        table.seq.from_long("state", **options)


@pytest.mark.parametrize(
    ("start", "end", "every"),
    [
        *(
            (dt.date(2020, 1, 1), dt.date(9999, 12, 31), step)
            for step in ("1d", "1mo", "1y", "10y")
        ),
        ("01.01.2020", "31.12.9999", "1y"),
        (dt.date(1, 1, 1), dt.date(2020, 1, 1), "1y"),
        (202001, 999912, "1y"),
        (202001, 999999, None),
        (2020, 9999, None),
        (2020, 9999, 5),
        (15, 999, 1),
    ],
)
def test_placeholder_times_are_refused_at_any_step(start, end, every):
    with pytest.raises(ps.SeqError, match="placeholder"):
        spells((start, end, "a")).seq.from_spells("state", every=every)


def test_too_many_periods_or_states_are_refused():
    with pytest.raises(ps.SeqError, match="limit is 50,000"):
        spells((1, 10**12, "a")).seq.from_spells("state")
    table = pl.DataFrame({"id": range(100_000), "time": 1, "state": range(100_000)})
    with pytest.raises(ps.SeqError, match="no id or amount"):
        table.seq.from_long("state")


def test_a_lazy_result_does_not_read_the_long_table_again(tmp_path):
    long([1, 2], sex=["f", "f"]).write_parquet(tmp_path / "long.parquet")
    frame = ps.scan(tmp_path / "long.parquet").seq.from_long("state")
    (tmp_path / "long.parquet").unlink()
    assert frame.collect().rows() == [(1, "f", ["a", "b"], "1")]
