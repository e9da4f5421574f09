"""Workbooks, text without a header or with spaces, and diaries that pass midnight."""

import datetime as dt
from pathlib import Path

import polars as pl
import polars.selectors as cs
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import polars_seq as ps

CASES = Path(__file__).parents[1] / "cases"
FORMATS = Path(__file__).parents[1] / "fixtures" / "formats"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "a.txt").write_bytes(text.encode())
        return ps.read(tmp_path / "a.txt", **options)

    return read


def periods(frame):
    return frame.schema["seq_start"].categories.to_list()


def test_text_in_a_sheet_stays_text(read):
    folder = CASES / "excel_text_numbers"
    assert ps.read(folder / "ids.xlsx")["id"].to_list() == ["A1B2C3D4", "12E45678", "98E76543"]
    assert ps.read(folder / "long.xlsx").seq.from_long("state").height == 3
    assert ps.read(folder / "codes.xlsx").seq.from_wide("s1:s2")["seq"][0].to_list() == [
        "1.1",
        "1.10",
    ]
    assert read("id,x\n12E456,1e+05\n7,1e-3\n").rows() == [("12E456", 1e5), ("7", 1e-3)]


def test_workbooks_from_other_writers():
    merged = ps.read(CASES / "excel_merged_cells/work.xlsx")
    assert merged.row(6) == (7, "school", "school", "school", "work")
    perl = ps.read(CASES / "xls_from_perl/work.xls").seq.from_wide("s1:s2")
    assert perl["seq"].to_list() == [["job", "home"], ["home", "home"]]
    diary = ps.read(CASES / "ods_time_cells/diary.ods")
    hours = diary.seq.from_spells("state", every="1h", closed="left")
    assert hours.rows() == [("p1", ["work", "work", "home"], "08:00")]


@pytest.mark.parametrize("suffix", ["xlsx", "xlsm", "xls", "ods"])
def test_merged_cells_codes_and_times_from_libreoffice(suffix):
    assert ps.read(FORMATS / f"diary.{suffix}").rows() == [
        ("12E45678", "1.1", "école", "04:00:00", "20:00:00"),
        ("12E45678", "1.10", "sleep", "20:00:00", "24:00:00"),
        ("98E76", "1.1", "sleep", "04:00:00", "24:00:00"),
    ]


def test_a_merged_note_is_no_person(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["t1", "t2", "t3"])
        sheet.write_row("A2", ["a", "b", "=1/0"])
        sheet.write_formula("C2", "=NA()", None, "#N/A")
        sheet.merge_range("A3:C3", "b")
        sheet.merge_range("A4:C4", "Source: invented")
    with pytest.warns(ps.SeqWarning, match="Source"):
        assert ps.read(tmp_path / "a.xlsx").rows() == [("a", "b", None), ("b", "b", "b")]


def test_files_without_a_header(read):
    texts = CASES / "no_header/texts.csv"
    wide = CASES / "no_header/wide.csv"
    assert ps.read(texts, header_row=0).seq.from_text("column_1").height == 3
    frame = ps.read(wide, header_row=0).seq.from_wide("column_1:column_4")
    assert frame["seq"].list.first().to_list() == ["1", "1", "3"]
    with pytest.raises(ps.SeqError, match="header_row=0"):
        ps.read(wide)
    with pytest.warns(ps.SeqWarning, match="header_row=0"):
        ps.read(texts)
    for text in ("1,2001,a\n1,2002,a\n2,2001,b\n", "p1,a,b\np2,a,b\n", "3,1,2\n1,1,3\n2,2,2\n"):
        with pytest.warns(ps.SeqWarning, match="header_row=0"):
            read(text)
    assert read("id,1,2\np1,1,2\np2,2,2\n").height == 2


def test_spaces_as_separators(read):
    frame = ps.read(CASES / "space_separated/work.txt").seq.from_wide("s1:s2")
    assert frame.rows() == [(1, ["a", "b"], "1"), (2, ["b", "b"], "1")]
    rows = [("part time", None, 0.5), ("job", "job", 1.5)]
    assert ps.read(FORMATS / "write_table.txt").drop("id").rows() == rows
    assert ps.read(FORMATS / "write_table_comma.txt").rows() == rows
    aligned = ' id   s1     s2 \r\n  1  job "a  b"\r\n 10 home    job\r\n'
    assert read(aligned).rows() == [(1, "job", "a  b"), (10, "home", "job")]
    assert read("id s1 s2\n1  a\n2 a b\n").rows() == [(1, None, "a"), (2, "a", "b")]
    assert read("Wave 1\n\nid s1 s2\n1 a b\n2 a b\n", header_row=3).columns == ["id", "s1", "s2"]
    assert read("text\nA A B\nA B\n").columns == ["text"]
    assert read("full name,t1\nAnn Lee,a\n").columns == ["full name", "t1"]


def test_all_of_statas_missing_codes(read):
    table = read("t1,t2,t3\n1,.a,.b\n.z,2,.b\n.,.A,.\n")
    assert table.rows() == [(1, None, None), (None, 2, None), (None, None, None)]
    with pytest.warns(ps.SeqWarning, match=r"null_values=\['.a'\]"):
        read("t1,t2\njob,.a\n").seq.from_wide("t1:t2")


def test_an_option_is_used_or_refused(tmp_path):
    table = pl.DataFrame({"a": [1, -9], "b": ["x", "-9"], "c": [-9.0, 0.5]})
    table.write_parquet(tmp_path / "a.parquet")
    for source in (table, tmp_path / "a.parquet"):
        assert ps.read(source, null_values=-9).rows() == [(1, "x", None), (None, None, 0.5)]
        with pytest.raises(ps.SeqError, match="separator= does not apply"):
            ps.read(source, separator=";")


def test_period_columns_that_pass_midnight():
    diary = ps.read(CASES / "diary_past_midnight/diary.csv")
    for columns in (cs.starts_with("t"), "t0400:t0200"):
        assert periods(diary.seq.from_wide(columns)) == [name[1:] for name in diary.columns[1:]]
    with pytest.raises(ps.SeqError, match="Write t0400:t0200"):
        diary.seq.from_wide("t0200:t0400")


@pytest.mark.parametrize(
    "names",
    [
        ["m9", "m10", "m11", "m12", "m1", "m2"],
        ["h22", "h23", "h0", "h1"],
        ["22:00", "23:00", "00:00", "01:00"],
        ["t22_00", "t23_00", "t00_00", "t01_00"],
        ["t2300", "t2330", "t0000"],
        ["9:00 PM", "11:00 PM", "12:00 AM", "1:00 AM"],
        ["w51", "w52", "w1", "w2"],
        ["age_20", "age_50", "age_90"],
    ],
)
def test_an_order_that_may_be_meant_is_kept(names):
    wide = pl.DataFrame({name: [str(place)] for place, name in enumerate(names)})
    for columns in (cs.all(), f"{names[0]}:{names[-1]}"):
        assert wide.seq.from_wide(columns)["seq"][0].to_list() == list(wide.row(0))


def test_an_order_in_doubt_is_refused_with_both_ranges():
    wide = pl.DataFrame({f"d{day}": ["a"] for day in (5, 6, 7, 1, 2)})
    with pytest.raises(ps.SeqError, match=r"write d5:d2; .* write d1:d7"):
        wide.seq.from_wide(cs.all())
    assert periods(wide.seq.from_wide("d5:d2")) == list("56712")
    assert periods(wide.seq.from_wide("d1:d7")) == list("12567")


def test_clock_times():
    half_hours = ps.read(CASES / "clock_times/ampm.csv").seq.from_long("state")
    assert periods(half_hours) == ["11:00", "11:30", "12:00", "12:30", "13:00"]
    night = ps.read(CASES / "clock_times/night.csv")
    frame = night.seq.from_spells("state", every="2h", closed="left")
    assert frame.rows() == [(1, ["sleep"] * 2 + ["work"] * 7 + ["sleep"] * 3, "04:00")]
    slip = pl.DataFrame({"id": 1, "state": "a", "start": ["10:00"], "end": "09:00"})
    with pytest.raises(ps.SeqError, match=r"end before they start.*28:00"):
        slip.seq.from_spells("state", every="1h")


@pytest.mark.parametrize("lazy", [False, True])
def test_rows_that_pass_midnight(lazy):
    times = [dt.time(hour) for hour in (4, 10, 16, 22, 1)]
    long = pl.DataFrame({"id": 1, "time": times, "state": list("abcde")})
    frame = (long.lazy() if lazy else long).seq.from_long("state", every="3h").lazy().collect()
    assert frame["seq"][0].drop_nulls().to_list() == list("abcde")
    assert periods(long.seq.from_long("state", every="1h", last="01:00"))[-1] == "25:00"
    spells = long.with_columns(end=pl.Series([*times[1:], times[0]]))
    hours = spells.seq.from_spells("state", start="time", every="1h", closed="left")
    assert "".join(hours["seq"][0]) == "aaaaaabbbbbbccccccdddeee"
    backwards = long.head(2).reverse().with_columns(time=pl.Series(["10:00", "09:00"]))
    assert_frame_equal(backwards.seq.from_long("state"), backwards.reverse().seq.from_long("state"))


def test_serial_dates_are_named():
    with pytest.raises(ps.SeqError, match="serial numbers"):
        ps.read(CASES / "serial_dates_long/long.csv").seq.from_long("state", time="date")


def test_a_column_that_varies_is_named():
    with pytest.warns(ps.SeqWarning, match="'weight' varies within id 1"):
        ps.read(CASES / "varying_weight/panel.csv").seq.from_long("state")


@pytest.mark.parametrize(
    ("cells", "meant"),
    [
        (["1,200.5", "950.25", "2,000"], [1200.5, 950.25, 2000]),
        (["1,200,000", "-3,000", "7"], [1_200_000, -3000, 7]),
        (["1.200,5", "950,25", "2.000"], [1200.5, 950.25, 2000]),
        (["1\u00a0200,5", "0,25", "3"], [1200.5, 0.25, 3]),
        (["1'200.5", "0.25", "3"], [1200.5, 0.25, 3]),
        (["1,200.5", "1.200,5", "3"], None),
        (["12.345.678", "12 345", "3"], None),
        (["211,213,311", "211,211,211,522", "311"], None),
        (["211,213,311", "1,200,000", "7"], [211_213_311, 1_200_000, 7]),
    ],
)
def test_thousands_separators(cells, meant, tmp_path):
    rows = [f"{number};{cell};a" for number, cell in enumerate(cells)]
    (tmp_path / "pay.csv").write_text("\n".join(["id;pay;t1", *rows]), encoding="utf-8")
    assert ps.read(tmp_path / "pay.csv")["pay"].to_list() == (meant or cells)
