"""Where values are kept, the scratch folder's life, and the threads that run tasks."""

import _thread
import errno
import os
import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_seq as ps
from polars_seq.core.registry import registry
from polars_seq.matrices import scratch, store
from polars_seq.matrices.matrix import Matrix
from polars_seq.matrices.tasks import run_tasks, stream_tasks
from polars_seq.measures.optimal_matching import OmEngine
from polars_seq.measures.recipes.recipe import Recipe
from tests.study.processes import matrix_of, names_in, run, start


def om(seed=3, n=150, **options):
    return ps.datasets.careers(n, periods=20, seed=seed).seq.om(**options)


@given(
    n=st.integers(1, 330),
    limit=st.sampled_from(["1kB", "300kB", "1GB"]),
    threads=st.integers(1, 3),
    fits_the_cache=st.booleans(),
    seconds_per_pair=st.sampled_from([1e-9, 1e-5, 1e-2]),
)
def test_every_tiling_and_place_gives_the_matrix(
    n, limit, threads, fits_the_cache, seconds_per_pair
):
    half = np.random.default_rng(n).integers(1000, size=(n, n)).astype(float)
    matrix = Matrix(Recipe("given", n, {"values": half + half.T}))
    fill = matrix.engine.fill

    def fill_upper_only(rows, columns, out, upper):
        fill(rows, columns, out)
        out[rows[:, None] > columns] = np.nan

    matrix.engine.fill, matrix.engine.seconds_per_pair = fill_upper_only, seconds_per_pair
    with pytest.MonkeyPatch.context() as patch, ps.Config(memory_limit=limit, threads=threads):
        patch.setattr(store, "stays_cached", lambda n_bytes: fits_the_cache)
        store.store_matrix(matrix, True)
    np.testing.assert_array_equal(matrix.values, half + half.T)
    assert not matrix.values.flags.writeable
    store.evict(matrix)


def test_the_oldest_matrix_makes_room_and_its_handles_stay_valid(restart):
    with ps.Config(disk_limit="1GB"):
        first = om(1)
    expected = first.seq.matrix()
    with ps.Config(disk_limit=int(2.5 * matrix_of(first).n_bytes)):
        frames = [first, om(2), om(3), om(4, n=600)]
        assert [matrix_of(f).values is not None for f in frames] == [False, True, True, False]
        with pytest.raises(ps.SeqError, match="no room"):
            om(4, n=600, store=True)
    np.testing.assert_array_equal(first.seq.matrix(), expected)


@pytest.mark.parametrize(("seconds_per_pair", "stored"), [(1e-9, False), (1e-6, True)])
def test_auto_recomputes_what_the_disk_would_give_slower(monkeypatch, seconds_per_pair, stored):
    kept = []
    matrix = Matrix(Recipe("given", 10**7, {"values": np.zeros((1, 1))}))
    matrix.engine.seconds_per_pair = seconds_per_pair
    monkeypatch.setattr(store, "_store_privately", kept.append)
    with ps.Config(threads=2):
        store.store_matrix(matrix, "auto")
    assert bool(kept) == stored


@pytest.mark.parametrize("fits_the_cache", [True, False])
def test_a_full_disk_means_recomputing_or_an_error(restart, tmp_path, monkeypatch, fits_the_cache):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "posix_fallocate", full, raising=False)
    monkeypatch.setattr(store, "stays_cached", lambda n_bytes: fits_the_cache)
    with ps.Config(scratch=tmp_path, memory_limit="100kB"):
        assert matrix_of(om()).values is None
        with pytest.raises(ps.SeqError, match="No space left"):
            om(store=True)
        with pytest.raises(ps.SeqError, match="No space left"):
            scratch.working_array((1000, 1000), np.float32)
        assert names_in(scratch.scratch_folder()) == ["owner.host", "owner.lock"]
    assert not registry.stored


def test_space_is_reserved_without_fallocate(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "posix_fallocate", raising=False)
    array = scratch.create_mapped(tmp_path / "a", (3, 5), np.float32)
    array[2, 4] = 1
    assert array.sum() == 1
    with pytest.raises(OSError, match="No space"):
        scratch.create_mapped(tmp_path / "b", (shutil.disk_usage(tmp_path).total,), np.float32)


def test_ctrl_c_leaves_no_half_matrix_and_no_running_task(restart, monkeypatch):
    expected, fill, running = om(store=False).seq.matrix(), OmEngine.fill, []

    def interrupted(engine, rows, columns, *rest):
        running.append(1)
        if rows[0] == 0 and columns[-1] == len(matrix) - 1:
            _thread.interrupt_main()
        time.sleep(0.05)
        fill(engine, rows, columns, *rest)
        running.pop()

    matrix = matrix_of(om(store=False))
    with monkeypatch.context() as patch, ps.Config(threads=2, memory_limit="200kB"):
        patch.setattr(OmEngine, "fill", interrupted)
        with pytest.raises(KeyboardInterrupt):
            om()
    assert (running, matrix.values) == ([], None)
    np.testing.assert_array_equal(om().seq.matrix(), expected)


def test_threads_share_one_computation(restart, monkeypatch):
    filled, fill_square = [], store.fill_square
    monkeypatch.setattr(store, "fill_square", lambda m, v: filled.append(m) or fill_square(m, v))
    with ps.Config(memory_limit="2MB"), ThreadPoolExecutor(6) as pool:
        squares = list(pool.map(lambda i: om(i % 2).seq.matrix(), range(6)))
    assert len(filled) == 2
    for i, square in enumerate(squares):
        np.testing.assert_array_equal(square, squares[i % 2])


def streamed(tasks, description):
    return stream_tasks(lambda task: task(), tasks, description)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("runner", [run_tasks, streamed])
def test_tasks_keep_their_order_nest_and_pass_errors_on(runner, threads):
    def inner(number):
        return sum(runner([partial(int, number)] * 4, "Inner"))

    with ps.Config(threads=threads):
        assert list(runner([partial(inner, i) for i in range(30)], "")) == list(range(0, 120, 4))
        assert list(runner([], "")) == []
        with pytest.raises(ZeroDivisionError):
            list(runner([int, lambda: 1 / 0, int], ""))


def test_a_stream_runs_only_a_little_ahead():
    begun = []
    with ps.Config(threads=2):
        results = stream_tasks(begun.append, range(100), "")
        next(results)
        threading.Event().wait(0.02)
        results.close()
    assert len(begun) <= 7


def test_only_the_folders_of_dead_processes_are_swept(tmp_path):
    code = """
        from polars_seq.matrices.scratch import scratch_folder
        ps.Config(scratch=sys.argv[1])
        print(scratch_folder().name, flush=True)
        sys.stdin.read()
    """
    (tmp_path / "polars-seq-demo").mkdir()
    with start(code, tmp_path) as alive, start(code, tmp_path) as dead:
        names = [process.stdout.readline().strip() for process in (alive, dead)]
        dead.kill()
        dead.wait()
        with ps.Config(scratch=tmp_path):
            own = scratch.scratch_folder()
        assert set(names_in(tmp_path)) == {"polars-seq-demo", names[0], own.name}
    assert set(names_in(tmp_path)) == {"polars-seq-demo", own.name}
    assert os.name == "nt" or own.stat().st_mode & 0o777 == 0o700


@pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")
def test_a_forked_child_works_and_leaves_its_parents_folder_alone(tmp_path):
    code = """
        import signal, threading, warnings, numpy as np
        from polars_seq.measures.recipes.recipe import Recipe
        from polars_seq.matrices import matrix, scratch, store, tasks
        warnings.simplefilter("ignore")
        ps.Config(scratch=sys.argv[1], threads=2, memory_limit=100)
        parents = scratch.scratch_folder()
        tasks.run_tasks([int] * 4, "")
        given = matrix.matrix_for(Recipe("given", 40, {"values": np.ones((40, 40))}))
        held = threading.Event()
        def hold():
            with given.lock, store.registry.lock, scratch._lock:
                held.set()
                threading.Event().wait()
        threading.Thread(target=hold, daemon=True).start()
        held.wait()
        if not os.fork():
            signal.alarm(120)
            store.store_matrix(given, True)
            print(given.values.sum(), scratch.scratch_folder() != parents, flush=True)
            sys.exit()
        os.wait()
        scratch._sweep(parents.parent)
        print(os.listdir(sys.argv[1]) == [parents.name])
    """
    assert run(code, tmp_path).split() == ["1600.0", "True", "True"]
    assert names_in(tmp_path) == []
