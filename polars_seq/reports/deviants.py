"""The whole study of deviant cases, from sequences to a report."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from polars_seq.core.errors import SeqError, check_choice, noting_warnings, whole_number
from polars_seq.core.frames import require_columns, schema_of
from polars_seq.core.typing import AnyFrame
from polars_seq.measures.costs.arguments import CostsArgument, IndelArgument
from polars_seq.regressions.formula import parse_formula
from polars_seq.reports import wording
from polars_seq.reports.deviant_steps import DeviantStudy
from polars_seq.reports.document import Report
from polars_seq.reports.files import output_folder, write_report
from polars_seq.sequences.encoding import Missing

_FLAGGING = ("mean_threshold", "medoid_threshold", "neighbors", "quantile")
_NOT_REPEATED = ("frame", "out", "overwrite")


def deviant_report(
    frame: AnyFrame,
    out: str | os.PathLike[str],
    *,
    sequence: str | None = None,
    distance: str | None = None,
    costs: CostsArgument | None = None,
    indel: IndelArgument | None = None,
    missing: Missing | None = None,
    norm: str | None = None,
    k: int | None = None,
    method: str | None = None,
    mean_threshold: float | str = 1.5,
    medoid_threshold: float | str = 1.5,
    neighbors: int = 5,
    quantile: float = 0.95,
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
    the old name still means your column, except ``cluster``, which is the typology.

    Parameters
    ----------
    sequence, distance, costs, indel, missing, norm
        The frame's own distance is used if it has one and no option of `om` is given.
    k, method
        The number of clusters, by default chosen by `choose_k`; and ``"pam"``, ``"clara"``,
        ``"ward"``, ``"ward_d"``, ``"average"`` or ``"complete"``. The default is PAM, or CLARA
        above 20,000 distinct sequences. With neither, a frame whose own distance is used also
        keeps its column ``cluster``, if it has one.
    mean_threshold, medoid_threshold, neighbors, quantile
        As in `flag_deviant`.
    subtypes
        The number of clusters of deviant cases; by default, chosen from the same criteria.
    formula, reference
        As in `regression_sensitivity`. Without a left side, the outcome is the cluster.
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
    options = {name: value for name, value in locals().items() if name not in _NOT_REPEATED}
    folder = output_folder(out, overwrite=overwrite)
    check_choice("method", method, (None, *wording.CLUSTERINGS))
    subtypes = None if subtypes is None else whole_number("subtypes", subtypes)
    formula = _checked(frame, formula, reference)
    require_columns(frame, [] if id is None else [id])
    measuring = {"costs": costs, "indel": indel, "missing": missing, "norm": norm}
    flagging = {name: options[name] for name in _FLAGGING}

    with noting_warnings() as notes:
        study = DeviantStudy(frame, seed)
        study.measure(sequence, distance, measuring, cluster=k is not None or method is not None)
        study.cluster(k, method)
        study.flag(flagging)
        study.refine(subtypes)
        if formula is not None:
            study.regress(formula, reference or {})
    study.script.repeat(deviant_report, folder, {**options, "formula": formula})
    report = study.report(id, notes)
    write_report(report, folder)
    return report


def _checked(frame: AnyFrame, formula: str | None, reference: object) -> str | None:
    """Refuse a mistaken formula before any long work, and give it an outcome."""
    if formula is None:
        if reference:
            raise SeqError("reference= sets the base levels of a model. Give formula= too.")
        return None
    parsed = parse_formula(formula)
    names = [*parsed.covariates, *([parsed.outcome.column] if parsed.outcome else [])]
    # A user's column answers to its name once set aside, too; the typology is yet to be made.
    known = {"cluster", *(f"own_{name}" for name in schema_of(frame))}
    require_columns(frame, [name for name in names if name not in known])
    return formula if parsed.outcome else f"cluster ~ {formula.strip().removeprefix('~').strip()}"
