import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_seq as ps
from tests.deviance.frames import counted_and_repeated, recorded

A, B, C = pl.col("far_from_cluster"), pl.col("far_from_medoid"), pl.col("noise")


@pytest.mark.parametrize("thresholds", [(0.9, 1.5), ("p70", "p95")])
def test_each_row_of_a_sweep_is_what_flagging_gives(thresholds):
    frame = recorded()[1].seq.weighted("w")
    sweep = frame.seq.deviance_sweep(thresholds=thresholds, neighbors=[2, 30], quantiles=[0.5, 0.9])
    assert sweep.height == 8
    for row in sweep.iter_rows(named=True):
        flagged = frame.seq.flag_deviant(
            mean_threshold=row["threshold"],
            medoid_threshold=row["threshold"],
            neighbors=row["neighbors"],
            quantile=row["quantile"],
        ).with_columns(dissimilar=A | B)
        for flag in ("far_from_cluster", "far_from_medoid", "dissimilar", "noise", "deviant"):
            assert row[flag] == pytest.approx(flagged.filter(flag)["w"].sum() / frame["w"].mean())
        radius = flagged["neighbor_distance"].quantile(row["quantile"], "linear")
        assert row["radius"] == pytest.approx(radius)


def test_the_summary_counts_each_flag_and_overlap():
    flagged = recorded()[1].seq.flag_deviant(mean_threshold=1.1, quantile=0.5, prefix="p_")
    masks = {
        "n": A | ~A,
        "weight": A | ~A,
        "regular": ~(A | B | C),
        "far_from_cluster": A,
        "far_from_medoid": B,
        "noise": C,
        "deviant": A | B | C,
        "a_only": A & ~B & ~C,
        "b_only": ~A & B & ~C,
        "c_only": ~A & ~B & C,
        "a_and_b": A & B & ~C,
        "a_and_c": A & ~B & C,
        "b_and_c": ~A & B & C,
        "all_three": A & B & C,
    }
    plain = flagged.rename(lambda name: name.removeprefix("p_"))
    naive = plain.group_by("cluster").agg(**{name: mask.sum() for name, mask in masks.items()})
    summary = flagged.lazy().seq.deviance_summary(prefix="p_")
    assert_frame_equal(summary.drop("share"), naive.sort("cluster"), check_dtypes=False)
    assert flagged.clear().seq.deviance_summary(prefix="p_").is_empty()


def test_n_counts_people_and_shares_use_their_weight():
    flagged = recorded()[1].seq.weighted("w").seq.flag_deviant()
    weight = pl.col("w") / flagged["w"].mean()
    naive = flagged.group_by("cluster").agg(
        n=pl.len().cast(pl.Float64),
        weight=weight.sum(),
        share=weight.filter(pl.col("deviant")).sum() / weight.sum(),
    )
    assert_frame_equal(flagged.seq.deviance_summary().select(naive.columns), naive.sort("cluster"))


def test_frequency_weights_equal_repeated_rows():
    counted, repeated = counted_and_repeated(recorded()[1])
    assert_frame_equal(counted.seq.deviance_sweep(), repeated.seq.deviance_sweep())
    summaries = (frame.seq.flag_deviant().seq.deviance_summary() for frame in (counted, repeated))
    assert_frame_equal(*summaries)


def test_bad_settings_and_absent_flags_are_named():
    frame = recorded()[1]
    with pytest.raises(ps.SeqError, match="mixes"):
        frame.seq.deviance_sweep(thresholds=[1.5, "p90"])
    with pytest.raises(ps.SeqError, match="neighbors is empty"):
        frame.seq.deviance_sweep(neighbors=[])
    with pytest.raises(ps.SeqError, match="flag_deviant"):
        frame.seq.deviance_summary()
