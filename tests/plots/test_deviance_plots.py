import polars as pl
import pytest

import polars_seq as ps
from tests.deviance.frames import on_a_line, planted, recorded


def tables(chart, field):
    """The chart's data sets that have a field."""
    data = chart.to_dict()["datasets"].values()
    return [pl.DataFrame(rows) for rows in data if rows and field in rows[0]]


def test_the_sweep_draws_each_share_once():
    sweep = recorded()[1].seq.deviance_sweep(thresholds=["p50", "p90"], quantiles=[0.5, 0.9])
    far, noise = tables(sweep.seq.plot.deviance_sweep(), "share")
    assert (far.height, noise.height) == (6, 6)
    medoid = far.filter(pl.col("line").str.starts_with("(b)"), setting=90)["share"].item()
    assert medoid == pytest.approx(sweep["far_from_medoid"][-1] / 70)
    assert noise["share"].to_list() == pytest.approx((sweep["noise"][:6] / 70).to_list())
    with pytest.raises(ps.SeqError, match="Call that first"):
        recorded()[1].seq.plot.deviance_sweep()


def test_the_cross_table_draws_the_counts():
    (cells,) = tables(planted().seq.plot.crosstab("career_type"), "n")
    assert cells["n"].to_list() == planted().seq.crosstab("career_type")["n"].to_list()


def test_covariates_show_weighted_shares_interactions_quartiles_and_nulls():
    frame = pl.DataFrame(
        {
            "cluster": [1] * 6 + [2] * 6,
            "a:b": ["x", "y", None] * 4,
            "sex": ["f", "m"] * 6,
            "old": [True, True, False, False] * 3,
            "age": range(12),
            "w": [3] + [1] * 11,
        }
    ).seq.weighted("w", kind="frequency")
    chart = frame.seq.plot.covariates(["a:b", "age", "sex * old"], colors={"f": "red"})
    odd, age, sex, _, both = tables(chart, "row_share")
    assert odd.filter(group="1").select("value", "end").rows() == [
        ("x", 0.5),
        ("y", 0.75),
        ("missing", 1),
    ]
    assert age.filter(group="All").select("value", "n").rows() == [
        ("0 to 1", 4), ("2 to 4", 3), ("5 to 8", 4), ("9 to 11", 3),
    ]  # fmt: skip
    assert sex.filter(group="1", value="f")["row_share"].item() == 5 / 8
    assert both.filter(group="All", value="f × true")["n"].item() == 5
    with pytest.raises(ps.SeqError, match="no column 'sx'"):
        frame.seq.plot.covariates("sx:old")


def test_representatives_are_as_tall_as_their_share():
    frame = recorded()[1]
    (edges,) = [t for t in tables(frame.seq.plot.representatives(k=3), "top") if t.width == 1]
    shares = frame.seq.representatives(k=3)["share"].cum_sum()
    assert edges["top"].to_list() == pytest.approx(shares[:2].to_list())


def test_each_part_has_its_box():
    frame = recorded()[1]
    boxes = pl.concat(tables(frame.seq.plot.relative_frequency(2, by="cluster"), "q3"))
    assert boxes["q3"].to_list() == frame.seq.relative_frequency(2, by="cluster")["q3"].to_list()
    assert boxes["middle"].to_list() == [0.25, 0.75] * 3


def test_the_map_merges_identical_cases_and_marks_flags():
    frame = on_a_line([0, 0, 0, 8], type=["a", "a", None, "b"], odd=[False, False, False, True])
    (points,) = tables(frame.seq.plot.mds("type", mark="odd"), "x")
    assert points.select(pl.col("x").round(6), "n", "group", "kind").rows() == [
        (-2, 2, "a", "not odd"),
        (-2, 1, "missing", "not odd"),
        (6, 1, "b", "odd"),
    ]


def test_awkward_labels_are_drawn_as_text(tmp_path):
    label = '</script>o\'neil "东京"'
    frame = recorded()[1].select("^seq.*$", pl.lit(label).alias("a.b[0]"), "cluster")
    plot = frame.seq.plot
    for chart in (
        plot.crosstab("a.b[0]"),
        plot.covariates("a.b[0]"),
        plot.mds("a.b[0]"),
        plot.representatives(by="a.b[0]"),
        plot.relative_frequency(by="a.b[0]"),
    ):
        chart.save(tmp_path / "chart.svg")
        assert "&lt;/script&gt;o'neil" in (tmp_path / "chart.svg").read_text(encoding="utf-8")
