"""RARCAT and the remaining association, beside WeightedCluster's recorded times."""

import polars_seq as ps
from benchmarks.harness import Comparison, benchmark, real_file, timed

PEER = "WeightedCluster 2.0, as recorded"
NOTE = "one thread; the peer's CPU time was taken on another, busy machine"


def measured_mvad():
    table = ps.read(real_file("mvad.csv"))
    months = table.columns[table.columns.index("Sep.93") : table.columns.index("Jun.99") + 1]
    return table.seq.from_wide(months).seq.om()


@benchmark
def rarcat():
    careers = measured_mvad().seq.ward(4, squared=False)
    formula = "cluster ~ funemp + gcse5eq + male"
    with ps.Config(threads=1):
        ours, _ = timed(lambda: careers.seq.rarcat(formula, method="ward_d", replicates=20))
    yield Comparison("RARCAT on mvad, 20 replicates", ours, {PEER: 7.02}, 50, NOTE)


@benchmark
def remaining_association():
    careers = measured_mvad()
    names = [f"k{k}" for k in range(2, 11)]
    for k, name in enumerate(names, 2):
        careers = careers.seq.ward(k, squared=False, name=name)
    with ps.Config(threads=1):
        ours, _ = timed(
            lambda: careers.seq.remaining_association("gcse5eq", cluster=names, permutations=0)
        )
    yield Comparison("Remaining association on mvad, k = 2..10", ours, {PEER: 2.31}, 2, NOTE)
