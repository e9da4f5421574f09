import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_seq as ps
from benchmarks.calibration import generators
from tests.deviance.frames import on_a_line, planted
from tests.deviance.naive import naive_flags
from tests.support import SHARED, needs_shared

FLAGS = ["far_from_cluster", "far_from_medoid", "noise", "deviant"]
points = st.lists(st.tuples(st.integers(0, 12), st.integers(1, 3)), min_size=1, max_size=30)


def register():
    """Four fifths share one sequence, and the rest are of three types."""
    codes, _ = generators.types(np.random.default_rng(0), 400, 3)
    codes[:320] = 0
    return generators.frame_of(work=codes).seq.om().seq.pam(4)


@given(points)
def test_each_clusters_own_baseline_is_the_papers_rule_on_that_cluster_alone(rows):
    x, labels = map(np.array, zip(*rows, strict=True))
    flagged = on_a_line(x, cluster=labels).seq.flag_deviant(baseline="cluster", neighbors=2)
    for label in set(labels):
        own = x[labels == label]
        naive = naive_flags(abs(own[:, None] - own), np.ones(len(own)), neighbors=2)
        for flag in FLAGS:
            assert flagged.filter(cluster=label)[flag].to_list() == naive[flag].tolist()


def test_without_a_dominant_sequence_the_default_is_the_papers_rule():
    assert_frame_equal(planted(), planted().seq.flag_deviant(baseline="all", overwrite=True))


def test_a_dominant_sequence_does_not_make_whole_clusters_deviant():
    frame = register()
    by_the_letter = frame.seq.flag_deviant(baseline="all")
    assert by_the_letter.filter(pl.col("cluster") > 1)["deviant"].all()
    flagged = frame.seq.flag_deviant()
    assert not flagged.seq.medoids()["deviant"].any()
    assert 0 < flagged.seq.deviance_summary()["share"].max() < 0.5


def test_the_cut_offs_leave_out_other_clusters_copies_and_limit_the_own():
    # The others are 1, 1, 2, 2, 3 and 9 from their medoids: 18 in all.
    x = [0] * 40 + [3, 9] + [98, 99, 100, 101, 102]
    frame = on_a_line(x, cluster=[1] * 42 + [2] * 5)
    sweep = frame.seq.deviance_sweep(thresholds=1, neighbors=1, quantiles=0.95)
    assert sweep["medoid_cutoff"].item() == pytest.approx((42 * 18 / 12 + 5 * 18 / 7) / 47)
    assert frame.seq.flag_deviant().filter("far_from_medoid")["x"].to_list() == [3, 9]


def test_odd_cases_among_identical_ones_are_still_flagged():
    flagged = on_a_line([0] * 95 + [40, -41, 42, -43, 44], cluster=1).seq.flag_deviant()
    assert flagged["deviant"].to_list() == [False] * 95 + [True] * 5


@pytest.mark.parametrize("baseline", ["auto", "all", "cluster"])
def test_the_sweep_and_the_bootstrap_use_the_same_baseline(baseline):
    flagged = register().seq.flag_deviant(baseline=baseline)
    sweep = flagged.seq.deviance_sweep(
        thresholds=1.5, neighbors=5, quantiles=0.95, baseline=baseline
    )
    found = flagged.seq.stability(method=None, resamples=2, baseline=baseline)
    assert sweep.select(FLAGS).row(0) == flagged.select(FLAGS).sum().row(0)
    assert tuple(found.flags["n"]) == sweep.select(FLAGS).row(0)


def test_an_unknown_baseline_is_refused():
    for method in (ps.flag_deviant, ps.deviance_sweep):
        with pytest.raises(ps.SeqError, match="baseline"):
            method(register(), baseline="paper")


@needs_shared
@pytest.mark.parametrize("k", range(2, 11))
def test_no_cluster_of_actcal_is_mostly_deviant(k):
    wide = ps.read(SHARED / "data" / "actcal.csv")
    flagged = wide.seq.from_wide(wide.columns[-12:]).seq.om().seq.pam(k).seq.flag_deviant()
    assert not flagged.seq.medoids()["deviant"].any()
    assert flagged.seq.deviance_summary()["share"].max() < 0.5
