"""Each measure against its naive twin, and what every engine promises."""

import itertools
import math
import os
import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polars_seq as ps
from polars_seq.distances.new_cases import distances_to_people
from polars_seq.matrices.handles import lookup
from tests.measures import naive
from tests.support import lives

pytestmark = pytest.mark.filterwarnings("ignore:The costs break the triangle")
STATES = "ABC"
few = settings(max_examples=25)


def texts(*, shortest=0, longest=18, most=5):
    spell = st.builds(str.__mul__, st.sampled_from(STATES), st.sampled_from([1, 1, 2, 5, 9]))
    text = st.lists(spell, min_size=shortest, max_size=6).map(lambda runs: "".join(runs)[:longest])
    return st.lists(text, min_size=2, max_size=most)


amounts = st.one_of(st.sampled_from([0.5, 1.0, 2.0]), st.floats(0.01, 3))
indels = st.fixed_dictionaries(dict.fromkeys(STATES, amounts))


@st.composite
def tables(draw, values=amounts, diagonal=0.0):
    table = {(a, a): diagonal for a in STATES}
    for a, b in itertools.combinations(STATES, 2):
        table[a, b] = table[b, a] = draw(values)
    return table


def tidy(table, value="cost"):
    rows = [(*pair, amount) for pair, amount in table.items()]
    return pl.DataFrame(rows, schema=["from_state", "to_state", value], orient="row")


def check(sequences, measure, twin, **parameters):
    found = lives(*sequences, states=STATES).seq.distance(measure, **parameters).seq.matrix()
    expected = np.zeros_like(found)
    for i, j in itertools.combinations(range(len(sequences)), 2):
        expected[i, j] = expected[j, i] = twin(sequences[i], sequences[j])
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-12)


@few
@given(texts(most=12), st.sampled_from(["lcs", "lcp", "rlcp"]))
def test_common_parts(sequences, measure):
    check(sequences, measure, getattr(naive, measure))


@few
@given(texts(shortest=1), tables())
def test_hamming(sequences, s):
    check([(x * 9)[:9] for x in sequences], "ham", partial(naive.ham, s=s), costs=tidy(s))


def check_edit(sequences, measure, s, **parameters):
    twin = partial(getattr(naive, measure), s=s, **parameters)
    check(sequences, measure, twin, costs=tidy(s), **parameters)


@few
@given(texts(), tables(), indels, amounts, st.sampled_from([0, 0.5, 1, 3]))
def test_omspell(sequences, s, indel, expcost, tpow):
    check_edit(sequences, "omspell", s, indel=indel, expcost=expcost, tpow=tpow)


@few
@given(texts(), tables(), indels, amounts, st.sampled_from(["mean", "gmean"]))
def test_omslen(sequences, s, indel, h, link):
    check_edit(sequences, "omslen", s, indel=indel, h=h, link=link)


@few
@given(texts(), tables(), amounts, amounts | st.just(0))
def test_omloc(sequences, s, expcost, context):
    check_edit(sequences, "omloc", s, expcost=expcost, context=context)


@few
@given(texts(shortest=1), tables(), amounts | st.just(0), amounts | st.just(0))
def test_twed(sequences, s, nu, h):
    check_edit(sequences, "twed", s, nu=nu, h=h)


@pytest.mark.slow
def test_twed_reads_inside_its_arrays(tmp_path):
    script = (
        "import polars as pl, polars_seq\n"
        "lives = pl.Series([['A', 'B'], ['B', 'A']], dtype=pl.List(pl.Enum(['A', 'B'])))\n"
        "print(lives.to_frame('seq').seq.distance('twed', nu=0.5, costs=2).seq.matrix()[0, 1])"
    )
    environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert float(result.stdout) == 6


@pytest.mark.parametrize("equally_long", [True, False])
@pytest.mark.parametrize(
    ("measure", "parameters"),
    [
        ("omloc", {"expcost": 0.1, "context": 0.8}),
        ("omloc", {"expcost": 0.02, "context": 0.1}),
        ("omslen", {"indel": dict.fromkeys(STATES, 0.6), "h": 0.5, "link": "mean"}),
        ("omslen", {"indel": {"A": 0.2, "B": 1.0, "C": 3.0}, "h": 0.3, "link": "gmean"}),
        ("twed", {"nu": 0.5, "h": 0.5}),
        ("twed", {"nu": 0.03, "h": 0.0}),
    ],
)
def test_shortcuts_over_long_spells(measure, parameters, equally_long):
    rng = np.random.default_rng(1)
    s = {(a, a): 0.0 for a in STATES}
    for a, b in itertools.combinations(STATES, 2):
        s[a, b] = s[b, a] = rng.uniform(0.3, 2)
    sequences = []
    for _ in range(40):
        length = 140 if equally_long else rng.integers(1, 140)
        ends = np.sort(rng.integers(length, size=rng.integers(5)))
        states = rng.choice(list(STATES), 5)
        sequences.append("".join(states[np.searchsorted(ends, np.arange(length))]))
    frame = lives(*sequences, states=STATES)
    found = frame.seq.distance(measure, costs=tidy(s), store=False, **parameters).seq.matrix()
    assert (found == found.T).all()
    for i, j in rng.integers(40, size=(6, 2)):
        expected = getattr(naive, measure)(sequences[i], sequences[j], s, **parameters)
        assert found[i, j] == pytest.approx(expected, rel=1e-6)


@given(
    texts(),
    tables(),
    indels,
    st.fixed_dictionaries(
        {
            "otto": st.sampled_from([0, 0.3, 1]),
            "transindel": st.sampled_from(["constant", "subcost"]),
            "previous": st.booleans(),
            "add_column": st.booleans(),
        }
    ),
)
def test_omstran(sequences, s, indel, parameters):
    check_edit(sequences, "omstran", s, indel=indel, **parameters)


@given(texts(), st.sampled_from([1, 2, 3, 4, 30]), st.booleans(), st.booleans())
def test_shares(sequences, step, overlap, chi2):
    overlap = overlap and step % 2 == 0
    periods = max(map(len, sequences))
    windows = [slice(start, start + step) for start in range(0, periods, step)]
    if overlap:
        windows += [slice(0, step // 2)]
        windows += [slice(start, start + step) for start in range(step // 2, periods, step)]
    twin = partial(naive.shares, everyone=sequences, windows=windows, chi2=chi2)
    check(sequences, "chi2" if chi2 else "euclid", twin, step=step, overlap=overlap)


length_weights = st.none() | st.lists(amounts, min_size=1, max_size=4)
proximities = st.none() | tables(st.sampled_from([0, 0.1, 0.45]), diagonal=1.0)


@few
@given(texts(longest=5, most=3), length_weights, proximities)
def test_nms(sequences, kweights, prox):
    twin = partial(naive.subsequences, measure="nms", kweights=kweights, prox=prox)
    check(sequences, "nms", twin, kweights=kweights, prox=prox and tidy(prox, "prox"))


@few
@given(texts(most=3), length_weights, proximities, st.sampled_from([0, 0.5, 1]))
def test_subsequences_of_spells(sequences, kweights, prox, tpow):
    shared = {"kweights": kweights, "tpow": tpow}
    check(sequences, "nmsmst", partial(naive.subsequences, measure="nmsmst", **shared), **shared)
    twin = partial(naive.subsequences, measure="svrspell", prox=prox, **shared)
    check(sequences, "svrspell", twin, prox=prox and tidy(prox, "prox"), **shared)


@pytest.mark.parametrize("measure", ["nms", "svrspell"])
@pytest.mark.parametrize("closeness", [1 - 1e-14, 1.0])
def test_subsequence_distances_survive_cancelling(measure, closeness):
    prox = {(a, b): 1.0 if a == b else 0.3 for a in STATES for b in STATES}
    prox["A", "B"] = prox["B", "A"] = closeness
    twin = partial(naive.subsequences, measure=measure, prox=prox)
    check(["ACCAC", "BCCAC", "BCCBC"], measure, twin, prox=tidy(prox, "prox"))


def test_nms_is_right_up_to_the_largest_value_and_then_refuses():
    # Equal subsequences of n like states number C(2n, n) - 1, and A... shares none with B...
    found = lives("A" * 120, "B" * 120).seq.distance("nms").seq.matrix()[0, 1]
    assert found == pytest.approx(math.sqrt(2 * (math.comb(240, 120) - 1)), rel=1e-6)
    for periods in (140, 600):
        with pytest.raises(ps.SeqError, match=r"can pass 1e\+38.*kweights"):
            lives("A" * periods, "B" * periods).seq.distance("nms", store=False)


def test_long_sequences_do_not_overflow():
    frame = lives("A" * 1440, "B" * 1440, "AB" * 720)
    for measure, parameters, expected in [
        ("ham", {"costs": 50}, 72_000),
        ("omloc", {"costs": 50, "context": 1}, 72_000),
        ("omspell", {"costs": 1e20, "expcost": 0.1}, 2 + 0.2 * 1439),
        ("twed", {"costs": 50, "nu": 100}, 50 + 1439 * 100),
        ("omspell", {"costs": 2, "expcost": 30}, 2 + 60 * 1439),
        ("omslen", {"costs": 2}, 2 * math.sqrt(1440)),
    ]:
        found = frame.seq.distance(measure, **parameters).seq.matrix()[0, 1]
        assert found == pytest.approx(expected, rel=1e-6)


def test_equal_distances_are_exactly_equal():
    # Four spells of 2 and one of 32 both weigh 4 sqrt(2), which no fixed point holds exactly.
    found = lives("", "AABBAABB", "A" * 32).seq.distance("omslen", costs=2).seq.matrix()
    assert found[0, 1] == found[0, 2]


def test_costs_by_period_go_back_in_shuffled_and_edited():
    frame = lives("AABC", "ABBC", "CCAA", "BACA")
    table = frame.seq.costs(time_varying=True).sample(fraction=1, shuffle=True, seed=0)
    dynamic = frame.seq.distance("dhd").seq.matrix()
    np.testing.assert_array_equal(frame.seq.distance("ham", costs=table).seq.matrix(), dynamic)
    late = table.with_columns(cost=(pl.col("from_state") != pl.col("to_state")) * pl.col("period"))
    assert frame.seq.distance("dhd", costs=late).seq.matrix()[0].tolist() == [0, 2, 10, 8]


CALLS = [
    ("om", {"indel": 0.7}),
    ("lcs", {"norm": "auto"}),
    ("lcp", {}),
    ("rlcp", {"norm": "auto"}),
    ("ham", {"costs": "trate"}),
    ("dhd", {"norm": "auto"}),
    ("omspell", {"tpow": 0.5}),
    ("omloc", {"expcost": 0.2}),
    ("omslen", {}),
    ("omstran", {"otto": 0.4, "previous": True, "add_column": False, "norm": "auto"}),
    ("twed", {"nu": 0.1}),
    ("chi2", {}),
    ("chi2", {"step": 6, "overlap": True}),
    ("euclid", {"step": 5}),
    ("nms", {"kweights": [0.7, 0.3]}),
    ("nmsmst", {"tpow": 0.5}),
    ("svrspell", {"tpow": 0.7}),
]
every_call = pytest.mark.parametrize(("measure", "parameters"), CALLS, ids=[c[0] for c in CALLS])


@pytest.fixture(scope="module")
def careers():
    return ps.datasets.careers(150, periods=40, states=5)


@every_call
def test_a_distance_depends_on_its_pair_alone(careers, measure, parameters):
    stored = careers.seq.distance(measure, name="d", **parameters)
    entry, _ = lookup(stored["d"])
    matrix, everyone = entry.matrix, np.arange(len(entry.matrix))
    whole = matrix.compute(everyone, everyone, np.float64)
    np.testing.assert_array_equal(whole, whole.T)
    np.testing.assert_array_equal(whole.diagonal(), 0)
    np.testing.assert_array_equal(whole.astype(np.float32), matrix.values)
    for rows, columns in [(everyone[3::7], everyone[1::2]), (everyone[50:51], everyone[70:73])]:
        np.testing.assert_array_equal(
            matrix.compute(rows, columns, np.float64), whole[np.ix_(rows, columns)]
        )
    shuffled = careers.lazy().reverse().seq.distance(measure, name="d", **parameters).collect()
    assert shuffled["d"].reverse().equals(stored["d"])


@every_call
def test_new_sequences_are_measured_with_the_saved_costs(careers, measure, parameters):
    measured = careers.seq.distance(measure, name="d", **parameters)
    entry, rows = lookup(measured["d"])
    # A few people, whose own costs would differ, under an alphabet in another order.
    alphabet = pl.Enum(careers.schema["work"].inner.categories.reverse())
    new = careers["work"][10:20].cast(pl.List(pl.String)).cast(pl.List(alphabet))
    found = distances_to_people(entry, rows[[5, 0, 5]], [(new.extend_constant(None, 1), None)])
    np.testing.assert_allclose(found[:-1], measured.seq.matrix()[10:20, [5, 0, 5]], rtol=1e-6)
    assert np.isnan(found[-1]).all()


@every_call
def test_frequency_weights_equal_repeated_rows(measure, parameters):
    frame = lives("AABBCC", "ABBBCA", "CCCAAB", w=[3, 1, 2])
    weighted = frame.seq.weighted("w", kind="frequency").seq.distance(measure, **parameters)
    repeated = frame[[0, 1, 2, 0, 0, 2]].seq.distance(measure, **parameters).head(3)
    np.testing.assert_allclose(weighted.seq.matrix(), repeated.seq.matrix(), rtol=1e-6)


@every_call
@pytest.mark.parametrize("sequences", [["AB"], ["A", "A"], ["AAA"] * 3, ["AB.", "AB."]])
def test_identical_sequences_are_at_distance_zero(measure, parameters, sequences):
    result = lives(*sequences).seq.distance(measure, missing="state", **parameters)
    np.testing.assert_array_equal(result.seq.matrix(), np.zeros((len(sequences),) * 2))


@every_call
def test_people_without_data_get_nulls(measure, parameters):
    assert lives("AB").clear().seq.distance(measure, **parameters).shape == (0, 3)
    for sequences, n_nulls in [(["ABB", None, "BBA"], 1), ([None], 1)]:
        with pytest.warns(ps.SeqWarning, match="no data in 1 row"):
            result = lives(*sequences, states="AB").seq.distance(measure, name="d", **parameters)
        assert result["d"].null_count() == n_nulls


def test_subsequence_distances_do_not_depend_on_bands_of_rows():
    measured = ps.datasets.careers(700, periods=60).seq.distance("svrspell", name="d")
    matrix = lookup(measured["d"])[0].matrix
    everyone = np.arange(len(matrix))
    np.testing.assert_array_equal(matrix.compute(everyone, everyone, np.float32), matrix.values)
    np.testing.assert_array_equal(
        matrix.compute(everyone[-5:], everyone[:9], np.float32), matrix.values[-5:, :9]
    )
