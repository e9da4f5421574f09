"""Joint distances and the joint analysis against R's values on real data."""

import numpy as np
import polars as pl
import pytest

from tests.support import (
    assert_matrix_matches,
    case_costs,
    case_frame,
    case_with_om,
    domain_names,
    reference_cases,
)

HOW = {"costs": "costs", "combined": "states", "sum": "distances"}


def with_joint(case, kind="frequency"):
    distance = case["settings"]["distance"]
    options = {
        "how": HOW[distance["joint"]],
        "domain_weights": distance.get("cweight"),
        "link": distance.get("link", "sum"),
        "norm": distance.get("norm"),
    }
    if distance["joint"] == "combined":
        options |= case_costs(case)
    if distance["method"] == "OM":
        return case_with_om(case, kind=kind).seq.joint(**options)
    frame = case_frame(case)
    for name in domain_names(case):
        frame = frame.seq.distance("ham", sequence=name, costs=case_costs(case)["costs"])
    return frame.seq.joint(**options)


def is_association(case):
    return case["settings"]["analysis"] == "association"


def close(found, expected, tolerance=1e-5):
    expected = np.array(expected, dtype=float)
    found = np.asarray(found, dtype=float).reshape(expected.shape)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=1e-7)


@reference_cases("multichannel")
def test_joint_distances(case):
    assert_matrix_matches(with_joint(case).seq.matrix("joint"), case["expected"])


@pytest.mark.parametrize("method", ["pearson", "spearman"])
@reference_cases("joint", is_association)
def test_association_and_fit(case, method):
    frame, size = with_joint(case, kind="sampling"), len(case["data"])
    ranks = "spearman_weighted_ranks" if case["settings"]["weights"] else "spearman_merged_ties"
    expected = case["expected"]["pearson" if method == "pearson" else ranks]
    tolerance = 1e-5 if method == "pearson" else 1e-4
    domains = [f"{name}_om" for name in domain_names(case)]

    mantel = frame.seq.mantel(domains, method=method)
    close(mantel["r"], np.array(expected["mantel"])[np.triu_indices(size, 1)], tolerance)
    assert mantel["n"].unique().to_list() == [case["rows"]]
    alpha = frame.seq.cronbach(method=method)["alpha"]
    close(alpha, [expected["alpha"], *expected["alpha_without"]], tolerance)
    pca = frame.seq.domain_pca(method=method)
    close(pca["eigenvalue"][::size], expected["eigenvalues"], tolerance)
    close(pca["loading"], np.transpose(expected["loadings"]), tolerance)

    fit = frame.seq.joint_fit(method=method)
    assert fit["without"][::size].to_list() == [None, *domains]
    close(
        fit["r"], [expected["cor_joint"], *np.transpose(expected["cor_joint_without"])], tolerance
    )
    close(fit["ssc"][::size], [expected["SSC"], *expected["SSC_without"]], tolerance)
    close(fit["mean_ssc"][::size], [expected["mean_SSC"], *expected["mean_SSC_without"]], tolerance)


def r2(frame, labels, distance):
    scored = frame.with_columns(given=pl.Series(labels)).seq.dispersion("given", distance=distance)
    return 1 - (scored["ratio"] * scored["n"]).sum() / scored["n"].sum()


@reference_cases("joint", is_association)
def test_partitions(case):
    frame, settings, expected = with_joint(case), case["settings"], case["expected"]
    domains = [f"{name}_om" for name in domain_names(case)]
    spread = frame.seq.dispersion()
    for distance, scores in zip([*domains, "joint"], expected["partition"], strict=True):
        own = spread.filter(distance=distance)
        close(own["dispersion"], scores["w_bar_g"])
        close(own["ratio"], scores["r_g"])
        close(r2(frame, settings["labels"], distance), scores["R2"])
    for p, domain in enumerate(domains):
        close(r2(frame, settings["labels_own"][p], domain), expected["R2_own"][p])
        for q, other in enumerate(domains):
            close(r2(frame, settings["labels_without"][p], other), expected["R2_without"][q][p])


@reference_cases("joint", lambda case: case["settings"]["analysis"] == "states")
def test_state_association(case):
    found = case_frame(case).seq.state_association()
    for column, key in {"cramers_v": "V", "likelihood_ratio": "LRT", "df": "df"}.items():
        close(found[column], [pair[key] for pair in case["expected"]["pairs"]], 1e-9)
