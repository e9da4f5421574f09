"""The figures of Piccarreta's "Joint Sequence Analysis": six simulations and a household panel."""

import functools

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.spatial.distance import squareform

import polars_seq as ps

# For each simulation: α, α without 5, λ1, λ2, r(d5, joint), r(d5, joint without 5), mean SSC, and
# R² of domains 5 and 1.
PAPER = np.array([
    [0.935, 0.914, 3.97, 0.37, 0.904, 0.888, 0.768, 0.935, 0.957],
    [0.881, 0.914, 3.44, 0.75, 0.587, 0.468, 0.660, 0.495, 0.957],
    [0.852, 0.914, 3.29, 0.90, 0.437, 0.287, 0.627, 0.293, 0.957],
    [0.805, 0.914, 3.18, 1.00, 0.205, 0.045, 0.598, 0.056, 0.957],
    [0.877, 0.914, 3.42, 0.81, 0.562, 0.467, 0.667, 0.897, 0.957],
    [0.737, 0.625, 2.63, 1.69, 0.790, 0.682, 0.475, 0.935, 0.101],
])  # fmt: skip
COLUMNS = ["alpha", "alpha_4", "first", "second", "r", "r_4", "mean_ssc", "r2_5", "r2_1"]
D1, D2, D3, D4, D5 = DOMAINS = [f"d{p}_om" for p in range(1, 6)]
ALL = pl.col("without").is_null()


@functools.cache
def analysed(simulation):
    return ps.datasets.domains(simulation).seq.joint_analysis(k=5, permutations=19)


def figures(result):
    whole, scores = result.fit.filter(ALL, domain=D5), result.partitions.filter(ALL)
    return [
        *result.cronbach["alpha"][[0, 5]],
        *result.pca["eigenvalue"][[0, 5]],
        whole["r"].item(),
        result.fit.filter(without=D5, domain=D5)["r"].item(),
        whole["mean_ssc"].item(),
        *scores["pseudo_r2_sq"][[4, 0]],
    ]


@pytest.fixture(scope="module")
def ours():
    return np.array([figures(analysed(simulation)) for simulation in range(1, 7)])


@pytest.mark.parametrize("column", range(9), ids=COLUMNS)
def test_each_ordering_of_the_simulations(ours, column):
    theirs, own = PAPER[:, column], ours[:, column]
    # Simulations 2 and 5 agree in the paper to within the noise of a draw, except in R².
    clearly_above = theirs[:, None] > theirs + (
        0.07 if COLUMNS[column] in ("first", "second") else 0.026
    )
    assert (own[:, None] > own)[clearly_above].all()
    equal = theirs[:, None] == theirs
    np.testing.assert_allclose((own[:, None] - own)[equal], 0, atol=0.01)


def test_the_papers_readings(ours):
    alpha, alpha_4, _, second, r, r_4, _, r2_5, r2_1 = ours.T
    assert (np.diff(alpha[:4]) < 0).all()
    assert (alpha_4 > alpha).tolist() == [False, True, True, True, True, False]
    assert (r > r_4).all()
    assert r[4] < 0.65 and r2_5[4] > 0.85
    assert second[5] > 1.5 and (second[:5] < 1.02).all()
    assert r2_1[5] < 0.2 and r2_5[5] > 0.9
    assert all(analysed(s).partitions.filter(ALL)["ceiling"][:5].min() > 0.9 for s in range(1, 7))


def test_two_blocks_fit_better_without_a_domain_of_the_smaller_and_worse_without_the_larger():
    whole, *without = analysed(6).partitions.filter(distance="joint")["pseudo_r2_sq"]
    assert min(without[:2]) > whole + 0.08
    assert max(without[2:5]) < whole - 0.08
    assert min(without[5:]) > 0.95  # Without a whole block.


@pytest.mark.parametrize(
    ("simulation", "blocks", "alone", "undescribed", "words"),
    [
        (1, [DOMAINS], [], [], "joint analysis of all the domains is supported"),
        (4, [DOMAINS[:4]], [D5], [D5], "d5 stands alone"),
        (5, [DOMAINS], [], [], "without d5)"),
        (6, [[D1, D2], [D3, D4, D5]], [], [D1, D2], "fails to describe d1 ("),
    ],
)
def test_the_findings(simulation, blocks, alone, undescribed, words):
    result = analysed(simulation)
    assert (result.blocks, result.alone, result.undescribed) == (blocks, alone, undescribed)
    assert words in str(result)


def test_the_verdicts():
    verdicts = [analysed(simulation).verdict for simulation in range(1, 7)]
    assert verdicts == ["joint", "joint", "blocks", "blocks", "joint", "blocks"]


def test_the_one_call_is_the_steps_on_one_sample():
    frame = ps.datasets.domains(1, n=80).select("id", "^d[12](_start)?$")
    frame = frame.with_columns(pl.when(pl.col("id") > 3).then("d2")).lazy()
    with pytest.warns(ps.SeqWarning) as caught:
        result = frame.seq.joint_analysis(permutations=9)
    assert any("Left out 3 people" in str(warning.message) for warning in caught)
    assert "3 rows without every domain" in str(result)
    assert (result.k, result.frame.height, result.frame["cluster"].null_count()) == (5, 80, 3)
    complete = result.frame.drop_nulls()
    assert_frame_equal(result.mantel, complete.seq.mantel(result.domains, permutations=9))
    assert_frame_equal(result.dispersion, complete.seq.dispersion())
    assert_frame_equal(complete.seq.ward(5, distance="joint", overwrite=True), complete)


def test_the_household_panel():
    r = squareform([0.262, 0.114, -0.034, 0.164, -0.025, -0.046]) + np.eye(4)
    noise = np.random.default_rng(0).normal(size=(20 * 19 // 2, 4))
    uncorrelated = np.linalg.qr(noise - noise.mean(axis=0))[0]
    frame = pl.DataFrame({"id": range(20)})
    names = ["employment", "housing", "marital", "children"]
    for name, pairs in zip(names, np.linalg.cholesky(r) @ uncorrelated.T, strict=True):
        frame = frame.seq.with_matrix(squareform(pairs + 1), name=name)
    pca = frame.seq.domain_pca()
    np.testing.assert_allclose(
        frame.seq.cronbach()["alpha"], [0.24, 0.09, 0.03, 0.18, 0.4], atol=0.01
    )
    np.testing.assert_allclose(pca["eigenvalue"][::4], [1.38, 1.0, 0.9, 0.73], atol=0.01)
    np.testing.assert_allclose(pca["loading"][:4], [0.7, 0.74, 0.55, -0.18], atol=0.01)


def test_the_simulator():
    assert_frame_equal(ps.datasets.domains(3, n=9, seed=1), ps.datasets.domains(3, n=9, seed=1))
    assert not ps.datasets.domains(3, n=9).equals(ps.datasets.domains(3, n=9, seed=1))
    assert ps.datasets.domains(6, n=0).height == 0
    with pytest.raises(ps.SeqError, match="1 to 6"):
        ps.datasets.domains(7)
