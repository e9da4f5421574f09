"""What domains have in common without being associated: gaps, drop-out, and states like death.

Whoever leaves a survey leaves all its domains, and is then far from everyone in each. So tests
compare only people of one *stratum*: those who share such periods exactly.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal, TypeAlias

import numpy as np

from polars_seq.core.arguments import is_several
from polars_seq.core.errors import SeqError, listing, warn
from polars_seq.core.groups import distinct_tuples
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.matrices.handles import lookup, source_column
from polars_seq.matrices.view import View
from polars_seq.measures.recipes.joint import measured_sequences
from polars_seq.sequences.columns import time_axis
from polars_seq.sequences.encoding import cells_of, distinct_rows
from polars_seq.stats.cases import Cases
from polars_seq.stats.permutations import MAX_PEOPLE

SharedStates: TypeAlias = Literal["auto"] | Sequence[str]
_ONE_EVENT = 0.95  # The correlation from which two domains' states are one event.
_DISTINCT = 0.8  # That below which the other states must stay, or the domains are near copies.
# Standard errors by which gaps must coincide, and by which their amounts must correlate.
_COINCIDING = 2.0
_CORRELATED = 3.0
_FEW_PERMUTED = 0.1


@dataclass(frozen=True, eq=False)
class History:
    """A sequence column, flat. The code ``len(states)`` is an unobserved period."""

    states: tuple[str, ...]
    codes: Array
    offsets: Integers
    """For each row of the table, where its codes begin. The next two are by row as well."""
    lengths: Integers
    starts: Integers

    def grid(self, rows: Integers) -> Array:
        """Return some rows' codes, as people by all the periods."""
        width = int((self.starts + self.lengths).max(initial=1))
        position = np.arange(width) - self.starts[rows, None]
        inside = (position >= 0) & (position < self.lengths[rows, None])
        grid = np.full(inside.shape, len(self.states), dtype=np.uint16)
        grid[inside] = self.codes[(self.offsets[rows, None] + position)[inside]]
        return grid


@dataclass(frozen=True, eq=False)
class Tested:
    """The people of a test, each a unit of their own, and the strata that they are compared in."""

    people: Cases
    strata: Integers
    shared_states: list[str]
    shares_gaps: bool

    @property
    def n_permuted(self) -> int:
        """The people who have someone else in their stratum."""
        return int(np.count_nonzero(np.bincount(self.strata)[self.strata] > 1))

    @property
    def is_weighted(self) -> bool:
        return bool(np.ptp(self.people.weight) > 0)


@dataclass(frozen=True, eq=False)
class Histories:
    """The sequences behind some distances, from which each test's strata are found."""

    columns: list[History]
    named_states: list[str] | None
    """The shared states, or None if they are to be found."""

    def tested(self, group: Cases, domains: Sequence[View], seed: int) -> Tested:
        """Return a subgroup's people, in the order of their sequences in `domains`."""
        people = _drawn(group, seed)
        strata, labels = self._strata(people.rows, len(people.rows))
        origin = people.origin[people.unit]
        sequences = [view.index[origin] for view in domains]
        order = np.lexsort((strata, people.row_weights.values, *sequences[::-1]))
        people = replace(
            people,
            rows=people.rows[order],
            unit=np.arange(len(order)),
            row_weights=replace(people.row_weights, values=people.row_weights.values[order]),
            origin=origin[order],
            views={},
        )
        states = sorted({label for label in labels if label is not None})
        tested = Tested(people, strata[order], states, shares_gaps=None in labels)
        if tested.n_permuted < _FEW_PERMUTED * len(people):
            warn(
                "The domains share their gaps or some states, and hardly any two people have the "
                "same ones, so a test has next to nobody to compare and little power. Impute the "
                "gaps, or use coarsen() or window().",
                public=True,
            )
        return tested

    def strata(self, group: Cases, seed: int) -> Integers:
        """Return the stratum of each of a subgroup's rows, by what its tested people share."""
        drawn = _drawn(group, seed).rows
        return self._strata(np.concatenate([drawn, group.rows]), len(drawn))[0][len(drawn) :]

    def _strata(self, rows: Integers, n_drawn: int) -> tuple[Integers, list[str | None]]:
        """Return the rows' strata, and the states (None for a gap) that the first rows share."""
        grids = [history.grid(rows) for history in self.columns]
        shared = [np.zeros(grid.shape, dtype=np.bool_) for grid in grids]
        for p, q in combinations(range(len(grids)), 2):
            pair = self._shared_cells(self.columns[p], self.columns[q], grids[p], grids[q], n_drawn)
            shared[p] |= pair[0]
            shared[q] |= pair[1]
        patterns = [np.zeros(len(rows), dtype=np.int64)]
        labels: list[str | None] = []
        for history, grid, cells in zip(self.columns, grids, shared, strict=True):
            labels += [(*history.states, None)[code] for code in np.unique(grid[cells])]
            if cells.any():
                kinds = (grid + 1) * cells
                patterns.append(distinct_rows(kinds.ravel(), np.full(len(grid), grid.shape[1]))[0])
        return distinct_tuples(patterns)[0], labels

    def _shared_cells(
        self, first: History, second: History, x: Array, y: Array, n_drawn: int
    ) -> tuple[Array, Array]:
        """Mark, in each of two domains, the cells that it has in common with the other."""
        drawn = slice(n_drawn)
        x_absent = x == len(first.states)
        y_absent = y == len(second.states)
        x_events, y_events = self._events(first, second, x[drawn], y[drawn])
        x_shared = np.isin(x, x_events)
        y_shared = np.isin(y, y_events)
        if x.shape == y.shape:
            # One source may record a death as a state, and the other as the end of its records.
            x_shared, y_shared = x_shared | x_absent & y_shared, y_shared | y_absent & x_shared
            if _coincide(x_absent[drawn], y_absent[drawn]):
                x_shared |= x_absent & y_absent
                y_shared |= x_absent & y_absent
        # Gaps at other times, or on another time axis, may still befall the same people.
        x_rest = _share_of_rest(x_absent, x_shared)
        y_rest = _share_of_rest(y_absent, y_shared)
        if _correlate(x_rest[drawn], y_rest[drawn]):
            return x_shared | x_absent, y_shared | y_absent
        return x_shared, y_shared

    def _events(self, first: History, second: History, x: Array, y: Array) -> list[list[int]]:
        """Return the codes, in each of two domains, of the states that are one event in both."""
        if (named := self.named_states) is not None:
            return [[c for c, s in enumerate(h.states) if s in named] for h in (first, second)]
        sizes = (len(first.states), len(second.states))
        if x.shape == y.shape:
            pairs = _coinciding_states(x, y, sizes)
        else:  # Periods do not pair up, but a state that ends both sequences shows in the last.
            pairs = _coinciding_states(x[:, -1:], y[:, -1:], sizes)
            pairs = [
                (a, b) for a, b in pairs if first.states[a : a + 1] == second.states[b : b + 1]
            ]
        return [[pair[p] for pair in pairs if pair[p] < sizes[p]] for p in range(2)]


def _drawn(group: Cases, seed: int) -> Cases:
    return replace(group, groups={}).sample(MAX_PEOPLE, seed).one_by_one()


def check_shared_states(shared_states: SharedStates, is_tested: bool) -> None:
    """Refuse a bad `shared_states`, or one that no test would use."""
    if isinstance(shared_states, str) and shared_states == "auto":
        return
    if not is_several(shared_states):
        raise SeqError(
            f"shared_states={shared_states!r} is not known. Use 'auto', or a list of states such "
            "as ['dead']."
        )
    if not is_tested:
        raise SeqError("shared_states= is for tests. Pass permutations= too, such as 199.")


def load_histories(cases: Cases, shared_states: SharedStates, is_tested: bool) -> Histories | None:
    """Read the sequences behind the cases' distances, for a test. A user's own matrix has none."""
    check_shared_states(shared_states, is_tested)
    if not is_tested:
        return None
    found = dict(sorted(dict(_histories(cases)).items()))
    if isinstance(shared_states, str):
        return Histories(list(found.values()), None)
    named = [str(state) for state in shared_states]
    if unknown := [s for s in named if sum(s in own.states for own in found.values()) < 2]:
        raise SeqError(
            f"shared_states has {listing(unknown)}, but no two of {listing(found)} have such a "
            "state. Give it one label in all the domains, with recode()."
        )
    return Histories(list(found.values()), named)


def _histories(cases: Cases) -> Iterator[tuple[str, History]]:
    table = cases.table
    seen = set()
    for distance in cases.entries:
        entry, rows = lookup(table.get_column(distance))
        measured = measured_sequences(entry.matrix.recipe, rows)
        for source, (codes, lengths, own) in zip(entry.sources, measured, strict=False):
            if source.column in seen:
                continue
            seen.add(source.column)
            if column := source_column(table, source, rows, distance):
                cells = cells_of(table.get_column(column))
                starts = time_axis(table, column).starts
                history = History(cells.states, cells.codes, cells.offsets, cells.lengths, starts)
            else:  # The frame has lost the column, but the distance knows its sequences.
                states = tuple(state for state in source.states if state is not None)
                history = History(
                    states, codes.ravel(), own * codes.shape[1], lengths[own], 0 * own
                )
            yield column or source.column, history


def _coinciding_states(x: Array, y: Array, sizes: tuple[int, int]) -> list[tuple[int, int]]:
    """Return the pairs of codes that two domains have in all but the same cells.

    The closest pair is set aside before the next is sought: where many die, the two domains'
    commonest states coincide too, as "alive". Domains that agree in most of their states are
    associated, and have no such pairs.
    """
    left = (x < sizes[0]) | (y < sizes[1])
    pairs = []
    while (closeness := _state_correlations(x, y, left, sizes)).max() >= _ONE_EVENT:
        a, b = np.unravel_index(closeness.argmax(), closeness.shape)
        pairs.append((int(a), int(b)))
        left &= (x != a) & (y != b)
    remaining = min(len(np.unique(z[left & (z < n)])) for z, n in zip((x, y), sizes, strict=True))
    return pairs if closeness.max() < _DISTINCT and remaining >= max(2, len(pairs)) else []


def _state_correlations(x: Array, y: Array, cells: Array, sizes: tuple[int, int]) -> Floats:
    """Correlate being in each state of one domain and each of another, within periods."""
    period = np.nonzero(cells)[1]
    a = x[cells].astype(np.int64)
    b = y[cells].astype(np.int64)

    def counts(rows: Integers, height: int, columns: Integers, width: int) -> Integers:
        return np.bincount(rows * width + columns, minlength=height * width).reshape(height, width)

    in_a = counts(period, x.shape[1], a, sizes[0] + 1)
    in_b = counts(period, x.shape[1], b, sizes[1] + 1)
    people = np.maximum(in_a.sum(axis=1, keepdims=True), 1)
    covariance = counts(a, sizes[0] + 1, b, sizes[1] + 1) - in_a.T @ (in_b / people)
    variances = [(own * (1 - own / people)).sum(axis=0) for own in (in_a, in_b)]
    scale = np.sqrt(np.outer(*variances))
    return np.asarray(covariance / np.where(scale > 0, scale, np.inf))


def _coincide(x: Array, y: Array) -> bool:
    """Tell whether two domains' gaps overlap more than they would if people were permuted.

    For centred tables X and Y the overlap tr(XᵀY) then has mean 0 and variance ‖XYᵀ‖² / (n - 1).
    """
    varying = x.any(axis=0) & y.any(axis=0)
    first, second = (z[:, varying] - z[:, varying].mean(axis=0) for z in (x, y))
    if first.shape[1] < len(first):
        squares = ((first.T @ first) * (second.T @ second)).sum()
    else:
        squares = ((first @ second.T) ** 2).sum()
    return bool((first * second).sum() > _COINCIDING * np.sqrt(abs(squares) / len(first)))


def _share_of_rest(absent: Array, shared: Array) -> Floats:
    return np.asarray((absent & ~shared).sum(axis=1) / np.maximum((~shared).sum(axis=1), 1))


def _correlate(x: Floats, y: Floats) -> bool:
    """Tell whether a correlation is well above 0, where its standard error is 1 / √n."""
    return bool(np.ptp(x) and np.ptp(y) and np.corrcoef(x, y)[0, 1] * np.sqrt(len(x)) > _CORRELATED)
