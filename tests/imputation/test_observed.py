"""`missing="observed"`, and the warning that clusters follow missingness."""

import tracemalloc
import warnings

import numpy as np
import polars as pl
import pytest

import polars_seq as ps
from benchmarks.calibration import generators
from tests.support import lives


def naive(left, right, substitution, indel, width):
    pairs = [(a, b) for a, b in zip(left, right, strict=False) if None not in (a, b)]
    if indel is None:
        return sum(substitution[pair] for pair in pairs) * width / len(pairs)
    row = np.cumsum([0, *(indel[b] for _, b in pairs)]).tolist()
    for a, _ in pairs:
        new = [row[0] + indel[a]]
        for j, (_, b) in enumerate(pairs):
            new.append(min(row[j] + substitution[a, b], row[j + 1] + indel[a], new[j] + indel[b]))
        row = new
    return row[-1] * width / len(pairs)


def censored(n=200, seed=0):
    generator = np.random.default_rng(seed)
    codes, _ = generators.types(generator, n, 3)
    ends = np.where(generator.random(n) < 0.3, generator.integers(6, 24, n), 36)
    codes[np.arange(36) >= ends[:, None]] = generators.MISSING
    return generators.frame_of(life=codes)


@pytest.mark.parametrize("measure", ["om", "ham"])
@pytest.mark.parametrize("store", [True, False])
def test_distances_are_those_of_the_common_periods(measure, store):
    generator = np.random.default_rng(1)
    texts = ["".join(generator.choice(list("AABC."), generator.integers(4, 10))) for _ in range(39)]
    frame = lives(*(text[:2] + "B" + text[2:] for text in texts))
    costs = {(a, b): cost for a, b, cost in frame.seq.costs().rows()}
    indel = {"A": 0.7, "B": 1.0, "C": 1.6} if measure == "om" else None
    options = {"costs": "trate", "store": store} | ({"indel": indel} if indel else {})
    found = frame.seq.distance(measure, missing="observed", **options).seq.matrix()
    rows = frame["seq"].to_list()
    expected = [[naive(a, b, costs, indel, 10) for b in rows] for a in rows]
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


def test_censoring_alone_is_no_distance():
    frame = lives("WWWWWW", "WW....", "WWSSWW").seq.om(costs=2, missing="observed")
    assert frame.seq.matrix()[0].tolist() == [0, 0, 4]


def test_complete_data_keep_their_distances():
    careers = ps.datasets.careers(50, periods=24)
    observed = careers.seq.om(missing="observed").seq.matrix()
    np.testing.assert_allclose(observed, careers.seq.om().seq.matrix(), rtol=1e-5)


@pytest.mark.parametrize(
    ("frame", "measure", "options", "cause"),
    [
        (lives("AB..", "..AB"), "om", {"store": False}, "no observed period in common"),
        (lives("AB.", "ABA"), "lcs", {}, "is for om"),
        (lives("AB.", "ABA"), "om", {"norm": "maxlength"}, "Leave out norm"),
    ],
)
def test_what_has_no_meaning_is_refused(frame, measure, options, cause):
    with pytest.raises(ps.SeqError, match=cause):
        frame.seq.distance(measure, missing="observed", **options)


def test_it_serves_new_cases_null_tests_and_studies(tmp_path):
    frame = censored(90).seq.om(missing="observed").seq.pam(3)
    again = frame.select("id", "life", "life_start").seq.assign(frame)
    assert again["cluster"].equals(frame["cluster"])
    tested = frame.seq.null_test([2, 3], method="ward", replicates=19)
    assert tested["p_value"].min() == 0.05
    ps.Study(tmp_path / "study").save("people", frame)
    expected = frame.seq.matrix()
    ps.clear()
    np.testing.assert_array_equal(
        ps.Study(tmp_path / "study").table("people").seq.matrix(), expected
    )


def test_aligned_joint_distances_refuse_it():
    frame = censored(20).with_columns(other="life", other_start="life_start")
    frame = frame.seq.om(["life", "other"], missing="observed")
    with pytest.raises(ps.SeqError, match="missing='observed'"):
        frame.seq.joint()
    assert frame.seq.joint(how="distances").seq.pam(2, distance="joint")["cluster"].max() == 2


@pytest.mark.parametrize("method", [ps.pam, ps.ward])
@pytest.mark.parametrize("missing", ["state", "drop"])
def test_clusters_of_drop_outs_are_warned_of(method, missing):
    with pytest.warns(ps.SeqWarning, match="The clusters follow missingness or length"):
        method(censored().seq.om(missing=missing), 4)


def test_flags_on_drop_outs_are_warned_of():
    frame = censored().seq.om(missing="state").with_columns(cluster=1)
    with pytest.warns(ps.SeqWarning, match="flags of deviant cases follow missingness"):
        frame.seq.flag_deviant(medoid_threshold=1.0, mean_threshold=1.0)


def test_sound_routes_get_no_warning():
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".* follow missingness or length")
        censored().seq.om(missing="observed").seq.pam(3)
        censored().seq.impute(2).seq.om().seq.pam(3).seq.flag_deviant()


def test_the_error_recommends_imputation_first():
    with pytest.raises(ps.SeqError, match=r"impute\(\).*'observed'.*'state'"):
        lives("A.B").seq.om()


@pytest.mark.parametrize("measure", ["om", "ham"])
def test_a_large_alphabet_keeps_to_the_memory_limit_and_its_distances(measure):
    states = [f"s{number}" for number in range(600)]
    cells = np.random.default_rng(0).choice([*states, *[None] * 60], size=(4, 600)).repeat(2, 1)
    frame = pl.DataFrame({"seq": pl.Series(cells.tolist(), dtype=pl.List(pl.Enum(states)))})
    frame = frame.seq.distance(measure, costs="trate", missing="observed", store=False)
    expected = frame.seq.matrix()
    with ps.Config(memory_limit="20MB", threads=1):
        tracemalloc.start()
        found = frame.seq.matrix()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    np.testing.assert_array_equal(found, expected)
    assert 100_000 < peak < 5e6
