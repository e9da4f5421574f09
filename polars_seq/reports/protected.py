"""What every report shows of its groups under ``min_cell``, in place of index plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from polars_seq import plots
from polars_seq.clustering.naming import main_states, without_states
from polars_seq.core.frames import col
from polars_seq.core.groups import groups_of
from polars_seq.describe.distributions import mean_time, modal_states, state_distribution
from polars_seq.disclosure.cells import HIDDEN, MERGED, min_cell
from polars_seq.disclosure.masking import hide_small_states, people_shown
from polars_seq.reports.document import Section
from polars_seq.sequences.weights import read_weights


@dataclass(frozen=True, eq=False)
class Protected:
    """A frame whose small groups are merged, and whose small cells of states are hidden."""

    table: pl.DataFrame
    sequences: Sequence[str]
    by: list[str]

    @classmethod
    def of(
        cls, frame: pl.DataFrame, sequences: Sequence[str], by: str | None, also: Sequence[str] = ()
    ) -> Self:
        """Protect the sequences by group. The columns of `also` come along as they are."""
        groups = [] if by is None else [by]
        shown = people_shown(frame, sequences, groups, also)
        return cls(hide_small_states(shown, sequences, groups), sequences, groups)

    def names(self, frame: pl.DataFrame) -> dict[object, str]:
        """Name the frame's clusters by their commonest states, since a medoid is a person.

        Names of the user's own stay.
        """
        (by,) = self.by
        modes = [modal_states(self.table, sequence, by=by) for sequence in self.sequences]
        names = {}
        for level in groups_of(frame[by]).levels:
            stem = without_states(str(level), frame)
            is_own = not frame[by].dtype.is_numeric() and stem == str(level)
            rows = col(by).cast(pl.String) == str(level)
            states = [
                each.filter(rows, pl.col("state").cast(pl.String) != HIDDEN) for each in modes
            ]
            texts = [main_states(each["state"].to_list()) for each in states if each.height]
            names[level] = stem if is_own else f"{stem} {'; '.join(texts)}".strip()
        return names

    def renamed(self, names: dict[object, str]) -> Self:
        """Return the same with the clusters under their names."""
        (by,) = self.by
        by_text = {str(level): name for level, name in names.items()} | {MERGED: MERGED}
        old = groups_of(self.table[by]).levels
        new = [by_text[str(level)] for level in old]
        named = col(by).replace_strict(old, new, default=None, return_dtype=pl.Enum(new))
        return type(self)(self.table.with_columns(named), self.sequences, self.by)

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
            f"{HIDDEN} is the states that few people have then and, to mask them, either up "
            f"to {min_cell()} people of the commonest state, or the next rarest states."
        )
        is_weighted = read_weights(self.table).kind == "sampling"
        for number, sequence in enumerate(self.sequences, start=1):
            suffix = f"_{number}" * (len(self.sequences) > 1)
            domain = f" in {sequence}" * (len(self.sequences) > 1)
            chart = plots.distribution(self.table, sequence, by=by)
            section.add(name + suffix, f"The states{domain} over time. {hidden}", chart)
            shares = state_distribution(self.table, sequence, by=by).filter(pl.col("count") > 0)
            caption = "The same, as a table. A state without a row is empty or hidden."
            section.add(f"{name}_states{suffix}", caption, shares.drop(["count"] * is_weighted))
            times = mean_time(self.table, sequence, by=by).select(*self.by, "state", "mean")
            caption = f"Mean periods in each state{domain}, where it is not hidden."
            section.add(f"mean_time{suffix}", caption, times.filter(pl.col("mean") > 0))


def has_medoids_names(frame: pl.DataFrame, by: str) -> bool:
    """Tell whether `name_clusters` named these groups by their medoids."""
    labels = map(str, groups_of(frame[by]).levels)
    return any(without_states(label, frame) != label for label in labels)


def keep_statistics(sections: list[Section], names: Sequence[str]) -> None:
    """Take out every exhibit but these, which describe no cell of people."""
    for section in sections:
        section.parts[:] = [p for p in section.parts if isinstance(p, str) or p.name in names]
