"""States, period names, edits and joined domains."""

import polars as pl
import polars.selectors as cs
import pytest

import polars_seq as ps
from polars_seq.sequences.time.period_names import period_range
from tests.support import lives


def states(frame):
    return frame.schema["seq"].inner.categories.to_list()


def periods(frame):
    return frame.schema["seq_start"].categories.to_list()


def test_one_state_however_it_is_typed():
    wide = pl.DataFrame(
        {"t1": [1, 10], "t2": [1.0, float("nan")], "t3": [" 1.0", ""], "t4": ["é", "e\u0301"]}
    )
    frame = wide.with_columns(t5=None).seq.from_wide(cs.all())
    assert states(frame) == ["1", "10", "é"]
    assert frame["seq"].to_list() == [["1", "1", "1", "é", None], ["10", None, None, "é", None]]


@pytest.mark.parametrize("slip", ["Work", "work.", "ｗｏｒｋ"])
def test_labels_that_may_be_slips_are_settled_by_states(slip):
    wide = pl.DataFrame({"t1": ["work"], "t2": [slip]})
    with pytest.raises(ps.SeqError, match="differ only in letter case"):
        wide.seq.from_wide(cs.all())
    assert wide.seq.from_wide(cs.all(), states=["work"])["seq"].to_list() == [["work", "work"]]
    assert states(wide.seq.from_wide(cs.all(), states=[slip, "work"])) == [slip, "work"]


def test_a_mapping_labels_merges_and_blanks_codes():
    wide = pl.DataFrame({"t1": [3, 9], "t2": [1.0, 2.0], "t3": ["-1", "3"]})
    mapping = {3: "job", "1": "edu", 2.0: "edu", 4: "unused", 9: None}
    frame = wide.seq.from_wide(cs.all(), states=mapping, null_values=-1)
    assert states(frame) == ["job", "edu", "unused"]
    assert frame["seq"].to_list() == [["job", "edu", None], [None, "edu", "job"]]


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ("work2 work10 work1", "1 2 10"),
        ("Jan.94 Jun.99 Jul.93", "Jul.93 Jan.94 Jun.99"),
        ("w_jan00 w_dec99", "dec99 jan00"),
        ("y98 y99 y00 y01", "98 99 00 01"),
        ("age_20 age_30 age_90", "20 30 90"),
        ("y2020_10 y2020_9", "2020_9 2020_10"),
        ("02.2020 01.2021 01.2020", "01.2020 02.2020 01.2021"),
        ("01/02/2020 01/03/2020", "01/02/2020 01/03/2020"),
        ("q200 q199 q201", "199 200 201"),
        ("10.0 9.0", "9 10"),
        ("^$ ^a.*$", "^$ ^a.*$"),
        ("t0 t-1 t1", "-1 0 1"),
        ("d1_t2 d1_t1", "1 2"),
        ("Nov Dec Jan", "Nov Dec Jan"),
        ("Feb Jan Mar", "Jan Feb Mar"),
        ("m1_y1 m2_y1 m1_y2", "1_y1 2_y1 1_y2"),
        ("spring summer autumn", "spring summer autumn"),
    ],
)
def test_a_selector_gives_time_order(names, labels):
    wide = pl.DataFrame(dict.fromkeys(names.split(), "a"))
    assert periods(wide.seq.from_wide(cs.all())) == labels.split()


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"t1": "a", "t10": "a", "t2": "a", "type": "a"}, {}, "picks 'type'"),
        ({"y00": "a", "y98": "a", "y99": "a"}, {}, "years around 2000"),
        ({"t1": "a", "t01": "a"}, {}, "same period"),
        ({"a2_1": "a", "a1_2": "a", "a1_1": "a"}, {}, "several numbers"),
        ({"t1": ["a", "b"]}, {"states": ["a"]}, "'b' in 't1' are not among states="),
        ({"t1": "a"}, {"states": ["a", "a"]}, "'a' twice"),
        ({"t1": "a"}, {"states": "ab"}, "must be a list"),
        ({"t1": "a"}, {"leading": "trim"}, "not known"),
        ({"t1": [["a"]]}, {}, "cannot hold a state"),
        ({"t1": pl.Series(["a"], dtype=pl.Enum(["a"])), "t2": [1]}, {}, "bare codes"),
        ({"t1": range(3000)}, {}, "no id or amount"),
    ],
)
def test_mistakes_are_named(columns, options, message):
    with pytest.raises(ps.SeqError, match=message):
        pl.DataFrame(columns).seq.from_wide(cs.all(), **options)


def test_more_states_than_a_byte_holds():
    wide = pl.DataFrame({"t1": range(256), "t2": [None, *range(255)]})
    frame = wide.seq.from_wide(cs.all())
    assert frame.seq.to_long().seq.from_long("state").drop("id").equals(frame)
    assert frame.seq.to_wide(prefix="t").cast(pl.String).equals(wide.cast(pl.String))


@pytest.mark.parametrize(
    ("names", "text", "expected"),
    [
        ("id t1 t10 t11 t2 w", "t1:t11", "t1 t2 t10 t11"),
        ("job1 home1 job2 home2 job3", "JOB1 : job3", "job1 job2 job3"),
        ("d1_t1 d2_t1 d1_t2 d2_t2", "d2_t1:d2_t2", "d2_t1 d2_t2"),
        ("age00 Jul.93 Aug.93 Jan.94", "Aug.93:Jan.94", "Aug.93 Jan.94"),
        ("id 08:00 08:30 09:00", "08:30:09:00", "08:30 09:00"),
        ("id spring summer autumn w", "spring:autumn", "spring summer autumn"),
        ("id 1 2", "2:2", "2"),
    ],
)
def test_period_ranges(names, text, expected):
    assert period_range(pl.DataFrame(schema=names.split()), text) == expected.split()


@pytest.mark.parametrize(
    ("text", "message"),
    [("t2:t1", "backwards"), ("t1", "FIRST:LAST"), ("t1:t22", "Did you mean 't2'")],
)
def test_bad_period_ranges(text, message):
    with pytest.raises(ps.SeqError, match=message):
        period_range(pl.DataFrame(schema=["t1", "t2"]), text)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("A-A-*-B", {}),
        (" A - A - - B ", {}),
        ("(A,2)-(*,1)-(B,1)", {}),
        ("(A, 2) (*, 1)(B, 1)", {}),
        ("A/2-*/1-B/1", {}),
        ("AA*B", {"separator": ""}),
        ("A-A-*-B-%-%", {"null_values": ["*", "%"], "trailing": "drop"}),
    ],
)
def test_forms_of_text(text, options):
    frame = pl.DataFrame({"text": [text, None, ""]}).seq.from_text("text", **options)
    assert frame["seq"].to_list() == [["A", "A", None, "B"], None, None]


@pytest.mark.parametrize("text", ["(A,2)-(B,0)", "(A,2)-B", "(A,x)-(B,1)", "A/2-B", "(A,-1)"])
def test_broken_spell_texts(text):
    with pytest.raises(ps.SeqError, match="cannot be read as spells"):
        pl.DataFrame({"text": [text]}).seq.from_text("text")


def test_an_endless_spell_text_is_refused():
    with pytest.raises(ps.SeqError, match="limit"):
        pl.DataFrame({"text": ["(A,99999999999)"]}).seq.from_text("text")


@pytest.mark.parametrize(
    "edit",
    [
        lambda frame, **options: frame.seq.window(last=2, **options),
        lambda frame, **options: frame.seq.recode({"A": "B"}, **options),
        lambda frame, **options: frame.seq.coarsen(2, **options),
    ],
)
def test_edits_leave_nothing_stale(edit):
    frame = lives("AAB", "ABB", "CCC", "CCB", sex=[0, 1, 0, 1]).seq.om(costs=2).seq.pam(2)
    for each in (frame, frame.seq.rename("job")):
        with pytest.raises(ps.SeqError, match="'cluster', 'seq_om' came from"):
            edit(each)
    assert edit(frame, overwrite=True).columns == ["seq", "sex", "seq_start"]
    assert edit(frame, name="new").drop("new", "new_start").equals(frame)


def test_a_renamed_sequence_keeps_its_distances():
    frame = lives("AAB", "ABB").seq.om(costs=2)
    assert frame.seq.rename({"seq": "job"}).seq.matrix().tolist() == [[0, 2], [2, 0]]
    with pytest.raises(ps.SeqError, match="taken twice"):
        frame.seq.rename("seq_om")


def test_months_merge_into_calendar_years():
    wide = pl.DataFrame({"Nov.93": "a", "Dec.93": "a", "Jan.94": "b", "Feb.94": "c", "Mar.94": "c"})
    years = wide.seq.from_wide(cs.all()).seq.coarsen("1y")
    assert (periods(years), years["seq"].to_list()) == (["1993", "1994"], [["a", "c"]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda seq: seq.window(first=9), "not among the periods"),
        (lambda seq: seq.window(first=2, last=1), "Swap"),
        (lambda seq: seq.recode({"Z": "A"}), "not among the states"),
        (lambda seq: seq.recode({"A": "Z"}, states=["B"]), "must list each"),
        (lambda seq: seq.coarsen("1y"), "are numbers"),
        (lambda seq: seq.coarsen(2, rule="last", ties="alphabet"), "no ties to break"),
        (lambda seq: seq.to_long(time="1"), "'1' is taken"),
        (lambda seq: seq.to_wide(), "prefix="),
        (lambda seq: seq.to_text(missing="A"), "is a state"),
    ],
)
def test_bad_edits(call, message):
    with pytest.raises(ps.SeqError, match=message):
        call(lives("AB", **{"1": [0]}).seq)


def test_missing_summary_counts_frequency_weights_as_rows():
    counted = lives(".AB", "A.B", None, w=[2, 1, 3]).seq.weighted("w", kind="frequency")
    repeated = lives(".AB", ".AB", "A.B", None, None, None)
    for per in ("kind", "period"):
        assert counted.seq.missing_summary(per=per).equals(repeated.seq.missing_summary(per=per))


def test_joined_domains_share_their_covariates():
    work = lives("A", "B", name="work", id=[1, 2], sex=["f", "m"], age=[20, 30])
    home = lives("Y", "X", name="home", ID=[2.0, 1.0], sex=["m", "f"], age=[31, 20])
    with pytest.warns(ps.SeqWarning, match=r"'age' differs.*'age_home'"):
        both = work.seq.join_domains([home])
    rows = both.drop("work_start", "home_start").rows()
    assert rows == [(["A"], 1, "f", 20, ["X"], 20), (["B"], 2, "m", 30, ["Y"], 31)]
    with pytest.raises(ps.SeqError, match="id '1' repeats in 'home'"):
        work.seq.join_domains(home.with_columns(ID=1))
    with pytest.raises(ps.SeqError, match="its own name"):
        work.seq.join_domains(work)
    with pytest.raises(ps.SeqError, match="'seq_weight' differs"):
        work.seq.weighted("age").seq.join_domains(home.seq.weighted("age"))


@pytest.mark.parametrize("order", [1, -1])
def test_a_covariate_is_not_taken_for_a_period(order):
    wide = pl.DataFrame({"gcse": ["no", "yes"], "t1": ["a", "b"], "t2": ["b", "b"]})
    columns = wide.columns[::order]
    with pytest.raises(ps.SeqError, match="'gcse' holds 'no', 'yes'"):
        wide.seq.from_wide(columns)
    assert wide.seq.from_wide(columns, states=["a", "b", "no", "yes"])["seq"].list.len().max() == 3
    assert wide.with_columns(gcse="t1").seq.from_wide(columns)["seq"].list.len().max() == 3
