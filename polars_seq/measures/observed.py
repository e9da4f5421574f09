"""OM and Hamming over the periods in which both people were observed.

The other periods are cut from both sequences, and the distance is scaled up to the whole length.
Without that scaling, those who are seen least would be near everybody, and become the medoids.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from polars_seq.core.errors import SeqError
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Integers
from polars_seq.measures.costs.arguments import resolve_costs
from polars_seq.measures.kernels.fixed_point import FLOATING, narrowest
from polars_seq.measures.kernels.vectors import (
    aligned_vectors,
    greatest,
    lanes_of,
    least,
    load,
    spread,
    store,
    vectors_allowed,
)
from polars_seq.measures.recipes.recipe import Measured, Recipe, rows_needed
from polars_seq.sequences.encoding import Sequences

_PAIRS_AT_ONCE = 10_000_000


def over_observed_periods(
    measure: str, sequences: Sequences, parameters: Mapping[str, Any]
) -> Measured:
    """Resolve the arguments of ``missing="observed"``. The last state is the missing one."""
    if measure not in ("om", "ham"):
        raise SeqError(
            f"missing='observed' is for om() and 'ham', not {measure!r}. Call impute() first."
        )
    if parameters.get("norm") not in (None, "none"):
        raise SeqError("missing='observed' scales each pair to the whole length. Leave out norm=.")
    costs = parameters.get("costs", "trate" if measure == "om" else 1.0)
    if measure == "ham" and isinstance(costs, str) and costs.lower() == "constant":
        costs = 1.0
    resolved = resolve_costs(sequences, costs, parameters.get("indel", 1.0), skip_missing=True)
    arrays = {"substitution_0": np.pad(resolved.substitution, (0, 1))}
    if measure == "om":
        arrays["indel_0"] = np.pad(resolved.indel, (0, 1))
    recipe = Recipe.of("observed", sequences, arrays, n_periods=sequences.codes.shape[1])
    return Measured(recipe, resolved.estimated)


def require_common_periods(recipe: Recipe) -> None:
    """Refuse at once, rather than in some later block, if a pair has no period in common."""
    seen = _with_missing_ends(recipe) != len(recipe.arrays["substitution_0"]) - 1
    if seen.all(axis=0).any():
        return
    patterns = np.unique(seen, axis=0).astype(np.float32)
    # Of two patterns that do not meet, one covers at most half of the periods.
    short = patterns[2 * patterns.sum(axis=1) <= patterns.shape[1]]
    for some in np.array_split(short, len(short) * len(patterns) // _PAIRS_AT_ONCE + 1):
        if not (some @ patterns.T).all():
            raise _nothing_in_common()


def _nothing_in_common() -> SeqError:
    return SeqError(
        "With missing='observed', some pairs of people have no observed period in common, and so "
        "no distance. Leave out those who are seen only briefly, or call impute() instead."
    )


def _with_missing_ends(recipe: Recipe) -> Array:
    codes = recipe.arrays["codes"]
    inside = np.arange(codes.shape[1]) < recipe.arrays["lengths"][:, None]
    return np.where(inside, codes, len(recipe.arrays["substitution_0"]) - 1).astype(np.uint16)


class ObservedEngine:
    """Has a target in each lane, and gives no score to a period that either person lacks.

    As in `om_sweeps`, matching a with b scores indel(a) + indel(b) - substitution(a, b), and the
    distance is the total of the indels less the best score. For Hamming, the table holds the costs.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._codes = _with_missing_ends(recipe)
        width = max(self._codes.shape[1], 1)
        table = recipe.arrays["substitution_0"]
        indel = recipe.arrays.get("indel_0", np.zeros(len(table)))
        # Cut sequences are equally long, so indels come in pairs. If a pair costs more than
        # replacing every period, OM is Hamming's distance.
        self._aligns = "indel_0" in recipe.arrays and 2 * indel[:-1].min() < table.max() * width
        if self._aligns:
            table = np.minimum(table, 2 * indel.max())
        else:
            indel = np.zeros_like(indel)
        largest = max(2 * indel.max(), table.max())
        fixed = narrowest(np.append(table, indel), largest * width)
        if fixed is FLOATING:
            raise SeqError("missing='observed' needs costs of more similar sizes. Round them.")
        indel = fixed.units(indel)
        table = fixed.units(table)
        if self._aligns:
            table = np.maximum(indel[:, None] + indel - table, 0)
            table[-1] = table[:, -1] = 0
        self._costs = table.astype(fixed.dtype), indel.astype(fixed.dtype)
        self._scale = recipe.settings["n_periods"] / fixed.scale
        cells = width**2 if self._aligns else width
        self.seconds_per_pair = 1e-8 + 1e-9 * cells / lanes_of(fixed.dtype)

    def fill(self, rows: Integers, columns: Integers, out: Array, upper: bool = False) -> None:
        table, _ = self._costs
        width = self._codes.shape[1]
        n_profiles = len(table) if (len(table) + 3) * width + 2 <= vectors_allowed() else 1
        work = aligned_vectors((n_profiles + 3) * width + 2, table.dtype)
        block = rows, columns, rows_needed(rows, columns, upper)
        scores = *self._costs, n_profiles
        if not _fill(self._codes, scores, self._aligns, block, self._scale, work, out):
            raise _nothing_in_common()


@kernel
def _fill(
    codes: Array,
    costs: tuple[Array, Array, int],
    aligns: bool,
    block: tuple[Integers, Integers, Integers],
    scale: float,
    work: Array,
    out: Array,
) -> bool:
    """Fill a block, and tell whether every pair had a period in common.

    With room for only one profile, that of the query's state is made where it is needed.
    """
    table, indel, n_profiles = costs
    rows, columns, needed = block
    missing = len(table) - 1
    width = codes.shape[1]
    lanes = len(work) // ((n_profiles + 3) * width + 2)
    # In vectors, after each state's profile: the targets' indels; a ceiling, which is 0 where they
    # are missing; a row of the recurrence; and the results.
    indels = n_profiles * width
    ceilings = indels + width
    scores = ceilings + width
    results = scores + width
    highest = max(table.max(), 2 * indel.max(), 1)
    seen = np.empty(width, dtype=np.int64)
    for first in range(0, len(columns), lanes):
        n_lanes = min(lanes, len(columns) - first)
        held = np.int64(0)
        for lane in range(lanes):
            target = codes[columns[first + min(lane, n_lanes - 1)]]
            for period in range(width):
                for state in range(n_profiles):
                    work[(state * width + period) * lanes + lane] = table[state, target[period]]
                work[(indels + period) * lanes + lane] = indel[target[period]]
                work[(ceilings + period) * lanes + lane] = highest * (target[period] != missing)
        for query in range(needed[first + n_lanes - 1]):
            own = codes[rows[query]]
            n_seen = 0
            for period in range(width):
                seen[n_seen] = period
                n_seen += own[period] != missing
                store(work, scores + period, spread(work, 0))
            total = common = best = spread(work, 0)
            for period in seen[:n_seen]:
                profile = np.int64(own[period]) * width
                if n_profiles == 1:
                    profile = 0
                    if own[period] != held or not aligns:
                        held = np.int64(own[period])
                        for lane in range(lanes):
                            target = codes[columns[first + min(lane, n_lanes - 1)]]
                            for place in range(width) if aligns else range(period, period + 1):
                                work[place * lanes + lane] = table[held, target[place]]
                ceiling = load(work, ceilings + period)
                common += least(ceiling, spread(work, 1))
                if not aligns:
                    total += load(work, profile + period)
                    continue
                both = spread(work, indel[own[period]]) + load(work, indels + period)
                total += least(both, ceiling)
                diagonal = best = spread(work, 0)
                for place in range(n_seen):
                    above = load(work, scores + place)
                    matched = diagonal + least(load(work, profile + seen[place]), ceiling)
                    best = greatest(best, greatest(above, matched))
                    store(work, scores + place, best)
                    diagonal = above
            store(work, results, total - best)
            store(work, results + 1, common)
            for lane in range(n_lanes):
                n_common = work[(results + 1) * lanes + lane]
                if n_common == 0:
                    return False
                out[query, first + lane] = work[results * lanes + lane] * scale / n_common
    return True
