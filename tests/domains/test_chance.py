"""Tests reject independent domains at their nominal rate, and associated ones nearly always."""

import itertools

import numpy as np
import polars as pl
import pytest
from scipy import stats

import polars_seq as ps
from tests.domains import naive

LEVEL = 0.2  # A wide level takes fewer trials to check than 5%.


@pytest.fixture(autouse=True)
def one_thread():
    with ps.Config(threads=1):
        yield


def trials(n_trials, n, lengths=(8,)):
    frame = naive.random_lives(0, n=n_trials * n, lengths=lengths)
    return frame.with_columns(trial=np.arange(n_trials * n) // n)


def assert_nominal(p_values, level=LEVEL):
    rejected = int((p_values <= level + 1e-12).sum())
    assert stats.binomtest(rejected, len(p_values), level).pvalue > 0.005, rejected


@pytest.mark.parametrize(
    ("method", "is_weighted"), [("pearson", False), ("spearman", False), ("pearson", True)]
)
def test_mantel(method, is_weighted):
    frame = trials(200, 20)
    if is_weighted:
        weights = np.random.default_rng(2).lognormal(size=frame.height)
        frame = frame.with_columns(w=weights).seq.weighted("w")
    found = frame.seq.mantel(["d0_om", "d2_om"], method=method, permutations=19, by="trial")
    assert_nominal(found["p_value"])
    assert_nominal(found["p_value"], 0.05)
    assert (found["r"] > found["null_95"] + 1e-7).to_list() == (found["p_value"] <= 0.05).to_list()


def test_alpha_and_the_first_eigenvalue():
    frame, options = trials(200, 20), {"permutations": 19, "by": "trial"}
    assert_nominal(frame.seq.cronbach(**options).filter(pl.col("without").is_null())["p_value"])
    assert_nominal(frame.seq.domain_pca(**options).filter(component=1, domain="d0_om")["p_value"])


def test_ssc_and_r2_although_the_joint_distance_contains_each_domain():
    frame = trials(80, 16, lengths=(5, 8)).seq.joint(store=False)
    options = {"permutations": 4, "by": "trial", "without": []}
    fit = frame.seq.joint_fit(**options).filter(domain="d0_om")
    assert fit["r"].mean() > 0.5
    assert_nominal(fit["p_value"])
    assert_nominal(fit["r_p_value"])
    assert_nominal(frame.seq.joint_partitions(3, **options).filter(distance="joint")["p_value"])


@pytest.mark.parametrize("how", ["costs", "states", "distances"])
def test_associated_domains_are_beyond_chance(how):
    frame = ps.datasets.domains(1, n=50).seq.om(["d1", "d2", "d3"]).seq.joint(how=how)
    options = {"permutations": 9, "without": []}
    assert frame.seq.joint_fit(**options)["p_value"].to_list() == [0.1] * 3
    assert frame.seq.joint_partitions(5, **options)["p_value"].to_list() == [0.1] * 4
    assert frame.seq.cronbach(permutations=9)["p_value"].to_list() == [0.1] * 4


def test_few_people_get_the_exact_p_value():
    frame = naive.random_lives(3, n=5, n_states=(3, 3))
    first, second = frame.seq.matrix("d0_om"), frame.seq.matrix("d1_om")
    null = [
        naive.correlations([first, second[np.ix_(order, order)]])[0, 1]
        for order in itertools.permutations(range(5))
    ]
    found = frame.seq.mantel(permutations=999)["p_value"].item()
    assert found == pytest.approx(np.mean(np.array(null) >= null[0] - 1e-9))


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_intervals_cover_a_true_difference_of_zero(method):
    frame = ps.datasets.domains(2, n=200 * 60, periods=12).seq.om(["d1", "d5"])
    frame = frame.with_columns(part=(pl.col("id") - 1) // 60)
    found = frame.seq.mantel_difference(by="part", method=method, confidence=1 - LEVEL)
    found = found.filter(pl.col("group") % 2 == 0, pl.col("other") == pl.col("group") + 1)
    assert_nominal(found["p_value"])
    assert_nominal(((found["conf_low"] < 0) & (found["conf_high"] > 0)).cast(float))


def test_an_interval_excludes_zero_when_subgroups_differ():
    parts = [ps.datasets.domains(s, n=80).with_columns(design=s) for s in (1, 4)]
    found = pl.concat(parts).seq.om(["d1", "d5"]).seq.mantel_difference(by="design")
    assert 0.4 < found["conf_low"].item() < found["difference"].item() < found["conf_high"].item()


@pytest.mark.parametrize("how", ["costs", "states", "distances"])
def test_mantel_does_not_test_a_joint_distance_against_its_own_domains(how):
    frame = naive.random_lives(0).seq.joint(["d0_om", "d1_om"], how=how)
    found = frame.seq.mantel(permutations=19)
    untested = found.filter(pl.col("p_value").is_null())
    assert untested.select("a", "b").rows() == [("d0_om", "joint"), ("d1_om", "joint")]
    assert untested["excess"].count() == 0
    assert found["r"].count() == 6
