"""Repeating a study over other measures, costs, methods and numbers of clusters."""

import inspect
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from polars_seq.clustering.judging.overlap import adjusted_rand
from polars_seq.clustering.partitions import METHODS, partition_codes
from polars_seq.core.arguments import listed
from polars_seq.core.errors import SeqError, check_choice, listing, real_number, whole_number
from polars_seq.core.frames import one_column, optional_columns, read_columns, schema_of
from polars_seq.core.groups import groups_of
from polars_seq.core.typing import AnyFrame, Array, Columns
from polars_seq.deviance.flags import flag_deviant
from polars_seq.matrices.handles import resolve_distance
from polars_seq.regressions.observations import Family, Reference
from polars_seq.sequences.weights import weight_columns
from polars_seq.stats.cases import Cases, load_aligned, load_cases
from polars_seq.stats.cluster_sums import cluster_sums
from polars_seq.validation.choices.alternatives import alternatives
from polars_seq.validation.choices.counterparts import counterparts
from polars_seq.validation.choices.findings import (
    FINDING,
    Effects,
    Finding,
    cluster_findings,
    flag_findings,
    flags_of,
)

_NEW = "robustness cluster"
_NOT_THE_RULE = ("frame", "cluster", "distance", "prefix", "overwrite")
_HOLDS = 0.8
_FAILS = 0.5
_SCHEMA: dict[str, Any] = {
    "measure": pl.String,
    "costs": pl.String,
    "method": pl.String,
    "k": pl.Int64,
    "is_study": pl.Boolean,
    "silhouette": pl.Float64,
    "adjusted_rand": pl.Float64,
    "clusters_held": pl.Float64,
    "deviant_share": pl.Float64,
    "deviant_jaccard": pl.Float64,
    "effects_held": pl.Float64,
    "n": pl.Float64,
    "weight": pl.Float64,
    "sampled": pl.Boolean,
    "findings": pl.List(FINDING),
}


def robustness(
    frame: AnyFrame,
    formula: str | None = None,
    *,
    cluster: str = "cluster",
    distance: str | None = None,
    measures: str | Mapping[str, Any] | Iterable[str | Mapping[str, Any]] | None = None,
    costs: str | float | Iterable[str | float] | Mapping[str, Any] | None = None,
    distances: Columns | None = None,
    methods: str | Iterable[str] = ("pam", "ward"),
    k: int | Iterable[int] | None = None,
    flags: Mapping[str, Any] | None = None,
    reference: Reference = None,
    family: Family | None = None,
    alpha: float = 0.05,
    sample: int | None = None,
    seed: int = 0,
) -> pl.DataFrame:
    """Repeat a study over measures, costs, methods and k, to see which of its findings hold.

    The study is the frame's clusters, their deviant cases, and the average marginal effects of
    `formula`. Each combination of choices measures, clusters, flags and fits again. Read the result
    by finding with `robustness_summary`, or draw it with ``.seq.plot.robustness()``.

    Parameters
    ----------
    formula
        Such as ``"cluster ~ sex"`` or ``"wage ~ cluster"``. Without one, there are no effects.
    measures
        Names, or arguments of `distance` such as ``{"measure": "omspell", "expcost": 0.1}``. By
        default, those of ``"om"``, ``"ham"`` and ``"omspell"`` that suit the data. The study's own
        distance is always tried, alone if this is ``[]``. It sets how missing states count.
    costs
        For each measure that takes them: methods of `costs` or numbers, or a mapping from labels
        to those or to tables. By default ``"trate"`` and ``"constant"``. Any others come with
        ``indel="auto"``.
    distances
        Further distance columns to try. This is how to vary a joint or a given distance.
    methods
        As in `compare_partitions`.
    k
        By default the study's number of clusters, one fewer and one more.
    flags
        Settings of `flag_deviant`, such as ``{"mean_threshold": 2}``.
    reference, family
        As in `regression`.
    alpha
        The level at which an effect is significant.
    sample
        Work on this many people, drawn once.

    Returns
    -------
    polars.DataFrame
        A row for each choice: ``measure, costs, method, k``, then these, and ``n``, ``weight`` and
        ``sampled``.

        - ``is_study``: whether it is the study's own distance, and gives the study's partition.
        - ``silhouette``, on its own distance; ``adjusted_rand``, with the study's clusters.
        - ``clusters_held``, ``effects_held``: the shares of the study's clusters, and of its
          significant effects, that hold.
        - ``deviant_share``; ``deviant_jaccard``: the people who are deviant both here and in the
          study, as a share of those who are in either.
        - ``findings``: a list with each cluster, flag and effect: its ``kind`` and name
          (``finding``); its ``value``, a Jaccard similarity or an estimate, and that in the
          ``study``; whether it is ``significant`` there; its ``status``; and whether it ``holds``.
          Drop or explode this column to write a CSV file.

    Examples
    --------
    >>> careers = ps.datasets.careers(200, periods=24).seq.om().seq.pam(3)
    >>> table = careers.seq.robustness("cluster ~ siblings", measures="ham", costs=1, k=3)
    >>> table.select("measure", "method", "is_study").rows()[::2]
    [('om (own)', 'pam', True), ('ham', 'pam', False)]
    """
    chosen = listed("methods", methods)
    for method in chosen:
        check_choice("method", method, METHODS)
    alpha = real_number("alpha", alpha, maximum=1, positive=True)
    if formula is None and (reference is not None or family is not None):
        raise SeqError("reference= and family= belong to a formula. Give one, or leave them out.")
    rule = _checked_rule(flags)
    whole = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    cluster = one_column(whole, "cluster", cluster)
    own = resolve_distance(whole, distance, of=[cluster])
    others = [name for name in optional_columns(whole, distances) if name != own]
    everyone = load_aligned(whole, [own, *others], groups=[cluster])
    drawn = everyone.sample(sample, seed)
    study = drawn if drawn.sampled else everyone  # Rows of weight 0 are neighbours too.
    table = _rows_of(whole, study)
    clusters = groups_of(table[cluster])
    if len(clusters) < 2:
        raise SeqError(f"{cluster!r} has only one cluster. Give a partition with two or more.")
    near = range(max(2, len(clusters) - 1), len(clusters) + 2)
    ks = [whole_number("k", each, minimum=2) for each in listed("k", near if k is None else k)]
    weight = study.row_weights.values
    flagged = flags_of(table, cluster, own, rule)
    _check_flags(whole, study, flagged[-1])
    effects = None
    if formula is not None:
        effects = Effects(table, formula, cluster, clusters, reference, family, alpha)

    rows = []
    for way in alternatives(table, own, others, measures, costs):
        cases = load_cases(way.frame, way.column, groups=[cluster])
        old = cases.groups[cluster].codes
        view, position, _ = cases.view.distinct()
        totals = np.bincount(position, cases.weight).astype(np.float64)
        possible = (
            ks if k is not None else [each for each in ks if each <= np.count_nonzero(totals)]
        )
        partitions = [
            codes[position]
            for method in (chosen if possible else ())
            for codes in partition_codes(view, totals, method, possible, seed=seed, keep=False)
        ]
        all_sums = cluster_sums(cases.view, cases.weight, partitions, cases.self_weight)
        tried = zip(product(chosen, possible), partitions, all_sums, strict=True)
        for (method, n_clusters), new, sums in tried:
            found = counterparts(old, new, cases.weight)
            findings = cluster_findings(clusters, found)
            clustered = way.frame.with_columns(cases.per_unit(_NEW, new))
            new_flags = flags_of(clustered, _NEW, way.column, rule)
            findings += flag_findings(flagged, new_flags, weight, found)
            deviant_jaccard = findings[-1]["value"]
            if effects is not None:
                labels = cases.per_unit(cluster, clusters.levels.gather(found.label[new]))
                findings += effects.findings(labels, found)
            index = adjusted_rand(old, new, cases.weight, cases.self_weight)
            rows.append(
                {
                    "measure": way.measure,
                    "costs": way.costs,
                    "method": method,
                    "k": n_clusters,
                    "is_study": way.column == own and index == 1,
                    "silhouette": sums.silhouette(),
                    "adjusted_rand": index,
                    "clusters_held": _held(findings, "cluster"),
                    "deviant_share": weight @ new_flags[-1] / weight.sum(),
                    "deviant_jaccard": deviant_jaccard,
                    "effects_held": _held(findings, "effect"),
                    "n": study.n,
                    "weight": study.weight.sum() * study.scale,
                    "sampled": study.sampled,
                    "findings": findings,
                }
            )
    return pl.DataFrame(rows, schema=_SCHEMA).with_columns(pl.col("silhouette").fill_nan(None))


def _checked_rule(flags: Mapping[str, Any] | None) -> Mapping[str, Any]:
    known = [
        name for name in inspect.signature(flag_deviant).parameters if name not in _NOT_THE_RULE
    ]
    if flags is not None and not (isinstance(flags, Mapping) and set(flags) <= set(known)):
        raise SeqError(f"flags={flags!r} must map some of {listing(known)} to their values.")
    return flags or {}


def _rows_of(whole: pl.DataFrame, cases: Cases) -> pl.DataFrame:
    """Return the analysed rows; in a sample, one for each person, with that person's weight."""
    weights = [pl.Series(name, cases.row_weights.values) for name in weight_columns(whole)]
    return whole[cases.rows].with_columns(weights if cases.sampled else [])


def _check_flags(whole: pl.DataFrame, cases: Cases, deviant: Array) -> None:
    if cases.sampled or schema_of(whole).get("deviant") != pl.Boolean:
        return
    given = whole["deviant"]
    if given.count() == len(cases.rows) and (given.gather(cases.rows) != pl.Series(deviant)).any():
        raise SeqError(
            "The flags in 'deviant' are not those that these settings give on these rows. Pass "
            "the settings that flag_deviant() had, as in flags={'mean_threshold': 2}."
        )


def _held(findings: list[Finding], kind: str) -> float | None:
    judged = [
        each["holds"]
        for each in findings
        if each["kind"] == kind and each["holds"] is not None and each.get("significant", True)
    ]
    return sum(judged) / len(judged) if judged else None


def robustness_summary(frame: AnyFrame) -> pl.DataFrame:
    """Tell, from the table of `robustness`, how often each cluster, flag and effect holds.

    Filter the table first to ask about some choices only. The study itself does not count, nor
    does a choice that merges the cluster in question or, for a flag, any cluster.

    Returns
    -------
    polars.DataFrame
        ``kind, finding``; an effect's estimate in the ``study``, and whether it is ``significant``
        there; the ``lowest``, ``median`` and ``highest`` value; the ``choices`` that count, and the
        ``share`` in which it holds. The ``verdict`` is ``"holds"`` from a share of 0.8, ``"fails"``
        below 0.5, and otherwise ``"mixed"``. An effect that is not significant, and stays so in
        0.8 or more, gets ``"no_evidence"``, and otherwise ``"mixed"``.

    Examples
    --------
    >>> careers = ps.datasets.careers(200, periods=24).seq.om().seq.pam(2)
    >>> summary = careers.seq.robustness(measures="lcs").seq.robustness_summary()
    >>> summary["finding"].to_list()
    ['1', '2', 'far_from_cluster', 'far_from_medoid', 'noise', 'deviant']
    """
    if schema_of(frame).get("findings") != pl.List(FINDING) or "is_study" not in schema_of(frame):
        raise SeqError("Expected the table of robustness(), with 'findings'. Call that first.")
    table = read_columns(frame, ["is_study", "findings"])
    if table.is_empty():
        raise SeqError("The table of robustness() has no rows. Keep at least one choice.")
    counts = ~pl.col("is_study") & pl.col("holds").is_not_null()
    value = pl.col("value").filter(counts)
    share = pl.col("share")
    is_claimed = pl.col("significant").fill_null(True)
    verdict = (
        pl.when(share >= _HOLDS)
        .then(pl.when(is_claimed).then(pl.lit("holds")).otherwise(pl.lit("no_evidence")))
        .when((share < _FAILS) & is_claimed)
        .then(pl.lit("fails"))
        .when(share.is_not_null())
        .then(pl.lit("mixed"))
    )
    return (
        table.explode("findings")
        .unnest("findings")
        .group_by("kind", "finding", maintain_order=True)
        .agg(
            study=pl.when(pl.col("kind").first() == "effect").then(pl.col("study").first()),
            significant=pl.col("significant").first(),
            lowest=value.min(),
            median=value.median(),
            highest=value.max(),
            choices=counts.sum().cast(pl.Int64),
            share=pl.col("holds").filter(counts).mean(),
        )
        .with_columns(verdict=verdict)
    )
