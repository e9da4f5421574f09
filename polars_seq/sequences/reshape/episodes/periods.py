"""Laying spells on a time axis, a few people at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice, counted, listing, warn
from polars_seq.core.typing import Array, Integers
from polars_seq.sequences.reshape.episodes.follow_up import FollowUp
from polars_seq.sequences.reshape.episodes.overlaps import (
    Overlap,
    Precedence,
    precedence_of,
    ranks_of,
    without_overlaps,
)
from polars_seq.sequences.reshape.episodes.reading import examples
from polars_seq.sequences.reshape.grids import Layout, Runs
from polars_seq.sequences.reshape.long_table import BATCH_ROWS
from polars_seq.sequences.reshape.painting import RULES, Rule, paint
from polars_seq.sequences.time.axis import Axis, describe_instant

PeriodRule = Literal["longest", "first", "last", "priority"]


@dataclass(frozen=True)
class Rules:
    """Which spell counts where several overlap, and which state where several share a period."""

    precedence: Precedence
    refuses_overlaps: bool
    rule: Rule
    ranks: Integers | None
    """Each code's priority, from 0 for the highest, if states mark their periods."""

    @classmethod
    def of(
        cls, alphabet: pl.Enum, overlap: Overlap, rule: PeriodRule, priority: Sequence[Any] | None
    ) -> Rules:
        """Check the arguments."""
        check_choice("rule", rule, (*RULES, "priority"))
        states = alphabet.categories.to_list()
        precedence = precedence_of(overlap, states)
        refuses_overlaps = isinstance(overlap, str) and overlap == "error"
        if rule != "priority":
            if priority is not None:
                raise SeqError(f"priority= is for rule='priority', not for rule={rule!r}.")
            return cls(precedence, refuses_overlaps, rule, None)
        if priority is None and isinstance(overlap, str):
            raise SeqError(
                "rule='priority' needs the states that mark a period, the strongest first. List "
                f"some of {listing(states, 20)} in priority=, or in overlap=."
            )
        ranks = ranks_of("priority", overlap if priority is None else priority, states)
        return cls(precedence, refuses_overlaps, "longest", ranks)


def lay_out(spells: Runs, follow_up: FollowUp, layout: Layout, axis: Axis, rules: Rules) -> Array:
    """Return the grid of everyone's spells, and of the time that those leave uncovered."""
    grid = layout.empty_grid(len(follow_up))
    is_counted = np.ones(layout.missing + 1, dtype=np.bool_)
    if rules.ranks is not None:  # A listed state is only ever hidden by one listed before it.
        is_counted = rules.ranks == rules.ranks[-1]
    is_counted[[follow_up.fill, layout.missing, *follow_up.absorbing]] = False
    n_hidden = 0
    first_hidden = ""
    for people, part, rows in _by_person(spells, len(follow_up)):
        runs, contested = without_overlaps(part, rows, rules.precedence, layout.missing)
        if rules.refuses_overlaps and len(contested):
            _refuse_overlaps(follow_up.clipped(contested, people, axis), follow_up)
        runs = follow_up.completed(follow_up.clipped(runs, people, axis), people, axis)
        hidden = paint(grid, layout.missing, runs, axis, rules.rule, ranks=rules.ranks)
        hidden = hidden[is_counted[hidden.code]]
        n_hidden += len(hidden)
        first_hidden = first_hidden or examples(hidden, follow_up)
    if n_hidden:
        rule = rules.rule if rules.ranks is None else "priority"
        warn(
            f"{counted(n_hidden, 'spell')} too short to show in any period under rule={rule!r}: "
            f"{first_hidden}. A finer step would keep more, and so would rule='priority' with "
            "their states in priority=.",
            public=f"{counted(n_hidden, 'spell')} too short to show in any period.",
        )
    return grid


def _refuse_overlaps(contested: Runs, follow_up: FollowUp) -> None:
    if not len(contested):
        return
    table = follow_up.table
    firsts = contested[np.unique(contested.person, return_index=True)[1]]
    where = (
        f"{table.id_of(person)} from {describe_instant(start, table.times)}"
        for person, start in zip(firsts.person, firsts.start, strict=True)
    )
    raise SeqError(
        f"Spells in different states overlap for {listing(where, quote=False)}. Say which counts "
        "with overlap='later_start', 'earlier_start', 'last_row' or a list of states. If each "
        "spell of from_spells() ends where the next starts, pass closed='left'."
    )


def _by_person(spells: Runs, n_people: int) -> Iterator[tuple[Integers, Runs, Integers]]:
    """Yield consecutive people, their spells by person and start, and those spells' rows."""
    order = np.argsort(spells.person, kind="stable")
    firsts = np.concatenate([[0], np.cumsum(np.bincount(spells.person, minlength=n_people))])
    # A person without spells takes work too, so each counts as one more row.
    batch = (firsts[:-1] + np.arange(n_people)) // BATCH_ROWS
    for begin, end in pairwise([*np.flatnonzero(np.diff(batch, prepend=-1)), n_people]):
        rows = order[firsts[begin] : firsts[end]]
        part = spells[rows]
        if ((part.start[1:] < part.start[:-1]) & (part.person[1:] == part.person[:-1])).any():
            rows = rows[np.lexsort((part.start, part.person))]
            part = spells[rows]
        yield np.arange(begin, end), replace(part, person=part.person.astype(np.int64)), rows
