"""Stored, recomputed, tightly capped and clustered runs give identical results."""

import contextlib
import ctypes
import os
import pickle
import sys
import time
from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_seq as ps
from polars_seq.matrices import store
from polars_seq.matrices.view import View, map_rows
from polars_seq.measures.optimal_matching import OmEngine
from tests.study.processes import forget_everything, matrix_of

distributed = pytest.importorskip("distributed")

ANALYSES = {
    "matrix": lambda f: pl.DataFrame(f.seq.matrix("joint")),
    "pam": lambda f: f.seq.pam(4, distance="work_om", name="x"),
    "clara": lambda f: f.seq.clara(3, distance="work_om", name="x", sample=50, starts=2),
    "ward": lambda f: f.seq.ward_tree("joint"),
    "linkage": lambda f: f.seq.linkage(3, method="average", distance="work_om", name="x"),
    "medoids": lambda f: f.seq.medoids(distance="work_om"),
    "silhouettes": lambda f: f.seq.silhouettes(distance="work_om"),
    "quality": lambda f: f.seq.quality(distance=["work_om", "joint"]),
    "flag_deviant": lambda f: f.seq.flag_deviant(distance="work_om"),
    "deviance_sweep": lambda f: f.seq.deviance_sweep(distance="work_om"),
    "seriate": lambda f: f.seq.seriate("work_om", by="cluster"),
    "representatives": lambda f: f.seq.representatives(distance="work_om", by="cluster"),
    "nearest_neighbors": lambda f: f.seq.nearest_neighbors(3, distance="work_om"),
    "pearson": lambda f: f.seq.mantel(["work_om", "home_om"], permutations=5),
    "spearman": lambda f: f.seq.mantel(["work_om", "home_om"], method="spearman"),
    "joint_fit": lambda f: f.seq.joint_fit("joint"),
    "dispersion": lambda f: f.seq.dispersion(),
    "discrepancy": lambda f: f.seq.discrepancy("region", distance="work_om", permutations=9),
    "sql": lambda f: ps.sql("select joint from t_pairs order by a_id, b_id", t=f),
}


def measured(store="auto"):
    frame = ps.datasets.careers(160, periods=9, states=5, seed=1)
    home = ps.datasets.careers(160, periods=9, states=3, seed=2)
    frame = frame.with_columns(
        home=home["work"], home_start=home["work_start"], cluster=pl.col("id") % 3
    )
    frame = frame.with_columns(w=1 + pl.col("siblings") / 3).seq.weighted("w")
    return frame.seq.om(["work", "home"], store=store).seq.joint(store=store)


@pytest.fixture(scope="module")
def expected():
    frame = measured()
    return {name: analyse(frame) for name, analyse in ANALYSES.items()}


def local_cluster(**options):
    is_wine = sys.platform == "win32" and hasattr(ctypes.cdll.ntdll, "wine_get_version")
    if is_wine and sys.version_info < (3, 13):
        pytest.skip("dask waits for a coarse tick of Windows's clock, which Wine's lacks")
    return distributed.LocalCluster(**options)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        local_cluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=str(tmp_path_factory.mktemp("workers")),
            silence_logs=50,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize(
    "regime",
    ["recomputed", "capped", "capped and recomputed", "out of memory", "study", "cluster"],
)
def test_results_are_identical(regime, expected, restart, monkeypatch, request, study):
    options = {"threads": 3} if "recomputed" in regime else {"threads": 1}
    if "capped" in regime or regime in ("out of memory", "study"):
        options["memory_limit"] = "250kB"
    if regime == "out of memory":
        monkeypatch.setattr(store, "stays_cached", lambda n_bytes: False)
    if regime == "cluster":
        options["scheduler"] = request.getfixturevalue("client")
    with ps.Config(**options), study if regime == "study" else contextlib.nullcontext():
        frame = measured(store=regime in ("capped", "out of memory", "study"))
        if regime == "study":
            study.save("t", frame)
            forget_everything(monkeypatch)
            frame = study.table("t")
        differences = []
        for name, analyse in ANALYSES.items():
            try:
                assert_frame_equal(analyse(frame), expected[name], check_exact=True)
            except AssertionError as error:
                differences.append(f"{name}: {error}")
    assert not differences, "\n".join(differences)


@pytest.mark.parametrize("in_study", [False, True])
def test_workers_compute_and_the_client_stores(client, restart, monkeypatch, study, in_study):
    careers = ps.datasets.careers(300, periods=12, seed=5)
    expected = careers.seq.om(store=False).seq.matrix()
    monkeypatch.setattr(OmEngine, "fill", None)
    with (
        ps.Config(scheduler=client, memory_limit="1MB"),
        study if in_study else contextlib.nullcontext(),
    ):
        frame = careers.seq.om()
    np.testing.assert_array_equal(frame.seq.matrix(), expected)


@pytest.fixture
def view(restart):
    matrix = matrix_of(ps.datasets.careers(200, periods=12, seed=6).seq.om(store=False))
    return View(matrix, np.arange(len(matrix))[::-1])


def test_a_recipe_is_sent_once(client, view, monkeypatch):
    sent = []
    submit = client.submit
    monkeypatch.setattr(client, "submit", lambda f, *a, **k: sent.append(f) or submit(f, *a, **k))
    with ps.Config(scheduler=client, memory_limit="100kB"):
        for _ in range(2):
            where = map_rows(lambda start, block: np.array([os.getpid()]), view, description="")
    assert sent.count(pickle.loads) == 1
    assert os.getpid() not in where


def test_a_workers_error_arrives_as_it_is(client, view):
    def refuse(start, block):
        raise ps.SeqError("Not this one.")

    with ps.Config(scheduler=client), pytest.raises(ps.SeqError, match="Not this one"):
        map_rows(refuse, view, description="")


def test_workers_killed_midway_change_nothing(client, view, tmp_path):
    def sums(markers, start, block):
        # Each of the first two workers dies once, so that no copy of the recipe survives.
        if start > 20 and os.getpid() in markers:
            markers[os.getpid()].touch()
            deadline = time.monotonic() + 5
            while not all(m.exists() for m in markers.values()) and time.monotonic() < deadline:
                time.sleep(0.01)
            os._exit(1)
        return block.sum(axis=1)

    markers = {pid: tmp_path / str(pid) for pid in client.run(os.getpid).values()}
    with ps.Config(scheduler=client, memory_limit="100kB"):
        found = map_rows(partial(sums, markers), view, description="")
    assert any(marker.exists() for marker in markers.values())
    np.testing.assert_array_equal(found, view.block().sum(axis=1))


class Fatal:
    """Kills the first worker that receives it."""

    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        def arrive(marker):
            with contextlib.suppress(FileExistsError):
                marker.touch(exist_ok=False)
                os._exit(1)

        return arrive, (self.marker,)


def test_a_worker_that_dies_on_receiving_the_work_changes_nothing(client, view, tmp_path):
    sums = partial(lambda fatal, start, block: block.sum(axis=1), Fatal(tmp_path / "died"))
    with ps.Config(scheduler=client, memory_limit="100kB"):
        found = map_rows(sums, view, description="")
    assert (tmp_path / "died").exists()
    np.testing.assert_array_equal(found, view.block().sum(axis=1))


def test_a_broken_connection_is_not_taken_for_a_full_disk(client, restart, monkeypatch):
    def broken(*arguments, **options):
        raise distributed.comm.CommClosedError

    monkeypatch.setattr(client, "submit", broken)
    with ps.Config(scheduler=client), pytest.raises(ps.SeqError, match="cluster broke off"):
        ps.datasets.careers(50, periods=12, seed=7).seq.om(store=True)


def test_a_cluster_without_workers_is_refused(view, monkeypatch):
    monkeypatch.setattr("polars_seq.matrices.cluster._SECONDS_FOR_A_WORKER", 0.1)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        local_cluster(n_workers=0, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        ps.Config(scheduler=client),
        pytest.raises(ps.SeqError, match="no worker"),
    ):
        map_rows(lambda start, block: block[:, 0], view, description="")


def test_a_closed_client_is_refused(client, view):
    other = distributed.Client(client.scheduler.address, set_as_default=False)
    other.close()
    with ps.Config(scheduler=other), pytest.raises(ps.SeqError, match="closed"):
        map_rows(lambda start, block: block[:, 0], view, description="")
