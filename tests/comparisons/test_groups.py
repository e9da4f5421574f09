import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy.stats import chi2, chi2_contingency, norm

import polars_seq as ps
from polars_seq.comparisons import groups
from tests.comparisons.cases import of_analysis
from tests.support import case_frame, lives


@of_analysis("compare")
def test_the_likelihood_ratio_matches_r(case):
    given, expected = case["settings"], case["expected"]
    frame = case_frame(case, kind="sampling").seq.distance("lcs")
    if given["weighted"] == "by.group":
        weight = pl.col("seq_weight")
        frame = frame.with_columns(weight / weight.mean().over(given["group"]))
    squared = "center" if given["squared"] == "LRTonly" else given["squared"]
    found = frame.seq.compare_groups(given["group"], squared=squared, permutations=0)
    assert_allclose(found["lrt"], expected["lrt"], rtol=1e-8)
    assert_allclose(found["unadjusted_delta_bic"], expected["delta_bic"], rtol=1e-8)
    if not given["weights"]:
        for name in ("delta_bic", "bayes_factor"):
            assert_allclose(found[name], expected[name], rtol=1e-8)
    assert_allclose(chi2.sf(found["lrt"], found["df"]), expected["p"], rtol=1e-8)


def naive_lrt(distances, group, squared):
    def squares(members):
        among = distances[np.ix_(members, members)] ** (2 if squared is True else 1)
        return ((among.mean(axis=1) - among.mean() / 2) ** (2 if squared == "center" else 1)).sum()

    within = sum(squares(group == each) for each in set(group))
    return len(group) * np.log(squares(group >= 0) / within)


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.sampled_from(["center", True, False]))
def test_three_groups_match_a_naive_enumeration(seed, squared):
    points = np.random.default_rng(seed).integers(30, size=(6, 3))
    distances = np.abs(points[:, None] - points).sum(axis=2)
    group = np.array([0, 0, 0, 1, 1, 2])
    frame = pl.DataFrame({"g": group}).seq.with_matrix(distances)
    found = frame.seq.compare_groups("g", squared=squared)
    lrt = naive_lrt(distances, group, squared)
    orders = set(itertools.permutations(group))
    null = np.array([naive_lrt(distances, np.array(order), squared) for order in orders])
    assert_allclose(found["delta_bic"], lrt - 2 * np.log(6))
    assert_allclose(found["p_value"], np.mean(null >= lrt - 1e-9))


def test_the_bic_is_that_of_the_effective_sample():
    frame = ps.datasets.careers(100, periods=24).with_columns(w=np.tile([1, 3], 50)).seq.om()
    for kind, effect in [("frequency", 1), ("sampling", 1.25)]:
        found = frame.seq.weighted("w", kind=kind).seq.compare_groups("education", permutations=0)
        expected = found["lrt"] / effect - np.log(found["n"] / effect)
        assert_allclose(found["delta_bic"], expected)
        assert_allclose(found["bayes_factor"], np.exp(expected.to_numpy() / 2))


@pytest.mark.parametrize("method", ["compare_groups", "discrepancy"])
def test_clusters_are_not_tested_on_their_own_sequences(method):
    frame = ps.datasets.domains(1, n=60).seq.om(["d1", "d2"]).seq.distance("ham", sequence="d1")
    frame = frame.seq.pam(3, distance="d1_om")
    with pytest.warns(ps.SeqWarning, match="'cluster' was made from these same sequences"):
        found = getattr(frame.seq, method)("cluster", permutations=19)
    assert found["distance"].to_list() == ["d1_om", "d2_om", "d1_ham"]
    assert found["p_value"].to_list() == [None, 0.05, None]
    evidence = found.select("^.*(p_value|bic|bayes).*$")
    assert set(evidence.row(0) + evidence.row(2)) == {None}
    assert None not in found.row(1) + found.drop(evidence.columns).row(0)
    assert getattr(frame.seq, method)("cluster", permutations=0)["p_value"].count() == 0


def test_only_the_terms_with_clusters_lose_their_tests():
    frame = ps.datasets.careers(100, periods=24).seq.om().seq.pam(2)
    with pytest.warns(ps.SeqWarning, match="its tests are null"):
        found = frame.seq.discrepancy("cluster * cohort", permutations=19)
    assert found.drop_nulls("p_value")["term"].to_list() == ["cohort"]
    assert found["pseudo_r2"].count() == 4


def test_many_sequences_are_sampled_and_the_evidence_is_the_samples(monkeypatch):
    frame = ps.datasets.careers(400, periods=24).seq.om()
    exact = frame.seq.compare_groups("education", permutations=0)
    monkeypatch.setattr(groups, "_MOST_SEQUENCES", 100)
    drawn = frame.seq.compare_groups("education", permutations=0)
    assert drawn["n", "sampled"].row(0) == (100, True)
    assert drawn["lrt"].item() < exact["lrt"].item() / 2
    assert_frame_equal(frame.seq.compare_groups("education", permutations=0, sample=None), exact)


def test_degenerate_groups_give_nulls():
    same = lives(*["AB"] * 4, g=[1, 1, 2, 2]).seq.om().seq.compare_groups("g")
    assert same["lrt", "p_value"].row(0) == (None, None)
    apart = lives("AA", "AA", "BB", "BB", g=[1, 1, 2, 2]).seq.om().seq.compare_groups("g")
    assert apart["delta_bic", "p_value"].row(0) == (None, 1 / 3)


@of_analysis("implicative")
def test_the_implicative_statistic_matches_r(case):
    found = case_frame(case).seq.typical_states(case["settings"]["group"])
    expected = np.array(case["expected"]["index"], dtype=float).transpose(0, 2, 1)
    assert_allclose(found["implication"].to_numpy(), expected.ravel(), rtol=1e-9)


def naive_score(in_group, in_state):
    table = [[np.sum((in_group == g) & (in_state == s)) for s in (1, 0)] for g in (1, 0)]
    if not (np.all(np.sum(table, axis=0)) and np.all(np.sum(table, axis=1))):
        return np.nan
    test = chi2_contingency(table, lambda_="log-likelihood")  # With Yates's correction.
    return np.sign(table[0][0] - test.expected_freq[0, 0]) * np.sqrt(max(test.statistic, 0))


def test_p_values_match_naive_ones():
    sequences = ["AAB", "AA.", "AAB", "BBB", "BBA", "BA"]
    cells = np.array([list(each.ljust(3, ".")) for each in sequences])
    group = np.array([0, 0, 0, 1, 1, 1])

    def scores(group):
        cases = itertools.product((0, 1), cells.T, "AB")
        return np.array([naive_score(group[c != "."] == g, c[c != "."] == s) for g, c, s in cases])

    observed = scores(group)
    largest = np.array([np.nanmax(scores(np.array(o))) for o in set(itertools.permutations(group))])
    frame = lives(*sequences, g=group)
    exact = frame.seq.typical_states("g", alpha=0.1)
    assert_allclose(exact["p_value"], (largest[:, None] >= observed - 1e-9).mean(axis=0))
    assert exact.filter("typical")["g", "period", "state"].rows() == [(0, "1", "A"), (1, "1", "B")]
    bound = frame.seq.typical_states("g", permutations=0)
    assert_allclose(bound["p_value"], np.minimum(12 * norm.sf(observed), 1))
    # Nobody of the first group is outside A, where 1.5 would be expected.
    assert exact["implication"][0] == pytest.approx((0 + 0.5 - 1.5) / np.sqrt(1.5 * 0.5 * 0.5))


def test_weighting_a_whole_group_changes_no_p_value():
    frame = ps.datasets.careers(200, periods=12)
    heavy = frame.with_columns(seq_weight=1.0 + 3 * (pl.col("education") == "tertiary"))
    plain, weighted = (f.seq.typical_states("education", permutations=0) for f in (frame, heavy))
    assert_frame_equal(plain["n", "share", "p_value"], weighted["n", "share", "p_value"])
    assert plain["typical"].any()


def test_many_people_are_all_tested_without_permutations():
    frame = lives("AB", "BB", "AB", "BB", g=[1, 1, 2, 2], seq_count=[5.1e8, 4.9e8, 5e8, 5e8])
    found = frame.seq.typical_states("g")
    assert found.filter("typical")["g", "state", "permutations"].rows() == [
        (1, "A", 0),
        (2, "B", 0),
    ]
    assert found.filter(period="2")["p_value"].is_null().all()
    with pytest.raises(ps.SeqError, match="past the limit"):
        frame.seq.typical_states("g", permutations=99)


def test_the_chart_holds_the_typical_states():
    frame = lives(*["A.", "BB"] * 10, g=["u", "v"] * 10)
    table = frame.seq.typical_states("g", missing="state", permutations=99)
    first, _ = map(pl.DataFrame, table.seq.plot.typical_states().to_dict()["datasets"].values())
    assert first.filter("typical")["time", "state"].rows() == [(0.5, "A"), (1.5, "missing")]
    assert_allclose(first.filter("typical")["strength"], -table["implication"][0], atol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda frame: frame.filter(g=1).seq.compare_groups("g"), "nothing to compare"),
        (lambda frame: frame.seq.compare_groups("g", squared="LRTonly"), "'center'"),
        (lambda frame: frame.seq.compare_groups("g", sample="all"), "sample"),
        (lambda frame: frame.filter(g=1).seq.typical_states("g"), "nothing to compare"),
        (lambda frame: frame.seq.typical_states("g", permutations=9), "cannot reach"),
        (
            lambda f: f.with_columns(seq_count=0.5).seq.typical_states("g", permutations=99),
            "fractions",
        ),
        (lambda frame: frame.seq.plot.typical_states(), "Call that first"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ps.SeqError, match=message):
        call(lives("AA", "AB", "BB", "BA", g=[1, 1, 2, 2]).seq.om())
