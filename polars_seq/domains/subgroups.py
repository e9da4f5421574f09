"""The people on whom a table is computed: everyone, each subgroup, or a sample of either."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, listing, whole_number
from polars_seq.core.groups import Groups, distinct_tuples
from polars_seq.core.typing import Floats, Integers
from polars_seq.stats.cases import Cases
from polars_seq.stats.permutations import MAX_PEOPLE, People, people_to_permute

BENCHMARK = 0.95
"""The quantile of a null distribution that tables report, as ``null_95``."""
_MOST_SUBGROUPS = 1_000


@dataclass(frozen=True, eq=False)
class Subgroup:
    """People with a weight above 0, in canonical order, and the units of `Cases` that hold them."""

    units: Integers
    member: Integers
    """For each set of like people, the position of their unit in `units`."""
    each: Floats
    """The weight of one of them."""
    count: Floats
    """How many they are."""
    n: float
    """The number of people to report."""
    keys: list[pl.Series] = field(default_factory=list)
    """The subgroup's value in each column of ``by=``."""
    sampled: bool | None = None
    """None if no sample was asked for."""

    @cached_property
    def weight(self) -> Floats:
        """Each unit's total weight."""
        return np.bincount(self.member, self.each * self.count).astype(np.float64)

    @cached_property
    def self_weight(self) -> Floats:
        """The part of ``weight ** 2`` that pairs a person with themselves."""
        return np.bincount(self.member, self.each**2 * self.count).astype(np.float64)

    @property
    def where(self) -> str:
        """The subgroup in words, for a message."""
        values = " and ".join(f"{key.name} is {key[0]!r}" for key in self.keys)
        return f" where {values}" if values else ""

    def tested(self, cases: Cases, seed: int) -> People:
        """Return the people that a permutation test uses."""
        limit = min(int(self.n), MAX_PEOPLE) if self.sampled else MAX_PEOPLE
        return people_to_permute(cases, seed=seed, limit=limit, units=self.units)

    def table(self, results: Mapping[str, Any], tests: Mapping[str, Any]) -> pl.DataFrame:
        """Return the subgroup's values, the results, n, and the tests' columns. NaN is null."""
        label = {} if self.sampled is None else {"sampled": self.sampled}
        table = pl.DataFrame({**results, "n": round(self.n), **label, **tests})
        table = table.with_columns(pl.selectors.integer().cast(pl.Int64)).fill_nan(None)
        if taken := [key.name for key in self.keys if key.name in table.columns]:
            raise SeqError(f"The result has a column {listing(taken)} too. Rename that of by=.")
        return pl.DataFrame([*(key.new_from_index(0, table.height) for key in self.keys), *table])


def of_people(people: People, keys: list[pl.Series], sampled: bool | None = None) -> Subgroup:
    """Return a subgroup of people who are listed one by one."""
    units, member = np.unique(people.unit, return_inverse=True)
    return Subgroup(units, member, people.weight, np.ones(len(people)), len(people), keys, sampled)


def subgroups(cases: Cases, sample: int | None, seed: int) -> list[Subgroup]:
    """Split the cases by all their groupings, and draw at most `sample` people from each part."""
    whole_number("seed", seed, minimum=0)
    groupings = list(cases.groups.values())
    codes = [grouping.codes for grouping in groupings] or [np.zeros(len(cases), dtype=np.int64)]
    part, examples = distinct_tuples(codes)
    if len(examples) > _MOST_SUBGROUPS:
        raise SeqError(
            f"by= makes {len(examples):,} subgroups, and the limit is {_MOST_SUBGROUPS:,}. Merge "
            "its values, as with cut()."
        )
    weights = cases.row_weights
    rows = np.flatnonzero(weights.values > 0)
    count = weights.people[rows]
    unit, each = cases.unit[rows], weights.values[rows] / count
    order = np.lexsort((count, each, unit)) if weights.kind else np.argsort(unit)
    unit, each, count = unit[order], each[order], count[order]
    people = np.bincount(part, cases.people)
    found = []
    for number, own in enumerate(Groups(part[unit], pl.Series(examples)).members()):
        if not len(own):
            continue
        keys = [g.levels.gather(g.codes[examples[number : number + 1]]) for g in groupings]
        units, member = np.unique(unit[own], return_inverse=True)
        if sample is not None and whole_number("sample", sample, minimum=3) < count[own].sum():
            drawn = people_to_permute(cases, seed=seed, limit=sample, units=units)
            found.append(of_people(drawn, keys, sampled=True))
        else:
            sampled = None if sample is None else False
            found.append(
                Subgroup(units, member, each[own], count[own], people[number], keys, sampled)
            )
    return found
