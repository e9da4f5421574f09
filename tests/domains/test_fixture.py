"""Invented domains against TraMineR's values, which tests/fixtures/joint.R generated."""

import json

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from scipy.spatial.distance import squareform

from tests.support import FIXTURES, lives

R = json.loads((FIXTURES / "joint.json").read_text(encoding="utf-8"))
LIVES = pl.DataFrame(lives(*rows, name=name)[name] for name, rows in R["sequences"].items())
LIVES = LIVES.seq.time_axis(start=1)


@pytest.mark.parametrize(
    ("key", "options"),
    [
        ("costs", {}),
        ("weighted_mean", {"domain_weights": [1, 2, 0.5], "link": "mean"}),
        ("maxdist", {"norm": "maxdist"}),
        ("states", {"how": "states"}),
    ],
)
def test_joint_om(key, options):
    found = LIVES.seq.om(cs.list()).seq.joint(**options).seq.matrix("joint")
    np.testing.assert_allclose(squareform(found), R[key], rtol=1e-6)


def test_joint_hamming():
    frame = LIVES
    for name in R["sequences"]:
        frame = frame.seq.distance("ham", sequence=name, costs="trate")
    found = frame.seq.joint().seq.matrix("joint")
    np.testing.assert_allclose(squareform(found), R["hamming"], rtol=1e-6)


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_correlations(method):
    frame, expected = LIVES.seq.om(cs.list()).seq.joint(), np.array(R[method])
    found = frame.seq.mantel(method=method)["r"]
    np.testing.assert_allclose(found, expected[np.triu_indices(4, 1)], rtol=1e-5)
    fit = frame.seq.joint_fit(method=method, without=[])
    np.testing.assert_allclose(fit["r"], expected[3, :3], rtol=1e-5)


def test_alpha():
    assert LIVES.seq.om(cs.list()).seq.cronbach()["alpha"][0] == pytest.approx(R["alpha"], 1e-5)
