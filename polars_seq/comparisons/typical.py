"""The states that are typical of a group in each period: the implicative statistic."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import ndtr, rel_entr

from polars_seq.core.errors import SeqError, listing, real_number, whole_number
from polars_seq.core.frames import column_names
from polars_seq.core.typing import AnyFrame, Columns, Floats, Integers
from polars_seq.describe.distributions import shares_of, state_counts
from polars_seq.describe.timelines import Missing, Timelines, load_timelines, tidy
from polars_seq.sequences.columns import with_time_title
from polars_seq.sequences.encoding import encode
from polars_seq.sequences.weights import Weights
from polars_seq.stats.cases import Cases
from polars_seq.stats.design_effects import effective_counts
from polars_seq.stats.f_ratios import quotient
from polars_seq.stats.permutations import PermutationTest, permutation_test

_PERMUTATIONS = 999
# Past these, permutations are slow, and are made only on request.
_MOST_PEOPLE = 20_000
_MOST_TESTS = 100_000
_MAX_PERMUTED = 5_000_000


def typical_states(
    frame: AnyFrame,
    by: Columns,
    *,
    sequence: str | None = None,
    missing: Missing = "skip",
    permutations: int | None = None,
    alpha: float = 0.05,
    seed: int = 0,
) -> pl.DataFrame:
    """Find the states that a group is in more often than the other groups, period by period.

    Returns the `by` columns, ``period`` and ``state``; the group's ``n``, ``weight`` and ``share``
    in that state; everyone's ``overall_share``; ``implication``, the implicative statistic, which
    is negative for a typical state; ``p_value``, which allows for testing every group, period and
    state; ``typical``, whether that is at most `alpha`; and the ``permutations`` that were made.

    Parameters
    ----------
    by
        One or several columns of groups. Clusters of these same sequences always have typical
        states: those describe them, and are no evidence of types.
    sequence, missing
        As in `state_distribution`.
    permutations
        By default 999, up to 20,000 people and 100,000 tests. Past that, with fractional frequency
        weights, or with 0, the p-values are Bonferroni's, which are more cautious.

    Examples
    --------
    >>> lives = pl.DataFrame({"g": list("uv") * 20, "t1": list("ab") * 20, "t2": "a"})
    >>> found = lives.seq.from_wide(["t1", "t2"]).seq.typical_states("g")
    >>> found.filter("typical").select("g", "state", "share").rows()
    [('u', 'a', 1.0), ('v', 'b', 1.0)]
    """
    alpha = real_number("alpha", alpha, maximum=1.0, positive=True)
    whole_number("seed", seed, minimum=0)
    columns = column_names(frame, by)
    cases, timelines = load_timelines(frame, sequence, columns, missing)
    if len(cases) < 2:
        raise SeqError(
            f"The rows with data in {timelines.name!r} do not differ in {listing(columns)}, so "
            "there is nothing to compare. Keep rows of at least two groups."
        )
    counts = state_counts(cases, timelines)
    permutations = _number_of_permutations(permutations, cases, counts.size, alpha)
    scores = _scores(cases, timelines)
    if permutations:
        largest = _largest_scores(cases, timelines, permutations, seed)
        p_value = np.array([PermutationTest(own, largest[:, None, None]).p_value for own in scores])
    else:
        p_value = np.minimum(ndtr(-scores) * np.count_nonzero(~np.isnan(scores)), 1)
    people = replace(cases, row_weights=Weights(cases.row_weights.people, "frequency"))
    overall = shares_of(counts.sum(axis=0, keepdims=True))
    table = tidy(
        cases,
        [timelines.period_axis(), timelines.state_axis()],
        n=state_counts(people, timelines),
        weight=counts,
        share=shares_of(counts),
        overall_share=np.broadcast_to(overall, counts.shape),
        implication=_implication(counts, overall),
        p_value=p_value,
        typical=(p_value <= alpha) & (scores > 0),
        permutations=np.full(counts.shape, permutations),
    )
    return with_time_title(table, frame, timelines.name)


def _number_of_permutations(asked: int | None, cases: Cases, n_tests: int, alpha: float) -> int:
    if asked is None:
        is_small = cases.n <= _MOST_PEOPLE and n_tests <= _MOST_TESTS
        is_whole = not (cases.row_weights.people % 1).any()
        return _PERMUTATIONS if is_small and is_whole and alpha * (_PERMUTATIONS + 1) >= 1 else 0
    asked = whole_number("permutations", asked, minimum=0)
    if asked and alpha * (asked + 1) < 1:
        raise SeqError(f"{asked} permutations cannot reach alpha={alpha:g}. Use more.")
    if asked and cases.n > _MAX_PERMUTED:
        raise SeqError(
            f"{cases.n:,.0f} people are past the limit of {_MAX_PERMUTED:,} for permutations. "
            "Pass permutations=0."
        )
    return asked


def _implication(counts: Floats, overall: Floats) -> Floats:
    """Return (O + 0.5 - E) / √(E p (1 - G / W)), for groups by periods by states (Studer 2015).

    Of everyone's weight W, the share p is in the state. Of the group's weight G, O is not, where
    E = G (1 - p) would be expected.
    """
    size = counts.sum(axis=2, keepdims=True)
    expected = size * (1 - overall)
    variance = expected * overall * (1 - quotient(size, size.sum(axis=0)))
    return quotient(size - counts + 0.5 - expected, np.sqrt(variance))


def _scores(cases: Cases, timelines: Timelines) -> Floats:
    """Return the signed root of G² in each table of a group and the rest, in a state or not.

    The implicative statistic itself is far from normal for a rare state, whose chance values would
    hide all the others. This one has half a person taken off the excess, as Yates does.
    """
    weights = cases.row_weights
    counts = state_counts(cases, timelines)
    squares = counts
    if weights.kind == "sampling":
        squared = replace(cases, row_weights=Weights(weights.values**2, weights.kind))
        squares = state_counts(squared, timelines)
    overall = shares_of(counts.sum(axis=0, keepdims=True))
    own, own_size = effective_counts(counts, squares, overall)
    others, others_size = effective_counts(
        counts.sum(axis=0) - counts, squares.sum(axis=0) - squares, overall
    )
    share = (own + others) / (own_size + others_size)
    excess = own - own_size * share
    excess = np.sign(excess) * np.maximum(np.abs(excess) - 0.5, 0)
    half_g2 = np.zeros(counts.shape)
    for size, more in ((own_size, excess), (others_size, -excess)):
        half_g2 += rel_entr(size * share + more, size * share)
        half_g2 += rel_entr(size * (1 - share) - more, size * (1 - share))
    scores = np.sign(excess) * np.sqrt(2 * np.maximum(half_g2, 0))
    return np.where((overall > 0) & (overall < 1), scores, np.nan)


def _largest_scores(cases: Cases, timelines: Timelines, permutations: int, seed: int) -> Floats:
    """Return the largest score of all under each permutation: Westfall and Young's max-T.

    People keep their group and their weight, and the whole sequences are permuted among them.
    """
    weights = cases.row_weights
    weights.require_whole("A permutation test")
    sequence = encode(cases.table, timelines.name, "state").rows[cases.rows]
    start = timelines.first_periods[cases.rows]
    order = np.lexsort((cases.unit, weights.per_person, start, sequence))
    people = np.repeat(order, weights.people[order].astype(np.int64))
    rows = cases.rows[people]
    unit = cases.unit[people]
    each = Weights(weights.per_person[people], weights.kind)

    def largest(draws: Integers) -> Floats:
        permuted = (replace(cases, rows=rows[o], unit=unit, row_weights=each) for (o,) in draws)
        return np.array([np.nan_to_num(_scores(one, timelines)).max() for one in permuted])

    return permutation_test(largest, len(people), permutations=permutations, seed=seed).null
