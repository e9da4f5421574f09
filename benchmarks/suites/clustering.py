"""PAM and seriation."""

import numpy as np
import polars as pl

import polars_seq as ps
from benchmarks.harness import Comparison, benchmark, library, mvad, real_file, run_r, timed
from benchmarks.suites.om import markov_lives

KS = range(2, 16)


def objective(matrix, clusters):
    groups = [np.flatnonzero(clusters == label) for label in np.unique(clusters)]
    return sum(matrix[np.ix_(rows, rows)].sum(axis=1, dtype=float).min() for rows in groups)


def _pam_row(work, frame, target=None):
    kmedoids = library("kmedoids")
    frame = frame.seq.om()
    matrix = frame.seq.matrix().astype(np.float32)
    ours, frames = timed(lambda: [frame.seq.pam(k) for k in KS])

    def fasterpam(threads):
        return [kmedoids.fasterpam(matrix, k, random_state=0, n_cpu=threads) for k in KS]

    threaded, _ = timed(lambda: fasterpam(-1), repeats=1)
    single, fits = timed(lambda: fasterpam(1), repeats=1)
    ratios = [
        objective(matrix, clustered["cluster"].to_numpy()) / fit.loss
        for clustered, fit in zip(frames, fits, strict=True)
    ]
    peers = {"FasterPAM, all cores": threaded, "one thread": single}
    note = f"objective {np.mean(ratios):.4f} of the peer's on average, {max(ratios):.4f} at worst"
    return Comparison(f"PAM, k = 2..15, a call each, {work}", ours, peers, target, note)


@benchmark
def pam():
    yield _pam_row("4,323 × 240", ps.datasets.careers(4323, seed=2027), 5)
    yield _pam_row("Markov lives, 3,000 × 72", markov_lives(3000, 72))
    yield _pam_row("mvad", mvad())
    pairfam = ps.read(real_file("pairfam_activity_by_month.csv"))
    yield _pam_row("pairfam", pairfam.seq.from_wide(pl.selectors.digit(), name="work"))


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
