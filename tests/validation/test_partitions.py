"""Agreement, arbitrariness, consensus, and PAM from Ward."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_seq as ps
from benchmarks.calibration import generators
from tests.support import lives


def types(k=3, n=90):
    codes, labels = generators.types(np.random.default_rng(1), n, k, sd=2)
    return generators.frame_of(work=codes, type=labels).seq.om()


def on_a_line(x):
    x = np.asarray(x, dtype=float)
    return pl.DataFrame({"x": x}).seq.with_matrix(np.abs(x[:, None] - x))


def rand_by_pairs(a, b, weight):
    counts = np.zeros((2, 2))
    for i, j in combinations(range(len(a)), 2):
        counts[int(a[i] == a[j]), int(b[i] == b[j])] += weight[i] * weight[j]
    (neither, only_b), (only_a, both) = counts
    spread = (both + only_a) * (only_a + neither) + (both + only_b) * (only_b + neither)
    return 2 * (both * neither - only_a * only_b) / spread if only_a + only_b else 1.0


@given(st.integers(2, 25), st.integers(0, 999), st.booleans())
def test_agreement_counts_pairs(n, seed, is_weighted):
    generator = np.random.default_rng(seed)
    a, b = generator.integers(4, size=(2, n))
    weight = generator.uniform(0.2, 3, n) if is_weighted else np.ones(n)
    frame = pl.DataFrame({"a": a, "b": b, "w": weight}).seq.weighted("w")
    found = frame.seq.agreement(["a", "b"])["adjusted_rand"].item()
    assert found == pytest.approx(rand_by_pairs(a, b, weight), abs=1e-9)


def test_agreement_takes_each_pair_on_its_own_rows():
    frame = pl.DataFrame({"a": [1, 1, 2, 2], "b": [5, 5, 6, 6], "c": [1, 1, 2, None]})
    assert frame.seq.agreement(["a", "b", "c"])["n"].to_list() == [4, 3, 3]
    with pytest.raises(ps.SeqError, match="two or more"):
        frame.seq.agreement("a")


def three_apart():
    """Three groups that share no state, so that any two may as well share a cluster."""
    pairs = ("AB", "CD", "EF")
    texts = [a * t + b * (12 - t) for a, b in pairs for t in range(1, 12)]
    return lives(*texts).seq.om(costs="constant")


def test_pam_warns_of_an_arbitrary_partition_and_of_no_other():
    with pytest.warns(ps.SeqWarning, match="2 clusters are arbitrary.*33% of the people are tied"):
        found = three_apart().seq.pam(2).seq.arbitrariness()
    assert found.is_arbitrary
    assert found.tied == pytest.approx(1 / 3)
    assert f"index of {found.adjusted_rand:.2f}" in str(found)
    firm = three_apart().seq.pam(3).seq.arbitrariness()
    assert (firm.is_arbitrary, firm.adjusted_rand, firm.tied) == (False, 1, 0)


def test_equal_objectives_are_arbitrary_without_any_tied_person():
    found = on_a_line([0, 1, 2, 100, 101, 102, 200, 201, 202]).seq.pam(2, starts=1)
    found = found.seq.arbitrariness(method="pam")
    assert found.is_arbitrary
    assert found.tied == 0


@pytest.mark.parametrize(("last", "expected"), [(20, True), (30, False)])
def test_tied_merges_are_arbitrary(last, expected):
    frame = on_a_line([0, 0, 0, 10, 10, 10, last, last, last]).seq.ward(2)
    found = frame.seq.arbitrariness(method="ward")
    assert (found.is_arbitrary, found.tied) == (expected, None)


@given(st.integers(0, 999), st.integers(2, 5))
def test_pam_from_ward_makes_the_best_swaps_from_wards_medoids(seed, k):
    points = np.random.default_rng(seed).normal(size=(20, 3))
    frame = pl.DataFrame({"id": range(20)})
    frame = frame.seq.with_matrix(np.linalg.norm(points[:, None] - points, axis=2))
    square = frame.seq.matrix().astype(np.float32).astype(float)

    def objective(medoids):
        return square[medoids].min(axis=0).sum()

    medoids = frame.seq.ward(k).seq.medoids()["id"].to_list()
    while True:
        swaps = [[*medoids[:i], new, *medoids[i + 1 :]] for i in range(k) for new in range(20)]
        if objective(best := min(swaps, key=objective)) >= objective(medoids) - 1e-9:
            break
        medoids = best
    found = frame.seq.pam(k, init="ward")
    assert objective(found.seq.medoids()["id"].to_list()) == pytest.approx(objective(medoids))
    compared = frame.seq.compare_partitions(k, methods="pam_ward")
    assert compared["pseudo_r2"].item() == pytest.approx(found.seq.quality()["pseudo_r2"].item())


def test_consensus_is_certain_of_types_and_not_of_noise():
    found = types().seq.consensus(3, methods=["pam", "ward"], replicates=10)
    assert found.seq.agreement(["cluster", "type"])["adjusted_rand"].item() == 1
    assert found["cluster_certainty"].min() == found["cluster_agreement"].max() == 1
    noise = generators.frame_of(work=generators.independent(np.random.default_rng(0), 90))
    found = noise.seq.om().seq.consensus(3, replicates=20)
    assert found["cluster_certainty"].mean() < 0.75
    assert found["cluster_agreement"][0] < 0.4


def test_consensus_doubts_the_person_in_between():
    found = on_a_line([*range(10), 54.5, *range(100, 110)]).seq.consensus(2)
    assert found.filter(pl.col("cluster_certainty") < 1)["x"].to_list() == [54.5]


def test_consensus_follows_sampling_weights():
    frame = on_a_line([0, 1, 10, 11, 90]).with_columns(w=pl.Series([1.0, 1, 1, 1, 1e-4]))
    assert frame.seq.consensus(2)["cluster"].to_list() == [1, 1, 1, 1, 2]
    found = frame.seq.weighted("w").seq.consensus(2)
    assert found["cluster"].to_list() == [2, 2, 1, 1, 1]
