"""Checking a table's spells, settling their overlaps, and laying them on a time axis."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from polars_seq.core.arguments import as_list
from polars_seq.core.errors import SeqError, check_choice, counted, listing, warn
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.sequences.reshape.grids import Layout, Runs
from polars_seq.sequences.reshape.long_table import BATCH_ROWS, LongTable
from polars_seq.sequences.reshape.painting import Rule, paint
from polars_seq.sequences.states import spelling
from polars_seq.sequences.time.axis import Axis, describe_instant, just_after

Overlap: TypeAlias = Literal["error", "later_start", "earlier_start", "last_row"] | Sequence[Any]
OVERLAP_RULES = ("error", "later_start", "earlier_start", "last_row")
_Priority: TypeAlias = Callable[[Runs, Integers], list[Array]]
_MOST_PIECES = 50_000_000


@dataclass(frozen=True)
class Episodes:
    """How a table's spells are to be understood."""

    table: LongTable
    states: list[str]
    closed: str
    open_end: str

    def stops(self, ends: Floats) -> Floats:
        """Return the first instants after spells with these ends."""
        return ends if self.closed == "left" else just_after(ends, self.table.times)

    def read(self, **columns: pl.Expr) -> Runs:
        """Return the spells that have a state, in the table's order, in 21 bytes each."""
        parts = [self._checked(*batch) for batch in self.table.batches(**columns)]
        spells = _joined(parts)
        if len(empty := spells[spells.start == spells.stop]):
            warn(
                f"{counted(len(empty), 'spell')} of no length dropped: {self._examples(empty)}. "
                "If a spell includes its end, use closed='both' with whole numbers or dates.",
                public=f"{counted(len(empty), 'spell')} of no length dropped.",
            )
            return spells[spells.start < spells.stop]
        return spells

    def _checked(self, person: Integers, batch: pl.DataFrame) -> Runs:
        observed = batch["state"].is_not_null()
        batch = batch.select("start", "end", pl.col("state").to_physical()).filter(observed)
        start, end, code = (column.to_numpy() for column in batch)
        spells = Runs(person[observed.to_numpy()].astype(np.int32), start, end, code)
        is_clock = self.table.times.scale.kind == "clock"
        night = " Write 04:00 of the next day as 28:00." if is_clock else ""
        faults = {
            "have no start: {}. Fill it in, or drop them.": np.isnan(start),
            "end before they start: {}. Correct or drop them." + night: end < start,
            "have no end: {}. If they are still going on, pass open_end='extend'.": np.isnan(end)
            & (self.open_end == "error"),
        }
        for fault, is_faulty in faults.items():
            if is_faulty.any():
                raise SeqError(
                    "Spells " + fault.format(self._examples(spells[is_faulty], ends=True))
                )
        return replace(spells, stop=self.stops(np.where(np.isnan(end), np.inf, end)))

    def lay_out(
        self, spells: Runs, layout: Layout, axis: Axis, overlap: Overlap, rule: Rule
    ) -> Array:
        """Return the grid of the spells, a few people at a time."""
        priority = _priority(overlap, self.states)
        grid = layout.empty_grid(len(self.table.people))
        n_hidden = 0
        examples = ""
        for part, rows in _by_person(spells):
            runs, contested = _without_overlaps(part, rows, axis, priority)
            if len(contested) and isinstance(overlap, str) and overlap == "error":
                firsts = contested[np.unique(contested.person, return_index=True)[1]]
                where = (
                    f"{self.table.id_of(person)} from {self._time(start)}"
                    for person, start in zip(firsts.person, firsts.start, strict=True)
                )
                raise SeqError(
                    f"Spells in different states overlap for {listing(where, quote=False)}. Say "
                    "which counts with overlap='later_start', 'earlier_start', 'last_row' or a "
                    "list of states. If each spell ends where the next starts, pass closed='left'."
                )
            hidden = paint(grid, layout.missing, runs, axis, rule)
            n_hidden += len(hidden)
            examples = examples or self._examples(hidden)
        if n_hidden:
            warn(
                f"{counted(n_hidden, 'spell')} too short to show in any period under "
                f"rule={rule!r}: {examples}. A finer step would keep more.",
                public=f"{counted(n_hidden, 'spell')} too short to show in any period.",
            )
        return grid

    def _time(self, instant: float) -> str:
        return "nothing" if np.isnan(instant) else describe_instant(instant, self.table.times)

    def _examples(self, spells: Runs, *, ends: bool = False) -> str:
        described = (
            f"{self.table.id_of(person)} ({self.states[code]!r} from {self._time(start)}"
            + (f" to {self._time(end)})" if ends else ")")
            for person, start, end, code in zip(*vars(spells).values(), strict=True)
        )
        return listing(described, 4, quote=False)


def _joined(parts: Sequence[Runs]) -> Runs:
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return Runs(*map(np.concatenate, columns))


def _priority(overlap: Overlap, states: list[str]) -> _Priority:
    """Return what gives overlapping spells their sort keys; the greatest wins."""

    def by_start(spells: Runs, sign: int) -> list[Array]:
        return [sign * spells.start, -spells.stop, -spells.code.astype(np.int64)]

    if isinstance(overlap, str):
        check_choice("overlap", overlap, OVERLAP_RULES)
        if overlap == "last_row":
            return lambda spells, rows: [rows]
        return lambda spells, rows: by_start(spells, -1 if overlap == "earlier_start" else 1)
    listed = [spelling(state) for state in as_list(overlap)]
    if not listed or not set(listed) <= set(states):
        raise SeqError(
            f"overlap must list states among {listing(states, 20)}, or be one of "
            f"{listing(OVERLAP_RULES)}. It has {listing(listed) or 'nothing'}."
        )
    rank = np.array([-listed.index(each) if each in listed else -len(listed) for each in states])
    return lambda spells, rows: [rank[spells.code], *by_start(spells, 1)]


def _by_person(spells: Runs) -> Iterator[tuple[Runs, Integers]]:
    """Yield whole people's spells, by person and start, with their places in the table."""
    order = np.argsort(spells.person, kind="stable")
    people = spells.person[order]
    cuts = np.unique(np.searchsorted(people, people[::BATCH_ROWS]))
    for begin, end in pairwise([*cuts, len(order)]):
        rows = order[begin:end]
        part = spells[rows]
        if ((part.start[1:] < part.start[:-1]) & (part.person[1:] == part.person[:-1])).any():
            rows = rows[np.lexsort((part.start, part.person))]
            part = spells[rows]
        yield replace(part, person=part.person.astype(np.int64)), rows


def _without_overlaps(
    spells: Runs, rows: Integers, axis: Axis, priority: _Priority
) -> tuple[Runs, Runs]:
    """Cut spells to the axis and free them of overlaps. Also returns the stretches in dispute."""
    contested = spells[:0]
    # Spells come by person, then start, so any overlap shows between two neighbours.
    collides = (spells.person[1:] == spells.person[:-1]) & (spells.start[1:] < spells.stop[:-1])
    if collides.any():
        overlaps = np.isin(spells.person, spells.person[1:][collides])
        pieces, contested = _flattened(spells[overlaps], priority(spells[overlaps], rows[overlaps]))
        spells = _joined([spells[~overlaps], _merged(pieces)])
        spells = spells[np.argsort(spells.person, kind="stable")]
    return _clipped(spells, axis), _clipped(contested, axis)


def _merged(runs: Runs) -> Runs:
    """Join neighbouring pieces in one state, so that a spell counts once."""
    continues = (runs.person[1:] == runs.person[:-1]) & (runs.code[1:] == runs.code[:-1])
    continues &= runs.start[1:] == runs.stop[:-1]
    heads = runs[np.concatenate([[True], ~continues])]
    return replace(heads, stop=runs.stop[np.append(~continues, True)])


def _clipped(runs: Runs, axis: Axis) -> Runs:
    opens, closes = (axis.edge(np.array([period]), runs.person) for period in (0, len(axis)))
    inside = replace(runs, start=np.maximum(runs.start, opens), stop=np.minimum(runs.stop, closes))
    return inside[inside.start < inside.stop]


def _flattened(spells: Runs, priority: list[Array]) -> tuple[Runs, Runs]:
    """Cut spells at each other's ends, and give each piece to the spell of highest priority.

    `priority` holds sort keys, the most important first. Returns the pieces, then those for
    which different states compete.
    """
    owners = np.tile(spells.person, 2)
    instants = np.concatenate([spells.start, spells.stop])
    order = np.lexsort((instants, owners))
    owners = owners[order]
    instants = instants[order]
    is_new = np.concatenate([[True], (owners[1:] != owners[:-1]) | (instants[1:] != instants[:-1])])
    # Number each person's distinct instants; piece i runs from instant i to the next.
    cut = np.empty(len(order), dtype=np.int64)
    cut[order] = np.cumsum(is_new) - 1
    owners = owners[is_new]
    instants = instants[is_new]
    begins, ends = np.split(cut, 2)
    sizes = ends - begins
    if sizes.sum() > _MOST_PIECES:
        raise SeqError(
            "Thousands of spells of one person overlap. Check that id= names the column that "
            "identifies people."
        )
    # Each piece of each spell, and that spell.
    spell = np.repeat(np.arange(len(sizes)), sizes)
    piece = np.arange(len(spell)) + (ends - np.cumsum(sizes))[spell]

    def over_pieces(pick: Callable[..., None], values: Array, initial: int) -> Integers:
        picked = np.full(len(instants), initial)
        pick(picked, piece, values.astype(np.int64)[spell])
        return picked

    by_rank = np.lexsort(priority[::-1])
    best = over_pieces(np.maximum.at, np.argsort(by_rank), -1)
    covered = np.flatnonzero(best >= 0)
    winners = spells.code[by_rank[best[covered]]]
    pieces = Runs(owners[covered], instants[covered], instants[covered + 1], winners)
    lowest = over_pieces(np.minimum.at, spells.code, 2**31)
    contested = over_pieces(np.maximum.at, spells.code, -1) != lowest
    return pieces, pieces[contested[covered]]
