"""Groups and pairs."""

from functools import partial

import numpy as np

from benchmarks.calibration import generators
from benchmarks.calibration.harness import Required, design
from benchmarks.calibration.suites.discrepancies import (
    AT_MOST_LEVEL,
    LEVEL,
    PERMUTATIONS,
    POWER,
    SAMPLES,
    sample_of,
)

_BIC = "`compare_groups`: ΔBIC is above 2"
_UNADJUSTED = "`compare_groups`: the unadjusted ΔBIC is above 2"
_COMPARED = "`compare_groups`: p-value"
_TYPICAL = "`typical_states` finds any"
_BOUND = "The same, by Bonferroni"


def groups_differ(share, weigh, effect, generator):
    frame = sample_of(generator, share, weigh, effect=effect).seq.distance("lcs")
    compared = frame.seq.compare_groups("group", permutations=PERMUTATIONS)
    typical = partial(frame.seq.typical_states, "group")
    return {
        _COMPARED: compared["p_value"].item() <= 0.05,
        _BIC: compared["delta_bic"].item() > 2,
        _TYPICAL: typical(permutations=39)["typical"].any(),
        _BOUND: typical(permutations=0)["typical"].any(),
    }


for description, (share, weigh) in SAMPLES.items():
    trial = partial(groups_differ, share, weigh)
    outcomes = {
        _COMPARED: LEVEL,
        _BIC: AT_MOST_LEVEL,
        _TYPICAL: AT_MOST_LEVEL,
        _BOUND: AT_MOST_LEVEL,
    }
    design(description, outcomes, replications=250, quick=3)(partial(trial, False))
    design(
        f"{description}. Power: the group is mostly of one type",
        {_COMPARED: POWER, _BIC: Required(), _TYPICAL: POWER, _BOUND: Required()},
        replications=30,
        quick=2,
    )(partial(trial, True))


def bic_under_uneven_weights(effect, generator):
    frame = sample_of(generator, 0.5, lambda *_: generator.lognormal(0, 1.2, 120), effect=effect)
    compared = frame.seq.distance("lcs").seq.compare_groups("group", permutations=0)
    return {
        _BIC: compared["delta_bic"][0] > 2,
        _UNADJUSTED: compared["unadjusted_delta_bic"][0] > 2,
    }


for effect, words, required in [
    (False, "", AT_MOST_LEVEL),
    (True, ". Power: the group is mostly of one type", Required()),
]:
    design(
        f"Two equal groups, random weights (log-SD 1.2){words}",
        {_BIC: required, _UNADJUSTED: Required()},
        quick=3,
    )(partial(bic_under_uneven_weights, effect))


def among_many(effect, generator, n=21_000):
    group = generator.choice(3, n, p=(0.6, 0.39, 0.01))
    codes = generators.chain(generator, n, periods=12, stay=0.9)
    codes[generator.random(codes.shape) < 0.0005] = 4
    codes[(group == 1) & (generator.random(n) < effect), 6:] = 0
    codes[(group == 2) & (generator.random(n) < 0.5), 8:] = generators.MISSING
    weight = generator.lognormal(group, 0.5)
    frame = generators.frame_of(life=codes, group=group, w=weight).seq.weighted("w")
    return {_TYPICAL: frame.seq.typical_states("group")["typical"].any()}


_MANY = "21,000 people in three groups, with their own weights and attrition; one state is rare"
design(_MANY, {_TYPICAL: AT_MOST_LEVEL}, replications=100, quick=2)(partial(among_many, 0))
design(
    f"{_MANY}. Power: 5% of a group move to one state", {_TYPICAL: POWER}, replications=30, quick=2
)(partial(among_many, 0.05))

_TEST = "`linked_lives_test`"
_LINKED = "Share of dyads that are `linked`"


def dyads(weights, inherited, generator, n=120):
    """Parents and children of three types. Some children take their parent's type."""
    kinds = generator.integers(3, size=(2, 50 * n))
    kinds[1] = np.where(generator.random(50 * n) < inherited, kinds[0], kinds[1])
    weight = weights(generator, kinds)
    drawn = generator.choice(50 * n, n, replace=False, p=(1 / weight) / (1 / weight).sum())
    codes, _ = generators.types(generator, 2 * n, 3, labels=kinds[:, drawn].ravel())
    frame = generators.frame_of(parent=codes[:n], child=codes[n:], w=weight[drawn]).seq.weighted(
        "w"
    )
    test = frame.seq.linked_lives_test(["parent", "child"], permutations=PERMUTATIONS)
    linked = frame.seq.linked_lives(["parent", "child"])["linked"].to_numpy()
    return {_TEST: test["p_value"].item() <= 0.05, _LINKED: np.average(linked, weights=frame["w"])}


for description, weights in {
    "no weights": lambda generator, kinds: np.ones(kinds.shape[1]),
    "random weights (log-SD 0.8)": lambda generator, kinds: generator.lognormal(
        0, 0.8, kinds.shape[1]
    ),
    "children of one type are undersampled, and have weight 4": lambda _, kinds: (
        1.0 + 3 * (kinds[1] == 0)
    ),
}.items():
    design(
        f"Independent parents and children; {description}",
        {_TEST: LEVEL, _LINKED: Required(high=0.06)},
        replications=300,
        quick=4,
    )(partial(dyads, weights, 0))
    design(
        f"Power: half of the children take their parent's type; {description}",
        {_TEST: POWER, _LINKED: Required()},
        replications=30,
        quick=2,
    )(partial(dyads, weights, 0.5))
