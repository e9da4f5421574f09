"""What follows the flags, against fixtures/deviant_cases.R."""

import functools

import numpy as np
import polars as pl
import pytest

from tests.against_r.people import (
    assert_close,
    assert_columns,
    assert_same_partition,
    measured,
    results,
)

R = results("deviant_cases.json")


@functools.cache
def flagged():
    return measured().seq.flag_deviant(mean_threshold=1.3, medoid_threshold=1.3, quantile=0.7)


def test_flags_and_their_counts():
    assert_columns(flagged(), R["flags"])
    assert_columns(flagged().seq.deviance_summary(), R["by_cluster"])
    settings = {"thresholds": [1.2, 1.5], "neighbors": [3, 5], "quantiles": [0.7, 0.9]}
    sweep = measured().seq.deviance_sweep(**settings)
    assert_columns(sweep.sort("threshold", "neighbors", "quantile"), R["sweep"])


def test_explanations():
    assert_columns(flagged().seq.explain_deviant().filter("deviant"), R["explained"])


def test_subtypes():
    assert_same_partition(flagged().seq.refine(3).filter("deviant")["subtype"], R["subtypes"])


def test_memberships():
    found = flagged().seq.medoid_memberships().seq.deviance_memberships()
    for flag, expected in R["memberships"].items():
        assert_columns(found.filter(flag=flag), expected)


def test_models_without_the_deviant_cases():
    found = flagged().seq.regression_sensitivity(
        "cluster ~ sex + age", reference={"cluster": 1, "sex": "f"}, errors="plain"
    )
    changes = found.seq.coefficient_changes()
    everyone = R["sensitivity"]["all"]
    for sample, expected in R["sensitivity"].items():
        assert_columns(found.filter(sample=sample), expected, 1e-4)
        if sample != "all":
            shift = np.subtract(expected["estimate"], everyone["estimate"])
            in_errors = shift / everyone["std_error"]
            both = {"shift": shift, "shift_in_errors": in_errors}
            assert_columns(changes.filter(sample=sample), both, 1e-3)


def test_shifts_beside_random_ones():
    expected = dict(R["shift"])
    found = flagged().seq.coefficient_shifts("wage ~ age", samples="without_deviant", draws=999)
    slope = found.filter(pl.col("term") == "age").row(0, named=True)
    assert_close(slope["shift"], expected.pop("shift"))
    # Both draw at random; this is three standard errors of a quantile.
    assert {name: slope[name] for name in expected} == pytest.approx(expected, abs=0.004)
