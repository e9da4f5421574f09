"""Automatic names, and assigning new cases: to joint typologies, and only in the same periods."""

import numpy as np
import polars as pl
import pytest

import polars_seq as ps
from tests.domains import naive
from tests.support import lives


def names(frame):
    named = frame.seq.name_clusters()
    assert named.seq.name_clusters()["cluster"].equals(named["cluster"])
    return named["cluster"].dtype.categories.to_list()


def test_joint_clusters_are_named_from_all_their_domains():
    frame = lives("SSWW", "UUUU", name="work", cluster=[1, 2]).hstack(
        lives("xxxx", "xxyy", name="home")
    )
    frame = frame.seq.om(["work", "home"]).seq.joint().drop("work_om", "home_om")
    assert names(frame) == ["1 work: S > W; home: x", "2 work: U; home: x > y"]
    assert frame.seq.name_clusters(sequence="home")["cluster"].to_list() == ["1 x", "2 x > y"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["SWWW", "SSSW", "UUUU"], ["1 S > W (25% S)", "2 S > W (75% S)", "3 U"]),
        (["SSWW", "SWSW", "UUUU"], ["1 S > W (2.0 spells)", "2 S > W (4.0 spells)", "3 U"]),
        (["UWWWUUUU", "SSSS", "WWWW"], ["1 W > U", "2 S", "3 W"]),
        (
            ["0011", "0101", "4444"],
            ["1 states 0 > 1 (2.0 spells)", "2 states 0 > 1 (4.0 spells)", "3 state 4"],
        ),
        (["SSWW", "SSWW", "UUUU"], ["1 S > W (kind 1)", "2 S > W (kind 2)", "3 U"]),
    ],
)
def test_names_differ_beyond_their_numbers(rows, expected):
    assert names(lives(*rows, cluster=[1, 2, 3]).seq.om()) == expected


@pytest.mark.parametrize(
    "options",
    [
        {"domain_weights": [1, 2.5]},
        {"norm": "maxdist", "link": "mean"},
        {"how": "states"},
        {"how": "states", "norm": "maxlength"},
        {"how": "distances", "domain_weights": [1, 3], "link": "mean"},
    ],
)
def test_new_cases_get_their_joint_distance_to_the_nearest_medoid(options):
    everyone = naive.random_lives(0, n=40, n_states=(3, 2), lengths=(5, 7)).with_row_index("id")
    everyone = everyone.seq.joint(**options)
    fitted = everyone.head(25).seq.pam(3, distance="joint")
    to_medoids = everyone.seq.matrix("joint")[25:, fitted.seq.medoids()["id"]]
    new = everyone.tail(15).select("d1", "d1_start", "d0", "d0_start")
    found = new.seq.assign(fitted)
    np.testing.assert_allclose(found["cluster_distance"], to_medoids.min(axis=1), rtol=1e-6)
    np.testing.assert_allclose(
        to_medoids[range(15), found["cluster"] - 1], to_medoids.min(axis=1), 1e-6
    )
    renamed = new.seq.rename({"d0": "x", "d1": "y"})
    assert renamed.seq.assign(fitted, sequence=["x", "y"])["cluster"].equals(found["cluster"])
    with pytest.raises(ps.SeqError, match="sequence="):
        renamed.seq.assign(fitted)
    lacking = new.with_columns(pl.when(pl.int_range(15) > 0).then("d0"))
    assert lacking.seq.assign(fitted)["cluster"].to_list() == [None, *found["cluster"][1:]]


def test_a_combination_without_costs_is_named():
    fitted = lives("AA", "BB", name="a").hstack(lives("xx", "yy", name="b")).seq.om(["a", "b"])
    fitted = fitted.seq.joint(how="states").seq.pam(2, distance="joint")
    with pytest.raises(ps.SeqError, match=r"'A\+y'"):
        lives("AA", name="a").hstack(lives("xy", name="b")).seq.assign(fitted)


def over(periods):
    cells = {period: ["job", "home"] for period in periods}
    return pl.DataFrame(cells).seq.from_wide(list(cells))


@pytest.mark.parametrize(
    ("periods", "cause", "align"),
    [
        ([f"w{t}" for t in range(1, 27)], "longer.*26 periods, against 6", "none"),
        ([f"2020-03-{d:02}" for d in range(1, 7)], "other periods.*'2020-03-01'", "position"),
        ([f"m{t}" for t in range(3, 9)], "other periods.*'3' to '8'.*'1' to '6'", "position"),
        ([f"m{t}" for t in range(1, 5)], "shorter.*4 periods, against 6", "none"),
    ],
)
def test_other_periods_are_refused_unless_allowed(periods, cause, align):
    fitted = over([f"m{t}" for t in range(1, 7)]).seq.om().seq.pam(2)
    with pytest.raises(ps.SeqError, match=cause):
        over(periods).seq.assign(fitted)
    assert over(periods).seq.assign(fitted, align=align)["cluster"].equals(fitted["cluster"])
