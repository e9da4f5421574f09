"""Huge and tiny costs, and alphabets and lengths whose buffers would pass the memory limit."""

import itertools
import tracemalloc

import numpy as np
import polars as pl
import pytest

import polars_seq as ps
from polars_seq.matrices.handles import lookup
from polars_seq.measures import state_shares
from polars_seq.measures.kernels import vectors
from tests.measures import naive
from tests.support import lives, square_costs

pytestmark = pytest.mark.filterwarnings("ignore:The costs break the triangle")

EVEN = ["AAABBC", "AABBBC", "AAABBB", "ABCABC", "CCCCCC", "CAAABB", "BAABBC", "CAABBC", "CCBBBA"]
UNEVEN = [*EVEN, "AAB", "C", "ABBBBBBBBBBBBBBC"]
SIZES = [1e-25, 1e-13, 1e6, 1e12, 1e15, 1e25]


def priced(ab, ac=1.9371, bc=1.2903):
    values = [[0, ab, ac], [ab, 0, bc], [ac, bc, 0]]
    pairs = dict(zip(itertools.product("ABC", repeat=2), itertools.chain(*values), strict=True))
    return square_costs(values, "ABC"), pairs


def assert_gives(texts, definition, measure, **parameters):
    found = lives(*texts).seq.distance(measure, **parameters).seq.matrix()
    expected = [[definition(x, y) for y in texts] for x in texts]
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=0)
    assert (found == found.T).all()


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("extreme", ["every indel", "one indel", "one substitution"])
def test_costs_of_any_size(extreme, size):
    costs, s = priced(size if extreme == "one substitution" else 1.7)
    indel = dict.fromkeys("ABC", size if extreme == "every indel" else 1.0)
    if extreme == "one indel":
        indel["C"] = size
    own = {"costs": costs, "indel": indel}
    assert_gives(UNEVEN, lambda x, y: naive.om(x, y, lambda *p: s[p], indel.get), "om", **own)
    assert_gives(UNEVEN, lambda x, y: naive.omspell(x, y, s, indel, 0.5, 1), "omspell", **own)
    assert_gives(UNEVEN, lambda x, y: naive.omslen(x, y, s, indel, 0.5, "mean"), "omslen", **own)
    settings = 0.5, "constant", False, True
    assert_gives(
        UNEVEN, lambda x, y: naive.omstran(x, y, s, indel, *settings), "omstran", otto=0.5, **own
    )


@pytest.mark.parametrize("size", SIZES)
def test_substitutions_of_any_size_where_there_is_no_indel(size):
    costs, s = priced(size)
    assert_gives(EVEN, lambda x, y: naive.ham(x, y, s), "ham", costs=costs)
    assert_gives(UNEVEN, lambda x, y: naive.twed(x, y, s, 1, 0.5), "twed", costs=costs, nu=1)
    options = {"costs": costs, "expcost": 0.3, "context": 0.4}
    assert_gives(UNEVEN, lambda x, y: naive.omloc(x, y, s, 0.3, 0.4), "omloc", **options)


@pytest.mark.parametrize("size", SIZES)
def test_parameters_of_any_size(size):
    costs, s = priced(1.7)
    ones = dict.fromkeys("ABC", 1.0)
    for measure, definition, parameters in [
        ("twed", lambda x, y: naive.twed(x, y, s, size, 0.5), {"nu": size}),
        ("twed", lambda x, y: naive.twed(x, y, s, 0.1, size), {"nu": 0.1, "h": size}),
        ("omspell", lambda x, y: naive.omspell(x, y, s, ones, size, 1), {"expcost": size}),
        ("omloc", lambda x, y: naive.omloc(x, y, s, 0.5, size), {"context": size}),
    ]:
        assert_gives(UNEVEN, definition, measure, costs=costs, **parameters)
    weights = [size, 1]
    texts = EVEN[:5]
    assert_gives(
        texts, lambda x, y: naive.subsequences(x, y, "nms", weights), "nms", kweights=weights
    )


@pytest.mark.parametrize("indel", [1e12, 1e15])
def test_a_huge_indel_gives_hamming_also_normalised_and_in_two_domains(indel):
    frame = ps.datasets.domains(1, n=30)
    expected = [
        frame.seq.distance("ham", sequence=d, costs="trate").seq.matrix() for d in ("d1", "d2")
    ]
    joint = frame.seq.om(["d1", "d2"], indel=indel).seq.joint(["d1_om", "d2_om"], norm=None)
    np.testing.assert_allclose(joint.seq.matrix("d1_om"), expected[0], rtol=1e-6)
    np.testing.assert_allclose(joint.seq.matrix("joint"), sum(expected), rtol=1e-6)
    normalised = frame.seq.om("d1", indel=indel, norm="maxlength").seq.matrix()
    np.testing.assert_allclose(normalised * indel * len(frame["d1"][0]), expected[0], rtol=1e-6)


MEASURES = {
    "om": {},
    "ham": {"costs": "trate"},
    "omspell": {},
    "omslen": {},
    "omloc": {"expcost": 0.3},
    "omstran": {"otto": 0.5},
    "twed": {"nu": 0.1},
    "nms": {"kweights": [1, 1]},
    "svrspell": {"kweights": [1, 1]},
}


def matrix_of(frame, measure, **parameters):
    return lookup(frame.seq.distance(measure, name="d", store=False, **parameters)["d"])[0].matrix


def whole(matrix):
    rows = np.arange(len(matrix))
    return matrix.compute(rows, rows, np.float64)


@pytest.mark.parametrize("measure", MEASURES)
def test_small_buffers_change_no_digit(measure, monkeypatch):
    matrix = matrix_of(ps.datasets.careers(70, periods=30, seed=2), measure, **MEASURES[measure])
    expected = whole(matrix)
    monkeypatch.setattr(vectors, "_LEAST_BUFFER_BYTES", 0)
    for limit in ("1kB", "250kB"):
        with ps.Config(memory_limit=limit, threads=1):
            np.testing.assert_array_equal(whole(matrix), expected)


@pytest.mark.parametrize("measure", sorted({*MEASURES, "chi2"} - {"omstran"}))
def test_buffers_keep_to_the_memory_limit(measure):
    states = [f"s{number}" for number in range(600)]
    rows = np.random.default_rng(0).choice(states, size=(3, 1200)).tolist()
    frame = pl.DataFrame({"seq": pl.Series(rows, dtype=pl.List(pl.Enum(states)))})
    matrix = matrix_of(frame, measure, **MEASURES.get(measure, {"step": 2}))
    with ps.Config(memory_limit="20MB", threads=1):
        whole(matrix)  # Compiling takes memory too.
        tracemalloc.start()
        whole(matrix)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < (35e6 if measure == "chi2" else 20e6)


def test_windows_in_several_bands_add_up(monkeypatch):
    monkeypatch.setattr(state_shares, "_BAND_CELLS", 1)
    windows = [slice(start, start + 2) for start in (0, 2, 4)]
    assert_gives(EVEN, lambda x, y: naive.shares(x, y, EVEN, windows, True), "chi2", step=2)
