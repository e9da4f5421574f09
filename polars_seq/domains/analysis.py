"""The four steps of a joint sequence analysis, in one call."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_seq.clustering.labels import numbered_by_size
from polars_seq.clustering.partitions import METHODS, partition_codes
from polars_seq.core.adding import add_columns, check_free
from polars_seq.core.errors import (
    SeqError,
    check_choice,
    counted,
    listing,
    real_number,
    whole_number,
)
from polars_seq.core.frames import column_names
from polars_seq.core.handles import handle_keys
from polars_seq.core.ties import first_greatest
from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.distances.distance import om
from polars_seq.domains.alignment import Align
from polars_seq.domains.association.mantel import associations
from polars_seq.domains.findings import Verdict
from polars_seq.domains.fit.correlations import joint_fit
from polars_seq.domains.fit.partitions import cluster_counts, dispersion, joint_partitions
from polars_seq.domains.joining import joint
from polars_seq.domains.loading import domain_columns
from polars_seq.domains.moments import Method, check_options
from polars_seq.matrices.handles import lookup
from polars_seq.measures.recipes.joint import How
from polars_seq.sequences.columns import sequence_columns
from polars_seq.stats.cases import load_cases

_USUAL_KS = range(2, 11)


@dataclass(frozen=True, eq=False)
class JointAnalysis:
    """The tables and findings of `joint_analysis`. Printing it gives the findings."""

    frame: pl.DataFrame
    """All the rows, with the domains' distances, the joint distance and the cluster."""
    domains: list[str]
    """The domains' distance columns."""
    joint: str
    cluster: str
    k: int
    mantel: pl.DataFrame
    cronbach: pl.DataFrame
    pca: pl.DataFrame
    fit: pl.DataFrame
    partitions: pl.DataFrame
    dispersion: pl.DataFrame
    blocks: list[list[str]]
    """The sets of two or more associated domains."""
    alone: list[str]
    """The domains that are in no block."""
    undescribed: list[str]
    """The domains that the joint partition fails to describe."""
    findings: list[str]
    """All this in plain words, a sentence or two each."""

    def __repr__(self) -> str:
        return "\n".join(self.findings)


def joint_analysis(
    frame: AnyFrame,
    domains: Columns | None = None,
    *,
    k: int | Iterable[int] | None = None,
    how: How = "costs",
    domain_weights: Sequence[float] | Mapping[str, float] | None = None,
    align: Align = "periods",
    method: str = "ward",
    correlation: Method = "pearson",
    permutations: int = 199,
    joint_permutations: int = 0,
    min_correlation: float = 0.2,
    min_described: float = 0.5,
    name: str = "joint",
    cluster: str = "cluster",
    seed: int = 0,
    overwrite: bool = False,
) -> JointAnalysis:
    """Ask whether domains go together, and whether one typology describes them all.

    Runs `mantel`, `cronbach` and `domain_pca`; `joint` and `joint_fit`; `joint_partitions`; and
    `dispersion`, on the people who have every domain.

    Parameters
    ----------
    domains
        Distance columns, or sequence columns, which get `om` with its defaults. By default, the
        distance columns that are not joint or, if there are none, the sequence columns.
    k
        The number of clusters, or several, of which the one with the widest silhouette on the
        joint distance is kept. By default, 2 to 10.
    how, domain_weights, align
        As in `joint`.
    method, correlation
        The `method` of `joint_partitions`, and that of `mantel`.
    permutations, joint_permutations
        For the tests of association; and for those of `joint_fit` and `joint_partitions`, each of
        which computes the joint distances again.
    min_correlation
        Domains join a block while their mean correlation with it is this high, and beyond chance.
    min_described
        The share of its own partition's R² that a domain needs to count as described.
    name, cluster
        The names of the two columns that are added.

    Examples
    --------
    >>> result = ps.datasets.domains(6, n=150).seq.joint_analysis(k=5)
    >>> result.blocks, result.undescribed
    ([['d1_om', 'd2_om'], ['d3_om', 'd4_om', 'd5_om']], ['d1_om', 'd2_om'])
    """
    check_options(correlation, permutations)
    check_choice("method", method, METHODS)
    whole_number("joint_permutations", joint_permutations, minimum=0)
    real_number("min_correlation", min_correlation, maximum=1)
    real_number("min_described", min_described, maximum=1)
    ks = None if k is None else cluster_counts(k)
    check_free(frame, [name, cluster], overwrite=overwrite)
    if name == cluster:
        raise SeqError(f"name and cluster are both {name!r}. Give the two columns different names.")
    table, names = _with_distances(frame, domains, overwrite)
    design: dict[str, Any] = {"how": how, "domain_weights": domain_weights, "align": align}
    table = joint(table, names, name=name, overwrite=overwrite, **design)
    cases = load_cases(table, name)
    complete = table.filter(cases.analysed)

    (association,) = associations(complete, names, correlation, permutations, None, None, seed)
    most = int(np.count_nonzero(cases.weight))
    ks = ks or [each for each in _USUAL_KS if each <= most]
    tests: dict[str, Any] = {"permutations": joint_permutations, "seed": seed}
    partitions = joint_partitions(complete, ks, joint=name, method=method, **tests)
    fit = joint_fit(complete, name, method=correlation, **tests)

    whole = partitions.filter(pl.col("without").is_null())
    widths = whole.filter(pl.col("distance") == name)["silhouette"].fill_null(-np.inf)
    chosen = ks[first_greatest(widths.to_numpy())]
    codes = partition_codes(cases.view, cases.weight, method, [chosen], seed=seed)[0]
    labels = cases.per_unit(cluster, numbered_by_size(codes, cases.weight))
    table = add_columns(table, [labels], inputs=cases.inputs, overwrite=overwrite, kind="clusters")
    spread = dispersion(table.filter(cases.analysed), cluster, distance=[*names, name])

    scores = whole.filter(pl.col("k") == chosen, pl.col("distance") != name)
    words = _plain_names(table, names)
    verdict = Verdict(association, scores, min_correlation, min_described, words)
    size = counted(chosen, "cluster")
    if len(ks) > 1:
        size += f", which have the widest silhouette of k = {ks[0]} to {ks[-1]}"
    findings = verdict.sentences(fit, spread, size)
    if left_out := int(np.count_nonzero(~cases.analysed)):
        findings.insert(1, f"{counted(left_out, 'row')} without every domain had to be left out.")
    return JointAnalysis(
        frame=table,
        domains=names,
        joint=name,
        cluster=cluster,
        k=chosen,
        mantel=association.mantel(),
        cronbach=association.cronbach(),
        pca=association.components(),
        fit=fit,
        partitions=partitions,
        dispersion=spread,
        blocks=verdict.blocks,
        alone=verdict.alone,
        undescribed=verdict.undescribed,
        findings=findings,
    )


def _plain_names(table: pl.DataFrame, distances: list[str]) -> dict[str, str]:
    """Call a distance such as ``work_om`` by its sequence column, unless that is ambiguous."""
    words = []
    for name in distances:
        sources = [source.column for source in lookup(table.get_column(name))[0].sources]
        words.append(sources[0] if sources == [name.rpartition("_")[0]] else name)
    pairs = zip(distances, words, strict=True)
    return {name: word if words.count(word) == 1 else name for name, word in pairs}


def _with_distances(
    frame: AnyFrame, domains: Columns | None, overwrite: bool
) -> tuple[pl.DataFrame, list[str]]:
    """Collect the frame, with OM for the domains that were given as sequence columns."""
    table = frame.lazy().collect()
    sequences = sequence_columns(table)
    if domains is None and (handle_keys(table) or not sequences):
        return table, domain_columns(table, None)
    names = sequences if domains is None else column_names(table, domains)
    if unmeasured := [name for name in names if name in sequences]:
        if not overwrite and (taken := [f"{n}_om" for n in unmeasured if f"{n}_om" in table]):
            raise SeqError(
                f"The frame already has {listing(taken)}. Name those distance columns to use "
                "them, or pass overwrite=True to compute them again with om()'s defaults."
            )
        table = om(table, unmeasured, overwrite=overwrite)
    return table, domain_columns(table, [f"{n}_om" if n in unmeasured else n for n in names])
