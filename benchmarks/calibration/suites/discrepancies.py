"""Discrepancy and trees."""

from functools import partial

import numpy as np

from benchmarks.calibration import generators
from benchmarks.calibration.harness import Required, design

LEVEL = Required(0.02, 0.08)
AT_MOST_LEVEL = Required(high=0.08)
POWER = Required(0.8)
PERMUTATIONS = 99


def unweighted(generator, group, kind):
    return np.ones(len(group))


def random_weights(generator, group, kind):
    return generator.lognormal(0, 0.8, len(group))


def heavy_group(times, generator, group, kind):
    return np.where(group, times, 1.0)


def variable_group(generator, group, kind):
    return generator.lognormal(0, np.where(group, 0.8, 0.2))


def undersampled_type(generator, group, kind):
    return np.where(kind == 0, 4.0, 1.0)


def undersampled_in_group(generator, group, kind):
    return np.where(group & (kind == 0), 4.0, 1.0)


SAMPLES = {
    "A random 10% group, no weights": (0.1, unweighted),
    "Two equal groups, random weights (log-SD 0.8)": (0.5, random_weights),
    "A random 10% group has sampling weight 3": (0.1, partial(heavy_group, 3)),
    "A 20% group has more variable weights (log-SD 0.8 against 0.2)": (0.2, variable_group),
    "Two equal groups, weighted 4 to 1": (0.5, partial(heavy_group, 4)),
    "Two equal groups; one type is undersampled, and has weight 4": (0.5, undersampled_type),
    "Two equal groups; one type is undersampled in one of them only": (0.5, undersampled_in_group),
}


def sample_of(generator, share, weigh, n=120, effect=None):
    """Return a weighted sample of three types, a 0/1 `group`, a `region` and a number `x`.

    In the population the types are equally common in both groups, unless the `effect` is that the
    group is mostly of one type. Where a weight follows the type, so does the chance of being drawn.
    """
    group = generator.permutation(n) < share * n
    shares = np.full((n, 3), 1 / 3)
    if effect:
        shares[group] = (0.04, 0.92, 0.04)
    if weigh in (undersampled_type, undersampled_in_group):
        shares /= np.column_stack([weigh(generator, group, np.full(n, each)) for each in range(3)])
    kind = generator.multinomial(1, shares / shares.sum(axis=1, keepdims=True)).argmax(axis=1)
    codes, _ = generators.types(generator, n, 3, labels=kind)
    # The region is related to the sequences, and the number to nothing.
    region = np.where(generator.random(n) < 0.7, kind == 2, generator.random(n) < 0.5)
    columns = {"group": group, "region": region, "x": generator.normal(size=n)}
    frame = generators.frame_of(life=codes, w=weigh(generator, group, kind), **columns)
    return frame.seq.weighted("w")


def tests_of_groups(share, weigh, effect, generator):
    frame = sample_of(generator, share, weigh, effect=effect).seq.distance("lcs")
    one = frame.seq.discrepancy("group", permutations=PERMUTATIONS)
    several = frame.seq.discrepancy(["group", "region", "x"], permutations=PERMUTATIONS)
    noise = frame.seq.discrepancy(["group", "x"], permutations=PERMUTATIONS)
    spread = frame.seq.homogeneity("group", permutations=PERMUTATIONS)
    p_values = (
        one["p_value"][0],
        one["p_value_fbf"][0],
        several["p_value"][0],
        noise["p_value"][-1],
        spread["p_value"][0],
        spread["p_value_bartlett"][0],
    )
    return {test: p is not None and p <= 0.05 for test, p in zip(TESTS, p_values, strict=True)}


TESTS = ("F", "Fbf", "F beside a real covariate", "F of the total", "Levene", "Bartlett")
for description, (share, weigh) in SAMPLES.items():
    trial = partial(tests_of_groups, share, weigh)
    design(description, dict.fromkeys(TESTS, LEVEL), replications=400, quick=4)(
        partial(trial, False)
    )
    design(
        f"{description}. Power: the group is mostly of one type",
        dict.fromkeys(TESTS[:4], POWER) | dict.fromkeys(TESTS[4:], Required()),
        replications=40,
        quick=2,
    )(partial(trial, True))


@design(
    "A 10% group with the same spread, around another centre; independent states",
    dict.fromkeys(TESTS[4:], AT_MOST_LEVEL),
    quick=4,
)
def spread_around_another_centre(generator, n=120):
    group = np.arange(n) < n / 10
    codes = generators.independent(generator, n, n_states=3) + group[:, None]
    frame = generators.frame_of(life=codes, group=group).seq.distance("ham")
    spread = frame.seq.homogeneity("group", permutations=PERMUTATIONS)
    return {
        "Levene": spread["p_value"][0] <= 0.05,
        "Bartlett": spread["p_value_bartlett"][0] <= 0.05,
    }


def tree_among_noise(share, weigh, effect, generator):
    frame = sample_of(generator, share, weigh, effect=effect).drop("region")
    noise = generators.frame_of(
        age=generator.integers(20, 60, frame.height),
        town=generator.choice(list("abcdef"), frame.height),
        trade=generator.integers(14, size=frame.height).astype(str),
    )
    covariates = ["x", "age", "town", "trade", "group"]
    frame = frame.join(noise, on="id").seq.distance("lcs")
    rules = frame.seq.tree(covariates, max_depth=2, permutations=999)["leaf_rules"][0]
    if effect:
        return {"Splits on the group": len(rules) > 0 and rules[0].startswith("group")}
    return {"Keeps a split": len(rules) > 0}


for weights, (share, weigh) in {
    "no weights": (0.5, unweighted),
    "the weights of one of them vary by group": (0.2, variable_group),
    "one type is undersampled": (0.5, undersampled_type),
}.items():
    description = f"`tree(permutations=999)`, α = 0.01, five noise covariates; {weights}"
    trial = partial(tree_among_noise, share, weigh)
    design(description, {"Keeps a split": Required(high=0.03)}, quick=2)(partial(trial, False))
    design(
        description.replace("five noise covariates", "one of five covariates is real"),
        {"Splits on the group": POWER},
        replications=30,
        quick=2,
    )(partial(trial, True))
