import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_seq as ps
from benchmarks.calibration import generators
from polars_seq.validation.expected_deviance import _ClusterChains
from tests.deviance.frames import on_a_line

FLAGS = ["far_from_cluster", "far_from_medoid", "noise", "deviant"]


def types(n_turbulent=0, seed=0):
    generator = np.random.default_rng(seed)
    codes, _ = generators.types(generator, 300, 3)
    codes[:n_turbulent] = generators.independent(generator, n_turbulent)
    return generators.frame_of(work=codes).seq.om().seq.pam(3)


def by_flag(table):
    return {row["flag"]: row for row in table.iter_rows(named=True)}


def test_the_observed_shares_are_those_of_the_flags():
    frame = types().seq.weighted("id")
    settings = {"mean_threshold": 1.2, "neighbors": 3, "baseline": "cluster"}
    flagged = frame.seq.flag_deviant(**settings)
    table = by_flag(frame.seq.expected_deviance(replicates=2, **settings))
    for flag in FLAGS:
        assert table[flag]["n"] == flagged[flag].sum()
        assert table[flag]["share"] == pytest.approx(np.average(flagged[flag], weights=frame["id"]))


def test_the_expected_share_is_that_of_new_samples_from_the_same_types():
    fresh = np.mean([types(seed=seed).seq.flag_deviant()["deviant"].mean() for seed in range(10)])
    table = by_flag(types().seq.expected_deviance(replicates=19))
    assert table["deviant"]["expected"] == pytest.approx(fresh, abs=0.05)
    assert table["far_out"]["p_value"] > 0.05


def test_clusters_cut_from_one_type_expect_what_they_flag():
    codes = generators.spells(np.random.default_rng(0), 400, [0, 1, 2], sd=4)
    table = by_flag(
        generators.frame_of(work=codes).seq.om().seq.pam(4).seq.expected_deviance(replicates=19)
    )
    assert table["deviant"]["expected"] == pytest.approx(table["deviant"]["share"], abs=0.035)


def test_planted_cases_are_far_out_and_stay_out_of_the_simulation():
    far_out = by_flag(types(15).seq.expected_deviance(replicates=39))["far_out"]
    assert far_out["n"] == 15
    assert far_out["expected"] < 0.005
    assert far_out["p_value"] == 1 / 40


def test_a_chain_keeps_each_clusters_weighted_shares_and_lengths():
    codes = np.tile([[0, 0, 1], [0, 1, 9], [2, 2, 2]], (2000, 1))
    lengths = np.tile([3, 2, 3], 2000)
    cluster = np.tile([0, 0, 1], 2000)
    chains = _ClusterChains([(codes, lengths)], cluster, np.tile([3.0, 1, 1], 2000), [1, 2])
    ((drawn, drawn_lengths),) = chains.draw(np.random.default_rng(0))
    assert (drawn[cluster == 1] == 2).all()
    assert drawn[1, :2].tolist() == [0, 1]
    assert (drawn[cluster == 0, 1] == 1).mean() == pytest.approx(0.25, abs=0.03)
    assert ((drawn[:, 1] == 1) == (drawn_lengths == 2)).all()


def test_a_joint_distance_with_gaps_and_a_sample():
    lives = ps.datasets.domains(1, n=120, periods=12)
    with_gap = pl.col("d1").list.eval(pl.when(pl.int_range(pl.len()) != 3).then(pl.element()))
    lives = lives.with_columns(pl.when(pl.col("id") < 30).then(with_gap).otherwise("d1"))
    joint = lives.seq.om(["d1", "d2"], missing="state").seq.joint().seq.pam(2, distance="joint")
    table = joint.seq.expected_deviance(replicates=3, sample=80)
    assert table.select("n_tested", "sampled").row(0) == (80, True)
    with ps.Config(threads=1):
        assert_frame_equal(table, joint.reverse().seq.expected_deviance(replicates=3, sample=80))


def test_a_given_matrix_is_refused():
    with pytest.raises(ps.SeqError, match="with_matrix"):
        on_a_line(range(9), cluster=1).seq.expected_deviance()


def test_it_stops_early_only_without_an_excess():
    tables = (types(n).seq.expected_deviance(replicates=39, stop_early=True) for n in (0, 15))
    assert [table["replicates"][0] < 39 for table in tables] == [True, False]
