"""Reordered and merged clusters, and the results beside them."""

import polars as pl
import pytest

import polars_seq as ps


@pytest.fixture(scope="module")
def flagged():
    return ps.datasets.careers(80, periods=24).seq.om().seq.pam(4).seq.flag_deviant()


def test_reordering_changes_only_the_order(flagged):
    ordered = flagged.seq.reorder_clusters([3, 1])
    assert ordered["cluster"].to_list() == list(map(str, flagged["cluster"]))
    assert ordered.seq.medoids()["cluster"].to_list() == ["3", "1", "2", "4"]
    assert ordered.seq.name_clusters({3: "c"})["cluster"].dtype == pl.Enum(["c", "1", "2", "4"])
    assert "deviant" not in ordered.seq.pam(2, overwrite=True).columns


def test_size_is_weighted(flagged):
    heavy = flagged.with_columns(w=100 ** pl.col("cluster").cast(pl.Float64)).seq.weighted("w")
    assert heavy.seq.reorder_clusters("size")["cluster"].dtype == pl.Enum(list("4321"))


def test_merging_leaves_no_stale_flags(flagged):
    with pytest.raises(ps.SeqError, match=r"'deviant'.*overwrite=True"):
        flagged.seq.merge_clusters([2, 4])
    merged = flagged.lazy().seq.merge_clusters([[2, 4]], overwrite=True).collect()
    assert merged["cluster"].to_list() == [str(k) if k % 2 else "2 + 4" for k in flagged["cluster"]]
    assert merged["cluster"].dtype == pl.Enum(["1", "2 + 4", "3"])
    assert "deviant" not in merged.columns
    beside = flagged.seq.merge_clusters({"low": [1, 2], "high": [3, 4]}, name="coarse")
    assert beside.drop("coarse").equals(flagged)


@pytest.mark.parametrize("groups", [[1], [1, 9], [[1, 2], [2, 3]], {"3": [1, 2]}])
def test_bad_groups(flagged, groups):
    with pytest.raises(ps.SeqError, match="cluster"):
        flagged.seq.merge_clusters(groups, name="merged")
