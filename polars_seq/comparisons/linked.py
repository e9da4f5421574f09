"""Linked lives: whether the members of a couple or a family are more alike than strangers are."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from polars_seq.comparisons.polyads import Polyads, load_polyads
from polars_seq.core.arguments import random_generator
from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.errors import SeqError, real_number, whole_number
from polars_seq.core.ties import DISTANCE_TIE, SUM_TIE
from polars_seq.core.typing import AnyFrame, Columns, Floats, Frame, Integers
from polars_seq.describe.timelines import with_groups
from polars_seq.discrepancies.permuting import BATCH, tested_people
from polars_seq.domains.alignment import Align
from polars_seq.sequences.encoding import Missing
from polars_seq.stats.cases import Cases
from polars_seq.stats.design_effects import are_unequal
from polars_seq.stats.f_ratios import quotient
from polars_seq.stats.permutations import MAX_PEOPLE, permutation_test

_MOST_PAIRINGS = 25_000_000
_PAIRINGS_AT_ONCE = 1_000_000
_DRAWS = 20_000
_MAX_DRAWS = 10_000_000
_DRAW_STREAM = 19
_TEST_SCHEMA = pl.Schema(
    {
        "first": pl.String,
        "second": pl.String,
        "mean_distance": pl.Float64,
        "expected": pl.Float64,
        "p_value": pl.Float64,
        "n": pl.Float64,
        "weight": pl.Float64,
        "n_tested": pl.Int64,
    }
)


def linked_lives(
    frame: Frame,
    roles: Columns,
    *,
    measure: str = "ham",
    by: Columns | None = None,
    missing: Missing = "error",
    align: Align = "periods",
    draws: int | None = None,
    threshold: float = 0.95,
    seed: int = 0,
    name: str = "linked",
    overwrite: bool = False,
    **parameters: Any,
) -> Frame:
    """Add how much more alike a row's members are than members of different rows (Liao 2021).

    A row is a *polyad*, such as a parent and a child, with a sequence column for each role. Adds
    ``linked_distance``, the mean distance between its members; ``linked_u``, the mean of that in
    random polyads, less its own; ``linked_v``, the share of random polyads that are more distant;
    and ``linked``, whether that share is above `threshold`. A row that lacks a member gets nulls.

    Parameters
    ----------
    roles
        Two or more sequence columns. States are matched by name.
    measure, missing, **parameters
        As in `distance`. Costs from a method are estimated on all the roles together.
    by
        Form the random polyads within these groups, such as cohorts.
    align
        ``"position"`` lets a measure that compares periods take roles that start in different
        ones, as parents and children do in calendar time.
    draws
        The number of random polyads, whose members are drawn by the rows' weights. By default two
        roles are paired in every way, up to 25 million pairs of distinct sequences; else 20,000.

    Examples
    --------
    >>> families = pl.DataFrame({"p1": list("aabb"), "c1": list("aaba")})
    >>> families = families.seq.from_wide(["p1"], name="parent").seq.from_wide(["c1"], name="child")
    >>> linked = families.seq.linked_lives(["parent", "child"], align="position")
    >>> linked.select("linked_distance", "linked_u", "linked_v").row(0)
    (0.0, 0.5, 0.5)
    """
    check_free(frame, [name], overwrite=True)  # Only that it is a name.
    names = [f"{name}_distance", f"{name}_u", f"{name}_v", name]
    check_free(frame, names, overwrite=overwrite)
    threshold = real_number("threshold", threshold, maximum=1.0)
    if draws is not None and whole_number("draws", draws) > _MAX_DRAWS:
        raise SeqError(f"draws={draws} is past the limit of {_MAX_DRAWS:,}. Use fewer.")
    polyads = load_polyads(frame, roles, measure, by, missing, align, parameters)
    cases = polyads.cases
    own = polyads.distances(polyads.members)
    expected, farther = np.full((2, len(cases)), np.nan)
    for stratum in cases.split(polyads.by):
        units = stratum.origin
        random = _random_polyads(polyads, polyads.members[units], stratum.weight, draws, seed)
        expected[units], farther[units] = _compared(own[units], random)
    is_linked = pl.Series(farther, nan_to_null=True) > threshold + SUM_TIE
    added = map(cases.per_unit, names, [own, expected - own, farther, is_linked])
    return add_columns(frame, added, inputs=polyads.inputs, overwrite=overwrite)


def linked_lives_test(
    frame: AnyFrame,
    roles: Columns,
    *,
    measure: str = "ham",
    by: Columns | None = None,
    missing: Missing = "error",
    align: Align = "periods",
    permutations: int = 999,
    seed: int = 0,
    **parameters: Any,
) -> pl.DataFrame:
    """Test whether, on the whole, the members of a row are more alike than random ones.

    Returns a row for each group of `by` and each two roles, ``first`` and ``second``: their
    ``mean_distance``; the ``expected`` one, of random pairings; the one-sided ``p_value``, from
    permuting one role among the rows; and the rows' ``n``, ``weight`` and ``n_tested``,
    which is at most 5,000. The parameters are those of `linked_lives`.

    Examples
    --------
    >>> careers = ps.datasets.careers(100, periods=24).with_columns(twin="work")
    >>> found = careers.seq.linked_lives_test(["work", "twin"], permutations=99)
    >>> found.select("first", "second", "mean_distance", "p_value").rows()
    [('work', 'twin', 0.0, 0.01)]
    """
    permutations = whole_number("permutations", permutations, minimum=0)
    polyads = load_polyads(frame, roles, measure, by, missing, align, parameters)
    rows = []
    examples = []
    for stratum in polyads.cases.split(polyads.by):
        weight = stratum.weight
        n_tested = min(int(stratum.n), MAX_PEOPLE) if permutations else None
        for pair in itertools.combinations(range(len(polyads.roles)), 2):
            members = polyads.members[stratum.origin][:, list(pair)]
            mean = np.average(polyads.distances(members), weights=weight)
            random = _random_polyads(polyads, members, weight, None, seed)
            expected = sum(float(shares @ distances) for distances, shares in random)
            p_value = _p_value(polyads, members, stratum, permutations, seed)
            names = (polyads.roles[role] for role in pair)
            rows.append((*names, mean, expected, p_value, stratum.n, weight.sum(), n_tested))
            examples.append(stratum.origin[0])
    table = pl.DataFrame(rows, _TEST_SCHEMA, orient="row").fill_nan(None)
    return with_groups(polyads.strata, np.array(examples), table.get_columns())


def _random_polyads(
    polyads: Polyads, members: Integers, weight: Floats, draws: int | None, seed: int
) -> Iterator[tuple[Floats, Floats]]:
    """Yield the distances of polyads whose roles are independent, and their shares of them all."""
    share = weight / weight.sum()
    margins = []
    for role in members.T:
        sequences, place = np.unique(role, return_inverse=True)
        margins.append((sequences, np.bincount(place, share)))
    (firsts, first_shares), (seconds, second_shares), *others = margins
    if draws is None and not others and len(firsts) * len(seconds) <= _MOST_PAIRINGS:
        height = max(1, _PAIRINGS_AT_ONCE // len(seconds))
        for top in range(0, len(firsts), height):
            rows = slice(top, top + height)
            distances = polyads.matrix.block(firsts[rows], seconds).astype(np.float64)
            yield (
                distances.ravel(),
                np.asarray(first_shares[rows, None] * second_shares, float).ravel(),
            )
        return
    draws = draws or _DRAWS
    generator = random_generator(seed, _DRAW_STREAM)
    drawn = [generator.choice(sequences, draws, p=shares) for sequences, shares in margins]
    yield polyads.distances(np.column_stack(drawn)), np.full(draws, 1 / draws)


def _compared(own: Floats, random: Iterator[tuple[Floats, Floats]]) -> tuple[float, Floats]:
    """Return the random polyads' mean distance, and the share of them beyond each of `own`."""
    cutoffs, place = np.unique(own * (1 + DISTANCE_TIE), return_inverse=True)
    by_cutoffs_passed = np.zeros(len(cutoffs) + 1)
    mean = 0.0
    for distances, shares in random:
        mean += float(shares @ distances)
        passed = np.searchsorted(cutoffs, distances)
        by_cutoffs_passed += np.bincount(passed, shares, len(cutoffs) + 1)
    return mean, np.minimum(by_cutoffs_passed[::-1].cumsum()[::-1][place + 1], 1)


def _p_value(
    polyads: Polyads, members: Integers, cases: Cases, permutations: int, seed: int
) -> float:
    """Permute one role, and sum the closeness that each member's remoteness leaves over.

    That is the distance, doubly centred. Its sum is the mean distance up to a constant, and is
    divided by the root of its design effect, as in `stats/design_effects.py`. Unequal weights
    may depend on either role, so they stay with each in turn, and the larger p-value counts.
    """
    if not permutations:
        return np.nan
    unit, weight = tested_people(cases, seed)
    firsts, first = np.unique(members[unit, 0], return_inverse=True)
    seconds, second = np.unique(members[unit, 1], return_inverse=True)
    distances = polyads.matrix.block(firsts, seconds)
    first_shares, second_shares = (np.bincount(r, weight / weight.sum()) for r in (first, second))
    of_first = np.einsum("ij,j->i", distances, second_shares)
    of_second = np.einsum("i,ij->j", first_shares, distances) - first_shares @ of_first
    noise = DISTANCE_TIE * float(distances.max())

    def closeness(second_moves: bool, draws: Integers) -> Floats:
        left = first if second_moves else first[draws[:, 0]]
        right = second[draws[:, 0]] if second_moves else second
        residuals = of_first[left] + of_second[right] - distances[left, right]
        residuals[np.abs(residuals) <= noise] = 0
        effect = quotient(residuals**2 @ weight**2, residuals**2 @ weight)
        return np.asarray(np.nan_to_num(residuals @ weight / np.sqrt(effect)))

    test = partial(permutation_test, permutations=permutations, seed=seed, batch=BATCH)
    schemes = (True, False) if are_unequal(weight) else (True,)
    return max(float(test(partial(closeness, moves), len(unit)).p_value) for moves in schemes)
