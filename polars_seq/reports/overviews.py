"""The shorter reports: a description of the sequences, and a typology without deviant cases."""

import os
from collections.abc import Sequence
from typing import Literal

from polars_seq import plots
from polars_seq.core.errors import counted, listing, noting_warnings
from polars_seq.core.frames import (
    column_names,
    id_column,
    one_column,
    optional_columns,
    require_columns,
)
from polars_seq.core.typing import AnyFrame, Columns
from polars_seq.describe.distributions import mean_time
from polars_seq.describe.transitions import transition_rates
from polars_seq.disclosure.cells import min_cell
from polars_seq.disclosure.names import medoids_names
from polars_seq.measures.costs.arguments import CostsArgument, IndelArgument
from polars_seq.reports import wording
from polars_seq.reports.deviants.gaps import judge_gaps
from polars_seq.reports.deviants.report import checked_clustering, finish, typology
from polars_seq.reports.deviants.sequences import measure
from polars_seq.reports.document import Report, Section
from polars_seq.reports.drawing import draws_ahead
from polars_seq.reports.files import output_folder, write_report
from polars_seq.reports.protected import Protected
from polars_seq.reports.rehearsal import compiles_ahead
from polars_seq.reports.script import begin
from polars_seq.reports.summaries import add_summary, refuse_ids
from polars_seq.sequences.columns import resolve_sequence, sequence_columns
from polars_seq.sequences.encoding import Missing


@draws_ahead
def describe_report(
    frame: AnyFrame,
    out: str | os.PathLike[str],
    *,
    sequences: Columns | None = None,
    by: str | None = None,
    summarize: Columns | None = None,
    cases: Columns | None = None,
    id: str | None = None,
    overwrite: bool = False,
) -> Report:
    """Describe the sequences, without any distance, in a report like that of `deviant_report`.

    Parameters
    ----------
    sequences
        By default, all the sequence columns.
    by
        A column whose groups are described apart, such as the clusters from `assign`.
    summarize
        Columns for a `summary_table`.
    cases
        Columns to write into ``cases.csv``, after the id. Without any, there is no such file.
    id, overwrite
        As in `deviant_report`.

    Examples
    --------
    >>> careers = ps.datasets.careers(120, periods=24)
    >>> careers.seq.describe_report("described", by="cohort", summarize="region").findings[0]
    'The data are 120 sequences over 24 periods (1 to 24), with 10 states.'
    """
    folder = output_folder(out, overwrite=overwrite)
    named = None if sequences is None else column_names(frame, sequences)
    names = [resolve_sequence(frame, name) for name in named or sequence_columns(frame)]
    names = names or [resolve_sequence(frame, None)]  # Which says how to make one.
    by = None if by is None else one_column(frame, "by", by)
    variables = optional_columns(frame, summarize)
    results = optional_columns(frame, cases)
    require_columns(frame, [] if id is None else [id])
    refuse_ids([*variables, *filter(None, [by])], id or id_column(frame))
    script = begin(frame, "The time in each state")
    lives = script.frames["lives"]
    abouts = [wording.about_sequences(lives, name, names) for name in names]
    if len(names) > 1:
        abouts = [f"in {name}, {about}" for name, about in zip(names, abouts, strict=True)]
    findings = [f"The data are {'; '.join(abouts)}."]
    sections = [Section("The sequences", [])]
    with noting_warnings() as notes:
        for number, name in enumerate(names, start=1):
            variable = "times" + f"_{number}" * (len(names) > 1)
            script.apply(f"{variable} = lives", mean_time, name, by=by)
        if min_cell():
            protected = Protected.of(lives, names, by, variables)
            if by is not None and medoids_names(lives, by):
                protected, _ = protected.named(lives)
            protected.add_distributions(sections[0], "distribution")
        else:
            _describe(sections[0], lives, names, by)
        if by is not None:
            sizes = Protected(protected.table if min_cell() else lives, names, [by]).sizes()
            shares = (f"“{group}” ({share:.0%})" for group, _, share in sizes.iter_rows())
            groups = counted(sizes.height, "group")
            findings.append(f"The {groups} of {by}: {listing(shares, 15, quote=False)}.")
        if variables:
            sections.append(Section("Who are they?", []))
            add_summary(
                sections[-1], protected.table if min_cell() else lives, names, variables, by
            )
    options = {"sequences": named, "by": by, "summarize": variables or None}
    script.repeat(describe_report, folder, options | {"cases": results or None, "id": id})
    methods = [*script.about_input, f"We described {'; '.join(abouts)}."]
    report = Report(
        title="A description of the sequences",
        findings=findings,
        sections=sections,
        methods=" ".join([*methods, wording.about_weights(lives), wording.about_software(None)]),
        code=str(script),
        frame=lives,
        cases=wording.cases_table(lives, id, results),
        notes=list(notes),
        public_notes=wording.public_notes(notes),
    )
    write_report(report, folder)
    return report


def _describe(section: Section, lives: AnyFrame, names: Sequence[str], by: str | None) -> None:
    for number, name in enumerate(names, start=1):
        suffix = f"_{number}" * (len(names) > 1)
        domain = f" in {name}" * (len(names) > 1)
        shares = plots.distribution(lives, name, by=by)
        section.add(f"distribution{suffix}", f"The share of each state{domain} over time.", shares)
        lines = plots.index(lives, name, by=by, sort="sequence")
        section.add(f"index{suffix}", "Each line is a person.", lines)
        times = mean_time(lives, name, by=by)
        section.add(f"mean_time{suffix}", "Mean number of periods in each state.", times)
        rates = transition_rates(lives, name, by=by)
        section.add(f"transition_rates{suffix}", "Transitions between periods.", rates)


@draws_ahead
@compiles_ahead
def cluster_report(
    frame: AnyFrame,
    out: str | os.PathLike[str],
    *,
    sequence: str | None = None,
    distance: str | None = None,
    costs: CostsArgument | None = None,
    indel: IndelArgument | None = None,
    missing: Missing | Literal["observed", "impute"] | None = None,
    norm: str | None = None,
    k: int | None = None,
    method: str | None = None,
    summarize: Columns | None = None,
    id: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Report:
    """Test for types, cluster the sequences, and write a report without the deviant cases.

    `summarize` names columns for a `summary_table` by cluster. The other parameters, and the
    clusters, are those of `deviant_report`.

    Examples
    --------
    >>> report = ps.datasets.careers(120, periods=24).seq.cluster_report("clustered", k=3)
    >>> report.cases.columns
    ['id', 'cluster', 'cluster_name']
    """
    options = dict(locals())
    folder = output_folder(out, overwrite=overwrite)
    k = checked_clustering(frame, k, method, id)
    variables = optional_columns(frame, summarize)
    refuse_ids(variables, id or id_column(frame))
    measuring = {"costs": costs, "indel": indel, "missing": missing, "norm": norm}
    with noting_warnings() as notes:
        asks_for_clusters = k is not None or method is not None
        draft = measure(frame, sequence, distance, measuring, seed, cluster=asks_for_clusters)
        choice, numbers = typology(draft, k, method)
        judge_gaps(draft, "cluster")
        if variables:
            section = draft.section("Who is in each cluster?")
            known = [draft.renamed.get(name, name) for name in variables]
            add_summary(section, draft.lives, [draft.sequence], known, "cluster")
    draft.script.repeat(cluster_report, folder, options | {"summarize": variables or None})
    return finish(draft, "Clusters of sequences", folder, choice, numbers, id, notes)
