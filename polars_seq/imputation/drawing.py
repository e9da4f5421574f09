"""Drawing the states of each gap from a model's odds.

A trailing gap is simulated forwards. Any other must arrive at the state that follows it. Let h_t(b)
be the chance of arriving there from b at t, under the factors that need no past. Paths are proposed
forwards in proportion to p(b | past) h_t(b), a Markov bridge, and one is kept in proportion to its
importance weight under the whole model, which includes the first periods after the gap.
"""

import numpy as np

from polars_seq.core.errors import SeqError
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.imputation.history import N_BY_PERIOD, N_OWN, after, set_rows
from polars_seq.imputation.model import Panel, TransitionModel

_PROPOSALS = 16
_PERIODS_AFTER = 8

Past = tuple[int, int, int, int]
Model = tuple[Floats, Integers, Integers, Array, Array]
"""The odds, each factor's first row, the factors in use, the covariates and the other domains."""


def completed(
    panel: Panel,
    model: TransitionModel,
    odds: Floats,
    others: Array,
    generator: np.random.Generator,
) -> Array:
    """Return a copy of the panel's grid, with a draw for every gap."""
    grid = panel.grid.copy()
    whole = odds, model.first_rows, model.factors, panel.covariates, others
    needs_no_past = (model.factors < N_BY_PERIOD) | (model.factors >= N_OWN)
    markov = odds, model.first_rows, model.factors[needs_no_past], panel.covariates, others
    if stuck := _fill(grid, panel.first, panel.stop, whole, markov, generator):
        raise SeqError(
            f"In {stuck:,} of the gaps of {panel.name!r}, no allowed transitions lead from the "
            "state before to the state after. Correct those sequences, or allow more transitions "
            "in forbidden= and absorbing=."
        )
    return grid


@kernel
def _chances(model: Model, person: int, period: int, past: Past, rows: Array, out: Floats) -> None:
    """Write the probability of each state in a period."""
    odds, first_rows, factors, covariates, others = model
    set_rows(period, past, first_rows, rows)
    for each in range(len(covariates)):
        rows[N_OWN + each] = first_rows[N_OWN + each] + covariates[each, person]
    for each in range(len(others)):
        factor = N_OWN + len(covariates) + each
        rows[factor] = first_rows[factor] + others[each, person, period]
    origin = np.uint32(past[0])
    total = 0.0
    for state in range(len(out)):
        product = 1.0
        for place in range(len(factors)):
            product *= odds[np.uint32(rows[np.uint32(factors[place])]), origin, state]
        out[state] = product
        total += product
    for state in range(len(out)):
        out[state] /= total


@kernel
def _pick(weights: Floats, uniform: float) -> int:
    """Return a position in proportion to its weight, never one of weight 0."""
    remaining = uniform * weights.sum()
    picked = 0
    for position in range(len(weights)):
        if weights[position] > 0:
            picked = position
            remaining -= weights[position]
            if remaining < 0:
                break
    return picked


@kernel
def _fill(
    grid: Array,
    first: Integers,
    stop: Integers,
    whole: Model,
    markov: Model,
    generator: np.random.Generator,
) -> int:
    """Fill every gap in place, and count those that no path crosses."""
    missing = whole[0].shape[2]
    rows = np.empty(len(whole[1]), dtype=np.int32)
    chances = np.empty(missing)
    arriving = np.empty((grid.shape[1], missing))
    paths = np.empty((_PROPOSALS, grid.shape[1]), dtype=grid.dtype)
    importance = np.empty(_PROPOSALS)
    stuck = 0
    for person in range(len(grid)):
        states = grid[person, : stop[person]]
        past = (missing, 0, missing, 0)
        for start in range(first[person], len(states)):
            if states[start] == missing:
                end = start
                while end < len(states) and states[end] == missing:
                    end += 1
                gap = (person, start, end)
                if end == len(states):
                    for period in range(start, end):
                        _chances(whole, person, period, past, rows, chances)
                        states[period] = _pick(chances, generator.random())
                        past = after(past, np.int64(states[period]))
                    break
                _set_arriving(markov, gap, states[end], rows, chances, arriving)
                work = rows, chances, arriving, paths, importance
                _propose(whole, gap, past, states, work, generator)
                stuck += not importance.any()
                picked = _pick(importance, generator.random())
                for period in range(start, end):  # Assigning a slice takes seconds to compile.
                    states[period] = paths[picked, period]
            past = after(past, np.int64(states[start]))
    return stuck


@kernel
def _set_arriving(
    markov: Model,
    gap: tuple[int, int, int],
    goal: int,
    rows: Array,
    chances: Floats,
    arriving: Floats,
) -> None:
    """Write h for each period of a gap and for its end, scaled so that it cannot underflow."""
    person, start, end = gap
    arriving[start : end + 1] = 0
    arriving[end, goal] = 1
    for period in range(end - 1, start - 1, -1):
        total = 1e-300
        for state in range(len(chances)):
            _chances(markov, person, period + 1, (state, 0, 0, 0), rows, chances)
            for following in range(len(chances)):
                arriving[period, state] += chances[following] * arriving[period + 1, following]
            total += arriving[period, state]
        for state in range(len(chances)):
            arriving[period, state] /= total


@kernel
def _propose(
    whole: Model,
    gap: tuple[int, int, int],
    before: Past,
    states: Array,
    work: tuple[Array, Floats, Floats, Array, Floats],
    generator: np.random.Generator,
) -> None:
    """Write paths across a gap, and their importance: the model's probability over the bridge's."""
    person, start, end = gap
    rows, chances, arriving, paths, importance = work
    known_past = (-1, 0, 0, 0)
    likelihood = 1.0
    for path in range(_PROPOSALS):
        past = before
        logarithm = 0.0
        for period in range(start, end):
            _chances(whole, person, period, past, rows, chances)
            for each in range(len(chances)):
                chances[each] *= arriving[period, each]
            state = _pick(chances, generator.random())
            logarithm += np.log(chances.sum() / max(arriving[period, state], 1e-300))
            paths[path, period] = state
            past = after(past, state)
        if past != known_past:  # Most paths end as the one before them did.
            known_past = past
            likelihood = 1.0
            for period in range(end, min(end + _PERIODS_AFTER, len(states))):
                if states[period] == len(chances):
                    break
                _chances(whole, person, period, past, rows, chances)
                # An observed move that the rules forbid is no evidence for any path.
                if period == end or chances[states[period]] > 0:
                    likelihood *= chances[states[period]]
                past = after(past, np.int64(states[period]))
        importance[path] = logarithm + np.log(likelihood)
    largest = max(importance.max(), -1e300)
    for path in range(_PROPOSALS):
        importance[path] = np.exp(importance[path] - largest)
