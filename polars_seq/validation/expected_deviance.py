"""The share of cases that the criteria would flag in clusters without any deviant cases."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from scipy import special

from polars_seq.clustering.around_medoids.medoids import find_medoids
from polars_seq.core.errors import check_choice, whole_number
from polars_seq.core.frames import one_column
from polars_seq.core.groups import Groups, distinct_tuples
from polars_seq.core.ties import SUM_TIE, exceeds
from polars_seq.core.typing import AnyFrame, Array, Floats, Integers
from polars_seq.deviance.baselines import Baseline
from polars_seq.deviance.criteria import Criteria
from polars_seq.deviance.flags import FLAGS, Rule
from polars_seq.distances.remeasuring import Padded, measure_again, sequences_of
from polars_seq.matrices.view import View
from polars_seq.stats.cases import Cases, load_cases
from polars_seq.validation.nulls.models import Frequencies
from polars_seq.validation.nulls.repeating import require_room
from polars_seq.validation.replicates import run_replicates

# Tukey's outer fence, Q3 + 3 IQR, is at ln 4 + 3 ln 3 means of an exponential distribution, whose
# tail beyond it holds 1 / (4 × 27) of the cases. So many are no sign of deviance.
_FAR_OUT_BY_CHANCE = 1 / 108
LEVEL = 0.025
"""At which the shares that are deviant and far out are each tested: half of 5%."""
_FEWEST_BEFORE_STOPPING = 10
# Where this share of the people are with their nearest medoid, the simulated ones are put there.
_AROUND_MEDOIDS = 0.95


def expected_deviance(
    frame: AnyFrame,
    cluster: str = "cluster",
    *,
    distance: str | None = None,
    mean_threshold: float | str = 1.5,
    medoid_threshold: float | str = 1.5,
    neighbors: int = 5,
    quantile: float = 0.95,
    baseline: Baseline = "auto",
    replicates: int = 99,
    sample: int | None = 1000,
    stop_early: bool = False,
    seed: int = 0,
) -> pl.DataFrame:
    """Set the share that `flag_deviant` flags beside the share expected with no deviant cases.

    The cut-offs are relative, so the edge of every cluster is flagged, however regular. Here each
    cluster is simulated from one Markov chain with its own transition rates in each period, then
    measured and flagged like the data. The chain is fitted without the cases that are *far out*:
    further from the medoid than three medians and Tukey's outer fence, both of their cluster and
    of all cases, copies of medoids aside. In clusters like PAM's, the simulated people too join
    their nearest medoid.

    Returns a row for each ``flag`` and for ``far_out``: the people ``n`` whom it marks, of
    ``n_tested``, and their weighted ``share``; the ``expected`` share, with ``expected_low`` and
    ``expected_high`` around 95% of the ``replicates``; a one-sided ``p_value``; and ``sampled``.

    Look at ``far_out`` too, since very odd cases raise the cut-offs and can lower the share
    flagged. Its p-value also allows for the 0.9% that an exponential tail has beyond the fence.

    Parameters
    ----------
    mean_threshold, medoid_threshold, neighbors, quantile, baseline
        As in `flag_deviant`.
    sample
        Flag and simulate at most this many people, drawn once. None takes everyone.
    stop_early
        Stop, after 10 replicates or more, once the p-values of ``deviant`` and ``far_out`` can no
        longer end at 0.025 or below.

    Examples
    --------
    >>> careers = ps.datasets.careers(200, periods=36).seq.om().seq.pam(3)
    >>> careers.seq.expected_deviance(replicates=19)["flag"].to_list()[-2:]
    ['deviant', 'far_out']
    """
    rule = Rule.of(mean_threshold, medoid_threshold, neighbors, quantile, baseline)
    n_replicates = whole_number("replicates", replicates)
    check_choice("stop_early", stop_early, (False, True))
    cluster = one_column(frame, "cluster", cluster)
    drawn = load_cases(frame, distance, groups=[cluster]).sample(sample, seed)
    (entry,) = drawn.entries.values()
    require_room(entry, int(drawn.n))
    people = _a_unit_for_each(drawn.one_by_one())
    people.view.require_passes(n_replicates / len(people.groups[cluster]), "Simulating clusters")
    marks = _marks(cluster, rule, people)
    clusters = people.groups[cluster]
    medoids = find_medoids(people.view, clusters, people.weight * ~marks[-1])
    is_nearest = _with_nearest(people.view, medoids, clusters.codes) == clusters.codes
    is_around_medoids = np.average(is_nearest, weights=people.weight) >= _AROUND_MEDOIDS
    domains = sequences_of(entry, people.view.index)
    chains = _ClusterChains(domains, clusters.codes, people.weight * ~marks[-1], medoids)
    cost_weight = people.weight if entry.weighted else np.ones(len(people))

    shares_of = partial(np.average, axis=1, weights=people.weight)

    def replicate(generator: np.random.Generator) -> Floats:
        simulated = _with_view(people, measure_again(entry, chains.draw(generator), cost_weight))
        if is_around_medoids:
            codes = _with_nearest(simulated.view, medoids, clusters.codes)
            simulated = replace(simulated, groups={cluster: Groups(codes, clusters.levels)})
        return np.asarray(shares_of(_marks(cluster, rule, simulated)))

    outcomes = run_replicates(
        replicate,
        n_replicates,
        n_units=len(people),
        seed=seed,
        description="Clusters without deviant cases",
    )
    observed = shares_of(marks)
    least_p = np.zeros(len(marks))
    least_p[-1] = special.bdtrc(marks[-1].sum() - 1, len(people), _FAR_OUT_BY_CHANCE)
    reached = np.ones(len(marks))  # The data count as one replicate.
    expected = []
    for shares in outcomes:
        expected.append(shares)
        reached += shares >= observed - SUM_TIE
        is_settled = (np.maximum(reached / (1 + n_replicates), least_p)[-2:] > LEVEL).all()
        if stop_early and is_settled and len(expected) >= _FEWEST_BEFORE_STOPPING:
            break
    columns = {
        "flag": [*FLAGS, "far_out"],
        "n": marks.sum(axis=1, dtype=np.float64),
        "n_tested": people.n,
        "share": observed,
        "expected": np.mean(expected, axis=0),
        "expected_low": np.quantile(expected, 0.025, axis=0, method="lower"),
        "expected_high": np.quantile(expected, 0.975, axis=0, method="higher"),
        "p_value": np.maximum(reached / (1 + len(expected)), least_p),
        "replicates": len(expected),
        "sampled": drawn.sampled,
    }
    return pl.DataFrame(columns)


def _a_unit_for_each(people: Cases) -> Cases:
    """Keep apart the people who share a sequence, since their simulated ones will differ."""
    each = np.arange(len(people.unit))
    groups = {name: Groups(g.codes[people.unit], g.levels) for name, g in people.groups.items()}
    apart = replace(people, unit=each, origin=each, groups=groups)
    return _with_view(apart, people.view.subset(people.unit))


def _with_view(people: Cases, view: View) -> Cases:
    return replace(people, views=dict.fromkeys(people.views, view))


def _with_nearest(view: View, medoids: Integers, codes: Integers) -> Integers:
    """Move those people to their nearest medoid's cluster who are further from their own."""
    to_medoids = view.block(medoids)
    moves = exceeds(to_medoids[codes, np.arange(len(codes))], to_medoids.min(axis=0))
    return np.where(moves, to_medoids.argmin(axis=0), codes)


def _marks(cluster: str, rule: Rule, people: Cases) -> Array:
    """Return a row for each of `FLAGS`, and a last one for being far out."""
    criteria = Criteria(people, cluster, rule.neighbors)
    to_medoid = criteria.medoid_distance
    fences = np.array([_fence(to_medoid[units]) for units in people.groups[cluster].members()])
    fence = np.maximum(fences, _fence(to_medoid))[people.groups[cluster].codes]
    return np.array([*rule.apply(criteria)[0], exceeds(to_medoid, fence)])


def _fence(to_medoid: Floats) -> float:
    varied = to_medoid[to_medoid > 0]
    if not len(varied):
        return 0.0
    lower, median, upper = np.quantile(varied, [0.25, 0.5, 0.75])
    # In a tight cluster the distances take so few values that the quartiles can be equal.
    return float(max(upper + 3 * (upper - lower), 3 * median))


class _ClusterChains:
    """A Markov chain for each cluster, with other rates in each period.

    A *node* is a cluster, a period, and a state in each domain. A gap and having ended count as
    states, so simulated people have gaps and lengths like those of their cluster. The people
    who are `kept` have their own sequence in every draw.
    """

    def __init__(
        self, domains: Sequence[Padded], cluster: Integers, weight: Floats, kept: Integers
    ) -> None:
        self._cluster = cluster
        self._width = max(int(lengths.max()) for _, lengths in domains)
        fitted = weight > 0
        cells = []
        for codes, lengths in domains:
            shifted = np.zeros((len(lengths), self._width), dtype=np.int64)  # 0 is past the end.
            inside = np.arange(self._width) < lengths[:, None]
            shifted[inside] = codes[np.arange(codes.shape[1]) < lengths[:, None]].astype(int) + 1
            cells.append(shifted[fitted].ravel())
        person, period = np.indices((fitted.sum(), self._width)).reshape(2, -1)
        node, example = distinct_tuples([cluster[fitted][person], period, *cells])
        self._states = [each[example] for each in cells]
        paths = node.reshape(-1, self._width)
        self._kept = kept
        self._kept_paths = paths[np.cumsum(fitted)[kept] - 1]
        self._first = Frequencies(paths[:, 0], weight[fitted], cluster[fitted])
        self._next = Frequencies(
            paths[:, 1:].ravel(), weight[fitted].repeat(self._width - 1), paths[:, :-1].ravel()
        )

    def draw(self, generator: np.random.Generator) -> list[Padded]:
        first = self._first.draw(generator, self._cluster)
        paths = np.column_stack([first, self._next.walk(generator, first, self._width - 1).T])
        paths[self._kept] = self._kept_paths
        simulated = (states[paths] for states in self._states)
        return [(np.maximum(cells - 1, 0), (cells > 0).sum(axis=1)) for cells in simulated]
