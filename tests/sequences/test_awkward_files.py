"""Files of kinds that have caused wrong results in this field's tools, with R's answers."""

from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest

import polars_seq as ps

CASES = Path(__file__).parents[1] / "cases"
PERIODS = cs.matches(r"^t\d+$")


def case(name):
    return ps.read(CASES / f"{name}.csv")


def spelt(frame):
    rows = frame["seq"].to_list()
    return [row and " ".join(state or "." for state in row) for row in rows]


def pairs(frame, **options):
    matrix = frame.seq.om(**{"costs": 2, **options}).drop_nulls("seq").seq.matrix()
    return matrix[np.triu_indices(len(matrix), 1)].tolist()


def periods(frame):
    return frame.schema["seq_start"].categories.to_list()


def test_long_rows_unsorted_and_with_holes():
    long = case("long_unsorted_holes/long")
    frame = long.seq.from_long("state", id="id", time="time", every=1, trailing="drop")
    assert periods(frame) == ["8", "9", "10", "11", "12"]
    assert spelt(frame) == ["S S W . W", "S W . . W", "S S"]
    assert pairs(frame, missing="state") == [2, 3, 5]
    with pytest.warns(ps.SeqWarning, match="Nobody has a row at time 11"):
        assert long.seq.from_long("state", trailing="drop").equals(frame)


def test_dated_spells_take_the_state_with_most_days():
    frame = case("spells_dates/spells").seq.from_spells("state", every="1mo")
    assert periods(frame) == ["2023-12", "2024-01", "2024-02", "2024-03", "2024-04"]
    assert spelt(frame) == [
        "school school idle work work",
        "work work sick work work",
        ". . work work work",
    ]


def test_dated_spells_by_the_first_day_count_what_is_lost():
    with pytest.warns(ps.SeqWarning, match=r"1 spell too short.*'p2' \('sick'"):
        frame = case("spells_dates/spells").seq.from_spells("state", every="1mo", rule="first")
    assert spelt(frame)[1:] == ["work work work work work", ". . work work work"]


def test_dated_spells_need_a_step():
    with pytest.raises(ps.SeqError, match="every='1mo'"):
        case("spells_dates/spells").seq.from_spells("state")


def test_spells_with_gaps_and_shared_ends():
    spells = case("spells_gaps_and_ends/spells")
    with pytest.raises(ps.SeqError, match="overlap for id 'p2' from 3"):
        spells.seq.from_spells("state")
    assert spelt(spells.seq.from_spells("state", overlap="last_row")) == [
        "school school . . work work",
        "school school work work work work",
        ". . work work work work",
    ]
    with pytest.warns(ps.SeqWarning, match="1 spell of no length dropped: id 'p2' \\('sick'"):
        frame = spells.seq.from_spells("state", closed="left")
    assert spelt(frame) == [
        "school . . . work",
        "school school work work work",
        ". . work work work",
    ]


def test_reversed_open_and_zero_based_spells():
    with pytest.raises(ps.SeqError, match=r"id 'p1' .* from 6 to 3"):
        case("spells_gaps_and_ends/reversed").seq.from_spells("state")
    unfinished = case("spells_gaps_and_ends/open_end")
    with pytest.raises(ps.SeqError, match="no end: id 'p1'"):
        unfinished.seq.from_spells("state")
    extended = unfinished.seq.from_spells("state", open_end="extend")
    assert spelt(extended)[0] == "school school work work work work"
    frame = case("spells_gaps_and_ends/starts_at_zero").seq.from_spells("state")
    assert (periods(frame), spelt(frame)) == (list("0123"), ["school school work work"])


@pytest.mark.parametrize("seed", range(3))
def test_overlapping_spells_in_any_row_order(seed):
    spells = case("spells_overlap/spells").sample(fraction=1, shuffle=True, seed=seed)
    with pytest.raises(ps.SeqError, match="'p1' from 3, id 'p2' from 3, id 'p3' from 3\\."):
        spells.seq.from_spells("state")
    later = spells.seq.from_spells("state", overlap="later_start")
    nested, working = "work work sick sick work work", "work work work work work work"
    assert spelt(later) == ["school school work work work work", nested, nested, working]
    assert pairs(later) == [4, 4, 4, 0, 4, 4]
    earlier = spells.seq.from_spells("state", overlap="earlier_start")
    assert spelt(earlier) == ["school school school school work work", *[working] * 3]


def test_period_columns_sorted_as_text():
    wide = case("wide_column_order/sorted_as_text")
    frame = wide.seq.from_wide(cs.starts_with("t"))
    assert [row.replace(" ", "") for row in spelt(frame)] == [
        "SSSSSSSSSWW",
        "SSSSSSSWWWW",
        "WWWWSSSSSSS",
    ]
    assert pairs(frame) == [4, 8, 8]
    as_listed = wide.seq.from_wide(wide.columns[1:])
    assert pairs(as_listed) == [4, 6, 6]
    for each in (frame, as_listed):
        assert spelt(each.seq.to_long().seq.from_long("state")) == spelt(each)


def test_states_with_awkward_names():
    with pytest.warns(ps.SeqWarning, match=r"'NA'.*kept as a state"):
        frame = case("states_awkward_names/wide").seq.from_wide(PERIODS)
    states = {"*", "%", "NA", "job", "part", "part-time", "time-job"}
    assert set(frame.schema["seq"].inner.categories) == states
    assert pairs(frame, missing="state") == [4, 4, 4, 4, 4, 4, 4, 2, 4, 4]
    with pytest.raises(ps.SeqError, match="'part-time', 'time-job'"):
        frame.seq.to_text(missing="?")
    assert frame.seq.to_text(missing="?", form="spells")["seq_text"].n_unique() == 5


@pytest.mark.parametrize(
    ("trailing", "missing", "expected"),
    [
        ("drop", "state", [2, 2, 4, 4, 2, 6]),
        ("keep", "state", [2, 4, 4, 4, 2, 4]),
        ("keep", "drop", [1, 2, 2, 3, 1, 4]),
    ],
)
def test_missing_values_and_empty_rows(trailing, missing, expected):
    frame = case("missing_and_empty/wide").seq.from_wide(PERIODS, trailing=trailing)
    assert frame["seq"].is_null().to_list() == [False] * 4 + [True] * 2
    with pytest.warns(ps.SeqWarning, match="2"):
        assert pairs(frame, missing=missing) == expected


def test_missing_values_need_a_policy():
    frame = case("missing_and_empty/wide").head(4).seq.from_wide(PERIODS)
    with pytest.raises(ps.SeqError, match=r"5 missing cells.*'state'.*'drop'"):
        frame.seq.om()
    trimmed = frame.seq.window(trailing="drop")
    assert pairs(trimmed, missing="state", norm="maxlength")[-1] == 1.5


@pytest.mark.parametrize("file", ["integers", "rounding", "lower_blank"])
def test_costs_in_several_shapes(file):
    frame = case("costs_shape/wide").seq.from_wide(PERIODS)
    assert pairs(frame, costs=case(f"costs_shape/{file}")) == pytest.approx([2, 4, 2], abs=1e-12)


@pytest.mark.parametrize(
    ("file", "message"), [("lower_zero", "triangular"), ("asymmetric", "'A' to 'B' .*1 .* 1.5")]
)
def test_costs_that_cannot_be_meant(file, message):
    frame = case("costs_shape/wide").seq.from_wide(PERIODS)
    with pytest.raises(ps.SeqError, match=message):
        frame.seq.om(costs=case(f"costs_shape/{file}"))


def test_costs_that_break_the_triangle_inequality():
    frame = case("costs_triangle/wide").seq.from_wide(PERIODS, trailing="drop")
    costs, indels = case("costs_triangle/costs"), case("costs_triangle/indels")
    with pytest.warns(ps.SeqWarning, match="X > Y > Z costs 1.5"):
        assert pairs(frame.head(3), costs=costs, indel=3) == [1, 8, 2]
    with pytest.warns(ps.SeqWarning, match="triangle"):
        assert pairs(frame, costs=costs, indel=indels) == [1, 8, 1, 0.5, 2, 4.5, 0.5, 8, 5, 1.5]


@pytest.mark.parametrize(
    ("norm", "expected"),
    [
        (None, [8, 6, 11, 10, 9, 5]),
        ("maxlength", [0.6666667, 0.5, 0.9166667, 0.8333333, 0.75, 0.8333333]),
        ("gmean", [1, 0.7642977, 1, 1, 0.8333333, 1]),
        ("maxdist", [1, 0.6, 1, 1, 0.8181818, 1]),
        ("yujianbo", [0.5, 0.5, 0.8461538, 0.7142857, 0.75, 0.7142857]),
    ],
)
def test_normalising_when_indel_is_not_one(norm, expected):
    frame = case("normalise_large_indel/wide").seq.from_wide(PERIODS, trailing="drop")
    assert pairs(frame, indel=3, norm=norm) == pytest.approx(expected, rel=1e-6)


def test_hamming_needs_equal_lengths():
    frame = case("normalise_large_indel/wide").seq.from_wide(PERIODS, trailing="drop")
    with pytest.raises(ps.SeqError, match="length"):
        frame.seq.distance("ham")


def test_domains_are_matched_by_id():
    work, family, strangers = (
        case(f"domains_ids/{file}").seq.from_wide(PERIODS, name=file.split("_")[0])
        for file in ("work", "family", "family_other_ids")
    )
    both = work.seq.join_domains(family)
    assert pairs(both.select(seq="work")) == [2, 4, 2, 2, 4, 6]
    assert pairs(both.select(seq="family")) == [4, 6, 2, 2, 2, 4]
    with pytest.raises(ps.SeqError, match=r"Only in 'work': 'p4'.*Only in 'family': 'p9'"):
        work.seq.join_domains(strangers)
    assert work.seq.join_domains(strangers, how="inner")["id"].to_list() == ["p1", "p2", "p3"]
    assert isinstance(work.lazy().seq.join_domains(family), pl.LazyFrame)


def test_domains_joined_by_id_give_the_joint_distances_and_correlation():
    work, family = (
        case(f"domains_ids/{name}").seq.from_wide(PERIODS, name=name) for name in ("work", "family")
    )
    both = work.seq.join_domains(family).seq.om("work", costs=2).seq.om("family", costs=2)
    joint = both.seq.joint(["work_om", "family_om"]).seq.matrix("joint")
    assert joint[np.triu_indices(4, 1)].tolist() == [6, 10, 4, 4, 6, 10]
    assert both.seq.mantel()["r"].item() == pytest.approx(0.4)
    assert both.seq.mantel(method="spearman")["r"].item() == pytest.approx(0.4333333)


def test_new_cases_with_a_smaller_alphabet():
    medoids, new, unseen = (
        case(f"assign_new_cases/{file}").seq.from_wide(PERIODS)
        for file in ("medoids", "new", "new_unseen_state")
    )
    fitted = medoids.seq.om(costs=2).with_columns(cluster="id")
    assert new.seq.assign(fitted)["cluster"].to_list() == ["m2", "m3"]
    with pytest.raises(ps.SeqError, match="army"):
        unseen.seq.assign(fitted)


def cost_of(frame):
    return {(a, b): cost for a, b, cost in frame.seq.costs().rows()}


def test_a_subgroup_keeps_the_state_that_it_lacks():
    group = case("panels_absent_state/wide").seq.from_wide(PERIODS).filter(group=2)
    assert group.schema["seq"].inner.categories.to_list() == ["edu", "job", "out"]
    costs = cost_of(group)
    found = [costs["edu", "job"], costs["edu", "out"], costs["job", "out"]]
    assert found == pytest.approx([4 / 3, 2, 2])


def test_ward_ties_and_variants():
    def split(frame, **options):
        groups = frame.seq.ward(2, **options).group_by("cluster").agg(pl.col("id").sort())
        return sorted(groups["id"].to_list())

    tied = case("ward_ties/wide").seq.from_wide(PERIODS)
    runs = [tied.seq.om(costs=2), tied.reverse().seq.om(costs=2), tied.seq.om(costs=6, indel=3)]
    assert split(runs[0]) == split(runs[1]) == split(runs[2])
    frame = case("ward_ties/variants").seq.from_wide(PERIODS).seq.om(costs=2)
    assert split(frame, squared=False) == [["p1", "p2", "p3"], ["p4", "p5"]]
    assert split(frame) == [["p1", "p2", "p3", "p4"], ["p5"]]


def test_zero_and_invalid_weights():
    frame = case("weights_zero/wide").seq.from_wide(PERIODS).seq.weighted("w")
    assert pairs(frame)[:4] == [4, 8, 2, 8]
    costs = cost_of(frame)
    assert [costs["A", "B"], costs["A", "C"]] == pytest.approx([1.888889, 2])
    measured = frame.seq.om(costs=2)
    assert measured.with_columns(cluster=1).seq.medoids()["id"].item() in ("p3", "p4")
    assert measured.seq.pam(2)["cluster"].null_count() == 0
    with pytest.raises(ps.SeqError, match=r"'p2'.*'p3'"):
        case("weights_zero/bad_weights").seq.weighted("w")
