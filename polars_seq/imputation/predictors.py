"""The arguments of `impute` as arrays: covariates, the other domains, and the allowed moves."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.arguments import as_list, is_several
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.groups import groups_of
from polars_seq.core.typing import Array, Floats, Integers

MOST_LEVELS = 100
_MOST_BINS = 10

Rules = Iterable[Any] | Mapping[str, Iterable[Any]]


def covariate_levels(column: pl.Series, people: Floats) -> Integers:
    """Number a covariate's values, in bins of equal size if they are many. A null is one more."""
    groups = groups_of(column)
    is_ordered = column.dtype.is_numeric() or column.dtype.is_temporal()
    if is_ordered and len(groups) > _MOST_BINS:
        known = groups.codes >= 0
        sizes = np.bincount(groups.codes[known], people[known]) + 1e-9
        # The cube root is the usual rate for a histogram's bins.
        n_bins = int(np.clip(sizes.sum() ** (1 / 3) / 1.5, 3, _MOST_BINS))
        bins = ((np.cumsum(sizes) - sizes / 2) / sizes.sum() * n_bins).astype(np.int64)
        return np.where(known, bins[groups.codes], n_bins)
    if len(groups) > MOST_LEVELS:
        raise SeqError(
            f"The covariate {column.name!r} has {len(groups):,} categories, and the limit is "
            f"{MOST_LEVELS}. Merge them, or cast it if it holds numbers."
        )
    return groups.nulls_last()


def domain_levels(
    grid: Array, missing: int, periods: Sequence[str], wanted: Sequence[str]
) -> list[Array]:
    """Return another domain's state in some periods, and the state that it has just entered.

    Where there is none, the level is the code of the missing state.
    """
    place = {label: position for position, label in enumerate(periods)}
    states = np.pad(grid, ((0, 0), (0, 1)), constant_values=missing)
    before = np.roll(states, 1, axis=1)
    entered = np.where((states != before) & (before != missing), states, missing)
    columns = [place.get(label, -1) for label in wanted]
    return [states[:, columns], entered[:, columns]]


def allowed_moves(
    alphabets: Mapping[str, Sequence[str]], forbidden: Rules, absorbing: Rules
) -> dict[str, Array]:
    """Return for each sequence column which moves may be made, as states by states."""
    allowed = {name: np.ones((len(each),) * 2, dtype=np.bool_) for name, each in alphabets.items()}
    for name, (origin, target) in _located("forbidden", forbidden, alphabets, 2):
        if origin == target:
            label = alphabets[name][origin]
            raise SeqError(f"forbidden holds changes of state, but not staying in {label!r}.")
        allowed[name][origin, target] = False
    for name, (state,) in _located("absorbing", absorbing, alphabets, 1):
        allowed[name][state] = np.arange(len(alphabets[name])) == state
    return allowed


def _located(
    parameter: str, rules: Rules, alphabets: Mapping[str, Sequence[str]], n_states: int
) -> list[tuple[str, list[int]]]:
    """Return each rule's codes in every sequence column that it is for."""
    if isinstance(rules, Mapping):
        if unknown := [name for name in rules if name not in alphabets]:
            raise SeqError(
                f"As a mapping, {parameter} goes from sequence columns to their rules. It has "
                f"{listing(unknown)}, but the imputed columns are {listing(alphabets)}."
            )
        own = (_located(parameter, rules[n], {n: alphabets[n]}, n_states) for n in rules)
        return [rule for each in own for rule in each]
    found = []
    for rule in as_list(rules):
        states = [str(state) for state in as_list(rule)]
        if len(states) != n_states or is_several(rule) != (n_states > 1):
            example = "[('married', 'single')]" if n_states > 1 else "['dead']"
            raise SeqError(f"{parameter} is a list such as {example}, but it holds {rule!r}.")
        names = [name for name, each in alphabets.items() if set(states) <= set(each)]
        if not names:
            known = dict.fromkeys(state for each in alphabets.values() for state in each)
            raise SeqError(f"{parameter} has {rule!r}, but the states are {listing(known, 20)}.")
        found += [(name, [alphabets[name].index(state) for state in states]) for name in names]
    return found
