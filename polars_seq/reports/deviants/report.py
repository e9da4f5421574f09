"""The whole study of deviant cases, step by step from sequences to a report."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import polars as pl

from polars_seq.clustering.judging.choosing import Choice
from polars_seq.core.errors import Heard, check_choice, noting_warnings, whole_number
from polars_seq.core.frames import col, require_columns
from polars_seq.core.typing import AnyFrame
from polars_seq.deviance.baselines import Baseline
from polars_seq.deviance.flags import Rule
from polars_seq.disclosure.cells import min_cell
from polars_seq.measures.costs.arguments import CostsArgument, IndelArgument
from polars_seq.regressions.formulas.parsing import parse_formula
from polars_seq.reports import wording
from polars_seq.reports.deviants import protected
from polars_seq.reports.deviants.choice import judge_own_clusters, make_clusters
from polars_seq.reports.deviants.covariates import variables_of
from polars_seq.reports.deviants.draft import RESULTS, Draft
from polars_seq.reports.deviants.flags import flag, name_typology
from polars_seq.reports.deviants.gaps import judge_gaps
from polars_seq.reports.deviants.regression import checked_formula, regress
from polars_seq.reports.deviants.sequences import measure
from polars_seq.reports.deviants.subtypes import add_subtypes
from polars_seq.reports.document import Report
from polars_seq.reports.drawing import draws_ahead
from polars_seq.reports.files import output_folder, write_report
from polars_seq.reports.rehearsal import compiles_ahead
from polars_seq.sequences.encoding import Missing

_FLAGGING = ("mean_threshold", "medoid_threshold", "neighbors", "quantile", "baseline")


@draws_ahead
@compiles_ahead
def deviant_report(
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
    mean_threshold: float | str = 1.5,
    medoid_threshold: float | str = 1.5,
    neighbors: int = 5,
    quantile: float = 0.95,
    baseline: Baseline = "auto",
    subtypes: int | None = None,
    formula: str | None = None,
    reference: Mapping[str, Any] | None = None,
    id: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Report:
    """Run the study of deviant cases, and write its report into the folder `out`.

    The folder gets ``report.html``, which works offline; ``cases.csv``, with each person's
    results; ``analysis.py``, which repeats the run; and ``figures`` and ``tables``. A column of
    yours with the name of a result, such as ``noise``, is kept as ``own_noise``. In `formula`
    the old name still means your column, except ``cluster``, which is the typology. Under
    ``Config(min_cell=)`` the folder shows no person and no small cell, and has no ``cases.csv``.

    Parameters
    ----------
    sequence, distance, costs, indel, missing, norm
        The frame's own distance is used if it has one and no option of `om` is given.
        ``missing="impute"`` calls `impute` with the formula's variables, and pools the model.
    k, method
        The number of clusters, by default chosen by `null_test` and `choose_k`; and ``"pam"``,
        ``"clara"``, ``"pam_ward"``, ``"ward"``, ``"ward_d"``, ``"average"`` or ``"complete"``. The
        default is the better of PAM and Ward, or CLARA above 20,000 distinct sequences. With
        neither, a frame whose own distance is used also keeps its column ``cluster``, if it has
        one. The test for types runs in any case, and the report's ``choice`` holds its answer.
    mean_threshold, medoid_threshold, neighbors, quantile, baseline
        As in `flag_deviant`.
    subtypes
        The number of clusters of deviant cases; by default, chosen by the quality criteria.
    formula, reference
        As in `regression_sensitivity` and `coefficient_shifts`. Without a left side, the
        outcome is the cluster.
    id
        The column that names people in ``cases.csv``; by default ``id``, or else row numbers.
    overwrite
        Replace an earlier report in the folder.

    Examples
    --------
    >>> report = ps.datasets.careers(120, periods=24).seq.deviant_report("results", k=3)
    >>> report.cases.columns[:3]
    ['id', 'cluster', 'cluster_name']
    """
    options = dict(locals())
    folder = output_folder(out, overwrite=overwrite)
    k = checked_clustering(frame, k, method, id)
    subtypes = None if subtypes is None else whole_number("subtypes", subtypes)
    formula = checked_formula(frame, formula, reference)
    measuring = {"costs": costs, "indel": indel, "missing": missing, "norm": norm}
    flagging = {name: options[name] for name in _FLAGGING}
    Rule.of(*flagging.values())  # Refuses a mistake before any long work.

    with noting_warnings() as notes:
        asks_for_clusters = k is not None or method is not None
        draft = measure(
            frame,
            sequence,
            distance,
            measuring,
            seed,
            cluster=asks_for_clusters,
            covariates=variables_of(parse_formula(formula)) if formula else [],
        )
        choice, numbers = typology(draft, k, method)
        (protected.flag if min_cell() else flag)(draft, flagging)
        judge_gaps(draft, "cluster", "deviant")
        (protected.add_subtypes if min_cell() else add_subtypes)(draft, subtypes)
        if formula is not None:
            (protected.regress if min_cell() else regress)(draft, formula, reference or {}, numbers)
    draft.script.repeat(deviant_report, folder, {**options, "formula": formula})
    title = "Clusters of sequences and their deviant cases"
    return finish(draft, title, folder, choice, numbers, id, notes, RESULTS)


def checked_clustering(
    frame: AnyFrame, k: int | None, method: str | None, person: str | None
) -> int | None:
    """Refuse a mistake in these options before any long work, and return k."""
    check_choice("method", method, (None, *wording.CLUSTERINGS))
    require_columns(frame, [] if person is None else [person])
    return None if k is None else whole_number("k", k)


def typology(draft: Draft, k: int | None, method: str | None) -> tuple[Choice | None, pl.Series]:
    """Make or keep the clusters, and show them. Returns their column as it was before naming."""
    choice = judge_own_clusters(draft) if draft.keeps_clusters else make_clusters(draft, k, method)
    numbers = draft.lives.get_column("cluster")
    is_summary = choice is not None and choice.beats_null is False
    (protected.name_typology if min_cell() else name_typology)(draft, is_summary=is_summary)
    return choice, numbers


def finish(
    draft: Draft,
    title: str,
    folder: Path,
    choice: Choice | None,
    numbers: pl.Series,
    person: str | None,
    notes: Heard,
    results: Sequence[str] = (),
) -> Report:
    """Write the report, with the clusters and those of `results` that were made in its cases."""
    added = [name for name in results if name in draft.lives.columns]
    person = None if person is None else draft.renamed.get(person, person)
    lives = draft.lives.with_columns(numbers, cluster_name=col("cluster"))
    report = Report(
        title=title,
        findings=draft.findings,
        sections=draft.sections,
        methods=" ".join([*draft.methods, wording.about_software(draft.seed)]),
        code=str(draft.script),
        frame=draft.lives,
        cases=wording.cases_table(lives, person, ["cluster", "cluster_name", *added]),
        notes=list(notes),
        public_notes=wording.public_notes(notes),
        choice=choice,
    )
    write_report(report, folder)
    return report
