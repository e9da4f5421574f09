"""Each written file is read back by another library."""

import csv
import datetime as dt
import os
import shutil
import subprocess
import sys

import openpyxl
import pandas as pd
import polars as pl
import pyarrow.parquet
import pyreadstat
import pytest
from polars.testing import assert_frame_equal

import polars_seq as ps

SUFFIXES = ["dta", "sav", "csv", "tsv", "xlsx", "parquet"]
TEXTS = ["=1+1", "{=SUM(A1)}", "@x"]


@pytest.fixture
def lives():
    people = pl.DataFrame(
        {
            "id": ["007", "8", "Łódź"],
            "text": ["school-job", "job-*", "job"],
            "cluster": [2, 1, None],
            "type": pl.Series(["late", "early", None], dtype=pl.Enum(["late", "early"])),
            "born": [dt.date(1959, 12, 31), dt.date(2000, 2, 29), None],
            "deviant": [True, False, None],
            "weight": [1 / 3, 2.0, float("nan")],
        }
    )
    return people.seq.from_text("text", name="work", states=["school", "job", "unused"])


def test_stata(lives, tmp_path):
    path = ps.write(lives, tmp_path / "a.dta")
    codes = pd.read_stata(path, convert_categoricals=False)
    assert codes.iloc[0].to_list() == ["007", 2, 1, pd.Timestamp(1959, 12, 31), 1, 1 / 3, 1, 2]
    assert codes.iloc[2].isna().to_list() == [False, True, True, True, True, True, False, True]
    with pd.read_stata(path, iterator=True) as reader:
        assert {1: "school", 2: "job", 3: "unused"} in reader.value_labels().values()
        assert reader.variable_labels()["work_2"] == "work, 2"
    assert pd.read_stata(path)["type"][:2].to_list() == ["late", "early"]


def test_spss(lives, tmp_path):
    codes, about = pyreadstat.read_sav(lives.lazy().seq.write(tmp_path / "a.sav"))
    assert codes.iloc[0].to_list() == ["007", 2, 1, dt.date(1959, 12, 31), 1, 1 / 3, 1, 2]
    assert about.variable_value_labels["work_2"] == {1: "school", 2: "job", 3: "unused"}
    assert about.variable_value_labels["type"] == {1: "late", 2: "early"}


@pytest.mark.skipif(not shutil.which("pspp-convert"), reason="PSPP is not installed")
def test_spss_as_pspp_reads_it(lives, tmp_path):
    path = ps.write(lives.drop("weight", "born"), tmp_path / "a.sav")
    for options, first in (([], "007,2,1,1,1,2"), (["--labels"], "007,2,late,1,school,job")):
        subprocess.run(["pspp-convert", *options, path, tmp_path / "a.csv"], check=True)
        assert (tmp_path / "a.csv").read_text(encoding="utf-8").splitlines()[1] == first


def test_parquet_keeps_the_frame(lives, tmp_path):
    path = ps.write(lives.lazy(), tmp_path / "a.parquet")
    assert pyarrow.parquet.read_table(path)["work"].to_pylist() == lives["work"].to_list()
    assert_frame_equal(ps.read(path), lives)


@pytest.mark.parametrize("suffix", SUFFIXES[:-1])
@pytest.mark.parametrize(
    "labels", [["15", "16"], ["2024-12", "2025-01"], ["-1", "0"], ["Dec.93", "Jan.94"]]
)
def test_sequences_come_back(suffix, labels, tmp_path):
    wide = pl.DataFrame({labels[0]: ["b", "a", "a"], labels[1]: ["a", None, "b"]})
    lives = wide.seq.from_wide(labels).seq.om(costs=2, missing="state")
    table = ps.read(ps.write(lives, tmp_path / f"a.{suffix}"))
    assert table.seq.from_wide(pl.selectors.all())["seq"].to_list() == lives["seq"].to_list()


def test_numbered_clusters_and_states_are_their_own_codes(tmp_path):
    labels = pl.Enum(["10", "0", "1"])
    path = ps.write(pl.DataFrame({"c": ["1", "10", "0"]}, {"c": labels}), tmp_path / "a.dta")
    assert pd.read_stata(path, convert_categoricals=False)["c"].to_list() == [1, 10, 0]


def test_text_is_never_a_formula(tmp_path):
    table = pl.DataFrame({"=name": TEXTS, "state": pl.Series(TEXTS, dtype=pl.Enum(TEXTS))})
    sheet = openpyxl.load_workbook(ps.write(table, tmp_path / "a.xlsx")).active
    assert list(sheet.values) == [("=name", "state"), *table.rows()]
    assert {cell.data_type for row in sheet for cell in row} == {"s"}
    with ps.write(table[::2], tmp_path / "a.csv").open(encoding="utf-8") as file:
        assert list(csv.reader(file)) == [["'=name", "state"], *([f"'{t}"] * 2 for t in TEXTS[::2])]


def test_excel_keeps_types(lives, tmp_path):
    sheet = openpyxl.load_workbook(ps.write(lives, tmp_path / "a.xlsx")).active
    _, first, _, last = sheet.values
    assert first == ("007", 2, "late", dt.datetime(1959, 12, 31), True, 1 / 3, "school", "job")
    assert last == ("Łódź", None, None, None, None, None, "job", None)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_long_ids_and_odd_types_are_not_lost(suffix, tmp_path):
    table = pl.DataFrame(
        {
            "id": [2**60 + 1, 2**60 + 2],
            "big": [2**31 - 1, -(2**40)],
            "nothing": None,
            "list": [[1], [2, 3]],
            "when": pl.Series([dt.datetime(2020, 1, 1, 8), None]).dt.replace_time_zone("UTC"),
            "text": ["é" * 3000, None],
        }
    )
    back = ps.read(ps.write(table, tmp_path / f"a.{suffix}"))
    assert_frame_equal(back["id", "big"].cast(pl.Int64), table["id", "big"])
    assert back["text"].equals(table["text"])
    assert ps.read(ps.write(table.clear(), tmp_path / f"b.{suffix}")).height == 0


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_names_that_a_program_refuses(suffix, tmp_path):
    names = ["a b", "a_b", "with", "2020", "x" * 70, "x" * 71, "größe"]
    table = pl.DataFrame({name: [place] for place, name in enumerate(names)})
    with pytest.warns(ps.SeqWarning, match="'a b' as 'a_b_2'"):
        back = ps.read(ps.write(table, tmp_path / f"a.{suffix}"))
    assert back.rows() == table.rows()
    assert back.columns[:4] == ["a_b_2", "a_b", "v_with", "v_2020"]


def test_refusals_leave_nothing(lives, tmp_path):
    path = ps.write(lives, tmp_path / "a.csv")
    long_label = pl.DataFrame({"a": ["x" * 121]}, {"a": pl.Categorical})
    for frame, name, message in [
        (lives, "a.csv", "overwrite=True"),
        (lives, "a.json", "must end in"),
        (lives, "absent/a.dta", "cannot be written"),
        (lives.with_columns(work_1=1), "b.csv", "'work_1'"),
        (long_label, "a.sav", "120 bytes"),
        (pl.DataFrame({"a": ["x" * 40_000]}), "a.xlsx", "32,767"),
    ]:
        with pytest.raises(ps.SeqError, match=message):
            ps.write(frame, tmp_path / name)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no limit on the size of a file")
def test_a_failed_last_write_keeps_the_old_file(tmp_path):
    script = f"""
import resource, pathlib, polars as pl, polars_seq as ps, pytest
table = pl.DataFrame({{"id": range(3000)}})
paths = [ps.write(table, f"a.{{suffix}}") for suffix in {SUFFIXES}]
for path in paths:
    before = path.read_bytes()
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) - 20, resource.RLIM_INFINITY))
    with pytest.raises(ps.SeqError, match="cannot be written"):
        ps.write(table, path, overwrite=True)
    assert path.read_bytes() == before
assert len(list(pathlib.Path().iterdir())) == len(paths)
"""
    subprocess.run([sys.executable, "-B", "-c", script], cwd=tmp_path, check=True)


def test_the_title_of_a_time_axis_is_no_variable(tmp_path):
    lives = ps.datasets.careers(3, periods=2).select("id", "work", "work_start")
    path = ps.write(lives.seq.time_axis(start=18, title="Age"), tmp_path / "lives.csv")
    assert ps.read(path).columns == ["id", "work_18", "work_19"]
