import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_seq as ps
from tests.deviance.frames import counted_and_repeated, on_a_line, planted, recorded


def test_real_clusters_are_recovered_and_cuts_of_one_cloud_are_not():
    rng = np.random.default_rng(0)
    points = np.r_[rng.normal(size=(150, 8)), rng.normal(30, 0.3, size=(50, 8))]
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    frame = pl.DataFrame({"id": range(200)}).seq.with_matrix(distances).seq.pam(4)
    found = frame.seq.stability(resamples=30)
    is_real = pl.col("cluster") == frame["cluster"][-1]
    assert found.clusters.filter(is_real).select("jaccard", "dissolved").row(0) == (1, 0)
    assert found.clusters.filter(~is_real)["jaccard"].max() < 0.65
    assert found.cases.filter(is_real)["cluster_rate"].min() == 1
    assert found.cases.filter(~is_real)["cluster_rate"].mean() < 0.8


def test_outliers_stay_noise_and_borderline_cases_lie_near_a_cut_off():
    found = planted().seq.stability(resamples=30, method=None)
    assert found.cases.filter(pl.col("career_type") == "turbulent")["noise_rate"].mean() > 0.8
    ratio = pl.col("medoid_distance") / pl.col("medoid_distance").mean() / 1.5
    cases = found.cases.with_columns(ratio=ratio)
    assert cases.filter("borderline").height > 5
    assert cases.filter("borderline")["ratio"].is_between(0.7, 1.3).all()
    assert cases.filter(pl.col("ratio") > 1.5)["deviant_rate"].min() == 1
    assert found.flags["n"].to_list() == list(
        planted().select(found.flags["flag"].to_list()).sum().row(0)
    )
    assert found.clusters["jaccard"].is_null().all()


def test_a_persons_own_copies_are_no_neighbours():
    frame = on_a_line([*range(40), 500], cluster=1)
    found = frame.seq.stability(neighbors=1, quantile=0.8, resamples=50, method=None)
    assert found.cases["noise_rate"][-1] == 1


@pytest.mark.parametrize("method", ["ward", "average"])
def test_the_method_behind_the_partition_is_recognised(method):
    frame = recorded()[1].seq.linkage(5, method=method, name="tree")
    assert frame.seq.stability("tree", resamples=2).clusters["method"][0] == method


@pytest.mark.parametrize("sample", [None, 50])
def test_frequency_weights_equal_repeated_shuffled_rows(sample):
    counted, repeated = (
        frame.lazy().seq.stability(resamples=5, sample=sample, method="pam")
        for frame in counted_and_repeated(recorded()[1])
    )
    assert_frame_equal(counted.clusters, repeated.clusters)
    assert_frame_equal(counted.flags, repeated.flags)
    assert repeated.flags["sampled"][0] == repeated.cases["borderline"].has_nulls() == bool(sample)


def test_settings_other_than_those_of_the_flags_are_refused():
    flagged = recorded()[1].seq.flag_deviant(medoid_threshold=1)
    with pytest.raises(ps.SeqError, match="thresholds that flag_deviant"):
        flagged.seq.stability()
    assert flagged.seq.stability(medoid_threshold=1, resamples=1).flags["n"][1] > 20


def test_the_likeness_of_clusters_is_weighted():
    """So many people that a resample is the data; PAM finds {0} and {10, 11}."""
    frame = on_a_line([0, 10, 11], cluster=[1, 1, 2], n=[10**6, 3 * 10**6, 10**6])
    found = frame.seq.weighted("n", kind="frequency").seq.stability(resamples=2, method="pam")
    assert found.clusters["jaccard"].to_list() == pytest.approx([3 / 5, 1 / 4], abs=0.01)


def test_n_counts_the_people_used_and_weight_stands_for_everyone():
    frame = recorded()[1].seq.weighted("w").seq.flag_deviant()
    found = frame.seq.stability(resamples=1, method=None)
    flagged = frame.filter("deviant")
    expected = (flagged.height, flagged["w"].sum() / frame["w"].mean())
    assert found.flags.select("n", "weight").row(-1) == pytest.approx(expected)
    sampled = frame.seq.stability(resamples=1, method=None, sample=50).clusters
    assert sampled.select("n", "weight").sum().row(0) == pytest.approx((50, frame.height))


def test_threads_and_row_order_change_nothing():
    frame = recorded()[1].seq.weighted("w").with_row_index("row")
    with ps.Config(threads=1):
        alone = frame.seq.stability(resamples=7, method="ward")
    with ps.Config(threads=3):
        shared = frame.reverse().seq.stability(resamples=7, method="ward")
    assert_frame_equal(alone.clusters, shared.clusters)
    assert_frame_equal(alone.flags, shared.flags)
    assert_frame_equal(alone.cases, shared.cases.sort("row"))


def test_the_likeness_of_flags_is_their_intersection_over_their_union():
    found = planted().seq.stability(resamples=1, method=None)
    before, after = found.cases["deviant"], found.cases["deviant_rate"] == 1
    expected = (before & after).sum() / (before | after).sum()
    assert found.flags["jaccard"][-1] == pytest.approx(expected)
    assert found.flags["n_low"][-1] == after.sum()
