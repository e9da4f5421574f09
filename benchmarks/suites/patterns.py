"""Frequent and discriminant patterns of events."""

import numpy as np

import polars_seq as ps
from benchmarks.harness import Comparison, benchmark, run_r, timed, wide_codes

_TRAMINER = """
lives <- as_sequences("lives")
making <- seconds(events <- seqecreate(lives, tevent = "transition"))
mining <- seconds(found <- seqefsub(events, pmin.support = 0.01))
comparing <- seconds(compared <- seqecmpgroup(found, read.csv("groups.csv")$education))
report(making = making, mining = mining, comparing = comparing, counts = found$data$Count,
       largest = max(compared$data$statistic))
"""


@benchmark
def patterns(n=100_000):
    careers = ps.datasets.careers(n, periods=72, seed=2027)
    mining, found = timed(lambda: careers.seq.frequent_patterns(min_support=0.01))
    comparing, compared = timed(
        lambda: careers.seq.discriminant_patterns("education", min_support=0.01, permutations=0)
    )
    peer = run_r(_TRAMINER, lives=wide_codes(careers), groups=careers.select("education"))
    np.testing.assert_array_equal(found["count"], peer["counts"])
    np.testing.assert_allclose(compared["statistic"][0], peer["largest"])
    work = f"{found.height} frequent patterns, from the states of {n:,} × 72"
    note = f"`seqefsub` alone takes {peer['mining']:.3g} s"
    seconds = peer["making"] + peer["mining"]
    yield Comparison(work, mining, {"TraMineR": seconds}, 10, note)
    seconds += peer["comparing"]
    yield Comparison("The same, compared between two groups", comparing, {"TraMineR": seconds}, 10)
