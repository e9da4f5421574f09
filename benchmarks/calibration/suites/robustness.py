"""Robustness."""

from functools import partial

import numpy as np
import polars as pl

from benchmarks.calibration import generators
from benchmarks.calibration.generators import frame_of
from benchmarks.calibration.harness import Required, design

N = 200
SIZE = Required(0.02, 0.08)
RARELY = Required(high=0.08)
MOSTLY = Required(low=0.9)
COVERS = Required(low=0.92)
REPORTED = Required()
# The chances of three types, where x is 0 and where it is 1.
CHANCES = np.array([[0.45, 0.25, 0.3], [0.2, 0.5, 0.3]])


def types_by_x(generator, n=N):
    """Three types. x makes the first rarer and the second commoner; `noise` does nothing."""
    x = generator.integers(2, size=n)
    labels = (generator.random((n, 1)) > CHANCES[x].cumsum(axis=1)[:, :2]).sum(axis=1)
    codes, _ = generators.types(generator, n, 3, labels=labels)
    return frame_of(work=codes, type=labels, x=x, noise=generator.normal(size=n))


def as_types(frame):
    """Name each cluster after most of its members' type."""
    return frame.with_columns(cluster=pl.col("type").mode().min().over("cluster"))


def weighted(generator, frame, weights):
    if weights is None:
        return frame
    if weights == "random":
        values = generator.lognormal(0, 0.6, frame.height)
    elif weights == "by x":
        values = 1 + 2 * frame["x"].to_numpy()
    else:  # By how early the first spell ends.
        first = frame["work"].list.eval(pl.element().rle_id() == 0).list.sum().to_numpy()
        values = 1 + 2 * (first < 10)
    return frame.with_columns(w=values).seq.weighted("w")


def arbitrary_types(generator):
    k = int(generator.integers(2, 7))
    frame = frame_of(work=generators.types(generator, N, k)[0]).seq.om(costs="constant")
    return {
        "PAM's called arbitrary": frame.seq.pam(k).seq.arbitrariness(method="pam").is_arbitrary,
        "Ward's called arbitrary": frame.seq.ward(k).seq.arbitrariness(method="ward").is_arbitrary,
    }


design(
    "`arbitrariness`: 2 to 6 types, constant costs",
    {"PAM's called arbitrary": RARELY, "Ward's called arbitrary": RARELY},
    replications=100,
    quick=5,
)(arbitrary_types)


@design(
    "`arbitrariness`: three equally distant types in two clusters",
    {"Called arbitrary": MOSTLY},
    replications=100,
    quick=5,
)
def arbitrary_merge(generator):
    # Each type keeps to two states of its own.
    codes = generators.one_change(generator.normal(18, 3, N)) + 2 * (np.arange(N) % 3)[:, None]
    frame = frame_of(work=codes).seq.om(costs="constant").seq.pam(2)
    return {"Called arbitrary": frame.seq.arbitrariness(method="pam").is_arbitrary}


def certainty(has_types, generator):
    codes = (
        generators.types(generator, N, 3)[0] if has_types else generators.independent(generator, N)
    )
    frame = frame_of(work=codes).seq.om().seq.consensus(3, replicates=20)
    return {"People with a certainty above 0.9": (frame["cluster_certainty"] > 0.9).mean()}


for name, required in (("three types", MOSTLY), ("independent random states", RARELY)):
    design(
        f"`consensus`: {name}",
        {"People with a certainty above 0.9": required},
        replications=30,
        quick=2,
    )(partial(certainty, required is MOSTLY))


def remaining(weights, shift, generator):
    x = (generator.random(N) < 0.3).astype(np.int64)
    labels = (generator.random((N, 1)) > CHANCES[x].cumsum(axis=1)[:, :2]).sum(axis=1)
    codes = np.empty((N, 36), dtype=np.int64)
    for label, order in enumerate(generators.type_orders(generator, 3)):
        for value in (0, 1):
            members = (labels == label) & (x == value)
            changes = (12 + shift * value, 24)
            codes[members] = generators.spells(generator, members.sum(), order, changes)
    frame = weighted(generator, frame_of(work=codes, x=x), weights).seq.om().seq.pam(3, starts=1)
    row = frame.seq.remaining_association("x", permutations=199).row(0, named=True)
    return {"Rejects": row["p_value"] <= 0.05}


for weights, words in {
    None: "",
    "random": "; random weights",
    "by x": "; weight 3 where x is 1",
    "by sequence": "; weight 3 for an early change",
}.items():
    design(
        f"`remaining_association`: x acts only on the type{words}",
        {"Rejects": SIZE},
        replications=400,
        quick=5,
    )(partial(remaining, weights, 0))
for weights, words in {None: "", "by sequence": "; weight 3 for an early change"}.items():
    design(
        f"`remaining_association`: x also delays a change by 2 periods{words}",
        {"Rejects": REPORTED},
        replications=100,
        quick=2,
    )(partial(remaining, weights, 2))


def rarcat_on_types(weights, generator):
    frame = as_types(weighted(generator, types_by_x(generator), weights).seq.om().seq.ward(3))
    table = frame.seq.rarcat("cluster ~ x", method="ward", replicates=40)
    truth = (CHANCES[1] - CHANCES[0])[table["outcome"].to_numpy()]
    low, high = table.select("conf_low", "conf_high").to_numpy().T
    return {
        "Intervals cover": np.mean((low <= truth) & (truth <= high)),
        "Real effects found": np.mean(table["p_value"].to_numpy()[truth != 0] <= 0.05),
    }


for weights, words in {None: "", "random": "; random weights"}.items():
    design(
        f"`rarcat`: three types, with effects of −0.25, 0.25 and 0{words}",
        {"Intervals cover": COVERS, "Real effects found": REPORTED},
        replications=100,
        quick=2,
    )(partial(rarcat_on_types, weights))


@design(
    "`rarcat`: a chain in four clusters, and an unrelated covariate",
    {"Rejects": RARELY},
    replications=50,
    quick=2,
)
def rarcat_on_a_chain(generator):
    frame = frame_of(work=generators.chain(generator, N, stay=0.9), x=generator.normal(size=N))
    table = frame.seq.om().seq.ward(4).seq.rarcat("cluster ~ x", method="ward", replicates=40)
    return {"Rejects": (table["p_value"] <= 0.05).mean()}


def verdicts(frame, formula=None):
    table = frame.seq.robustness(formula, costs="constant", measures=["ham", "omspell"])
    return table.seq.robustness_summary().with_columns(holds=pl.col("verdict").eq_missing("holds"))


@design(
    "`robustness`: three types, a real effect and an unrelated covariate",
    {"Clusters hold": MOSTLY, "Real effects hold": REPORTED, "Unrelated effects hold": RARELY},
    replications=100,
    quick=1,
)
def robust_types(generator):
    frame = as_types(types_by_x(generator).seq.om().seq.pam(3))
    found = verdicts(frame, "cluster ~ x + noise")
    finding = pl.col("finding")
    return {
        "Clusters hold": found.filter(kind="cluster")["holds"].mean(),
        "Real effects hold": found.filter(finding.is_in(["x on 0", "x on 1"]))["holds"].mean(),
        "Unrelated effects hold": found.filter(finding.str.starts_with("noise on"))["holds"].mean(),
    }


@design(
    "`robustness`: independent random states in three clusters",
    {"Clusters hold": RARELY, "The deviant cases hold": RARELY},
    replications=25,
    quick=1,
)
def robust_noise(generator):
    found = verdicts(frame_of(work=generators.independent(generator, N)).seq.om().seq.pam(3))
    return {
        "Clusters hold": found.filter(kind="cluster")["holds"].mean(),
        "The deviant cases hold": found.filter(finding="deviant")["holds"].item(),
    }


@design(
    "`robustness`: three types, with 8% turbulent sequences",
    {"The deviant cases hold": REPORTED},
    replications=25,
    quick=1,
)
def robust_flags(generator):
    codes, _ = generators.types(generator, N, 3)
    codes[:16] = generators.chain(generator, 16, stay=0.6)
    found = verdicts(frame_of(work=codes).seq.om().seq.pam(3))
    return {"The deviant cases hold": found.filter(finding="deviant")["holds"].item()}
