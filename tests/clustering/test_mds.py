import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy.spatial.distance import cdist

import polars_seq as ps
from tests.deviance.frames import recorded
from tests.support import case_with_om, lives, reference_cases

AXES = pl.selectors.matches(r"^mds_\d")


@reference_cases("descriptives", lambda case: case["settings"]["analysis"] == "mds")
def test_scaling_equals_r(case):
    frame, expected = case_with_om(case), case["expected"]
    points = np.array(expected["points"])
    np.testing.assert_allclose(frame.seq.mds().select(AXES), points, atol=1e-6 * points.max())
    values = frame.seq.mds_eigenvalues()
    np.testing.assert_allclose(values["eigenvalue"], expected["eigenvalues"], rtol=1e-6)
    np.testing.assert_allclose(values["smallest_eigenvalue"], expected["smallest_eigenvalue"], 1e-6)


def test_scaling_equals_r_on_invented_data():
    record, frame = recorded()
    points = frame.seq.mds().select(AXES).to_numpy()
    np.testing.assert_allclose(abs(points), np.abs(record["mds"]["points"]), atol=1e-5)
    values = frame.seq.mds_eigenvalues(2)["eigenvalue"]
    np.testing.assert_allclose(values, record["mds"]["eigenvalues"], rtol=1e-6)


@given(st.sampled_from([4, 9, 60, 450]), st.integers(1, 3), st.integers(0, 99))
def test_euclidean_points_are_recovered_also_those_of_weight_zero(n, dimensions, seed):
    rng = np.random.default_rng(seed)
    d = cdist(*[rng.normal(size=(n, dimensions))] * 2)
    weight = np.r_[np.ones(4), rng.integers(0, 3, n - 4)]
    frame = pl.DataFrame({"w": weight}).seq.with_matrix(d).seq.weighted("w")
    points = frame.seq.mds(dimensions + 1).select(AXES).to_numpy()
    np.testing.assert_allclose(cdist(points, points), d, atol=2e-4)
    assert not points[:, -1].any()
    assert frame.seq.mds_eigenvalues()["share"].sum() == pytest.approx(1)


def test_a_flat_spectrum_equals_the_dense_solution():
    states = np.random.default_rng(0).choice(list("ABCDEF"), (700, 30))
    frame = lives(*map("".join, states)).seq.om(costs=2)
    centre = np.eye(700) - 1 / 700
    dense = np.linalg.eigvalsh(-0.5 * centre @ frame.seq.matrix() ** 2 @ centre)
    values = frame.seq.mds_eigenvalues(8)
    np.testing.assert_allclose(values["eigenvalue"], dense[::-1][:8], rtol=1e-9)
    assert values["smallest_eigenvalue"][0] == pytest.approx(dense[0])


def test_order_blocks_storage_and_frequency_weights_change_nothing():
    frame = ps.datasets.careers(300, periods=30, seed=4).seq.om(store=False)
    copies = np.random.default_rng(0).permutation(np.repeat(np.arange(300), frame["siblings"] + 1))
    counted = frame.with_columns(pl.col("siblings") + 1).seq.weighted("siblings", kind="frequency")
    with ps.Config(memory_limit=300_000, threads=1):
        repeated = frame[copies].seq.mds()
    assert_frame_equal(
        counted.seq.mds()[copies].select(AXES), repeated.select(AXES), check_exact=True
    )


def test_a_sample_gives_nearly_the_same_axes_and_says_so():
    frame = ps.datasets.careers(600, periods=48).seq.om().seq.mds(1, name="exact")
    sampled = frame.seq.mds(1, sample=200)
    assert abs(np.corrcoef(sampled["exact_1"], sampled["mds_1"])[0, 1]) > 0.97
    assert 150 < sampled["mds_sampled"].sum() < 300
    assert frame.seq.mds_eigenvalues(1, sample=200)["sampled"].item()


def test_identical_rows_lie_at_the_origin():
    frame = lives("AB", "AB").seq.om()
    assert frame.seq.mds().select(AXES).rows() == [(0, 0), (0, 0)]
    assert frame.seq.mds_eigenvalues(2).select("eigenvalue", "share").rows() == [(0, None)] * 2
