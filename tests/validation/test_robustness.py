"""A study repeated over other choices."""

import numpy as np
import polars as pl
import pytest

import polars_seq as ps
from benchmarks.calibration import generators
from polars_seq.validation.choices.counterparts import counterparts
from tests.support import square_costs


@pytest.fixture(scope="module")
def study():
    generator = np.random.default_rng(3)
    codes, labels = generators.types(generator, 150, 3, sd=2)
    codes[:10] = generators.chain(generator, 10, stay=0.6)
    return generators.frame_of(
        work=codes,
        x=generator.normal(size=150) + (labels == 0),
        y=generator.normal(size=150) + 2 * labels,
        luck=generator.normal(size=150),
        w=generator.uniform(0.5, 2, 150),
    )


@pytest.mark.parametrize(
    ("new", "statuses"),
    [
        ("222200001111", ["same"] * 3),
        ("003311112222", ["split", "same", "same"]),
        ("000000001111", ["merged", "merged", "same"]),
        ("000000111111", ["changed"] * 3),
        ("012012012012", ["changed"] * 3),
    ],
)
def test_what_becomes_of_a_cluster(new, statuses):
    found = counterparts(np.repeat([0, 1, 2], 4), np.array(list(new), int), np.ones(12))
    assert found.statuses == statuses


def test_a_row_is_the_study_done_by_hand(study):
    own = study.seq.weighted("w").seq.om().seq.pam(3).seq.flag_deviant()
    table = own.seq.robustness("cluster ~ x", measures="omspell", costs="indelslog", k=3)
    assert table["is_study"][0]
    row = table.filter(measure="omspell", method="ward").row(0, named=True)
    other = own.seq.distance("omspell", costs="indelslog", indel="auto")
    other = other.seq.ward(3, distance="work_omspell", name="new")
    other = other.seq.flag_deviant("new", prefix="new_")
    assert row["adjusted_rand"] == pytest.approx(other.seq.agreement(["cluster", "new"])[0, 2])
    assert row["silhouette"] == pytest.approx(other.seq.quality("new")["silhouette"].item())
    both = other.filter("deviant", "new_deviant")["w"].sum()
    either = other.filter(pl.col("deviant") | pl.col("new_deviant"))["w"].sum()
    assert row["deviant_jaccard"] == pytest.approx(both / either)
    matched = other.with_columns(cluster=pl.col("cluster").mode().min().over("new"))
    expected = matched.seq.marginal_effects("cluster ~ x")["estimate"]
    values = [each["value"] for each in row["findings"] if each["kind"] == "effect"]
    np.testing.assert_allclose(values, expected, atol=1e-8)


def test_types_and_their_effects_hold(study):
    table = study.seq.om().seq.pam(3).seq.robustness("y ~ cluster + luck", costs="constant")
    assert table.height == 4 * 2 * 3
    summary = table.seq.robustness_summary()
    verdicts = dict(summary.select("finding", "verdict").rows())
    assert {verdicts[name] for name in ("1", "2", "3", "cluster=2 on y")} == {"holds"}
    assert verdicts["luck on y"] == "no_evidence"
    chart = table.seq.plot.robustness().to_dict()
    assert "luck on y" not in str(chart)
    assert "The study: om (own), trate, PAM, k = 3" in str(chart)


def test_clusters_of_noise_and_an_effect_on_them_fail():
    generator = np.random.default_rng(0)
    noise = generators.frame_of(work=generators.independent(generator, 120)).seq.om().seq.pam(3)
    noise = noise.with_columns(x=(pl.col("cluster") == 1) + generator.normal(size=120))
    summary = noise.seq.robustness("cluster ~ x", costs="constant").seq.robustness_summary()
    judged = summary.filter((pl.col("kind") == "cluster") | (pl.col("finding") == "x on 1"))
    assert judged["verdict"].to_list() == ["fails"] * 4


def test_the_defaults_suit_gaps_and_unequal_lengths(study):
    short = pl.col("work").list.head(20 + pl.col("id") % 10)
    table = study.with_columns(short).seq.om().seq.ward(3).seq.robustness(k=3, methods="ward")
    assert table.select("measure", "costs").rows() == [
        ("om (own)", "trate"),
        ("om", "constant"),
        ("omspell", "trate"),
        ("omspell", "constant"),
    ]


def test_tables_of_costs_settings_and_samples(study):
    theory = square_costs(1 - np.eye(4), "ABCD")
    measures = ["lcs", {"measure": "omspell", "expcost": 0.1}]
    own = study.seq.om().seq.pam(3)
    table = own.seq.robustness(measures=measures, costs={"mine": theory}, k=3, sample=60)
    assert table.select("measure", "costs").rows()[2::2] == [
        ("lcs", None),
        ("omspell(expcost=0.1)", "mine"),
    ]
    assert table.select("n", "weight", "sampled").unique().rows() == [(60, 150, True)]


def test_joint_distances_vary_by_column():
    lives = ps.datasets.domains(1, n=80).seq.om(["d1", "d2"]).seq.joint(["d1_om", "d2_om"])
    lives = lives.seq.joint(["d1_om", "d2_om"], how="distances", name="summed")
    lives = lives.seq.ward(3, distance="joint")
    table = lives.seq.robustness(distances="summed", k=3, methods="ward")
    assert table.select("measure", "is_study").rows() == [("joint", True), ("summed", False)]
    with pytest.raises(ps.SeqError, match="distances="):
        lives.seq.robustness(measures="lcs")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"flags": {"mean_threshold": 9, "medoid_threshold": 9}}, "not those that these settings"),
        ({"flags": {"radius": 1}}, "must map some of"),
        ({"measures": "lcs", "costs": 2}, "takes costs"),
        ({"measures": "nonesuch"}, "not known"),
        ({"formula": "y ~ x"}, "lacks 'cluster'"),
        ({"reference": {"x": 1}}, "belong to a formula"),
        ({"k": 1}, "2 or more"),
    ],
)
def test_refusals(study, options, message):
    with pytest.raises(ps.SeqError, match=message):
        study.seq.om().seq.pam(3).seq.flag_deviant().seq.robustness(**options)


def test_a_forced_merge_does_not_count_against_the_flags(study):
    table = study.seq.om().seq.pam(3).seq.robustness(measures=[], k=2, methods="ward")
    flags = table.seq.robustness_summary().filter(kind="flag")
    assert flags.select("choices", "verdict").unique().rows() == [(0, None)]
