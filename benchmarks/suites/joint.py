"""Mantel correlations beside scikit-bio, and multichannel OM beside TraMineR and Sequenzo."""

import numpy as np
import polars as pl

import polars_seq as ps
from benchmarks.harness import (
    Comparison,
    available,
    benchmark,
    library,
    om_target,
    run_python,
    run_r,
    timed,
    wide_codes,
)

N, PERIODS, SUBSAMPLE = 4323, 240, 120

TRAMINER = """
channels <- lapply(paste0("d", 1:4), as_sequences)
run <- function(what) seqMD(channels, method = "OM", sm = "TRATE", indel = 1, what = what)
setup <- seconds(run("cost"))
report(seconds = seconds(d <- run("diss")), setup = setup, total = sum(d))
"""
SEQUENZO = """
import numpy as np, pandas as pd
from sequenzo import SequenceData
from sequenzo.multidomain import compute_cat_distance_matrix
channels = []
for name in ("d1", "d2", "d3", "d4"):
    table = pd.read_csv(name + ".csv").astype(str)
    states = sorted(set(table.to_numpy().ravel()), key=int)
    channels.append(SequenceData(table, time=list(table.columns), states=states))
def run(what):
    return compute_cat_distance_matrix(
        channels, method="OM", sm=["TRATE"] * 4, indel=[1] * 4, what=what)
setup, _ = seconds(lambda: run("cost"))
whole, d = seconds(lambda: run("diss"))
report(seconds=whole, setup=setup, total=float(np.asarray(d).sum()))
"""


def simulated(states):
    """A domain of working lives for each size of alphabet, each from its own seed."""
    return pl.DataFrame(
        {
            f"d{seed}": ps.datasets.careers(N, periods=PERIODS, states=size, seed=seed)["work"]
            for seed, size in enumerate(states, start=1)
        }
    )


def three_domains(n):
    """Working lives of 60 periods from three seeds, which sorting by their type associates."""
    lives = pl.DataFrame({"id": np.arange(n)})
    for seed, name in enumerate(["work", "home", "health"]):
        careers = ps.datasets.careers(n, periods=60, states=6, seed=seed)
        by_type = careers.sort("career_type", maintain_order=True)
        lives = lives.hstack(by_type.select(**{name: "work", f"{name}_start": "work_start"}))
    return lives


@benchmark
def joint_analysis():
    lives = three_domains(25_000)

    def by_hand():
        joined = lives.seq.om(["work", "home", "health"], store=False).seq.joint()
        joined.seq.mantel(permutations=199, sample=5000)
        return joined.seq.ward(6, distance="joint").seq.dispersion(distance="joint")

    with ps.Config(disk_limit="5GB"):
        ours, _ = timed(lambda: lives.seq.joint_analysis(k=6), distances=True, repeats=1)
        steps, _ = timed(by_hand, distances=True, repeats=1)
    note = f"`joint`, `mantel`, `ward` and `dispersion` by hand: {steps:.3g} s"
    yield Comparison("`joint_analysis(k=6)`, 3 domains, 25,000 × 60", ours, {}, note=note)


@benchmark
def mantel():
    peer = library("skbio.stats.distance")
    lives = simulated([10, 10]).seq.om(["d1", "d2"])
    squares = [peer.DistanceMatrix(lives.seq.matrix(name)) for name in ("d1_om", "d2_om")]
    for work, method, permutations, target in [
        ("Pearson", "pearson", 0, 3),
        ("Spearman", "spearman", 0, 5),
        ("99 permutations", "pearson", 99, 3),
    ]:
        options = {"method": method, "permutations": permutations}
        ours, table = timed(lambda options=options: lives.seq.mantel(**options))
        theirs, (r, _, _) = timed(
            lambda options=options: peer.mantel(*squares, alternative="greater", **options),
            repeats=1 if target > 3 or permutations else 3,
        )
        np.testing.assert_allclose(table["r"].item(), r, atol=1e-7)
        yield Comparison(f"Mantel, {work}, n = {N:,}", ours, {"scikit-bio": theirs}, target)


@benchmark
def multichannel():
    lives = simulated([10, 6, 4, 3])
    names = lives.columns
    lives = lives.seq.time_axis(start=1)

    def with_joint(frame):
        # The domains' own matrices are no part of this job, so none is computed.
        return frame.seq.om(names, store=False).seq.joint()

    def pairs(frame):
        return frame["joint"].n_unique() * (frame["joint"].n_unique() - 1) / 2

    ours, whole = timed(lambda: with_joint(lives), distances=True, repeats=1)
    few = with_joint(lives.head(SUBSAMPLE))
    tables = {name: wide_codes(few, name) for name in names}
    results = available(
        TraMineR=lambda: run_r(TRAMINER, **tables),
        Sequenzo=lambda: run_python("sequenzo", SEQUENZO, **tables),
    )
    for result in results.values():
        np.testing.assert_allclose(few.seq.matrix("joint").sum(), result["total"], rtol=1e-6)
    scale = pairs(whole) / pairs(few)
    yield Comparison(
        f"Multichannel OM, 4 domains, {N:,} × {PERIODS}",
        ours,
        {name: r["setup"] + (r["seconds"] - r["setup"]) * scale for name, r in results.items()},
        om_target(500),
        f"peers timed on {SUBSAMPLE} people, then scaled by distinct pairs (but for their setup)",
    )
