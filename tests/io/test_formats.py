"""One table, as other programs write it in every format that the manual lists, reads the same."""

import re
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import polars_seq as ps
from tests.support import FIXTURES

FOLDER = FIXTURES / "formats" / "one_table"
SAVED = sorted(path.name for path in FOLDER.iterdir() if path.name != "make.sh")
STATES = ["school", "job", "café"]
PERIODS = ["t1", "t2", "t3"]
LIVES = [STATES, ["school", None, "job"], ["café", "café", "school"], ["job", "job", None]]
WEIGHTS = [0.5, 1.25, None, 2]
# These keep no order of the states.
PLAIN = (".csv", ".gz", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".xpt", ".sas7bdat")


def by_arrow(new_writer):
    def write(table, path):
        columns = pa.Table.from_pandas(table)
        with new_writer(str(path), columns.schema) as writer:
            writer.write_table(columns, max_chunksize=3)

    return write


def by_duckdb(table, path):
    with duckdb.connect(path) as connection:
        connection.sql("create type state as enum ('school', 'job', 'café')")
        connection.sql("create table people (id int, weight double, t1 state, t2 state, t3 state)")
        rows = pl.from_pandas(table).rows()
        connection.executemany("insert into people values (?, ?, ?, ?, ?)", rows)


WRITERS = {
    "pandas.csv": lambda table, path: table.to_csv(path, index=False),
    "pandas.csv.gz": lambda table, path: table.to_csv(path, index=False),
    "pandas.xlsx": lambda table, path: table.to_excel(path, index=False, engine="openpyxl"),
    "pandas.dta": lambda table, path: table.to_stata(path, write_index=False, version=118),
    "pandas.parquet": pd.DataFrame.to_parquet,
    "pandas.feather": pd.DataFrame.to_feather,
    "pyarrow.arrow": by_arrow(pa.ipc.new_file),
    "pyarrow.ipc": by_arrow(pa.ipc.new_file),
    "pyarrow.arrows": by_arrow(pa.ipc.new_stream),
    **{f"people.{suffix}": by_duckdb for suffix in ("duckdb", "ddb", "db")},
}


def assert_is_the_table(path):
    def spelt(states):
        return ["cafe" if each == "café" and path.suffix == ".por" else each for each in states]

    for table in (ps.read(path), ps.scan(path).collect()):
        # SAS and SPSS's portable files have only capitals.
        frame = table.rename(str.lower).seq.from_wide(PERIODS)
        assert frame["id"].to_list() == [1, 2, 3, 4]
        assert frame["weight"].to_list() == WEIGHTS
        assert frame["seq"].to_list() == list(map(spelt, LIVES))
        order = sorted(STATES) if path.suffix in PLAIN else spelt(STATES)
        assert frame.schema["seq"].inner.categories.to_list() == order


@pytest.mark.parametrize("name", SAVED)
def test_a_file_from_another_program(name):
    assert_is_the_table(FOLDER / name)


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_from_another_library(name, tmp_path):
    table = pd.DataFrame({"id": [1, 2, 3, 4], "weight": WEIGHTS})
    for period, states in zip(PERIODS, zip(*LIVES, strict=True), strict=True):
        table[period] = pd.Categorical(states, STATES)
    WRITERS[name](table, tmp_path / name)
    assert_is_the_table(tmp_path / name)


@pytest.mark.parametrize("suffix", ["parquet", "feather", "in memory"])
def test_categoricals_read_as_they_do_from_pandas_itself(suffix, tmp_path):
    table = pd.DataFrame(
        {
            "unused": pd.Categorical(["b", None, "a"], ["z", "b", "a"]),
            "sorted as text": pd.Categorical(["t10", "t9", None]),
            "ordered": pd.Categorical(["t10", "t9", None], ordered=True),
            "empty": pd.Categorical([None] * 3, ["x"]),
        }
    )
    source = pa.Table.from_pandas(table)
    if suffix != "in memory":
        source = tmp_path / f"a.{suffix}"
        getattr(table, f"to_{suffix}")(source)
    assert_frame_equal(ps.read(source), ps.read(table))


def test_files_of_one_table_pool_their_levels_and_ids_get_none(tmp_path):
    for year, states in enumerate([["school", "job"], ["school", "job", "café"]]):
        ids = pd.Categorical([f"p{number}" for number in range(3000)])
        state = pd.Categorical([states[-1]] * 3000, states)
        pd.DataFrame({"id": ids, "state": state}).to_parquet(tmp_path / f"{year}.parquet")
    table = ps.read(tmp_path)
    assert table.schema == {"id": pl.Categorical(), "state": pl.Enum(STATES)}
    assert table["state"].to_list() == ["job"] * 3000 + ["café"] * 3000


@pytest.mark.parametrize("name", ["pandas.parquet", "pandas.feather", "pyarrow.arrows"])
def test_a_file_that_was_cut_short_is_refused(name, tmp_path):
    path = tmp_path / name
    WRITERS[name](pd.DataFrame({"t1": pd.Categorical(STATES * 50)}), path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ps.SeqError, match="cannot be read"):
        ps.read(path)


def test_every_listed_extension_has_a_file():
    manual = (Path(__file__).parents[2] / "docs" / "data.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"`(\.\w{2,})`", " ".join(re.findall(r"^\| `\.[^|]*", manual, re.M))))
    assert {".dta", ".ods", ".rds"} <= listed
    assert listed - {each for name in [*SAVED, *WRITERS] for each in Path(name).suffixes} == set()
