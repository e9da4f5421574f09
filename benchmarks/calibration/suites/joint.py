"""Joint analysis.

Each domain has three types. Associated domains give half of the people the same type in both.
"""

from functools import partial

import numpy as np
import polars as pl

from benchmarks.calibration.generators import MISSING, chain, frame_of, types
from benchmarks.calibration.harness import Required, design

N = 150
PERIODS = 36
DEAD = 4
RARELY = Required(high=0.08)
NOMINAL = Required(0.02, 0.08)
MOSTLY = Required(low=0.9)
POWER = Required(low=0.8)


def domains(generator, count=2, alike=0.0, n=N, k=3):
    """Return each domain's codes and types. The second has the first's type with chance `alike`."""
    labels = generator.integers(k, size=(count, n))
    labels[1] = np.where(generator.random(n) < alike, labels[0], labels[1])
    return [types(generator, n, k, labels=own)[0] for own in labels], labels


def measured(codes, **columns):
    names = list("abcde"[: len(codes)])
    frame = frame_of(**dict(zip(names, codes, strict=True)), **columns)
    frame = frame.seq.weighted("w") if "w" in columns else frame
    return frame.seq.om(names, missing="state")


def after_leaving(generator, share):
    leaves = np.where(generator.random(N) < share, generator.integers(6, PERIODS, N), PERIODS)
    return np.arange(PERIODS) >= leaves[:, None]


def shortened(generator, alike):
    codes, _ = domains(generator, alike=alike)
    gone = after_leaving(generator, 0.3)
    frame = frame_of(a=np.where(gone, MISSING, codes[0]), b=np.where(gone, MISSING, codes[1]))
    return frame.with_columns(pl.col("a", "b").list.drop_nulls()).seq.om(["a", "b"])


def with_gaps(generator, alike):
    codes, _ = domains(generator, alike=alike)
    first = generator.integers(PERIODS, size=(N, 1))
    length = generator.integers(3, 13, (N, 1)) * (generator.random((N, 1)) < 0.4)
    gap = (np.arange(PERIODS) >= first) & (np.arange(PERIODS) < first + length)
    return measured([np.where(gap, MISSING, own) for own in codes])


def with_own_holes(generator, alike):
    codes, _ = domains(generator, alike=alike)
    gone = after_leaving(generator, 0.3)
    holes = [gone | (generator.random(gone.shape) < 0.02) for _ in codes]
    return measured([np.where(hole, MISSING, own) for hole, own in zip(holes, codes, strict=True)])


def with_deaths(generator, alike):
    codes, _ = domains(generator, alike=alike)
    dead = after_leaving(generator, 0.4)
    return measured([np.where(dead, DEAD, own) for own in codes])


def imputed(generator, alike):
    """Return what the joint report tests with ``missing="impute"``."""
    codes, _ = domains(generator, alike=alike)
    gone = after_leaving(generator, 0.5)
    frame = frame_of(a=np.where(gone, MISSING, codes[0]), b=np.where(gone, MISSING, codes[1]))
    return frame.seq.impute(10).seq.om(["a", "b"])


def complete(generator, alike):
    return measured(domains(generator, alike=alike)[0])


def randomly_weighted(generator, alike):
    return measured(domains(generator, alike=alike)[0], w=generator.lognormal(0, 0.8, N))


def selected(generator, alike, *, both, leaving=0.0):
    """Sample one type, or one pair of types, at a quarter of the rate, and weight it up again."""
    codes, labels = domains(generator, alike=alike, n=3 * N)
    weight = np.where((labels[1] == 0) & ((labels[0] == 0) | (not both)), 4.0, 1.0)
    kept = np.flatnonzero(generator.random(3 * N) < 1 / weight)[:N]
    gone = after_leaving(generator, leaving)
    return measured([np.where(gone, MISSING, own[kept]) for own in codes], w=weight[kept])


def rejects(table, column="p_value"):
    return table[column][0] <= 0.05


def mantel(make, alike, generator):
    return {"`mantel` rejects": rejects(make(generator, alike).seq.mantel(permutations=99))}


def rebuilt(make, alike, generator):
    frame = make(generator, alike).seq.joint()
    options = {"permutations": 19, "without": []}
    fit = frame.seq.joint_fit(**options)
    scores = frame.seq.joint_partitions(3, **options).filter(distance="joint")
    return {
        "`joint_fit` rejects (SSC)": rejects(fit),
        "`joint_fit` rejects (r)": rejects(fit, "r_p_value"),
        "`joint_partitions` rejects": rejects(scores),
    }


def verdict(make, alike, generator):
    found = make(generator, alike).seq.joint_analysis(permutations=99).verdict
    return {'`"joint"`': found == "joint", '`"no_evidence"`': found == "no_evidence"}


def null_and_power(about, trial, make, outcomes, powers, *, replications, quick=3):
    design(f"Independent domains; {about}", outcomes, replications=replications, quick=quick)(
        partial(trial, make, 0.0)
    )
    design(f"Associated domains; {about}", powers, replications=30, quick=2)(
        partial(trial, make, 0.5)
    )


SHARING = {
    "complete data": complete,
    "30% leave both at the same time": shortened,
    '40% have a gap in both, with `missing="state"`': with_gaps,
    "40% die, which is a state of both": with_deaths,
}
OTHERS = {
    "30% leave both, and each has its own holes": with_own_holes,
    "random weights of log-SD 0.8": randomly_weighted,
    "weight 4 for one type of the second": partial(selected, both=False),
    "weight 4 for one pair of types": partial(selected, both=True),
    "weight 4 for one type, and 30% leave both": partial(selected, both=False, leaving=0.3),
}
for about, make in (SHARING | OTHERS).items():
    outcome = "`mantel` rejects"
    rate = NOMINAL if make in (complete, randomly_weighted) else RARELY
    power = POWER if about in SHARING else Required()
    null_and_power(about, mantel, make, {outcome: rate}, {outcome: power}, replications=300)

null_and_power(
    "50% leave both, and are imputed 10 times: the verdict",
    verdict,
    imputed,
    {'`"joint"`': RARELY, '`"no_evidence"`': MOSTLY},
    {'`"joint"`': POWER},
    replications=100,
    quick=2,
)

for about, make in SHARING.items():
    outcomes = {'`"joint"`': RARELY, '`"no_evidence"`': MOSTLY}
    null_and_power(
        f"{about}: the verdict", verdict, make, outcomes, {'`"joint"`': POWER}, replications=300
    )

REBUILT = ["`joint_fit` rejects (SSC)", "`joint_fit` rejects (r)", "`joint_partitions` rejects"]
for about in [*list(SHARING)[::2], "weight 4 for one type of the second"]:
    null_and_power(
        f"{about}: the joint distance",
        rebuilt,
        (SHARING | OTHERS)[about],
        dict.fromkeys(REBUILT, RARELY),
        dict.fromkeys(REBUILT, Required()),
        replications=100,
        quick=2,
    )


def four_domains(alike, second_pair, generator):
    codes = domains(generator, alike=alike)[0] + domains(generator, alike=second_pair)[0]
    result = measured(codes).seq.joint_analysis(k=3, permutations=99)
    pairs = [["a_om", "b_om"], ["c_om", "d_om"]][: bool(alike) + bool(second_pair)]
    return {
        "A block is claimed": bool(result.blocks),
        "The blocks are right": result.blocks == pairs,
        "`cronbach` rejects": rejects(result.cronbach),
        "The first component's test rejects": rejects(result.pca),
        "The second component's test rejects": rejects(result.pca.filter(component=2)),
    }


design(
    "Four independent domains",
    dict.fromkeys(
        ["A block is claimed", "`cronbach` rejects", "The first component's test rejects"], RARELY
    ),
    replications=150,
    quick=3,
)(partial(four_domains, 0.0, 0.0))
design(
    "One real pair among four domains",
    {
        "The blocks are right": MOSTLY,
        "`cronbach` rejects": POWER,
        "The first component's test rejects": POWER,
        "The second component's test rejects": RARELY,
    },
    replications=100,
    quick=3,
)(partial(four_domains, 0.7, 0.0))
design(
    "Two real pairs among four domains",
    {"The blocks are right": MOSTLY, "The second component's test rejects": POWER},
    replications=40,
    quick=2,
)(partial(four_domains, 0.7, 0.7))


@design(
    "Six types, each matching one of two in the other domain",
    {'`"joint"`': MOSTLY},
    replications=30,
    quick=2,
)
def one_to_many(generator):
    first, labels = types(generator, N, 6)
    frame = measured([first, types(generator, N, 2, labels=labels % 2)[0]])
    return {'`"joint"`': frame.seq.joint_analysis(permutations=99).verdict == "joint"}


@design(
    "Two chains that are the same for 30% of 300 people",
    {'`"no_evidence"`': RARELY, '`"separate"`': Required()},
    replications=30,
    quick=2,
)
def copied_chains(generator):
    first, second = (chain(generator, 2 * N, n_states=8) for _ in range(2))
    second = np.where(generator.random((2 * N, 1)) < 0.3, first, second)
    found = measured([first, second]).seq.joint_analysis(permutations=99).verdict
    return {'`"no_evidence"`': found == "no_evidence", '`"separate"`': found == "separate"}


def subgroups(alike, other, generator, *, leaving=0.0, code=MISSING):
    """Return two subgroups' comparison. A share of the second gets `code` from some time on."""
    labels = generator.integers(3, size=(2, N))
    group = np.arange(N) % 2
    labels[1] = np.where(generator.random(N) < np.where(group, alike, other), *labels)
    codes = [types(generator, N, 3, labels=own)[0] for own in labels]
    if leaving:
        gone = after_leaving(generator, leaving * group)
        codes = [np.where(gone, code, own) for own in codes]
    frame = measured(codes, group=group)
    row = frame.seq.mantel_difference(by="group").row(0, named=True)
    return {
        "`mantel_difference` rejects": row["p_value"] <= 0.05,
        "Its interval covers 0": row["conf_low"] < 0 < row["conf_high"],
    }


design(
    "Two subgroups with the same association",
    {"`mantel_difference` rejects": RARELY, "Its interval covers 0": Required(low=0.92)},
    replications=300,
)(partial(subgroups, 0.7, 0.7))
design(
    "Two subgroups, of which only one has associated domains",
    {"`mantel_difference` rejects": POWER},
    replications=30,
    quick=3,
)(partial(subgroups, 0.8, 0.0))


for about, code in {"leave both domains": MISSING, "die": DEAD}.items():
    for kind, alike in {"the same association": 0.7, "independent domains": 0.0}.items():
        design(
            f"Two subgroups with {kind}; 40% of one {about}",
            {"`mantel_difference` rejects": RARELY},
            replications=200,
        )(partial(subgroups, alike, alike, leaving=0.4, code=code))
design(
    "Two subgroups, of which only one has associated domains; 40% of it leave both",
    {"`mantel_difference` rejects": POWER},
    replications=30,
    quick=3,
)(partial(subgroups, 0.8, 0.0, leaving=0.4))


def own_clusters(make, alike, generator):
    frame = make(generator, alike).seq.ward(3, distance="a_om", name="first")
    frame = frame.seq.ward(3, distance="b_om", name="second")
    return {
        "`cluster_association` rejects": rejects(frame.seq.cluster_association(["first", "second"]))
    }


for about, make in SHARING.items():
    null_and_power(
        f"{about}: their own clusters",
        own_clusters,
        make,
        {"`cluster_association` rejects": RARELY},
        # Of three clusters, the dead take one or two.
        {"`cluster_association` rejects": Required() if make is with_deaths else POWER},
        replications=300,
    )
