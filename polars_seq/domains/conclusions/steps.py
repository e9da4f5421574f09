"""The steps of a joint analysis, as they are taken for everyone and for each subgroup."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from polars_seq.clustering.labels import check_k
from polars_seq.core.columns.adding import add_columns
from polars_seq.core.groups import groups_of
from polars_seq.core.typing import Integers
from polars_seq.domains.chance.shared import Histories
from polars_seq.domains.conclusions.findings import Findings, about_differences
from polars_seq.domains.conclusions.memberships import cluster_numbers
from polars_seq.domains.conclusions.result import JointAnalysis
from polars_seq.domains.conclusions.verdict import Evidence
from polars_seq.domains.differences import mantel_difference
from polars_seq.domains.fit import fit_table
from polars_seq.domains.loading import JointCases, Run, imputed_subgroups, subgroup_table, where
from polars_seq.domains.mantel import Association, association_of
from polars_seq.domains.moments import Method
from polars_seq.domains.partitions import Typologies, dispersion_table
from polars_seq.domains.scaling import mds_table
from polars_seq.matrices.store import store_matrix
from polars_seq.stats.cases import Cases
from polars_seq.stats.pooling import pooled_tests

_USUAL_KS = range(2, 11)
_DIMENSIONS = 3
_PASSES_PER_DOMAIN = 10


@dataclass(frozen=True, eq=False)
class Steps:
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

    def evidence(self, everyone: JointCases, imputations: Sequence[Cases]) -> Evidence:
        """Gather what a subgroup's imputations show. Complete data are the only one."""
        ks = self.choices(imputations)
        if self.ks is not None and len(self.ks) == 1:
            ks = sorted({*ks, *replace(self, ks=None).choices(imputations)})
        tested = [self._tested(everyone, group) for group in imputations]
        return Evidence(tested, ks, self.min_correlation, self.min_described)

    def _tested(self, everyone: JointCases, group: Cases) -> tuple[Association, Typologies]:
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
        return association, Typologies(loaded, loaded.cases, self.method, self.seed)

    def choices(self, imputations: Sequence[Cases]) -> list[int]:
        """Return the numbers of clusters from which a partition is chosen."""
        most = min(np.count_nonzero(group.weight) for group in imputations)
        return self.ks or [k for k in _USUAL_KS if k <= most]

    def reduced_runs(self, evidence: Evidence) -> list[Run]:
        """Return the runs whose partitions are inspected, beside that of all the domains."""
        blocks = evidence.blocks if evidence.verdict == "blocks" else []
        return list(dict.fromkeys([*blocks, *self.chosen_runs]))

    def tables(self, evidence: Evidence) -> dict[str, Any]:
        """Return the tables of the first three steps, by their names in `JointAnalysis`."""
        pairs = zip(evidence.associations, evidence.imputations, strict=True)
        each = [self._tables(evidence, tests, typologies) for tests, (_, typologies) in pairs]
        return {name: pooled_tests([own[name] for own in each], {}) for name in each[0]}

    def _tables(
        self, evidence: Evidence, association: Association, typologies: Typologies
    ) -> dict[str, pl.DataFrame]:
        loaded = typologies.loaded
        group = loaded.cases
        runs = list(dict.fromkeys([*loaded.runs(None), *self.reduced_runs(evidence)]))
        joints = [typologies.view(run) for run in runs]
        tested = association.tested or loaded.tested(self.histories, group, self.seed)
        draws = self.joint_permutations
        ks = self.choices([own.group for _, own in evidence.imputations])
        return {
            "mantel": association.mantel(),
            "cronbach": association.cronbach(),
            "pca": association.components(),
            "fit": fit_table(
                loaded, runs, joints, group, tested, self.correlation, draws, self.seed
            ),
            "by_k": typologies.table(runs[:1], evidence.ks),
            "partitions": typologies.table(runs, ks, tested, draws),
            "mds": mds_table(loaded, runs[:1], typologies.view, group, _DIMENSIONS),
        }


def of_everyone(
    table: pl.DataFrame,
    loaded: JointCases,
    steps: Steps,
    words: list[str],
    cluster: str,
    overwrite: bool,
) -> JointAnalysis:
    cases = loaded.cases
    names = loaded.domains
    (imputations,) = imputed_subgroups(cases, steps.sample, steps.seed)
    for group in imputations:
        check_k(max(steps.ks or [1]), group.weight)
    evidence = steps.evidence(loaded, imputations)
    tables = steps.tables(evidence)
    columns = {loaded.everything: cluster}
    for run in steps.reduced_runs(evidence):
        columns[run] = "_".join([cluster, *(words[p] for p in run)])
    ks = steps.choices(imputations)
    sizes = {run: evidence.best_k(run, ks) for run in columns}

    added = []
    spreads = []
    for run, column in columns.items():
        numbers = cluster_numbers(loaded, imputations[0], evidence.typologies, run, sizes[run])
        added.append(cases.per_unit(column, numbers))
        spreads.append(_dispersion(evidence, imputations, numbers))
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
        *say.about_people(cases.n, round(np.count_nonzero(~cases.analysed) / len(imputations))),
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
        sampled=imputations[0].sampled,
    )


def _dispersion(evidence: Evidence, imputations: list[Cases], numbers: Integers) -> pl.DataFrame:
    """Return the clusters' spread, averaged over the imputations that have each."""
    tables = []
    for group, (_, typologies) in zip(imputations, evidence.imputations, strict=True):
        own = typologies.loaded
        views = dict(zip([*own.domains, own.name], [*own.domain_views, own.view], strict=True))
        clusters = groups_of(pl.Series(numbers[group.origin]))
        tables.append(dispersion_table(views, own.cases, clusters))
    by_cluster = pl.concat(tables).group_by("cluster", "distance", maintain_order=True)
    sizes = pl.col("n", "weight").sum() / len(tables)
    spread = by_cluster.agg(sizes, pl.col("dispersion", "ratio").mean())
    spread = spread.sort("cluster", maintain_order=True)
    return spread.with_columns(sampled=True) if imputations[0].sampled else spread


def with_subgroups(
    result: JointAnalysis,
    loaded: JointCases,
    groups: list[list[Cases]],
    steps: Steps,
    words: list[str],
) -> JointAnalysis:
    """Put the subgroups' tables in the place of everyone's, and add their verdicts."""
    tables = []
    findings = list(result.findings)
    for imputations in groups:
        group = imputations[0]
        evidence = steps.evidence(loaded, imputations)
        blocks = [[loaded.domains[p] for p in block] for block in evidence.blocks]
        summary = {
            "verdict": [evidence.verdict],
            "k": [evidence.best_k(loaded.everything, steps.choices(imputations))],
            "blocks": pl.Series([blocks], dtype=pl.List(pl.List(pl.String))),
        }
        tables.append(steps.tables(evidence) | {"subgroups": subgroup_table(group, summary, {})})
        findings.append(Findings(evidence, words).about_subgroup(where(group)))
    stacked: dict[str, Any] = {name: pl.concat([t[name] for t in tables]) for name in tables[0]}
    by, *others = loaded.cases.groups
    if not others and stacked["subgroups"][by].count() > 1:
        options: dict[str, Any] = {"method": steps.correlation, "sample": steps.sample}
        if steps.histories is not None and steps.histories.named_states is not None:
            options["shared_states"] = steps.histories.named_states
        complete = result.frame.filter(loaded.cases.analysed)
        difference = mantel_difference(complete, result.domains, by=by, seed=steps.seed, **options)
        findings += about_differences(difference, by, dict(zip(result.domains, words, strict=True)))
        stacked["difference"] = difference
    return replace(result, **stacked, findings=findings, everyone=result)
