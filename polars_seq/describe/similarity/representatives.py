"""A few observed sequences that stand for the rest, and the tables that show them."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from polars_seq.core.errors import SeqError, check_choice, listing, real_number, whole_number
from polars_seq.core.frames import id_column, optional_columns, read_columns
from polars_seq.core.groups import groups_of
from polars_seq.core.ties import SUM_TIE, exceeds, just_below, sort_key
from polars_seq.core.typing import AnyFrame, Columns, Floats, Integers
from polars_seq.matrices.view import View, map_rows
from polars_seq.sequences.columns import time_axes
from polars_seq.stats.cases import Cases, load_cases
from polars_seq.stats.neighbors import weight_within
from polars_seq.stats.pair_sums import largest_distance, total_sums

Criterion = Literal["density", "freq", "dist"]


def representatives(
    frame: AnyFrame,
    criterion: Criterion = "density",
    *,
    distance: str | None = None,
    by: Columns | None = None,
    k: int | None = None,
    coverage: float = 0.25,
    radius: float = 0.1,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Choose representative sequences, as TraMineR's ``seqrep`` does.

    Candidates are ranked by `criterion`, and each is kept unless it is within the radius of one
    kept before. Everyone is then assigned to the nearest. A row for each holds the `by` columns,
    its ``rank``, its sequence and handle, and:

    - ``n``, ``weight`` and ``share``: the people assigned to it; ``n_covered``, ``weight_covered``
      and ``coverage``: those of them within the radius. Both shares are of the group's weight.
    - ``total_distance`` and ``mean_distance`` of those cases to it; ``center_distance``, their
      total distance to the group's virtual centre; and ``gain``, 1 minus the ratio of the totals.
    - ``quality``, the gain of the whole set, ``radius`` as a distance, and ``sampled``.

    Parameters
    ----------
    criterion
        ``"density"``: most weight within the radius. ``"freq"``: most frequent. ``"dist"``: least
        total distance. Ties go to the lowest ``id``, which gives R's choice for rows in that order;
        without that column, to the first sequence in the alphabet's order.
    k, coverage
        Stop at k representatives or, without k, when this share of the weight is covered.
    radius
        A share of the largest distance in the whole frame, so that groups can be compared.
    sample
        Estimate everything from this many people of each group, weighted up to its total.

    Examples
    --------
    >>> careers = ps.datasets.careers(200, periods=36).seq.om()
    >>> careers.seq.representatives(by="cohort", k=2)["rank"].to_list()
    [1, 2, 1, 2]
    """
    check_choice("criterion", criterion, ("density", "freq", "dist"))
    k = None if k is None else whole_number("k", k)
    coverage = real_number("coverage", coverage, maximum=1, positive=True)
    radius = real_number("radius", radius, maximum=1)
    by = optional_columns(frame, by)
    cases = load_shown(frame, distance, by)
    groups = [group.sample(sample, seed) for group in cases.split(by)]
    view, _, _ = cases.view.subset(np.concatenate([group.origin for group in groups])).distinct()
    view.require_passes(2.5, "Choosing representatives")
    radius *= largest_distance(view)
    ids = _lowest_ids(cases)
    parts = []
    for group in groups:
        weight = group.weight * group.scale
        sums = total_sums(group.view, weight)
        if criterion == "dist":
            scores = sort_key(sums)
        else:
            reach = just_below(radius) if criterion == "density" else 0.0
            density = partial(weight_within, reach, weight)
            scores = -sort_key(map_rows(density, group.view, description="Density"))
        candidates = np.lexsort([ids[group.origin], scores])
        chosen, assigned, nearest = _choose(group.view, weight, candidates, radius, k, coverage)
        parts.append(_describe(group, sums, radius, chosen, assigned, nearest))
    return summary_frame(cases, by, pl.concat(parts))


def _lowest_ids(cases: Cases) -> Integers:
    """Return the rank of each unit's lowest ``id``; all equal if there is no such column."""
    lowest = np.full(len(cases), cases.table.height)
    if person := id_column(cases.table):
        ranks = groups_of(cases.table.get_column(person)).codes[cases.rows]
        counting = (ranks >= 0) & (cases.row_weights.values > 0)
        np.minimum.at(lowest, cases.unit[counting], ranks[counting])
    return lowest


def _choose(
    view: View, weight: Floats, candidates: Integers, radius: float, k: int | None, coverage: float
) -> tuple[list[int], Integers, Floats]:
    """Return the representatives, and each unit's nearest one and distance to it."""
    chosen: list[int] = []
    assigned = np.zeros(len(view), dtype=np.int64)
    nearest = np.full(len(view), np.inf)
    while len(candidates):
        row = view.block(candidates[:1])[0]
        assigned[row < nearest * just_below(1)] = len(chosen)
        nearest = np.minimum(nearest, row)
        chosen.append(int(candidates[0]))
        candidates = candidates[exceeds(row[candidates], radius)]
        covered = (weight * (nearest <= just_below(radius))).sum() / weight.sum()
        if len(chosen) == k or (k is None and covered >= coverage - SUM_TIE):
            break
    return chosen, assigned, nearest


def _describe(
    group: Cases,
    sums: Floats,
    radius: float,
    chosen: list[int],
    assigned: Integers,
    nearest: Floats,
) -> pl.DataFrame:
    weight = group.weight * group.scale
    total = weight.sum()
    # The distance to the virtual centre is the mean distance to the others, less half the
    # mean over all pairs (Batagelj 1988).
    to_center = sums / total - (weight * sums).sum() / (2 * total**2)
    # An identical sequence is covered even where the radius is 0.
    is_covered = nearest <= just_below(radius)
    own, covered, spread, central = (
        np.bincount(assigned, weight * values, len(chosen))
        for values in (1, is_covered, nearest, to_center)
    )
    return pl.DataFrame(
        {
            "unit": group.origin[chosen],
            "rank": np.arange(1, len(chosen) + 1),
            "n": np.bincount(assigned, group.people, len(chosen)),
            "weight": own,
            "share": own / total,
            "n_covered": np.bincount(assigned, group.people * is_covered, len(chosen)),
            "weight_covered": covered,
            "coverage": covered / total,
            "total_distance": spread,
            "mean_distance": spread / own,
            "center_distance": central,
            "gain": 1 - spread / np.where(central > 0, central, np.nan),
            "quality": 1 - spread.sum() / (central.sum() or np.nan),
            "radius": radius,
            "sampled": group.sampled,
        }
    )


def load_shown(
    frame: AnyFrame, distance: str | None, by: Sequence[str], groups: Sequence[str] = ()
) -> Cases:
    """Like `load_cases`, with the columns that show a case, and any ``id``."""
    columns = [*time_axes(frame), *filter(None, [id_column(frame)])]
    return load_cases(frame, distance, groups=groups, by=by, columns=columns)


def summary_frame(cases: Cases, by: Sequence[str], results: pl.DataFrame) -> pl.DataFrame:
    """Replace the first column of results, ``unit``, by the groups and sequences of those units."""
    units = results["unit"].to_numpy()
    results = results.drop("unit").fill_nan(None)
    shown = [name for name in [*time_axes(cases.table), *cases.views] if name not in by]
    if taken := [name for name in [*by, *shown] if name in results]:
        raise SeqError(f"The result has its own column {listing(taken)}. Rename the frame's.")
    eligible = np.isin(cases.unit, units) & (cases.row_weights.values > 0)
    rows = read_columns(cases.table, [*by, *shown])[cases.rows[eligible]]
    # People with one handle can differ in another domain or their start; row order must not choose.
    order = rows.to_struct().arg_sort().to_numpy()
    present, first = np.unique(cases.unit[eligible][order], return_index=True)
    rows = rows[order[first[np.searchsorted(present, units)]]]
    columns = rows.get_columns()
    number, *statistics = results.get_columns()
    return pl.DataFrame([*columns[: len(by)], number, *columns[len(by) :], *statistics])
