"""A replicate of the null test."""

import numpy as np

from benchmarks.harness import Comparison, available, benchmark, mvad, run_r, timed, wide_codes
from benchmarks.suites.om import TRAMINER

# The stated time of a replicate of WeightedCluster 2.0's seqnullcqi, which is not run here.
_WEIGHTED_CLUSTER_SECONDS = 4.5
_REPLICATES = 99


@benchmark
def null_test():
    careers = mvad().seq.om()
    seconds, _ = timed(
        lambda: careers.seq.null_test(range(2, 11), method="ward", replicates=_REPLICATES)
    )
    ours = seconds / _REPLICATES
    work = "A null replicate on mvad: costs, OM, Ward, k = 2 to 10"
    yield Comparison(work, ours, {"WeightedCluster": _WEIGHTED_CLUSTER_SECONDS}, 300, "as stated")
    peers = available(TraMineR=lambda: run_r(TRAMINER, lives=wide_codes(careers)))
    for name, found in peers.items():
        np.testing.assert_allclose(careers.seq.matrix().sum(), found["total"], rtol=1e-5)
        yield Comparison("The same, beside `seqdist` alone", ours, {name: found["seconds"]})
