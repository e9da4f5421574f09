"""The model of the next state: a multinomial logit for each state of origin, with shrinkage.

The odds of a move from a to b are a product of one number θ[level, a, b] for each factor: the
period, the time in the spell, a covariate, and so on. Each θ has a gamma prior of mean 1, so a
level with few people changes little. The fit is iterative proportional scaling: with O the observed
and E the fitted count of a move at a level, and c the prior's shape, θ becomes (O + c) / (E/θ + c).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError
from polars_seq.core.groups import distinct_tuples
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.imputation.history import (
    N_BY_PERIOD,
    N_OWN,
    observed_moves,
    own_sizes,
    rows_of_moves,
)

# The shapes to choose from. At the last, a factor shows no more than chance, and is left out.
_SHAPES = np.array([0.1, 0.25, 0.6, 1.5, 4.0, 12.0, 50.0])
# Shrinking a covariate's effect would bias the regression that follows, so its prior stays weak.
_COVARIATE_SHAPE = 1.0
_LEAST_SHAPE_OF_STAYING = 2.0
# The spells before, and the rough time in this one, say too little of any one move to be chosen by
# its counts, yet together they predict better. So they stay in, with at most this shape.
_ALWAYS_KEPT = range(N_BY_PERIOD, N_OWN - 1)
_SHAPE_IF_KEPT = 3.0
# The count that a move gets which nobody made, so that any allowed gap can be bridged.
_UNSEEN = 0.02
_SMALLEST = 1e-9
_BYTES_ALWAYS_ALLOWED = 2**29


@dataclass(frozen=True)
class Panel:
    """One domain's people, in canonical order."""

    name: str
    grid: Array
    first: Integers
    stop: Integers
    allowed: Array
    """Which moves may be made, as states by states."""
    covariates: Array
    """Each covariate's level, as covariates by people."""


class TransitionModel:
    """A panel's observed moves, collapsed to patterns of levels, and the odds that fit them.

    `others` holds the levels of time-varying factors, as factors by people by periods.
    """

    def __init__(self, panel: Panel, others: Array, sizes: Sequence[int], weight: Floats) -> None:
        n_states = len(panel.allowed)
        moves = np.empty((7, panel.grid.size), dtype=np.int32)
        moves = moves[:, : observed_moves(panel.grid, panel.first, n_states, moves)]
        self._allowed = np.vstack([panel.allowed, np.ones(n_states, dtype=np.bool_)])
        self.n_forbidden = 0
        """How many observed moves break the rules. They are left out of the model."""
        if not panel.allowed.all():
            is_allowed = self._allowed[moves[2], moves[6]]
            self.n_forbidden = int(np.count_nonzero(~is_allowed))
            moves = moves[:, is_allowed]
        person, period, origin, duration, previous, n_spells, target = moves
        if panel.grid.shape[1] > 1 and not weight[person[origin < n_states]].any():
            raise SeqError(
                f"Nobody is observed in two periods in a row of {panel.name!r}, so there are no "
                "transitions to learn from. Leave out the periods that were never observed."
            )
        covariate_sizes = (panel.covariates.max(axis=1, initial=0) + 1).tolist()
        all_sizes = [*own_sizes(panel.grid.shape[1], n_states), *covariate_sizes, *sizes]
        self.first_rows = np.cumsum([0, *all_sizes])
        context = [each[person, period] for each in others]
        if len(panel.covariates):
            context.append(distinct_tuples(list(panel.covariates))[0][person])
        own = (origin * np.int64(n_states + 1) + previous) * 4 + n_spells
        keys: list[Array] = [own, period, duration, *context]
        pattern, example = distinct_tuples(keys)
        self._check_size(panel.name, len(example), n_states)
        self._person = person.copy()
        self._cell = pattern * n_states + target
        self._origin = origin[example]
        self._rows = np.empty((len(all_sizes), len(example)), dtype=np.int32)
        rows_of_moves(np.ascontiguousarray(moves[:, example]), self.first_rows, self._rows)
        levels = [*panel.covariates[:, person[example]], *(each[example] for each in context)]
        for factor, level in zip(range(N_OWN, len(all_sizes)), levels, strict=False):
            self._rows[factor] = self.first_rows[factor] + level
        self._covariates = range(N_OWN, N_OWN + len(panel.covariates))
        # Covariates are correlated, so that their fit takes longer to settle.
        self._sweeps = 2 if len(all_sizes) == N_OWN else 4
        self._fit(weight, _first_states(panel.grid, weight, n_states))

    def _check_size(self, name: str, n_patterns: int, n_states: int) -> None:
        needed = 8 * n_states * (2 * n_patterns + 8 * int(self.first_rows[-1]) * (n_states + 1))
        if needed > max(settings().memory_limit, _BYTES_ALWAYS_ALLOWED):
            raise SeqError(
                f"The imputation model of {name!r} needs {needed / 1e9:,.1f} GB, above the memory "
                "limit. Merge states, use fewer covariates, or raise ps.Config(memory_limit=...)."
            )

    def _fit(self, weight: Floats, first_states: Floats) -> None:
        """Add the factors one by one, each with the prior that its counts suggest; then refine."""
        n_states = self._allowed.shape[1]
        size = (self.first_rows[-1], n_states + 1, n_states)
        self._odds = np.ones(size)
        self._shape = np.ones(size)
        self._shape[0] = np.vstack([np.eye(n_states), first_states]) + _UNSEEN
        self._shape[0] *= self._allowed
        self._rate = np.ones(size)
        self._fitted = np.full((len(self._origin), n_states), 1 / n_states, dtype=np.float32)
        totals, observed = self._counts(weight, np.arange(len(self._rows)))
        stays = np.eye(n_states + 1, n_states, dtype=np.bool_)
        kept = []
        for factor, rows in enumerate(self._rows):
            own = slice(*self.first_rows[factor : factor + 2])
            if factor:
                shape = _COVARIATE_SHAPE
                if factor not in self._covariates:
                    expected = np.zeros(size)
                    _add_expected(rows, self._origin, totals, self._fitted, expected)
                    shape = _likeliest_shape(observed[own][:, ~stays], expected[own][:, ~stays])
                if factor in _ALWAYS_KEPT:
                    shape = min(shape, _SHAPE_IF_KEPT)
                if shape == _SHAPES[-1]:
                    continue
                self._shape[own] = np.where(stays, max(shape, _LEAST_SHAPE_OF_STAYING), shape)
                self._rate[own] = self._shape[own]
            kept.append(factor)
            counts = observed + self._shape
            self._scale(np.array([factor]), totals, counts, self._odds, self._fitted)
        self.factors = np.array(kept)
        """Those that are in the model."""
        self._scale(np.tile(kept, self._sweeps), totals, counts, self._odds, self._fitted)

    def draw(self, weight: Floats, generator: np.random.Generator) -> Floats:
        """Return the odds under bootstrap weights, with the priors' counts drawn anew as well."""
        totals, counts = self._counts(weight, self.factors)
        for factor in self.factors:
            own = slice(*self.first_rows[factor : factor + 2])
            counts[own] += generator.standard_gamma(self._shape[own])
        odds = self._odds.copy()
        self._scale(np.tile(self.factors, self._sweeps), totals, counts, odds, self._fitted.copy())
        odds[0] *= self._allowed
        return odds

    def _counts(self, weight: Floats, factors: Integers) -> tuple[Floats, Floats]:
        """Return each pattern's weight, and that of each move at each level of some factors."""
        totals = np.zeros(len(self._origin))
        observed = np.zeros(self._odds.shape)
        moves = self._person, self._cell, weight
        _add_observed(moves, factors, self._rows, self._origin, totals, observed)
        return totals, observed

    def _scale(
        self, factors: Integers, totals: Floats, counts: Floats, odds: Floats, fitted: Array
    ) -> None:
        patterns = self._rows, self._origin, totals
        _scale(factors, self.first_rows, patterns, counts, self._rate, odds, fitted)


def _first_states(grid: Array, weight: Floats, missing: int) -> Floats:
    """Return the shares of the states that people are first seen in: the prior of the start."""
    states = grid[np.arange(len(grid)), (grid != missing).argmax(axis=1)]
    return np.asarray(np.bincount(states, weight, missing) / weight.sum())


def _likeliest_shape(observed: Floats, expected: Floats) -> float:
    """Choose the prior by empirical Bayes: counts with gamma rates are negative binomial."""
    shapes = _SHAPES[:, None]
    is_seen = observed > 0
    seen = observed[is_seen]
    of_seen = special.gammaln(seen + shapes) - special.gammaln(shapes)
    of_seen -= seen * np.log(expected[is_seen] + shapes)
    of_all = shapes * np.log1p(expected[expected > 0] / shapes)
    return float(_SHAPES[np.argmax(of_seen.sum(axis=1) - of_all.sum(axis=1))]) if len(seen) else 1.0


@kernel
def _add_observed(
    moves: tuple[Array, Integers, Floats],
    factors: Integers,
    rows: Array,
    origin: Array,
    totals: Floats,
    observed: Floats,
) -> None:
    person, cell, weight = moves
    n_states = observed.shape[2]
    by_cell = np.zeros(len(totals) * n_states)
    for move in range(len(cell)):
        by_cell[cell[move]] += weight[person[move]]
    for pattern in range(len(totals)):
        for state in range(n_states):
            count = by_cell[pattern * n_states + state]
            if count > 0:
                totals[pattern] += count
                for factor in factors:
                    observed[rows[factor, pattern], origin[pattern], state] += count


@kernel
def _add_expected(
    rows: Array, origin: Array, totals: Floats, fitted: Array, expected: Floats
) -> None:
    for pattern in range(len(rows)):
        row = np.uint32(rows[pattern])
        start = np.uint32(origin[pattern])
        total = totals[pattern]
        for state in range(fitted.shape[1]):
            expected[row, start, state] += total * fitted[pattern, state]


@kernel
def _scale(
    factors: Integers,
    first_rows: Integers,
    patterns: tuple[Array, Array, Floats],
    counts: Floats,
    rate: Floats,
    odds: Floats,
    fitted: Array,
) -> None:
    """Update each factor's odds in turn, and with them each pattern's `fitted` probabilities."""
    rows, origin, totals = patterns
    work = np.empty(odds.shape)
    n_states = odds.shape[2]
    for factor in factors:
        work[first_rows[factor] : first_rows[factor + 1]] = 0
        _add_expected(rows[factor], origin, totals, fitted, work)
        for level in range(first_rows[factor], first_rows[factor + 1]):
            for start in range(n_states + 1):
                for state in range(n_states):
                    cell = (level, start, state)
                    new = max(counts[cell] / (work[cell] / odds[cell] + rate[cell]), _SMALLEST)
                    work[cell] = new / odds[cell]
                    odds[cell] = new
        for pattern in range(len(origin)):
            row = np.uint32(rows[factor, pattern])
            own = np.uint32(origin[pattern])
            total = 0.0
            for state in range(n_states):
                total += fitted[pattern, state] * work[row, own, state]
            scale = 1 / total
            for state in range(n_states):
                # The floor keeps a float32 from vanishing, as no ratio could bring it back.
                share = fitted[pattern, state] * work[row, own, state] * scale
                fitted[pattern, state] = max(share, 1e-30)
