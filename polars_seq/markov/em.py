"""The EM algorithm for a mixture of chains or of hidden models (Helske and Helske 2019)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from polars_seq.core.typing import Array, Floats
from polars_seq.markov.chain_kernels import expect_moves
from polars_seq.markov.hidden_kernels import expect_hidden
from polars_seq.markov.observed import Observed
from polars_seq.markov.parameters import FLOOR, Parameters
from polars_seq.matrices.tasks import stop_if_abandoned, stream_tasks
from polars_seq.regressions.formulas.design import log_probabilities

UNITS_PER_TASK = 4096
_LARGEST_CHANGE_OF_LOG_ODDS = 5.0


@dataclass(frozen=True, eq=False)
class Expectation:
    """What the data say under some parameters."""

    parameters: Parameters
    log_likelihood: float
    unit_log_likelihoods: Floats
    memberships: Floats
    """Units by clusters. They are all 0 for a unit that the model rules out."""
    counts: tuple[Floats, ...]
    """The expected counts behind each of `Parameters.distributions`."""


@dataclass(frozen=True, eq=False)
class Run:
    """Where EM ended."""

    parameters: Parameters
    log_likelihood: float
    steps: int
    converged: bool


def run_em(
    data: Observed, start: Parameters, max_steps: int, tolerance: float, *, accelerated: bool
) -> Run:
    """Take steps until one gains less than `tolerance` of |log L| + 0.1.

    If `accelerated`, every third step tries a leap along the path of the two before it.
    """
    current = expect(data, start)
    path = [start]
    longest_leap = 2.0
    for step in range(1, max_steps + 1):
        stop_if_abandoned()
        following = maximise(data, current)
        path = [*path[-2:], following]
        if accelerated and step % 3 == 0:
            leap = expect(data, _extrapolated(path, longest_leap))
            if leap.log_likelihood > current.log_likelihood:
                current = leap
                longest_leap *= 2
                continue
            longest_leap = max(longest_leap / 4, 2.0)
        before = current.log_likelihood
        current = expect(data, following)
        if abs(current.log_likelihood - before) < tolerance * (abs(before) + 0.1):
            return Run(current.parameters, current.log_likelihood, step, True)
    return Run(current.parameters, current.log_likelihood, max_steps, False)


def _extrapolated(path: list[Parameters], longest: float) -> Parameters:
    """Return θ + 2a·r + a²·v, for the first and second differences r and v of three points.

    The length a = |r| / |v| is that of SQUAREM (Varadhan and Roland 2008).
    """
    first, second, third = (each.flattened() for each in path)
    speed = np.square(second - first).sum()
    bend = np.square(third - 2 * second + first).sum()
    length = min(max(math.sqrt(speed / (bend + 1e-300)), 1.0), longest)

    def leap(first: Floats, second: Floats, third: Floats) -> Floats:
        return first + 2 * length * (second - first) + length**2 * (third - 2 * second + first)

    latest = path[-1]
    leaps = map(leap, *(each.distributions for each in path))
    # EM is slow to revive a probability near 0, so none may fall by more than nine tenths.
    amounts = map(np.maximum, leaps, (each / 10 for each in latest.distributions))
    coefficients = leap(*(each.coefficients for each in path))
    return replace(latest.in_proportion_to(amounts), coefficients=coefficients)


def expect(data: Observed, parameters: Parameters) -> Expectation:
    """Take the expectation step."""
    joint = log_priors(data, parameters).take(data.pattern, axis=0)
    logs = np.empty(len(data))
    count = _hidden_counts if parameters.is_hidden else _chain_counts
    counts = count(data, parameters, joint, logs)
    total = float((data.weight * np.where(data.weight > 0, logs, 0.0)).sum())
    return Expectation(parameters, total, logs, joint, counts)


def log_priors(data: Observed, parameters: Parameters) -> Floats:
    """Return each cluster's log probability given the covariates alone, as patterns by clusters."""
    return np.ascontiguousarray(log_probabilities(parameters.coefficients, data.design).T)


def emission_with_missing(parameters: Parameters) -> Floats:
    """Return the emission probabilities, and a 1 after them for a missing cell."""
    ones = np.ones((*parameters.emission.shape[:3], 1))
    return np.concatenate([parameters.emission, ones], axis=3)


def tasks_of(data: Observed) -> list[slice]:
    """Split the units, in the same way for any number of threads."""
    return [slice(first, first + UNITS_PER_TASK) for first in range(0, len(data), UNITS_PER_TASK)]


def _summed(data: Observed, tally: Callable[[slice], tuple[Floats, ...]]) -> tuple[Floats, ...]:
    tasks = tasks_of(data)
    if len(tasks) == 1:
        return tally(tasks[0])
    parts = stream_tasks(tally, tasks, "A step of EM")
    totals = next(parts)
    for part in parts:
        totals = tuple(map(np.add, totals, part))
    return totals


def _hidden_counts(
    data: Observed, parameters: Parameters, joint: Floats, logs: Floats
) -> tuple[Floats, ...]:
    sizes = parameters.n_states
    model = (parameters.initial, parameters.transition, emission_with_missing(parameters))

    def tally(units: slice) -> tuple[Floats, ...]:
        starts, pairs, emitted = expect_hidden(
            data.codes[units], data.weight[units], sizes, *model, joint[units], logs[units]
        )
        return starts, pairs.sum(axis=-1), emitted.sum(axis=-1)

    starts, pairs, emitted = _summed(data, tally)
    return starts, pairs * parameters.transition, emitted[..., :-1]


def _chain_counts(
    data: Observed, parameters: Parameters, joint: Floats, logs: Floats
) -> tuple[Floats, ...]:
    """Count moves, sharing those across a gap among the ways that lead through it.

    Let Q be the transition matrix with a row for the start, which holds the initial distribution.
    A move over d periods has its probability in Q^d. The expected counts are Q ∘ ∂log L/∂Q, and
    the derivative follows by the chain rule through Q^d = Q^(d-1) Q, from the longest lag down.
    """
    k, size = parameters.initial.shape
    powers = np.zeros((k, data.longest_lag, size + 1, size + 1))
    single = powers[:, 0]
    single[:, :size, :size] = parameters.transition
    single[:, size, :size] = parameters.initial
    for lag in range(1, data.longest_lag):
        powers[:, lag] = powers[:, lag - 1] @ single
    with np.errstate(divide="ignore"):
        log_powers = np.log(powers).reshape(k, -1)
    offsets, moves, times = data.moves

    def tally(units: slice) -> tuple[Floats, ...]:
        own = offsets[units.start : units.stop + 1]
        weight = data.weight[units]
        return (expect_moves(own, moves, times, weight, log_powers, joint[units], logs[units]),)

    counts = _summed(data, tally)[0].reshape(powers.shape)
    direct = counts[:, 0]
    if data.longest_lag > 1:
        slopes = counts / np.maximum(powers, 1e-250)
        carried = np.zeros_like(single)
        for lag in range(data.longest_lag - 1, 0, -1):
            carried += slopes[:, lag]
            direct += single * (powers[:, lag - 1].mT @ carried)
            carried = carried @ single.mT
        direct += single * carried
    return direct[:, size, :size], direct[:, :size, :size], parameters.emission


def maximise(data: Observed, expectation: Expectation) -> Parameters:
    """Take the maximisation step."""
    parameters = expectation.parameters.in_proportion_to(expectation.counts)
    if parameters.k == 1:
        return parameters
    if len(data.terms) == 1:
        log_sizes = np.log(np.maximum(expectation.counts[0].sum(axis=1, keepdims=True), FLOOR))
        return replace(parameters, coefficients=log_sizes[1:] - log_sizes[0])
    shares = np.maximum(cluster_shares(data, expectation), FLOOR)
    return replace(parameters, coefficients=_logit_step(data, shares, parameters.coefficients))


def cluster_shares(data: Observed, expectation: Expectation) -> Floats:
    """Return the expected share of all the weight, as clusters by patterns of covariates."""
    sizes = [np.bincount(data.pattern, data.weight * each) for each in expectation.memberships.T]
    return np.asarray(np.array(sizes) / data.weight.sum())


def _logit_step(data: Observed, shares: Floats, coefficients: Floats) -> Floats:
    """Take one Newton step uphill in the logit of the memberships, which is all that EM needs."""
    from polars_seq.regressions.models.logit import WeightedLogit  # statsmodels is slow to import.

    possible = np.ones(shares.shape, dtype=np.bool_)
    logit = WeightedLogit(shares, data.design, data.whitening, coefficients, possible)
    origin = np.zeros(len(coefficients) * data.whitening.shape[1])
    before = logit.loglike(origin)
    step: Array = np.linalg.lstsq(-logit.hessian(origin), logit.score(origin), rcond=1e-12)[0]
    step /= max(np.abs(step).max() / _LARGEST_CHANGE_OF_LOG_ODDS, 1.0)
    for _ in range(10):
        if logit.loglike(step) >= before - 1e-14:
            change = step.reshape(len(coefficients), -1) @ data.whitening.T
            return np.asarray(coefficients + change)
        step = step / 2
    return coefficients
