"""How close the OM recurrence runs to what the processor can do."""

import numba
import numpy as np

import polars_seq as ps
from benchmarks.harness import Comparison, benchmark, timed
from benchmarks.suites.om import distinct_pairs, without_spells
from polars_seq.measures.kernels.vectors import aligned_vectors, greatest, lanes_of, load, store

ROUNDS = 30_000_000


@numba.njit
def cell(diagonal, above, left, score):
    return greatest(greatest(diagonal + score, above), left)


@numba.njit
def cells_in_registers(values, rounds):
    """Eight cells a round, of one add and two maxima each, that never touch memory."""
    a, b, c, d = load(values, 0), load(values, 1), load(values, 2), load(values, 3)
    e, f, g, h = load(values, 4), load(values, 5), load(values, 6), load(values, 7)
    score = load(values, 8)
    for _ in range(rounds):
        a, b, c, d, e, f, g, h = (
            cell(b, c, a, score), cell(c, d, b, score), cell(d, e, c, score), cell(e, f, d, score),
            cell(f, g, e, score), cell(g, h, f, score), cell(h, a, g, score), cell(a, b, h, score),
        )  # fmt: skip
    store(values, 0, a + b + c + d + e + f + g + h)


@benchmark
def processor_limit():
    values = aligned_vectors(9, np.int32)
    values[:] = np.random.default_rng(0).integers(9, size=len(values))
    seconds, _ = timed(lambda: cells_in_registers(values, ROUNDS))
    limit = ROUNDS * 8 * lanes_of(np.int32) / seconds
    yield Comparison(
        "Cells in registers, one core", seconds, {}, note=f"{limit / 1e9:.0f} billion cells/s"
    )
    frames = {
        "no spells": without_spells(1500, 240, 10),
        "careers": ps.datasets.careers(4323, seed=2027),
    }
    for name, frame in frames.items():
        with ps.Config(threads=1):
            seconds, _ = timed(frame.seq.om, distances=True)
        rate = distinct_pairs(frame) * 240**2 / seconds
        note = f"{rate / 1e9:.0f} billion cells/s, {rate / limit:.0%} of the limit"
        yield Comparison(f"OM on one core, {name}", seconds, {}, note=note)
