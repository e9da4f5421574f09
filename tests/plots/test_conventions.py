"""What all charts agree on: which distance, what n counts, and where a null group goes."""

import json

import polars as pl
import pytest

import polars_seq as ps
from tests.support import lives


def text_of(chart):
    return json.dumps(chart.to_dict(), ensure_ascii=False)


@pytest.fixture(scope="module")
def two_distances():
    careers = ps.datasets.careers(80, periods=24).seq.om().seq.distance("lcp")
    return careers.seq.ward(2, distance="work_lcp").seq.flag_deviant(distance="work_lcp")


@pytest.mark.parametrize(
    ("chart", "options"),
    [
        ("index", {"by": "cluster"}),
        ("flagged_index", {}),
        ("joint_index", {}),
        ("silhouettes", {}),
        ("mds", {"by": "cluster"}),
        ("representatives", {"by": "cluster"}),
        ("relative_frequency", {"by": "cluster"}),
    ],
)
def test_a_chart_of_clusters_uses_their_own_distance(two_distances, chart, options):
    draw = getattr(two_distances.seq.plot, chart)
    by_default = text_of(draw(**options))
    assert by_default == text_of(draw(distance="work_lcp", **options))
    assert by_default != text_of(draw(distance="work_om", **options))


@pytest.mark.parametrize(
    "chart", ["index", "distribution", "representatives", "relative_frequency"]
)
def test_a_heading_counts_people_and_names_their_weighted_total(chart):
    frame = lives("AB", "BB", "BA", "AA", "AB", "BB", g=list("xxxyyy"), w=[5, 5, 5, 1, 1, 1])

    def headed(kind):
        return text_of(getattr(frame.seq.weighted("w", kind=kind).seq.om().seq.plot, chart)(by="g"))

    assert "n = 3, weighted 5" in headed("sampling")
    assert "n = 3, weighted 1" in headed("sampling")
    assert "n = 15" in headed("frequency")
    assert "weighted" not in headed("frequency")


def test_a_node_of_a_tree_counts_people():
    frame = lives(*["AA"] * 4, *["BB"] * 4, g=list("xxxxyyyy"), w=[3] * 4 + [1] * 4)
    tree = frame.seq.weighted("w").seq.om().seq.tree("g", min_size=1).seq.plot.tree()
    assert "n = 4, weighted 6" in text_of(tree)


@pytest.mark.parametrize("chart", ["index", "joint_index", "distribution", "representatives"])
def test_nulls_in_by_are_the_last_panel(chart):
    frame = lives("AB", "BB", "BA", g=[None, "zebra", "zebra"]).seq.om()
    text = text_of(getattr(frame.seq.plot, chart)(by="g"))
    assert text.index("zebra") < text.index("g: (no value)")


def test_nulls_in_by_are_the_last_bar_of_covariates():
    frame = lives("AB", "BB", "BA", g=[None, "z", "z"], sex=list("ffm"))
    assert '["All", "z", "(no value)"]' in text_of(frame.seq.plot.covariates("sex", by="g"))


def test_rows_without_a_cluster_are_left_out(two_distances):
    some = two_distances.with_columns(cluster=pl.when(pl.col("id") > 10).then("cluster"))
    for chart in (some.seq.plot.joint_index, some.seq.plot.flagged_index):
        assert "no value" not in text_of(chart(distance="work_lcp"))
