"""The joint analysis of several domains, from sequences to a report."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from polars_seq.core.columns.handles import handle_keys
from polars_seq.core.errors import SeqError, counted, noting_warnings
from polars_seq.core.frames import column_names, require_columns
from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.disclosure.cells import is_small, min_cell
from polars_seq.disclosure.masking import group_numbers
from polars_seq.distances.distance import om
from polars_seq.domains.alignment import Align
from polars_seq.domains.chance.shared import SharedStates
from polars_seq.domains.conclusions.analysis import joint_analysis, storing
from polars_seq.domains.conclusions.result import JointAnalysis
from polars_seq.domains.loading import Without
from polars_seq.domains.moments import Method
from polars_seq.matrices.handles import lookup
from polars_seq.measures.recipes.joint import How
from polars_seq.reports import wording
from polars_seq.reports.document import Report
from polars_seq.reports.drawing import draws_ahead
from polars_seq.reports.files import output_folder, write_report
from polars_seq.reports.imputing import (
    about_certainty,
    first_imputation,
    impute_gaps,
    missingness_findings,
)
from polars_seq.reports.joint_sections import (
    association_section,
    clusters_section,
    fit_section,
    partitions_section,
    protected_clusters_section,
    reduced_columns,
    reduced_section,
    subgroups_section,
)
from polars_seq.reports.own_columns import set_aside
from polars_seq.reports.rehearsal import compiles_ahead
from polars_seq.reports.script import Script, begin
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
@compiles_ahead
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
        analysed = "stack" if missing == "impute" else "lives"
        if sequences is not None or wording.given(measuring) or not handle_keys(data):
            if len(names) < 2:
                raise SeqError(
                    "A joint analysis needs two or more sequence columns. Add them with "
                    "join_domains()."
                )
            om_options = wording.given(measuring)
            if missing == "impute":
                covariates = [groups] if groups else []
                script.about_input.append(impute_gaps(script, names, covariates, seed))
                om_options["missing"] = "error"
            store = storing(script.frames[analysed])
            script.apply(analysed, om, names, **om_options, store=store, overwrite=True)
            domains = [f"{name}_om" for name in names]
        result = script.apply(
            f"result = {analysed}", joint_analysis, domains, **options, by=groups, overwrite=True
        )
        about_gaps = _about_imputations(script) if missing == "impute" else _about_gaps(result)
        if missing == "impute":
            result = _with_first_imputation(result)
        everyone = result.everyone or result
        sections = [
            association_section(everyone),
            fit_section(everyone),
            partitions_section(everyone),
        ]
        findings = result.findings
        if min_cell():
            sections.append(protected_clusters_section(everyone, names))
        else:
            sections.append(clusters_section(everyone))
            sections += [reduced_section(everyone)] if everyone.reduced.height else []
        if groups is not None and _has_small_subgroup(result, groups):
            hidden = f"The subgroups are not shown, as one has under {min_cell()} people."
            findings = [*everyone.findings, hidden]
        elif result.subgroups is not None:
            sections.append(subgroups_section(result, result.subgroups))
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
        findings=[*findings, *about_gaps],
        sections=sections,
        methods=" ".join([*script.about_input, settings]),
        code=str(script),
        frame=result.frame,
        cases=wording.cases_table(result.frame, person, [result.cluster, *reduced_columns(result)]),
        notes=list(notes),
        public_notes=wording.public_notes(notes),
    )
    write_report(report, folder)
    return report


def _about_imputations(script: Script) -> list[str]:
    script.about_input.append(
        "Each imputation was analysed apart. Statistics were averaged, and p-values were pooled by "
        "Rubin's rules on their normal scores."
    )
    script.lines.append("stack = result.frame")
    script.frames["stack"] = script.frames["result"].frame
    return [
        f"{about_certainty(script, ['cluster'])} The statistics are means over the imputations, "
        "and the tests are pooled by Rubin's rules. The charts of states and the file of cases "
        "show the first imputation."
    ]


def _with_first_imputation(result: JointAnalysis) -> JointAnalysis:
    everyone = result.everyone and _with_first_imputation(result.everyone)
    return replace(result, frame=first_imputation(result.frame), everyone=everyone)


def _about_gaps(result: JointAnalysis) -> list[str]:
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


def _has_small_subgroup(result: JointAnalysis, by: str) -> bool:
    analysed = result.frame.filter(result.frame[result.joint].is_not_null())
    weights = read_weights(analysed)
    people = np.bincount(group_numbers(analysed, [by]), weights.people * (weights.values > 0))
    return bool(is_small(people).any())
