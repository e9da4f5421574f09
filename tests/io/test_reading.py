"""Files as people save them give the same table as a clean one."""

import contextlib
import datetime as dt
import gzip

import duckdb
import pandas as pd
import polars as pl
import polars.selectors as cs
import pyreadstat
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_seq as ps
from polars_seq.io import delimited
from tests.support import SHARED, needs_shared

CLEAN = "id,w,t1,t2\n007,1.5,école,job\n010,2,job,\n011,0.25,año,job\n"
TABLE = pl.DataFrame(
    {
        "id": ["007", "010", "011"],
        "w": [1.5, 2, 0.25],
        "t1": ["école", "job", "año"],
        "t2": ["job", None, "job"],
    }
)
FROM_R = """\
"id","w","t1","t2"
"1","007",1.5,"école","job"
"2","010",2,"job",NA
"3","011",0.25,"año","job"
"""
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "gzipped": gzip.compress(CLEAN.encode(), mtime=0),
    "title": "Wave 1\n\n" + CLEAN,
    "padded title": "Wave 1,,,\n,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n  \n") + ",,,\n",
    "spaces": CLEAN.replace(",", " , "),
    "spaces around quotes": CLEAN.replace(",job", ', "job" '),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "header repeated": CLEAN.replace("010", "id,w,t1,t2\n010"),
    "write.table": FROM_R,
    "write.csv": '"",' + FROM_R,
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data [1].csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize("how", SAVED)
def test_text_files(how, saved):
    assert_frame_equal(ps.read(saved(SAVED[how])), TABLE)


@pytest.mark.parametrize("how", ["title", "Windows", "gzipped", "empty rows"])
def test_files_that_are_streamed(how, saved, monkeypatch):
    monkeypatch.setattr(delimited, "HEAD_BYTES", 55)
    assert_frame_equal(ps.scan(saved(SAVED[how])).collect(), TABLE)


def test_types_rest_on_every_row(saved):
    rows = "".join(f"{i},1,T,1,2020-01-01\n" for i in range(3000))
    table = ps.read(saved(f"a,b,c,d,e\n{rows}x,1.6,F,2.0,NA\n"))
    assert table.row(-1) == ("x", 1.6, "F", 2, None)
    assert table.dtypes == [pl.String, pl.Float64, pl.String, pl.Int64, pl.Date]
    assert ps.read(saved("id\n12345678901234567890\n")).item() == "12345678901234567890"


def test_na_is_missing_or_a_state(saved):
    assert ps.read(saved("pay,t1\n1,a\nNA,NA\n")).row(1) == (None, None)
    assert ps.read(saved("t1,t2\n1,.\n.,.\n")).rows() == [(1, None), (None, None)]
    assert ps.read(saved("t1,t2\na,\nNA,b\n")).row(1) == ("NA", "b")
    doubtful = saved("t1,t2\na,b\nNA,b\n")
    with pytest.warns(ps.SeqWarning, match=r"NA .* is read as missing"):
        assert ps.read(doubtful).row(1) == (None, "b")
    assert ps.read(doubtful, null_values=[]).row(1) == ("NA", "b")
    assert ps.read(doubtful, null_values=["NA", "a"])["t1"].to_list() == [None, None]


def test_thousands_are_never_taken_for_decimals(saved):
    path = saved("a;b\n1,234;x\n")
    with pytest.warns(ps.SeqWarning, match="decimals or thousands"):
        assert ps.read(path)["a"].item() == "1,234"
    assert ps.read(path, decimal_comma=True)["a"].item() == 1.234
    with pytest.warns(ps.SeqWarning, match="'b'"):
        assert ps.read(saved("a;b\n0,5;1.000\n")).row(0) == (0.5, "1.000")


def test_row_names_that_say_something_are_kept(saved):
    assert ps.read(saved('"","1","2"\n"1",0,2\n"2",2,0\n')).columns == ["id", "1", "2"]
    assert ps.read(saved(",id,t1\nx,1,a\ny,2,b\n")).columns == ["row_name", "id", "t1"]


def test_notes_above_the_header_are_reported(saved):
    path = saved("Exported,today\n\nid,time,state\n1,1,a\n1,2,b\n")
    with pytest.warns(ps.SeqWarning, match=r"Row 3 .* header"):
        assert ps.read(path).columns == ["id", "time", "state"]
    assert ps.read(path, header_row=3).height == 2


def test_another_script_is_reported(saved):
    path = saved("id,t1\n1,работа\n2,учёба в школе\n".encode("cp1251"))
    with pytest.warns(ps.SeqWarning, match="cp1251"):
        assert ps.read(path)["t1"][0] == "работа"
    assert ps.read(saved("t1\nszkoła\n".encode("cp1250")), encoding="cp1250").item() == "szkoła"


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        ("id,t1,t1\n1,a,b\n", "a.csv", "'t1' more than once"),
        ("id,t1\n1,a\n2,b,c\n3,a\n", "a.csv", "'c' is one too many"),
        ('id,t1\n1,"a\n2,b\n', "a.csv", "quote"),
        ('id, t1\n1, "a"\n2, "b\n3, c\n', "a.csv", "quote"),
        ("id,t1\n1,1\nTotal,1\n", "a.csv", "is a total"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "a.csv.gz", "cannot be read"),
        *(
            (CLEAN, f"a.{suffix}", "cannot be")
            for suffix in ("xlsx", "parquet", "arrow", "dta", "sav")
        ),
        ("x", "a.duckdb", "cannot be opened"),
        ("x", "a.rds", "saveRDS"),
    ],
)
def test_bad_files_are_named(content, name, message, saved):
    with pytest.raises(ps.SeqError, match=message):
        ps.read(saved(content, name))


def test_only_local_files_are_read(tmp_path):
    for source, message in [
        ((tmp_path / "a.csv").as_uri(), "is a URL"),
        (tmp_path / "a.csv", "no file"),
        (tmp_path, "folder"),
        (3, "cannot be read"),
    ]:
        with pytest.raises(ps.SeqError, match=message):
            ps.read(source)


def test_workbooks(tmp_path):
    path = tmp_path / "book.XLSX"
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
        sheet = book.add_worksheet("people")
        rows = [
            ["Wave 1"],
            [],
            ["id", "w", "born", 1],
            ["007", 1 / 3, dt.date(2000, 2, 1), 1],
            [],
            [8, 1e-12, None, " job "],
        ]
        for number, row in enumerate(rows):
            sheet.write_row(number + 1, 1, row)
        book.add_worksheet("notes").write_column(0, 0, ["note", "none"])
    with pytest.warns(ps.SeqWarning, match="'people', is read"):
        table = ps.read(path)
    assert table.columns == ["id", "w", "born", "1"]
    assert table.rows() == [("007", 1 / 3, dt.date(2000, 2, 1), "1"), ("8", 1e-12, None, "job")]
    assert ps.read(path, table="people", header_row=4).equals(table)
    with pytest.raises(ps.SeqError, match="'people', 'notes'"):
        ps.read(path, table="data")


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels_become_states(suffix, tmp_path):
    codes = pd.DataFrame({"t1": [10, 2, 2], "t2": [2, 7, None], "pay": [-1, 900, 1500]})
    states = {2: "work", 10: "edu", -9: "refused"}
    write, path = getattr(pyreadstat, f"write_{suffix}"), tmp_path / f"a.{suffix}"
    write(codes, path, variable_value_labels={"t1": states, "t2": states, "pay": {-1: "refused"}})
    frame = ps.read(path, null_values=[]).seq.from_wide(["t1", "t2"])
    assert frame.schema["seq"].inner == pl.Enum(["work", "7", "edu"])
    assert frame["seq"].to_list() == [["edu", "work"], ["work", "7"], ["work", None]]
    assert frame["pay"].to_list() == [-1, 900, 1500]
    assert ps.read(path, labels=False)["t1"].to_list() == [10, 2, 2]


@pytest.mark.parametrize(
    ("suffix", "write"),
    [("parquet", "write_parquet"), ("arrow", "write_ipc"), ("arrows", "write_ipc_stream")],
)
def test_columnar_files(suffix, write, tmp_path):
    frame = TABLE.seq.from_wide(["t1", "t2"])
    getattr(frame, write)(tmp_path / f"a [1].{suffix}")
    assert_frame_equal(ps.read(tmp_path / f"a [1].{suffix}"), frame)


def test_duckdb_keeps_the_order_of_states(tmp_path):
    path = tmp_path / "a.duckdb"
    with duckdb.connect(path) as connection:
        connection.sql("""
            create type job as enum ('z', 'a', 'unused');
            create table "o'""k" as select 1 as id, t as time, s::job as state, [s::job] as list
            from (values (2, 'z'), (1, 'a')) rows(t, s);
            create table other as select 1""")
        related = ps.read(connection.sql("""from "o'""k" """))
    with pytest.raises(ps.SeqError, match="table="):
        ps.read(path)
    assert_frame_equal(ps.read(path, table="o'\"k"), related)
    frame = ps.scan(path, table="o'\"k").drop("list").seq.from_long("state").collect()
    assert frame.schema["seq"] == related.schema["list"] == pl.List(pl.Enum(["z", "a", "unused"]))
    assert frame["seq"].to_list() == [["a", "z"]]


def test_pandas_and_arrow():
    table = pd.DataFrame(
        {1: pd.Categorical(["a", None], categories=["z", "a"]), 2: [1, "a"]}, index=["p1", "p2"]
    )
    frame = ps.read(table)
    assert frame.rows() == [("p1", "a", "1"), ("p2", None, "a")]
    assert frame.schema == {"id": pl.String, "1": pl.Enum(["z", "a"]), "2": pl.String}
    waves = pd.DataFrame({"t": pd.Categorical(["t10", "t9"])})
    assert ps.read(waves).schema["t"] == pl.Enum(["t9", "t10"])
    assert_frame_equal(ps.read(TABLE.to_arrow()), TABLE)


@needs_shared
def test_every_real_file_loads():
    files = sorted((SHARED / "data").glob("*.csv"))
    assert len(files) >= 13
    for file in files:
        expected = pl.read_csv(file, infer_schema_length=None)
        assert_frame_equal(ps.read(file), expected, check_dtypes=False)


@needs_shared
def test_real_spells_give_the_real_sequences():
    spells, persons, wide = (
        ps.read(SHARED / "data" / f"{name}.csv")
        for name in ("bfspell", "bfspell_persons", "biofam")
    )
    states = ["P", "L", "M", "LM", "C", "LC", "LMC", "D"]
    born = persons.select("id", born=pl.col("when15") - 15)
    ours = spells.join(born, on="id").seq.from_spells(
        "states", start="begin", origin="born", states=states
    )
    theirs = wide.head(20).seq.from_wide(cs.matches(r"^a\d\d$"), states=dict(enumerate(states)))
    columns = ["id", "seq", "seq_start"]
    assert_frame_equal(ours.select(columns), theirs.select(columns).sort("id"))


@pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")
@settings(max_examples=150)
@given(st.lists(st.sampled_from([*b'ab1 ,,;"\n\n\r.\0\xe9']), max_size=25).map(bytes))
def test_any_bytes_give_a_table_or_a_message(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content)
    with contextlib.suppress(ps.SeqError):
        assert all(ps.read(tmp_path / "a.csv").columns)


def test_a_variable_with_only_half_its_values_labelled_stays_a_number(tmp_path):
    table = pd.DataFrame({"pay": [-9.0, 1200.0]})
    pyreadstat.write_dta(table, tmp_path / "a.dta", variable_value_labels={"pay": {-9: "refused"}})
    assert ps.read(tmp_path / "a.dta", null_values=[])["pay"].to_list() == [-9, 1200]
