"""Streaming a table's spells into arrays, and refusing those that cannot be."""

from dataclasses import replace

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, counted, listing, warn
from polars_seq.core.typing import Floats, Integers
from polars_seq.sequences.encoding import code_type
from polars_seq.sequences.reshape.episodes.follow_up import FollowUp
from polars_seq.sequences.reshape.grids import Runs
from polars_seq.sequences.reshape.long_table import LongTable
from polars_seq.sequences.time.axis import describe_instant
from polars_seq.sequences.time.steps import just_after
from polars_seq.sequences.time.times import Times


def stops_of(ends: Floats, times: Times, closed: str) -> Floats:
    """Return the first instants after spells with these ends."""
    return ends if closed == "left" else just_after(ends, times)


def read_spells(
    table: LongTable, follow_up: FollowUp, columns: dict[str, pl.Expr], closed: str, open_end: str
) -> Runs:
    """Return the spells in the table's order, in 21 bytes each. An open one stops at infinity.

    `columns` are ``start``, ``end`` and ``state``.
    """
    batches = table.batches(**columns)
    spells = Runs.joined([_checked(*batch, follow_up, closed, open_end) for batch in batches])
    if len(empty := spells[spells.start == spells.stop]):
        warn(
            f"{counted(len(empty), 'spell')} of no length dropped: {examples(empty, follow_up)}. "
            "If a spell includes its end, use closed='both' with whole numbers or dates.",
            public=f"{counted(len(empty), 'spell')} of no length dropped.",
        )
        return spells[spells.start < spells.stop]
    return spells


def _checked(
    person: Integers, batch: pl.DataFrame, follow_up: FollowUp, closed: str, open_end: str
) -> Runs:
    times = follow_up.table.times
    missing = follow_up.missing
    is_spell = batch["state"].is_not_null()
    if follow_up.fill != missing:  # Time in an unknown state is not uncovered, and so not filled.
        is_spell |= batch["start"].is_not_null()
    codes = pl.col("state").to_physical().cast(pl.UInt16).fill_null(missing)
    start, end, code = (
        column.to_numpy() for column in batch.select("start", "end", codes).filter(is_spell)
    )
    person = person[is_spell.to_numpy()]
    spells = Runs(person.astype(np.int32), start, end, code.astype(code_type(missing)))
    absorbs = np.isin(code, follow_up.absorbing)
    night = " Write 04:00 of the next day as 28:00." if times.scale.kind == "clock" else ""
    is_unended = np.isnan(end) & ~absorbs & (open_end == "error")
    faults = {
        "have no start: {}. Fill it in, or drop them.": np.isnan(start),
        "end before they start: {}. Correct or drop them." + night: end < start,
        "have no end: {}. If they are still going on, pass open_end='extend'.": is_unended,
    }
    for fault, is_faulty in faults.items():
        if is_faulty.any():
            raise SeqError(
                "Spells " + fault.format(examples(spells[is_faulty], follow_up, ends=True))
            )
    ends = np.where(np.isnan(end) | absorbs, np.inf, end)
    return replace(spells, stop=stops_of(ends, times, closed))


def examples(spells: Runs, follow_up: FollowUp, *, ends: bool = False) -> str:
    """Spell out the first few spells, for a message."""
    table = follow_up.table
    states = [*follow_up.states, None]

    def time(instant: float) -> str:
        return "nothing" if np.isnan(instant) else describe_instant(instant, table.times)

    described = (
        f"{table.id_of(person)} ({states[code]!r} from {time(start)}"
        + (f" to {time(end)})" if ends else ")")
        for person, start, end, code in zip(*vars(spells).values(), strict=True)
    )
    return listing(described, 4, quote=False)
