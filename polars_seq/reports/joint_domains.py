"""The joint analysis of several domains, from sequences to a report."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from polars_seq import plots
from polars_seq.core.errors import SeqError, counted, noting_warnings
from polars_seq.core.frames import column_names, require_columns
from polars_seq.core.handles import handle_keys
from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.distances.distance import om
from polars_seq.domains.alignment import Align
from polars_seq.domains.analysis import JointAnalysis, joint_analysis
from polars_seq.domains.fit import joint_partitions
from polars_seq.domains.mantel import mantel
from polars_seq.domains.moments import Method
from polars_seq.measures.recipes.joint import How
from polars_seq.reports import wording
from polars_seq.reports.document import Exhibit, Report, Section
from polars_seq.reports.files import output_folder, write_report
from polars_seq.reports.own_columns import set_aside
from polars_seq.reports.script import begin
from polars_seq.sequences.columns import sequence_columns
from polars_seq.sequences.encoding import Missing

_JOINT = {
    "costs": "multichannel optimal matching, with the domains' costs summed",
    "states": "optimal matching on the combined states, with transition-rate costs and indel 1",
    "distances": "the sum of the domains' distances",
}


def joint_report(
    frame: AnyFrame,
    out: str | os.PathLike[str],
    *,
    sequences: Columns | None = None,
    costs: Any = None,
    indel: Any = None,
    missing: Missing | None = None,
    norm: str | None = None,
    k: int | None = None,
    how: How = "costs",
    domain_weights: Sequence[float] | Mapping[str, float] | None = None,
    align: Align = "periods",
    method: str = "ward",
    correlation: Method = "pearson",
    permutations: int = 199,
    by: str | None = None,
    id: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Report:
    """Run the four steps of `joint_analysis`, and write a report into `out` like `deviant_report`.

    Parameters
    ----------
    sequences, costs, indel, missing, norm
        The domains and their options, as in `om`. The frame's own distances are used if it has
        some and none of these is given.
    k, how, domain_weights, align, method, correlation, permutations
        As in `joint_analysis`.
    by
        A column of subgroups, within which the domains' association is also reported.
    id, overwrite
        As in `deviant_report`.

    Examples
    --------
    >>> report = ps.datasets.domains(1, n=60).seq.joint_report("results", sequences=["d1", "d2"])
    >>> report.cases.columns
    ['id', 'cluster']
    """
    folder = output_folder(out, overwrite=overwrite)
    require_columns(frame, [name for name in (by, id) if name is not None])
    measuring = {"costs": costs, "indel": indel, "missing": missing, "norm": norm}
    names = sequence_columns(frame) if sequences is None else column_names(frame, sequences)
    options: dict[str, Any] = {
        "k": k, "how": how, "domain_weights": domain_weights, "align": align, "method": method,
        "correlation": correlation, "permutations": permutations, "seed": seed,
    }  # fmt: skip
    script = begin(frame)
    data = script.frames["data"]

    with noting_warnings() as notes:
        renamed = set_aside(script, "lives", ["joint", "cluster", *(f"{n}_om" for n in names)])
        groups, person = (None if n is None else renamed.get(n, n) for n in (by, id))
        domains = None
        distances = "those of the data's own distance columns"
        if sequences is not None or wording.given(measuring) or not handle_keys(data):
            if len(names) < 2:
                raise SeqError(
                    "A joint analysis needs two or more sequence columns. Add them with "
                    "join_domains()."
                )
            om_options = wording.OM_DEFAULTS | wording.given(measuring)
            script.apply("lives", om, names, **om_options, overwrite=True)
            domains = [f"{name}_om" for name in names]
            distances = wording.about_om(om_options)
        result = script.apply("result = lives", joint_analysis, domains, **options, overwrite=True)
        sections = [
            _association(result, groups, options),
            _fit(result),
            _clusters(result, options),
            _inspection(result),
        ]
    named = None if sequences is None else names
    repeated = {"sequences": named, **measuring, **options, "by": by, "id": id}
    script.repeat(joint_report, folder, repeated)

    about = "; ".join(f"{name}, {wording.about_sequences(data, name)}" for name in names)
    chosen = "as asked" if k is not None else "the number with the widest silhouette"
    tests = (
        f"one-sided tests on {counted(permutations, 'permutation')} of people"
        if permutations
        else "no tests"
    )
    settings = (
        f"We analysed these domains by Piccarreta's joint sequence analysis: {about}. "
        f"{wording.about_weights(data)} Each domain's distances were {distances}. The joint "
        f"distance was {_JOINT[how]} (domain weights: {domain_weights or 'equal'}; aligned by "
        f"{align}). Association was measured by {correlation.capitalize()} correlations between "
        f"the distances, with {tests}. {counted(result.k, 'cluster')}, {chosen}, were formed on "
        f"the joint distance by {wording.CLUSTERINGS[method]}, and judged by R² on squared "
        "distances. Domains formed a block at a mean correlation of 0.2 or more, and counted as "
        f"described at half the R² of their own partition. {wording.about_software(seed)}"
    )
    report = Report(
        title="Joint sequence analysis of several life domains",
        findings=result.findings,
        sections=sections,
        methods=" ".join([*script.about_input, settings]),
        code=str(script),
        frame=result.frame,
        cases=wording.cases_table(result.frame, person, [result.cluster]),
        notes=list(notes),
    )
    write_report(report, folder)
    return report


def _association(result: JointAnalysis, by: str | None, options: dict[str, Any]) -> Section:
    parts: list[str | Exhibit] = [
        "Do people who are alike in one domain tend to be alike in another? The Mantel coefficient "
        "correlates two domains' distances, and Cronbach's α sums up all of them. A value "
        "above the chance level exceeds what 95% of random pairings of people give."
    ]
    if len(result.domains) > 2:
        heat_map = plots.mantel(result.mantel)
        scree = plots.scree(result.pca)
        loadings = plots.loadings(result.pca)
        parts += [
            Exhibit("mantel", "Correlations between the domains' distances.", heat_map),
            Exhibit("scree", "Each eigenvalue above 1 stands for a block of domains.", scree),
            Exhibit("loadings", "The domains that load together form a block.", loadings),
        ]
    about_alpha = "Cronbach's α. It rises without a domain that is the odd one out."
    parts += [
        _table("mantel", "Mantel correlations.", result.mantel),
        _table("cronbach", about_alpha, result.cronbach, pl.col("alpha").is_not_null()),
        _table("pca", "Principal components of the correlations.", result.pca),
    ]
    if by is not None:
        tests = {name: options[name] for name in ("permutations", "seed")}
        table = mantel(result.frame, result.domains, method=options["correlation"], by=by, **tests)
        caption = f"Mantel correlations within each group of {by}."
        parts.append(_table("mantel_by_group", caption, table))
    return Section("Are the domains associated?", parts)


def _fit(result: JointAnalysis) -> Section:
    parts: list[str | Exhibit] = [
        "Each domain's distances are correlated with the joint distance, and with the joint "
        "distance made without one domain. SSC is the sum of the squared correlations.",
        Exhibit("joint_fit", "Correlations with the joint distances.", plots.joint_fit(result.fit)),
        _table("joint_fit", "The same, with SSC.", result.fit),
    ]
    return Section("Does the joint distance represent them?", parts)


def _clusters(result: JointAnalysis, options: dict[str, Any]) -> Section:
    by_k = result.partitions.filter(pl.col("without").is_null())
    if options["k"] is not None and result.k > 2:  # One k would draw no line.
        ks = range(2, result.k + 1)
        clustering = {name: options[name] for name in ("method", "seed")}
        by_k = joint_partitions(result.frame, ks, joint=result.joint, without=[], **clustering)
    caption = (
        "R² and silhouette of the joint partition on each distance. Dashed lines are the R² of a "
        "domain's own partition, its ceiling."
    )
    at_k = f"At {counted(result.k, 'cluster')}, also with each domain left out of the clustering."
    parts: list[str | Exhibit] = [
        Exhibit("joint_partitions", caption, plots.joint_partitions(by_k)),
        _table("joint_partitions", at_k, result.partitions, pl.col("k") == result.k),
    ]
    return Section("Do the clusters describe each domain?", parts)


def _inspection(result: JointAnalysis) -> Section:
    lines = plots.joint_index(result.frame, result.cluster, distance=result.joint)
    caption = (
        "Each cluster's dispersion as a ratio to that of all cases: near 0 is tight, and near 1 "
        "describes nothing."
    )
    parts: list[str | Exhibit] = [
        Exhibit("clusters", "A person is on the same line in every panel of their column.", lines),
        Exhibit("dispersion", caption, plots.dispersion(result.dispersion)),
        _table("dispersion", "The same, with the clusters' sizes.", result.dispersion),
    ]
    return Section("The clusters", parts)


def _table(name: str, caption: str, table: pl.DataFrame, rows: pl.Expr | bool = True) -> Exhibit:
    """Save a whole table, and show some rows of it without the columns that say nothing."""
    is_unweighted = table["weight"].is_close(table["n"]).all()
    hidden = ["sampled", "weight"] if is_unweighted else ["sampled"]
    return Exhibit(name, caption, table, table.filter(rows).drop(hidden, strict=False))
