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
    assert "sampled" not in exact
    totals = [t.group_by("cohort").agg(pl.sum("n")).sort("cohort")["n"] for t in (exact, found)]
    np.testing.assert_allclose(*totals)
    assert found["total_distance"].sum() == pytest.approx(exact["total_distance"].sum(), rel=0.3)
    assert found.equals(summary(careers.reverse(), k=4, by="cohort", sample=300))
    assert not found.equals(summary(careers, k=4, by="cohort", sample=300, seed=1))


@pytest.mark.parametrize("summary", SUMMARIES)
def test_a_sample_of_everyone_is_exact(careers, summary):
    assert summary(careers, sample=1200).equals(summary(careers).with_columns(sampled=False))


@pytest.mark.parametrize("summary", SUMMARIES)
def test_a_sample_is_the_way_past_the_time_limit(summary):
    careers = ps.datasets.careers(3000, periods=24, seed=77).seq.om(store=False)
    one_pass = load_cases(careers, None).view.seconds_per_pass()
    with ps.Config(time_limit=one_pass / 4):
        with pytest.raises(ps.SeqError, match="sample="):
            summary(careers, k=3)
        assert summary(careers, k=3, sample=60)["n"].sum() == pytest.approx(3000)


def test_a_group_that_the_sample_misses_is_not_dropped_in_silence(careers):
    with pytest.raises(ps.SeqError, match="holds nobody from 1,190 groups of 'id'"):
        careers.seq.representatives(by="id", sample=10)


def test_too_many_people_to_draw_from():
    people = pl.DataFrame({"w": [10**9] * 2}).seq.with_matrix([[0, 1], [1, 0]])
    counted = people.seq.weighted("w", kind="frequency")
    with pytest.raises(ps.SeqError, match="too many to sample from"):
        counted.seq.representatives(sample=10)
