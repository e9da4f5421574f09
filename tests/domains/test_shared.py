"""Tests allow for what domains share, and depend on no order of theirs."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_seq as ps
from benchmarks.calibration.generators import MISSING, chain, frame_of
from polars_seq.stats.permutations import PermutationTest
from tests.domains import naive

N = 120


def lives(after, seed=0):
    """Independent chains, in which 40% get the codes `after` from the same time on."""
    generator = np.random.default_rng(seed)
    gone = np.arange(12) >= np.where(np.arange(N) % 5 < 2, generator.integers(2, 7, N), 12)[:, None]
    a, b = (np.where(gone, code, chain(generator, N, 12, stay=0.8)) for code in after)
    return frame_of(a=a, b=b)


def mantel(frame, **options):
    frame = frame.seq.om(["a", "b"], missing="state")
    return frame.seq.mantel(permutations=99, **options).row(0, named=True)


@pytest.mark.parametrize("after", [(MISSING, MISSING), (4, 4), (4, 5), (4, MISSING)])
def test_leaving_or_dying_in_both_domains_is_chance(after):
    found = mantel(lives(after))
    assert found["r"] > 0.2
    assert found["excess"] == found["r"] - found["null_mean"] == pytest.approx(0, abs=0.03)
    assert found["p_value"] > 0.05


@pytest.mark.parametrize("after", [MISSING, 4])
def test_domains_on_different_time_axes_share_it_too(after):
    frame = lives((after, after)).with_columns(pl.col("b").list.gather_every(2, offset=1))
    assert mantel(frame)["null_mean"] > 0.15


def test_shared_states_can_be_named_or_denied():
    frame = lives((4, 4))
    assert mantel(frame, shared_states=["E"]) == mantel(frame)
    assert mantel(frame, shared_states=[])["p_value"] == 0.01
    for bad, message in [(["dead"], "no two of"), ("E", "a list of states")]:
        with pytest.raises(ps.SeqError, match=message):
            mantel(frame, shared_states=bad)
    with pytest.raises(ps.SeqError, match="is for tests"):
        frame.seq.om(["a", "b"]).seq.mantel(shared_states=["E"])


@pytest.mark.parametrize("noise", [0, 0.01, 0.04])
def test_a_near_copy_is_associated_though_its_states_coincide(noise):
    generator = np.random.default_rng(1)
    a = chain(generator, N, stay=0.8)
    b = np.where(generator.random(a.shape) < noise, (a + 1) % 4, a)
    found = mantel(frame_of(a=a, b=b))
    assert (found["p_value"], found["n_permuted"]) == (0.01, N)


def test_holes_that_the_domains_do_not_share_cost_no_power():
    generator = np.random.default_rng(2)
    a, b = np.where(generator.random((2, N, 36)) < 0.3, MISSING, chain(generator, N))
    found = mantel(frame_of(a=a, b=b))
    assert (found["p_value"], found["n_permuted"]) == (0.01, N)


def test_gaps_that_no_two_people_share_are_warned_of():
    generator = np.random.default_rng(3)
    holes = generator.random((N, 36)) < 0.3
    a, b = (np.where(holes, MISSING, chain(generator, N)) for _ in range(2))
    with pytest.warns(ps.SeqWarning, match="little power"):
        assert mantel(frame_of(a=a, b=b))["p_value"] == 1


def test_a_distance_knows_what_is_shared_without_its_sequences():
    frame = lives((4, 4)).seq.om(["a", "b"]).seq.joint()
    expected = frame.seq.mantel(["a_om", "b_om"], permutations=9)
    assert_frame_equal(frame.select("a_om", "b_om").seq.mantel(permutations=9), expected)
    expected = frame.seq.joint_fit(permutations=3)
    assert_frame_equal(frame.select("joint").seq.joint_fit(permutations=3), expected)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_order_of_the_domains_changes_nothing(is_weighted):
    frame = naive.random_lives(1, n=40, lengths=(5, 6))
    if is_weighted:
        frame = frame.with_columns(w=np.arange(40) % 7 + 1).seq.weighted("w")

    def tables(names):
        joined = frame.seq.joint(names)
        pairs = frame.seq.mantel(names, permutations=19, sample=30)
        return [
            pairs.drop("a", "b").sort("r"),
            frame.seq.cronbach(names, permutations=19).sort("without"),
            frame.seq.domain_pca(names, permutations=19).sort("component", "domain"),
            joined.seq.joint_fit(permutations=4, without=[]).sort("domain"),
        ]

    orders = (["d0_om", "d1_om", "d2_om"], ["d2_om", "d0_om", "d1_om"])
    for first, second in zip(*map(tables, orders), strict=True):
        assert_frame_equal(first, second)


def test_weighted_tests_are_not_moved_by_a_persons_distance_to_themselves():
    generator = np.random.default_rng(4)
    a, b = generator.integers(4, size=(2, 60 * 30, 36))
    frame = frame_of(a=a, b=b, w=generator.lognormal(size=len(a)), trial=np.arange(len(a)) // 30)
    frame = frame.seq.weighted("w").seq.om(["a", "b"], store=False)
    assert 0.35 < frame.seq.mantel(permutations=19, by="trial")["p_value"].mean() < 0.65


def test_max_t_steps_down():
    values = np.random.default_rng(0).normal(size=(200, 4)) * [1, 10, 1, 1]
    values[0] = [4, 18, 0, np.nan]
    z = (values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0)
    z = np.nan_to_num(z, nan=-np.inf)
    expected = [(z[:, j:].max(axis=1) >= z[0, j]).mean() for j in range(4)]
    found = PermutationTest(values[0], values[1:]).adjusted_p_value
    np.testing.assert_allclose(found, np.maximum.accumulate(expected))


@pytest.mark.parametrize("after", [(MISSING, MISSING), (4, 4)])
def test_clusters_that_agree_only_on_leaving_are_no_evidence(after):
    frame = lives(after).seq.om(["a", "b"], missing="state")
    frame = frame.seq.ward(3, distance="a_om", name="x").seq.ward(3, distance="b_om", name="y")
    found = frame.seq.cluster_association(["x", "y"])
    assert found["p_value"][0] > 0.05
    assert found["null_mean"][0] == pytest.approx(found["cramers_v"][0], abs=0.05)
    assert frame.select("x", "y").seq.cluster_association(["x", "y"])["p_value"][0] < 1e-9
    assert_frame_equal(frame.drop("a_om", "b_om").seq.cluster_association(["x", "y"]), found)


def test_the_test_within_strata_is_r_s():
    # mantelhaen.test(table(x, y, stratum)), with the same formulas for x and y.
    row = pl.int_range(N)
    stratum = np.arange(N) // 40
    gone = np.arange(12) >= 12 - 3 * stratum[:, None]
    generator = np.random.default_rng(0)
    a, b = (np.where(gone, MISSING, chain(generator, N, 12)) for _ in range(2))
    frame = frame_of(a=a, b=b).with_columns(x=row * row % 7 % 3, y=(row // 7 + row // 50) % 4 // 2)
    assert frame.seq.cluster_association(["x", "y"])["p_value"][0] == pytest.approx(0.571398962862)


@pytest.mark.parametrize("after", [(MISSING, MISSING), (4, 4)])
def test_subgroups_that_differ_only_in_leaving_do_not_differ(after):
    staying = lives(after, seed=1).filter(pl.int_range(N) % 5 >= 2)
    frame = pl.concat([lives(after).with_columns(g=1), staying.with_columns(g=2)])
    frame = frame.seq.om(["a", "b"], missing="state")
    apart = frame.seq.mantel(by="g")["r"]
    assert apart[0] - apart[1] > 0.2
    found = frame.seq.mantel_difference(by="g").row(0, named=True)
    assert found["conf_low"] < 0 < found["conf_high"] < 0.15
    assert found["r_other"] == pytest.approx(apart[1])

    own = frame.filter(g=1)
    label = own["a"].list.eval(pl.element().is_null() | (pl.element().to_physical() == 4))
    n_gone = label.list.sum().to_numpy()
    deviations = []
    for rows in (np.flatnonzero(n_gone == n) for n in np.unique(n_gone)):
        i, j = rows[np.array(np.triu_indices(len(rows), 1))]
        pairs = np.array([own.seq.matrix(name)[i, j] for name in ("a_om", "b_om")])
        deviations += [pairs - pairs.mean(axis=1, keepdims=True)] * (len(rows) >= 3)
    assert found["r"] == pytest.approx(np.corrcoef(np.hstack(deviations))[0, 1], abs=1e-6)
