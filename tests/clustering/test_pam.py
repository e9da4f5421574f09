"""PAM, CLARA, medoids, names and assignment."""

import json
import threading
from itertools import combinations, product

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import squareform

import polars_seq as ps
from polars_seq.clustering.around_medoids import pam as pam_module
from polars_seq.clustering.around_medoids import search
from polars_seq.clustering.around_medoids.search import Optimum, best_of_samples
from polars_seq.clustering.around_medoids.swap_table import SwapTable
from polars_seq.stats.cases import load_cases
from tests.support import FIXTURES, case_with_om, lives, reference_cases


def objective(matrix, clusters, weights=None):
    weights = np.ones(len(matrix)) if weights is None else weights
    groups = [np.flatnonzero(clusters.to_numpy() == label) for label in clusters.unique()]
    return sum((matrix[np.ix_(rows, rows)] @ weights[rows]).min() for rows in groups)


@reference_cases("clustering", lambda case: case["settings"]["algorithm"] == "pam")
def test_objective_is_never_above_that_of_r(case):
    frame = case_with_om(case)
    matrix = frame.seq.matrix()
    weights = frame["seq_count"].to_numpy() if "seq_count" in frame else None
    for expected in case["expected"]["by_k"]:
        found = objective(matrix, frame.seq.pam(expected["k"])["cluster"], weights)
        assert found <= expected["objective"] * (1 + 1e-6), expected["k"]


@given(
    seed=st.integers(0, 10**6), n=st.integers(4, 14), k=st.integers(1, 4), starts=st.integers(1, 2)
)
def test_no_swap_improves_the_medoids(seed, n, k, starts):
    rng = np.random.default_rng(seed)
    points, weights = rng.random((n, 2)), rng.random(n) + 0.1
    matrix = np.abs(points[:, None] - points).sum(axis=2)
    frame = pl.DataFrame({"id": range(n), "w": weights}).seq.with_matrix(matrix).seq.weighted("w")
    frame = frame.seq.pam(k, starts=starts)
    medoids = frame.seq.medoids()["id"].to_list()
    found = weights @ matrix[medoids].min(axis=0)
    assert found == pytest.approx(objective(matrix, frame["cluster"], weights))
    for kept, new in product(combinations(medoids, k - 1), range(n)):
        assert weights @ matrix[[*kept, new]].min(axis=0) >= found * (1 - 1e-6)
    sizes = frame.group_by("cluster").agg(pl.sum("w")).sort("cluster")["w"]
    assert sizes.is_sorted(descending=True)


@pytest.mark.parametrize("passed", [[], ["_SMALL"], ["_SMALL", "_LARGE", "_SAMPLE"]])
def test_storage_memory_threads_and_row_order_change_nothing(passed, monkeypatch):
    for threshold in passed:
        monkeypatch.setattr(pam_module, threshold, 50)
    careers = ps.datasets.careers(300, periods=30, seed=11 + len(passed))
    with ps.Config(memory_limit="300kB", threads=3):
        recomputed = careers.reverse().seq.om(store=False).seq.pam(5, starts=2)["cluster"].reverse()
    assert recomputed.equals(careers.seq.om().seq.pam(5, starts=2)["cluster"])


def test_clara_is_near_pam_and_seeded():
    careers = ps.datasets.careers(1500, periods=36).seq.om()
    matrix, sampled = careers.seq.matrix(), careers.seq.clara(4, sample=150)["cluster"]
    assert objective(matrix, sampled) <= 1.03 * objective(matrix, careers.seq.pam(4)["cluster"])
    assert sampled.equals(careers.reverse().seq.clara(4, sample=150)["cluster"].reverse())
    assert careers.seq.clara(4)["cluster"].equals(careers.seq.pam(4)["cluster"])


def test_clara_follows_the_weights():
    careers = ps.datasets.careers(1500, periods=36).seq.om()
    careers = careers.with_columns(w=pl.when(career_type="farming").then(1e4).otherwise(1.0))
    medoids = careers.seq.weighted("w").seq.clara(2, sample=100).seq.medoids()
    assert medoids["career_type"].to_list() == ["farming", "farming"]


def test_a_zero_weight_row_is_no_medoid_but_gets_a_cluster():
    frame = lives("AAAA", "AABB", "BBBB", "AAAB", "CCCC", id=[1, 2, 3, 4, 5], w=[2, 0, 3, 1, 0])
    frame = frame.seq.weighted("w").seq.om(costs=2)
    for ordered in (frame, frame.reverse()):
        assert ordered.seq.medoids(None)["id"].to_list() == [4]
    assert frame.seq.pam(2)["cluster"].null_count() == 0
    with pytest.raises(ps.SeqError, match="3 distinct sequences with a weight above 0"):
        frame.seq.pam(4)


@pytest.mark.parametrize("k", [0, 2.5, "2", True, 3])
def test_bad_k(k):
    with pytest.raises(ps.SeqError, match=r"k must be a whole number|2 distinct sequences"):
        lives("AB", "AB", "BB").seq.om().seq.pam(k)


def test_too_many_clusters_for_the_memory():
    frame = ps.datasets.careers(100, periods=20).seq.om()
    with ps.Config(memory_limit=1000), pytest.raises(ps.SeqError, match="smaller k"):
        frame.seq.pam(20)


def test_names():
    frame = lives("SSSSSSWWWWWWWWWWWWWU", "SSSSSSWWWWWWWWWWWWWU", "UUUUUUUUUUUUUUUUUUUU")
    frame = frame.seq.om().seq.pam(2)
    assert frame.seq.name_clusters()["cluster"].to_list() == ["1 S > W", "1 S > W", "2 U"]
    assert frame.seq.name_clusters({2: "idle"})["cluster"].to_list() == ["1", "1", "idle"]
    for bad in (["a"], ["a", "a"], {3: "a"}, "ab"):
        with pytest.raises(ps.SeqError, match="clusters"):
            frame.seq.name_clusters(bad)


def test_assign_matches_states_by_label():
    fitted = lives("eee", "jjj", "ooo", cluster=["m1", "m2", "m3"]).seq.om(costs=2)
    found = lives("jjj", "ooj", None).seq.assign(fitted)
    assert found.drop("seq", "seq_start").rows() == [("m2", 0), ("m3", 2), (None, None)]
    with pytest.raises(ps.SeqError, match="'a'"):
        lives("jaa").seq.assign(fitted)


def test_assign_uses_the_saved_costs():
    careers = ps.datasets.careers(200, periods=30)
    fitted = careers.seq.om().seq.pam(4).seq.flag_deviant()
    found = careers.head(20).seq.assign(fitted)
    assert found["cluster"].equals(fitted["cluster"].head(20))
    np.testing.assert_allclose(found["cluster_distance"], fitted["medoid_distance"].head(20))


@pytest.mark.parametrize("weights", ["plain", "counted"])
def test_classic_pam_equals_r_on_invented_distances(weights):
    fixture = json.loads((FIXTURES / "pam.json").read_text(encoding="utf-8"))
    matrix, count = np.array(fixture["distances"]), np.array(fixture[weights]["count"])
    frame = pl.DataFrame({"id": range(len(count)), "count": count}).seq.with_matrix(matrix)
    frame = frame.seq.weighted("count", kind="frequency")
    for expected in fixture[weights]["by_k"]:
        classic = frame.seq.pam(expected["k"], starts=1)
        assert objective(matrix, classic["cluster"], count) == pytest.approx(expected["objective"])
        assert len(set(zip(classic["cluster"], expected["labels"], strict=True))) == expected["k"]
        best = objective(matrix, frame.seq.pam(expected["k"])["cluster"], count)
        assert best <= expected["objective"] * (1 + 1e-9)


def test_naming_again_does_not_repeat_the_states():
    frame = lives("SSWW", "SSWW", "UUUU").seq.om().seq.pam(2).seq.name_clusters()
    assert frame.seq.name_clusters()["cluster"].to_list() == ["1 S > W", "1 S > W", "2 U"]
    own = frame.seq.name_clusters(["1 job", "idle"]).seq.name_clusters()
    assert own["cluster"].to_list() == ["1 job S > W", "1 job S > W", "idle U"]


def test_more_samples_never_raise_the_weighted_objective():
    rng = np.random.default_rng(0)
    points, weight = rng.random((200, 2)), rng.random(200) ** 8
    matrix = np.abs(points[:, None] - points).sum(axis=2)

    def draw_medoids(units, times):
        medoids = units[np.argsort(-times, kind="stable")[:4]]
        return Optimum(weight @ matrix[medoids].min(axis=0), medoids)

    for seed in range(5):
        found = [
            best_of_samples(weight, 4, 6, starts, np.random.default_rng(seed), draw_medoids)
            for starts in range(1, 7)
        ]
        objectives = [each.objective for each in found]
        assert objectives == sorted(objectives, reverse=True)


def naive_objectives(matrix, weight, medoids):
    """The objective with each medoid replaced by each case."""
    others = [np.delete(medoids, leaving) for leaving in range(len(medoids))]
    kept = [matrix[each].min(axis=0, initial=np.inf) for each in others]
    return np.array([np.minimum(matrix, each) @ weight for each in kept])


def uneven_cases(seed, n):
    """Tied distances that break the triangle inequality, and weights of which some are 0."""
    rng = np.random.default_rng(seed)
    matrix = squareform(rng.integers(1, 30, n * (n - 1) // 2) / 4)
    view = load_cases(pl.DataFrame({"id": range(n)}).seq.with_matrix(matrix), None).view
    return matrix, view, rng.choice([0, 0.3, 1, 7], n, p=[0.1, 0.3, 0.3, 0.3])


@given(seed=st.integers(0, 999), k=st.integers(1, 7), at_hand=st.booleans())
def test_the_table_of_swaps_follows_the_medoids(seed, k, at_hand):
    matrix, view, weight = uneven_cases(seed, 60)
    rng = np.random.default_rng(seed)
    medoids = rng.integers(60, size=k)
    with ps.Config(memory_limit=20_000, threads=2):
        table = SwapTable(view, view.block() if at_hand else None, weight, k)
        for _ in range(4):
            table.update(view.block(medoids).copy())
            expected = naive_objectives(matrix, weight, medoids)
            np.testing.assert_allclose(table.after_swapping(), expected, rtol=1e-12)
            first = np.argwhere(np.isclose(expected, expected.min(), rtol=1e-12).T)[0]
            assert table.best_swap(np.zeros(60)) == (*first, pytest.approx(expected.min()))
            medoids[rng.integers(k)] = rng.integers(60)


@given(seed=st.integers(0, 999), k=st.integers(1, 7), at_hand=st.booleans())
def test_an_eager_start_makes_each_swap_that_helps(seed, k, at_hand):
    matrix, view, weight = uneven_cases(seed, 60)
    units = np.flatnonzero(weight)
    drawn = units[np.argsort(np.random.default_rng(seed).exponential(1 / weight[units]))]
    expected = drawn[:k].copy()
    for candidate in drawn[k : len(drawn) // 3]:
        after = naive_objectives(matrix, weight, expected)[:, candidate].round(8)
        if after.min() < weight @ matrix[expected].min(axis=0) - 1e-6:
            expected[after.argmin()] = candidate
    with ps.Config(memory_limit=20_000):
        moves = search.MedoidSearch(view, weight)
        moves.square = view.block() if at_hand else None
        assert moves.eager_medoids(k, np.random.default_rng(seed)).tolist() == expected.tolist()


def test_two_starts_that_end_apart_are_followed_by_two_more(monkeypatch):
    monkeypatch.setattr(pam_module, "_SMALL", 50)
    _, view, weight = uneven_cases(0, 150)
    ks = [1, 9, 2, 9, 5]
    found = pam_module.local_optima(view, weight, ks)
    assert {len(optima) for optima in found} == {2, 4}
    for k, optima in zip(ks, found, strict=True):
        four = [each.objective for each in pam_module.local_optima(view, weight, [k], starts=4)[0]]
        assert [each.objective for each in optima] == four[: 2 if four[0] == four[1] else 4]


@pytest.mark.parametrize(("limit", "most"), [("1MB", 1), ("3MB", 2)])
def test_starts_side_by_side_stay_within_the_memory_limit(limit, most, monkeypatch):
    careers = ps.datasets.careers(1000, periods=60).seq.om()
    swap, threads = search.MedoidSearch.swap, set()

    def noted(*arguments):
        threads.add(threading.get_ident())
        return swap(*arguments)

    monkeypatch.setattr(search.MedoidSearch, "swap", noted)
    with ps.Config(memory_limit=limit, threads=8):
        careers.seq.pam(20, starts=8)  # A start takes 0.6 MB.
    assert 1 <= len(threads) <= most


@pytest.mark.parametrize("k", [1, 2, 6])
@pytest.mark.parametrize("init", ["build", "ward"])
def test_no_swap_improves_the_medoids_of_large_data(k, init, monkeypatch):
    monkeypatch.setattr(pam_module, "_LARGE", 50)
    monkeypatch.setattr(pam_module, "_SAMPLE", 12)
    monkeypatch.setattr(search, "_SHORTLISTED_PER_MEDOID", 2)
    for seed in range(3):
        matrix, view, weight = uneven_cases(seed, 150)
        (optima,) = pam_module.local_optima(view, weight, [k], init=init, starts=2)
        for found, medoids in optima:
            assert weight[medoids].all()
            assert found == pytest.approx(weight @ matrix[medoids].min(axis=0))
            assert naive_objectives(matrix, weight, medoids)[:, weight > 0].min() > found - 1e-9
