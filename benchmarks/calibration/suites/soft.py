"""Soft clusters."""

from functools import partial

import numpy as np
import polars as pl
from scipy import special

from benchmarks.calibration.generators import frame_of, independent, types
from benchmarks.calibration.harness import Required, design
from benchmarks.calibration.suites.regressions import (
    COEFFICIENTS,
    EFFECT,
    LEVEL,
    POWER,
    SAMPLES,
    TERMS,
    coefficient_rates,
    sample,
    significant,
)
from polars_seq.core.errors import noting_warnings


def fractional(options, certain, generator):
    """Memberships whose means follow a logit. A share `certain` of people have only 0 and 1."""
    frame = sample(generator, **options)
    slopes = [0, EFFECT, -EFFECT]
    means = special.softmax(np.outer(frame["x"], slopes), axis=1)
    # Dirichlet draws, as gamma quantiles; a group shares a quarter of the normal variance behind.
    own, common = generator.normal(size=(2, *means.shape))
    normal = np.sqrt(0.75) * own + 0.5 * common[frame["group"].to_numpy()]
    shares = special.gammaincinv(2 * means, special.ndtr(normal))
    shares /= shares.sum(axis=1, keepdims=True)
    is_certain = generator.random(frame.height) < certain
    shares[is_certain] = generator.multinomial(1, means[is_certain])
    frame = frame.hstack(pl.DataFrame(shares, [f"membership_{i}" for i in (1, 2, 3)], orient="row"))
    errors_by = "group" if "groups" in options else None
    table = frame.seq.multinomial(f"membership ~ {TERMS}", errors_by=errors_by)
    return coefficient_rates(table, slopes[1:])


for name, options, certain in [
    ("independent people", {}, 0),
    ("independent people, n = 50", {"n": 50}, 0),
    ("40% have only 0 and 1", {}, 0.4),
    *((name, SAMPLES[name], 0) for name in SAMPLES if name.endswith(("10 groups", "1.2"))),
]:
    register = design(
        f"Memberships as the outcome: {name}", COEFFICIENTS, replications=300, quick=5
    )
    register(partial(fractional, options, certain))


@design(
    "FANNY's memberships of three types, as the outcome and as predictors",
    {
        "An inert covariate is significant": LEVEL,
        "Power for a real one": POWER,
        "They predict an unrelated outcome": LEVEL,
        "Power for a related one": POWER,
    },
    replications=300,
    quick=5,
)
def from_sequences(generator):
    x, inert, unrelated, error = generator.normal(size=(4, 150))
    chances = special.softmax(np.outer(x, [0, EFFECT, -EFFECT]), axis=1)
    labels = generator.multinomial(1, chances).argmax(axis=1)
    codes, _ = types(generator, 150, 3, sd=5, labels=labels)
    related = EFFECT * (labels == 0) + error
    frame = frame_of(life=codes, x=x, inert=inert, unrelated=unrelated, related=related)
    frame = frame.seq.om().seq.fanny(3)

    def rejects(formula, term):
        return significant(frame.seq.fit_statistics(formula).filter(term=term))

    return {
        "An inert covariate is significant": rejects("membership ~ x + inert", "inert"),
        "Power for a real one": rejects("membership ~ x + inert", "x"),
        "They predict an unrelated outcome": rejects("unrelated ~ membership", "(all)"),
        "Power for a related one": rejects("related ~ membership", "(all)"),
    }


def coinciding(has_types, generator):
    k = int(generator.integers(2, 6))
    codes = types(generator, 200, k)[0] if has_types else independent(generator, 200)
    with noting_warnings() as heard:
        frame_of(life=codes).seq.om().seq.fanny(k)
    return {"Clusters are said to coincide": any("coincide" in each for each in heard)}


for name, has_types, required in [
    ("2 to 5 types, with the right k", True, Required(high=0.05)),
    ("independent random states, with k from 2 to 5", False, Required(0.9)),
]:
    outcomes = {"Clusters are said to coincide": required}
    design(f"FANNY on {name}", outcomes, replications=100, quick=3)(partial(coinciding, has_types))
