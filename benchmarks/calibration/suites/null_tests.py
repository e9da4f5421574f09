"""The null test by itself."""

from functools import partial

from benchmarks.calibration import generators
from benchmarks.calibration.harness import Required, design
from benchmarks.calibration.suites import typologies
from benchmarks.calibration.suites.typologies import NO_TYPES, SEVERAL_TYPES, TIMING, TYPES, plain


def default_choice(codes, generator):
    # Stopping early saves time, and changes neither the verdict nor a k that has evidence.
    return plain(generator, codes).seq.null_test(stop_early=True).seq.choose_k()


def no_types(simulate, generator):
    return {"No evidence of types": not default_choice(simulate(generator), generator).beats_null}


def some_types(simulate, generator):
    codes, k = simulate(generator)
    choice = default_choice(codes, generator)
    return {"Evidence of types": choice.beats_null, "The right k": choice.k == k}


def rejects(method, generator):
    frame = plain(generator, generators.chain(generator, 100))
    table = frame.seq.null_test(range(2, 7), method=method, replicates=19)
    return {"Some p is 0.05 or less": table["p_value"].min() <= 0.05}


for description, simulate in typologies.WITHOUT_TYPES.items():
    design(description, NO_TYPES, replications=40, quick=0)(partial(no_types, simulate))

for description, simulate, replications in [
    (SEVERAL_TYPES, typologies.several_types, 60),
    (TIMING.format(12), partial(typologies.two_timings, 12), 40),
]:
    design(description, TYPES, replications=replications, quick=0)(partial(some_types, simulate))

for method, replications in (("ward", 200), ("pam", 60)):
    design(
        f"`null_test(method={method!r}, replicates=19)` on a chain of 100",
        {"Some p is 0.05 or less": Required(high=0.1)},
        replications=replications,
        quick=2,
    )(partial(rejects, method))
