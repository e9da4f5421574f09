"""Deviant cases, representatives and scaling."""

import numpy as np
import polars as pl

import polars_seq as ps
from benchmarks.harness import Comparison, benchmark, library, run_r, timed, wide_codes

_READ = """
wide <- read.csv("wide.csv"); seq <- as_sequences("wide"); n <- nrow(wide)
D <- as.matrix(read.csv("matrix.csv", colClasses = "numeric"))
"""


def numpy_flags(matrix, labels):
    """The three criteria as a careful user would write them; no package has them."""
    mean, medoid, neighbor = np.empty((3, len(matrix)))
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    for rows in groups:
        block = matrix[np.ix_(rows, rows)]
        mean[rows] = block.sum(axis=1) / (len(rows) - 1)
        medoid[rows] = block[mean[rows].argmin()]
        neighbor[rows] = np.partition(block, 5, axis=1)[:, 5]
    radius = np.quantile(neighbor, 0.95)
    noise = neighbor > radius
    for rows in groups:
        sparse, core = rows[noise[rows]], rows[~noise[rows]]
        noise[sparse] = ~(matrix[np.ix_(sparse, core)] <= radius).any(axis=1)
    return (mean > 1.5 * mean.mean()) | (medoid > 1.5 * medoid.mean()) | noise


@benchmark
def deviant_cases():
    careers = ps.datasets.careers(4323, seed=2027).seq.om().seq.pam(4)
    matrix, labels = careers.seq.matrix(), careers["cluster"].to_numpy()
    ours, flagged = timed(careers.seq.flag_deviant)
    theirs, expected = timed(lambda: numpy_flags(matrix, labels))
    assert np.array_equal(flagged["deviant"], expected)
    yield Comparison("Deviant flags", ours, {"NumPy by hand": theirs}, 2)
    steps = {
        "Sweep over 105 settings": flagged.seq.deviance_sweep,
        "Refine into 11 subtypes": lambda: flagged.seq.refine(11),
        "Explain deviant cases": flagged.seq.explain_deviant,
        "Stability, 20 resamples": lambda: flagged.seq.stability(resamples=20),
    }
    for work, call in steps.items():
        yield Comparison(work, timed(call, repeats=1)[0], {}, note="no peer")


@benchmark
def scaling():
    linalg = library("scipy.sparse.linalg")
    careers = ps.datasets.careers(4323, seed=2027).seq.om()
    matrix = careers.seq.matrix()

    def with_scipy():
        centred = matrix**2
        centred -= centred.mean(axis=0)
        centred -= centred.mean(axis=1, keepdims=True)
        values, vectors = linalg.eigsh(centred, 2, which="SA", tol=1e-8)
        return vectors * np.sqrt(-values / 2)

    ours, mapped = timed(careers.seq.mds)
    theirs, points = timed(with_scipy)
    np.testing.assert_allclose(abs(mapped["mds_1", "mds_2"].to_numpy()), abs(points), atol=1e-3)
    yield Comparison("MDS, two axes", ours, {"SciPy eigsh": theirs}, 2)


@benchmark
def representatives():
    careers = ps.datasets.careers(2000, periods=72, seed=2027).seq.om()
    script = """
    sets <- seconds(chosen <- seqrep(seq, diss = D, coverage = 0.5))
    parts <- seconds(smooth <- dissrf(D, k = 50, sortv = seq_len(n), grp.meth = "first"))
    report(sets = sets, rows = attr(chosen, "Index") - 1, parts = parts, r2 = smooth$R2)
    """
    tables = {"wide": wide_codes(careers), "matrix": pl.DataFrame(careers.seq.matrix())}
    peer = run_r(_READ + script, **tables)
    ours, chosen = timed(lambda: careers.seq.representatives(coverage=0.5))
    assert chosen["work"].equals(careers["work"][peer["rows"]])
    yield Comparison("Representatives, 2,000 × 72", ours, {"TraMineR": peer["sets"]}, 2)
    ours, parts = timed(lambda: careers.seq.relative_frequency(50, sort="id", whole_rows=True))
    np.testing.assert_allclose(parts["pseudo_r2"], peer["r2"], rtol=1e-5)
    yield Comparison("Relative frequency, 2,000 × 72", ours, {"TraMineR": peer["parts"]}, 2)
