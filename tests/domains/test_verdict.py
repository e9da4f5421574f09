"""The one call's verdict, its reduced partitions, subgroups and samples; and the joint map."""

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import polars_seq as ps
from benchmarks.calibration.generators import frame_of, types
from polars_seq.cli import main
from polars_seq.domains.conclusions import analysis
from tests.domains import naive
from tests.support import SHARED, needs_shared

FEW = {"permutations": 39}


def test_independent_types_are_no_evidence_although_clusters_cross_them():
    generator = np.random.default_rng(1)
    frame = frame_of(a=types(generator, 120, 3)[0], b=types(generator, 120, 3)[0])
    result = frame.seq.joint_analysis(k=9, **FEW)
    assert (result.verdict, result.blocks, result.undescribed) == ("no_evidence", [], [])
    assert "It describes" not in str(result)
    assert "no evidence" in result.findings[-1]


def test_association_that_no_typology_serves_is_separate():
    frame = ps.datasets.domains(3, n=150).select("^d[15](_start)?$")
    result = frame.seq.joint_analysis(k=[2, 3, 4], min_described=0.95, **FEW)
    assert (result.verdict, result.alone) == ("separate", ["d1_om", "d5_om"])


def test_the_verdict_rests_on_the_time_before_death():
    def verdict(seed, is_associated):
        generator = np.random.default_rng(seed)
        dead = np.arange(36) >= generator.choice([6, 20, 36], (150, 1))
        a, labels = types(generator, 150, 3)
        b, _ = types(generator, 150, 3, labels=labels if is_associated else None)
        frame = frame_of(a=np.where(dead, 4, a), b=np.where(dead, 4, b))
        result = frame.seq.joint_analysis(**FEW)
        assert "share the state 'E'" in str(result)
        return result.verdict

    assert [verdict(seed, False) for seed in range(4)].count("no_evidence") >= 3
    assert verdict(0, True) == "joint"


@needs_shared
def test_pairfam_is_weakly_associated_and_described():
    activity, family = (
        ps.read(SHARED / "data" / f"pairfam_{name}_by_month.csv").seq.from_wide(
            cs.matches(r"^\d+$"), name=name
        )
        for name in ("activity", "family")
    )
    result = activity.seq.join_domains(family).seq.joint_analysis(**FEW)
    assert (result.verdict, result.undescribed) == ("joint", [])
    assert "weakly associated" in str(result)


def test_each_block_and_each_item_of_without_has_its_partition_on_every_domain():
    frame = ps.datasets.domains(6, n=100).select("^d[1-4](_start)?$")
    result = frame.seq.joint_analysis(k=5, without=["d4_om"], **FEW)
    columns = result.reduced["column"].unique(maintain_order=True).to_list()
    assert columns == ["cluster_d1_d2", "cluster_d3_d4", "cluster_d1_d2_d3"]
    by_hand = result.frame.seq.joint(["d1_om", "d2_om"], name="two")
    by_hand = by_hand.seq.ward(5, distance="two", name="own")
    assert by_hand["own"].to_list() == by_hand["cluster_d1_d2"].to_list()
    expected = by_hand.seq.dispersion("own", distance=[*result.domains, "joint"])
    assert_frame_equal(result.reduced.filter(without="d3_om, d4_om")[:, 2:], expected)
    assert "d3_om, d4_om" in result.partitions["without"]
    again = result.frame.seq.joint_analysis(k=5, overwrite=True, **FEW)
    assert "cluster_d1_d2_d3" not in again.frame


def test_subgroups_have_their_own_tables_and_verdicts():
    parts = [ps.datasets.domains(s, n=60).with_columns(design=s) for s in (1, 6)]
    frame = pl.concat(parts).seq.om(["d1", "d3"])
    result = frame.seq.joint_analysis(k=5, by="design", **FEW)
    assert result.subgroups.select("design", "verdict").rows() == [(1, "joint"), (6, "no_evidence")]
    assert_frame_equal(result.mantel, frame.seq.mantel(by="design", **FEW))
    assert_frame_equal(result.partitions, result.frame.seq.joint_partitions(5, by="design"))
    assert_frame_equal(result.difference, frame.seq.mantel_difference(by="design"))
    assert_frame_equal(result.everyone.mantel, frame.seq.mantel(**FEW))
    assert "beyond chance" in result.findings[-1]


def test_large_data_are_sampled_and_everyone_gets_a_cluster(monkeypatch):
    monkeypatch.setattr(analysis, "MOST_UNSAMPLED", 100)
    monkeypatch.setattr(analysis, "MAX_PEOPLE", 60)
    frame = ps.datasets.domains(1, n=200)
    result = frame.seq.joint_analysis(["d1", "d2"], k=5, **FEW)
    assert result.sampled and "random sample of the 200 people" in str(result)
    assert_frame_equal(result.mantel, result.frame.seq.mantel(result.domains, sample=60, **FEW))
    assert result.frame.select("group", "cluster").n_unique() == 5
    assert result.dispersion.filter(distance="joint")["weight"].sum() == pytest.approx(200)
    assert not frame.seq.joint_analysis(["d1", "d2"], k=5, sample=None, **FEW).sampled


def test_a_hopeless_analysis_is_refused_with_an_estimate():
    frame = ps.datasets.domains(1, n=77, seed=9).select("^d[12](_start)?$")
    with ps.Config(time_limit=1e-9, disk_limit=0), pytest.raises(ps.SeqError, match="would take"):
        frame.seq.joint_analysis(sample=None)


def test_the_joint_map_explains_what_a_regression_on_its_axes_does():
    weight = np.arange(30) % 4 + 0.5
    frame = naive.random_lives(2, lengths=(9,)).with_columns(w=weight).seq.weighted("w").seq.joint()
    centring = np.sqrt(weight)[:, None] * (np.eye(30) - weight / weight.sum())

    def explained(scaled, scored):
        axes = frame.seq.mds(2, distance=scaled).select("mds_1", "mds_2").to_numpy()
        basis = np.linalg.qr(centring @ axes)[0]
        gower = -centring @ frame.seq.matrix(scored).astype(float) ** 2 @ centring.T / 2
        return np.trace(basis.T @ gower @ basis) / np.trace(gower)

    found = frame.seq.joint_mds(2).filter(dimensions=2)
    names = found["distance"]
    np.testing.assert_allclose(found["pseudo_r2_sq"], [explained("joint", n) for n in names], 1e-5)
    np.testing.assert_allclose(found["ceiling"], [explained(n, n) for n in names], 1e-5)


def test_the_command_samples_leaves_out_and_compares(tmp_path):
    frame = ps.datasets.domains(1, n=80, periods=12).with_columns(sex=pl.col("id") % 2)
    texts = [pl.col(d).cast(pl.List(pl.String)).list.join("-") for d in ("d1", "d2", "d3")]
    frame.select("id", "sex", *texts).write_csv(tmp_path / "lives.csv")
    options = "--text d1 --text d2 --text d3 --names a,b,c --k 3 --permutations 19 --sample 30 "
    options += "--by sex --without c"
    out = tmp_path / "out"
    assert main(["joint", str(tmp_path / "lives.csv"), *options.split(), "--out", str(out)]) == 0
    assert pl.read_csv(out / "cases.csv").columns == ["id", "cluster", "cluster_a_b"]
    assert pl.read_csv(out / "tables" / "mantel_difference.csv").height == 3
    assert "From a random sample." in (out / "report.html").read_text(encoding="utf-8")
