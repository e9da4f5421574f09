"""Stata, SPSS, SAS and R: labels, missing codes, encodings, dates and periods."""

import datetime as dt
import shutil
from pathlib import Path

import pandas as pd
import polars as pl
import pyreadstat
import pytest
from polars.testing import assert_frame_equal

import polars_seq as ps
from polars_seq.io.statistical import files

CASES = Path(__file__).parents[1] / "cases"
FORMATS = Path(__file__).parents[1] / "fixtures" / "formats"
JOBS = {1: "school", 2: "job", 3: "home"}


@pytest.fixture(params=["dta", "sav"])
def labelled(request, tmp_path):
    def save(columns, labels):
        path = tmp_path / f"a.{request.param}"
        write = getattr(pyreadstat, f"write_{request.param}")
        write(pd.DataFrame(columns), path, variable_value_labels=labels)
        return path

    return save


def states(frame):
    return frame.schema["seq"].inner.categories.to_list()


def test_text_is_never_cut_or_lost():
    assert ps.read(CASES / "stata_accents/work.dta")["t1"][:3].to_list() == [
        "Études1",
        "Études2",
        "emploi",
    ]
    long_strings = ps.read(CASES / "stata_119_long_strings/work.dta")
    assert long_strings.rows() == [(1, "job", "job"), (2, "home", "job")]
    assert ps.read(CASES / "por_labels/work.por")["S1"].to_list() == ["school", "job"]


def test_encodings():
    def labels(name, **options):
        return (
            ps.read(CASES / "stata_encodings" / name, **options).schema["s1"].categories.to_list()
        )

    assert labels("utf8.dta") == labels("latin1_118.dta") == ["Schüler", "erwerbstätig", "Haushalt"]
    assert labels("latin1_118.dta", encoding="latin_1")[0] == "Schüler"
    assert labels("russian.dta", encoding="cp1251") == ["учёба", "работа", "семья"]
    with pytest.warns(ps.SeqWarning, match="cp1251"):
        assert labels("russian.dta")[0] == "учёба"
    for encoding in ("utf-8", "klingon"):
        with pytest.raises(ps.SeqError, match="encoding="):
            labels("russian.dta", encoding=encoding)
    with pytest.raises(ps.SeqError, match="encoding= does not apply"):
        ps.read(CASES / "por_labels/work.por", encoding="cp1251")


@pytest.mark.parametrize("version", [114, 117])
def test_an_accent_at_the_end_of_a_word(version, tmp_path):
    table = pd.DataFrame({"a": ["marié", "mari"], "b": pd.Categorical(["employé", "salarié"])})
    table.to_stata(tmp_path / "a.dta", version=version, write_index=False)
    assert ps.read(tmp_path / "a.dta").rows() == [("marié", "employé"), ("mari", "salarié")]


@pytest.mark.parametrize("version", [114, 117, 118, 119])
def test_each_version_of_stata(version, tmp_path):
    table = pd.DataFrame({"text": ["é" * 100, ""], "job": pd.Categorical(["b", "à"]), "x": 0.1})
    strings = {"convert_strl": ["text"]} if version > 114 else {}
    table.to_stata(tmp_path / "a.dta", version=version, write_index=False, **strings)
    assert ps.read(tmp_path / "a.dta").rows() == [("é" * 100, "b", 0.1), (None, "à", 0.1)]


@pytest.mark.parametrize("form", ["dta", "sav", "por", "xport", "sas7bdat"])
@pytest.mark.parametrize("n", [0, 6, 7])
def test_batches_hold_each_row_once(form, n, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_BATCH_CELLS", 6)
    table = pl.DataFrame({"A": [float(i) for i in range(7)], "B": list("abcdefg")}).head(n)
    path = tmp_path / f"a.{form.replace('xport', 'xpt')}"
    getattr(pyreadstat, f"write_{form}")(table, path)
    assert ps.read(path).rows() == table.rows()


def test_null_values_match_a_code_or_its_label():
    path = CASES / "labelled_null_codes/work.dta"
    for frame in (
        ps.read(path, null_values=["-9"]).seq.from_wide("s1:s3"),
        ps.read(path, null_values="no answer").seq.from_wide("s1:s3"),
        ps.read(path, null_values=[]).seq.from_wide("s1:s3", null_values="no answer"),
    ):
        assert frame["seq"][1].to_list() == ["school", "job", None]
        assert states(frame) == ["school", "job", "home"]
    assert ps.read(path, null_values="no answer", labels=False)["s3"][1] is None
    with pytest.raises(ps.SeqError, match=r"'no answer'.*ps.read\(path, null_values=-9\)"):
        ps.read(path, null_values=[]).seq.from_wide("s1:s3", null_values=-9)


def test_a_missing_code_is_no_level_and_no_amount(labelled):
    labels = {-7: "-7 Incomplete data", 1: "1 low", 2: "2 high"}
    columns = {"edu": [-7, 1, 2], "pay": [-7, 900, 1500]}
    path = labelled(columns, {"edu": labels, "pay": {-7: labels[-7]}})
    for null in (-7, labels[-7]):
        table = ps.read(path, null_values=null)
        assert table.schema["edu"] == pl.Enum(["1 low", "2 high"])
        assert table.row(0) == (None, None)
    kept = ps.read(path, null_values=[])
    assert states(kept.seq.from_wide("edu", null_values=[-7, -3])) == ["1 low", "2 high"]


def test_codes_for_no_answer_are_not_kept_in_silence(labelled):
    columns = {"job": [-1, 1, 2], "pay": [900, -8, 1500]}
    path = labelled(columns, {"job": JOBS | {-1: "no answer", -2: "unused"}, "pay": {-8: "proxy"}})
    with pytest.warns(ps.SeqWarning, match=r"-1 \('no answer'\), -8 .*null_values=\['-1', '-8'\]"):
        ps.read(path)
    assert ps.read(path, null_values=["-1", "-8"]).null_count().row(0) == (1, 1)


def test_negative_times_and_amounts_are_no_codes_for_no_answer(labelled):
    columns = {"time": [-1, 0, 1], "gain": [-5, 3, -1]}
    path = labelled(columns, {"time": {code: f"Year {code}" for code in (-1, 0, 1)}})
    assert ps.read(path).null_count().row(0) == (0, 0)


@pytest.mark.parametrize(
    "third",
    [
        {},
        {1: "school"},
        {1: "School", 2: "JOB", 3: "home"},
        {code: f"[{code}] {label}" for code, label in JOBS.items()},
        JOBS | {-9: "refused"},
    ],
)
@pytest.mark.parametrize("names", [["s1", "s2", "s3"], ["ajob", "bjob", "cjob"]])
def test_a_code_is_one_state_in_every_wave(third, names, labelled):
    labels = {name: own for name, own in zip(names, [JOBS, JOBS, third], strict=True) if own}
    frame = ps.read(labelled(dict.fromkeys(names, (1, 2, 3)), labels)).seq.from_wide(names)
    assert frame["seq"].to_list() == [[state] * 3 for state in JOBS.values()]
    assert states(frame) == list(JOBS.values())


def test_waves_with_other_words(labelled):
    columns = dict.fromkeys(["s1", "s2"], (1, 2, 3))
    with pytest.warns(ps.SeqWarning, match="'employed' in 's2' as 'job'"):
        table = ps.read(labelled(columns, {"s1": JOBS, "s2": JOBS | {2: "employed"}}))
    assert table.row(1) == ("job", "job")
    translated = labelled(columns, {"s1": JOBS, "s2": {1: "Schule", 2: "Arbeit", 3: "Heim"}})
    with pytest.raises(ps.SeqError, match="labels=False"):
        ps.read(translated).seq.from_wide("s1:s2")
    reworded = labelled(columns, {"s1": JOBS, "s2": {1: "school", 2: "work", 3: "house"}})
    with pytest.warns(ps.SeqWarning, match="'job' where others have 'work'"):
        ps.read(reworded).seq.from_wide("s1:s2")
    recoded = labelled(columns, {"s1": JOBS, "s2": {1: "school", 2: "home", 3: "job"}})
    assert ps.read(recoded).row(1) == ("job", "home")


def test_other_questions_keep_their_own_labels(labelled):
    missing = {-9: "refused", 98: "does not know", 99: "not asked"}
    labels = {"q1": {1: "man", 2: "woman"} | missing, "q2": {1: "yes", 2: "no"} | missing}
    table = ps.read(labelled(dict.fromkeys(["q1", "q2", "q3"], (1, 2)), labels))
    assert table.rows() == [("man", "yes", 1), ("woman", "no", 2)]


def test_labels_never_change_a_time_axis():
    spells = ps.read(CASES / "labelled_times/spells.dta").seq.from_spells("state")
    assert spells["seq"][0].to_list() == list("aaabbb")
    by_code = ps.read(CASES / "labelled_times/spells.dta").seq.from_spells("state", every=1, last=5)
    assert by_code["seq"][0].to_list() == list("aaabb")
    with pytest.warns(ps.SeqWarning, match="Nobody has a row at wave 2003"):
        waves = ps.read(CASES / "labelled_times/waves.dta").seq.from_long("state", time="wave")
    assert waves["seq"][0].to_list() == ["a", "a", None, "b"]


@pytest.mark.filterwarnings("ignore:Nobody has a row")
@pytest.mark.parametrize(
    ("times", "labels"),
    [
        ([1, 2, 4], {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth"}),
        ([1, 2, 4], {1: "spring", 2: "summer", 4: "winter", 99: "not known"}),
        ([10, 20, 40], {10: "baseline", 20: "follow-up", 40: "exit"}),
        ([1, 2, 4], {1: "Wave 1", 2: "Wave 2", 4: "Wave 4"}),
        ([-2, -1, 1], {-2: "month -2", -1: "month -1", 1: "month 1"}),
        ([2001, 2003, 2007], {2001: "W1", 2003: "W2", 2007: "W3"}),
    ],
)
def test_other_labelled_times(times, labels, labelled):
    path = labelled({"id": 1, "time": times, "state": list("abc")}, {"time": labels})
    assert ps.read(path).seq.from_long("state")["seq"][0].to_list() == ["a", "b", None, "c"]


def test_a_gap_between_the_codes_of_states_or_covariates_is_no_level(labelled):
    words = {1: "low", 2: "middle", 4: "high"}
    columns = {"id": [1, 1, 1, 2, 2, 2], "time": [1, 2, 3] * 2, "state": [1, 1, 2, 4, 4, 2]}
    table = ps.read(labelled(columns, {"state": words}))
    assert table.schema["state"] == pl.Enum(words.values())


def test_a_start_and_an_end_that_are_named_alike(labelled):
    months = dict(enumerate(["Januar", "Februar", "März", "April"], start=1))
    columns = {"id": 1, "t0": [1, 4], "t1": [3, 4], "state": ["a", "b"]}
    spells = ps.read(labelled(columns, {"t0": months, "t1": months}))
    assert spells.seq.from_spells("state", start="t0", end="t1")["seq"][0].to_list() == list("aaab")


def test_levels_that_skip_a_year_are_reported():
    years = ["2001", "2002", "2004"]
    long = pl.DataFrame({"id": 1, "time": pl.Series(years, dtype=pl.Enum(years)), "state": "a"})
    with pytest.warns(ps.SeqWarning, match="2004 directly follows 2002.*every=1"):
        long.seq.from_long("state")


def test_stata_clocks():
    stamps = ps.read(CASES / "stata_clock_formats/stamps.dta")
    assert stamps["time"].to_list() == [dt.datetime(2021, 3, 1, 8), dt.datetime(2021, 3, 1, 9)]
    assert stamps.seq.from_long("state", every="1h")["seq"][0].to_list() == ["a", "b"]
    diary = ps.read(CASES / "stata_clock_formats/diary.dta").seq.from_long("state")
    assert diary["seq"][0].to_list() == list("ABCD")


@pytest.mark.parametrize(
    ("form", "display", "stored", "meant"),
    [
        ("dta", "%tm", -1, "1959-12"),
        ("dta", "%-tmMon_CCYY", 721, "2020-02"),
        ("dta", "%tq", 241, "2020-Q2"),
        ("dta", "%th", 121, "2020-H2"),
        ("dta", "%tw", 3121, "2020w02"),
        ("dta", "%ty", 2020, 2020),
        ("dta", "%tdDD/NN/CCYY", -1, dt.date(1959, 12, 31)),
        ("dta", "%dD_m_Y", 366, dt.date(1961, 1, 1)),
        ("dta", "%tcHH:MM", 1930204800000, dt.datetime(2021, 3, 1, 8)),
        ("dta", "%tchh:MM_am", 3_600_000, dt.time(1)),
        ("dta", "%tC", 1930204827000, dt.datetime(2021, 3, 1, 8)),
        ("dta", "%tg", 5, 5),
        ("xport", "YYMMDD10.", 366, dt.date(1961, 1, 1)),
        ("xport", "WORDDATE18.", 366, dt.date(1961, 1, 1)),
        ("xport", "MONYY7.", 31, "1960-02"),
        ("xport", "MONYY7.", 32, dt.date(1960, 2, 2)),
        ("xport", "YYQ6.", 91, "1960-Q2"),
        ("xport", "YEAR4.", 366, 1961),
        ("xport", "DTDATE9.", 90_000, dt.datetime(1960, 1, 2, 1)),
        ("xport", "E8601DT19.", 90_000, dt.datetime(1960, 1, 2, 1)),
        ("xport", "TIME8.", 90_000, dt.timedelta(hours=25)),
        ("xport", "BEST12.", 366, 366),
    ],
)
def test_dates_times_and_periods(form, display, stored, meant, tmp_path):
    path = tmp_path / f"a.{form.replace('xport', 'xpt')}"
    table = pl.DataFrame({"t": [float(stored), None, -9.0], "id": 1.0})
    getattr(pyreadstat, f"write_{form}")(table, path, variable_format={"t": display})
    assert ps.read(path, null_values=-9)["t"].to_list() == [meant, None, None]


@pytest.mark.filterwarnings("ignore:.*too short to show")
@pytest.mark.parametrize("every", [None, "1mo", "1q", "1d"])
@pytest.mark.parametrize("rule", ["longest", "first", "last"])
def test_a_month_stands_for_the_whole_of_it(every, rule):
    path = CASES / "stata_months/spells.dta"
    counts = pd.read_stata(path)
    texts = counts.assign(**{name: counts[name].dt.strftime("%Y-%m") for name in ("begin", "end")})
    ours, expected = (
        ps.read(each).seq.from_spells("state", start="begin", every=every, rule=rule)
        for each in (path, texts)
    )
    assert_frame_equal(ours, expected)
    assert every != "1mo" or ours["seq"][0].to_list() == list("AAABCCCCC")


def test_a_week_stands_for_the_whole_of_it():
    spells = pl.DataFrame(
        {"id": 1, "start": ["2020w51", "2021w1"], "end": ["2020w52", "2021w2"], "s": ["a", "b"]}
    )
    for every in (None, "1w"):
        weeks = spells.seq.from_spells("s", every=every, rule="last").seq.to_wide()
        assert weeks.columns[1:] == ["2020w51", "2020w52", "2021w01", "2021w02"]
        assert weeks.row(0)[1:] == tuple("aabb")
    assert spells.seq.from_spells("s", every="1d")["seq"][0].to_list() == ["a"] * 16 + ["b"] * 14
    iso = pl.DataFrame({"id": 1, "time": ["2020-W53", "2021-W01"], "s": ["a", "b"]})
    assert iso.seq.from_long("s").rows() == [(1, ["a", "b"], "2020-12-28")]
    halves = iso.with_columns(time=pl.Series(["2020h2", "2021h1"]))
    assert halves.seq.from_long("s").rows() == [(1, ["a", "b"], "2020-Q3")]


@pytest.mark.parametrize("suffix", ["sav", "zsav", "por"])
def test_files_from_pspp(suffix):
    first, second = ps.read(FORMATS / f"waves.{suffix}").rows()
    assert first[:7] == (1, "school", "job", dt.date(2020, 2, 29), "2020-02", "2020-Q2", "2020w02")
    assert second[:7] == (2, "job", None, dt.date(1959, 12, 31), "1959-12", "1959-Q4", "1959w01")
    assert (first[7], second[8]) == (dt.datetime(2021, 3, 1, 8), dt.timedelta(hours=28))


@pytest.mark.parametrize("form", ["xport", "sas7bdat"])
def test_sas_labels_come_from_the_catalogue_beside_the_file(form, tmp_path):
    path = tmp_path / f"a.{form.replace('xport', 'xpt')}"
    write = getattr(pyreadstat, f"write_{form}")
    write(pd.DataFrame({"t1": [2, 1]}), path, variable_format={"t1": "JOB8."})
    assert ps.read(path)["t1"].to_list() == [2, 1]
    shutil.copy(FORMATS / "formats.sas7bcat", tmp_path)
    assert ps.read(path)["t1"].to_list() == ["job", "school"]


@pytest.mark.parametrize("name", ["work.rds", "work.RData"])
def test_factors_are_states(name):
    frame = ps.read(CASES / "r_files" / name).seq.from_wide("s1:s2")
    assert frame["seq"].to_list() == [["school", "job"], ["job", "job"]]
    assert states(frame) == ["school", "job"]


@pytest.mark.parametrize("name", ["people.rds", "people_v2.rds"])
def test_types_of_r(name):
    people = ps.read(FORMATS / name, null_values=-7)
    assert people.drop("moment").rows() == [
        ("p1", "school", "job", "t10", 1, 0.5, True, "école", dt.date(2020, 2, 29), "low"),
        ("p2", "job", "Łódź", "t9", None, None, None, None, None, None),
        ("p3", None, "job", "t9", 3, None, False, "NA", dt.date(1959, 12, 31), "high"),
    ]
    assert people["moment"].dt.replace_time_zone(None)[0] == dt.datetime(2021, 7, 1, 0, 30)
    assert people.schema["t1"] == pl.Enum(["school", "job", "Łódź"])
    assert people.schema["wave"] == pl.Enum(["t9", "t10"])


def test_sequence_objects_keep_their_alphabet_lengths_and_weights():
    lives = ps.read(FORMATS / "lives.rds")
    assert lives.rows() == [
        ("a", ["job", None, "job", "school"], "15", 1),
        ("b", ["school", "job"], "15", 3),
    ]
    assert lives.columns == ["id", "seq", "seq_start", "seq_weight"]
    assert states(lives) == ["school", "job", "home"]


def test_a_workspace_with_several_objects():
    path = FORMATS / "workspace.RData"
    with pytest.raises(ps.SeqError, match=r"table=\. It has 'lives', 'cells', 'counted'\."):
        ps.read(path)
    assert_frame_equal(ps.read(path, table="lives"), ps.read(FORMATS / "lives.rds"))
    assert ps.read(path, table="cells").row(1) == ("b", "school", "job", None, None)
    assert ps.read(path, table="counted").rows() == [(1, "1"), (2, "2"), (3, "3")]


@pytest.mark.parametrize(
    "name",
    ["people.rds", "people_v2.rds", "workspace.RData", "waves.sav", "diary.xls", "diary.ods"],
)
def test_half_a_file_is_refused(name, tmp_path):
    content = (FORMATS / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(ps.SeqError, match="cannot be"):
        ps.read(tmp_path / name)


@pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")
@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[1].rglob("*.dta")), ids=lambda path: path.name
)
def test_the_two_readers_of_statas_numbers_agree(path, monkeypatch):
    whole = ps.read(path)
    monkeypatch.setattr("polars_seq.io.statistical.files._BATCH_CELLS", 1)
    in_rows = ps.read(path)
    assert in_rows.schema == whole.schema
    assert in_rows.equals(whole)
