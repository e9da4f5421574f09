"""PAM and seriation."""

import numpy as np
import polars as pl

import polars_seq as ps
from benchmarks.harness import Comparison, benchmark, library, run_r, timed

KS = range(2, 16)


def objective(matrix, clusters):
    groups = [np.flatnonzero(clusters == label) for label in np.unique(clusters)]
    return sum(matrix[np.ix_(rows, rows)].sum(axis=1, dtype=float).min() for rows in groups)


@benchmark
def pam():
    kmedoids = library("kmedoids")
    careers = ps.datasets.careers(4323, seed=2027).seq.om()
    matrix = careers.seq.matrix().astype(np.float32)
    ours, frames = timed(lambda: [careers.seq.pam(k) for k in KS])

    def fasterpam(threads):
        return [kmedoids.fasterpam(matrix, k, random_state=0, n_cpu=threads) for k in KS]

    threaded, _ = timed(lambda: fasterpam(-1), repeats=1)
    peer, fits = timed(lambda: fasterpam(1), repeats=1)
    ratios = [
        objective(matrix, frame["cluster"].to_numpy()) / fit.loss
        for frame, fit in zip(frames, fits, strict=True)
    ]
    note = (
        f"mean objective {np.mean(ratios):.4f} of the peer's; on all cores it takes "
        f"{threaded:.3g} s"
    )
    yield Comparison("PAM, k = 2..15, a call each", ours, {"FasterPAM, one thread": peer}, 3, note)


@benchmark
def seriation():
    careers = ps.datasets.careers(1000, seed=2027).seq.om()
    ours, ordered = timed(careers.seq.seriate)
    script = """
    d <- as.matrix(read.csv("matrix.csv")); pairs <- as.dist(d)
    invisible(seriation::seriate(as.dist(d[1:9, 1:9]), "TSP"))
    time <- seconds(order <- seriation::get_order(seriation::seriate(pairs, "TSP")))
    report(seconds = time, length = sum(d[cbind(head(order, -1), tail(order, -1))]))
    """
    peer = run_r(script, matrix=pl.DataFrame(careers.seq.matrix()))
    length = np.diag(ordered.sort("order").seq.matrix(), 1).sum()
    note = f"path {length / peer['length']:.3f} of the peer's"
    yield Comparison("Seriation, n = 1,000", ours, {"R seriation": peer["seconds"]}, 10, note)
