"""The search for frequent patterns: depth first, by growing frequent prefixes."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice, real_number, whole_number
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import Array, Floats
from polars_seq.patterns.histories import Histories
from polars_seq.patterns.matching import extensions, holders_of
from polars_seq.patterns.spelling import label_of

Steps: TypeAlias = tuple[int, ...]
"""A pattern, as in `matching`."""
Result = TypeVar("Result")
_TRIAL_SIZE = 500


@dataclass(frozen=True)
class Search:
    """Which patterns are wanted."""

    min_support: float
    max_events: int | None
    closed: bool
    max_patterns: int

    def __post_init__(self) -> None:
        real_number("min_support", self.min_support, maximum=1.0, positive=True)
        if self.max_events is not None:
            whole_number("max_events", self.max_events)
        check_choice("closed", self.closed, (True, False))
        whole_number("max_patterns", self.max_patterns)

    def run(
        self, histories: Histories, weights: Floats, measure: Callable[[Steps, Array], Result]
    ) -> dict[Steps, Result]:
        """Measure each pattern, given the histories that hold it. `weights` are the histories'."""
        self._try_on_a_sample(histories, weights)
        results = {}
        with_same_holders = defaultdict(list)
        for steps, matches in self._grow(histories, weights, self.min_support):
            holders = holders_of(histories.events.owners, matches)
            results[steps] = measure(steps, holders)
            if self.closed:
                with_same_holders[hashlib.sha256(holders.data).digest()].append(steps)
        if self.closed:
            return {
                steps: results[steps]
                for each in with_same_holders.values()
                for steps in _maximal(each)
            }
        return results

    def _grow(
        self, histories: Histories, weights: Floats, min_support: float
    ) -> Iterator[tuple[Steps, Array]]:
        least = min_support * float(weights.sum()) * (1 - SUM_TIE)
        waiting: list[tuple[Steps, Array]] = [((), _no_matches())]
        n_found = 0
        while waiting:
            prefix, matches = waiting.pop()
            if prefix:
                yield prefix, matches
            if len(prefix) == self.max_events:
                continue
            longer = _extended(histories, matches, weights, least)
            waiting += [((*prefix, step), own) for step, own in longer.items()]
            n_found += len(longer)
            if n_found > self.max_patterns:
                raise SeqError(
                    f"More than {self.max_patterns:,} patterns have a support of "
                    f"{self.min_support:g}. Raise min_support, set max_events, max_gap or window, "
                    "or merge states. To have them all, raise max_patterns."
                )

    def _try_on_a_sample(self, histories: Histories, weights: Floats) -> None:
        """Refuse a search that would explode after a look at few histories, not at all of them.

        The threshold is raised by 3 standard errors and 10 people, so that what is frequent in the
        sample is so in everyone. The histories are in the order of their hashes, as if shuffled.
        """
        if np.count_nonzero(weights) <= 4 * _TRIAL_SIZE:
            return
        shares = np.cumsum(weights) / weights.sum()
        drawn = np.searchsorted(shares, (np.arange(_TRIAL_SIZE) + 0.5) / _TRIAL_SIZE)
        times = np.bincount(drawn, minlength=len(weights)).astype(np.float64)
        error = math.sqrt(self.min_support * (1 - self.min_support) / _TRIAL_SIZE)
        for _ in self._grow(histories, times, self.min_support + 3 * error + 10 / _TRIAL_SIZE):
            pass


def holders_of_pattern(histories: Histories, sets: Sequence[Sequence[str]]) -> Array:
    """Return the histories in which a pattern occurs."""
    code_of = {name: code for code, name in enumerate(histories.names)}
    nobody = np.zeros(0, dtype=np.int32)
    if not all(name in code_of for names in sets for name in names):
        return nobody
    matches = _no_matches()
    for names in sets:
        for place, code in enumerate(sorted({code_of[name] for name in names})):
            longer = _extended(histories, matches, np.ones(len(histories)), 0.0)
            if (step := 2 * code + (place > 0)) not in longer:
                return nobody
            matches = longer[step]
    return holders_of(histories.events.owners, matches)


def pattern_columns(patterns: Sequence[Steps], names: Sequence[str]) -> pl.DataFrame:
    """Return ``pattern``, ``label`` and ``n_events``."""
    spelt = [[[names[code] for code in codes] for codes in _sets(steps)] for steps in patterns]
    columns: dict[str, Any] = {
        "pattern": spelt,
        "label": list(map(label_of, spelt)),
        "n_events": list(map(len, patterns)),
    }
    types = {"pattern": pl.List(pl.List(pl.String)), "label": pl.String(), "n_events": pl.Int64()}
    return pl.DataFrame(columns, types)


def _no_matches() -> Array:
    return np.zeros((0, 2), dtype=np.int32)


def _extended(
    histories: Histories, matches: Array, weights: Floats, least: float
) -> dict[int, Array]:
    n_steps = 2 * len(histories.names)
    steps, offsets, kept = extensions(
        histories.events, histories.limits, matches, weights, least, n_steps
    )
    bounds = offsets.tolist()
    return {step: kept[bounds[i] : bounds[i + 1]] for i, step in enumerate(steps.tolist())}


def _sets(steps: Steps) -> list[list[int]]:
    sets: list[list[int]] = []
    for step in steps:
        if step % 2 == 0:
            sets.append([])
        sets[-1].append(step // 2)
    return sets


def _maximal(patterns: list[Steps]) -> list[Steps]:
    """Return the patterns that are part of no other."""
    kept: dict[Steps, list[set[int]]] = {}
    for steps in sorted(patterns, key=len, reverse=True):
        sets = list(map(set, _sets(steps)))
        if not any(_is_part(sets, whole) for whole in kept.values()):
            kept[steps] = sets
    return list(kept)


def _is_part(sets: list[set[int]], whole: list[set[int]]) -> bool:
    rest = iter(whole)  # Each set is looked for after the place of the one before.
    return all(any(own <= other for other in rest) for own in sets)
