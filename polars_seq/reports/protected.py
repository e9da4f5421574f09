"""What every report shows of its groups under ``min_cell``, in place of index plots."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from polars_seq.core.groups import groups_of
from polars_seq.describe.distributions import mean_time, state_distribution
from polars_seq.disclosure.cells import HIDDEN, HIDDEN_COLOR, MERGED, min_cell
from polars_seq.disclosure.masking import each_masked, people_shown
from polars_seq.disclosure.names import renamed, safe_names
from polars_seq.plots.states.summary_plots import distribution
from polars_seq.reports.document import Section
from polars_seq.sequences.columns import alphabet
from polars_seq.sequences.weights import read_weights


@dataclass(frozen=True, eq=False)
class Protected:
    """The people who are shown, with their small groups merged."""

    table: pl.DataFrame
    sequences: Sequence[str]
    by: list[str]

    @classmethod
    def of(
        cls, frame: pl.DataFrame, sequences: Sequence[str], by: str | None, also: Sequence[str] = ()
    ) -> Self:
        """Protect the sequences by group. The columns of `also` come along as they are."""
        groups = [] if by is None else [by]
        return cls(people_shown(frame, sequences, groups, also), sequences, groups)

    def named(self, frame: pl.DataFrame) -> tuple[Self, dict[str, str]]:
        """Return the same with the frame's clusters under their `safe_names`, and those names."""
        (by,) = self.by
        names = safe_names(frame, self.table, self.sequences, by)
        return replace(self, table=renamed(self.table, by, names)), names

    def sizes(self) -> pl.DataFrame:
        """Return each group's people and weighted share."""
        groups = groups_of(self.table[self.by[0]]).with_null_level()
        weights = read_weights(self.table)
        share = np.bincount(groups.codes, weights.values) / weights.values.sum()
        people = np.bincount(groups.codes, weights.people)
        return pl.DataFrame({"group": groups.levels, "n": people, "share": share})

    def add_distributions(self, section: Section, name: str) -> None:
        """Add the sizes, and for each domain the states over time and the mean time in each."""
        if self.by:
            sizes = self.sizes()
            merged = f" {MERGED} is the groups under {min_cell()} people and, if those are too few "
            merged += "together, the next smallest."
            has_merged = MERGED in sizes["group"].cast(pl.String)
            section.add(name, "Sizes of the groups." + merged * has_merged, sizes)
        by = self.by or None
        hidden = (
            f"Each state's people are rounded down to a multiple of {min_cell()}, the commonest "
            f"state's at times further, and {HIDDEN} is the rest."
        )
        is_weighted = read_weights(self.table).kind == "sampling"
        domains = each_masked(self.table, self.sequences, self.by)
        for number, (sequence, masked) in enumerate(domains, start=1):
            suffix = f"_{number}" * (len(self.sequences) > 1)
            domain = f" in {sequence}" * (len(self.sequences) > 1)
            is_hiding = HIDDEN in alphabet(masked.schema[sequence])
            colors = {HIDDEN: HIDDEN_COLOR} if is_hiding else None
            chart = distribution(masked, sequence, by=by, colors=colors)  # Masked already.
            section.add(name + suffix, f"The states{domain} over time. {hidden}", chart)
            shares = state_distribution(masked, sequence, by=by).filter(pl.col("count") > 0)
            caption = "The same, as a table. A state without a row is empty or hidden."
            section.add(f"{name}_states{suffix}", caption, shares.drop(["count"] * is_weighted))
            times = mean_time(masked, sequence, by=by).select(*self.by, "state", "mean")
            caption = f"Mean periods in each state{domain}, where it is not hidden."
            section.add(f"mean_time{suffix}", caption, times.filter(pl.col("mean") > 0))


def keep_statistics(sections: list[Section], names: Sequence[str]) -> None:
    """Take out every exhibit but these, which describe no cell of people."""
    for section in sections:
        section.parts[:] = [p for p in section.parts if isinstance(p, str) or p.name in names]
