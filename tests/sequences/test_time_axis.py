"""A relabelled time axis, in the tables and the charts that follow it."""

import polars as pl
import pytest

import polars_seq as ps
from tests.plots.test_saving import saved, texts
from tests.support import lives


def periods(frame, sequence=None):
    return frame.seq.modal_states(sequence)["period"].cast(pl.String).to_list()


def test_months_become_ages_in_tables_and_charts():
    monthly = ps.datasets.careers(30, periods=264).seq.om().seq.pam(2)
    aged = monthly.lazy().seq.time_axis(start=18, per_unit=12, title="Age").collect()
    assert list(map(float, periods(aged))) == [round(18 + i / 12, 2) for i in range(264)]
    assert aged.seq.medoids()["id"].equals(monthly.seq.medoids()["id"])
    renamed = aged.seq.rename({"work": "job"})
    typical = aged.seq.typical_states("cluster", permutations=0)
    charts = [renamed.seq.plot.index(), aged.seq.plot.entropy(), typical.seq.plot.typical_states()]
    for chart in charts:
        assert {"18", "30", "40", "Age"} <= set(texts(saved(chart, width="85mm", font_size=8)))
    assert periods(aged.seq.window(first=20, last=20.25, overwrite=True))[::3] == ["20", "20.25"]


def test_a_late_start_stays_late():
    wide = pl.DataFrame({"t1": ["A", None], "t2": ["B", "C"]})
    frame = wide.seq.from_wide(["t1", "t2"], leading="drop").seq.time_axis(start=1990)
    assert frame["seq_start"].to_list() == ["1990", "1991"]


def test_time_around_an_index_date_shows_zero():
    frame = lives("A" * 13 + "B" * 36).seq.time_axis(start=-13)
    assert {"0", "Time since the index date"} <= set(texts(saved(frame.seq.plot.distribution())))
    assert periods(frame.seq.time_axis(per_unit=12))[1::12] == ["-1", "0", "1", "2"]


def test_an_origin_gives_the_axis_its_unit_and_index_date():
    spell = {"id": 1, "start": "2020-01-01", "end": "2020-12-31", "index_date": "2020-04-01"}
    frame = pl.DataFrame([{**spell, "state": "ill"}])
    frame = frame.seq.from_spells("state", every="1mo", origin="index_date")
    assert {"0", "Months since index date"} <= set(texts(saved(frame.seq.plot.index())))


def test_domains_share_one_call_only_if_they_share_their_periods():
    both = lives("AB", name="work").hstack(lives("xy", name="home")).seq.time_axis(start=5)
    assert periods(both, "work") == periods(both, "home") == ["5", "6"]
    with pytest.raises(ps.SeqError, match="different periods"):
        both.seq.time_axis("home", start=7).seq.time_axis(start=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs"),
        ({"per_unit": 0}, "per_unit"),
        ({"start": "18"}, "start"),
        ({"title": 1}, "text"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ps.SeqError, match=message):
        lives("AB").seq.time_axis(**options)


def test_a_users_column_is_not_replaced():
    with pytest.raises(ps.SeqError, match="Rename that column"):
        lives("AB", name="work", work_time_title=["mine"]).seq.time_axis(title="Age")
