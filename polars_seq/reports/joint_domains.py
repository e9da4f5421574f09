"""The joint analysis of several domains, from sequences to a report."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from polars_seq import plots
from polars_seq.core.columns.handles import handle_keys
from polars_seq.core.errors import SeqError, counted, noting_warnings
from polars_seq.core.frames import column_names, require_columns
from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.disclosure.cells import MERGED, is_small, min_cell
from polars_seq.disclosure.masking import group_numbers
from polars_seq.distances.distance import om
from polars_seq.domains.alignment import Align
from polars_seq.domains.chance.shared import SharedStates
from polars_seq.domains.conclusions.analysis import JointAnalysis, joint_analysis, storing
from polars_seq.domains.loading import Without
from polars_seq.domains.moments import Method
from polars_seq.matrices.handles import lookup
from polars_seq.measures.recipes.joint import How
from polars_seq.reports import wording
from polars_seq.reports.document import Report, Section
from polars_seq.reports.drawing import draws_ahead
from polars_seq.reports.files import output_folder, write_report
from polars_seq.reports.imputing import impute_gaps, missingness_findings, take_first_imputation
from polars_seq.reports.own_columns import set_aside
from polars_seq.reports.protected import Protected
from polars_seq.reports.script import begin
from polars_seq.sequences.columns import sequence_columns
from polars_seq.sequences.encoding import Missing
from polars_seq.sequences.weights import read_weights
from polars_seq.stats.cases import load_cases

_JOINT = {
    "costs": "multichannel optimal matching, with the domains' costs summed",
    "states": "optimal matching on the combined states, with transition-rate costs and indel 1",
    "distances": "the sum of the domains' distances",
}


@draws_ahead
def joint_report(
    frame: AnyFrame,
    out: str | os.PathLike[str],
    *,
    sequences: Columns | None = None,
    costs: Any = None,
    indel: Any = None,
    missing: Missing | Literal["observed", "impute"] | None = None,
    norm: str | None = None,
    k: int | None = None,
    how: How = "costs",
    domain_weights: Sequence[float] | Mapping[str, float] | None = None,
    align: Align = "periods",
    method: str = "ward",
    correlation: Method = "pearson",
    permutations: int = 199,
    shared_states: SharedStates = "auto",
    without: Without = None,
    sample: int | Literal["auto"] | None = "auto",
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
    k, how, domain_weights, align, method, correlation, permutations, shared_states, without, sample
        As in `joint_analysis`.
    by
        A column of subgroups, each of which gets a verdict, and whose correlations are compared.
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
    script = begin(frame, "Measure each domain, and analyse them together")
    data = script.frames["data"]
    if sample is None:  # The code leaves out a None, so it asks for as many as there are.
        sample = max(round(read_weights(data).people.sum()), 1)
    if isinstance(sample, int) and is_small(sample):
        raise SeqError(f"Under min_cell={min_cell()}, {sample} people are too few. Use more.")
    options: dict[str, Any] = {
        "k": k, "how": how, "domain_weights": domain_weights, "align": align, "method": method,
        "correlation": correlation, "permutations": permutations, "shared_states": shared_states,
        "without": without, "sample": sample, "seed": seed,
    }  # fmt: skip

    with noting_warnings() as notes:
        renamed = set_aside(script, "lives", ["joint", "cluster", *(f"{n}_om" for n in names)])
        groups, person = (None if n is None else renamed.get(n, n) for n in (by, id))
        domains = None
        if sequences is not None or wording.given(measuring) or not handle_keys(data):
            if len(names) < 2:
                raise SeqError(
                    "A joint analysis needs two or more sequence columns. Add them with "
                    "join_domains()."
                )
            om_options = wording.given(measuring)
            if missing == "impute":
                script.about_input.append(
                    impute_gaps(script, names, [groups] if groups else [], 1, seed)
                )
                take_first_imputation(script)
                om_options["missing"] = "error"
            script.apply("lives", om, names, **om_options, store=storing(data), overwrite=True)
            domains = [f"{name}_om" for name in names]
        result = script.apply(
            "result = lives", joint_analysis, domains, **options, by=groups, overwrite=True
        )
        everyone = result.everyone or result
        sections = [_association(everyone), _fit(everyone), _clusters(everyone)]
        findings = result.findings
        if min_cell():
            sections.append(_protected_inspection(everyone, names))
        else:
            sections.append(_inspection(everyone))
            sections += [_reduced(everyone)] if everyone.reduced.height else []
        if groups is not None and _has_small_subgroup(result, groups):
            hidden = f"The subgroups are not shown, as one has under {min_cell()} people."
            findings = [*everyone.findings, hidden]
        elif result.subgroups is not None:
            sections.append(_subgroups(result, result.subgroups))
    named = None if sequences is None else names
    repeated = {"sequences": named, **measuring, **options, "by": by, "id": id}
    script.repeat(joint_report, folder, repeated)

    distances = _about_distances(result)
    if domains is None:
        distances = f"those of the data's own distance columns: {distances}"
    about = "; ".join(f"{name}, {wording.about_sequences(data, name, names)}" for name in names)
    chosen = "as asked" if k is not None else "the number with the widest silhouette"
    if k is None and result.verdict == "joint":
        chosen += " among those that described every domain"
    settings = (
        f"We analysed these domains by Piccarreta's joint sequence analysis: {about}. "
        f"{wording.about_weights(data)} Each domain's distances were {distances}. The joint "
        f"distance was {_JOINT[how]} (domain weights: {domain_weights or 'equal'}; aligned by "
        f"{align}). Association was measured by {correlation.capitalize()} correlations between "
        f"the distances, with {_about_tests(everyone, permutations)}. "
        f"{counted(result.k, 'cluster')}, {chosen}, were formed on "
        f"the joint distance by {wording.CLUSTERINGS[method]}, and judged by R² on squared "
        "distances. A domain counted as described at half the R² of its own partition. Associated "
        "domains formed a block if their partition described them all for half of the numbers of "
        "clusters, or for that with the widest silhouette. "
        f"{_about_sample(everyone)}{wording.about_software(seed)}"
    )
    report = Report(
        title="Joint sequence analysis of several life domains",
        findings=[*findings, *_about_gaps(result, is_imputed=missing == "impute")],
        sections=sections,
        methods=" ".join([*script.about_input, settings]),
        code=str(script),
        frame=result.frame,
        cases=wording.cases_table(
            result.frame, person, [result.cluster, *_reduced_columns(result)]
        ),
        notes=list(notes),
        public_notes=wording.public_notes(notes),
    )
    write_report(report, folder)
    return report


def _about_gaps(result: JointAnalysis, *, is_imputed: bool) -> list[str]:
    if is_imputed:
        return ["Gaps were imputed once. Run again with another seed, to see what depends on that."]
    cases = load_cases(result.frame, result.joint, groups=[result.cluster])
    return missingness_findings(cases, result.cluster, "The clusters")


def _about_distances(result: JointAnalysis) -> str:
    words = {name: lookup(result.frame[name])[0].description for name in result.domains}
    if len(set(words.values())) == 1:
        return words[result.domains[0]]
    return ", and ".join(f"in {name}, {own}" for name, own in words.items())


def _about_tests(result: JointAnalysis, permutations: int) -> str:
    if not permutations:
        return "no tests"
    weights = read_weights(result.frame, result.frame[result.joint].is_not_null().to_numpy())
    is_unequal = len(np.unique(weights.per_person[weights.values > 0])) > 1
    draws = f"{permutations:,} {'wild bootstrap draws' if is_unequal else 'permutations'}"
    return (
        f"one-sided tests on {draws} of people, within any drop-out, gaps and states that the "
        "domains share; the verdict adjusts them for the number of pairs by max-T"
    )


def _about_sample(result: JointAnalysis) -> str:
    if not result.sampled:
        return ""
    return (
        f"All this was done on a simple random sample of {result.mantel['n'][0]:,} people; the "
        "others then joined the cluster of the nearest medoid. "
    )


def _reduced_columns(result: JointAnalysis) -> list[str]:
    return result.reduced["column"].unique(maintain_order=True).to_list()


def _association(result: JointAnalysis) -> Section:
    question = (
        "Do people who are alike in one domain tend to be alike in another? The Mantel coefficient "
        "correlates two domains' distances, and Cronbach's α sums up all of them. A value "
        "above the chance level exceeds what independent domains give 19 times in 20, and the "
        "excess is how far a correlation lies above their mean."
    )
    section = Section("Are the domains associated?", [question])
    if len(result.domains) > 2:
        caption = "Correlations between the domains' distances."
        section.add("mantel", caption, plots.mantel(result.mantel))
        caption = "Up to the first that is within chance, each eigenvalue stands for a block."
        section.add("scree", caption, plots.scree(result.pca))
        caption = "The domains that load together form a block."
        section.add("loadings", caption, plots.loadings(result.pca))
    _add_table(section, "mantel", "Mantel correlations.", result.mantel)
    caption = "Cronbach's α. It rises without a domain that is the odd one out."
    _add_table(section, "cronbach", caption, result.cronbach, pl.col("alpha").is_not_null())
    _add_table(section, "pca", "Principal components of the correlations.", result.pca)
    return section


def _fit(result: JointAnalysis) -> Section:
    method = (
        "Each domain's distances are correlated with the joint distance, and with the joint "
        "distance made without one domain. SSC is the sum of the squared correlations."
    )
    section = Section("Does the joint distance represent them?", [method])
    section.add("joint_fit", "Correlations with the joint distances.", plots.joint_fit(result.fit))
    _add_table(section, "joint_fit", "The same, with SSC.", result.fit)
    caption = (
        "The share of each distance that the first axes of the joint distance's map (MDS) "
        "explain. The ceiling is that of its own axes."
    )
    _add_table(section, "joint_mds", caption, result.mds.drop("without"))
    return section


def _clusters(result: JointAnalysis) -> Section:
    section = Section("Do the clusters describe each domain?", [])
    caption = (
        "R² and silhouette of the joint partition on each distance. Dashed lines are the R² of a "
        f"domain's own partition, its ceiling.{_on_sample(result.by_k)}"
    )
    section.add("joint_partitions", caption, plots.joint_partitions(result.by_k))
    at_k = f"At {counted(result.k, 'cluster')}, also with each domain left out of the clustering."
    _add_table(section, "joint_partitions", at_k, result.partitions, pl.col("k") == result.k)
    return section


def _inspection(result: JointAnalysis) -> Section:
    section = Section("The clusters", [])
    lines = plots.joint_index(result.frame, result.cluster, distance=result.joint)
    section.add("clusters", "A person is on the same line in every panel of their column.", lines)
    caption = (
        "Each cluster's dispersion as a ratio to that of all cases: near 0 is tight, and near 1 "
        f"describes nothing.{_on_sample(result.dispersion)}"
    )
    section.add("dispersion", caption, plots.dispersion(result.dispersion))
    _add_table(section, "dispersion", "The same, with the clusters' sizes.", result.dispersion)
    return section


def _protected_inspection(result: JointAnalysis, sequences: list[str]) -> Section:
    """Show the distributions of one partition: two could be set against each other."""
    analysed = result.frame.filter(result.frame[result.joint].is_not_null())
    protected = Protected.of(analysed, sequences, result.cluster)
    section = Section("The clusters", [])
    protected.add_distributions(section, "clusters")
    shown = set(protected.sizes()["group"].cast(pl.String)) - {MERGED}
    ratios = result.dispersion.filter(pl.col("cluster").cast(pl.String).is_in(shown))
    # A sample may hold few of a cluster's people.
    ratios = ratios.filter(pl.col("n") >= min_cell()).select("cluster", "distance", "ratio")
    caption = "Each cluster's dispersion as a ratio to that of all cases: near 0 is tight."
    if ratios.height:
        section.add("dispersion", caption, plots.dispersion(ratios))
        section.add("dispersion", "The same, as a table.", ratios)
    return section


def _has_small_subgroup(result: JointAnalysis, by: str) -> bool:
    analysed = result.frame.filter(result.frame[result.joint].is_not_null())
    weights = read_weights(analysed)
    people = np.bincount(group_numbers(analysed, [by]), weights.people * (weights.values > 0))
    return bool(is_small(people).any())


def _reduced(result: JointAnalysis) -> Section:
    section = Section("Typologies of fewer domains", [])
    for number, column in enumerate(_reduced_columns(result), start=1):
        own = result.reduced.filter(column=column)
        about = f"Clusters made without {own['without'][0]}"
        lines = plots.joint_index(result.frame, column, distance=result.joint)
        section.add(f"reduced_clusters_{number}", f"{about}, in every domain.", lines)
        ratios = plots.dispersion(own.drop("without", "column"))
        section.add(f"reduced_dispersion_{number}", f"{about}: their dispersion ratios.", ratios)
    _add_table(section, "reduced", "The same, with the clusters' sizes.", result.reduced)
    return section


def _subgroups(result: JointAnalysis, subgroups: pl.DataFrame) -> Section:
    listed = pl.col("blocks").list.eval(pl.element().list.join(", ")).list.join("; ")
    section = Section("Do subgroups differ?", [])
    _add_table(section, "subgroups", "Each subgroup's own verdict.", subgroups.with_columns(listed))
    caption = "Mantel correlations within each subgroup."
    _add_table(section, "mantel_by_group", caption, result.mantel)
    if result.difference is not None:
        caption = (
            "Differences between the subgroups' correlations, with 95% intervals. The p-values are "
            "not adjusted for their number."
        )
        _add_table(section, "mantel_difference", caption, result.difference)
    return section


def _on_sample(table: pl.DataFrame) -> str:
    return " From a random sample." if "sampled" in table and table["sampled"].any() else ""


def _add_table(
    section: Section, name: str, caption: str, table: pl.DataFrame, rows: pl.Expr | bool = True
) -> None:
    """Save a whole table, and show some rows of it without the columns that say nothing."""
    is_unweighted = table["weight"].is_close(table["n"]).all()
    hidden = ["sampled", "weight", "weight_other"] if is_unweighted else ["sampled"]
    shown = table.filter(rows).drop(hidden, strict=False)
    section.add(name, caption + _on_sample(table), table, shown=shown)
