"""Bootstrap stability of clusters and of flags."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from polars_seq.clustering.judging.overlap import DISSOLVED, RECOVERED, jaccard, shared_weight
from polars_seq.clustering.partitions import METHODS
from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.errors import SeqError, check_choice, whole_number
from polars_seq.core.frames import one_column, schema_of
from polars_seq.core.interface.display import Displayed
from polars_seq.core.ties import SUM_TIE
from polars_seq.core.typing import AnyFrame, Array, Floats
from polars_seq.deviance.baselines import Baseline
from polars_seq.deviance.criteria import Criteria, split_by_weight
from polars_seq.deviance.flags import FLAGS, Rule, prefixed
from polars_seq.stats.cases import Cases, load_cases
from polars_seq.stats.f_ratios import quotient
from polars_seq.validation.agreement import method_behind
from polars_seq.validation.replicates import partitions_of, run_replicates

_RATES = ("cluster_rate", *(f"{flag}_rate" for flag in FLAGS))
_BORDERLINE = (0.1, 0.9)
_PASSES_PER_RESAMPLE = 2


@dataclass(frozen=True)
class Stability(Displayed):
    """What `stability` found. Both tables say whether they are ``sampled``."""

    clusters: pl.DataFrame
    """``cluster``, its people ``n`` and their ``weight``, and its mean ``jaccard`` similarity to
    the best match among each resample's clusters; the shares of resamples in which that is at most
    0.5, ``dissolved``, and above 0.75, ``recovered``; the weight of its ``borderline`` cases; and
    the ``method``."""
    flags: pl.DataFrame
    """``flag``, the people ``n`` whom it marks and their ``weight``, the middle 95% of each over
    the resamples as ``n_low``, ``n_high``, ``weight_low`` and ``weight_high``, and the mean
    ``jaccard`` similarity of the marked sets."""
    # A notebook saves the repr beside the HTML, so neither may list people.
    cases: pl.DataFrame = field(repr=False)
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
    baseline: Baseline = "auto",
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
    mean_threshold, medoid_threshold, neighbors, quantile, baseline, prefix
        Those given to `flag_deviant`. The new columns get the prefix too.
    sample
        Work on this many people, drawn once. Rows whose sequence was not drawn get nulls, ``n``
        counts the people drawn, and weights are scaled up to everyone.

    Examples
    --------
    >>> careers = ps.datasets.careers(150, periods=36).seq.om().seq.ward(3)
    >>> found = careers.seq.stability(resamples=10)
    >>> found.clusters["method"][0], found.flags["flag"][-1], found.cases.height
    ('ward', 'deviant', 150)
    """
    rule = Rule.of(mean_threshold, medoid_threshold, neighbors, quantile, baseline)
    check_choice("method", method, ("auto", *METHODS, None))
    resamples = whole_number("resamples", resamples)
    names = prefixed(prefix, [*_RATES, "borderline"])
    check_free(frame, names, overwrite=overwrite)
    whole = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    cluster = one_column(frame, "cluster", cluster)
    everyone = split_by_weight(load_cases(whole, distance, groups=[cluster]))
    drawn = everyone.sample(sample, seed)
    cases = drawn if drawn.sampled else everyone  # Rows of weight 0 have flags too.
    distinct, _, _ = cases.view.distinct()
    distinct.require_passes(_PASSES_PER_RESAMPLE * resamples, "The bootstrap")

    observed = np.array(rule.apply(Criteria(cases, cluster, rule.neighbors))[0])
    if not cases.sampled and schema_of(whole).get(prefix + "deviant") == pl.Boolean:
        given = whole.get_column(prefix + "deviant").gather(cases.rows)
        if (given != pl.Series(observed[-1][cases.unit])).any():
            raise SeqError(
                f"The flags in {prefix + 'deviant'!r} are not those that these settings give on "
                "these rows. Pass the thresholds that flag_deviant() had, or flag the rows again."
            )
    method = None if method is None else method_behind(cases, cluster, method)
    outcomes = run_replicates(
        partial(_judge, cases, drawn, cluster, rule, method),
        resamples,
        n_units=len(distinct),
        seed=seed,
        description="Bootstrap",
    )
    raised = np.zeros(observed.shape)
    clustered, stayed = np.zeros((2, len(cases)))
    similarities = []
    totals = []
    for flags, similarity, stays in outcomes:
        raised += flags
        clustered += ~np.isnan(stays)
        stayed += stays == 1
        similarities.append(similarity)
        totals.append(_marked(cases, flags, observed))

    rates = [quotient(stayed, clustered), *(raised / resamples)]
    borderline = (rates[-1] > _BORDERLINE[0]) & (rates[-1] < _BORDERLINE[1])
    position = pl.Series(dtype=pl.Int64).extend_constant(None, len(everyone))
    position.scatter(cases.origin, np.arange(len(cases)))
    results = [pl.Series(values).gather(position) for values in [*rates, borderline]]
    columns = list(map(everyone.per_unit, names, results))
    clusters = _cluster_table(cases, cluster, np.array(similarities), borderline)
    return Stability(
        clusters.with_columns(method=pl.lit(method, pl.String), sampled=cases.sampled),
        _flag_table(cases, observed, totals).with_columns(sampled=cases.sampled),
        add_columns(whole, columns, inputs=cases.inputs, overwrite=overwrite),
    )


def _judge(
    cases: Cases,
    drawn: Cases,
    cluster: str,
    rule: Rule,
    method: str | None,
    generator: np.random.Generator,
) -> tuple[Array, Floats, Floats]:
    """Return a resample's flags, each cluster's similarity to its match, and which units stay.

    NaN marks a cluster or a unit that was not clustered in it.
    """
    resample = drawn.resample(generator)
    units = np.searchsorted(cases.origin, resample.origin)
    # People of weight 0 are never drawn, and stay the neighbours that they are in the data.
    people = np.where(cases.weight > 0, 0, cases.people)
    people[units] = resample.people
    # A person's own copies, at distance 0, would pass for neighbours and hide the noise.
    copies = generator.binomial(people.astype(np.int64), 1 / np.maximum(cases.people, 1))
    flags, _ = rule.apply(Criteria(cases, cluster, rule.neighbors, people, copies.astype(float)))

    old = cases.groups[cluster].codes[units]
    similarity = np.full((len(cases.groups[cluster]), 1), np.nan)
    stays = np.full(len(cases), np.nan)
    if method is not None:
        k = len(similarity)
        (new,) = partitions_of(resample, method, [k])
        similarity = jaccard(shared_weight(old, new, resample.weight, (k, k)))
        stays[units] = new == similarity.argmax(axis=1)[old]
    return np.array(flags), similarity.max(axis=1), stays


def _marked(cases: Cases, flags: Array, observed: Array) -> Floats:
    """Return each flag's people, their weight, and how much of it the data's own flag marks."""
    weight = flags * cases.weight * cases.scale
    return np.array(
        [part.sum(axis=1) for part in (flags * cases.people, weight, weight * observed)]
    )


def _cluster_table(
    cases: Cases, cluster: str, similarity: Floats, borderline: Array
) -> pl.DataFrame:
    clusters = cases.groups[cluster]
    weight = cases.weight * cases.scale
    present = (~np.isnan(similarity)).sum(axis=0)
    columns = {
        "cluster": clusters.levels,
        "n": np.bincount(clusters.codes, cases.people),
        "weight": np.bincount(clusters.codes, weight),
        "jaccard": quotient(np.nansum(similarity, axis=0), present),
        "dissolved": quotient((similarity <= DISSOLVED + SUM_TIE).sum(axis=0), present),
        "recovered": quotient((similarity > RECOVERED + SUM_TIE).sum(axis=0), present),
        "borderline": np.bincount(clusters.codes, weight * borderline),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def _flag_table(cases: Cases, observed: Array, totals: list[Floats]) -> pl.DataFrame:
    n, weight, _ = _marked(cases, observed, observed)
    people, marked, shared = np.stack(totals, axis=1)
    either = weight + marked - shared
    columns = {
        "flag": FLAGS,
        "n": n,
        "weight": weight,
        "n_low": np.quantile(people, 0.025, axis=0),
        "n_high": np.quantile(people, 0.975, axis=0),
        "weight_low": np.quantile(marked, 0.025, axis=0),
        "weight_high": np.quantile(marked, 0.975, axis=0),
        "jaccard": quotient(np.nansum(quotient(shared, either), axis=0), (either > 0).sum(axis=0)),
    }
    return pl.DataFrame(columns, nan_to_null=True)
