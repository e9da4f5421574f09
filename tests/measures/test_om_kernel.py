"""The vector kernel against the plain recurrence."""

import os
import platform
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polars_seq as ps
from polars_seq.matrices import squares, tiles
from polars_seq.measures import optimal_matching
from tests.support import square_costs

pytestmark = pytest.mark.filterwarnings("ignore:The costs break the triangle")


def plain_om(x, y, substitution, indel):
    """The textbook recurrence, with the running minimum along a row done by NumPy."""
    inserted = np.concatenate([[0], np.cumsum(indel[y])])
    row = inserted
    for state in x:
        direct = row + indel[state]
        direct[1:] = np.minimum(direct[1:], row[:-1] + substitution[state, y])
        row = inserted + np.minimum.accumulate(direct - inserted)
    return row[-1]


def random_problem(seed, n, n_states, longest_spell, costs):
    """Sequences built from a few shared pieces, so that beginnings and ends recur."""
    rng = np.random.default_rng(seed)

    def piece():
        n_spells = rng.integers(0, 4)
        return np.repeat(
            rng.integers(n_states, size=n_spells), rng.integers(1, longest_spell + 1, n_spells)
        )

    pieces = [piece() for _ in range(4)]
    sequences = [
        np.concatenate(
            [pieces[rng.integers(4)], piece()[: rng.integers(40)], pieces[rng.integers(4)]]
        )
        for _ in range(n)
    ]
    shape = (n_states + 1, n_states)
    values = {
        "round": rng.integers(1, 30, shape) / 10,
        "real": rng.uniform(0.5, 3, shape),
        "uneven": 10 ** rng.uniform(-3, 2, shape),
        "one indel": np.vstack([np.ones(n_states), rng.uniform(0.5, 3, shape)[1:]]),
    }[costs]
    substitution = np.triu(values[1:], 1)
    return sequences, substitution + substitution.T, values[0]


def measured(sequences, substitution, indel, **options):
    states = [f"s{i}" for i in range(len(indel))]
    rows = [[states[code] for code in sequence] for sequence in sequences]
    frame = pl.DataFrame({"seq": pl.Series(rows, dtype=pl.List(pl.Enum(states)))})
    indels = dict(zip(states, indel, strict=True))
    return frame.seq.om(costs=square_costs(substitution, states), indel=indels, **options)


@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    n=st.sampled_from([1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 65]),
    n_states=st.sampled_from([1, 2, 3, 7, 254, 255, 300]),
    longest_spell=st.sampled_from([1, 4, 14, 45, 90]),
    costs=st.sampled_from(["round", "real", "uneven", "one indel"]),
    store=st.booleans(),
)
def test_kernel_equals_the_plain_recurrence(seed, n, n_states, longest_spell, costs, store):
    sequences, substitution, indel = random_problem(seed, n, n_states, longest_spell, costs)
    matrix = measured(sequences, substitution, indel, store=store).seq.matrix()
    assert (matrix == matrix.T).all()
    assert not matrix.diagonal().any()
    for i, j in np.random.default_rng(seed).integers(n, size=(60, 2)):
        expected = plain_om(sequences[i], sequences[j], substitution, indel)
        assert matrix[i, j] == pytest.approx(expected, rel=1e-6, abs=1e-9)


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="x86 only")
def test_kernel_without_avx512():
    environment = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "+sse4.2"}
    test = f"{__file__}::test_kernel_equals_the_plain_recurrence"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout


def test_order_blocks_threads_and_duplicates_change_nothing():
    frame = ps.datasets.careers(700, periods=90, seed=5)
    costs = frame.seq.costs()
    expected = frame.seq.om(costs=costs, store=False).seq.matrix()
    order = np.random.default_rng(0).integers(700, size=900)
    for threads, memory in [(1, "2GB"), (3, "7MB")]:
        with ps.Config(threads=threads, memory_limit=memory):
            resampled = frame[order[: 900 - threads]].seq.om(costs=costs).seq.matrix()
        rows = order[: 900 - threads]
        np.testing.assert_array_equal(resampled, expected[np.ix_(rows, rows)])


@pytest.mark.parametrize("costs", ["one indel", "uneven"])
def test_spells_of_every_duration_after_a_first_state_that_all_share(costs):
    _, substitution, indel = random_problem(3, 0, 4, 1, costs)
    rng = np.random.default_rng(0)
    sequences = [
        np.repeat(
            [0, *rng.permutation(4)], [rng.integers(5, 30), duration, *rng.integers(9, size=3)]
        )
        for duration in range(1, 100)
    ]
    matrix = measured(sequences, substitution, indel).seq.matrix()
    for i, j in zip(np.arange(198) // 2, rng.integers(99, size=198), strict=True):
        expected = plain_om(sequences[i], sequences[j], substitution, indel)
        assert matrix[i, j] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("tile_rows", [20, 8192])
@pytest.mark.parametrize("worth_ordering", [0, 1])
def test_every_tiling_fills_the_same_square(tile_rows, worth_ordering, monkeypatch):
    frame = ps.datasets.careers(401, periods=40, seed=tile_rows + worth_ordering)
    expected = frame.seq.om(norm="gmean", store=False).seq.matrix()
    monkeypatch.setattr(tiles, "_SMALL_JOB_SECONDS", 0)
    monkeypatch.setattr(tiles, "_WORTH_ORDERING_SECONDS", worth_ordering)
    monkeypatch.setattr(tiles, "_TILE_ROWS", tile_rows)
    monkeypatch.setattr(squares, "_CELLS_WORTH_THREADS", 0)
    ps.clear()
    with ps.Config(threads=1):
        stored = frame.seq.om(norm="gmean", store=True)
    np.testing.assert_array_equal(stored.seq.matrix(), expected)


def test_decimal_costs_keep_true_ties():
    substitution = np.array([[0, 0.1, 0.3], [0.1, 0, 0.2], [0.3, 0.2, 0]])
    matrix = measured([[0, 0, 0], [1, 1, 1], [0, 0, 2]], substitution, np.ones(3)).seq.matrix()
    assert matrix[0, 1] == matrix[0, 2]


@pytest.mark.parametrize("kept_bytes", [0, 20_000, 10**7])
def test_several_domains_whichever_summed_profiles_are_kept(kept_bytes, monkeypatch):
    monkeypatch.setattr(optimal_matching, "_SUMS_BYTES", kept_bytes)
    rng = np.random.default_rng(0)
    states = rng.integers(3, size=(2, 40, 30)).repeat([1, 2, 1, 14, 1] * 6, axis=2)
    frame = pl.DataFrame(
        {
            name: pl.Series(
                np.array(list("abc"))[each].tolist(), dtype=pl.List(pl.Enum(list("abc")))
            )
            for name, each in zip("xy", states, strict=True)
        }
    ).seq.time_axis(start=1)
    matrix = frame.seq.om(["x", "y"], costs=[0.7, 3]).seq.joint(store=False).seq.matrix("joint")
    differs = 1 - np.eye(3)
    substitution = (0.7 * differs[:, None, :, None] + 3 * differs[None, :, None, :]).reshape(9, 9)
    tokens = 3 * states[0] + states[1]
    for i, j in rng.integers(40, size=(40, 2)):
        expected = plain_om(tokens[i], tokens[j], substitution, np.full(9, 2.0))
        assert matrix[i, j] == pytest.approx(expected, rel=1e-6, abs=1e-9)
