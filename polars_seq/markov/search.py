"""The search for the highest maximum of the likelihood, among its many local ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from polars_seq.core.arguments import random_generator
from polars_seq.core.typing import Array
from polars_seq.markov.em import UNITS_PER_TASK, Run, expect, run_em
from polars_seq.markov.observed import Observed
from polars_seq.markov.parameters import Parameters, normalised
from polars_seq.matrices.tasks import run_tasks

_FIRST_STEPS = 15
_LATER_STEPS = 90
_ROUGH_TOLERANCE = 1e-7
_SAME_MAXIMUM = 1e-6
_FINALISTS = 3
_ROUNDS = 4


def pooled_chain(data: Observed, k: int) -> Parameters:
    """Return k copies of everyone's counts as a chain, in which what nobody did is impossible.

    A state that nobody is seen to leave or keep is absorbing.
    """
    size = data.missing
    uniform = Parameters(
        np.full((1, size), 1 / size),
        np.full((1, size, size), 1 / size),
        np.zeros((1, 0, size, size)),
        np.zeros((0, len(data.terms))),
    )
    starts, moves, _ = expect(data, uniform).counts
    occurs = _states_seen(data)[0]
    moves = moves * occurs * occurs[:, None]
    moves = np.where(moves.any(axis=2, keepdims=True), moves, np.eye(size))
    one = replace(uniform, initial=normalised(starts * occurs), transition=normalised(moves))
    return one.with_clusters(np.zeros(k, dtype=np.int64))


def uniform_hidden(data: Observed, sizes: Sequence[int]) -> Parameters:
    """Return hidden models in which all is equally likely, but for states that nobody is in."""
    exists = (np.arange(max(sizes)) < np.array(sizes)[:, None]).astype(np.float64)
    return Parameters(
        normalised(exists),
        normalised(exists[:, :, None] * exists[:, None, :]),
        normalised(exists[:, None, :, None] * _states_seen(data)[None, :, None, :]),
        np.zeros((len(sizes) - 1, len(data.terms))),
    )


def _states_seen(data: Observed) -> Array:
    """Mark, as domains by states, those that someone with a weight above 0 is in."""
    seen = np.zeros((len(data.alphabets), data.missing + 1), dtype=np.bool_)
    for domain, marks in enumerate(seen):
        marks[data.codes[data.weight > 0, domain]] = True
    return seen[:, :-1]


def best_run(
    data: Observed, neutral: Parameters, starts: int, max_steps: int, tolerance: float, seed: int
) -> Run:
    """Fit a model of the same shape and zeros as `neutral`.

    Random starts compete first. In each later round, half as many perturbed copies of the leaders
    join them. On large data all this uses a sample, and only the last steps use everyone.
    """
    finish = partial(run_em, data, max_steps=max_steps, tolerance=tolerance, accelerated=True)
    has_one_maximum = neutral.k == 1 and (not neutral.is_hidden or neutral.n_states[0] == 1)
    if has_one_maximum and (neutral.is_hidden or data.longest_lag == 1):
        return finish(neutral)
    generator = random_generator(seed)
    sample = data.sample(UNITS_PER_TASK, generator) if len(data) > UNITS_PER_TASK else data
    fresh = [_random_start(sample, neutral, generator) for _ in range(starts)]
    leaders = _race(sample, fresh, max_steps)
    for _ in range(_ROUNDS if starts > 1 else 0):
        parents = [leaders[number % len(leaders)].parameters for number in range(starts // 2)]
        perturbed = [_perturbed(sample, each, neutral, generator) for each in parents]
        leaders = _best([*leaders, *_race(sample, perturbed, max_steps)], _FINALISTS)
    if sample is data:
        return _best([finish(each.parameters) for each in leaders], 1)[0]
    # What the sample happens to lack must be possible again.
    revived = [each.parameters.towards(neutral, 1e-3) for each in leaders]
    trials = [finish(each, max_steps=min(max_steps, 5)) for each in revived]
    return finish(_best(trials, 1)[0].parameters)


def _race(data: Observed, starts: list[Parameters], max_steps: int) -> list[Run]:
    """Take a few steps from each start and more from the best quarter, and return the leaders."""
    run = partial(run_em, data, tolerance=_ROUGH_TOLERANCE, accelerated=True)
    tasks = [partial(run, each, min(max_steps, _FIRST_STEPS)) for each in starts]
    promising = _best(run_tasks(tasks, "Starts of EM"), max(len(starts) // 4, _FINALISTS))
    tasks = [partial(run, each.parameters, min(max_steps, _LATER_STEPS)) for each in promising]
    return _best(run_tasks(tasks, "The best starts"), _FINALISTS)


def _best(runs: list[Run], n: int) -> list[Run]:
    """Return the n runs with the highest likelihoods, and only one of those at the same maximum."""
    kept: list[Run] = []
    for run in sorted(runs, key=lambda each: -each.log_likelihood):
        margin = _SAME_MAXIMUM * abs(run.log_likelihood)
        if not kept or kept[-1].log_likelihood - run.log_likelihood > margin:
            kept.append(run)
    return kept[:n]


def _random_start(
    data: Observed, neutral: Parameters, generator: np.random.Generator
) -> Parameters:
    noise = [generator.exponential(size=each.shape) + 1e-3 for each in neutral.distributions]
    drawn = neutral.in_proportion_to(map(np.multiply, neutral.distributions, noise))
    k, size = neutral.initial.shape
    if not neutral.is_hidden:
        return neutral.towards(drawn, generator.uniform(0.2, 1.0))
    # Most states of a life last long, so most starts are near the identity.
    stay = 0.9 if generator.random() < 0.8 else 0.0
    transition = (1 - stay) * drawn.transition + stay * np.eye(size)
    # Each hidden state leans to the states of one observed cell, unlike the cells drawn before.
    units = generator.choice(len(data), 50 * size, p=data.weight / data.weight.sum())
    cells = np.unique(data.codes[units, :, generator.integers(data.lengths[units])], axis=0)
    chosen = [np.resize(generator.permutation(len(cells)), size) for _ in range(k)]
    leaning = cells[np.array(chosen)].transpose(0, 2, 1)[..., None] == np.arange(data.missing)
    emission = drawn.emission + generator.choice([0.0, 1.0, 3.0]) * leaning
    return neutral.in_proportion_to([neutral.initial, transition, emission])


def _perturbed(
    data: Observed, parent: Parameters, neutral: Parameters, generator: np.random.Generator
) -> Parameters:
    """Blur a fit with a random start, and often take one cluster or hidden state from that."""
    fresh = _random_start(data, neutral, generator)
    if parent.is_hidden and generator.random() < 0.5:
        return _with_state_moved(parent.towards(fresh, 0.05), generator)
    blurred = parent.towards(fresh, generator.uniform(0.05, 0.7))
    if generator.random() < (0.2 if parent.is_hidden else 0.5):
        return blurred
    cluster = generator.integers(parent.k)
    if parent.is_hidden and (parent.k == 1 or generator.random() < 0.7):
        state = generator.integers(parent.n_states[cluster])
        blurred.transition[cluster, state] = fresh.transition[cluster, state]
        blurred.emission[cluster, :, state] = fresh.emission[cluster, :, state]
        return blurred
    for own, new in zip(blurred.distributions, fresh.distributions, strict=True):
        own[cluster] = new[cluster]
    return replace(blurred, coefficients=fresh.coefficients)


def _with_state_moved(parent: Parameters, generator: np.random.Generator) -> Parameters:
    """Give one observed state to another hidden state, which EM seldom does by itself."""
    cluster = generator.integers(parent.k)
    possible = np.argwhere(parent.emission[cluster] > 0)
    domain, hidden, state = possible[generator.integers(len(possible))]
    emission = parent.emission.copy()
    emission[cluster, domain, :, state] *= 1e-3
    emission[cluster, domain, hidden, state] = 0.5
    return parent.in_proportion_to([parent.initial, parent.transition, emission])
