"""The criteria of a partition's quality, against R and their definitions."""

import json
from unittest import mock

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy.spatial.distance import squareform

import polars_seq as ps
from benchmarks.criteria import R_NAMES
from polars_seq.matrices.matrix import Matrix
from polars_seq.stats import sorted_pairs
from tests.support import (
    FIXTURES,
    all_reference_cases,
    case_with_om,
    lives,
    needs_shared,
    reference_cases,
)


def naive_criteria(d, labels):
    """The definitions, on a row for each person; NaN or infinite where undefined."""
    apart = labels[:, None] != labels
    groups = [labels == label for label in np.unique(labels)]
    n, k, inside, ordered = len(d), len(groups), d[~apart], np.sort(d, axis=None)
    signs = np.sign(d[apart][:, None] - inside)
    least, greatest = ordered[: len(inside)].sum(), ordered[-len(inside) :].sum()
    centred, split = d - d.mean(), apart - apart.mean()
    found = {
        "point_biserial": (centred * split).mean() / (d.std() * apart.std()),
        "hubert_gamma": signs.sum() / np.abs(signs).sum(),
        "hubert_somers": signs.sum() / (np.abs(signs).sum() + (signs == 0).sum() / 2),
        "hubert_c": (inside.sum() - least) / (greatest - least),
    }
    for name, less in (("silhouette", 1), ("silhouette_weighted", 0)):
        widths = []
        for i in range(n):
            own = labels == labels[i]
            a = d[i, own].sum() / (own.sum() - less)
            b = min((d[i, group].mean() for group in groups if not group[i]), default=np.nan)
            widths.append(0 if k > 1 and (own.sum() == 1 or a == b) else (b - a) / max(a, b))
        found[name] = np.mean(widths)
    for suffix, x in (("", d), ("_sq", d**2)):
        r2 = 1 - sum(x[np.ix_(g, g)].sum() / g.sum() for g in groups) / (x.sum() / n)
        found[f"pseudo_r2{suffix}"] = r2
        found[f"pseudo_f{suffix}"] = r2 / (k - 1) / ((1 - r2) / (n - k))
    return found


@pytest.fixture(scope="module")
def careers():
    frame = ps.datasets.careers(150, periods=20, seed=4).seq.om().seq.om(costs=2, name="plain")
    return frame.seq.pam(4, distance="work_om").seq.ward(3, distance="plain", name="other")


@reference_cases("quality")
def test_reference_criteria(case):
    frame, expected = case_with_om(case), case["expected"]
    found = frame.seq.quality().row(0, named=True)
    stats = {**expected["stats"], **expected["merged_ties"]}
    for name, r_name in R_NAMES.items():
        tolerance = 1e-4 if r_name in expected["merged_ties"] else 1e-5
        value = stats[r_name]
        assert found[name] == (value and pytest.approx(value, rel=tolerance)), name
    for key, weighted in (("silhouette", False), ("silhouette_w", True)):
        if expected[key] is not None:
            widths = frame.seq.silhouettes(weighted=weighted)["silhouette"]
            np.testing.assert_allclose(widths, expected[key], atol=1e-5)


@needs_shared
def test_lone_members_have_the_classic_silhouette():
    (case,) = (c for c in all_reference_cases("quality") if c["name"] == "gaps_singletons")
    widths = case_with_om(case).seq.silhouettes()["silhouette"]
    np.testing.assert_allclose(widths, case["expected"]["silhouette_classic"], atol=1e-6)


@pytest.mark.parametrize("distances", ["smooth", "tied"])
def test_counts_give_rs_values_for_repeated_rows(distances):
    fixture = json.loads((FIXTURES / "hierarchy.json").read_text("utf-8"))
    expected = fixture[distances]
    frame = pl.DataFrame({"cluster": fixture["labels"], "n": fixture["count"]})
    frame = frame.seq.with_matrix(expected["distances"]).seq.weighted("n", kind="frequency")
    found = frame.seq.quality().select(list(expected["criteria"])).row(0, named=True)
    assert found == pytest.approx(expected["criteria"], rel=1e-6)
    widths = frame.seq.silhouettes()["silhouette"]
    np.testing.assert_allclose(widths, expected["silhouettes"], atol=1e-6)


@given(st.integers(1, 12), st.integers(0, 9999), st.sampled_from([1, 2, 4, 1000]))
def test_criteria_equal_their_definitions_on_repeated_rows(n, seed, n_values):
    rng = np.random.default_rng(seed)
    square = squareform(rng.integers(0, n_values, n * (n - 1) // 2)) / 4
    count = np.append(rng.integers(0, 4, n - 1), 1)
    partitions = {f"p{i}": rng.integers(0, 1 + i % 6, n) for i in range(18)}
    frame = pl.DataFrame({"n": count, **partitions}).seq.with_matrix(square)

    with mock.patch.object(sorted_pairs, "_BUCKET_KEYS", [3, 10**5][seed % 2]):
        table = frame.seq.weighted("n", kind="frequency").seq.quality(list(partitions))

    rows = np.repeat(np.arange(n), count)
    for found, labels in zip(table.iter_rows(named=True), partitions.values(), strict=True):
        with np.errstate(all="ignore"):
            expected = naive_criteria(square[np.ix_(rows, rows)], labels[rows])
        assert found["k"] == len(set(labels[rows]))
        for name, value in expected.items():
            close = pytest.approx(value, rel=1e-9, abs=1e-9) if np.isfinite(value) else None
            assert found[name] == close


def test_several_columns_equal_one_call_for_each(careers):
    frame = careers.with_columns(gappy=pl.when(pl.col("id") % 5 > 0).then("other").cast(pl.String))
    clusters, distances = ["cluster", "gappy", "other"], ["work_om", "plain"]
    table = frame.lazy().seq.quality(clusters, distance=cs.by_name(distances))
    alone = [frame.drop_nulls(c).seq.quality(c, distance=d) for c in clusters for d in distances]
    assert_frame_equal(table, pl.concat(alone), rel_tol=1e-12)
    assert table.columns == ["partition", "distance", "k", *R_NAMES, "sampled"]


def test_a_cluster_is_scored_on_its_own_distance_and_another_column_on_all(careers):
    assert careers.seq.quality("other")["distance"].to_list() == ["plain"]
    assert careers.seq.quality("region")["distance"].to_list() == ["work_om", "plain"]
    own = careers.seq.silhouettes("other", distance="plain")["silhouette"]
    assert careers.seq.silhouettes("other")["silhouette"].equals(own)
    assert careers.seq.medoids("other").equals(careers.seq.medoids("other", distance="plain"))


def test_compare_partitions_scores_what_the_methods_add(careers):
    methods = ["pam", "ward", "ward_d", "average", "complete"]
    on = ["plain", "work_om"]
    table = careers.seq.compare_partitions(
        [2, 5], methods=methods, distance="plain", evaluate_on=on
    )
    assert table.columns == ["method", "k", "distance", *R_NAMES, "sampled"]
    assert table.height == 20
    for row in table.iter_slices(1):
        method, k, distance = row.row(0)[:3]
        options = {"distance": "plain", "name": "found"}
        add = ps.pam if method == "pam" else ps.linkage
        frame = add(careers, k, **options, **({} if method == "pam" else {"method": method}))
        expected = frame.seq.quality("found", distance=distance)
        assert_frame_equal(row.select(*R_NAMES), expected.select(*R_NAMES), rel_tol=1e-10)


def test_each_of_several_distances_is_clustered_by_itself(careers):
    on = ["plain", "work_om"]
    alone = [careers.seq.compare_partitions(3, methods="ward", distance=name) for name in on]
    assert careers.seq.compare_partitions(3, methods="ward", distance=on).equals(pl.concat(alone))
    assert careers.seq.compare_partitions(3, methods="ward").equals(pl.concat(alone[::-1]))


def test_the_default_ks_stop_at_the_distinct_sequences():
    table = lives("AA", "AB", "BB", "AA").seq.om(costs=2).seq.compare_partitions()
    assert table["k"].to_list() == [2, 3, 2, 3]


def test_order_storage_threads_and_memory_change_nothing(monkeypatch):
    monkeypatch.setattr(sorted_pairs, "_BUCKET_KEYS", 500)
    frame = ps.datasets.careers(200, periods=20, seed=74).seq.om(store=False)
    frame = frame.with_columns(w=np.random.default_rng(0).random(200)).seq.weighted("w")

    def results(rows):
        widths = rows.seq.ward(4).seq.silhouettes().sort("id")["silhouette"]
        return rows.seq.compare_partitions([2, 7], methods="ward").rows(), widths.to_list()

    recomputed = results(frame)
    with ps.Config(memory_limit="100kB", threads=3):
        assert results(frame.reverse()) == recomputed
    frame.seq.om(name="stored", store=True)
    with ps.Config(memory_limit="20kB", threads=1):
        assert results(frame) == recomputed
    assert results(frame) == recomputed


def test_sampling_weights_have_no_unit_and_a_lone_row_is_0():
    frame = lives("AAAA", "AAAB", "BBBB", "BBBA", "CCCC", cluster=[1, 1, 2, 2, 3]).seq.om(costs=2)
    for lone in (0.1, 9.0):
        weights = pl.Series([3.0, 4, 2, 5, lone])
        small, large = (frame.with_columns(w=weights * u).seq.weighted("w") for u in (1e-6, 50))
        assert_frame_equal(small.seq.quality(), large.seq.quality(), rel_tol=1e-12)
        assert small.seq.silhouettes()["silhouette"][4] == 0
        assert small.seq.silhouettes(weighted=True)["silhouette"][4] == 0


def test_a_sample_is_labelled_seeded_and_close():
    frame = ps.datasets.careers(1500, periods=24).seq.om().seq.ward(4)
    exact, estimate = frame.seq.quality(), frame.seq.quality(sample=600)
    assert estimate["sampled"].item()
    assert_frame_equal(estimate, exact.with_columns(sampled=True), rel_tol=0.15, abs_tol=0.02)
    assert frame.reverse().seq.quality(sample=600).equals(estimate)
    assert not frame.seq.quality(sample=600, seed=1).equals(estimate)
    assert frame.seq.quality(sample=1500).equals(exact)
    compared = frame.seq.compare_partitions([4], sample=300)
    assert compared["sampled"].all()
    assert "from a sample" in compared.seq.choose_k().explanation


def test_hopeless_recomputing_is_refused_and_a_sample_is_not():
    frame = ps.datasets.careers(3000, periods=60, seed=75).seq.om(store=False)
    frame = frame.with_columns(cluster=pl.col("id") % 3)
    with ps.Config(time_limit=1e-3):
        for call in (frame.seq.quality, frame.seq.compare_partitions):
            with pytest.raises(ps.SeqError, match="sample="):
                call()
        assert frame.seq.quality(sample=20)["k"].item() == 3


def test_silhouettes_leave_out_rows_without_data_or_cluster():
    frame = lives("AA", None, "AB", "BB", "BB", cluster=["a", "a", "a", None, "b"])
    with pytest.warns(ps.SeqWarning, match="no data"):
        frame = frame.seq.om(costs=2)
    assert frame.seq.silhouettes()["silhouette"].to_list() == [0.5, None, 0, None, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f.seq.compare_partitions(evaluate_on="plain"), "several distance columns"),
        (lambda f: f.seq.quality("clustre", distance="plain"), "Did you mean"),
        (lambda f: f.filter(cluster=1).seq.silhouettes(distance="plain"), "only one"),
        (lambda f: f.seq.compare_partitions([], distance="plain"), "k is empty"),
        (lambda f: f.seq.compare_partitions([2.5], distance="plain"), "whole number"),
        (lambda f: f.seq.compare_partitions([999], distance="plain"), "distinct"),
        (lambda f: f.seq.compare_partitions(methods="Ward", distance="plain"), "'ward_d'"),
        (lambda f: f.seq.choose_k(), "compare_partitions"),
    ],
)
def test_refusals(careers, call, message):
    with pytest.raises(ps.SeqError, match=message):
        call(careers)


@pytest.mark.parametrize("k", [2, 4, 7])
def test_choose_k_finds_planted_types(k):
    rng = np.random.default_rng(k)
    grid = np.where(rng.random((140, 20)) < 0.1, 8, np.arange(140)[:, None] % k)
    frame = lives(*("".join("ABCDEFGHI"[code] for code in row) for row in grid)).seq.om(costs=2)
    choice = frame.seq.compare_partitions(range(2, 10)).seq.choose_k()
    assert choice.k == k
    assert f"with {k} clusters" in choice.explanation
    assert choice.beats_null is None


def test_choose_k_minimises_huberts_c_ignores_r2_and_reports_dissent():
    table = pl.DataFrame(
        {
            "method": "ward",
            "k": [2, 3, 4],
            "hubert_c": [0.3, 0.1, 0.2],
            "silhouette": [0.1, 0.2, 0.15],
            "pseudo_f": [50.0, 40.0, 30.0],
            "pseudo_r2": [0.1, 0.2, 0.9],
        }
    )
    choice = table.lazy().seq.choose_k()
    assert choice.ranking.rows() == [("ward", 3, 0.8), ("ward", 2, 0.4), ("ward", 4, 0.3)]
    assert "pseudo F, the best is Ward with 2 clusters" in choice.explanation
    assert "width is 0.20. Data without types can score as well" in choice.explanation
    assert "larger" in table.head(2).seq.choose_k().explanation


def test_many_groups_of_few_sequences_read_each_distance_once(monkeypatch):
    """20,000 people have 80 sequences in 2,000 groups, and so nearly as many units as people."""
    rng = np.random.default_rng(0)
    few = ps.datasets.careers(80, periods=24).seq.om(store=False)
    which = rng.integers(80, size=20_000)
    group = rng.permutation(np.arange(20_000) % 2_000)
    frame = few[which].with_columns(cluster=group)
    square = few.seq.matrix()
    cells = []
    block = Matrix.block
    monkeypatch.setattr(
        Matrix, "block", lambda m, r, c: cells.append(len(r) * len(c)) or block(m, r, c)
    )
    widths = frame.seq.silhouettes()["silhouette"]
    assert frame.seq.quality()["silhouette"].item() == pytest.approx(widths.mean())
    assert 0 < sum(cells) <= 8 * 80**2
    for person in range(0, 20_000, 1_000):
        totals = np.bincount(group, square[which[person], which])
        own = totals[group[person]] / 9
        nearest = np.delete(totals, group[person]).min() / 10
        assert widths[person] == pytest.approx((nearest - own) / max(own, nearest))


def test_pairs_of_sequences_rank_as_pairs_of_people_do(monkeypatch):
    monkeypatch.setattr(sorted_pairs, "_BUCKET_KEYS", 50)
    rng = np.random.default_rng(1)
    frame = ps.datasets.careers(25, periods=8).seq.om(costs=2)[rng.integers(25, size=400)]
    frame = frame.with_columns(a=rng.integers(30, size=400), b=rng.integers(2, size=400), one=1)
    frame = frame.with_columns(
        w=pl.Series(rng.integers(4, size=400)) * (pl.col("id") > 3)
    ).seq.weighted("w")
    found = frame.seq.quality(["a", "b", "one"])
    monkeypatch.setattr("polars_seq.clustering.judging.criteria._UNITS_PER_SEQUENCE", 10**6)
    assert_frame_equal(found, frame.seq.quality(["a", "b", "one"]), rel_tol=1e-9, abs_tol=1e-12)
