"""The steps of a joint analysis against fixtures/domains.R."""

import functools

import polars as pl

from tests.against_r.people import (
    assert_close,
    assert_columns,
    assert_same_partition,
    results,
    with_domains,
)

R = results("domains.json")
DOMAINS = ["work", "home", "family"]
DISTANCES = [f"{domain}_om" for domain in DOMAINS]
WHOLE = pl.col("without").is_null()


@functools.cache
def separate():
    return with_domains(*DOMAINS).seq.om(DOMAINS)


def joined():
    return separate().seq.joint()


def test_association():
    assert_close(separate().seq.cronbach()["alpha"], R["alpha"])
    components = separate().seq.domain_pca()
    assert_close(components["eigenvalue"].gather_every(3), R["eigenvalues"])
    assert_close(components["loading"], R["loadings"])


def test_association_of_states():
    assert_columns(separate().seq.state_association(DOMAINS[:2]), R["states"], 1e-8)


def test_difference_between_subgroups():
    found = separate().seq.mantel_difference(DISTANCES[:2], by="sex")
    assert_columns(found, R["difference"])


def test_fit_without_a_domain():
    found = joined().seq.joint_fit(without=["family_om"])
    assert_close(found["r"], R["fit"] + R["fit_without_family"])


def test_partitions_and_their_dispersion():
    assert_columns(joined().seq.joint_partitions(3).filter(WHOLE), R["partition"])
    found = joined().seq.dispersion("type")
    for distance, expected in zip([*DISTANCES, "joint"], R["dispersion"], strict=True):
        assert_columns(found.filter(distance=distance), expected)


def test_scaling():
    assert_columns(joined().seq.joint_mds(2).filter(dimensions=2), R["scaling"])


def test_the_whole_analysis():
    found = separate().seq.joint_analysis(k=3, permutations=19)
    assert_close(found.mantel["r"], R["mantel"])
    assert_same_partition(found.frame["cluster"], R["labels"])
