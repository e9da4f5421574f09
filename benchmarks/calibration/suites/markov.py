"""Markov models."""

from functools import partial

import numpy as np

from benchmarks.calibration import generators
from benchmarks.calibration.harness import Required, design

RIGHT = "BIC chooses that size"
STARTS = 4
N = 200
PERIODS = 24


def chains(generator, labels, periods=PERIODS):
    """Chains that stay with probability 0.7, and otherwise mostly move on by their own step."""
    shape = (len(labels), periods)
    step = np.where(
        generator.random(shape) < 0.7, labels[:, None] + 1, generator.integers(1, 4, shape)
    )
    step *= generator.random(shape) > 0.7
    step[:, 0] = generator.integers(4, size=len(labels))
    return step.cumsum(axis=1) % 4


def noisy(generator, hidden, n_observed=4):
    """Three cells in ten are drawn at random, and the others show the hidden state."""
    is_random = generator.random(hidden.shape) < 0.3
    return np.where(is_random, generator.integers(n_observed, size=hidden.shape), hidden)


def plain(generator, codes):
    return generators.frame_of(seq=codes)


def with_gaps(generator, codes):
    is_missing = generator.random(codes.shape) < 0.2
    return generators.frame_of(seq=np.where(is_missing, generators.MISSING, codes))


def with_weights(generator, codes):
    return generators.frame_of(seq=codes, w=generator.lognormal(0, 1.2, len(codes))).seq.weighted(
        "w"
    )


def clusters_chosen(k, prepare, generator):
    n = 4 * N if prepare is with_weights else 2 * N
    frame = prepare(generator, chains(generator, generator.integers(k, size=n), 2 * PERIODS))
    model = frame.seq.markov_mixture(range(1, k + 2), starts=STARTS, tolerance=1e-7)
    return {RIGHT: model.clusters.height == k}


def states_chosen(size, prepare, generator):
    hidden = np.zeros((N, PERIODS), dtype=np.int64)
    if size > 1:
        hidden = generators.chain(generator, N, PERIODS, size, stay=0.85)
    frame = prepare(generator, noisy(generator, hidden))
    model = frame.seq.hmm(range(1, size + 2), starts=STARTS, tolerance=1e-7)
    return {RIGHT: model.initial.height == size}


def hidden_clusters_chosen(k, generator):
    hidden = generators.chain(generator, N, PERIODS, 2, stay=0.85)
    hidden += 2 * generator.integers(k, size=(N, 1))
    frame = plain(generator, noisy(generator, hidden))
    model = frame.seq.hmm(2, k=range(1, k + 2), starts=STARTS, tolerance=1e-7)
    return {RIGHT: model.clusters.height == k}


register = partial(design, outcomes={RIGHT: Required(0.9)}, replications=20, quick=2)
SAMPLES = {
    "": plain,
    "; a fifth of the cells missing": with_gaps,
    "; sampling weights of log-SD 1.2": with_weights,
}
for note, prepare in SAMPLES.items():
    for k, truth in {1: "one chain", 3: "three chains"}.items():
        register(f"`markov_mixture`: {truth}{note}")(partial(clusters_chosen, k, prepare))
    for size, truth in {1: "independent states", 3: "three hidden states"}.items():
        register(f"`hmm`: {truth}{note}")(partial(states_chosen, size, prepare))
for k, truth in {1: "one hidden model", 2: "two hidden models"}.items():
    register(f"`hmm(k=)`: {truth}")(partial(hidden_clusters_chosen, k))


COVERS = "Its interval covers the truth"
FOUND = "Its p-value is below 0.05"


def covariate_effect(slope, prepare, generator):
    x = generator.normal(size=4 * N if prepare is with_weights else 2 * N)
    second = generator.random(len(x)) < 1 / (1 + np.exp(0.5 - slope * x))
    frame = prepare(generator, chains(generator, second.astype(int), 16)).with_columns(x=x)
    # From the truth, so that the clusters keep their order.
    start = [{"initial": [0.25] * 4, "transition": chain_transitions(label)} for label in (0, 1)]
    model = frame.seq.markov_mixture(2, covariates="x", start=start, tolerance=1e-8)
    row = model.coefficients.row(1, named=True)
    if row["std_error"] is None:
        return {COVERS: False, FOUND: False}
    return {COVERS: row["conf_low"] <= slope <= row["conf_high"], FOUND: row["p_value"] < 0.05}


def chain_transitions(label):
    """The matrix that `chains` follows."""
    first_row = np.array([0.7, 0.03, 0.03, 0.03])
    first_row[label + 1] += 0.21
    return [np.roll(first_row, state) for state in range(4)]


for note in ("", "; sampling weights of log-SD 1.2"):
    effects = {
        "a covariate without effect": (0, {FOUND: Required(high=0.08)}),
        "a covariate with slope 0.8": (0.8, {COVERS: Required(0.92), FOUND: Required()}),
    }
    for truth, (slope, outcomes) in effects.items():
        trial = partial(covariate_effect, slope, SAMPLES[note])
        design(f"`markov_mixture`: {truth}{note}", outcomes, replications=200, quick=2)(trial)
