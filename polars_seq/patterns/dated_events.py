"""Events from a table that has a row for each: who, what and when."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import col, name_rows
from polars_seq.core.groups import groups_of
from polars_seq.core.typing import Integers
from polars_seq.patterns.histories import EventLog
from polars_seq.sequences.time.times import Scale, read_times


def dated_events(
    table: pl.DataFrame, id: str, event: str, time: str, constants: Sequence[str]
) -> tuple[EventLog, Scale, Integers]:
    """Return the events, what their times are, and each row's person.

    A row without an event stands for a person who may have none. `constants` are the columns that
    describe people.
    """
    if table.get_column(id).has_nulls():
        raise SeqError(f"{id!r} has nulls, so some events are nobody's. Filter those rows out.")
    person = table.get_column(id).rank("dense").cast(pl.Int64).to_numpy() - 1
    example = np.zeros(person.max(initial=-1) + 1, dtype=np.int64)
    example[person] = np.arange(len(person))
    people = table[list(dict.fromkeys([id, *constants]))][example]
    for name in constants:
        varies = table.get_column(name).ne_missing(people.get_column(name).gather(person))
        if varies.any():
            raise SeqError(
                f"{name!r} must be the same in all of a person's rows, but varies for {id} "
                f"{listing(table.get_column(id).filter(varies).unique().sort(), 3)}."
            )
    kinds = groups_of(table.get_column(event))
    happened = kinds.codes >= 0
    dated = table.filter(pl.Series(happened))
    times = read_times(dated, [time], day_first=None, enums=True)
    instants = dated.select(times.instants[time].cast(pl.Float64)).to_series().fill_nan(None)
    if instants.has_nulls():
        lacks_time = times.instants[time].cast(pl.Float64).fill_nan(None).is_null()
        raise SeqError(
            f"Some events have no {time!r}: "
            f"{name_rows(table, event, lacks_time & col(event).is_not_null())}. Date them, or set "
            "those events to null, which keeps their people."
        )
    rows = pl.DataFrame(
        {"person": person[happened], "time": instants, "code": kinds.codes[happened]}
    )
    rows = rows.unique().sort("person", "time", "code")
    log = EventLog(
        people=people,
        has_data=np.ones(people.height, dtype=np.bool_),
        codes=rows["code"].cast(pl.Int32).to_numpy(writable=True),
        times=rows["time"].to_numpy(writable=True),
        n_events=np.bincount(rows["person"].to_numpy(), minlength=people.height),
        names=kinds.levels.cast(pl.String).to_list(),
    )
    return log, times.scale, person
