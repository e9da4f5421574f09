"""The five null models: against R's on real data, and by their definitions."""

import json

import numpy as np
import pytest

from polars_seq.distances.remeasuring import sequences_of
from polars_seq.matrices.handles import lookup
from polars_seq.validation.nulls.max_t import compared
from polars_seq.validation.nulls.models import NULL_MODELS, Simulator
from tests.support import SHARED, case_frame, lives

PATH = SHARED / "further" / "null_models.json"
CASES = [
    pytest.param(case, id=case["id"])
    for case in (json.loads(PATH.read_text("utf-8")) if PATH.exists() else [])
] or [pytest.param(None, marks=pytest.mark.skip("the real data are not beside the checkout"))]


def simulator(frame, model, distance):
    entry, rows = lookup(frame[distance])
    weight = frame["w"].to_numpy() if "w" in frame else np.ones(frame.height)
    alphabets = [source.states for source in entry.sources]
    return Simulator(model, sequences_of(entry, rows), alphabets, weight)


def simulated(frame, model, times=1):
    simulate = simulator(frame.seq.om(missing="state"), model, "seq_om")
    return np.vstack([simulate(np.random.default_rng(seed))[0][0] for seed in range(times)])


def assert_near(found, expected):
    slack = 7 * np.array(expected["sd"]) / np.sqrt(20) + 1e-9
    assert (np.abs(found - np.array(expected["mean"])) <= slack).all(), (found, expected["mean"])


@pytest.mark.parametrize("case", CASES)
def test_the_cases_of_weighted_cluster(case):
    settings = case["settings"]
    expected = case["expected"]
    model = settings["model"].lower()
    frame = case_frame(case)
    codes = simulated(frame, model, 20)
    assert_near(1 + (np.diff(codes) != 0).sum(axis=1).mean(), expected["spells"])
    assert_near(np.bincount(codes.ravel()) / codes.size, expected["state_share"])
    assert_near(np.bincount(codes[:, 0], minlength=6) / len(codes), expected["first_state_share"])
    if "asw" not in expected:
        return
    frame = frame.seq.distance("lcs")
    table = frame.seq.null_test(range(2, 11), method="ward_d", null=model, replicates=20)
    assert_near(table["null_mean"].to_numpy(), expected["asw"])
    own = frame.seq.compare_partitions(range(2, 11), methods="ward_d")
    np.testing.assert_allclose(table["silhouette"], own["silhouette"])
    # Whole-number distances allow many trees, and R picks among them by the order of the rows.
    np.testing.assert_allclose(table["silhouette"], settings["observed_asw"], atol=0.1)

    sets = [
        lives(*("".join("ABCDEF"[c] for c in row) for row in each)) for each in np.split(codes, 20)
    ]
    scores = [
        s.seq.distance("lcs").seq.compare_partitions(range(2, 11), methods="ward_d") for s in sets
    ]
    for theirs, ours in (("pbc", "point_biserial"), ("r2", "pseudo_r2")):
        assert_near(np.mean([each[ours] for each in scores], axis=0), expected[theirs])

    observed = np.array([settings["observed_asw"]] * 2)
    found = compared(observed, np.stack([settings["null_asw"]] * 2, axis=1))
    np.testing.assert_allclose(found["z"], expected["z"], atol=1e-8)
    interval = found.select("max_t_low", "max_t_high").row(0)
    np.testing.assert_allclose(interval, expected["max_t_interval"], atol=1e-8)


@pytest.mark.parametrize("model", NULL_MODELS)
def test_lengths_and_gaps_are_the_observed_ones(model):
    frame = lives("..AABBC", "AB..CC.", "CCA", "B", "AAAAAAA").seq.om(missing="state")
    ((codes, lengths),) = simulator(frame, model, "seq_om")(np.random.default_rng(0))
    found = [
        "".join("xxx."[code] for code in row[:n]) for row, n in zip(codes, lengths, strict=True)
    ]
    assert found == ["..xxxxx", "xx..xx.", "xxx", "x", "xxxxxxx"]


def test_the_chain_has_the_weighted_rates_and_bridges_no_gap():
    codes = simulated(
        lives(*["AAB", "ABB", "BBB", "A.C"] * 500, w=[1.0, 3.0, 2.0, 2.0] * 500), "markov", 5
    )
    codes = codes[codes[:, 1] != 3]
    assert (codes[:, 0] == 0).mean() == pytest.approx(6 / 8, abs=0.02)
    assert (codes[:, 1:][codes[:, :-1] == 0] == 1).mean() == pytest.approx(4 / 5, abs=0.02)
    assert (codes[:, 1:][codes[:, :-1] == 1] == 1).all()
    assert not (codes == 2).any()


@pytest.mark.parametrize("model", ["combined", "sequencing", "stateindep"])
def test_weights_set_the_shares_of_the_states(model):
    codes = simulated(lives(*["AAA", "BBB"] * 1000, w=[1.0, 4.0] * 1000), model, 2)
    assert codes.mean() == pytest.approx(0.8, abs=0.02)


def test_which_of_order_and_duration_each_model_keeps():
    frame = lives(*["ABBCCC" * 2] * 50)

    def texts(model):
        return ["".join("ABC"[code] for code in row) for row in simulated(frame, model)]

    orders = {
        "".join(c for c, last in zip(t, f" {t}", strict=False) if c != last)
        for t in texts("duration")
    }
    assert orders == {"ABCABC"}
    assert len(set(texts("duration"))) > 30
    assert not any("ABA" in text or "ACCA" in text for text in texts("sequencing"))
    assert any("ABA" in text for text in texts("combined"))
    assert not any(state * 4 in text for text in texts("combined") for state in "ABC")
    assert set(texts("stateindep")) == {"ABBCCC" * 2}


@pytest.mark.parametrize("model", NULL_MODELS)
def test_aligned_domains_stay_associated_and_others_do_not(model):
    work = lives(*["AAABBB", "BBAAAA"] * 30, name="work")
    frame = work.hstack(lives(*["CCCDDD", "DDCCCC"] * 30, name="home"))
    frame = frame.hstack(lives(*["EF", "FF"] * 30, name="short")).seq.om(["work", "home", "short"])
    joint = frame.seq.joint(how="distances", domain_weights=[1, 1, 1])
    (one, _), (other, _), (short, _) = simulator(joint, model, "joint")(np.random.default_rng(0))
    np.testing.assert_array_equal(one, other)
    assert short.shape == (60, 2)
