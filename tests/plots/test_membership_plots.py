"""Charts of soft clusters."""

import json

import numpy as np
import polars as pl
import pytest

from tests.contract.results import plain
from tests.support import lives


@pytest.fixture
def soft():
    first = pl.Series([0.25, 1, 0, 0.5, None])
    return lives("AB", "AA", "BB", "BA", "AB", membership_1=first, membership_2=1 - first)


def stacked(frame):
    """A row for each person and cluster, weighted by the membership."""
    long = frame.drop_nulls().unpivot(
        index=["seq", "seq_start"], variable_name="cluster", value_name="seq_count"
    )
    return long.with_columns(falling=-pl.col("seq_count"))


def test_memberships_weight_the_distribution(soft):
    found = soft.lazy().seq.plot.distribution(membership="membership")
    assert plain(found) == plain(stacked(soft).seq.plot.distribution(by="cluster"))


@pytest.mark.parametrize(("sort", "same"), [("auto", "falling"), ("end", "end"), ("mds", "mds")])
def test_memberships_are_the_heights_of_lines(soft, sort, same):
    found = soft.seq.distance("lcs").seq.plot.index(membership="membership", sort=sort)
    expected = stacked(soft).seq.distance("lcs").seq.plot.index(by="cluster", sort=same)
    assert plain(found) == plain(expected)


@pytest.mark.parametrize("chart", ["index", "distribution"])
def test_headings_share_out_people_and_their_weights(soft, chart):
    frame = soft.drop_nulls().with_columns(
        seq_weight=pl.Series([0.5, 2.5, 0.5, 0.5]), g=pl.lit("x")
    )
    text = json.dumps(getattr(frame.seq.plot, chart)(by="g", membership="membership").to_dict())
    assert "x, Cluster 2" in text
    assert "n = 1.8, weighted 3" in text


def test_the_stacks_go_by_main_cluster_from_its_core_outwards(soft):
    (rows,) = plain(soft.with_columns(seq_count=pl.Series([1, 4, 1, 1, 5])).seq.plot.memberships())
    table = pl.DataFrame(rows)
    expected = np.repeat([1, 0.5, 0, 0.25], [160, 40, 40, 41])
    np.testing.assert_allclose(table.filter(cluster="Cluster 1")["top"], expected)
    assert table.filter(cluster="Cluster 2")["top"].unique().to_list() == [1]
