"""From a frame and the arguments that all pattern methods share to histories."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, listing, real_number
from polars_seq.core.frames import id_column, read_columns, schema_of
from polars_seq.core.typing import AnyFrame, Integers
from polars_seq.patterns.dated_events import dated_events
from polars_seq.patterns.histories import EventLog, Histories, Limits, distinct_histories
from polars_seq.patterns.state_events import Missing, Scheme, events_of_states, is_possible
from polars_seq.sequences.columns import period_labels, resolve_sequence, with_time_axis
from polars_seq.sequences.time.times import EPOCH, Scale
from polars_seq.sequences.weights import weight_columns
from polars_seq.stats.cases import load_aligned

Span: TypeAlias = float | dt.timedelta | None
Moment: TypeAlias = float | str | dt.date | dt.time | None
_SPANS = ("max_gap", "window")
_ROUNDING_STEPS = 8


class TimeLimits(NamedTuple):
    """`Limits`, as the user gave them."""

    max_gap: Span
    window: Span
    min_start: Moment
    max_start: Moment
    max_end: Moment


@dataclass(frozen=True)
class Source:
    """Where the events come from: a sequence column or, with `event`, a row for each."""

    sequence: str | None
    scheme: Scheme
    missing: Missing
    event: str | None
    time: str | None
    id: str | None

    def columns(self, frame: AnyFrame) -> list[str]:
        """Return the columns that hold the events, refusing arguments of the other source."""
        if self.event is None and self.time is None and self.id is None:
            return with_time_axis(frame, resolve_sequence(frame, self.sequence))
        person = self.id or id_column(frame)
        if self.event is None or self.time is None or person is None:
            raise SeqError(
                "Dated events need three columns, as in event='what', time='date', id='person'. "
                "For a sequence column, leave all three out."
            )
        if (self.sequence, self.scheme, self.missing) != (None, "transition", "skip"):
            raise SeqError(
                "sequence, events and missing turn states into events, and event= names a column "
                "that already holds them. Use one or the other."
            )
        return [person, self.event, self.time]

    def could_give(self, frame: AnyFrame, name: str) -> bool:
        """Tell whether an event that nobody has is a possible one, and so no slip."""
        if self.event is None:
            dtype = schema_of(frame)[self.columns(frame)[0]]
            return is_possible(name, dtype, self.scheme, self.missing)
        dtype = schema_of(frame)[self.event]
        return isinstance(dtype, pl.Enum) and name in dtype.categories


def load_histories(
    frame: AnyFrame, source: Source, limits: TimeLimits, by: Sequence[str] = ()
) -> tuple[Histories, pl.DataFrame, Integers]:
    """Return the histories, the columns that were read, and the person in each of their rows."""
    own = source.columns(frame)
    constants = [*by, *weight_columns(frame)]
    table = read_columns(frame, [*own, *constants])
    given = {name: value for name, value in limits._asdict().items() if value is not None}
    if source.event is None:
        log = events_of_states(table, own[0], source.scheme, source.missing)
        has_moments = bool(given.keys() - _SPANS)
        scale = Scale("label", labels=period_labels(table, own[0]) if has_moments else ())
        person = np.arange(table.height)
    else:
        log, scale, person = dated_events(table, own[0], own[1], own[2], constants)
    if not log.has_data.any():
        raise SeqError(f"No row has data in {own[0]!r}, so there are no events.")
    bounds = _limits(given, scale, log)
    events, of_row = distinct_histories(log, timed=bool(given))
    cases = load_aligned(log.people, [], by=by, columns=own[:1], among=log.has_data)
    return Histories(events, log.names, bounds, cases, of_row), table, person


def _limits(given: Mapping[str, Any], scale: Scale, log: EventLog) -> Limits:
    read = {
        name: (_span if name in _SPANS else _moment)(name, value, scale)
        for name, value in given.items()
    }
    limits = Limits(**read)
    if limits.min_start > min(limits.max_start, limits.max_end):
        raise SeqError("min_start is after max_start or max_end, so nothing could occur.")
    # 0.4 - 0.1 is a little more than 0.3.
    slack = _ROUNDING_STEPS * float(np.spacing(np.abs(log.times).max(initial=1)))
    return Limits(*(bound + slack for bound in limits))._replace(min_start=limits.min_start - slack)


def _span(name: str, value: Any, scale: Scale) -> float:
    if scale.kind not in ("date", "clock"):
        return real_number(name, value)
    if not isinstance(value, dt.timedelta) or value < dt.timedelta(0):
        raise SeqError(
            f"The times are dates or times of day, so {name} must be a length of time, such as "
            f"datetime.timedelta(days=90), not {value!r}."
        )
    return value.total_seconds()


def _moment(name: str, value: Any, scale: Scale) -> float:
    if scale.kind == "date":
        if not isinstance(value, dt.date):
            raise SeqError(f"The times are dates, so {name} must be a date too, not {value!r}.")
        if isinstance(value, dt.datetime):
            return (value.replace(tzinfo=None) - EPOCH).total_seconds()
        # A day as an upper limit includes all of its hours.
        hour = dt.time.min if name == "min_start" else dt.time(23, 59, 59, 999_000)
        return (dt.datetime.combine(value, hour) - EPOCH).total_seconds()
    if scale.kind == "clock":
        if not isinstance(value, dt.time):
            raise SeqError(f"The times are times of day, so {name} must be one too, not {value!r}.")
        return (dt.datetime.combine(EPOCH, value, tzinfo=None) - EPOCH).total_seconds()
    if scale.kind == "label" and isinstance(value, str):
        if value not in scale.labels:
            raise SeqError(f"{name}={value!r} is not a period. They are {listing(scale.labels)}.")
        return float(scale.labels.index(value))
    return real_number(name, value, minimum=-np.inf)
