"""Simulations and bootstraps against fixtures/resampling.R. Both sides draw at random, so each
tolerance is three or four standard errors of the difference."""

import numpy as np
import polars as pl
import pytest

from tests.against_r.people import assert_close, assert_columns, measured, results

R = results("resampling.json")


def clustered(labels):
    return measured().with_columns(cluster=pl.Series(labels))


@pytest.mark.parametrize("null", R["null"])
def test_null_models(null):
    expected = R["null"][null]
    found = measured().seq.null_test(range(2, 5), method="ward_d", null=null, replicates=199)
    assert_close(found["silhouette"], expected["silhouette"])
    errors = (found["null_mean"].to_numpy() - expected["null_mean"]) / expected["null_sd"]
    assert np.abs(errors).max() < 0.35
    np.testing.assert_allclose(found["null_sd"], expected["null_sd"], rtol=0.25)


def test_stability():
    expected = R["stability"]
    found = clustered(expected["labels"]).seq.stability(method="ward", resamples=300)
    np.testing.assert_allclose(found.clusters["jaccard"], expected["jaccard"], atol=0.05)


def test_consensus():
    expected = R["consensus"]
    found = clustered(expected["labels"]).seq.consensus(3, replicates=200, name="ours")
    assert found.seq.agreement(["cluster", "ours"])["adjusted_rand"].item() > 0.9
    assert np.abs(found["ours_certainty"].to_numpy() - expected["certainty"]).mean() < 0.025


def test_rarcat():
    expected = R["rarcat"]
    found = clustered(expected["labels"]).seq.rarcat(
        "cluster ~ sex + age", method="ward", replicates=300, reference={"sex": "f"}
    )
    found = found.filter(pl.col("term").str.contains("sex"))
    assert_columns(found, {"naive_estimate": expected["naive_estimate"]})
    assert_columns(found, {"naive_std_error": expected["naive_std_error"]})
    np.testing.assert_allclose(found["estimate"], expected["estimate"], atol=0.025)
    np.testing.assert_allclose(found["sd_replicate"], expected["sd_replicate"], rtol=0.2)
