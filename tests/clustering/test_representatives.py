import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_seq as ps
from tests.deviance.frames import counted_and_repeated, on_a_line, recorded
from tests.support import case_with_om, lives, reference_cases


def analysis(name):
    return reference_cases("descriptives", lambda case: case["settings"]["analysis"] == name)


@analysis("representatives")
def test_representatives_equal_r(case):
    frame, settings, expected = case_with_om(case), case["settings"], case["expected"]
    chosen = frame.seq.representatives(
        settings["criterion"],
        k=settings.get("nrep"),
        coverage=settings.get("coverage", 0.25),
        radius=settings["pradius"],
    )
    assert chosen["seq"].to_list() == frame["seq"][expected["rows"]].to_list()
    names = {
        "na": "weight",
        "nb": "weight_covered",
        "SD": "total_distance",
        "MD": "mean_distance",
        "DC": "center_distance",
        "quality": "quality",
    }
    if not np.allclose(chosen["weight"], expected["na"]):
        # R lets rounding decide where a few cases go that are equally far from two of them.
        gaps = frame.seq.matrix()[expected["rows"]]
        nearest, weight = gaps == gaps.min(axis=0), frame.get_column("seq_count", default=1)
        weight = np.broadcast_to(weight, frame.height)
        least, most = (nearest & (nearest.sum(axis=0) == 1)) @ weight, nearest @ weight
        assert np.all((least <= np.add(expected["na"], 1e-9)) & (expected["na"] <= most + 1e-9))
        assert abs(chosen["weight"].to_numpy() - expected["na"]).sum() < 0.01 * weight.sum()
        for theirs in ("na", "nb", "SD", "DC"):
            assert chosen[names[theirs]].sum() == pytest.approx(sum(expected[theirs]), rel=1e-5)
        assert chosen["quality"][0] == pytest.approx(expected["quality"], rel=1e-5)
        return
    for theirs, ours in names.items():
        np.testing.assert_allclose(chosen[ours], expected[theirs], rtol=1e-5)
    np.testing.assert_allclose(100 * chosen["gain"], expected["Q"], rtol=1e-5)


@analysis("relative_frequency")
def test_relative_frequency_equals_r(case):
    settings, expected = case["settings"], case["expected"]
    frame = case_with_om(case).with_columns(key=pl.Series(settings["sort_key"]))
    options = {"k": settings["k"], "whole_rows": settings["grouping"] == "first"}
    parts = frame.seq.relative_frequency(sort="key", **options)
    np.testing.assert_allclose(parts["total_distance"], expected["within"], rtol=1e-5)
    np.testing.assert_allclose(parts["pseudo_r2"], expected["R2_consistent"], rtol=1e-5)
    np.testing.assert_allclose(parts["pseudo_f"], expected["F"], rtol=1e-5)
    assert_frame_equal(frame.seq.relative_frequency(**options), parts)


def test_both_equal_r_on_invented_data():
    record, frame = recorded()
    expected, frame = record["representatives"], frame.with_row_index("id")
    chosen = frame.seq.weighted("w", kind="frequency").seq.representatives(coverage=0.6, radius=0.2)
    assert chosen["seq"].to_list() == frame["seq"][expected["rows"]].to_list()
    np.testing.assert_allclose(chosen["weight_covered"], expected["nb"])
    np.testing.assert_allclose(chosen["quality"], expected["quality"], rtol=1e-5)
    fit = frame.seq.relative_frequency(4, sort="key").select("pseudo_r2", "pseudo_f").row(0)
    assert fit == pytest.approx(tuple(record["relative_frequency"].values()), rel=1e-5)


def test_a_case_exactly_at_the_radius_is_neither_covered_nor_kept():
    chosen = on_a_line(np.array([0, 0, 0, 3, 3, 10]) * 0.7).seq.representatives(k=3, radius=0.3)
    assert chosen.select("n", "n_covered").rows() == [(5, 3), (1, 1)]


def test_parts_have_the_quartiles_of_their_distances():
    parts = on_a_line([0, 1, 3, 6, 10, 50, 50, 50, 50, 51]).seq.relative_frequency(2, sort="x")
    spread = parts.select("minimum", "q1", "median", "q3", "maximum")
    assert spread.rows() == [(0, 2, 3, 3, 7), (0, 0, 0, 0, 1)]


def test_groups_are_summarised_one_by_one():
    frame = recorded()[1].seq.weighted("w", kind="frequency")
    alone = frame.filter(cluster=2).seq.relative_frequency(3)
    assert_frame_equal(
        frame.seq.relative_frequency(3, by="cluster").filter(cluster=2)[:, 1:], alone
    )
    chosen = frame.seq.representatives("dist", by="cluster", k=1)
    assert chosen["seq"].to_list() == frame.seq.medoids()["seq"].to_list()


@pytest.mark.parametrize("criterion", ["density", "freq", "dist"])
def test_frequency_weights_equal_repeated_shuffled_rows(criterion):
    frames = counted_and_repeated(recorded()[1])
    options = {"by": "cluster", "coverage": 0.9}
    assert_frame_equal(
        *(frame.lazy().seq.representatives(criterion, **options) for frame in frames)
    )
    whole_rows = criterion == "freq"
    assert_frame_equal(
        *(frame.seq.relative_frequency(7, whole_rows=whole_rows) for frame in frames)
    )


def test_identical_rows_have_one_representative_and_no_fit():
    frame = lives("AB", "AB").seq.om()
    assert frame.seq.representatives().select("coverage", "quality").rows() == [(1, None)]
    assert frame.seq.relative_frequency().select("n", "pseudo_r2").rows() == [(2, None)]
    with pytest.raises(ps.SeqError, match="2 people"):
        frame.seq.relative_frequency(3)
