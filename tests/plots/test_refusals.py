"""Charts refuse bad options with the cause, and say when they rest on a sample."""

import polars as pl
import pytest

import polars_seq as ps


@pytest.fixture(scope="module")
def careers():
    return ps.datasets.careers(120, periods=12).seq.om().seq.pam(3)


@pytest.fixture(scope="module")
def domains():
    return ps.datasets.domains(1, n=30).seq.om(["d1", "d2"]).seq.joint()


@pytest.mark.parametrize(
    ("chart", "options", "message"),
    [
        ("mds", {"axes": 1}, "two numbers"),
        ("mds", {"mark": "region"}, "Boolean"),
        ("mds", {"by": "id"}, "at most"),
        ("index", {"by": "id"}, "120 panels"),
        ("dendrogram", {"leaves": 10**6}, "Lower leaves"),
    ],
)
def test_bad_options(careers, chart, options, message):
    with pytest.raises(ps.SeqError, match=message):
        getattr(careers.seq.plot, chart)(**options)


def test_quality_of_a_sample_is_labelled(careers):
    table = careers.seq.compare_partitions([2, 3], sample=50)
    assert "from a sample" in table.seq.plot.quality().to_dict()["title"]["subtitle"]
    with pytest.raises(ps.SeqError, match="criteria is empty"):
        table.seq.plot.quality([])


def test_clusters_that_weigh_less_than_a_person(careers):
    light = careers.with_columns(w=0.001).seq.weighted("w", kind="frequency")
    with pytest.raises(ps.SeqError, match="weighs less than 1"):
        light.seq.plot.silhouettes()
    drawn = light.seq.compare_partitions([2, 3]).seq.plot.quality().to_json()
    assert "silhouette_weighted" in drawn


def test_a_linear_model_has_no_odds_ratios(careers):
    with pytest.raises(ps.SeqError, match="logit"):
        careers.seq.regression("siblings ~ cluster").seq.plot.coefficients(odds_ratios=True)


@pytest.mark.parametrize("height", [pl.lit("tall"), pl.lit(-1.0)])
def test_an_edited_tree_is_refused(careers, height):
    with pytest.raises(ps.SeqError, match="tree"):
        careers.seq.ward_tree().with_columns(height=height).seq.plot.dendrogram()


def test_joint_index_options(domains):
    with pytest.raises(ps.SeqError, match="several joint distances"):
        domains.seq.joint(how="distances", name="summed").seq.plot.joint_index()
    with pytest.raises(ps.SeqError, match="'d1', 'd2'"):
        domains.seq.plot.joint_index(colors={"d9": ["red"]})
    panels = domains.seq.plot.joint_index(sequences=["d3"]).to_dict()["vconcat"][0]["vconcat"]
    assert panels[0]["concat"][0]["encoding"]["y"]["axis"]["title"] == ["d3"]


def test_flags_that_are_all_null(careers):
    flagged = careers.seq.flag_deviant().with_columns(far_from_cluster=pl.lit(None, pl.Boolean))
    with pytest.raises(ps.SeqError, match="nothing to draw"):
        flagged.seq.plot.flagged_index()
