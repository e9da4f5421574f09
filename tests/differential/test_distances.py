"""Each measure on many shapes and costs, by each way of computing it, against the textbook loops.

The shapes lie on both sides of a vector's lanes, the rows held in registers, the length from which
a spell or a shared end is one step, the widths of the states' codes, and the size of a tile.
"""

import contextlib
import itertools
from functools import partial

import numpy as np
import polars as pl
import pytest

import polars_seq as ps
from tests.differential import edit_distances as plain
from tests.differential.problems import (
    COSTS,
    Shape,
    as_column,
    as_mapping,
    as_table,
    draw_costs,
    labels,
)
from tests.measures import naive

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The costs break the triangle")]

SHAPES = [
    Shape(40, 1, 7, 1),
    Shape(33, 2, 6, 1),
    Shape(65, 7, 3, 1),
    Shape(31, 8, 2, 1),
    Shape(130, 9, 4, 2, "ragged"),
    Shape(300, 16, 8, 4),
    Shape(1200, 16, 5, 3),
    Shape(64, 24, 3, 12, "shared"),
    Shape(70, 33, 300, 1, "ragged"),
    Shape(100, 72, 6, 14),
    Shape(66, 72, 17, 1.5, "shifted"),
    Shape(90, 72, 4, 9, "near"),
    Shape(40, 127, 255, 5, "shared"),
    Shape(40, 129, 256, 20, "ragged"),
    Shape(70, 240, 9, 40, "shared"),
    Shape(35, 240, 33, 1),
    Shape(35, 257, 5, 25, "shifted"),
    Shape(35, 300, 2, 60, "ragged"),
    Shape(20, 520, 65, 3, "near"),
    Shape(9, 1500, 4, 1.2, "ragged"),
    Shape(9, 1500, 12, 300, "shared"),
    Shape(6, 1500, 3, 30, "shifted"),
]
CELLS_CHECKED = 5_000_000
MOST_PAIRS = 600


def combinations(costs_per_shape):
    """Every shape, with some kinds of costs in turn, so that each kind meets several shapes."""
    kinds = itertools.cycle(COSTS)
    pairs = [(shape, next(kinds)) for shape in SHAPES for _ in range(costs_per_shape)]
    return pytest.mark.parametrize(("shape", "costs"), pairs, ids=str)


def assert_right(rng, measure, definition, shape):
    """`measure(store=)` gives a frame with a column "d"; `definition(i, j)` one pair's distance."""
    with ps.Config(threads=3):
        unstored = measure(store=False)
        recomputed = unstored.seq.matrix("d")
        row = int(rng.integers(shape.n))
        to_one = unstored.seq.distance_to(row, distance="d")["reference_distance"]
        some = rng.permutation(shape.n)[: shape.n // 3 + 1]
        among_some = unstored[some].seq.matrix("d")
    with ps.Config(threads=1):
        found = measure(store=True).seq.matrix("d")
    # Every way gives the same digits, so checking some pairs of one way checks them all.
    np.testing.assert_array_equal(recomputed, found)
    np.testing.assert_array_equal(to_one, found[row])
    np.testing.assert_array_equal(among_some, found[np.ix_(some, some)])
    np.testing.assert_array_equal(found, found.T)
    np.testing.assert_array_equal(found.diagonal(), 0)
    n_pairs = np.clip(CELLS_CHECKED // shape.periods**2, 6, MOST_PAIRS)
    everyone = np.column_stack(np.triu_indices(shape.n, 1))
    pairs = rng.choice(everyone, min(n_pairs, len(everyone)), replace=False)
    expected = [definition(i, j) for i, j in pairs]
    np.testing.assert_allclose(found[tuple(pairs.T)], expected, rtol=1e-6)


def check(rng, shape, measure, definition, arguments, sequences=None):
    sequences = sequences or shape.draw(rng)
    frame = as_column(sequences, shape.n_states).to_frame()
    measured = partial(frame.seq.distance, measure, name="d", **arguments)
    assert_right(rng, measured, lambda i, j: definition(sequences[i], sequences[j]), shape)


def check_edit(rng, shape, costs, measure, **parameters):
    s, indel = draw_costs(rng, costs, shape.n_states)
    definition = partial(getattr(plain, measure), s=s, **parameters)
    arguments = {"costs": as_table(s), **parameters}
    if measure in ("om", "omslen", "omspell"):
        definition = partial(definition, indel=indel)
        arguments["indel"] = as_mapping(indel)
    check(rng, shape, measure, definition, arguments)


def pick(rng, *options):
    return options[rng.integers(len(options))]


@combinations(4)
def test_om(rng, shape, costs):
    check_edit(rng, shape, costs, "om")


@combinations(2)
def test_omslen(rng, shape, costs):
    parameters = {"h": pick(rng, 0.5, 0.5, 0, 1, 2.5), "link": pick(rng, "mean", "gmean")}
    check_edit(rng, shape, costs, "omslen", **parameters)


@combinations(2)
def test_omloc(rng, shape, costs):
    expcost, context = pick(rng, (0.5, 0.0), (0.1, 0.8), (0.3, 0.4), (0.0, 1.0), (2.0, 0.123))
    check_edit(rng, shape, costs, "omloc", expcost=expcost, context=context)


@combinations(2)
def test_twed(rng, shape, costs):
    parameters = {"nu": pick(rng, 0, 0.001, 0.1, 0.5, 30), "h": pick(rng, 0, 0.5, 0.5, 3.21)}
    check_edit(rng, shape, costs, "twed", **parameters)


@combinations(1)
def test_omspell(rng, shape, costs):
    parameters = {"expcost": pick(rng, 0, 0.1, 0.5), "tpow": pick(rng, 1, 1, 0.5, 2)}
    check_edit(rng, shape, costs, "omspell", **parameters)


@combinations(2)
def test_several_domains(rng, shape, costs):
    first = shape.draw(rng)
    lengths = [len(each) for each in first]
    domains = [first, *(shape.draw(rng, lengths) for _ in range(pick(rng, 1, 1, 2, 3, 5)))]
    kinds = [pick(rng, costs, costs, "rates") for _ in domains]
    tables, indels = zip(*(draw_costs(rng, kind, shape.n_states) for kind in kinds), strict=True)
    weights = pick(rng, np.ones(len(domains)), rng.uniform(0.2, 3, len(domains))).tolist()
    frame = pl.DataFrame(as_column(own, shape.n_states, f"x{p}") for p, own in enumerate(domains))
    for name, s, indel in zip(frame.columns, tables, indels, strict=True):
        frame = frame.seq.om(name, costs=as_table(s), indel=as_mapping(indel), store=False)
    frame = frame.seq.time_axis(start=1)
    people = list(zip(*domains, strict=True))

    def definition(i, j):
        return plain.multichannel(people[i], people[j], tables, indels, weights)

    assert_right(rng, partial(frame.seq.joint, name="d", domain_weights=weights), definition, shape)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_common_parts(rng, shape):
    def lcp(x, y):
        shorter = min(len(x), len(y))
        return len(x) + len(y) - 2 * np.cumprod(x[:shorter] == y[:shorter]).sum()

    unit = {"s": 2 - 2 * np.eye(shape.n_states), "indel": np.ones(shape.n_states)}
    check(rng, shape, "lcs", partial(plain.om, **unit), {})
    check(rng, shape, "lcp", lcp, {})
    check(rng, shape, "rlcp", lambda x, y: lcp(x[::-1], y[::-1]), {})


@combinations(1)
def test_hamming(rng, shape, costs):
    s, _ = draw_costs(rng, costs, shape.n_states)
    sequences = shape.draw(rng, [shape.periods] * shape.n)
    check(rng, shape, "ham", lambda x, y: s[x, y].sum(), {"costs": as_table(s)}, sequences)


@combinations(1)
def test_om_over_observed_periods(rng, shape, costs):
    s, indel = draw_costs(rng, costs, shape.n_states)
    sequences = shape.draw(rng)
    for sequence in sequences:
        sequence[1:][rng.random(len(sequence) - 1) < pick(rng, 0, 0.1, 0.6)] = -1

    def definition(x, y):
        shorter = min(len(x), len(y))
        seen = np.flatnonzero((x[:shorter] >= 0) & (y[:shorter] >= 0))
        return plain.om(x[seen], y[seen], s, indel) * shape.periods / len(seen)

    arguments = {"costs": as_table(s), "indel": as_mapping(indel), "missing": "observed"}
    refusal = pytest.raises(ps.SeqError, match="costs of more similar sizes")
    with refusal if costs == "far apart" else contextlib.nullcontext():
        check(rng, shape, "om", definition, arguments, sequences)


@pytest.mark.parametrize("measure", ["euclid", "chi2"])
@pytest.mark.parametrize(
    "shape", [Shape(130, 20, 4, 3), Shape(70, 240, 90, 2), Shape(700, 300, 6, 9)], ids=str
)
def test_state_shares(rng, shape, measure):
    sequences = shape.draw(rng)
    step = pick(rng, 1, 1, 4)
    is_in = np.array(sequences)[:, :, None] == np.arange(shape.n_states)
    shares = is_in.reshape(shape.n, -1, step, shape.n_states).mean(axis=2)
    scale = np.maximum(shares.mean(axis=0), 1e-9) if measure == "chi2" else 1
    measured = partial(as_column(sequences, shape.n_states).to_frame().seq.distance, measure)

    def definition(i, j):
        return np.sqrt(((shares[i] - shares[j]) ** 2 / scale).sum())

    assert_right(rng, partial(measured, name="d", step=step), definition, shape)


@pytest.mark.parametrize(
    "shape",
    [Shape(400, 9, 4, 2, "ragged"), Shape(12, 70, 3, 9), Shape(12, 70, 2, 3, "near")],
    ids=str,
)
def test_matching_subsequences(rng, shape):
    def definition(x, y):
        return (matching(x, x) + matching(y, y) - 2 * matching(x, y)) ** 0.5

    def matching(x, y):
        """Count the equal pairs of subsequences, in whole numbers of any size."""
        row = [1] * (len(y) + 1)
        for a in x.tolist():
            above, row = row, [1]
            for j, b in enumerate(y.tolist()):
                row.append(row[j] + above[j + 1] - (a != b) * above[j])
        return row[-1]

    check(rng, shape, "nms", definition, {})


@pytest.mark.parametrize("shape", [Shape(300, 16, 5, 3), Shape(20, 72, 12, 6)], ids=str)
def test_omstran(rng, shape):
    s, indel = draw_costs(rng, "by state", shape.n_states)
    parameters = {"otto": 0.4, "transindel": "subcost", "previous": False, "add_column": True}

    def definition(x, y):
        tables = dict(np.ndenumerate(s)), dict(enumerate(indel))
        return naive.omstran(tuple(x), tuple(y), *tables, **parameters)

    arguments = {"costs": as_table(s), "indel": as_mapping(indel), **parameters}
    sequences = shape.draw(rng)
    frame = as_column(sequences, shape.n_states).to_frame()
    found = frame.seq.distance("omstran", **arguments).seq.matrix()
    for i, j in rng.integers(shape.n, size=(10, 2)):
        assert found[i, j] == pytest.approx(definition(sequences[i], sequences[j]), rel=1e-6)


@pytest.mark.parametrize("measure", ["om", "omslen", "omloc", "twed", "omspell"])
@pytest.mark.parametrize("periods", [1, 20, 60, 400])
def test_many_people_to_a_new_sequence_of_any_length(rng, measure, periods):
    shape = Shape(9000 if periods == 20 else 300, 60, 5, 8, "ragged")
    sequences = shape.draw(rng)
    (reference,) = Shape(1, periods, 5, 8).draw(rng)
    s, indel = draw_costs(rng, "by state", 5)
    parameters = {
        "om": {"indel": indel},
        "omslen": {"indel": indel, "h": 0.5, "link": "mean"},
        "omloc": {"expcost": 0.3, "context": 0.4},
        "twed": {"nu": 0.1, "h": 0.5},
        "omspell": {"indel": indel, "expcost": 0.5, "tpow": 1},
    }[measure]
    arguments = parameters | ({"indel": as_mapping(indel)} if "indel" in parameters else {})
    found = (
        as_column(sequences, 5)
        .to_frame()
        .seq.distance_to(
            [labels(5)[state] for state in reference],
            measure=measure,
            costs=as_table(s),
            **arguments,
        )
    )
    expected = [getattr(plain, measure)(x, reference, s, **parameters) for x in sequences]
    np.testing.assert_allclose(found["reference_distance"], expected, rtol=1e-6)


@pytest.mark.parametrize("memory_limit", ["4GB", "1GB"])
def test_a_matrix_of_many_tiles(rng, memory_limit):
    shape = Shape(8500, 12, 6, 1.5)
    sequences = shape.draw(rng)
    s, indel = draw_costs(rng, "rates", 6)
    frame = as_column(sequences, 6).to_frame()
    ps.clear()
    with ps.Config(memory_limit=memory_limit):
        stored = frame.seq.om(costs=as_table(s), store=True)
        # Some rows from all over the matrix, each of which crosses many tiles.
        for row in rng.integers(shape.n, size=12).tolist():
            expected = [plain.om(x, sequences[row], s, indel) for x in sequences]
            found = stored.seq.distance_to(row)["reference_distance"]
            np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_the_loops_equal_the_definitions(rng):
    s, indel = draw_costs(rng, "by state", 3)
    table = {(a, b): s[a, b] for a in range(3) for b in range(3)}
    for x, y in itertools.combinations(Shape(12, 9, 3, 2, "ragged").draw(rng), 2):
        for measure, parameters in [
            ("omslen", (indel, 0.7, "mean")),
            ("omslen", (indel, 0.7, "gmean")),
            ("omspell", (indel, 0.3, 0.5)),
            ("omloc", (0.2, 0.7)),
            ("twed", (0.2, 0.7)),
        ]:
            expected = getattr(naive, measure)(x.tolist(), y.tolist(), table, *parameters)
            assert getattr(plain, measure)(x, y, s, *parameters) == pytest.approx(expected)
        expected = naive.om(x, y, lambda *pair: table[pair], indel.item)
        assert plain.om(x, y, s, indel) == pytest.approx(expected)
        assert plain.multichannel([x], [y], [s], [indel], [1]) == pytest.approx(expected)
