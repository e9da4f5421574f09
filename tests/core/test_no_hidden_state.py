"""Whatever else a process has done, a frame gives the same results, and nothing piles up."""

import contextlib
import gc
import pickle
import sys
import weakref

import numpy as np
import polars as pl
import pytest

import polars_seq as ps
from polars_seq.core import config
from polars_seq.core.registry import registry
from polars_seq.matrices.handles import lookup
from tests.study.processes import matrix_of, run

NAMES = ["density", "order", "noise", "deviant", "cluster", "entropy", "mds_3", "silhouette"]


def own_column(frame, rng, study):
    name = rng.choice([name for name in NAMES if name not in frame.columns] or ["spare"])
    values = pl.Series(name, rng.integers(-50, -1, frame.height))
    return frame.with_columns(values if rng.random() < 0.5 else values.cast(pl.Float64))


def reopened(frame, rng, study):
    study.save("table", frame)
    return ps.Study(study.path).table("table")


def some_distance(frame, rng):
    return rng.choice([name for name in ("work_om", "work_lcs") if name in frame] or ["work_om"])


# No call replaces a column of the user's by name, so each of theirs must survive.
def free(frame, *names):
    if any(name in frame and is_users(frame[name]) for name in names):
        raise ps.SeqError("The user's.")
    return frame


def is_users(column):
    return column.dtype.is_numeric() and column.name in NAMES and (column.max() or 0) < -1


CALLS = [
    own_column,
    own_column,
    reopened,
    lambda f, rng, _: f.seq.om(costs=rng.choice([1.5, 2.0]), overwrite=True),
    lambda f, rng, _: f.seq.distance("lcs", overwrite=True),
    lambda f, rng, _: free(f, "cluster").seq.pam(
        rng.integers(2, 5), distance=some_distance(f, rng), overwrite=True
    ),
    lambda f, rng, _: free(f, "cluster").seq.ward(
        3, distance=some_distance(f, rng), overwrite=True
    ),
    lambda f, rng, _: free(f, "density", "noise", "deviant").seq.flag_deviant(overwrite=True),
    lambda f, rng, _: free(f, "order").seq.seriate(some_distance(f, rng), overwrite=True),
    lambda f, rng, _: free(f, "silhouette").seq.silhouettes(overwrite=True),
    lambda f, rng, _: free(f, "entropy").seq.indicators(names="entropy", overwrite=True),
    lambda f, rng, _: free(f, "mds_3").seq.mds(
        rng.integers(2, 4), distance=some_distance(f, rng), overwrite=True
    ),
    lambda f, rng, _: f.seq.recode({"school": "school"}, overwrite=True),
    lambda f, rng, _: f.sample(max(40, f.height - 3), seed=int(rng.integers(9)), shuffle=True),
]


def history(number, folder, n_calls=22):
    """Yield each frame of a seeded series of calls; several series share their first frame."""
    rng = np.random.default_rng(number)
    study = ps.Study(folder / f"study-{number}")
    frame = ps.datasets.careers(60, periods=12, seed=number % 2).seq.om().seq.pam(3)
    for call in rng.choice(CALLS, n_calls):
        users = [name for name in frame.columns if is_users(frame[name])]
        with contextlib.suppress(ps.SeqError):
            frame = call(frame, rng, study)
        assert set(users) <= set(frame.columns)
        yield frame


def test_interleaved_histories_give_what_each_gives_in_a_new_process(tmp_path):
    numbers = range(8)
    code = """
        import pathlib, pickle
        from polars_seq.core.registry import Registry, registry
        from tests.core.test_no_hidden_state import history
        folder, alone = pathlib.Path(sys.argv[1]), []
        for number in range(8):
            vars(registry).update(vars(Registry()))
            alone.append(list(history(number, folder / "alone")))
        (folder / "alone.pickle").write_bytes(pickle.dumps(alone))
    """
    run(code, tmp_path)
    expected = [iter(frames) for frames in pickle.loads((tmp_path / "alone.pickle").read_bytes())]
    histories = [history(number, tmp_path) for number in numbers]
    rng = np.random.default_rng(0)
    for number in rng.permutation(np.repeat(numbers, 22)):
        assert next(histories[number]).equals(next(expected[number]))
        if rng.random() < 0.02:
            ps.clear()


@pytest.mark.parametrize(
    "reshape",
    [
        lambda frame: frame.filter(pl.col("id") < 4),
        lambda frame: frame.lazy().sort("region").seq.pam(2).collect(),
        lambda frame: frame.join(frame.select("id").head(9), on="id"),
        lambda frame: ps.sql("select * from frame where id > 3", frame=frame),
    ],
)
def test_a_matrix_lives_as_long_as_a_frame_has_its_handles(reshape):
    frame = reshape(ps.datasets.careers(30, periods=9, seed=77).seq.om())
    matrix = weakref.ref(matrix_of(frame))
    ps.clear()
    assert frame.seq.matrix().shape == (frame.height,) * 2
    del frame
    ps.clear()
    gc.collect()
    assert matrix() is None


def test_discarded_matrices_of_a_study_stay_within_the_memory_limit(tmp_path):
    with ps.Config(memory_limit="4MB"), ps.Study(tmp_path):
        kept = [ps.datasets.careers(300, periods=12, seed=seed).seq.om() for seed in range(12)]
    stored = [matrix_of(frame) for frame in kept if matrix_of(frame) in registry.stored]
    assert 0 < sum(matrix.n_bytes for matrix in stored) <= 1_000_000


@pytest.mark.skipif(sys.platform == "win32", reason="limits the open files with setrlimit")
def test_many_rounds_leave_few_files_open_and_an_early_frame_valid(tmp_path):
    code = """
        import resource, numpy as np
        from polars_seq.core.registry import registry
        from polars_seq.matrices import store
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
        store._SMALL_BYTES = 0
        careers = ps.datasets.careers(200, periods=12)
        early = careers.seq.om().seq.pam(3).seq.flag_deviant().filter(pl.col("id") > 9)
        held = []
        for seed in range(300):
            drawn = careers.sample(30, seed=seed).seq.om().seq.pam(2)
            drawn.seq.with_matrix(drawn.seq.matrix())
            held += [drawn] * (seed % 2)
        del held, drawn
        ps.Study(sys.argv[1]).save("early", early)
        print(len(registry.entries.items()), "deviant" in early.seq.pam(2, overwrite=True))
    """
    assert run(code, tmp_path).split() == ["128", "False"]


def test_a_small_memory_limit_leaves_no_stale_result():
    measured = ps.datasets.careers(60, periods=12, seed=41).seq.om()
    flagged = measured.seq.pam(3).seq.flag_deviant().filter(pl.col("id") % 2 == 0)
    with ps.Config(memory_limit="40kB"):
        for k in range(2, 10):
            measured.seq.pam(k)
    assert "deviant" not in flagged.seq.pam(2, overwrite=True)


@pytest.mark.parametrize("source", ["eager", "lazy", "study"])
def test_a_filtered_copy_keeps_its_steps_however_many_follow(source, monkeypatch, tmp_path):
    monkeypatch.setattr("polars_seq.matrices.handles._STEPS_KEPT", 2)
    measured = ps.datasets.careers(60, periods=12, seed=len(source) + 420).seq.om()
    flagged = (measured.lazy() if source == "lazy" else measured).seq.pam(3)
    flagged = flagged.sort("region", "id").seq.flag_deviant().lazy().collect()
    if source == "study":
        flagged = reopened(flagged, None, ps.Study(tmp_path))
    flagged = flagged.filter(pl.col("id") % 2 == 0)
    for k in range(4, 9):
        measured.seq.pam(k)
    gc.collect()
    assert "deviant" not in flagged.seq.pam(2, overwrite=True)


@pytest.mark.parametrize(
    "again",
    [
        lambda frame: frame.seq.pam(2, overwrite=True),
        lambda frame: ps.pam(frame.drop("cluster"), 2),
    ],
)
def test_a_frame_that_is_fed_back_keeps_only_the_steps_of_its_columns(again, monkeypatch):
    monkeypatch.setattr("polars_seq.matrices.handles._STEPS_KEPT", 2)
    frame = ps.datasets.careers(40, periods=12, seed=430).seq.om().seq.mds().seq.pam(3)
    for _ in range(12):
        frame = again(frame)
    gc.collect()
    entry, _ = lookup(frame["work_om"])
    assert sorted(step.origin.results[0] for step in entry.steps.items()) == [
        "cluster",
        "cluster",
        "mds_1",
    ]


def test_indicators_are_known_again_without_being_held():
    lives = ps.datasets.careers(500, periods=12, seed=431).seq.weighted("siblings")
    order = lives.schema["work"].inner.categories.to_list()
    before = registry.steps.items()
    kept = lives.seq.indicators(order=order).filter(pl.col("id") > 250)
    order.reverse()
    (step,) = set(registry.steps.items()) - set(before)
    assert step.n_bytes <= lives["work"].estimated_size()
    edited = kept.with_columns(entropy=pl.col("entropy") + (pl.col("id") == 400))
    recoded = edited.seq.recode({"school": "training"}, overwrite=True)
    assert recoded.columns == [*lives.columns, "entropy"]


def test_settings_made_outside_a_block_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(config, "_layers", {})
    ps.Config(time_limit=7)
    with ps.Config(threads=3, min_cell=5):
        for threads in range(1, 200):
            ps.Config(threads=threads)
            assert len(config._layers) <= 4
        assert config.settings().min_cell == 5
    found = config.settings()
    assert (found.threads, found.time_limit, found.min_cell) == (199, 7, 0)
