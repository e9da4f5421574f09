"""The frequent patterns that tell groups apart, with p-values that allow for the search."""

from dataclasses import replace

import numpy as np
import polars as pl

from polars_seq.core.columns.lineage import derived_from
from polars_seq.core.errors import SeqError, counted, warn, whole_number
from polars_seq.core.frames import one_column
from polars_seq.core.typing import AnyFrame, Array, Floats
from polars_seq.patterns.chi_squared import (
    bonferroni_p_values,
    expected_of,
    max_t_p_values,
    number_of_permutations,
    pearson,
    tables_of,
    tally,
    unadjusted_p_values,
)
from polars_seq.patterns.frequent import ranked
from polars_seq.patterns.loading import Moment, Source, Span, TimeLimits, load_histories
from polars_seq.patterns.search import Search, Steps, pattern_columns
from polars_seq.patterns.state_events import Missing, Scheme
from polars_seq.stats.cases import Cases

_MOST_GROUPS = 100
_P_VALUES = ("p_value", "p_unadjusted")


def discriminant_patterns(
    frame: AnyFrame,
    by: str,
    *,
    sequence: str | None = None,
    min_support: float = 0.05,
    events: Scheme = "transition",
    max_events: int | None = None,
    max_gap: Span = None,
    window: Span = None,
    min_start: Moment = None,
    max_start: Moment = None,
    max_end: Moment = None,
    closed: bool = False,
    missing: Missing = "skip",
    event: str | None = None,
    time: str | None = None,
    id: str | None = None,
    max_patterns: int = 50_000,
    permutations: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Rank the frequent patterns by how much their support differs between groups.

    Returns the columns of `frequent_patterns`, whose parameters these are; ``statistic``, Pearson's
    χ² of the weighted counts, with Yates's correction for two groups; ``p_value``, which allows for
    testing every pattern and for sampling weights; ``p_unadjusted``, for one pattern chosen in
    advance; the ``permutations`` that were made; and for each group g its support ``share_g`` and
    ``residual_g``, which is (observed − expected) / √expected of those with the pattern.

    Parameters
    ----------
    by
        A column of groups; a null is a group of its own. If they are clusters of these same
        sequences, the ranking describes them, and the p-values are null.
    min_support
        The least support among everyone.
    permutations
        By default 999, up to 50,000 people. Past that, in a very large search, with fractional
        frequency weights, or with 0, the p-values are Bonferroni's, which are more cautious.

    Examples
    --------
    >>> lives = pl.DataFrame({"g": list("uv") * 20, "text": ["a-b", "a-a"] * 20})
    >>> found = lives.seq.from_text("text").seq.discriminant_patterns("g")
    >>> found.select("label", "share_u", "share_v", "p_value").row(0)
    ('a>b', 1.0, 0.0, 0.001)
    """
    search = Search(min_support, max_events, closed, max_patterns)
    whole_number("seed", seed, minimum=0)
    by = one_column(frame, "by", by)
    source = Source(sequence, events, missing, event, time, id)
    limits = TimeLimits(max_gap, window, min_start, max_start, max_end)
    histories = load_histories(frame, source, limits, [by])[0]
    cases = histories.cases.counted()
    groups = _group_names(cases, by)
    is_circular = by in derived_from(frame, source.columns(frame))
    if is_circular:
        warn(
            f"{by!r} was made from these same sequences, so its groups must differ. The ranking "
            "describes them, and the p-values are null."
        )
        permutations = 0
    histories = replace(histories, cases=cases)
    by_history = tally(histories.of_row[cases.rows], cases, len(histories))
    people = histories.total(cases, cases.row_weights.people)

    def measure(steps: Steps, holders: Array) -> tuple[Floats, float, int]:
        return by_history[holders].sum(axis=0), people[holders].sum(), len(holders)

    found = search.run(histories, histories.total(cases, cases.row_weights.values), measure)
    sums = np.reshape([own for own, _, _ in found.values()], (-1, *by_history.shape[1:]))
    tables = tables_of(sums, by_history.sum(axis=0))
    counts = tables[0]
    count = counts[:, :, 0].sum(axis=0)
    statistic = pearson(counts)
    n_holders = sum(holders for _, _, holders in found.values())
    if permutations := number_of_permutations(permutations, cases, n_holders):
        p_value, permutations = max_t_p_values(
            tables, list(found), histories, search, permutations, seed
        )
    else:
        p_value = bonferroni_p_values(tables)
    shares = counts[:, :, 0] / cases.weight[:, None]
    expected = expected_of(counts)[:, :, 0]
    residuals = (counts[:, :, 0] - expected) / np.sqrt(expected)
    table = pattern_columns(list(found), histories.names).with_columns(
        support=np.minimum(count / cases.weight.sum(), 1),
        count=count,
        n=np.array([n for _, n, _ in found.values()], dtype=np.float64),
        statistic=statistic,
        p_value=p_value,
        p_unadjusted=unadjusted_p_values(tables),
        permutations=pl.lit(permutations, pl.Int64),
        **{f"share_{name}": own for name, own in zip(groups, shares, strict=True)},
        **{f"residual_{name}": own for name, own in zip(groups, residuals, strict=True)},
    )
    if is_circular:
        table = table.with_columns(pl.lit(None, pl.Float64).alias(name) for name in _P_VALUES)
    return ranked(table, statistic)


def _group_names(cases: Cases, by: str) -> list[str]:
    levels = cases.groups[by].levels
    if not 2 <= len(levels) <= _MOST_GROUPS:
        raise SeqError(
            f"The people with data form {counted(len(levels), 'group')} in {by!r}, and 2 to "
            f"{_MOST_GROUPS} can be compared. Choose another column, or bin amounts with qcut()."
        )
    no_value = "null"
    names = levels.cast(pl.String)
    while no_value in names:
        no_value += "_"
    return names.fill_null(no_value).to_list()
