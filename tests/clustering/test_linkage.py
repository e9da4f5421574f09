"""Hierarchical clustering, against R, SciPy and the textbook's recurrence."""

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import polars_seq as ps
from polars_seq.clustering.hierarchy import chain, dendrogram
from polars_seq.matrices.store import evict
from polars_seq.stats.cases import load_cases
from tests.support import FIXTURES, all_reference_cases, case_with_om, lives, reference_cases

R_NAMES = {"ward.D2": "ward", "ward.D": "ward_d", "average": "average", "complete": "complete"}
METHODS = list(R_NAMES.values())
every_method = pytest.mark.parametrize("method", METHODS)


def is_tree(case):
    return case["settings"].get("algorithm") == "hclust"


def is_not_ward_on_repeated_rows(case):
    settings = case["settings"]
    weighted = settings.get("weights") or settings.get("members")
    return settings["linkage"].startswith("ward") and weighted and not settings["prescale"]


NOT_RUN = {
    ("clustering", case["name"]): "R's `members` does not scale the starting distances, so its "
    "weighted Ward is not Ward on repeated rows"
    for case in all_reference_cases("clustering")
    if is_tree(case) and is_not_ward_on_repeated_rows(case)
}


def by_first_appearance(labels):
    numbers = {}
    return [numbers.setdefault(label, len(numbers) + 1) for label in labels]


def given_matrix(square, count=None):
    frame = pl.DataFrame({"id": range(len(square))}).seq.with_matrix(square)
    if count is None:
        return frame
    return frame.with_columns(count=pl.Series(count)).seq.weighted("count", kind="frequency")


def assert_always_merges_a_closest_pair(tree, square, weight, method):
    """Replay a tree by Lance and Williams's recurrence; it holds however ties were settled."""
    size, n = np.array(weight, dtype=float), len(square)
    d = square**2 if method == "ward" else square.copy()
    if method.startswith("ward"):
        d *= 2 * np.outer(size, size) / np.add.outer(size, size)
    np.fill_diagonal(d, np.inf)
    place = list(range(n))
    for left, right, height, _ in tree.iter_rows():
        a, b = place[left], place[right]
        assert d[a, b] == pytest.approx(height**2 if method == "ward" else height, rel=1e-5)
        assert d[a, b] <= d.min() * (1 + 1e-5)
        if method == "complete":
            merged = np.maximum(d[a], d[b])
        elif method == "average":
            merged = (size[a] * d[a] + size[b] * d[b]) / (size[a] + size[b])
        else:
            merged = (size[a] + size) * d[a] + (size[b] + size) * d[b] - size * d[a, b]
            merged /= size[a] + size[b] + size
        d[a], d[:, a], d[b], d[:, b] = merged, merged, np.inf, np.inf
        size[a] += size[b]
        place.append(a)
    assert tree.height == n - 1


@reference_cases("clustering", lambda c: is_tree(c) and not is_not_ward_on_repeated_rows(c))
def test_reference_trees(case):
    settings, expected = case["settings"], case["expected"]
    method, distance = R_NAMES[settings["linkage"]], None
    if case["data"] is None:
        frame = given_matrix(np.array(settings["distance"]["matrix"]), settings.get("members"))
    else:
        frame = case_with_om(case)
    if isinstance(case["data"], list):
        frame, distance = frame.seq.joint(["d0_om", "d1_om"]), "joint"

    tree = frame.seq.linkage_tree(distance, method=method)

    heights = np.array(expected["heights"])
    if expected["heights_order_independent"]:
        np.testing.assert_allclose(tree["height"], heights, rtol=1e-5, atol=1e-6)
    else:
        weight = frame.get_column("seq_count", default=np.ones(frame.height))
        assert_always_merges_a_closest_pair(tree, frame.seq.matrix(distance), weight, method)
        assert (tree["height"] == 0).sum() == (heights < 1e-9).sum()
    if method.startswith("ward"):  # Any tree's costs add up to twice the total sum of squares.
        power = 2 if method == "ward" else 1
        assert (tree["height"] ** power).sum() == pytest.approx((heights**power).sum(), rel=1e-5)
    cuts = zip(settings["k"], expected["cuts"], expected["cuts_order_independent"], strict=True)
    for k, labels, is_stable in cuts:
        if is_stable:
            found = frame.seq.linkage(k, method=method, distance=distance)["cluster"]
            assert by_first_appearance(found) == labels


@every_method
def test_counts_give_rs_tree_of_repeated_rows(method):
    fixture = json.loads((FIXTURES / "hierarchy.json").read_text("utf-8"))
    frame = given_matrix(fixture["smooth"]["distances"], fixture["count"])
    expected = fixture["trees"][method]
    tree = frame.seq.linkage_tree(method=method)
    np.testing.assert_allclose(tree["height"], expected["heights"][-tree.height :], rtol=1e-6)
    assert tree["n"][-1] == sum(fixture["count"])
    for k, labels in enumerate(expected["cuts"], start=2):
        assert by_first_appearance(frame.seq.linkage(k, method=method)["cluster"]) == labels


@pytest.mark.parametrize("method", ["ward", "average", "complete"])
def test_the_tree_is_scipys_linkage_matrix(method, monkeypatch):
    monkeypatch.setattr(chain, "_CELLS_BETWEEN_INTERRUPTS", 5000)
    distances = pdist(np.random.default_rng(3).normal(size=(600, 4)))
    tree = given_matrix(squareform(distances)).seq.linkage_tree(method=method)
    np.testing.assert_allclose(tree.to_numpy(), hierarchy.linkage(distances, method), rtol=1e-6)


@pytest.fixture
def in_rounds(monkeypatch):
    """Merge in rounds at any size, and list the number of leaves that each leaves to the chain."""
    left = []

    def merge_by_chain(leaves, advance):
        left.append(len(leaves.rows))
        return chain.merge_by_chain(leaves, advance)

    monkeypatch.setattr(dendrogram, "_SIZES_FOR_ROUNDS", range(10**6))
    monkeypatch.setattr(dendrogram, "_FEW_LEAVES", 5)
    monkeypatch.setattr(dendrogram, "_LEAST_SHARE_MERGED", 0.01)
    monkeypatch.setattr(dendrogram, "merge_by_chain", merge_by_chain)
    return left


@pytest.mark.parametrize("method", ["ward", "average", "complete"])
@pytest.mark.parametrize("first", [0, 7])
def test_rounds_give_scipys_tree(method, first, in_rounds):
    points = np.random.default_rng(4).normal(size=(900, 3))
    tree = given_matrix(squareform(pdist(points))).slice(first).seq.linkage_tree(method=method)
    expected = hierarchy.cophenet(hierarchy.linkage(pdist(points[first:]), method))
    np.testing.assert_allclose(hierarchy.cophenet(tree.to_numpy()), expected, rtol=2e-6)
    assert in_rounds[0] <= 5


@every_method
@pytest.mark.parametrize("n_values", [2, 40, 3000])
def test_rounds_on_tied_and_non_metric_distances(method, n_values, in_rounds):
    rng = np.random.default_rng(n_values)
    square = squareform(rng.integers(0, n_values, 300 * 299 // 2)).astype(float)
    weight = rng.integers(1, 9, 300) / 4
    with ps.Config(threads=1):
        tree = given_matrix(square, weight).seq.linkage_tree(method=method)
    assert_always_merges_a_closest_pair(tree, square, weight, method)
    with ps.Config(threads=3, memory_limit="200kB"):
        rescaled = given_matrix(square * 0.37, weight).seq.linkage_tree(method=method)
    assert rescaled.drop("height").equals(tree.drop("height"))
    assert n_values == 2 or in_rounds[0] < 300


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_rounds_on_extreme_distances_and_weights(unit, in_rounds):
    rng = np.random.default_rng(5)
    square = squareform(pdist(rng.normal(size=(200, 2)))) * unit
    weight = np.where(rng.random(200) < 0.05, 1e-60, 1.0)
    heights = given_matrix(square, weight).seq.ward_tree()["height"]
    expected = hierarchy.ward(squareform(square[weight == 1][:, weight == 1]))[:, 2]
    np.testing.assert_allclose(heights[-len(expected) :], expected, rtol=2e-6)


def test_a_chain_through_every_row():
    distances = pdist(0.97 ** np.arange(300)[:, None])
    with ps.Config(memory_limit="1MB"):  # The working rows outgrow the memory midway.
        tree = given_matrix(squareform(distances)).seq.ward_tree()
    np.testing.assert_allclose(tree["height"], hierarchy.ward(distances)[:, 2], rtol=1e-6)


@given(st.integers(2, 20), st.integers(0, 999), st.sampled_from(METHODS), st.booleans())
def test_tied_and_non_metric_distances(n, seed, method, weighted):
    rng = np.random.default_rng(seed)
    square = squareform(rng.integers(0, 5, n * (n - 1) // 2)).astype(float)
    weight = rng.integers(1, 9, n) / 4 if weighted else np.ones(n)
    tree = given_matrix(square, weight).seq.linkage_tree(method=method)
    assert_always_merges_a_closest_pair(tree, square, weight, method)
    rescaled = given_matrix(square * 0.37, weight).seq.linkage_tree(method=method)
    assert rescaled.drop("height").equals(tree.drop("height"))


@every_method
def test_duplicates_merge_first_and_cuts_follow_the_tree(method):
    frame = ps.datasets.careers(90, periods=6, states=3).seq.om()
    tree = frame.seq.linkage_tree(method=method)
    assert (tree["height"] == 0).sum() == 90 - frame["work"].n_unique() > 20
    assert hierarchy.is_valid_linkage(tree.to_numpy(), throw=True)
    assert_always_merges_a_closest_pair(tree, frame.seq.matrix(), np.ones(90), method)
    members = {row: [row] for row in range(90)}
    for step, (left, right, _, n) in enumerate(tree.head(90 - 4).iter_rows()):
        members[90 + step] = members.pop(left) + members.pop(right)
        assert len(members[90 + step]) == n
    clusters = frame.with_row_index().seq.linkage(4, method=method).group_by("cluster").agg("index")
    assert sorted(clusters["index"].to_list()) == sorted(map(sorted, members.values()))
    assert clusters.sort("cluster")["index"].list.len().is_sorted(descending=True)


def test_the_two_variants_of_ward():
    frame = lives(*("A" * (10 - b) + "B" * b for b in (0, 1, 2, 5, 10))).seq.om(costs=2)
    assert frame.seq.ward(2, squared=False)["cluster"].to_list() == [1, 1, 1, 2, 2]
    assert frame.seq.ward(2)["cluster"].to_list() == [1, 1, 1, 1, 2]
    plain, squared = (frame.seq.ward_tree(squared=flag)["height"] for flag in (False, True))
    np.testing.assert_allclose(plain, [2, 3.333333, 10, 23.066667], rtol=1e-6)
    np.testing.assert_allclose(squared, [2, 3.464102, 9.797959, 20.238577], rtol=1e-6)


@every_method
@pytest.mark.parametrize("scale", [3, 0.1, 1 / 7, np.pi])
def test_ties_depend_on_neither_row_order_nor_the_unit_of_costs(method, scale):
    careers = ps.datasets.careers(300, periods=12, states=4, seed=2)
    for frame, ks in [(lives("AA", "AB", "BB", id=[1, 2, 3]), [2]), (careers, [2, 5, 11, 40])]:
        plain = frame.seq.om(costs=2, indel=1)
        other = frame.reverse().seq.om(costs=2 * scale, indel=scale)
        for k in ks:
            found = other.seq.linkage(k, method=method)["cluster"].reverse()
            assert found.equals(plain.seq.linkage(k, method=method)["cluster"])


@every_method
def test_weights(method):
    frame = ps.datasets.careers(80, periods=16).seq.om()
    frame = frame.with_columns(w=np.random.default_rng(1).integers(0, 4, 80))
    counted = frame.seq.weighted("w", kind="frequency").seq.linkage(5, method=method)
    repeated = frame[np.repeat(np.arange(80), frame["w"])].seq.linkage(5, method=method)
    assert counted[np.repeat(np.arange(80), frame["w"])]["cluster"].equals(repeated["cluster"])
    for unit in (1e-9, 7.3):
        sampling = frame.with_columns(pl.col("w") * unit).seq.weighted("w")
        assert sampling.seq.linkage(5, method=method)["cluster"].equals(counted["cluster"])

    square, heavy = frame.seq.matrix(), frame["w"].to_numpy() > 0
    labels = counted["cluster"].to_numpy()
    for row in np.flatnonzero(~heavy):
        assert labels[row] in labels[heavy][square[row, heavy] == square[row, heavy].min()]


@every_method
def test_stored_recomputed_and_capped_agree(method):
    frame = ps.datasets.careers(260, periods=20, seed=72).seq.om().slice(10)
    matrix = load_cases(frame, None).view.matrix
    matrix.memo.clear()
    stored = frame.seq.linkage_tree(method=method)
    evict(matrix)
    for config in ({"threads": 3}, {"memory_limit": "50kB", "threads": 1}):
        matrix.memo.clear()
        with ps.Config(**config):
            assert frame.lazy().seq.linkage_tree(method=method).equals(stored)


def test_the_tree_is_kept_for_the_same_rows_and_weights_only(monkeypatch):
    frame = ps.datasets.careers(40, periods=20, seed=73).seq.om()
    builds, build = [], dendrogram.agglomerate
    monkeypatch.setattr(dendrogram, "agglomerate", lambda *a: builds.append(1) or build(*a))
    frame.seq.ward(2), frame.reverse().seq.ward(5), frame.seq.ward_tree()
    assert len(builds) == 1
    frame.head(30).seq.ward(2), frame.seq.ward(2, squared=False)
    frame.with_columns(w=pl.int_range(1, 41)).seq.weighted("w").seq.ward(2)
    assert len(builds) == 4


def test_rows_without_data_and_single_sequences():
    with pytest.warns(ps.SeqWarning, match="no data"):
        frame = lives("AA", None, "AB", "AA").seq.om(costs=2)
    assert frame.seq.ward(2)["cluster"].to_list() == [1, None, 2, 1]
    assert frame.seq.linkage_tree().rows() == [(0, 3, 0, 2), (2, 4, 2, 3)]
    assert frame.head(1).seq.ward(1)["cluster"].to_list() == [1]
    assert frame.head(1).seq.ward_tree().schema == frame.seq.ward_tree().schema


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f.seq.ward(3), "2 distinct sequences"),
        (lambda f: f.seq.ward(0), "whole number"),
        (lambda f: f.seq.ward(2, squared="no"), "squared"),
        (lambda f: f.seq.linkage(2, method="single"), "'average'"),
        (lambda f: f.seq.ward(2).seq.ward(2), "overwrite"),
        (lambda f: f.head(0).seq.ward(1), "has no rows"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ps.SeqError, match=message):
        call(lives("AA", "AB", "AA").seq.om(costs=2))


@pytest.mark.parametrize("share", [0.2, 0.5])
def test_growing_working_rows_stay_within_the_memory_limit(share):
    n = 1000
    limit = int(4 * n * n / share) + 8000
    height = 0
    with ps.Config(memory_limit=limit):
        while height < n:
            before, height = height, chain._more_rows(height, n)
            held = [8 * n * rows for rows in (before, height) if 8 * n * rows <= limit // 2]
            assert height > before
            assert 4 * n * n + sum(held) <= limit
