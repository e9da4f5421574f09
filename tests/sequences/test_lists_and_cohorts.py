"""Sequences that have lost their type or their time axis, and cohorts that differ in either."""

import duckdb
import polars as pl
import pytest

import polars_seq as ps

pytestmark = pytest.mark.filterwarnings("error")


def cohort(times, states, **options):
    long = pl.DataFrame({"id": 1, "time": times, "state": list(states)})
    return long.seq.from_long("state", name="work", **options)


def around_event():
    long = pl.DataFrame(
        {"id": [1, 1, 1, 2, 2, 3], "time": [-12, -11, -9, -11, -10, -9], "state": [*"zazaz", None]}
    )
    return long.seq.from_long(
        "state", name="work", states=["z", "unused", "a"], leading="drop", trailing="drop"
    )


@pytest.mark.parametrize(
    "call",
    [
        ps.state_distribution,
        ps.modal_states,
        ps.to_long,
        ps.to_wide,
        ps.to_spells,
        ps.plots.index,
        ps.plots.distribution,
        lambda frame: frame.seq.window(first=1),
        lambda frame: frame.lazy().seq.recode({"a": "b"}).seq.to_wide(),
        lambda frame: frame.seq.missing_summary(per="period"),
        lambda frame: frame.seq.frequent_patterns(min_start=1),
        lambda frame: frame.seq.write("lives.csv"),
    ],
)
def test_periods_are_never_renumbered_in_silence(call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ps.SeqError, match=r"'work' has no time axis.*'work_start'"):
        call(around_event().select("id", "work"))


def test_a_file_that_another_process_saved_without_its_axis_is_refused(tmp_path):
    rows = pl.Series("job", [["x", "y"], ["y"]], dtype=pl.List(pl.Enum(["x", "y"])))
    rows.to_frame().write_parquet(tmp_path / "bare.parquet")
    bare = ps.read(tmp_path / "bare.parquet")
    with pytest.raises(ps.SeqError, match=r"'job' has no time axis.*time_axis\(start=1\)"):
        bare.seq.state_distribution()
    assert bare.seq.time_axis(start=1).seq.to_wide().columns == ["1", "2"]


def test_domains_without_an_axis_are_joined_only_by_position():
    lives = ps.datasets.domains(1, n=20, periods=6).select("d1", "d2").seq.om(["d1", "d2"])
    for how in ("costs", "distances"):
        with pytest.raises(ps.SeqError, match="has no time axis"):
            lives.seq.joint(how=how)
        assert lives.seq.joint(how=how, align="position")["joint"].count() == 20


def test_distances_and_clusters_need_no_axis():
    lives = ps.datasets.careers(40, periods=6).seq.time_axis(start=18)
    bare = lives.select("id", "work").seq.om().seq.pam(2).seq.flag_deviant().seq.indicators()
    assert bare["cluster"].equals(lives.seq.om().seq.pam(2)["cluster"])


def test_new_cases_that_lost_their_axis_are_not_assigned():
    fitted = ps.datasets.careers(40, periods=6).seq.om().seq.pam(2)
    later = ps.datasets.careers(9, periods=6, seed=1).seq.time_axis(start=18).select("work")
    with pytest.raises(ps.SeqError, match="has no time axis"):
        later.seq.assign(fitted)
    assert later.seq.assign(fitted, align="position")["cluster"].count() == 9


def test_results_without_periods_need_no_axis():
    lives = ps.datasets.careers(30, periods=6)
    for call in (ps.mean_time, ps.transition_rates, ps.missing_summary, ps.frequent_patterns):
        assert call(lives.select("work")).equals(call(lives))
    recoded = lives.select("work").seq.recode({"school": "study"})
    assert recoded.equals(lives.seq.recode({"school": "study"}).select("work"))


def test_a_bare_column_can_be_given_an_axis():
    lives = cohort([-1, 0], "ab")
    assert lives.select("id", "work").seq.time_axis(start=-1).equals(lives)


def through_duckdb(lives):
    return duckdb.sql("from lives").pl()


def through_pandas(lives):
    return ps.read(lives.to_pandas())


def as_text(lives):
    return lives.cast({"work": pl.List(pl.String), "work_start": pl.String}).lazy()


@pytest.mark.parametrize("trip", [through_duckdb, through_pandas, as_text])
def test_one_call_restores_sequences(trip):
    lives = around_event()
    for options in ({"like": lives}, {"states": ["z", "unused", "a"]}):
        back = trip(lives).seq.from_lists(**options).lazy().collect()
        assert back.schema == lives.schema
        assert back.rows() == lives.rows()
    assert trip(lives).seq.from_lists().lazy().collect().rows() == lives.rows()


def test_periods_are_counted_on_from_the_first():
    codes = pl.DataFrame({"work": [[1, 2, -9]]})
    options = {"states": {1: "a", 2: "b"}, "null_values": -9}
    weekly = codes.seq.from_lists("work", first="2024-02-26", every="1w", **options)
    assert weekly.seq.to_wide().row(0, named=True) == {
        "2024-02-26": "a",
        "2024-03-04": "b",
        "2024-03-11": None,
    }
    with pytest.raises(ps.SeqError, match=r"how long a period is.*like="):
        codes.seq.from_lists("work", first="2024-02-26")
    with pytest.raises(ps.SeqError, match="Nothing says when 'work' starts"):
        around_event().select("work").seq.from_lists(like=around_event())
    with pytest.raises(ps.SeqError, match="cover 2 periods from '5'"):
        cohort([5, 6], "az").seq.from_lists(like=around_event())


def test_cohorts_share_states_and_periods_by_label():
    early = cohort([1, 2, 3], "bba").with_columns(area=pl.lit("x", pl.Enum(["x"])))
    late = cohort([3, 4], "cb").with_columns(area=pl.lit("y", pl.Enum(["y"])), pay=1)
    both = late.seq.stack_cohorts(early.lazy(), labels=["late", "early"])
    assert both.schema["work"] == pl.List(pl.Enum(["b", "c", "a"]))
    assert both.seq.to_wide().select("cohort", "area", "pay", *"1234").rows() == [
        ("late", "y", 1, None, None, "c", "b"),
        ("early", "x", None, "b", "b", "a", None),
    ]


@pytest.mark.parametrize("times", [[7, 8], [1, 3]])
def test_other_periods_are_stacked_only_by_position(times):
    first = cohort([1, 2, 3], "bba")
    with pytest.raises(ps.SeqError, match="align='position'"):
        first.seq.stack_cohorts(cohort(times, "ab"))
    stacked = first.seq.stack_cohorts(cohort(times, "ab"), align="position")
    assert stacked.seq.to_wide().select(*"123").rows() == [("b", "b", "a"), ("a", "b", None)]


def test_cohorts_that_cannot_be_stacked():
    first = cohort([1, 2], "ab")
    with pytest.raises(ps.SeqError, match="'a' in one frame, and 'A' in another"):
        first.seq.stack_cohorts(cohort([1, 2], "Ab"))
    with pytest.raises(ps.SeqError, match="not weighted alike"):
        first.seq.stack_cohorts(first.seq.weighted("id"))
    with pytest.raises(ps.SeqError, match="from_lists"):
        first.seq.stack_cohorts(as_text(first))
