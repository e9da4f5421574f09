"""The subgroups of ``by=`` and ``sample=``, and the table of results that each gets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, counted, listing, whole_number
from polars_seq.core.typing import Array
from polars_seq.stats.cases import Cases
from polars_seq.stats.permutations import MAX_PEOPLE, PermutationTest

_FEWEST_PEOPLE = 3  # Two people make one pair, which has no variance.
_MOST_SUBGROUPS = 1_000


def subgroups(cases: Cases, sample: int | None, seed: int) -> list[Cases]:
    """Split the cases by all their groupings, and draw at most `sample` people from each part."""
    if sample is not None:
        whole_number("sample", sample, minimum=_FEWEST_PEOPLE)
    by = list(cases.groups)
    if (n_subgroups := len(cases.group_codes(by)[1])) > _MOST_SUBGROUPS:
        raise SeqError(
            f"by= makes {n_subgroups:,} subgroups, and the limit is {_MOST_SUBGROUPS:,}. Merge "
            "its values, as with cut()."
        )
    # A part that is used whole keeps its rows of weight 0, which count in n.
    return [drawn if (drawn := p.sample(sample, seed)).sampled else p for p in cases.split(by)]


def correlated_subgroups(cases: Cases, sample: int | None, seed: int) -> list[Cases]:
    """Return the subgroups, refusing those with too few pairs of people to correlate."""
    cases.row_weights.require_whole("A correlation over pairs")
    groups = subgroups(cases, sample, seed)
    for group in groups:
        if (n := group.counted().n) < _FEWEST_PEOPLE:
            raise SeqError(
                f"Correlating distances takes at least {_FEWEST_PEOPLE} people with a weight above "
                f"0, but has {counted(n, 'person', 'people')}{_where(group)}. "
                + ("Merge or filter out that subgroup." if group.groups else "Keep more rows.")
            )
    return groups


def _where(group: Cases) -> str:
    """Return a subgroup in words, for a message; nothing if it is everyone."""
    values = " and ".join(f"{name} is {own.levels[0]!r}" for name, own in group.groups.items())
    return f" where {values}" if values else ""


def require_variation(names: Sequence[str], statistics: Array, group: Cases | None) -> None:
    """Refuse the distances whose statistic is NaN, because they are the same for every pair."""
    if constant := [name for name, value in zip(names, statistics, strict=True) if np.isnan(value)]:
        subgroup = "" if group is None else _where(group)
        raise SeqError(
            f"The distance {constant[0]!r} is constant{subgroup}: every pair of people is "
            "equally far apart, as when all share one sequence. It has nothing to correlate or "
            f"explain, so leave it out{', or merge that subgroup' if subgroup else ''}."
        )


def sizes_of(group: Cases) -> dict[str, Any]:
    """Return the columns that say whom a subgroup's results rest on."""
    weight = group.weight.sum() * group.scale
    return {"n": round(group.n), "weight": weight, "sampled": group.sampled}


def subgroup_table(
    group: Cases, results: Mapping[str, Any], tests: Mapping[str, PermutationTest]
) -> pl.DataFrame:
    """Return a subgroup's values, results and sizes, then each test under its prefix."""
    columns = {**results, **sizes_of(group)}
    for prefix, test in tests.items():
        columns[f"{prefix}p_value"] = test.p_value.ravel()
        columns[f"{prefix}null_95"] = test.quantile(0.95).ravel()
        columns["n_tested"] = min(round(group.counted().n), MAX_PEOPLE)
    if taken := [name for name in group.groups if name in columns]:
        raise SeqError(f"The result has a column {listing(taken)} too. Rename that of by=.")
    height = len(next(iter(results.values())))
    values = {name: own.levels.new_from_index(0, height) for name, own in group.groups.items()}
    filled = {name: np.full(height, v) if np.isscalar(v) else v for name, v in columns.items()}
    return pl.DataFrame(values | filled, nan_to_null=True)
