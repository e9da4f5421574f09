"""Giving each period one state, from runs that need not begin or end with a period."""

from typing import Literal, Protocol

import numpy as np

from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.sequences.reshape.grids import Runs
from polars_seq.sequences.time.steps import just_before

Rule = Literal["longest", "first", "last"]
RULES = ("longest", "first", "last")
Ties = Literal["earliest", "alphabet"]


class Ruler(Protocol):
    """Periods laid over instants."""

    def locate(self, instants: Floats, person: Integers) -> Integers:
        """Return the period of each instant."""

    def edge(self, periods: Integers, person: Integers) -> Floats:
        """Return the instant at which each period begins."""


def paint(
    grid: Array,
    missing: int,
    runs: Runs,
    ruler: Ruler,
    rule: Rule,
    ties: Ties = "earliest",
    ranks: Integers | None = None,
) -> Runs:
    """Write runs into their people's empty rows, and return those that no period shows.

    The runs lie within the grid's periods, and do not overlap. With `ranks`, only the states of
    the lowest rank in a period compete to be its longest.
    """
    if not len(runs):
        return runs
    flat = grid.ravel()
    row = runs.person * grid.shape[1]
    first = ruler.locate(runs.start, runs.person)
    last = np.maximum(ruler.locate(just_before(runs.stop), runs.person), first)
    starts_late = runs.start > ruler.edge(first, runs.person)
    stops_early = runs.stop < ruler.edge(last + 1, runs.person)
    # The cells that a run takes without a vote: those it covers, or whose deciding moment it has.
    begin = row + first + (starts_late & (rule != "last"))
    end = row + last + 1 - (stops_early & (rule != "first"))
    whole = begin < end
    _fill(flat, missing, begin[whole], end[whole], runs.code[whole])
    if rule == "longest":
        head = starts_late | (stops_early & (first == last))
        tail = stops_early & (first < last)
        heads = runs[head]
        tails = runs[tail]
        head_stops = np.minimum(heads.stop, ruler.edge(first[head] + 1, heads.person))
        tail_starts = ruler.edge(last[tail], tails.person)
        vote(
            flat,
            ties,
            ranks,
            cell=np.concatenate([(row + first)[head], (row + last)[tail]]),
            code=np.concatenate([heads.code, tails.code]),
            start=np.concatenate([heads.start, tail_starts]),
            length=np.concatenate([head_stops - heads.start, tails.stop - tail_starts]),
        )
    return runs[~(whole | (flat[row + first] == runs.code) | (flat[row + last] == runs.code))]


def _fill(flat: Array, missing: int, begin: Integers, end: Integers, code: Array) -> None:
    """Fill ranges that are in order and apart, and the gaps between them with the missing state."""
    if len(begin):
        values = np.full(2 * len(begin) - 1, missing, dtype=flat.dtype)
        values[::2] = code
        flat[begin[0] : end[-1]] = np.repeat(values, np.diff(np.column_stack([begin, end]).ravel()))


def vote(
    flat: Array,
    ties: Ties,
    ranks: Integers | None,
    *,
    cell: Integers,
    code: Array,
    start: Array,
    length: Array,
) -> None:
    """Give each cell the state whose pieces last longest in it, and of equals by `ties`."""
    if not len(cell):
        return
    key = cell * (int(code.max()) + 1) + code
    order = np.argsort(key, kind="stable")
    firsts = _firsts(key[order])
    cell = cell[order[firsts]]
    code = code[order[firsts]]
    # Rounding to the microsecond keeps equal durations equal, however they were summed.
    totals = np.add.reduceat(length[order].round(6), firsts).round(6)
    criteria = [-totals] if ranks is None else [ranks[code], -totals]
    if ties == "earliest":
        criteria.append(np.minimum.reduceat(start[order], firsts))
    rivals = _firsts(cell)
    n_rivals = np.diff(rivals, append=len(cell))
    is_best = np.ones(len(cell), dtype=np.bool_)
    for criterion in (*criteria, code):  # The least wins, and the next criterion breaks its ties.
        values = np.where(is_best, criterion, np.inf)
        is_best = values == np.repeat(np.minimum.reduceat(values, rivals), n_rivals)
    flat[cell[is_best]] = code[is_best]


def _firsts(keys: Integers) -> Integers:
    """Return where each stretch of equal keys begins."""
    return np.flatnonzero(np.diff(keys, prepend=-1))
