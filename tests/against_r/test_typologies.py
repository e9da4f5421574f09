"""Neighbours, clusters and their quality against fixtures/typologies.R."""

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest

import polars_seq as ps
from benchmarks.criteria import R_NAMES
from tests.against_r.people import (
    assert_close,
    assert_columns,
    assert_same_partition,
    counted,
    measured,
    results,
    with_domains,
)

R = results("typologies.json")
CRITERIA = {r_name: name for name, r_name in R_NAMES.items()}


def total_to_medoids(clustered, weight):
    medoid = dict(clustered.seq.medoids().select("cluster", "id").rows())
    column = [medoid[cluster] - 1 for cluster in clustered["cluster"]]
    return (clustered.seq.matrix()[np.arange(clustered.height), column] * weight).sum()


def test_distances_to_one_sequence():
    assert_close(measured().seq.distance_to(6)["reference_distance"], R["to_seventh"], 1e-6)
    assert_close(measured().seq.distance_to(R["ideal"])["reference_distance"], R["to_ideal"], 1e-6)


def test_pairs_in_a_file_and_in_sql(tmp_path):
    path = measured().seq.export_distances(tmp_path / "pairs.parquet")
    queried = ps.sql("from people_pairs", people=measured())
    for pairs in (pl.read_parquet(path), queried):
        left, right = pairs.select(cs.contains("id"))
        found = pairs.filter((left == 7) | (right == 7), left < right)["work_om"]
        assert_close(found.sort(), sorted(R["to_seventh"])[1:], 1e-6)


def test_nearest_neighbors():
    found = measured().seq.nearest_neighbors(4)["nearest_distance"]
    assert_close(found.to_list(), R["nearest"], 1e-6)


@pytest.mark.parametrize("expected", R["weighted_pam"], ids=lambda each: each["k"])
def test_weighted_pam(expected):
    frame = counted().drop("cluster")
    assert_same_partition(frame.seq.pam(expected["k"], starts=1)["cluster"], expected["labels"])
    total = total_to_medoids(frame.seq.pam(expected["k"]), frame["w"].to_numpy())
    assert total <= expected["objective"] * (1 + 1e-6)


@pytest.mark.parametrize(("sample", "excess"), [(90, 1e-6), (45, 0.04)])
def test_clara_comes_near_pam(sample, excess):
    found = measured().drop("cluster").seq.clara(3, sample=sample)
    assert total_to_medoids(found, 1) == pytest.approx(R["pam_objective"], rel=excess)


def test_weighted_quality():
    expected = {CRITERIA[name]: value for name, value in R["quality"].items()}
    assert_columns(counted().seq.quality(), expected, 1e-4)
    assert_close(counted().seq.silhouettes()["silhouette"], R["silhouettes"])
    assert_close(counted().seq.silhouettes(weighted=True)["silhouette"], R["silhouettes_weighted"])


def test_ward():
    root = measured().select((pl.col("wage") + pl.col("id") / 1000).sqrt()).to_numpy()
    frame = measured().select("id").seq.with_matrix(measured().seq.matrix() + abs(root - root.T))
    assert_close(frame.seq.ward_tree()["height"], R["ward"]["heights"])
    for k, labels in enumerate(R["ward"]["labels"], 2):
        assert_same_partition(frame.seq.ward(k)["cluster"], labels)
    expected = {CRITERIA[name]: values for name, values in R["ward"]["quality"].items()}
    assert_columns(frame.seq.compare_partitions(range(2, 6), methods="ward"), expected, 1e-4)


def test_medoids_and_new_cases():
    assert counted().seq.medoids()["id"].to_list() == R["medoids"]
    newcomers = with_domains("family").head(15).select(work="family", work_start="family_start")
    newcomers = newcomers.seq.assign(counted())
    assert newcomers["cluster"].to_list() == R["assigned"]["cluster"]
    assert_close(newcomers["cluster_distance"], R["assigned"]["distance"], 1e-6)


@pytest.mark.parametrize(("covariate", "people"), [("age", measured), ("area", counted)])
def test_remaining_association(covariate, people):
    partitions = {f"k{k}": labels for k, labels in enumerate(R["ward"]["labels"], 2)}
    frame = people().hstack(pl.DataFrame(partitions))
    found = frame.seq.remaining_association(covariate, cluster=list(partitions), permutations=0)
    assert_columns(found, {name.lower(): each for name, each in R["remaining"][covariate].items()})


def test_agreement_of_partitions():
    frame = measured().with_columns(ward=pl.Series(R["ward"]["labels"][-1]))
    assert_columns(frame.seq.agreement(["type", "ward"]), {"adjusted_rand": R["adjusted_rand"]})
    assert_columns(frame.seq.cluster_association(["area", "type"]), R["association"], 1e-8)


def test_closeness_to_medoids():
    found = counted().seq.representativeness()
    assert_close(found.select(cs.starts_with("representativeness_")), R["representativeness"])
    for name, options in {
        "memberships": {},
        "memberships_with_noise": {"m": 2, "noise": 12},
    }.items():
        found = counted().seq.medoid_memberships(**options)
        assert_close(found.select(cs.starts_with("membership_")), R[name])


def test_fuzzy_clara_finds_the_best_medoids():
    expected = dict(R["fuzzy"])
    found = counted().drop("cluster").seq.fuzzy_clara(3)
    medoids = found.filter(pl.max_horizontal(cs.starts_with("membership_")) == 1)
    assert set(medoids["id"]) >= set(expected.pop("medoids"))
    assert_columns(found.seq.soft_quality(), expected)


def test_seriate():
    path = measured().seq.seriate()["order"].arg_sort().to_numpy()
    assert measured().seq.matrix()[path[:-1], path[1:]].sum() <= R["path_length"]
    along = np.array(R["first_axis"])[measured().seq.seriate(method="mds")["order"].arg_sort()]
    steps = np.diff(along) * np.sign(along[-1] - along[0])
    assert steps.min() > -1e-6
