import functools
import itertools
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import polars_seq as ps
from tests.comparisons.cases import of_analysis
from tests.support import FIXTURES, case_frame, lives, square_costs


def families(cells, **columns):
    """A frame from an array of roles by rows by periods."""
    roles = [
        lives(*map("".join, each), name=name) for name, each in zip("pqr", cells, strict=False)
    ]
    return pl.concat(roles, how="horizontal").with_columns(**columns)


@of_analysis("dyads")
def test_dyads_match_r(case):
    second = case_frame(case | {"data": case["settings"]["second"]})
    frame = case_frame(case).with_columns(second=second["seq"])
    found = frame.seq.linked_lives(["seq", "second"])
    expected = case["expected"]
    assert found["linked_distance"].to_list() == expected["observed"]
    # R draws 1,000 of the pairings, so it is within its sampling error of them all.
    random = np.array(case["settings"]["random_distances"])
    assert_allclose(found["linked_u"], expected["U"], atol=3 * random.std() / np.sqrt(1000))
    assert_allclose(found["linked_v"], expected["V"], atol=3 * 0.5 / np.sqrt(1000))


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.integers(2, 3))
def test_polyads_match_every_combination_within_their_group(seed, n_roles):
    rng = np.random.default_rng(seed)
    cells = rng.choice(list("ABC"), (n_roles, 10, 5))
    weight = rng.integers(1, 5, 10)
    cohort = np.arange(10) % 2
    frame = families(cells, seq_weight=weight, cohort=cohort)
    found = frame.seq.linked_lives(list("pqr"[:n_roles]), by="cohort", threshold=0.5)

    def distance(rows):
        members = [role[row] for role, row in zip(cells, rows, strict=True)]
        return np.mean([(a != b).sum() for a, b in itertools.combinations(members, 2)])

    for row in (0, 1):
        polyads = list(itertools.product(np.flatnonzero(cohort == row), repeat=n_roles))
        random = np.array([distance(each) for each in polyads])
        shares = weight[polyads].prod(axis=1)
        own = distance([row] * n_roles)
        expected = (
            own,
            np.average(random - own, weights=shares),
            np.average(random > own, weights=shares),
        )
        ours = found["linked_distance", "linked_u", "linked_v"].row(row)
        assert_allclose(ours, expected, atol=1e-9 if n_roles == 2 else 0.03)
    assert found["linked"].equals(found["linked_v"] > 0.5 + 1e-9)


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_the_test_matches_a_naive_enumeration(seed):
    cells = np.random.default_rng(seed).choice(list("AB"), (2, 5, 8))
    distances = (cells[0][:, None] != cells[1]).sum(axis=2)
    means = np.array([distances[range(5), o].mean() for o in itertools.permutations(range(5))])
    found = families(cells).seq.linked_lives_test(["p", "q"])
    expected = means[0], means.mean(), np.mean(means <= means[0])
    assert_allclose(found["mean_distance", "expected", "p_value"].row(0), expected)


def test_a_shared_cohort_is_no_link_within_cohorts():
    rng = np.random.default_rng(1)
    cohort = np.arange(120) % 2
    cells = np.where(rng.random((3, 120, 8)) < 0.25 + 0.5 * cohort[:, None], "A", "B")
    cells[2] = cells[0]
    frame = families(cells, cohort=cohort)
    assert frame.seq.linked_lives_test(["p", "q"], permutations=99)["p_value"].item() == 0.01
    within = frame.seq.linked_lives_test(["p", "q", "r"], by="cohort", permutations=99)
    linked = within.filter(pl.col("p_value") <= 0.01)
    assert linked["cohort", "first", "second"].rows() == [(0, "p", "r"), (1, "p", "r")]


def test_roles_are_measured_as_people_would_be():
    careers = ps.datasets.careers(600, periods=12).select("work")
    pairs = careers.head(300).with_columns(other=careers["work"].tail(300))
    found = pairs.seq.linked_lives(["work", "other"], measure="om", indel=0.8)
    square = careers.seq.om(indel=0.8).seq.matrix()[:300, 300:].astype(float)
    assert_allclose(found["linked_distance"], square.diagonal())
    assert_allclose(found["linked_u"], square.mean() - square.diagonal())


def test_states_are_matched_by_name_and_a_lone_member_gets_nulls():
    frame = lives("AB", "BB", "AA", name="p").hstack(
        lives("AB", "BC", None, name="q", states="CBA")
    )
    found = frame.seq.linked_lives(["p", "q"])
    assert found["linked_distance", "linked_v"].rows() == [(0, 0.75), (1, 0.25), (None, None)]
    (curves,) = map(pl.DataFrame, found.seq.plot.linked_lives().to_dict()["datasets"].values())
    assert curves["share"].to_list() == [0.5, 1, 0.25, 0.75]


def test_roles_in_other_periods_are_aligned_only_on_request():
    axis = pl.Enum(["1960", "1961", "1990", "1991"])
    frame = families(np.array([[["A", "B"]], [["A", "A"]]]))
    frame = frame.with_columns(p_start=pl.lit("1960", axis), q_start=pl.lit("1990", axis))
    with pytest.raises(ps.SeqError, match="align='position'"):
        frame.seq.linked_lives(["p", "q"])
    assert frame.seq.linked_lives(["p", "q"], align="position")["linked_distance"].item() == 1


@pytest.mark.filterwarnings("ignore:The costs break the triangle inequality")
def test_alignments_cost_what_traminers_do():
    r = json.loads((FIXTURES / "alignment.json").read_text(encoding="utf-8"))
    frame = lives(*r["sequences"], id=range(12))
    frame = frame.seq.om(costs=square_costs(r["costs"], "ABC"), indel=r["indel"][0])
    assert_allclose([frame.seq.alignment([i, i + 6])["total"][-1] for i in range(6)], r["cost"])


@pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")
@settings(max_examples=25)
@given(st.text("ABC", max_size=7), st.text("ABC", min_size=1, max_size=7), st.integers(0, 10**6))
def test_an_alignment_spells_both_sequences_at_the_least_cost(first, second, seed):
    rng = np.random.default_rng(seed)
    costs = np.triu(rng.integers(1, 9, (3, 3)) / 3, 1)
    costs += costs.T
    indel = dict(zip("ABC", rng.integers(1, 5, 3) / 3, strict=True))

    def cost(a, b):
        return costs["ABC".index(a), "ABC".index(b)] if a and b else indel[a or b]

    @functools.cache
    def least(a, b):
        moves = [(i, j) for i, j in [(1, 1), (1, 0), (0, 1)] if i <= len(a) and j <= len(b)]
        return min((cost(a[:i], b[:j]) + least(a[i:], b[j:]) for i, j in moves), default=0)

    frame = lives(first, second, states="ABC", id=["x", "y"])
    frame = frame.seq.om(costs=square_costs(costs, "ABC"), indel=indel, norm="maxlength")
    steps = frame.seq.alignment(["x", "y"])
    assert "".join(steps["first_state"].drop_nulls()) == first
    assert "".join(steps["second_state"].drop_nulls()) == second
    assert_allclose(
        steps["cost"], [cost(*each) for each in steps["first_state", "second_state"].rows()]
    )
    assert_allclose(steps["total"][-1], least(first, second))


def test_an_alignment_keeps_the_periods_of_gaps_and_late_starts():
    start = pl.Series(["a", "b"], dtype=pl.Enum(list("abcd")))
    frame = lives("A.BB", "BBA", id=[1, 2], seq_start=start)
    dropped = frame.seq.om(costs=2, missing="drop").seq.alignment([1, 2])
    assert dropped["operation", "first_period", "second_period"].rows() == [
        ("delete", "a", None),
        ("match", "c", "b"),
        ("match", "d", "c"),
        ("insert", None, "d"),
    ]
    kept = frame.seq.om(costs=2, missing="state").seq.alignment([1, 2])
    cells, edits = map(pl.DataFrame, kept.seq.plot.alignment().to_dict()["datasets"].values())
    assert cells.filter(row=0)["state"].to_list() == ["A", "missing", "B", "B"]
    assert edits["cost"].sum() == kept["total"][-1] == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda frame: frame.seq.linked_lives("p"), "two or more roles"),
        (lambda frame: frame.seq.linked_lives(["p", "q"], indel=1), "does not take"),
        (lambda frame: frame.seq.linked_lives(["p", "q"], by="p"), "is a role"),
        (lambda frame: frame.seq.linked_lives(["p", "other"]), "no state in common"),
        (lambda frame: frame.seq.linked_lives(["p", "q"], draws=10**9), "past the limit"),
        (lambda frame: frame.seq.plot.linked_lives(), r"linked_lives\(\)"),
        (lambda frame: frame.seq.om("p").seq.alignment(1), "two people"),
        (lambda frame: frame.seq.om("p").seq.alignment([1, "2"]), "'2' in 0 rows"),
        (lambda frame: frame.drop("id").seq.om("p").seq.alignment([0, 1]), "with_row_index"),
        (lambda frame: frame.seq.distance("ham", sequence="p").seq.alignment([1, 2]), "lcs"),
        (
            lambda frame: (
                frame.seq.om(["p", "q"]).seq.joint().seq.alignment([1, 2], distance="joint")
            ),
            "one domain",
        ),
    ],
)
def test_bad_input_is_explained(call, message):
    frame = families(
        np.array([[["A", "B"], ["B", "B"]], [["A", "A"], ["B", "A"]]]), id=pl.Series([1, 2])
    )
    with pytest.raises(ps.SeqError, match=message):
        call(frame.hstack(lives("XY", "YY", name="other")))
