"""What the charts of criteria, silhouettes and trees draw."""

import numpy as np
import polars as pl
import pytest

import polars_seq as ps
from tests.support import lives


@pytest.fixture(scope="module")
def careers():
    return ps.datasets.careers(400, periods=24).seq.om()


def drawn(chart, *fields):
    """The chart's first table that has these fields."""
    tables = (pl.DataFrame(rows) for rows in chart.to_dict()["datasets"].values())
    return next(table for table in tables if set(fields) <= set(table.columns))


def test_each_line_has_its_best_k_marked(careers):
    frame = careers.seq.om(costs=2, name="a.b[0]</script>")
    on = ["work_om", "a.b[0]</script>"]
    table = frame.seq.compare_partitions(range(2, 7), distance="work_om", evaluate_on=on)
    chart = table.seq.plot.quality("all")
    points = drawn(chart, "best")
    assert points.height == 10 * table.height
    assert points["best"].sum() == 10 * 2 * 2
    for row in points.filter("best").iter_rows(named=True):
        line = table.filter(method=row["method"], distance=row["distance"])
        values = line[row["criterion"]]
        best = values.arg_min() if row["criterion"] == "hubert_c" else values.arg_max()
        assert (row["k"], row["value"]) == (line["k"][best], values[best])
    assert drawn(table.seq.plot.quality(), "best")["criterion"].n_unique() == 6


def test_cluster_columns_make_one_line(careers, tmp_path):
    table = careers.seq.ward(2, name="a").seq.ward(4, name="b").seq.quality(["a", "b"])
    chart = table.seq.plot.quality("hubert_c")
    assert drawn(chart, "best")["best"].to_list() == [False, True]
    chart.save(tmp_path / "chart.svg")
    assert "lower is better" in (tmp_path / "chart.svg").read_text(encoding="utf-8")


def test_silhouettes_span_each_clusters_values_and_share(careers):
    frame = careers.seq.ward(2).seq.silhouettes()
    outline = drawn(frame.seq.plot.silhouettes(), "cluster", "depth")
    for (cluster,), rows in frame.group_by("cluster"):
        edge, widths = outline.filter(cluster=str(cluster)), rows["silhouette"]
        assert edge["silhouette"].is_sorted(descending=True)
        assert edge["silhouette"][[0, -1]].to_list() == [widths.max(), widths.min()]
        area = np.trapezoid(edge["silhouette"], edge["depth"])
        assert area == pytest.approx(widths.sum() / frame.height, abs=2e-3)


def test_the_dendrogram_has_the_top_merges_and_wards_numbers(careers):
    frame = careers.with_columns(w=pl.col("id") % 7 + 1.0).seq.weighted("w")
    chart = frame.seq.plot.dendrogram(4, leaves=12)
    links, tips = drawn(chart, "x2"), drawn(chart, "label")
    bars = links.filter(pl.col("x") != pl.col("x2"))
    assert bars["y"].to_list() == frame.seq.ward_tree()["height"].tail(11).to_list()
    stems = links.filter(y=0).join(tips, on="x")
    people = pl.col("label").str.extract(r"^\((\d+)\)$").cast(pl.UInt32).fill_null(1).sum()
    sizes = stems.group_by(pl.col("cluster").cast(pl.Int64)).agg(people)
    assert sorted(sizes.rows()) == sorted(frame.seq.ward(4)["cluster"].value_counts().rows())


def test_a_frame_of_merges_draws_the_same_tree(careers):
    frame = careers.with_columns(pl.when(pl.col("id") > 3).then("work_om"))
    from_merges = frame.seq.ward_tree().lazy().seq.plot.dendrogram(3)
    assert drawn(from_merges, "x2").equals(drawn(frame.seq.plot.dendrogram(3), "x2"))


def test_small_trees_name_their_rows():
    frame = lives("AAA", "AAB", "BBB", "AAA", id=["a", "o'neil", "东京", "d"]).seq.om(costs=2)
    assert drawn(frame.seq.plot.dendrogram(ids=True), "label")["label"].to_list() == [
        "(2)",
        "o'neil",
        "东京",
    ]
    assert drawn(frame[[0, 3]].seq.plot.dendrogram(1), "label").height == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f.seq.plot.quality(), "compare_partitions"),
        (lambda f: f.seq.compare_partitions(2).seq.plot.quality("asw"), "'silhouette'"),
        (lambda f: f.seq.compare_partitions(2).head(0).seq.plot.quality(), "empty"),
        (lambda f: f.head(1).seq.plot.dendrogram(), "two or more"),
        (lambda f: f.seq.ward_tree().reverse().seq.plot.dendrogram(), "whole tree"),
        (lambda f: f.seq.ward_tree().head(300).seq.plot.dendrogram(), "whole tree"),
        (lambda f: f.seq.plot.dendrogram(500), "Lower"),
        (lambda f: f.seq.plot.silhouettes("id"), "400 clusters"),
    ],
)
def test_refusals(careers, call, message):
    with pytest.raises(ps.SeqError, match=message):
        call(careers)
