"""Kills, full disks and damaged files end in a resume or a clear error, never a wrong number."""

import errno
import hashlib
import json
import os
import shutil
import sys
import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_seq as ps
from polars_seq.core.columns.handles import parse_handles
from polars_seq.matrices import tiles
from polars_seq.study import files
from tests.study.processes import forget_everything, matrix_of, start
from tests.support import FIXTURES

SMALL_TILES = {"memory_limit": "100kB", "threads": 1}


@pytest.fixture
def computed(monkeypatch):
    """The tiles that get computed."""
    seen, compute = [], tiles.compute_tile
    monkeypatch.setattr(tiles, "compute_tile", lambda *a: seen.append(a[1]) or compute(*a))
    return seen


def test_a_killed_computation_resumes(careers, study, restart, computed):
    expected = careers.seq.matrix()
    code = """
        from polars_seq.matrices import tiles
        compute, seen = tiles.compute_tile, []
        def stall_on_the_third(*arguments):
            if len(seen) == 2:
                print("midway", flush=True)
                sys.stdin.read()
            seen.append(1)
            return compute(*arguments)
        tiles.compute_tile = stall_on_the_third
        with ps.Config(memory_limit="100kB", threads=1), ps.Study(sys.argv[1]):
            ps.datasets.careers(150, periods=20, seed=3).seq.om()
    """
    with start(code, study.path) as process:
        assert process.stdout.readline() == "midway\n"
        with pytest.raises(ps.SeqError, match="being computed"):
            study.drop(study.list()["name"].item())
        process.kill()
    assert study.list()["complete"].to_list() == [False]
    restart()
    computed.clear()
    with study:  # Other settings than the killed run's, whose grid must be kept.
        resumed = careers.drop("work_om").seq.om()
    n_squares = -(-len(matrix_of(resumed)) // 64)
    assert len(computed) == n_squares * (n_squares + 1) // 2 - 2
    np.testing.assert_array_equal(resumed.seq.matrix(), expected)
    assert study.list()["complete"].to_list() == [True]


@pytest.mark.filterwarnings("ignore:The tables are saved, but not views.sql")
@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_save_that_fails_at_any_step_keeps_one_whole_version(
    careers, study, restart, monkeypatch, fault
):
    versions = [careers, careers.head(60).seq.om(costs=2, overwrite=True)]
    matrices = [version.seq.matrix() for version in versions]
    move, outcomes = files.move_into_place, set()
    for step in range(9):
        study.save("careers", versions[0])
        steps = iter(range(99))

        def failing(*arguments, step=step, steps=steps):
            if next(steps) == step:
                raise fault
            move(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(files, "move_into_place", failing)
            try:
                study.save("careers", versions[1])
            except (KeyboardInterrupt, ps.SeqError):
                outcomes.add("failed")
        with monkeypatch.context() as patch:
            forget_everything(patch)
            table = study.table("careers")
            version = int(table.height == 60)
            np.testing.assert_array_equal(table.seq.matrix(), matrices[version])
        outcomes.add(version)
    assert outcomes == {"failed", 0, 1}
    assert not list(study.path.rglob("*.partial"))


def test_a_save_killed_before_its_commit_changes_nothing(study):
    study.save("t", pl.DataFrame({"v": [1]}))
    code = """
        from polars_seq.study import files
        move = files.move_into_place
        files.move_into_place = lambda a, b: os._exit(9) if b.suffix == ".json" else move(a, b)
        ps.Study(sys.argv[1]).save("t", pl.DataFrame({"v": [2]}))
    """
    with start(code, study.path) as process:
        assert process.wait() == 9
    assert study.table("t").item() == 1
    study.save("u", pl.DataFrame({"v": [3]}))
    assert not list(study.path.rglob("*.partial"))
    assert len(list((study.path / "tables").iterdir())) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_writes_that_the_system_refuses(careers, study):
    study.save("t", pl.DataFrame({"v": [1]}))
    code = """
        import resource, warnings
        frame = ps.datasets.careers(150, periods=20, seed=3)
        total = frame.seq.om(store=False).seq.matrix().sum()
        frame.seq.om(costs=2)
        study = ps.Study(sys.argv[1])
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))
        for call in (
            lambda: study.save("t", pl.select(v=pl.int_range(10**5).hash())),
            lambda: study.__enter__() and frame.seq.om(store=True),
        ):
            try:
                call()
            except ps.SeqError as error:
                print(error)
        with warnings.catch_warnings(record=True) as caught:
            print(frame.seq.om().seq.matrix().sum() == total)
            study.save("u", frame.seq.om(costs=2))
        print(*(warning.message for warning in caught), sep="\\n")
    """
    with start(code, study.path) as process:
        lines = process.communicate()[0].splitlines()
    starts = ["Nothing was saved", "The matrix of", "True", "The matrix of", "The table is saved"]
    assert [line[: len(begun)] for line, begun in zip(lines, starts, strict=True)] == starts
    assert (study.table("t").item(), study.table("u").height) == (1, 150)


def flip(path, place):
    contents = bytearray(path.read_bytes())
    contents[place % len(contents)] ^= 0x10
    path.write_bytes(contents)


DAMAGE = {
    "truncated": lambda path: os.truncate(path, path.stat().st_size // 2),
    "emptied": lambda path: os.truncate(path, 0),
    "extended": lambda path: path.write_bytes(path.read_bytes() + b"more"),
    "altered at the start": lambda path: flip(path, 1),
    "altered at the end": lambda path: flip(path, -6),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", ["f32", "sums"])
def test_a_damaged_matrix_is_recomputed_and_repaired(careers, study, restart, suffix, damage):
    expected, table = careers.seq.matrix(), careers.drop("work_om")
    restart()
    with ps.Config(**SMALL_TILES), study:
        study.save("careers", table.seq.om())
    ps.clear()  # Windows lets nobody change a mapped file.
    DAMAGE[damage](next(study.path.glob(f"matrices/*.{suffix}")))
    restart()
    with pytest.warns(ps.SeqWarning, match="truncated or altered"):
        np.testing.assert_array_equal(study.table("careers").seq.matrix(), expected)
    study.save("careers", study.table("careers"))
    restart()
    np.testing.assert_array_equal(study.table("careers").seq.matrix(), expected)


def test_only_the_damaged_square_is_recomputed(careers, study, restart, computed):
    expected, table = careers.seq.matrix(), careers.drop("work_om")
    restart()
    with ps.Config(**SMALL_TILES), study:
        n = len(matrix_of(table.seq.om()))
    ps.clear()
    flip(next(study.path.glob("matrices/*.f32")), 4 * n * (n - 1))
    restart()
    computed.clear()
    with study:
        np.testing.assert_array_equal(table.seq.om().seq.matrix(), expected)
    assert [(tile.top, tile.right) for tile in computed] == [(0, n)]


def test_another_matrix_cannot_pass_for_this_one(careers, study, restart):
    both = careers.seq.om(costs=2, name="other")
    expected = both.seq.matrix("work_om")
    study.save("careers", both)
    own, other = (matrix_of(both, name).recipe.id for name in ("work_om", "other"))
    for suffix in (".f32", ".sums"):
        shutil.copy(*(study.path / "matrices" / (name + suffix) for name in (other, own)))
    restart()
    with pytest.warns(ps.SeqWarning, match="altered"):
        np.testing.assert_array_equal(study.table("careers").seq.matrix("work_om"), expected)


@pytest.mark.skipif(sys.platform == "win32", reason="a mapped file cannot be truncated")
def test_a_file_truncated_while_mapped_is_given_up(careers, study, restart):
    expected = careers.seq.matrix()
    study.save("careers", careers)
    restart()
    table = study.table("careers")
    with ps.Config(**SMALL_TILES):
        assert matrix_of(table).values is not None
    os.truncate(next(study.path.glob("matrices/*.f32")), 0)
    with pytest.warns(ps.SeqWarning, match="changed while in use"):
        np.testing.assert_array_equal(table.seq.matrix(), expected)


@pytest.mark.parametrize("damage", [*DAMAGE, "removed"])
@pytest.mark.parametrize("pattern", ["tables/*", "arrays/*", "study.json"])
def test_other_damaged_files_are_refused(careers, study, restart, pattern, damage):
    study.save("careers", careers)
    DAMAGE.get(damage, os.remove)(next(study.path.glob(pattern)))
    restart()
    with pytest.raises(ps.SeqError, match=r"is damaged|no study\.json"):
        study.table("careers")


def test_a_newer_format_is_refused_and_left_alone(study):
    study.save("t", pl.DataFrame({"v": [1]}))
    (study.path / "study.json").write_text('{"format": 3}')
    before = sorted(study.path.rglob("*"))
    for call in (
        lambda: ps.Study(study.path),
        lambda: study.sql("from t"),
        lambda: study.save("t", pl.DataFrame({"v": [2]})),
        study.__enter__,
    ):
        with pytest.raises(ps.SeqError, match=r"format version 3.*Upgrade"):
            call()
    assert sorted(study.path.rglob("*")) == before


def places_in(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | st.just("../x"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


def test_fuzzed_metadata_gives_the_right_answer_or_an_error(restart, tmp_path):
    folder = shutil.copytree(FIXTURES / "study_v1", tmp_path / "study")
    original = (folder / "study.json").read_text("utf-8")
    table = ps.Study(folder).table("lives")
    expected = {name: table.seq.matrix(name) for name in ("seq_om", "normalised", "own")}

    @settings(max_examples=200)
    @given(st.data(), st.sampled_from(["replace", "delete", "swap"]), st.booleans())
    def check(data, change, signed_again):
        manifest = json.loads(original)
        places = list(places_in(manifest))
        (parent, key), (other, other_key) = (data.draw(st.sampled_from(places)) for _ in "ab")
        if change == "delete":
            del parent[key]
        else:
            value = data.draw(JSON) if change == "replace" else other[other_key]
            parent[key] = json.loads(json.dumps(value))
        if signed_again:
            text = json.dumps(manifest.get("contents"), sort_keys=True)
            manifest["sha256"] = hashlib.sha256(text.encode()).hexdigest()
        (folder / "study.json").write_text(json.dumps(manifest))
        restart()
        try:
            with warnings.catch_warnings(action="ignore", category=ps.SeqWarning):
                study = ps.Study(folder)
                study.list()
                found = study.table("lives")
                matrices = {name: found.seq.matrix(name) for name in expected}
        except ps.SeqError:
            return
        assert_frame_equal(found, table)
        np.testing.assert_equal(matrices, expected)

    check()


KEY = "om-0123456789abcdef"
TAILS = st.text("0123456789#+- .e_٣\n", max_size=12) | st.integers(0, 2**33).map(str)


@settings(max_examples=200)
@given(st.lists(st.none() | st.text(max_size=3) | TAILS.map(f"{KEY}#".__add__), max_size=3))
def test_fuzzed_handles_give_their_rows_or_an_error(values):
    try:
        key, rows = parse_handles(pl.Series("d", [f"{KEY}#7", *values]))
    except ps.SeqError:
        tails = [(value.removeprefix(f"{KEY}#"), value) for value in values if value is not None]
        assert any(t == v or not (t.isascii() and t.isdigit()) or int(t) >= 2**32 for t, v in tails)
        return
    assert key == KEY
    assert rows.tolist() == [7, *(-1 if v is None else int(v.split("#")[1]) for v in values)]
