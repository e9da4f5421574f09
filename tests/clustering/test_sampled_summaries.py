"""Representatives and relative frequencies from a sample."""

import numpy as np
import polars as pl
import pytest

import polars_seq as ps
from polars_seq.stats.cases import load_cases

SUMMARIES = [ps.representatives, ps.relative_frequency]


@pytest.fixture(scope="module")
def careers():
    people = ps.datasets.careers(1200, periods=36, seed=3)
    return people.with_columns(w=1 + pl.col("id") % 3).seq.weighted("w").seq.om()


@pytest.mark.parametrize("summary", SUMMARIES)
def test_a_sample_keeps_each_groups_total_whatever_the_row_order(careers, summary):
    exact, found = (summary(careers, k=4, by="cohort", sample=size) for size in (None, 300))
    assert found["sampled"].all()
    assert not exact["sampled"].any()
    totals = [
        t.group_by("cohort").agg(pl.sum("weight")).sort("cohort")["weight"] for t in (exact, found)
    ]
    np.testing.assert_allclose(*totals)
    assert found["total_distance"].sum() == pytest.approx(exact["total_distance"].sum(), rel=0.3)
    assert found.equals(summary(careers.reverse(), k=4, by="cohort", sample=300))
    assert not found.equals(summary(careers, k=4, by="cohort", sample=300, seed=1))


@pytest.mark.parametrize("summary", SUMMARIES)
def test_a_sample_of_everyone_is_exact(careers, summary):
    assert summary(careers, sample=1200).equals(summary(careers))


@pytest.mark.parametrize("summary", SUMMARIES)
def test_a_sample_is_the_way_past_the_time_limit(summary):
    careers = ps.datasets.careers(3000, periods=24, seed=77).seq.om(store=False)
    one_pass = load_cases(careers, None).view.seconds_per_pass()
    with ps.Config(time_limit=one_pass / 4):
        with pytest.raises(ps.SeqError, match="sample="):
            summary(careers, k=3)
        assert summary(careers, k=3, sample=60)["weight"].sum() == pytest.approx(3000)


@pytest.mark.parametrize("summary", SUMMARIES)
def test_each_group_is_sampled_and_a_null_is_the_last_group(careers, summary):
    frame = careers.with_columns(group=pl.when(pl.col("id") > 20).then(pl.col("id") % 2))
    found = summary(frame, k=2, by="group", sample=50)
    groups = found.group_by("group", maintain_order=True).agg(pl.sum("n"), pl.first("sampled"))
    assert groups["group"].to_list() == [0, 1, None]
    assert groups["n"].to_list() == pytest.approx([50, 50, frame["group"].null_count()])
    assert groups["sampled"].to_list() == [True, True, False]
    assert found.columns[found.columns.index("n") + 1] == "weight"


def test_a_null_group_is_seriated_too(careers):
    frame = careers.head(30).with_columns(group=pl.when(pl.col("id") % 3 > 0).then(1))
    ranks = frame.seq.seriate(by="group").filter(pl.col("group").is_null())["order"]
    assert sorted(ranks) == list(range(1, 11))


def test_statistics_that_grow_with_n_estimate_everyones(careers):
    for size in (300, 600):
        exact, found = (careers.seq.relative_frequency(4, sample=n) for n in (None, size))
        assert found["pseudo_f"][0] == pytest.approx(exact["pseudo_f"][0], rel=0.2)
        exact, found = (careers.seq.mds_eigenvalues(1, sample=n) for n in (None, size))
        assert found["eigenvalue"][0] == pytest.approx(exact["eigenvalue"][0], rel=0.2)


def test_one_seed_draws_the_same_people_in_every_method(careers):
    frame = careers.seq.pam(3)
    mapped = frame.seq.mds(1, sample=40, seed=5)
    drawn = set(mapped.filter("mds_sampled")["work_om"])
    rated = frame.seq.stability(sample=40, seed=5, resamples=1, method=None).cases
    assert set(rated.drop_nulls("borderline")["work_om"]) == drawn
    assert set(frame.seq.representatives(k=40, radius=0, sample=40, seed=5)["work_om"]) == drawn


def test_billions_of_people_can_be_drawn_from():
    people = pl.DataFrame({"w": [10**9] * 2}).seq.with_matrix([[0, 1], [1, 0]])
    found = people.seq.weighted("w", kind="frequency").seq.representatives(sample=10)
    assert found.select("n", "weight").sum().row(0) == (10, 2e9)
