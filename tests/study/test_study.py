import datetime as dt
import decimal
import os
import shutil
import stat
import threading

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_seq as ps
from polars_seq.measures.optimal_matching import OmEngine
from polars_seq.study.manifest import read_contents, write_contents
from tests.study.processes import matrix_of, run, start
from tests.support import FIXTURES, lives


def test_a_moved_study_opens_in_another_process(careers, study, tmp_path):
    study.save("careers", careers)
    moved = shutil.move(study.path, tmp_path / "o'neil [2] 东京 a=1")
    code = "print(ps.Study(sys.argv[1]).table('careers').seq.matrix().sum().hex())"
    assert run(code, moved) == careers.seq.matrix().sum().hex()


def test_types_and_state_order_survive(study, restart):
    frame = lives(
        "BA.",
        None,
        "",
        states=["Z", "B", "A"],
        day=[dt.date(2020, 1, 1), None, None],
        zoned=pl.Series([0, 1, 2]).cast(pl.Datetime("ms", "Asia/Tokyo")),
        money=[decimal.Decimal("1.50"), None, None],
        small=pl.Series([1, 2, 3], dtype=pl.UInt8),
        category=pl.Series(["x", "y", "x"], dtype=pl.Categorical),
        nested=pl.Series([{"e": "b"}] * 3, dtype=pl.Struct({"e": pl.Enum(["b", "a"])})),
        nothing=[None] * 3,
    ).rename({"small": "^a.b[0]$"})
    for name, saved in {"=1+1 </script> ../o'neil": frame, "empty": frame.clear()}.items():
        study.save(name, saved)
        assert_frame_equal(study.table(name), saved)


def test_saved_values_are_read_not_recomputed(careers, study, restart, monkeypatch):
    expected = careers.seq.matrix()
    study.save("careers", careers.lazy())
    restart()
    with pytest.raises(ps.SeqError, match="process that has ended"):
        careers.seq.matrix()
    monkeypatch.setattr(OmEngine, "fill", None)
    for limit in ("1GB", "400kB"):  # Copied into memory, then mapped.
        with ps.Config(memory_limit=limit):
            np.testing.assert_array_equal(study.table("careers").seq.matrix(), expected)
        restart()


@pytest.mark.parametrize("matrices", [True, False])
def test_every_kind_of_distance_survives(study, restart, matrices):
    frame = ps.datasets.careers(40, periods=12).with_columns(w=pl.col("siblings") + 1)
    frame = frame.with_columns(
        home=pl.col("work").reverse(), home_start=pl.col("work_start")
    ).seq.weighted("w")
    frame = frame.seq.om("work", norm="gmean").seq.om("home", store=False)
    frame = frame.seq.distance("lcs", sequence="work").seq.om("work", name="plain")
    frame = frame.seq.joint(["plain", "home_om"])
    frame = frame.seq.with_matrix(frame.seq.matrix("joint") / 3, name="own")
    names = ["work_om", "home_om", "work_lcs", "joint", "own"]
    expected = {name: frame.seq.matrix(name) for name in names}
    study.save("all", frame, matrices=matrices)
    assert ("matrix" in study.list()["kind"]) == matrices
    restart()
    table = study.table("all")
    for name in names:
        np.testing.assert_array_equal(table.seq.matrix(name), expected[name])
    with pytest.raises(ps.SeqError, match="weight column is gone"):
        table.drop("seq_weight").seq.matrix("work_om")
    with pytest.raises(ps.SeqError, match="stale"):
        table.with_columns(pl.col("home").list.head(3)).seq.matrix("joint")


def test_overwriting_after_reopening_drops_what_was_derived(careers, study, restart):
    study.save("careers", careers.seq.pam(3).seq.flag_deviant())
    restart()
    again = study.table("careers").seq.om(costs=2, overwrite=True)
    assert again.columns == careers.columns


def test_list_and_drop(careers, study):
    assert (study.tables(), study.list().height, study.path.exists()) == ([], 0, False)
    study.save("b", careers)
    study.save("a", careers.head(5))
    with study:
        careers.seq.om(costs=2, name="loose")
    held = study.list()
    assert held.filter(kind="table").select("name", "rows").rows() == [("a", 5), ("b", 150)]
    assert sorted(held.filter(kind="matrix")["used_by"].to_list()) == [[], ["a", "b"]]
    assert held["complete"].all()
    study.drop("b")
    assert ("a" in study, "b" in study, study.list().height) == (True, False, 3)
    study.drop("a")
    study.drop(study.list()["name"].item())
    assert not [p for p in study.path.glob("*/*") if p.suffix != ".lock"]
    with pytest.raises(ps.SeqError, match="no table 'a'"):
        study.drop("a")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
def test_only_the_owner_can_read(careers, study):
    with study:
        study.save("careers", careers.seq.om(costs=2, name="other"))
    paths = [study.path, *study.path.rglob("*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600, 0o700}


def test_bad_input_is_refused_and_loses_nothing(careers, study, tmp_path):
    with pytest.raises(ps.SeqError, match="no study in"):
        study.table("careers")
    study.save("careers", careers)
    dead = careers.with_columns(work_om=pl.lit("om-0123456789abcdef#0"))
    failing = careers.lazy().with_columns(pl.col("work_om").cast(pl.Int8))
    for name, frame, message in [
        ("", careers, "printable"),
        ("Careers", careers, "cannot tell"),
        ("careers", [1], "polars DataFrame"),
        ("careers", pl.DataFrame(), "no columns"),
        ("careers", pl.DataFrame({"o": [object()]}), "objects"),
        ("careers", dead, "has ended"),
        ("careers", failing, "intact"),
    ]:
        with pytest.raises(ps.SeqError, match=message):
            study.save(name, frame)
    assert_frame_equal(study.table("careers"), careers)
    assert len(list((study.path / "tables").iterdir())) == 1
    with pytest.raises(ps.SeqError, match="It has 'careers'"):
        study.table("carers")
    with pytest.raises(ps.SeqError, match="not a study"):
        ps.Study(tmp_path)
    with pytest.raises(ps.SeqError, match="cannot be a study's folder"):
        ps.Study(study.path / "study.json")


def test_readers_and_writers_in_several_processes(study):
    writer = """
        study = ps.Study(sys.argv[1])
        for round in range(15):
            study.save("shared", pl.DataFrame({"v": [f"{sys.argv[2]} {round}"] * 50}))
            study.save(f"{sys.argv[2]} {round}", pl.DataFrame({"v": [round]}))
    """
    writers = [start(writer, study.path, name) for name in "ab"]
    while any(process.poll() is None for process in writers):
        if "shared" in study:
            assert study.table("shared")["v"].value_counts()["count"].to_list() == [50]
        threading.Event().wait(0.005)
    for process in writers:
        process.communicate()
        assert process.returncode == 0
    assert len(study.tables()) == 31
    assert [study.table(f"{name} 14").item() for name in "ab"] == [14, 14]


def test_a_reader_follows_a_writer_that_removes_its_files(study, monkeypatch):
    from polars_seq.study import folder

    study.save("t", pl.DataFrame({"v": [1]}))
    read_table = folder.read_table

    def overtaken(*arguments):
        monkeypatch.setattr(folder, "read_table", read_table)
        study.save("t", pl.DataFrame({"v": [2]}))
        return read_table(*arguments)

    monkeypatch.setattr(folder, "read_table", overtaken)
    assert study.table("t").item() == 2


def test_other_threads_stay_out_of_an_open_study(restart, study):
    with study:
        thread = threading.Thread(target=lambda: lives("AB", "BA").seq.om())
        thread.start()
        thread.join()
    assert study.list().is_empty()


def test_a_version_1_study_still_opens(restart, tmp_path):
    """Never write this fixture again: it stands for the studies that users have saved."""
    study = ps.Study(shutil.copytree(FIXTURES / "study_v1", tmp_path / "study"))
    table = study.table("lives")
    assert table.schema["seq"] == pl.List(pl.Enum(["C", "A", "B"]))
    assert table["seq"].to_list()[2] == ["B", None, "C"]
    expected = np.array([[0, 1.5, 4, 0], [1.5, 0, 3.5, 1.5], [4, 3.5, 0, 4], [0, 1.5, 4, 0]])
    assert matrix_of(table, "seq_om").values is not None
    for name, scale in [("seq_om", 1), ("normalised", 3), ("own", 1)]:
        np.testing.assert_allclose(table.seq.matrix(name), expected / scale, rtol=1e-6)
    assert "cluster" not in table.seq.om(costs=2, missing="state", overwrite=True).columns
    study.save("another", table.head(2))
    restart()
    assert study.table("lives").equals(table)


def test_the_lineage_of_release_0_1_claims_no_column_of_the_users(careers, study, restart):
    """That release listed every result of the saving process, whichever frame it belonged to."""
    own = careers.with_columns(density=pl.col("id") / 2).seq.pam(3).seq.silhouettes()
    study.save("own", own.with_columns(deviant=pl.col("id") % 2 == 0))
    contents = read_contents(study.path)
    record = contents["tables"]["own"]
    del record["origins"]
    (lineage,) = record["lineage"].values()
    lineage["cluster"] = ["work_om"]
    lineage |= {name: ["cluster", "work_om"] for name in ("density", "deviant", "silhouette")}
    write_contents(study.path, contents)
    restart()
    again = ps.Study(study.path).table("own").seq.pam(2, overwrite=True)
    assert again.columns == [*own.drop("silhouette").columns, "deviant"]
