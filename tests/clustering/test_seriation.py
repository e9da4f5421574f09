"""Travelling-salesman and MDS orders."""

from itertools import permutations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_seq as ps
from polars_seq.describe.similarity import seriation


def path_length(frame):
    return np.diag(frame.sort("order").seq.matrix(), 1).sum()


def on_a_line(values):
    return pl.DataFrame({"x": values}).seq.with_matrix(np.abs(values[:, None] - values))


def in_a_square(seed, n):
    points = np.random.default_rng(seed).random((n, 2))
    matrix = np.linalg.norm(points[:, None] - points, axis=2)
    return pl.DataFrame({"id": range(n)}).seq.with_matrix(matrix)


@given(seed=st.integers(0, 10**6), n=st.integers(1, 40))
def test_each_row_gets_a_rank_of_its_own(seed, n):
    assert in_a_square(seed, n).seq.seriate()["order"].sort().to_list() == list(range(1, n + 1))


def lengths_beside_shortest(n, seeds):
    orders = np.array(list(permutations(range(n))))
    for seed in range(seeds):
        frame = in_a_square(seed, n)
        shortest = frame.seq.matrix()[orders[:, :-1], orders[:, 1:]].sum(axis=1).min()
        yield path_length(frame.seq.seriate()), shortest


@pytest.mark.parametrize("n", [1, 2, 3, 4])
def test_paths_through_four_points_or_fewer_are_the_shortest(n):
    for found, shortest in lengths_beside_shortest(n, 25):
        assert found == pytest.approx(shortest)


def test_small_paths_are_nearly_always_the_shortest():
    """A local search promises nothing of one case, so the misses are counted over many."""
    lengths = [pair for n in (5, 6, 7) for pair in lengths_beside_shortest(n, 200)]
    excess = [found / shortest - 1 for found, shortest in lengths]
    assert np.mean(np.array(excess) > 1e-5) <= 0.005
    assert np.mean(excess) <= 0.001


@pytest.mark.parametrize("method", ["tsp", "mds"])
def test_points_on_a_line_are_sorted(method):
    ordered = (
        on_a_line(np.random.default_rng(0).random(200)).seq.seriate(method=method).sort("order")
    )
    assert ordered["x"].is_sorted() or ordered["x"].is_sorted(descending=True)


def test_long_paths_are_joined_from_pieces(monkeypatch):
    monkeypatch.setattr(seriation, "_WHOLE_PATH", 40)
    assert path_length(on_a_line(np.random.default_rng(0).random(400)).seq.seriate()) < 1.2
    tied = pl.DataFrame({"id": range(100)}).seq.with_matrix(1 - np.eye(100)).seq.seriate()
    assert tied["order"].n_unique() == 100


def test_groups_are_ranked_apart_whatever_the_row_order():
    careers = ps.datasets.careers(150, periods=20).seq.om()
    one, other = (
        frame.seq.seriate(by="cohort").sort("cohort", "order")
        for frame in (careers, careers.reverse())
    )
    assert one["work"].equals(other["work"])
    assert one.select((pl.col("order") == pl.int_range(pl.len()).over("cohort") + 1).all()).item()


def test_the_mds_order_is_that_of_the_weighted_axis():
    points = np.array([[-9, 0], [9, 0.1], [0, 2], [0.1, -2], [1, 1]])
    frame = pl.DataFrame({"w": [1, 1, 500, 500, 1]})
    frame = frame.seq.with_matrix(np.linalg.norm(points[:, None] - points, axis=2))
    ordered = frame.seq.weighted("w").seq.seriate(method="mds").seq.mds(1).sort("order")
    assert ordered["mds_1"].is_sorted()
    assert ordered["w"].gather([0, -1]).to_list() == [500, 500]
