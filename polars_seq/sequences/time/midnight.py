"""Times of day in diaries that run past midnight, as most do: from 04:00 to 04:00."""

from dataclasses import replace

import polars as pl

from polars_seq.core.frames import col
from polars_seq.core.typing import AnyFrame
from polars_seq.sequences.time.times import DAY, Times

# From 22:00 to 06:00 is a night, but from 10:00 to 09:00 is a slip, or rows in another order.
_LONGEST_NIGHT = 16 * 3600.0


def past_midnight(frame: AnyFrame, id: str, times: Times) -> Times:
    """Count the times after midnight from 24:00, so that they follow those of the evening.

    The day begins at the earliest of the people's first rows. Nothing changes unless the rows of
    every person are then in time order, and some pass midnight.
    """
    if times.scale.kind != "clock" or times.distinct.max(initial=0) > DAY:
        return times
    start, *ends = times.instants.values()
    rows = frame.lazy().filter(start.is_not_null())
    firsts = rows.group_by(col(id).alias("id")).agg(first=start.first())
    day_begins = firsts.select(pl.col("first").min()).collect().item()
    if day_begins is None:
        return times
    later = [start + DAY * (start < day_begins)]
    later += [end + DAY * (end < later[0]) for end in ends]
    step = later[0].diff()
    is_night = (start.diff() < 0) & (step <= _LONGEST_NIGHT)
    in_order = step >= 0
    for end, moved in zip(ends, later[1:], strict=True):
        overnight = end < start
        is_night |= overnight
        in_order &= ~overnight | (moved - later[0]).is_between(0, _LONGEST_NIGHT)
    people = rows.group_by(col(id).alias("id")).agg(ordered=in_order.all(), night=is_night.any())
    if not people.select(pl.col("ordered").all() & pl.col("night").any()).collect().item():
        return times
    distinct = rows.select(pl.concat(later).drop_nulls().unique().sort()).collect().to_series()
    instants = dict(zip(times.instants, later, strict=True))
    return replace(times, distinct=distinct.to_numpy(), instants=instants)
