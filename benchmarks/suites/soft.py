"""Soft clusters."""

import polars as pl

import polars_seq as ps
from benchmarks.harness import Comparison, benchmark, mvad, run_r, timed

_FANNY = """
d <- as.dist(as.matrix(read.csv("matrix.csv")))
invisible(cluster::fanny(dist(1:9), 2))
time <- seconds(found <- cluster::fanny(d, {k}, memb.exp = {m}))
report(seconds = time, objective = found$objective[["objective"]])
"""


def beside_r(name, frame, k, m):
    matrix = frame.seq.matrix()
    ours, found = timed(lambda: frame.seq.fanny(k, m=m))
    peer = run_r(_FANNY.format(k=k, m=m), matrix=pl.DataFrame(matrix))
    powers = found.select(pl.selectors.starts_with("membership_")).to_numpy().T ** m
    objective = sum(each @ matrix @ each / (2 * each.sum()) for each in powers)
    note = f"objective {objective / peer['objective']:.4f} of the peer's"
    work = f"FANNY, {name}, k = {k}, m = {m}"
    return Comparison(work, ours, {"R cluster": peer["seconds"]}, 20, note)


@benchmark
def fanny():
    careers = ps.datasets.careers(2000, seed=2027).seq.om()
    yield beside_r("n = 2,000", careers, 4, 1.5)
    yield beside_r("n = 2,000", careers, 8, 1.3)
    yield beside_r("mvad", mvad().seq.om(), 4, 1.5)
