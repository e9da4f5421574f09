"""Event patterns."""

from functools import partial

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

_PERMUTED = "`discriminant_patterns` finds any"
_BOUND = "The same, by Bonferroni"
_UNADJUSTED = "The same, by `p_unadjusted`"


def conclusions(frame, **options):
    test = partial(frame.seq.discriminant_patterns, "group", **options)
    permuted = test(permutations=PERMUTATIONS)
    return {
        _PERMUTED: permuted["p_value"].min() <= 0.05,
        _BOUND: test(permutations=0)["p_value"].min() <= 0.05,
        _UNADJUSTED: permuted["p_unadjusted"].min() <= 0.05,
    }


def three_types(share, weigh, effect, generator):
    return conclusions(sample_of(generator, share, weigh, effect=effect))


# With three types the statistic takes few values, and ties make the test cautious.
for description, (share, weigh) in SAMPLES.items():
    outcomes = dict.fromkeys([_PERMUTED, _BOUND], AT_MOST_LEVEL)
    design(description, outcomes, replications=200, quick=3)(
        partial(three_types, share, weigh, False)
    )
    design(
        f"{description}. Power: the group is mostly of one type",
        {_PERMUTED: POWER, _BOUND: Required()},
        replications=30,
        quick=2,
    )(partial(three_types, share, weigh, True))


def chains(shares, weigh, effect, generator, n=300):
    group = generator.choice(len(shares), n, p=shares)
    codes = generators.chain(generator, n, stay=0.9)
    has_pattern = (group == 1) & (generator.random(n) < effect)
    codes[has_pattern, 10:14] = (0, 1, 2, 3)
    frame = generators.frame_of(life=codes, group=group)
    if weigh:
        frame = frame.with_columns(w=weigh(generator, group)).seq.weighted("w")
    return conclusions(frame, min_support=0.02)


def variable_weights(generator, group):
    return generator.lognormal(0, 0.4 + 0.2 * group)


def heavy_group(generator, group):
    return 1.0 + 9 * (group == 1)


for description, (shares, weigh) in {
    "two equal groups": ((0.5, 0.5), None),
    "groups of 60, 35 and 5%": ((0.6, 0.35, 0.05), None),
    "groups of 60, 35 and 5%, with weights of log-SD 0.4 to 0.8": (
        (0.6, 0.35, 0.05),
        variable_weights,
    ),
    "a 30% group has weight 10": ((0.7, 0.3), heavy_group),
}.items():
    design(
        f"A chain with over 100 patterns; {description}",
        {_PERMUTED: LEVEL, _BOUND: AT_MOST_LEVEL, _UNADJUSTED: Required()},
        replications=300,
        quick=3,
    )(partial(chains, shares, weigh, 0))
    design(
        f"Power: 40% of one group share three changes; {description}",
        {_PERMUTED: POWER, _BOUND: Required()},
        replications=30,
        quick=2,
    )(partial(chains, shares, weigh, 0.4))
