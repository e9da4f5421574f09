"""The loop that bootstraps and simulations share, and the parts beneath it."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_seq as ps
from polars_seq.matrices.matrix import Matrix
from polars_seq.matrices.view import View
from polars_seq.stats.cases import load_cases
from polars_seq.stats.neighbors import nearest_columns
from polars_seq.validation.replicates import partitions_of, run_replicates


@pytest.fixture(scope="module")
def cases():
    return load_cases(ps.datasets.careers(80, periods=20, seed=41).seq.om(), None)


def run(make, n_replicates, seed=0, method="ward"):
    def replicate(generator):
        data = make(generator)
        partitions = partitions_of(data, method, [2, 3]) if method else []
        return [codes.tolist() for codes in partitions], generator.random()

    return run_replicates(replicate, n_replicates, n_units=80, seed=seed, description="Test")


def test_a_replicate_depends_on_the_seed_and_its_number_alone(cases):
    with ps.Config(threads=1):
        expected = list(run(cases.resample, 4))
    for config in ({"threads": 3}, {"threads": 3, "memory_limit": "100kB"}):
        with ps.Config(**config):
            assert list(run(cases.resample, 9))[:4] == expected
    assert [len(set(codes)) for codes in expected[0][0]] == [2, 3]
    assert expected[0] != expected[1]
    assert list(run(cases.resample, 4, seed=1)) != expected


def test_stopping_early_spares_the_rest(cases):
    made = []

    def make(generator):
        made.append(1)
        return cases.resample(generator)

    with ps.Config(threads=2):
        for number, _ in enumerate(run(make, 10_000, method=None)):
            if number == 2:
                break
    assert 3 <= len(made) <= 10


def test_a_matrix_of_its_own_is_measured_and_keeps_no_tree(cases):
    matrix = Matrix(cases.view.matrix.recipe)
    data = SimpleNamespace(view=View(matrix, cases.view.index), weight=cases.weight)
    assert list(run(lambda _: data, 2)) == list(run(lambda _: cases, 2))
    assert not any(matrix.memo.values())


def test_few_trees_are_kept_however_many_are_built():
    frame = ps.datasets.careers(40, periods=20, seed=42).seq.om()
    for n in range(10, 40):
        frame.head(n).seq.ward(2)
    assert len(load_cases(frame, None).view.matrix.memo["dendrograms"]) == 8


def test_a_resample_of_billions_draws_in_proportion():
    frame = pl.DataFrame({"w": [10**9, 0, 3 * 10**9]}).seq.with_matrix(1 - np.eye(3))
    everyone = load_cases(frame.seq.weighted("w", kind="frequency"), None)
    resample = everyone.resample(np.random.default_rng(0))
    assert resample.n == 4e9
    assert resample.rows.tolist() == [0, 2]
    assert resample.people == pytest.approx([1e9, 3e9], rel=1e-3)


@given(st.integers(1, 150), st.integers(1, 12), st.booleans(), st.integers(0, 99))
def test_the_nearest_columns_are_those_of_a_stable_sort(n, k, skips_own, seed):
    rng = np.random.default_rng(seed)
    start = int(rng.integers(n))
    block = rng.integers(6, size=(n - start, n)).astype(np.float32)
    block.flags.writeable = False
    nearest, distances = nearest_columns(block, k, start, with_own=not skips_own)
    for i, row in enumerate(block):
        allowed = [j for j in range(n) if not (skips_own and j == start + i)]
        expected = sorted(allowed, key=lambda j: row[j])[:k]
        assert nearest[i, : len(expected)].tolist() == expected
        assert distances[i].tolist() == [*row[expected], *[np.inf] * (k - len(expected))]
