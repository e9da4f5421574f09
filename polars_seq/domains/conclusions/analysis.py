"""The four steps of a joint sequence analysis in one call, and their verdict in plain words."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from polars_seq.clustering.labels import check_k
from polars_seq.clustering.partitions import METHODS
from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.columns.handles import handle_keys
from polars_seq.core.errors import SeqError, check_choice, listing, real_number, whole_number
from polars_seq.core.frames import column_names, optional_columns
from polars_seq.core.groups import groups_of
from polars_seq.core.interface.display import Displayed
from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.distances.distance import om
from polars_seq.domains.alignment import Align
from polars_seq.domains.chance.shared import (
    Histories,
    SharedStates,
    check_shared_states,
    load_histories,
)
from polars_seq.domains.conclusions.findings import Findings, about_differences
from polars_seq.domains.conclusions.memberships import cluster_numbers
from polars_seq.domains.conclusions.verdict import Evidence, Verdict
from polars_seq.domains.fit import fit_table
from polars_seq.domains.joining import joint
from polars_seq.domains.loading import (
    JointCases,
    Run,
    Without,
    correlated_subgroups,
    domain_columns,
    subgroup_table,
    where,
)
from polars_seq.domains.mantel import association_of, mantel_difference
from polars_seq.domains.moments import Method, check_options
from polars_seq.domains.partitions import Typologies, cluster_counts, dispersion_table
from polars_seq.domains.scaling import mds_table
from polars_seq.matrices.handles import lookup
from polars_seq.matrices.store import Store, store_matrix
from polars_seq.measures.recipes.joint import How, Joint
from polars_seq.sequences.columns import sequence_columns, time_axes
from polars_seq.stats.cases import Cases, load_aligned
from polars_seq.stats.permutations import MAX_PEOPLE

_USUAL_KS = range(2, 11)
_DIMENSIONS = 3
# The steps read about two matrices for each domain, several times over. Past this many distinct
# sequences that takes minutes and gigabytes, for figures that a sample gives to two decimals.
_MOST_UNSAMPLED = 10_000
_PASSES_PER_DOMAIN = 10


@dataclass(frozen=True, eq=False)
class JointAnalysis(Displayed):
    """The tables and findings of `joint_analysis`. Printing it gives the findings."""

    frame: pl.DataFrame
    """All the rows, with the domains' distances, the joint distance and the cluster."""
    domains: list[str]
    """The domains' distance columns."""
    joint: str
    cluster: str
    k: int
    verdict: Verdict
    """``"joint"``, ``"blocks"``, ``"separate"`` (associated, but no one typology serves) or
    ``"no_evidence"``."""
    mantel: pl.DataFrame
    cronbach: pl.DataFrame
    pca: pl.DataFrame
    fit: pl.DataFrame
    partitions: pl.DataFrame
    by_k: pl.DataFrame
    """`joint_partitions` of all the domains, for each k that the verdict rests on."""
    mds: pl.DataFrame
    """The table of `joint_mds`."""
    dispersion: pl.DataFrame
    reduced: pl.DataFrame
    """`dispersion` of the partitions of each block and each item of `without`, after ``without``
    and the ``column`` of `frame` that has the partition."""
    blocks: list[list[str]]
    """The sets of two or more associated domains that one typology describes."""
    alone: list[str]
    """The domains that are in no block."""
    undescribed: list[str]
    """The domains that the joint partition fails to describe."""
    findings: list[str]
    """All this in plain words, a sentence or two each."""
    sampled: bool
    """Whether the tables and the verdict rest on a sample."""
    subgroups: pl.DataFrame | None = None
    """With `by`, each subgroup's ``verdict``, ``k`` and ``blocks``."""
    difference: pl.DataFrame | None = None
    """With one column in `by`, the table of `mantel_difference`."""
    everyone: JointAnalysis | None = None
    """With `by`, the analysis without it."""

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
    shared_states: SharedStates = "auto",
    without: Without = (),
    by: Columns | None = None,
    sample: int | Literal["auto"] | None = "auto",
    min_correlation: float = 0.2,
    min_described: float = 0.5,
    name: str = "joint",
    cluster: str = "cluster",
    seed: int = 0,
    overwrite: bool = False,
) -> JointAnalysis:
    """Ask whether domains go together, and whether one typology describes them all.

    Runs `mantel`, `cronbach` and `domain_pca`; `joint` and `joint_fit`; `joint_partitions` and
    `joint_mds`; and `dispersion`, on the people who have every domain. The ``verdict`` rests on
    the tests of association, and on whether any number of clusters describes all the domains.

    Parameters
    ----------
    domains
        Distance columns, or sequence columns, which get `om` with its defaults. By default, the
        distance columns that are not joint or, if there are none, the sequence columns.
    k
        The number of clusters, or several; by default, 2 to 10. Of those that describe every
        domain, or else of all, the one with the widest silhouette is kept. The verdict looks at
        the several, or at 2 to 10 beside the one.
    how, domain_weights, align
        As in `joint`.
    method, correlation
        The `method` of `joint_partitions`, and that of `mantel`.
    permutations, joint_permutations
        For the tests of association; and for those of `joint_fit` and `joint_partitions`, each of
        which computes the joint distances again.
    shared_states
        As in `mantel`.
    without
        Each item, a domain or a list of them, is left out of one more partition, which gets a
        column such as ``cluster_work_home``. So does each block that is found.
    by
        Columns whose subgroups are also analysed apart. The tables from ``mantel`` to ``mds`` are
        then theirs, and ``subgroups`` has their verdicts; the clusters and the rest are everyone's.
    sample
        Analyse this many people, and as many of each subgroup; the others join the nearest
        medoid. ``"auto"`` draws 5,000 past 10,000 distinct sequences. None uses everyone.
    min_correlation
        An association is weak below this, after allowing for chance. Domains that no one typology
        describes are split where it is weak.
    min_described
        The share of its own partition's R² that a domain needs to count as described.
    name, cluster
        The names of the two columns that are added.

    Examples
    --------
    >>> result = ps.datasets.domains(6, n=150).seq.joint_analysis(k=5)
    >>> result.verdict, result.blocks
    ('blocks', [['d1_om', 'd2_om'], ['d3_om', 'd4_om', 'd5_om']])
    """
    check_options(correlation, permutations)
    check_choice("method", method, METHODS)
    is_tested = whole_number("joint_permutations", joint_permutations, minimum=0) + permutations > 0
    check_shared_states(shared_states, is_tested)
    real_number("min_correlation", min_correlation, maximum=1)
    real_number("min_described", min_described, maximum=1)
    ks = None if k is None else cluster_counts(k)
    check_free(frame, [name, cluster], overwrite=overwrite)
    if name == cluster:
        raise SeqError(f"name and cluster are both {name!r}. Give the two columns different names.")
    is_automatic = isinstance(sample, str) and sample == "auto"
    size = None if is_automatic or sample is None else whole_number("sample", sample)
    groupings = optional_columns(frame, by)
    table = frame.lazy().collect()
    table, names = _with_distances(table, domains, overwrite)
    design: dict[str, Any] = {"how": how, "domain_weights": domain_weights, "align": align}
    table = joint(table, names, name=name, store=storing(table), overwrite=overwrite, **design)
    loaded = _load(table, names, name, [])
    if is_automatic and len(loaded.cases) > _MOST_UNSAMPLED:
        size = MAX_PEOPLE
    steps = _Steps(
        histories=load_histories(loaded.cases, shared_states, is_tested),
        chosen_runs=list(loaded.runs(() if without is None else without))[1:],
        ks=ks,
        method=method,
        correlation=correlation,
        permutations=permutations,
        joint_permutations=joint_permutations,
        min_correlation=min_correlation,
        min_described=min_described,
        sample=size,
        seed=seed,
    )
    words = _plain_names(table, names)
    parts = _load(table, names, name, groupings) if groupings else None
    groups = correlated_subgroups(parts.cases, size, seed) if parts else []
    result = _of_everyone(table, loaded, steps, words, cluster, overwrite)
    return _with_subgroups(result, parts, groups, steps, words) if parts else result


def storing(table: pl.DataFrame) -> Store:
    """Say whether to store a whole matrix now. That of many rows may never be read."""
    return "auto" if table.height <= _MOST_UNSAMPLED else False


@dataclass(frozen=True, eq=False)
class _Steps:
    """The options of an analysis, to apply to everyone and to each subgroup."""

    histories: Histories | None
    chosen_runs: list[Run]
    ks: list[int] | None
    method: str
    correlation: Method
    permutations: int
    joint_permutations: int
    min_correlation: float
    min_described: float
    sample: int | None
    seed: int

    def evidence(self, everyone: JointCases, group: Cases) -> Evidence:
        """Test a subgroup's or a sample's association, on matrices of its own."""
        loaded = everyone.among(group)
        loaded.view.require_passes(_PASSES_PER_DOMAIN * len(loaded.domains), "A joint analysis")
        for view in (*loaded.domain_views, loaded.view):
            store_matrix(view.matrix, "auto")
        association = association_of(
            loaded.domains,
            loaded.domain_views,
            loaded.cases,
            self.histories if self.permutations else None,
            self.correlation,
            self.permutations,
            self.seed,
        )
        ks = self.choices(group)
        if self.ks is not None and len(self.ks) == 1:
            ks = sorted({*ks, *replace(self, ks=None).choices(group)})
        typologies = Typologies(loaded, loaded.cases, self.method, self.seed)
        return Evidence(association, typologies, ks, self.min_correlation, self.min_described)

    def choices(self, group: Cases) -> list[int]:
        """Return the numbers of clusters from which a partition is chosen."""
        return self.ks or [k for k in _USUAL_KS if k <= np.count_nonzero(group.weight)]

    def reduced_runs(self, evidence: Evidence) -> list[Run]:
        """Return the runs whose partitions are inspected, beside that of all the domains."""
        blocks = evidence.blocks if evidence.verdict == "blocks" else []
        return list(dict.fromkeys([*blocks, *self.chosen_runs]))

    def tables(self, evidence: Evidence) -> dict[str, Any]:
        """Return the tables of the first three steps, by their names in `JointAnalysis`."""
        association = evidence.association
        typologies = evidence.typologies
        loaded = typologies.loaded
        group = loaded.cases
        runs = list(dict.fromkeys([*loaded.runs(None), *self.reduced_runs(evidence)]))
        joints = [typologies.view(run) for run in runs]
        tested = association.tested or loaded.tested(self.histories, group, self.seed)
        draws = self.joint_permutations
        return {
            "mantel": association.mantel(),
            "cronbach": association.cronbach(),
            "pca": association.components(),
            "fit": fit_table(
                loaded, runs, joints, group, tested, self.correlation, draws, self.seed
            ),
            "by_k": typologies.table(runs[:1], evidence.ks),
            "partitions": typologies.table(runs, self.choices(group), tested, draws),
            "mds": mds_table(loaded, runs[:1], typologies.view, group, _DIMENSIONS),
        }


def _load(table: pl.DataFrame, names: list[str], name: str, by: list[str]) -> JointCases:
    """Load the joint distance, with its units in the order that `mantel` gives them."""
    cases = load_aligned(table, [*sorted(names), name], by=by, columns=time_axes(table))
    return JointCases(name, cases, Joint.of(cases.views[name].matrix.recipe), names)


def _of_everyone(
    table: pl.DataFrame,
    loaded: JointCases,
    steps: _Steps,
    words: list[str],
    cluster: str,
    overwrite: bool,
) -> JointAnalysis:
    cases = loaded.cases
    names = loaded.domains
    (group,) = correlated_subgroups(cases, steps.sample, steps.seed)
    check_k(max(steps.ks or [1]), group.weight)
    evidence = steps.evidence(loaded, group)
    tables = steps.tables(evidence)
    typologies = evidence.typologies
    own = typologies.loaded
    views = dict(zip([*names, loaded.name], [*own.domain_views, own.view], strict=True))
    columns = {loaded.everything: cluster}
    for run in steps.reduced_runs(evidence):
        columns[run] = "_".join([cluster, *(words[p] for p in run)])
    ks = steps.choices(group)
    sizes = {run: evidence.best_k(run, ks) for run in columns}

    added = []
    spreads = []
    for run, column in columns.items():
        numbers = cluster_numbers(loaded, group.origin, typologies, run, sizes[run])
        added.append(cases.per_unit(column, numbers))
        spread = dispersion_table(views, own.cases, groups_of(pl.Series(numbers[group.origin])))
        spreads.append(spread.with_columns(sampled=True) if group.sampled else spread)
    inputs = cases.inputs.select(
        pl.selectors.by_name(loaded.name), ~pl.selectors.by_name(loaded.name, *names)
    )
    table = add_columns(table, added, inputs=inputs, overwrite=overwrite, kind="clusters")
    reduced = pl.concat(
        spread.select(
            pl.lit(loaded.left_out(run), pl.String).alias("without"),
            pl.lit(column).alias("column"),
            pl.all(),
        )
        for (run, column), spread in zip(columns.items(), spreads, strict=True)
    )

    k = sizes[loaded.everything]
    described = evidence.described(loaded.everything)[evidence.ks.index(k)]
    say = Findings(evidence, words)
    findings = [
        *say.about_people(cases.n, int(np.count_nonzero(~cases.analysed))),
        *say.about_association(),
        say.about_fit(tables["fit"]),
        *say.about_partition(k, ks, spreads[0]),
        *(say.about_reduced(run, sizes[run], columns[run]) for run in list(columns)[1:]),
        say.advice(),
    ]
    return JointAnalysis(
        frame=table,
        domains=names,
        joint=loaded.name,
        cluster=cluster,
        k=k,
        verdict=evidence.verdict,
        **tables,
        dispersion=spreads[0],
        reduced=reduced.drop_nulls("without"),
        blocks=[[names[p] for p in block] for block in evidence.blocks],
        alone=[names[p] for p in evidence.alone],
        undescribed=[names[p] for p in np.flatnonzero(~described)],
        findings=findings,
        sampled=group.sampled,
    )


def _with_subgroups(
    result: JointAnalysis, loaded: JointCases, groups: list[Cases], steps: _Steps, words: list[str]
) -> JointAnalysis:
    """Put the subgroups' tables in the place of everyone's, and add their verdicts."""
    tables = []
    findings = list(result.findings)
    for group in groups:
        evidence = steps.evidence(loaded, group)
        blocks = [[loaded.domains[p] for p in block] for block in evidence.blocks]
        summary = {
            "verdict": [evidence.verdict],
            "k": [evidence.best_k(loaded.everything, steps.choices(group))],
            "blocks": pl.Series([blocks], dtype=pl.List(pl.List(pl.String))),
        }
        tables.append(steps.tables(evidence) | {"subgroups": subgroup_table(group, summary, {})})
        findings.append(Findings(evidence, words).about_subgroup(where(group)))
    stacked: dict[str, Any] = {name: pl.concat([t[name] for t in tables]) for name in tables[0]}
    by, *others = loaded.cases.groups
    if not others and stacked["subgroups"][by].count() > 1:
        options: dict[str, Any] = {"method": steps.correlation, "sample": steps.sample}
        complete = result.frame.filter(loaded.cases.analysed)
        difference = mantel_difference(complete, result.domains, by=by, seed=steps.seed, **options)
        findings += about_differences(difference, by, dict(zip(result.domains, words, strict=True)))
        stacked["difference"] = difference
    return replace(result, **stacked, findings=findings, everyone=result)


def _plain_names(table: pl.DataFrame, distances: list[str]) -> list[str]:
    """Call a distance such as ``work_om`` by its sequence column, unless that is ambiguous."""
    words = []
    for name in distances:
        sources = [source.column for source in lookup(table.get_column(name))[0].sources]
        words.append(sources[0] if sources == [name.rpartition("_")[0]] else name)
    pairs = zip(distances, words, strict=True)
    return [word if words.count(word) == 1 else name for name, word in pairs]


def _with_distances(
    table: pl.DataFrame, domains: Columns | None, overwrite: bool
) -> tuple[pl.DataFrame, list[str]]:
    """Add OM for the domains that were given as sequence columns, and name the distances."""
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
        table = om(table, unmeasured, store=storing(table), overwrite=overwrite)
    return table, domain_columns(table, [f"{n}_om" if n in unmeasured else n for n in names])
