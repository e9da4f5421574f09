"""Typologies."""

from functools import partial

import numpy as np

from benchmarks.calibration import generators
from benchmarks.calibration.generators import MISSING, frame_of
from benchmarks.calibration.harness import Required, design
from polars_seq.validation.nulls.choice import default_choice

N = 300
NO_TYPES = {"No evidence of types": Required(low=0.9)}
TYPES = {"Evidence of types": Required(low=0.9), "The right k": Required(low=0.9)}
POWER = dict.fromkeys(TYPES, Required())


def plain(generator, codes):
    return frame_of(work=codes).seq.om()


def weighted(generator, codes):
    weights = generator.lognormal(0, 0.7, len(codes))
    return frame_of(work=codes, w=weights).seq.weighted("w").seq.om()


def with_gaps(generator, codes):
    """Three in ten are unobserved for 3 to 12 periods."""
    n, periods = codes.shape
    since = np.arange(periods) - generator.integers(periods, size=(n, 1))
    lengths = generator.integers(3, 13, size=(n, 1)) * (generator.random((n, 1)) < 0.3)
    gaps = (since >= 0) & (since < lengths)
    return frame_of(work=np.where(gaps, MISSING, codes)).seq.om(missing="state")


def of_unequal_length(generator, codes):
    """Three in ten leave in the second half."""
    n, periods = codes.shape
    leaves = generator.integers(periods // 2, periods, size=(n, 1))
    is_gone = (np.arange(periods) >= leaves) & (generator.random((n, 1)) < 0.3)
    return frame_of(work=np.where(is_gone, MISSING, codes)).seq.om(missing="drop")


def in_two_domains(generator, codes):
    """Each of the four states is a pair of states, so the domains go together."""
    frame = frame_of(work=codes // 2, family=(codes > 0).astype(np.int64) + (codes > 2))
    return frame.seq.om(["work", "family"]).seq.joint().drop("work_om", "family_om")


def no_types(simulate, measure, generator):
    choice = default_choice(measure(generator, simulate(generator))).choice
    return {"No evidence of types": not choice.beats_null}


def some_types(simulate, measure, generator):
    codes, k = simulate(generator)
    choice = default_choice(measure(generator, codes)).choice
    return {"Evidence of types": choice.beats_null, "The right k": choice.k == k}


def noise(generator):
    return generators.independent(generator, N)


def chain(generator):
    return generators.chain(generator, N)


def normal_change(generator):
    return generators.one_change(generator.normal(18, generator.uniform(2, 5), N))


def uniform_change(generator):
    half = generator.uniform(6, 18)
    return generators.one_change(generator.uniform(18 - half, 18 + half, N))


def one_type(generator):
    return generators.spells(generator, N, [0, 1, 2], sd=generator.uniform(2, 5))


def several_types(generator):
    k = generator.integers(2, 9)
    n = generator.choice([N, 400])
    return generators.types(generator, n, k, sd=generator.uniform(2, 5))[0], k


def sliding_spell(generator):
    """A continuum that curves: a spell of about 10 periods, at any time."""
    ends = generator.uniform(3, 23, (N, 1)) + generator.normal([0, 10], 1, (N, 2))
    return generators.one_change(ends[:, 0]) ^ generators.one_change(ends[:, 1])


def two_timings(shift, generator):
    sd = generator.uniform(2, 5)
    changes = [(8, 18), (8 + shift, 18 + shift)]
    halves = [generators.spells(generator, N // 2, [0, 1, 2], each, sd) for each in changes]
    return np.vstack(halves), 2


def beside_a_dominant_sequence(generator):
    codes, _ = generators.types(generator, N // 2, 3, sd=generator.uniform(2, 5))
    return np.vstack([codes, np.full((2 * N, codes.shape[1]), 4)]), 4


WITHOUT_TYPES = {
    "Independent random states": noise,
    "A chain, staying with probability 0.97": chain,
    "One change, at a normal time of SD 2 to 5": normal_change,
    "One change, at a uniform time within 12 to 36 periods": uniform_change,
}
SEVERAL_TYPES = "2 to 8 types, SD 2 to 5"
TIMING = "Two types that differ only in timing, by {} periods, SD 2 to 5"

for description, simulate in WITHOUT_TYPES.items():
    design(description, NO_TYPES, replications=100, quick=2)(partial(no_types, simulate, plain))

for description, simulate, measure in [
    ("One type", one_type, plain),
    ("One spell of about 10 periods, at a uniform time", sliding_spell, plain),
    ("A chain, with sampling weights", chain, weighted),
    ("A chain, with gaps as a state", chain, with_gaps),
    ("A chain, with unequal lengths", chain, of_unequal_length),
    ("A chain over two associated domains, joint distance", chain, in_two_domains),
]:
    design(description, NO_TYPES, replications=20, quick=2)(partial(no_types, simulate, measure))

for description, simulate, replications in [
    (SEVERAL_TYPES, several_types, 200),
    (TIMING.format(12), partial(two_timings, 12), 100),
]:
    trial = partial(some_types, simulate, plain)
    design(description, TYPES, replications=replications, quick=2)(trial)

for description, simulate, measure in [
    (TIMING.format(10), partial(two_timings, 10), plain),
    ("80% share one sequence, the rest are three types", beside_a_dominant_sequence, plain),
    ("2 to 8 types, with sampling weights", several_types, weighted),
    ("2 to 8 types, with gaps as a state", several_types, with_gaps),
    ("2 to 8 types, with unequal lengths", several_types, of_unequal_length),
    ("2 to 8 types over two domains, joint distance", several_types, in_two_domains),
]:
    design(description, POWER, replications=20, quick=1)(partial(some_types, simulate, measure))
