"""The whole `om` call beside TraMineR and Sequenzo."""

from functools import partial

import numpy as np
import polars as pl

import polars_seq as ps
from benchmarks.harness import (
    Comparison,
    available,
    benchmark,
    mvad,
    om_target,
    real_file,
    run_python,
    run_r,
    timed,
    wide_codes,
)

# A peer gets about this many cells of the recurrence: a few seconds.
PEER_CELLS = 4e9
PEER_PEOPLE = 5000

TRAMINER = """
lives <- as_sequences("lives")
time <- seconds(d <- seqdist(lives, method = "OM", sm = "TRATE", indel = 1, full.matrix = FALSE))
report(seconds = time, total = 2 * sum(d))
"""
SEQUENZO = """
import numpy, pandas, sequenzo
wide = pandas.read_csv("lives.csv")
lives = sequenzo.SequenceData(wide, time=list(wide.columns), states=numpy.unique(wide).tolist())
measure = lambda: sequenzo.get_distance_matrix(lives, method="OM", sm="TRATE", indel=1)
time_taken, d = seconds(measure)
report(seconds=time_taken, total=float(numpy.asarray(d).sum()))
"""


def distinct_pairs(frame):
    n = frame["work"].n_unique()
    return n * (n - 1) / 2


def compare(work, frame, target=None):
    """Time ours on the whole frame, and the peers on its first rows, scaled by distinct pairs."""
    ours, _ = timed(frame.seq.om, distances=True)
    lengths = frame["work"].list.len()
    sample = frame.head(min(PEER_PEOPLE, int((2 * PEER_CELLS) ** 0.5 / lengths.mean())))
    runs = {"TraMineR": partial(run_r, TRAMINER, lives=wide_codes(sample))}
    if lengths.n_unique() == 1:
        runs["Sequenzo"] = partial(run_python, "sequenzo", SEQUENZO, lives=wide_codes(sample))
    results = available(**runs)
    for result in results.values():
        np.testing.assert_allclose(sample.seq.om().seq.matrix().sum(), result["total"], rtol=1e-6)
    scale = distinct_pairs(frame) / distinct_pairs(sample)
    note = f"{distinct_pairs(frame) * lengths.mean() ** 2 / ours / 1e9:,.0f} billion cells/s"
    if scale > 1:
        note += f"; peers on {sample.height:,} people, scaled by distinct pairs"
    peers = {name: result["seconds"] * scale for name, result in results.items()}
    return Comparison(f"OM, {work}", ours, peers, target and om_target(target), note)


@benchmark
def om():
    yield compare("4,323 × 240", ps.datasets.careers(4323, seed=2027), 1000)
    yield compare("10,000 × 72", ps.datasets.careers(10_000, periods=72, seed=2027), 450)
    yield compare("20,000 × 16", ps.datasets.careers(20_000, periods=16, seed=2027), 130)


def without_spells(n, periods, states):
    codes = np.random.default_rng(0).integers(states, size=(n, periods))
    wide = pl.DataFrame(codes)
    return wide.seq.from_wide(wide.columns, name="work")


def markov_lives(n, periods, states=8):
    """Lives with about six spells of geometric durations: less alike than `careers` are."""
    rng = np.random.default_rng(5)
    moves = rng.dirichlet(np.full(states, 0.7), states).cumsum(axis=1)
    codes = np.empty((n, periods), dtype=np.int64)
    codes[:, 0] = rng.choice(states, n, p=rng.dirichlet(np.ones(states)))
    for period in range(1, periods):
        before = codes[:, period - 1]
        after = (rng.random((n, 1)) > moves[before, :-1]).sum(axis=1)
        codes[:, period] = np.where(rng.random(n) < 6 / periods, after, before)
    wide = pl.DataFrame(codes)
    return wide.seq.from_wide(wide.columns, name="work")


@benchmark
def om_shapes():
    yield compare("2,000 × 240, no spells", without_spells(2000, 240, 10), 220)
    yield compare("4,000 × 240, a Markov chain", markov_lives(4000, 240))
    yield compare("12,000 × 16, a Markov chain", markov_lives(12_000, 16))
    yield compare("3,000 × 240, 3 states", ps.datasets.careers(3000, states=3))
    yield compare("3,000 × 240, 100 states", ps.datasets.careers(3000, states=100))
    yield compare("1,000 × 1,440", ps.datasets.careers(1000, periods=1440))
    cut = pl.col("work").list.head(40 + pl.col("id") * 37 % 200)
    yield compare("3,000 × 40 to 240", ps.datasets.careers(3000).with_columns(cut))
    yield compare("mvad, 712 × 72", mvad())
    pairfam = ps.read(real_file("pairfam_activity_by_month.csv"))
    activity = pairfam.seq.from_wide(pl.selectors.digit(), name="work")
    yield compare("pairfam, 1,027 × 264", activity, 700)
