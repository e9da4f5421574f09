"""Analyses of thousands of sequences, in each regime, against their definitions on a full matrix.

The sizes pass the real widths of strips, panels and bands, and the limits at which a method changes
its plan. test_distances.py checks the matrices themselves.
"""

import functools

import numpy as np
import polars as pl
import pytest
from scipy.cluster import hierarchy
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import squareform

import polars_seq as ps
from tests.against_r.people import assert_close, assert_columns, assert_same_partition
from tests.differential import full_matrix
from tests.differential.problems import Shape, as_column, as_mapping, as_table, draw_costs

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")]

REGIMES = {
    "stored": {"threads": 3},
    "recomputed": {"threads": 3, "disk_limit": 1},
    "in little memory": {"threads": 2, "disk_limit": 1, "memory_limit": "16MB"},
}


@functools.cache
def people(n):
    """Two related domains, a weight, and clusters of which one holds most people."""
    rng = np.random.default_rng(n)
    work = Shape(n, 24, 5, 3, "shared").draw(rng)
    work = [np.where(rng.random(24) < 0.12, rng.integers(5, size=24), life) for life in work]
    home = [np.where(rng.random(24) < 0.3, rng.integers(3, size=24), life % 3) for life in work]
    first = np.array([life[0] for life in work])
    frame = pl.DataFrame([as_column(work, 5, "work"), as_column(home, 3, "home")])
    return frame.seq.time_axis(start=1).with_columns(
        id=np.arange(n),
        w=rng.integers(1, 5, n),
        x=first + rng.normal(size=n),
        cluster=np.where(rng.random(n) < 0.5, 0, first),
    )


def measured(n, costs="by state", domain="work", frame=None):
    """Constant costs give many ties, and random ones few."""
    s, indel = draw_costs(np.random.default_rng(0), costs, 5 if domain == "work" else 3)
    frame = people(n) if frame is None else frame
    return frame.seq.om(domain, costs=as_table(s), indel=as_mapping(indel))


@functools.lru_cache(2)
def square(n, costs="by state", domain="work"):
    with ps.Config(disk_limit=1, memory_limit="4GB"):
        return measured(n, costs, domain).seq.matrix().astype(np.float64)


def column(n, name):
    return people(n)[name].to_numpy()


def each_regime():
    for settings in REGIMES.values():
        ps.clear()
        with ps.Config(**settings):
            yield


def medoids_of(frame):
    return frame.seq.medoids("found")["id"].to_numpy()


@pytest.mark.parametrize(("n", "k"), [(700, 9), (2300, 4)])
def test_the_first_start_is_classic_pam(n, k):
    weight = column(n, "w")
    d = square(n)
    expected = full_matrix.objective(d, weight, full_matrix.pam(d, weight, k))
    for _ in each_regime():
        found = measured(n).seq.weighted("w").seq.pam(k, starts=1, name="found")
        assert full_matrix.objective(d, weight, medoids_of(found)) == pytest.approx(expected)


@pytest.mark.parametrize(("n", "k"), [(1900, 3), (2300, 8), (5800, 3)])
def test_no_swap_improves_pam(n, k):
    found = [measured(n).seq.pam(k, name="found") for _ in each_regime()]
    assert all(each["found"].equals(found[0]["found"]) for each in found)
    d = square(n)
    medoids = medoids_of(found[0])
    np.testing.assert_array_equal(
        d[medoids[found[0]["found"] - 1], range(n)], d[medoids].min(axis=0)
    )
    best, _ = full_matrix.best_swap(d, np.ones(n), medoids)
    assert best >= full_matrix.objective(d, np.ones(n), medoids) * (1 - 1e-7)


def test_no_sampled_swap_improves_pam_from_a_sample(rng):
    frame = people(22_000).seq.distance("ham", sequence="work", store=False)
    assert frame["work"].n_unique() > 20_000
    cells = frame["work"].list.to_array(24).to_physical().to_numpy()
    found = frame.seq.pam(3, name="found")
    rows = [*medoids_of(found), *rng.choice(len(cells), 400)]
    d = np.array([(cells != cells[row]).sum(axis=1) for row in rows], dtype=float)
    np.testing.assert_array_equal(d[found["found"] - 1, range(len(cells))], d[:3].min(axis=0))
    best, _ = full_matrix.best_swap(d, np.ones(len(cells)), [0, 1, 2])
    assert best >= d[:3].min(axis=0).sum()


@pytest.mark.parametrize(
    ("n", "method"), [(255, "ward"), (4300, "ward"), (1100, "average"), (1100, "complete")]
)
def test_trees_equal_scipys_on_repeated_rows(rng, n, method):
    points = rng.normal(size=(n, 3)) + 2 * rng.integers(3, size=(n, 1))
    counts = 1 + (rng.random(n) < 0.1)
    d = sum(abs(np.subtract.outer(axis, axis)) for axis in points.T)
    rows = np.repeat(np.arange(n), counts)
    tree = hierarchy.linkage(squareform(d[np.ix_(rows, rows)], checks=False), method)
    labels = hierarchy.fcluster(tree, 12, "maxclust")[counts.cumsum() - 1]
    for _ in each_regime():
        frame = pl.DataFrame({"w": counts}).seq.with_matrix(d).seq.weighted("w", kind="frequency")
        assert_close(frame.seq.linkage_tree(method=method)["height"], tree[1 - n :, 2])
        assert_same_partition(frame.seq.linkage(12, method=method)["cluster"], labels)


def test_ward_with_ties_is_the_same_in_each_regime():
    first, *others = (measured(2300, "constant").seq.ward_tree() for _ in each_regime())
    assert all(tree.equals(first) for tree in others)
    # The heights of Ward's tree add up to the sum of squares, whichever way its ties went.
    total = (square(2300, "constant") ** 2).sum() / 2300
    assert (first["height"] ** 2).sum() == pytest.approx(total, rel=1e-5)


@pytest.mark.parametrize(
    ("n", "costs", "n_partitions"),
    [(2300, "by state", 2), (2300, "constant", 2), (700, "rates", 35)],
)
def test_quality(rng, n, costs, n_partitions):
    partitions = [column(n, "cluster") * k + rng.integers(k, size=n) for k in [1, 7] + [2] * 33]
    table = pl.DataFrame(partitions[:n_partitions])
    weight = column(n, "w").astype(float)
    d = square(n, costs)
    expected = pl.DataFrame(full_matrix.criteria(d, weight, partitions[:n_partitions]))
    for _ in each_regime():
        frame = measured(n, costs).hstack(table).seq.weighted("w", kind="frequency")
        assert_columns(frame.seq.quality(table.columns), expected.to_dict())
        widths = frame.seq.silhouettes()["silhouette"]
        assert_close(widths, full_matrix.silhouettes(d, weight, partitions[0]))


def test_quality_of_few_sequences_in_many_groups(rng):
    rows = rng.integers(60, size=2000)
    labels = rng.permutation(2000) % 400
    frame = measured(700)[rows].with_columns(cluster=labels)
    (expected,) = full_matrix.criteria(square(700)[np.ix_(rows, rows)], np.ones(2000), [labels])
    assert_columns(frame.seq.quality(), expected)


@pytest.mark.parametrize(("n", "costs"), [(2300, "constant"), (5800, "by state")])
def test_flags_and_neighbours(n, costs):
    d = square(n, costs)
    expected = full_matrix.flags(d, column(n, "cluster"))
    nearest = np.sort(np.partition(d, 4)[:, :5])[:, 1:]
    for _ in each_regime():
        frame = measured(n, costs)
        assert_columns(frame.seq.flag_deviant(baseline="all"), expected)
        assert_close(frame.seq.nearest_neighbors(4)["nearest_distance"].to_list(), nearest, 1e-6)


def test_past_the_limit_of_a_test_the_statistics_stay_exact():
    n = 5800
    d = square(n)
    weight = column(n, "w").astype(float)
    r2 = full_matrix.pseudo_r2(d, weight, column(n, "cluster"))
    x = weight * (column(n, "x") - np.average(column(n, "x"), weights=weight))
    slope_r2 = -(x @ d @ x) / (x @ column(n, "x")) / (weight @ d @ weight / weight.sum())
    frame = measured(n).seq.weighted("w")
    for term, expected in [("C(cluster)", r2), ("x", slope_r2)]:
        found = frame.seq.discrepancy(term, permutations=19).head(1)
        assert_columns(found, {"pseudo_r2": expected, "n_tested": 5000, "p_value": 0.05})


@pytest.mark.parametrize("method", ["pearson", "spearman"])
@pytest.mark.parametrize("costs", ["by state", "constant"])
def test_mantel(method, costs):
    n = 1900
    expected = full_matrix.mantel(square(n, costs), square(n, costs, "home"), method)
    tables = []
    for _ in each_regime():
        frame = measured(n, costs, "home", measured(n, costs))
        tables.append(frame.seq.mantel(method=method, permutations=9))
        assert_columns(tables[-1], {"r": expected, "p_value": 0.1})
        assert_columns(tables[-1], {"null_mean": tables[0]["null_mean"]})


def test_scaling():
    squared = square(2300) ** 2
    centred = squared - squared.mean(axis=0) - squared.mean(axis=1)[:, None] + squared.mean()
    values, vectors = eigsh(-centred / 2, 3, which="LA", v0=column(2300, "x"))
    for _ in each_regime():
        assert_close(measured(2300).seq.mds_eigenvalues(3)["eigenvalue"], values[::-1])
        first = measured(2300).seq.mds(1)["mds_1"].abs()
        np.testing.assert_allclose(first, abs(vectors[:, -1]) * values[-1] ** 0.5, atol=1e-3)


@pytest.mark.parametrize(("n", "most"), [(2300, 1.05), (5800, 1.1)], ids=["whole", "in pieces"])
def test_a_seriation_is_about_as_short_as_the_greedy_path(n, most):
    d = square(n)
    greedy = [0]
    barred = np.zeros(n)
    for _ in range(n - 1):
        barred[greedy[-1]] = np.inf
        greedy.append((d[greedy[-1]] + barred).argmin())
    ranks = measured(n).seq.seriate()["order"]
    assert ranks.sort().to_list() == list(range(1, n + 1))
    path = ranks.arg_sort().to_numpy()
    assert d[path[:-1], path[1:]].sum() < most * d[greedy[:-1], greedy[1:]].sum()


def test_fanny_is_a_fixed_point_of_its_definition():
    n = 5800
    d = square(n)
    found = measured(n).seq.fanny(2, m=1.15, name="found", starts=1)
    u = found.select(pl.selectors.starts_with("membership_")).to_numpy()
    v = u**1.15 / (u**1.15).sum(axis=0)
    a = d @ v - (v * (d @ v)).sum(axis=0) / 2
    expected = a ** (-1 / 0.15)
    assert u.std() > 0.1
    np.testing.assert_allclose(u, expected / expected.sum(axis=1, keepdims=True), atol=1e-4)


@pytest.mark.parametrize(("n", "tolerance"), [(2300, 1e-6), (5800, 0.015)])
def test_linked_lives_by_every_pairing_and_by_draws(n, tolerance):
    frame = people(n).with_columns(partner=pl.col("work").shift(1).fill_null(pl.col("work")))
    cells = frame["work"].list.to_array(24).to_physical().to_numpy()
    partners = np.vstack([cells[:1], cells[:-1]])
    first, second = (np.eye(5, dtype=np.float32)[each].reshape(n, -1) for each in (cells, partners))
    pairings = (24 - first @ second.T).astype(np.uint8)
    more_distant = 1 - np.bincount(pairings.ravel(), minlength=25).cumsum() / n**2
    found = frame.seq.linked_lives(["work", "partner"])
    np.testing.assert_array_equal(found["linked_distance"], pairings.diagonal())
    np.testing.assert_allclose(found["linked_v"], more_distant[pairings.diagonal()], atol=tolerance)
