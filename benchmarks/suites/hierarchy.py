"""Ward's method, the quality criteria and the comparison of partitions."""

from functools import partial

import numpy as np
import polars as pl
from scipy.cluster.hierarchy import fcluster
from scipy.spatial.distance import squareform

import polars_seq as ps
from benchmarks.criteria import R_NAMES
from benchmarks.harness import Comparison, available, benchmark, library, run_python, timed

_SEQUENZO = """
import numpy as np, pandas as pd
from sequenzo.clustering import cluster_range_from_partitions
square = np.ascontiguousarray(pd.read_csv("square.csv").to_numpy())
labels = pd.read_csv("labels.csv")
elapsed, result = seconds(lambda: cluster_range_from_partitions(square, labels))
report(seconds=elapsed, criteria=result.stats.to_dict("list"))
"""


def _peer_tree(module, condensed, method):
    return timed(partial(library(module).linkage, condensed, method), repeats=2)


def _linkage_row(work, frame, method, target=None):
    ours, clustered = timed(lambda: frame.seq.linkage(6, method=method))
    condensed = squareform(frame.seq.matrix(), checks=False)
    peers = available(
        SciPy=partial(_peer_tree, "scipy.cluster.hierarchy", condensed, method),
        fastcluster=partial(_peer_tree, "fastcluster", condensed, method),
    )
    heights = frame.seq.linkage_tree(method=method)["height"].to_numpy()
    theirs = peers["SciPy"][1]
    # Tied distances allow several trees, but Ward's costs have one sum, and the others are close.
    tolerance = 1e-6 if method == "ward" else 0.02
    np.testing.assert_allclose(np.sum(heights**2), np.sum(theirs[:, 2] ** 2), rtol=tolerance)
    crossed = clustered.group_by("cluster", other=pl.Series(fcluster(theirs, 6, "maxclust"))).len()
    shared = crossed.group_by("cluster").agg(pl.col("len").max())["len"].sum() / frame.height
    note = f"{shared:.1%} of rows clustered as by SciPy"
    return Comparison(work, ours, {name: found[0] for name, found in peers.items()}, target, note)


@benchmark
def ward():
    careers = ps.datasets.careers(4323, seed=21).seq.om()
    yield _linkage_row("Ward, 4,323 × 240", careers, "ward", 2)
    yield _linkage_row("Average linkage, 4,323 × 240", careers, "average")
    yield _linkage_row("Complete linkage, 4,323 × 240", careers, "complete")
    yield _linkage_row("Ward, 500 × 72", ps.datasets.careers(500, periods=72).seq.om(), "ward")
    grid = np.random.default_rng(0).integers(0, 5, (4323, 30)).astype(str)
    noise = pl.DataFrame(grid).seq.from_wide(pl.selectors.all()).seq.om()
    yield _linkage_row("Ward, 4,323 × 30 without spells", noise, "ward", 2)


@benchmark
def quality():
    frame = ps.datasets.careers(1000, seed=21).seq.om()
    names = [f"k{k}" for k in range(2, 16)]
    for k, name in enumerate(names, start=2):
        frame = frame.seq.ward(k, name=name)
    ours, table = timed(lambda: frame.seq.quality(names))
    tables = {"square": pl.DataFrame(frame.seq.matrix()), "labels": frame.select(names)}
    peers = available(Sequenzo=lambda: run_python("sequenzo", _SEQUENZO, **tables))
    for found in peers.values():
        for name, theirs in R_NAMES.items():
            np.testing.assert_allclose(table[name], found["criteria"][theirs], rtol=1e-5)
    seconds = {name: found["seconds"] for name, found in peers.items()}
    yield Comparison("Ten criteria for 14 partitions, n = 1,000", ours, seconds, 100)

    careers = ps.datasets.careers(4323, seed=21).seq.om()
    for methods, label in ((["ward"], "Ward"), (["pam", "ward"], "PAM and Ward")):
        ours, _ = timed(partial(careers.seq.compare_partitions, methods=methods), repeats=1)
        yield Comparison(f"compare_partitions, {label}, k = 2..15, 4,323 × 240", ours, {})
