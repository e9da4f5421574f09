"""Events from sequences of states: the first state, and each change (Ritschard and others 2013)."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from polars_seq.core.arguments import as_list
from polars_seq.core.errors import SeqError, check_choice, listing
from polars_seq.core.groups import distinct_tuples
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.patterns.histories import EventLog, ranges
from polars_seq.sequences.columns import alphabet, time_axis
from polars_seq.sequences.encoding import cells_of
from polars_seq.sequences.spells import spells_of

Scheme: TypeAlias = Literal["transition", "state", "period"] | Mapping[Any, str | Sequence[str]]
Missing: TypeAlias = Literal["skip", "state"]
_MISSING_STATE = "*"
_ROWS_AT_ONCE = 20_000


def events_of_states(
    table: pl.DataFrame, sequence: str, scheme: Scheme, missing: Missing
) -> EventLog:
    check_choice("missing", missing, ("skip", "state"))
    states = _states(table.schema[sequence], missing)
    if isinstance(scheme, Mapping):
        _check_custom(scheme, states)
    else:
        check_choice("events", scheme, ("transition", "state", "period"))
    origins, targets, times, n_spells, observed = _changes(table, sequence, missing)
    change, examples = distinct_tuples([origins, targets])
    meanings = [
        _events_of(scheme, states[origins[at] - 1] if origins[at] else None, states[targets[at]])
        for at in examples
    ]
    # Ends come before beginnings, so that a set of events reads in its natural order.
    ends = [events[0] for events in meanings if scheme == "period" and len(events) == 2]
    names = list(dict.fromkeys([*ends, *(name for events in meanings for name in events)]))
    _check_distinct(scheme, ends, meanings, states)
    code_of = {name: code for code, name in enumerate(names)}
    codes = [code for events in meanings for code in sorted(map(code_of.__getitem__, events))]
    sizes = np.array([len(events) for events in meanings], dtype=np.int64)
    size = sizes[change]
    before = np.concatenate([[0], np.cumsum(size)])
    return EventLog(
        people=table,
        has_data=observed > 0,
        codes=np.array(codes, dtype=np.int32)[ranges((np.cumsum(sizes) - sizes)[change], size)],
        times=np.repeat(times, size),
        n_events=np.diff(before[np.cumsum(n_spells)], prepend=0),
        names=names,
    )


def is_possible(name: str, dtype: pl.DataType, scheme: Scheme, missing: Missing) -> bool:
    """Tell whether the states could give an event, whether or not anyone has it."""
    if isinstance(scheme, Mapping):
        return any(name in as_list(events) for events in scheme.values())
    states = _states(dtype, missing)
    if scheme == "transition":
        origins = (state for state in states if name.startswith(f"{state}>"))
        return name in states or any(name[len(origin) + 1 :] in states for origin in origins)
    return name in states or (scheme == "period" and name.removeprefix("end") in states)


def _states(dtype: pl.DataType, missing: Missing) -> list[str]:
    states = list(alphabet(dtype))
    if missing == "state" and _MISSING_STATE in states:
        raise SeqError("A state is called '*', which names the missing state here. Recode it.")
    return [*states, _MISSING_STATE] if missing == "state" else states


def _changes(
    table: pl.DataFrame, sequence: str, missing: Missing
) -> tuple[Array, Array, Floats, Integers, Integers]:
    """Return each spell's origin (from 1; 0 for none), state and time; each row's two counts."""
    first_periods = time_axis(table, sequence).starts
    parts = []
    for first in range(0, max(table.height, 1), _ROWS_AT_ONCE):
        cells = cells_of(table.get_column(sequence).slice(first, _ROWS_AT_ONCE))
        spells = spells_of(cells, close_gaps=missing == "skip")
        n_spells = np.diff(spells.offsets)
        origins = np.roll(spells.states, 1) + 1
        origins[spells.offsets[:-1][n_spells > 0]] = 0
        times = spells.starts + np.repeat(first_periods[first : first + _ROWS_AT_ONCE], n_spells)
        parts.append(
            (origins, spells.states.copy(), times.astype(float), n_spells, spells.observed)
        )
    origins, targets, times, n_spells, observed = map(np.concatenate, zip(*parts, strict=True))
    return origins, targets, times, n_spells, observed


def _events_of(scheme: Scheme, origin: str | None, target: str) -> list[str]:
    if isinstance(scheme, Mapping):
        given = scheme.get(target if origin is None else (origin, target), ())
        return list(dict.fromkeys(as_list(given)))
    if origin is None or scheme == "state":
        return [target]
    return [f"{origin}>{target}"] if scheme == "transition" else [f"end{origin}", target]


def _check_custom(scheme: Mapping[Any, Any], states: list[str]) -> None:
    for key, events in scheme.items():
        is_change = isinstance(key, tuple) and len(key) == 2 and key[0] != key[1]
        if not all(state in states for state in (key if is_change else [key])):
            raise SeqError(
                f"events has the key {key!r}. A key is a change, as a pair of two states, or a "
                f"first state. The states are {listing(states, 20)}."
            )
        if not all(isinstance(name, str) for name in as_list(events)):
            raise SeqError(f"events[{key!r}] must be the name of an event, or a list of names.")


def _check_distinct(
    scheme: Scheme, ends: list[str], meanings: list[list[str]], states: list[str]
) -> None:
    """Refuse states whose names would merge two events, such as ``a``, ``b`` and ``a>b``."""
    clashes = set(ends).intersection(states)
    if scheme == "transition":
        names = pl.Series([name for (name,) in meanings], dtype=pl.String)
        clashes = set(names.filter(names.is_duplicated()))
    if clashes:
        raise SeqError(
            f"With these states, {listing(sorted(clashes))} would name two different events. "
            "Rename a state with recode(), or pass events='state'."
        )
