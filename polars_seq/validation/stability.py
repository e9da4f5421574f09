"""Bootstrap stability of clusters and of flags."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from polars_seq.clustering.partitions import METHODS, partition_codes
from polars_seq.core.adding import add_columns, check_free
from polars_seq.core.errors import SeqError, check_choice, whole_number
from polars_seq.core.frames import one_column, schema_of
from polars_seq.core.groups import Groups
from polars_seq.core.typing import AnyFrame, Array, Floats, Integers
from polars_seq.deviance.criteria import Criteria, Members, members_of
from polars_seq.deviance.flags import FLAGS, Rule, prefixed
from polars_seq.matrices.tasks import progress_bar
from polars_seq.matrices.view import View
from polars_seq.stats.cases import load_cases
from polars_seq.stats.sampling import drawn_people

_RATES = ("cluster_rate", *(f"{flag}_rate" for flag in FLAGS))
_DISSOLVED, _RECOVERED = 0.5, 0.75
_BORDERLINE = (0.1, 0.9)
_PASSES_PER_RESAMPLE = 2


@dataclass(frozen=True)
class Stability:
    """What `stability` found. Both tables say whether they are ``sampled``."""

    clusters: pl.DataFrame
    """``cluster``, its weight ``n``, and its mean ``jaccard`` similarity to the best match among
    each resample's clusters; the shares of resamples in which that is at most 0.5, ``dissolved``,
    and above 0.75, ``recovered``; the weight of its ``borderline`` cases; and the ``method``."""
    flags: pl.DataFrame
    """``flag``, the weight ``n`` that it marks, the middle 95% of that over the resamples as
    ``n_low`` and ``n_high``, and the mean ``jaccard`` similarity of the marked sets."""
    cases: pl.DataFrame
    """The frame, with the share of resamples that keep a case with its cluster, ``cluster_rate``,
    and that raise each flag, as ``noise_rate`` or ``deviant_rate``. A case is ``borderline`` if
    the last is between 0.1 and 0.9."""


def stability(
    frame: AnyFrame,
    cluster: str = "cluster",
    *,
    distance: str | None = None,
    method: str | None = "auto",
    resamples: int = 100,
    mean_threshold: float | str = 1.5,
    medoid_threshold: float | str = 1.5,
    neighbors: int = 5,
    quantile: float = 0.95,
    prefix: str = "",
    sample: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Stability:
    """Resample people with replacement, to see how firm each cluster and each flag is.

    Each resample is clustered again, and each cluster compared with its best match, as in Hennig's
    ``clusterboot``. For the flags the partition is held fixed: every case, drawn or not, is judged
    against the resample's medoids, cut-offs and neighbours, without its own copies.

    Parameters
    ----------
    method
        How to cluster again: ``"pam"``, ``"ward"`` or another method of `linkage`. ``"auto"`` takes
        the one that comes closest to the partition on the data themselves. None skips this part.
    mean_threshold, medoid_threshold, neighbors, quantile, prefix
        Those given to `flag_deviant`. The new columns get the prefix too.
    sample
        Work on this many people, drawn once. Rows whose sequence was not drawn get nulls.

    Examples
    --------
    >>> careers = ps.datasets.careers(150, periods=36).seq.om().seq.ward(3)
    >>> found = careers.seq.stability(resamples=10)
    >>> found.clusters["method"][0], found.flags["flag"][-1], found.cases.height
    ('ward', 'deviant', 150)
    """
    rule = Rule.of(mean_threshold, medoid_threshold, neighbors, quantile)
    check_choice("method", method, ("auto", *METHODS, None))
    resamples = whole_number("resamples", resamples)
    rng = np.random.default_rng(whole_number("seed", seed, minimum=0))
    names = prefixed(prefix, [*_RATES, "borderline"])
    check_free(frame, names, overwrite=overwrite)
    whole = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    cluster = one_column(frame, "cluster", cluster)
    cases = load_cases(whole, distance, groups=[cluster])
    members, member = members_of(cases)
    data = _Data(cases.view, cases.groups[cluster], members)
    sampled = bool(sample is not None and whole_number("sample", sample) < members.people.sum())
    if sample is not None and sampled:
        people = drawn_people(np.where(members.weight > 0, members.people, 0), sample, rng)
        data = data.keeping(people)
        member = np.where(people > 0, np.cumsum(people > 0) - 1, -1)[member]
    data.view.require_passes(_PASSES_PER_RESAMPLE * resamples, "The bootstrap")

    baseline = data.flags(rule)
    if not sampled and schema_of(whole).get(prefix + "deviant") == pl.Boolean:
        given = whole.get_column(prefix + "deviant").filter(pl.Series(cases.analysed))
        if (given != pl.Series(baseline[-1][member])).any():
            raise SeqError(
                f"The flags in {prefix + 'deviant'!r} are not those that these settings give on "
                "these rows. Pass the thresholds that flag_deviant() had, or flag the rows again."
            )
    method = data.closest_method() if method == "auto" else method
    tally = _Tally(data, baseline)
    with progress_bar("Bootstrap", resamples) as advance:
        for _ in range(resamples):
            tally.add(data.resample(rng), rule, method)
            advance(1)

    rates = tally.rates()
    borderline = (rates[-1] > _BORDERLINE[0]) & (rates[-1] < _BORDERLINE[1])
    columns = [
        cases.per_row(name, pl.Series(values).gather(pl.Series(member).replace(-1, None)))
        for name, values in zip(names, [*rates, borderline], strict=True)
    ]
    clusters = tally.clusters(borderline).with_columns(method=pl.lit(method, pl.String))
    return Stability(
        clusters.with_columns(sampled=sampled),
        tally.flags().with_columns(sampled=sampled),
        add_columns(whole, columns, inputs=cases.inputs, overwrite=overwrite),
    )


@dataclass(frozen=True)
class _Data:
    """People in their clusters: the data themselves, or a resample."""

    view: View
    clusters: Groups
    members: Members

    def keeping(self, people: Floats) -> _Data:
        """Return so many people of each set of members, without the sets and units left empty."""
        kept, old = people > 0, self.members
        units, unit = np.unique(old.unit[kept], return_inverse=True)
        present, codes = np.unique(self.clusters.codes[units], return_inverse=True)
        own = old.own_people[kept], old.own_weight[kept]
        return _Data(
            self.view.subset(units),
            Groups(codes, self.clusters.levels.gather(present)),
            Members(unit, people[kept], people[kept] * own[1], *own),
        )

    def resample(self, rng: np.random.Generator) -> _Data:
        old = self.members
        real = np.flatnonzero(old.people)
        people, copies = np.zeros((2, len(old.people)))
        drawn = rng.multinomial(int(old.people.sum()), old.people[real] / old.people.sum())
        # A person's own copies, at distance 0, would pass for neighbours and hide the noise.
        people[real], copies[real] = drawn, rng.binomial(drawn, 1 / old.people[real])
        weights = people * old.own_weight, copies * old.own_weight
        return replace(self, members=Members(old.unit, people, weights[0], copies, weights[1]))

    def flags(self, rule: Rule) -> Array:
        criteria = Criteria(self.view, self.clusters, self.members, rule.neighbors)
        return np.array(rule.apply(criteria)[0])

    def recluster(self, method: str) -> tuple[Floats, Integers, Array]:
        """Return each cluster's likeness to its best match, the units used, and which stay."""
        weight = self.members.unit_weight(len(self.view))
        units, k = np.flatnonzero(weight), len(self.clusters)
        if not len(units):
            return np.full(k, np.nan), units, np.zeros(0, dtype=np.bool_)
        weight, old = weight[units], self.clusters.codes[units]
        (new,) = partition_codes(self.view.subset(units), weight, method, [min(k, len(units))])
        shared = np.bincount(old * k + new, weight, k * k).reshape(k, k)
        sizes = shared.sum(axis=1, keepdims=True)
        similarity = shared / np.where(sizes > 0, sizes + shared.sum(axis=0) - shared, np.nan)
        return similarity.max(axis=1), units, new == similarity.argmax(axis=1)[old]

    def closest_method(self) -> str:
        scores = {}
        for method in METHODS:
            similarity, _, _ = self.recluster(method)
            scores[method] = round(float(np.nanmean(similarity)), 9)
            if scores[method] == 1:
                break
        return max(scores, key=scores.__getitem__)


class _Tally:
    """What the resamples so far have shown."""

    def __init__(self, data: _Data, baseline: Array) -> None:
        self._data, self._baseline = data, baseline
        self._raised = np.zeros(baseline.shape)
        self._clustered, self._stayed = np.zeros((2, len(data.view)))
        self._similarities: list[Floats] = []
        self._marked: list[Floats] = []
        self._shared: list[Floats] = []

    def add(self, resample: _Data, rule: Rule, method: str | None) -> None:
        flags = resample.flags(rule)
        self._raised += flags
        self._marked.append(self._weigh(flags))
        self._shared.append(self._weigh(flags & self._baseline))
        if method is not None:
            similarity, units, stays = resample.recluster(method)
            self._similarities.append(similarity)
            self._clustered[units] += 1
            self._stayed[units] += stays

    def _weigh(self, flags: Array) -> Floats:
        return np.array([self._data.members.weight[flag].sum() for flag in flags])

    def rates(self) -> list[Floats]:
        """Return the members' `_RATES`."""
        staying = self._stayed / np.where(self._clustered > 0, self._clustered, np.nan)
        return [staying[self._data.members.unit], *(self._raised / len(self._marked))]

    def clusters(self, borderline: Array) -> pl.DataFrame:
        members, clusters = self._data.members, self._data.clusters
        code, similarity = (
            clusters.codes[members.unit],
            np.reshape(self._similarities, (-1, len(clusters))),
        )
        known = ~np.isnan(similarity)
        rounded = np.round(similarity, 9)
        return pl.DataFrame(
            {
                "cluster": clusters.levels,
                "n": np.bincount(code, members.weight),
                "jaccard": _mean(similarity, known),
                "dissolved": _mean(rounded <= _DISSOLVED, known),
                "recovered": _mean(rounded > _RECOVERED, known),
                "borderline": np.bincount(code, members.weight * borderline),
            },
            nan_to_null=True,
        )

    def flags(self) -> pl.DataFrame:
        n, marked, shared = (
            self._weigh(self._baseline),
            np.array(self._marked),
            np.array(self._shared),
        )
        either = n + marked - shared
        low, high = np.quantile(marked, [0.025, 0.975], axis=0)
        jaccard = _mean(shared / np.where(either > 0, either, 1), either > 0)
        return pl.DataFrame(
            {"flag": FLAGS, "n": n, "n_low": low, "n_high": high, "jaccard": jaccard},
            nan_to_null=True,
        )


def _mean(values: Array, known: Array) -> Floats:
    """Average each column over its known rows; NaN if it has none."""
    count = known.sum(axis=0)
    return np.asarray(np.where(known, values, 0).sum(axis=0) / np.where(count > 0, count, np.nan))
