"""A folder, a glob or a list of Parquet files is one table."""

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_seq as ps

LONG = pl.DataFrame({"id": [1, 2] * 3, "state": list("aabbab"), "year": [9, 9, 10, 10, 11, 11]})


@pytest.fixture(params=["polars", "duckdb"])
def folder(request, tmp_path):
    folder = tmp_path / "work [1]"
    if request.param == "polars":
        LONG.write_parquet(folder, partition_by="year")
    else:
        duckdb.from_arrow(LONG.to_arrow()).write_parquet(str(folder), partition_by=["year"])
    (folder / "_SUCCESS").touch()
    (folder / "_temporary").mkdir()
    LONG.write_parquet(folder / "_temporary" / "part.parquet")
    return folder


def test_a_folder_a_glob_and_a_list(folder, monkeypatch):
    monkeypatch.chdir(folder)
    files = [next((folder / f"year={year}").iterdir()) for year in (9, 10, 11)]
    for source in (folder, "year=*/*.parquet", "year=*", files):
        assert_frame_equal(ps.read(source), LONG)
    lives = ps.scan(folder).seq.from_long("state", time="year").collect()
    assert lives["seq"].to_list() == [["a", "b", "a"], ["a", "b", "b"]]


def test_a_filter_reads_only_its_partition(folder):
    table = ps.scan(folder).filter(year=9)
    next((folder / "year=11").iterdir()).write_bytes(b"")
    assert table.collect().height == 2


def test_keys_keep_their_zeros_and_types_may_widen(tmp_path):
    for region, dtype in (("01", pl.Int8), ("1", pl.Int64)):
        part = tmp_path / f"region={region}" / "year=2020"
        part.mkdir(parents=True)
        pl.DataFrame({"id": [1]}, {"id": dtype}).write_parquet(part / "0.parquet")
    assert sorted(ps.read(tmp_path).rows()) == [(1, "01", 2020), (1, "1", 2020)]


def test_files_that_are_not_one_table(tmp_path):
    LONG.write_parquet(tmp_path / "a.parquet")
    LONG.drop("state").write_parquet(tmp_path / "b.parquet")
    LONG.write_csv(tmp_path / "a.csv")
    for source, message in [
        (tmp_path, "only one of them has 'state'"),
        (tmp_path / "a.*", "Only Parquet"),
        ([tmp_path / "a.parquet"] * 2, "twice"),
        (tmp_path / "*.pq", "no file"),
    ]:
        with pytest.raises(ps.SeqError, match=message):
            ps.scan(source)
