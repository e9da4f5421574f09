"""The choice of a typology that the reports make: k against the null, then the better method."""

from dataclasses import dataclass, replace

import polars as pl

from polars_seq.clustering.around_medoids.tie_order import Ties, follows_labels, in_tie_order
from polars_seq.clustering.judging.choosing import Choice, choice_by, choose_k, choose_method
from polars_seq.clustering.judging.evidence import Evidence
from polars_seq.clustering.judging.quality import score_partitions
from polars_seq.clustering.wording import method_in_words
from polars_seq.core.errors import counted
from polars_seq.core.typing import AnyFrame
from polars_seq.distances.remeasuring import CannotMeasureAgain
from polars_seq.matrices.handles import Entry
from polars_seq.measures.recipes.procedure import Procedure
from polars_seq.stats.cases import Cases, load_cases
from polars_seq.validation.nulls.repeating import NullTest, periods_of
from polars_seq.validation.nulls.samples import varied_sample

_MOST_SCORED = 3000
_MOST_PEOPLE_SCORED = 1_000_000
_MOST_TESTED = 1000
_FEWEST_TESTED = 300
_QUICK_MEASURES = {"om", "lcs", "ham", "dhd", "lcp", "rlcp", "euclid", "chi2"}
# Distinct sequences times periods, up to which 99 and 39 replicates take under a second.
_CELLS_FOR_99 = 20_000
_CELLS_FOR_39 = 80_000
_MOST_CELLS_SIMULATED = 1_000_000
_PEOPLE_AS_DEAR_AS_A_SEQUENCE = 8


@dataclass(frozen=True, eq=False)
class DefaultChoice:
    """A choice, the two tables behind it, and its explanation in the parts that go with each."""

    choice: Choice
    criteria: pl.DataFrame
    """The table of `compare_partitions`, for ``plot.quality``."""
    null: pl.DataFrame | None
    """The table of `null_test`, for ``plot.null_test``; None if no test was possible."""
    verdict: str
    """Whether there is evidence of types, or why that was not tested."""
    about_k: str
    about_method: str
    """It goes with the chart of `criteria`."""
    tested: str
    """Exactly what the null test did; empty without one."""
    ties: Ties
    """With these, `pam` and `ward` give the very partitions that `criteria` scored, unsampled."""


def default_choice(
    frame: AnyFrame,
    distance: str | None = None,
    *,
    k: int | None = None,
    method: str | None = None,
    most: int = 15,
    seed: int = 0,
) -> DefaultChoice | None:
    """Choose among 2 to `most` clusters, and between PAM and Ward, in a time that is bounded.

    Ward's partitions are tested against the Markov null, since one tree serves every k. Where
    types overlap, Ward misplaces people and its silhouette peaks a little off, so k then moves to
    PAM's sharpest partition nearby. The criteria choose the method at that k. A given `k` or
    `method` is kept. Returns None if fewer than three distinct sequences leave nothing to choose.
    """
    cases = load_cases(frame, distance).counted()
    if len(cases) < 3:
        return None
    ((name, entry),) = cases.entries.items()
    scored = cases
    if len(cases) > _MOST_SCORED:
        scored = varied_sample(_whole_people(cases), _MOST_SCORED, _MOST_PEOPLE_SCORED, seed)
    ks = {*_numbers_to_try(scored, most), *([] if k is None else [k])}
    methods = list(dict.fromkeys([method or "pam", "pam", "ward"]))
    possible = sorted(each for each in ks if 2 <= each <= len(scored))
    criteria = score_partitions(in_tie_order(scored, "labels"), [name], methods, possible, seed)
    allowed = criteria if method is None else criteria.filter(method=method)
    try:
        table, stopped = default_null_table(cases, most, seed)
    except CannotMeasureAgain as error:
        null = None
        own = choose_k(allowed)
        verdict = f"Whether there are types was not tested. {error}"
        about_k = f"The quality criteria favour {own.k} clusters."
        tested = ""
    else:
        null = table
        evidence = Evidence.of(table, criteria.filter(method=methods[0]))
        own = choice_by(evidence)
        about_k = evidence.reason()
        verdict = evidence.verdict()
        tested = evidence.tested() + " It stopped early, as the answer was clear." * stopped
    if k is not None and k != own.k:
        about_k = f"You asked for {counted(k, 'cluster')}; the data alone would give {own.k}."
    k = own.k if k is None else k
    better, about_method = choose_method(criteria, k) if k in possible else ("pam", "")
    if method is not None:
        about_method = f"You asked for {method_in_words(method)}. {about_method}".strip()
    explanation = " ".join(filter(None, [verdict, about_k, about_method, tested]))
    choice = replace(own, k=k, method=method or better, explanation=explanation)
    ties: Ties = "alphabet" if scored.sampled or follows_labels(entry) else "labels"
    return DefaultChoice(choice, criteria, null, verdict, about_k, about_method, tested, ties)


def _numbers_to_try(cases: Cases, most: int) -> range:
    """A cluster for each distinct sequence is a typology only if they are commonly shared."""
    is_shared = cases.n >= 2 * len(cases)
    return range(2, max(2, min(most, len(cases) if is_shared else len(cases) - 1)) + 1)


def _whole_people(cases: Cases) -> Cases:
    """Read fractional counts, of which no people can be drawn, as the rows' sampling weights."""
    weights = cases.row_weights
    if (weights.people % 1).any():
        return replace(cases, row_weights=replace(weights, kind="sampling"))
    return cases


def default_null_table(cases: Cases, most: int, seed: int) -> tuple[pl.DataFrame, bool]:
    """Return the table of the test, and whether it stopped early."""
    (entry,) = cases.entries.values()
    n_periods = periods_of(entry)
    size = default_sample(entry, len(cases))
    most_people = max(size, _MOST_CELLS_SIMULATED // n_periods)
    test = NullTest(_whole_people(cases), size, seed, by_labels=True, most_people=most_people)
    n = len(test.people)
    if n < 2:
        raise CannotMeasureAgain(f"A sample of {test.people.n:,.0f} people all had one sequence.")
    cells = max(n, test.people.n / _PEOPLE_AS_DEAR_AS_A_SEQUENCE) * n_periods
    n_replicates = 99 if _is_quick(entry) and cells <= _CELLS_FOR_99 else 39
    ks = _numbers_to_try(test.people, most)
    table = test.table(ks, ["ward"], ["markov"], n_replicates, stop_early=True)
    return table, table["replicates"][0] < n_replicates


def default_sample(entry: Entry, n_distinct: int) -> int:
    """Return how many sequences a report can afford to simulate, many times over."""
    # Larger data take longer in every other step too, and so can afford a larger sample.
    affordable = max(_CELLS_FOR_39 // periods_of(entry), n_distinct // 8) if _is_quick(entry) else 0
    return min(max(affordable, _FEWEST_TESTED), _MOST_TESTED)


def _is_quick(entry: Entry) -> bool:
    procedure = entry.procedure or Procedure(entry.measure)
    return all(each.measure in _QUICK_MEASURES for each in procedure.domains or [procedure])
