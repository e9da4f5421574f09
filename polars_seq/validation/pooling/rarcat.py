"""RARCAT: the effects of covariates on a typology, allowing for its own sampling error."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import special

from polars_seq.clustering.judging.criteria import criteria_table
from polars_seq.core.arguments import listed, random_generator
from polars_seq.core.columns.lineage import cluster_columns
from polars_seq.core.errors import SeqError, listing, warn, whole_number
from polars_seq.core.frames import read_columns, require_columns
from polars_seq.core.groups import distinct_tuples
from polars_seq.core.ties import first_least
from polars_seq.core.typing import AnyFrame, Array, Floats, Integers
from polars_seq.deviance.criteria import split_by_weight
from polars_seq.matrices.handles import resolve_distance
from polars_seq.regressions.errors.survey import SurveyColumns
from polars_seq.regressions.estimates import confidence_level
from polars_seq.regressions.formulas.design import categorical_columns
from polars_seq.regressions.formulas.parsing import Formula, parse_formula
from polars_seq.regressions.observations import MAX_CATEGORIES, Observations, Reference, observe
from polars_seq.sequences.weights import weight_columns
from polars_seq.stats.cases import Cases, load_cases
from polars_seq.stats.f_ratios import finite
from polars_seq.validation.agreement import method_behind
from polars_seq.validation.pooling.crossed_effects import pool
from polars_seq.validation.pooling.membership_effects import effect_names, membership_effects
from polars_seq.validation.replicates import partitions_of, run_replicates

_MOST_FOLLOWED = 2000
_FOLLOWING_STREAM = 3
_FEWEST_REPLICATES = 3
_MOST_REPLICATES = 5000
_OUTLYING = 2.0
_POOLED = ("estimate", "pooling_error", "sd_replicate", "sd_person", "outlying", "replicates")


@dataclass(frozen=True, eq=False)
class _Replicate:
    effects: Floats
    errors: Floats
    """Both are terms by the replicate's clusters."""
    landing: Array
    """The cluster of each person who is followed, or -1 if they were not drawn."""


def rarcat(
    frame: AnyFrame,
    formula: str,
    *,
    reference: Reference = None,
    method: str = "auto",
    k: int | Iterable[int] | None = None,
    replicates: int = 500,
    distance: str | None = None,
    confidence: float = 0.95,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Estimate covariates' effects on each cluster, allowing for the typology's own uncertainty.

    This is the method of Roth, Studer, Zuercher and Peytremann-Bridevaux (2024). Each replicate
    resamples the people, clusters them again, and fits a binary logit for each of its clusters. A
    person who is drawn gets the average marginal effects of the cluster that they fall in, and a
    mixed model pools these over each original cluster's members, or 2,000 of them.

    Parameters
    ----------
    formula
        Such as ``"cluster ~ sex + cohort"``, as in `multinomial`. People who lack a covariate are
        clustered, but not regressed.
    reference
        The base level of any covariate.
    method
        How to cluster again, as in `stability`.
    k
        The number of clusters in a replicate; by default, the typology's. Of several, each
        replicate takes the one with the lowest Hubert's C.
    replicates
        From 3 to 5,000.
    sample
        Work on this many people, drawn once. The intervals are then those of the sample.

    Returns
    -------
    polars.DataFrame
        A row for each cluster, as ``outcome``, and ``term``.

        - ``estimate``: the pooled effect. ``conf_low``, ``conf_high``: where a new sample would put
          it. They and ``p_value`` rest on ``std_error``, which joins ``sd_replicate``, the spread
          between samples, and ``pooling_error``, which more replicates reduce.
        - ``naive_estimate``, ``naive_std_error``: with the typology taken as given.
        - ``sd_person``: the spread between members. ``outlying``: the share of them who lie over
          twice that from the pooled effect, and so do not share it.
        - ``replicates``: how many determined the effect. With under half, it is null.
        - ``n`` and ``weight``, of those regressed; ``method``; ``sampled``; and ``sample``, which
          lets ``plot.coefficients`` draw the table.

    Examples
    --------
    >>> careers = ps.datasets.careers(300, periods=24).seq.om().seq.ward(2)
    >>> careers.seq.rarcat("cluster ~ siblings", replicates=20).select("outcome", "term").rows()
    [(1, 'siblings'), (2, 'siblings')]
    """
    confidence = confidence_level(confidence)
    replicates = whole_number("replicates", replicates, minimum=_FEWEST_REPLICATES)
    if replicates > _MOST_REPLICATES:
        raise SeqError(f"replicates={replicates:,} is past the limit. Use 5,000 or fewer.")
    parsed = parse_formula(formula)
    if parsed.outcome is None or parsed.outcome.is_transformed or not parsed.covariates:
        raise SeqError(f"rarcat() needs a formula like 'cluster ~ sex + age', not {formula!r}.")
    cluster = parsed.outcome.column
    require_columns(frame, [cluster, *parsed.covariates])
    distance = resolve_distance(frame, distance, of=[cluster])
    everyone = load_cases(frame, distance, groups=[cluster], by=parsed.covariates)
    cases = split_by_weight(everyone.sample(sample, seed))
    cases = replace(cases, origin=np.arange(len(cases)))
    clusters = cases.groups[cluster]
    if len(clusters) < 2:
        raise SeqError(f"{cluster!r} has only one cluster. Give a partition with two or more.")
    is_predictor = "cluster" in parsed.covariates and not cluster_columns(frame, [cluster])
    if is_predictor or len(clusters) > MAX_CATEGORIES:
        raise SeqError(
            f"The outcome must be the typology, of at most {MAX_CATEGORIES} clusters, but "
            f"is {cluster!r}. For clusters as a predictor, use robustness()."
        )
    ks = listed("k", len(clusters) if k is None else k)
    ks = sorted(whole_number("k", each, minimum=2) for each in ks)
    distinct, _, _ = cases.view.distinct()
    distinct.require_passes(replicates, "RARCAT")
    data, pattern = _observe(frame, cases, formula, parsed, reference)
    terms = effect_names(data)
    method = method_behind(cases, cluster, method)
    person_weight = cases.weight / cases.people
    followed = _followed(cases, clusters.codes, pattern >= 0, seed)

    def effects_in(codes: Integers, n_clusters: int, people: Floats) -> tuple[Floats, Floats]:
        used = np.flatnonzero((pattern >= 0) & (people > 0))
        drawn = replace(data, pattern=pattern[used], person_weight=person_weight[used])
        return membership_effects(drawn, codes[used], n_clusters, people[used])

    def replicate(generator: np.random.Generator) -> _Replicate:
        resample = replace(cases, groups={}).resample(generator)
        partitions = partitions_of(resample, method, ks)
        best = 0
        if len(ks) > 1:
            hubert_c = criteria_table(resample, distance, partitions)["hubert_c"]
            best = first_least(hubert_c.fill_null(1.0).to_numpy())
        codes = np.full(len(cases), -1)
        codes[resample.origin] = partitions[best]
        people = np.zeros(len(cases))
        people[resample.origin] = resample.people
        # A resample tells only how often a unit was drawn. Each draw is any of its m people.
        missed = (1 - 1 / cases.people[followed]) ** people[followed]
        landing = np.where(generator.random(len(followed)) >= missed, codes[followed], -1)
        return _Replicate(*effects_in(codes, ks[-1], people), landing.astype(np.int16))

    runs = list(
        run_replicates(
            replicate, replicates, n_units=len(distinct), seed=seed, description="RARCAT"
        )
    )
    pooled = _pooled(runs, clusters.codes[followed], person_weight[followed], len(clusters))
    naive, naive_error = effects_in(clusters.codes, len(clusters), cases.people)
    of_cluster = np.repeat(np.arange(len(clusters)), len(terms))
    error = np.hypot(pooled["pooling_error"], pooled["sd_replicate"])
    freedom = pooled["replicates"] - 2
    margin = special.stdtrit(freedom, (1 + confidence) / 2) * error
    estimate = pooled.pop("estimate")
    with np.errstate(all="ignore"):
        p_value = 2 * special.stdtr(freedom, -np.abs(estimate / error))
    is_regressed = pattern >= 0
    columns = {
        "sample": "pooled",
        "outcome": clusters.levels.gather(of_cluster),
        "term": terms * len(clusters),
        "estimate": estimate,
        "std_error": error,
        "p_value": p_value,
        "conf_low": estimate - margin,
        "conf_high": estimate + margin,
        "naive_estimate": naive.T.ravel(),
        "naive_std_error": naive_error.T.ravel(),
        **pooled,
        "replicates": pooled["replicates"].astype(np.int64),
        "n": np.full(len(estimate), cases.people @ is_regressed),
        "weight": np.full(len(estimate), cases.weight @ is_regressed * cases.scale),
        "method": method,
        "sampled": cases.sampled,
    }
    table = finite(pl.DataFrame(columns))
    if lost := table.filter(pl.col("estimate").is_null()).select("term", "outcome").rows():
        named = listing((f"{term!r} on cluster {outcome}" for term, outcome in lost), quote=False)
        warn(
            f"Most replicates leave some effects undetermined, so they are null: {named}. Merge "
            "rare categories, or leave out a term."
        )
    return table


def _observe(
    frame: AnyFrame, cases: Cases, formula: str, parsed: Formula, reference: Reference
) -> tuple[Observations, Integers]:
    """Return the design of a binary logit, and each unit's pattern in it: -1 if it has a null."""
    assert parsed.outcome is not None
    cluster = parsed.outcome.column
    if isinstance(reference, Mapping) and cluster in reference:
        raise SeqError(f"Effects have no base cluster. Leave {cluster!r} out of reference=.")
    groups = [cases.groups[name] for name in parsed.covariates]
    is_complete = np.logical_and.reduce(
        [group.levels.is_not_null().to_numpy()[group.codes] for group in groups]
    )
    table = read_columns(cases.table, [*parsed.covariates, *weight_columns(frame)])[cases.rows]
    # Only the design is kept, so any two-valued outcome will do.
    table = table.filter(is_complete[cases.unit])
    if table.height < 2:
        raise SeqError(f"Too few rows have a value in each of {listing(parsed.covariates)}.")
    table = table.with_columns(pl.Series(cluster, np.arange(table.height) % 2 == 0))
    # Which integers are clusters is known to the whole frame alone.
    bases = {
        name: cases.groups[name].levels[int(cases.groups[name].codes[is_complete].min())]
        for name in categorical_columns(frame, parsed, ["cluster"]) - {cluster}
    }
    if reference is None or isinstance(reference, Mapping):
        reference = bases | dict(reference or {})
    data = observe(table, formula, reference, "binomial", SurveyColumns(table))
    pattern = np.full(len(cases), -1)
    pattern[is_complete] = distinct_tuples([group.codes[is_complete] for group in groups])[0]
    return data, pattern


def _followed(cases: Cases, codes: Integers, is_complete: Array, seed: int) -> Integers:
    """Return the unit of each person whose effects are pooled: all, or some of a large cluster."""
    generator = random_generator(seed, _FOLLOWING_STREAM)
    followed = []
    for cluster in range(codes.max() + 1):
        units = np.flatnonzero((codes == cluster) & is_complete)
        ends = np.cumsum(cases.people[units].astype(np.int64))
        n = int(ends[-1]) if len(units) else 0
        chosen = np.sort(generator.choice(n, min(n, _MOST_FOLLOWED), replace=False))
        followed.append(units[np.searchsorted(ends, chosen, side="right")])
    return np.concatenate(followed)


def _pooled(runs: list[_Replicate], codes: Integers, weight: Floats, k: int) -> dict[str, Floats]:
    """Return the columns `_POOLED`, with a value for each term of each original cluster."""
    effects = np.stack([run.effects for run in runs], axis=1)
    errors = np.stack([run.errors for run in runs], axis=1)
    landing = np.column_stack([run.landing for run in runs])
    replicate = np.arange(len(runs))
    rows = []
    for cluster in range(k):
        own = landing[codes == cluster]
        for effect, error in zip(effects, errors, strict=True):
            precision = np.nan_to_num(error[replicate, own] ** -2.0) * (own >= 0)
            rows.append(_pooled_row(effect[replicate, own], precision, weight[codes == cluster]))
    return dict(zip(_POOLED, np.array(rows).T, strict=True))


def _pooled_row(values: Floats, precision: Floats, weight: Floats) -> list[float]:
    has_value = precision.any(axis=1)
    is_used = precision.any(axis=0)
    n_used = int(is_used.sum())
    if n_used < max(_FEWEST_REPLICATES, precision.shape[1] / 2):
        return [*[np.nan] * (len(_POOLED) - 1), n_used]
    cells = np.ix_(has_value, is_used)
    multiples = weight[has_value] / weight[has_value].mean()
    fitted = pool(np.nan_to_num(values[cells]), precision[cells], multiples)
    is_outlying = np.abs(fitted.person_effects) > _OUTLYING * fitted.sd_person
    outlying = float(np.mean(multiples * is_outlying))
    return [fitted.mean, fitted.error, fitted.sd_replicate, fitted.sd_person, outlying, n_used]
