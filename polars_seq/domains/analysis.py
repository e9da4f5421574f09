"""The four steps of a joint sequence analysis in one call, and their verdict in plain words."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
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
from polars_seq.domains.fit import cluster_counts, dispersion, joint_fit, joint_partitions
from polars_seq.domains.joining import joint
from polars_seq.domains.loading import domain_columns
from polars_seq.domains.mantel import Association, alphas, associations, principal_components
from polars_seq.domains.moments import Method, check_options
from polars_seq.matrices.handles import lookup
from polars_seq.measures.recipes.joint import How
from polars_seq.sequences.columns import sequence_columns
from polars_seq.stats.cases import load_cases

_USUAL_KS = range(2, 11)
_SIGNIFICANT = 0.05
# At this dispersion ratio a cluster is as varied as the whole sample.
_LOOSE = 1.0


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


@dataclass(frozen=True, eq=False)
class Verdict:
    """What the tables say. `scores` has each domain's R² and ceiling in the chosen partition.

    `words` has what the sentences call each distance column.
    """

    association: Association
    scores: pl.DataFrame
    min_correlation: float
    min_described: float
    words: Mapping[str, str]

    @cached_property
    def groups(self) -> list[list[int]]:
        """Domains by position, merged while their mean correlation is high and beyond chance."""
        groups = [[p] for p in range(len(self.words))]
        test = self.association.test
        while len(groups) > 1:
            pairs = list(combinations(groups, 2))
            means = np.array([self.association.r[np.ix_(*pair)].mean() for pair in pairs])
            first, second = pairs[first_greatest(means)]
            between = np.ix_(first, second)
            by_chance = test is not None and test.p_value[between].min() > _SIGNIFICANT
            if means.max() < self.min_correlation or by_chance:
                break
            others = [group for group in groups if group not in (first, second)]
            groups = sorted([sorted(first + second), *others])
        return groups

    @property
    def blocks(self) -> list[list[str]]:
        names = self.association.names
        return [[names[p] for p in group] for group in self.groups if len(group) > 1]

    @property
    def alone(self) -> list[str]:
        return [self.association.names[group[0]] for group in self.groups if len(group) == 1]

    @property
    def undescribed(self) -> list[str]:
        poor = pl.col("pseudo_r2_sq") < self.min_described * pl.col("ceiling")
        return self.scores.filter(poor)["distance"].to_list()

    def sentences(self, fit: pl.DataFrame, dispersion: pl.DataFrame, k: str) -> list[str]:
        """Return the findings of the four steps, then the advice that follows from them."""
        groups = sorted(self.groups, key=lambda group: len(group) == 1)
        return [
            self._overall(),
            *map(self._about_group, groups if len(self.association.names) > 2 else groups[:1]),
            _about_fit(fit, self.words),
            *self._about_partition(k),
            *self._about_clusters(dispersion),
            self._advice(),
        ]

    def _spoken(self, names: Sequence[str]) -> list[str]:
        return [self.words[name] for name in names]

    def _overall(self) -> str:
        names = self._spoken(self.association.names)
        alpha, *without = alphas(self.association.r)
        eigenvalues, _ = principal_components(self.association.r)
        text = f"Among {counted(self.association.group.n, 'person', 'people')} with "
        text += "both domains, " if len(names) == 2 else f"all {len(names)} domains, "
        text += f"Cronbach's alpha is {alpha:.2f}" if np.isfinite(alpha) else "alpha is undefined"
        if len(names) == 2:
            return text + "."
        best = np.nan_to_num(without, nan=-np.inf)
        if best.max() > alpha + 0.005:  # A smaller rise would not show in two decimals.
            text += f" ({best.max():.2f} without {names[best.argmax()]})"
        leading = _joined([f"{value:.2f}" for value in eigenvalues[:3]])
        return f"{text}; the largest eigenvalues are {leading}."

    def _about_group(self, group: list[int]) -> str:
        r = self.association.r
        test = self.association.test
        names = self._spoken(self.association.names)
        if len(group) > 1:
            within = [r[pair] for pair in combinations(group, 2)]
            span = dict.fromkeys(f"{value:.2f}" for value in (min(within), max(within)))
            return f"{_joined([names[p] for p in group])} form a block (r = {' to '.join(span)})."
        (p,) = group
        q = max((q for q in range(len(names)) if q != p), key=lambda q: r[p, q])
        text = f"{names[p]} stands alone: its strongest correlation is {r[p, q]:.2f}"
        text += f", with {names[q]}"
        if len(names) == 2:
            text = f"{_joined(names)} each stand alone: their correlation is {r[p, q]:.2f}"
        if test is None:
            return text + "."
        p_value = test.p_value[p, q]
        reading = "beyond" if p_value <= _SIGNIFICANT else "within"
        return f"{text}, which is {reading} chance (p = {p_value:.2g})."

    def _about_partition(self, k: str) -> list[str]:
        scores = self.scores.select("distance", "pseudo_r2_sq", "ceiling")
        shown = {
            name: f"{self.words[name]} (R² {r2:.2f}; clustered alone, {ceiling:.2f})"
            for name, r2, ceiling in scores.rows()
        }
        poor = [shown.pop(name) for name in self.undescribed]
        lines = [f"The joint partition has {k}."]
        if shown:
            lines.append(f"It describes {_joined(list(shown.values()))}.")
        if poor:
            lines.append(f"It fails to describe {_joined(poor, 'or')}.")
        return lines

    def _about_clusters(self, dispersion: pl.DataFrame) -> list[str]:
        lines = []
        for name in self.association.names:
            loose = dispersion.filter(pl.col("distance") == name, pl.col("ratio") >= _LOOSE)
            if name not in self.undescribed and loose.height:
                which = _joined([str(cluster) for cluster in loose["cluster"]])
                subject = f"Clusters {which} are" if loose.height > 1 else f"Cluster {which} is"
                lines.append(
                    f"{subject} no more alike in {self.words[name]} than the whole sample."
                )
        return lines

    def _advice(self) -> str:
        if not self.undescribed and len(self.groups) == 1:
            return "A joint analysis of all the domains is supported."
        if not self.undescribed:
            return (
                f"Although some domains correlate weakly, the joint partition reaches at least "
                f"{self.min_described:.0%} of the R² of each domain's own. That happens when one "
                "type of sequence matches several in another domain, or when the clusters simply "
                "cross the domains' own types: the index plot shows which."
            )
        if len(self.groups) == 1:
            return (
                f"The domains are associated, but read the clusters without "
                f"{_joined(self._spoken(self.undescribed))}, or use more clusters or other "
                "domain weights."
            )
        parts = [f"{_joined(self._spoken(block))} jointly" for block in self.blocks]
        if alone := self._spoken(self.alone):
            parts.append(f"{_joined(alone)} {'each ' * (len(alone) > 1)}on its own")
        return (
            f"One typology does not serve all the domains. Consider analysing {'; '.join(parts)}."
        )


def _about_fit(fit: pl.DataFrame, words: Mapping[str, str]) -> str:
    whole = fit.filter(pl.col("without").is_null()).sort("r", maintain_order=True)
    (least, low), (most, high) = whole.select("domain", "r")[[0, -1]].rows()
    return (
        f"The joint distance correlates from {low:.2f} with {words[least]} to {high:.2f} with "
        f"{words[most]} (mean squared correlation {whole['mean_ssc'][0]:.2f})."
    )


def _joined(words: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else words[0]
