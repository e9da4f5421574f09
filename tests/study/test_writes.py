"""A write that fails, even in its last byte, is reported; a killed one leaves nothing."""

import os
import sys

import polars as pl
import pytest

import polars_seq as ps
from polars_seq.study import files
from tests.study.processes import names_in, run, start

needs_size_limit = pytest.mark.skipif(sys.platform == "win32", reason="needs RLIMIT_FSIZE")


@needs_size_limit
@pytest.mark.parametrize(("n", "periods"), [(30, 400), (150, 8)])
def test_a_save_cut_short_in_any_file_keeps_one_whole_version(tmp_path, n, periods):
    code = """
        import resource, warnings, numpy as np
        from pathlib import Path
        from polars_seq.study.files import read_array
        folder = Path(sys.argv[1])
        new = ps.datasets.careers(int(sys.argv[2]), periods=int(sys.argv[3])).seq.om()
        new = new.select("work_om")
        ps.Study(folder / "whole").save("t", new)
        sizes = {path.stat().st_size for path in (folder / "whole").rglob("*") if path.is_file()}
        unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
        for limit in sorted({size - less for size in sizes for less in (1, 100) if size > less}):
            study = ps.Study(folder / str(limit))
            study.save("t", pl.DataFrame({"old": [1]}))
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, unlimited[1]))
            with warnings.catch_warnings(record=True) as caught:
                try:
                    study.save("t", new)
                    outcome = "warned" if caught else "silent"
                except ps.SeqError:
                    outcome = "refused"
            resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
            table = study.table("t")
            assert table.columns == (["old"] if outcome == "refused" else ["work_om"])
            assert all(read_array(p.parent, p.stem).size for p in study.path.glob("arrays/*"))
            assert len(list(study.path.glob("tables/*"))) == 1
            for script in study.path.glob("views.sql"):
                assert next(study.path.glob("tables/*")).name in script.read_text("utf-8")
            print(outcome)
    """
    assert set(run(code, tmp_path, n, periods).split()) - {"warned"} == {"refused"}


@needs_size_limit
def test_an_export_cut_short_keeps_the_earlier_one(tmp_path):
    code = """
        import resource
        from pathlib import Path
        careers = ps.datasets.careers(60, periods=12).seq.om()
        path = careers.seq.export_distances(Path(sys.argv[1]) / "pairs.parquet")
        before = path.read_bytes()
        for less in (1, 100, len(before) // 2):
            resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) - less, -1))
            try:
                careers.seq.export_distances(path, overwrite=True)
            except ps.SeqError as error:
                print("File too large" in str(error), path.read_bytes() == before)
    """
    assert run(code, tmp_path).split() == ["True"] * 6
    assert names_in(tmp_path) == ["pairs.parquet"]


def test_a_killed_export_leaves_nothing(tmp_path):
    code = """
        from polars_seq.study import exporting
        pairs = exporting._pairs
        def stalling(*arguments):
            yield from pairs(*arguments)
            print("midway", flush=True)
            sys.stdin.read()
        exporting._pairs = stalling
        ps.datasets.careers(200, periods=12).seq.om().seq.export_distances(sys.argv[1])
    """
    with start(code, tmp_path / "pairs.parquet") as process:
        assert process.stdout.readline() == "midway\n"
        process.kill()
    assert names_in(tmp_path) == []


@pytest.mark.parametrize("can_link", [True, False])
def test_an_export_in_many_pieces_is_whole_and_private(tmp_path, monkeypatch, can_link):
    if not can_link:
        monkeypatch.setattr(files, "_linkable_file", lambda folder: None)
    monkeypatch.setattr("polars_seq.study.exporting._PIECE_CELLS", 70)
    careers = ps.datasets.careers(40, periods=12).seq.om().seq.distance("ham")
    path = tmp_path / "pairs.parquet"
    (tmp_path / "pairs.parquet.partial").write_text("An earlier attempt")
    with ps.Config(memory_limit="50kB"):
        careers.seq.export_distances(path, columns=["id", "education"], max_distance=9)
    found = pl.read_parquet(path)
    query = f"select {', '.join(found.columns)} from t_pairs where work_om <= 9 order by 1, 2"
    assert found.equals(ps.sql(query, t=careers))
    assert names_in(tmp_path) == [path.name]
    assert os.name == "nt" or path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("ending", ["sys.exit()", "os._exit(0)"])
@pytest.mark.parametrize("fits_the_cache", [True, False])
def test_no_matrix_outlives_its_process(tmp_path, ending, fits_the_cache):
    code = f"""
        from polars_seq.matrices import store
        store.stays_cached = lambda n_bytes: {fits_the_cache}
        ps.Config(scratch=sys.argv[1], disk_limit="1GB")
        careers = ps.datasets.careers(60, periods=12).seq.om(store=True)
        {ending}
    """
    run(code, tmp_path)
    left = {path.name for path in tmp_path.rglob("*") if path.is_file()}
    assert left <= (set() if ending == "sys.exit()" else {"owner.host", "owner.lock"})


@pytest.mark.parametrize("reopened", [False, True])
def test_a_mapped_matrix_goes_with_the_people_who_were_filtered_out(study, restart, reopened):
    careers = ps.datasets.careers(150, periods=20, seed=3)
    if reopened:
        study.save("t", careers.seq.om())
        restart()
    with ps.Config(memory_limit="400kB"), study:
        careers = study.table("t") if reopened else careers.seq.om()
        expected = careers.seq.matrix()
        study.save("t", careers.head(3))
    assert [path.stat().st_size for path in study.path.glob("matrices/*.f32")] == [4 * 3 * 3]
    assert (careers.seq.matrix() == expected).all()


def test_a_matrix_that_another_program_holds_is_named_and_removed_later(
    careers, study, monkeypatch
):
    study.save("t", careers)
    (held,) = study.path.glob("matrices/*.f32")
    unlink = type(held).unlink

    def refusing(path, **options):
        if path == held:
            raise PermissionError
        unlink(path, **options)

    with monkeypatch.context() as patch, pytest.warns(ps.SeqWarning, match="in no table"):
        patch.setattr(type(held), "unlink", refusing)
        study.save("t", careers.head(3))
    study.save("other", pl.DataFrame({"v": [1]}))
    assert not held.exists()
