from collections import Counter

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_seq as ps
from tests.deviance.frames import counted_and_repeated, on_a_line, planted, recorded
from tests.support import lives

RARE = ["self-employed", "farming", "precarious"]
TYPE = pl.col("career_type")


def test_planted_rare_types_are_peculiar_and_turbulent_lives_are_outliers():
    explained = planted().seq.explain_deviant()

    def share(types, kind):
        return (explained.filter(TYPE.is_in(types))["deviant_kind"] == kind).mean()

    assert all(share([rare], "peculiar") > 0.7 for rare in RARE)
    assert share(["turbulent"], "outlier") > 0.85
    assert share(["full-time", "late start", "inactive", "part-time"], "regular") > 0.9
    assert explained.filter(TYPE == "farming")["excess_state"].unique().to_list() == ["farming"]


def test_each_planted_rare_type_becomes_a_subtype():
    refined = planted().seq.refine(6)
    for rare in RARE:
        subtype = refined.filter(rare == TYPE)["subtype"].mode().item()
        is_rare, inside = refined["career_type"] == rare, refined["subtype"] == subtype
        assert subtype.startswith("D")
        assert (is_rare & inside).sum() / (is_rare | inside).sum() > 0.7


def test_subtypes_are_the_clusters_and_pam_on_the_deviant_cases():
    refined = planted().seq.refine(11)
    again = planted().filter("deviant").seq.pam(11, name="group")
    assert refined.filter("deviant")["subtype"].to_list() == [f"D{g}" for g in again["group"]]
    regular = refined.filter(~pl.col("deviant"))
    assert regular["subtype"].to_list() == [f"R{g}" for g in regular["cluster"]]
    assert refined["subtype"].dtype.categories[-3:].to_list() == ["D9", "D10", "D11"]


def test_subtypes_keep_the_names_of_clusters():
    named = recorded()[1].seq.flag_deviant().seq.name_clusters(["z", "2 A > B", "o'neil"])
    labels = named.filter(pl.col("cluster") != "z").seq.refine(1)["subtype"].dtype.categories
    assert labels.to_list() == ["R2 A > B", "R3 o'neil", "D1"]


def test_too_many_subtypes_are_refused():
    with pytest.raises(ps.SeqError, match="Lower the thresholds"):
        on_a_line([1] * 8, cluster=1).seq.flag_deviant().seq.refine(1)
    with pytest.raises(ps.SeqError, match="at most 1"):
        on_a_line([1] * 8 + [9], cluster=1).seq.flag_deviant().seq.refine(2)


def test_explanations_equal_a_naive_version():
    careers = ps.datasets.careers(150, periods=48).seq.rename({"work": "seq"})
    frame = careers.seq.om(costs=2).seq.pam(3).seq.flag_deviant(neighbors=3, quantile=0.7)
    explained, d = frame.seq.explain_deviant(neighbors=3), frame.seq.matrix()
    medoids = frame.with_row_index().seq.medoids()["index"].to_list()
    varied = frame.filter(~pl.col("deviant"), pl.col("medoid_distance") > 0)
    radius = np.quantile(varied["medoid_distance"], 0.9)
    dense = frame["deviant"].to_numpy() & (np.sort(d)[:, 3] <= radius)
    assert set(explained["deviant_kind"]) == {"regular", "peculiar", "outlier"}
    for i, row in enumerate(explained.iter_rows(named=True)):
        if not row["deviant"]:
            assert (row["deviant_kind"], row["nearest_cluster"]) == ("regular", None)
            assert row["excess_state"] is row["differs_to"] is None
            continue
        assert row["deviant_kind"] == ("peculiar" if (d[i, dense] <= radius).any() else "outlier")
        gap, nearest = min((d[i, m], g) for g, m in enumerate(medoids, 1) if g != row["cluster"])
        assert (row["nearest_distance"], row["nearest_cluster"]) == (gap, nearest)
        medoid = frame["seq"][medoids[row["cluster"] - 1]].to_list()
        more, less = Counter(row["seq"]) - Counter(medoid), Counter(medoid) - Counter(row["seq"])
        assert row["excess_time"] == more[row["excess_state"]] == max(more.values())
        assert row["lacking_time"] == less[row["lacking_state"]] == max(less.values())
        marks = "".join(" x"[a != b] for a, b in zip(row["seq"], medoid, strict=True))
        longest = max(marks.split(), key=len)
        start = marks.index(longest)
        assert (int(row["differs_from"]), int(row["differs_to"])) == (
            start + 1,
            start + len(longest),
        )


def test_a_type_split_among_clusters_is_noise_but_peculiar():
    points = [0, 1] * 30 + [100, 101] * 30 + [50] * 6 + [300]
    frame = on_a_line(points, cluster=[1] * 60 + [2] * 60 + [1, 2] * 3 + [2])
    tail = frame.seq.flag_deviant(quantile=0.9).seq.explain_deviant().tail(7)
    assert tail["noise"].all()
    assert tail["deviant_kind"].to_list() == ["peculiar"] * 6 + ["outlier"]
    assert "excess_state" not in tail.columns


def test_periods_follow_each_rows_own_start_and_missing_states_are_no_state():
    years = pl.Series(["2001"] * 7 + ["2003"], dtype=pl.Enum([str(y) for y in range(2001, 2009)]))
    frame = lives(*["AAAA"] * 7, "A..BA", seq_start=years, cluster=1).seq.om(missing="state")
    last = frame.seq.flag_deviant().seq.explain_deviant().row(-1)
    assert last[-8:] == (None, None, "B", 1, "A", 2, "2004", "2007")


def test_flags_of_other_rows_are_not_explained():
    with pytest.raises(ps.SeqError, match="filter afterwards"):
        planted().filter("deviant").seq.explain_deviant()


def test_frequency_weights_equal_repeated_rows():
    results = [
        frame.lazy().seq.flag_deviant(quantile=0.7).seq.refine(3).seq.explain_deviant().collect()
        for frame in counted_and_repeated(recorded()[1])
    ]
    counted = results[0].filter(pl.col("count") > 0).drop("count", "seq_count")
    assert_frame_equal(counted.sort("key"), results[1].unique("key").sort("key"))


def test_close_neighbours_are_counted_as_people():
    frame = on_a_line([0, 100, 50, 50, 300], cluster=[1, 2, 1, 2, 2], n=[60, 60, 3, 3, 1])
    flagged = frame.seq.weighted("n", kind="frequency").seq.flag_deviant(baseline="all")
    kinds = flagged.seq.explain_deviant()["deviant_kind"].to_list()
    assert kinds == ["regular", "regular", "peculiar", "peculiar", "outlier"]


def test_subtypes_follow_the_weights():
    frame = on_a_line([-50, 0, 1, 5], cluster=1, deviant=[False, True, True, True], w=[1, 9, 9, 1])
    assert frame.seq.refine(2)["subtype"].to_list() == ["R1", "D1", "D1", "D2"]
    assert frame.seq.weighted("w").seq.refine(2)["subtype"].to_list() == ["R1", "D2", "D1", "D1"]


def test_every_step_takes_the_distance_that_its_clusters_were_made_from():
    frame = ps.datasets.careers(120, periods=24, seed=9).seq.om().seq.distance("ham", name="ham")
    frame = frame.seq.pam(3, distance="ham")

    def steps(**named):
        flagged = frame.seq.flag_deviant(**named)
        return [
            flagged.seq.explain_deviant(**named).seq.refine(2, **named),
            flagged.seq.deviance_sweep(**named),
            flagged.seq.stability(resamples=2, **named).clusters,
            frame.seq.representatives(by="cluster", **named),
        ]

    assert all(a.equals(b) for a, b in zip(steps(), steps(distance="ham"), strict=True))
    with pytest.raises(ps.SeqError, match="several distance columns"):
        frame.seq.mds()
