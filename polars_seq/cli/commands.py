"""What each command does."""

import itertools
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import polars as pl

import polars_seq as ps
from polars_seq.cli.loading import load
from polars_seq.cli.values import (
    column,
    costs_argument,
    for_each_domain,
    given,
    items,
    number_or_text,
)
from polars_seq.core.errors import SeqError, noting_warnings
from polars_seq.io.writing.spreadsheets import as_csv
from polars_seq.measures.costs.estimation import METHODS
from polars_seq.reports.own_columns import set_aside
from polars_seq.reports.script import Script, continuing, current_script
from polars_seq.reports.source import Call, Statement, quoted
from polars_seq.sequences.columns import sequence_columns

_STUDY_TABLE = "lives"


def deviants(options: Namespace) -> None:
    chosen = given(options, "k", "method", "formula", "subtypes")
    chosen |= given(options, "neighbors", "quantile", "baseline")
    for name, text in given(options, "mean_threshold", "medoid_threshold").items():
        chosen[name] = number_or_text(text)
    if options.reference:
        pairs = [text.split("=", 1) for text in options.reference]
        if any(len(pair) != 2 for pair in pairs):
            raise SeqError(
                "Write each --reference as VARIABLE=LEVEL, such as --reference cluster=2."
            )
        chosen["reference"] = {name.strip(): level.strip() for name, level in pairs}
    _report(ps.deviant_report, options, chosen)


def cluster(options: Namespace) -> None:
    _report(ps.cluster_report, options, given(options, "k", "method"))


def describe(options: Namespace) -> None:
    _report(ps.describe_report, options, {})


def assign(options: Namespace) -> None:
    table = options.study_table or _STUDY_TABLE
    fitted = _study(options.study).table(table)

    def assign_and_describe(data: pl.DataFrame, folder: Path, **chosen: Any) -> Any:
        script = current_script()
        script.comment("Put each person with the nearest medoid of the study's clusters")
        calls = [Call("ps.Study", [quoted(options.study)]), Call(".table", [quoted(table)])]
        script.lines.append(Statement("fitted", "", calls))
        script.frames["fitted"] = fitted
        results = ["cluster", "cluster_distance"]
        renamed = set_aside(script, "data", results)
        if "summarize" in chosen:
            chosen["summarize"] = [renamed.get(name, name) for name in chosen["summarize"]]
        # Domains that have the study's names are matched by name, and others by their order.
        names = chosen["sequences"]
        order = None if set(names) <= set(sequence_columns(fitted)) else names
        data = script.apply("data", ps.assign, fitted, sequence=order, **given(options, "align"))
        script.about_input.append(
            "Each person was put in the cluster of the nearest medoid of the study "
            f"{Path(options.study).name}, by that study's distance and costs."
        )
        return ps.describe_report(data, folder, by="cluster", cases=results, **chosen)

    _report(assign_and_describe, options, {})


def joint(options: Namespace) -> None:
    chosen = given(options, "k", "method", "how", "align", "correlation", "permutations", "by")
    if options.domain_weights is not None:
        chosen["domain_weights"] = [number_or_text(item) for item in items(options.domain_weights)]
    if options.shared_states is not None:
        chosen["shared_states"] = items(options.shared_states) if options.shared_states else []
    if options.without:
        chosen["without"] = [[f"{name}_om" for name in items(text)] for text in options.without]
    if (sample := options.sample) is not None:
        chosen["sample"] = (
            None if sample == "all" else int(sample) if sample.isdecimal() else sample
        )
    _report(ps.joint_report, options, chosen)


def demo(options: Namespace) -> None:
    numbered = (f"polars-seq-demo-{number}" for number in itertools.count(2))
    folders = itertools.chain(["polars-seq-demo"], numbered)
    out = options.out or next(folder for folder in folders if not Path(folder).exists())
    script = Script()
    careers = script.start("data", ps.datasets.careers, options.n)
    settings: dict[str, Any] = {"k": 4, "method": "pam", "formula": "education + cohort + region"}
    with continuing(script):
        report = ps.deviant_report(careers, out, **settings, overwrite=options.overwrite)
    _announce(report, out)
    if not options.min_cell:
        print(f"The flagged index plot is {Path(out) / 'figures' / 'flagged.png'}")


def sql(options: Namespace) -> None:
    result = _study(options.study).sql(options.query)
    if (options.format or ("table" if sys.stdout.isatty() else "csv")) == "csv":
        sys.stdout.write(as_csv(result))
        return
    with pl.Config(tbl_rows=100, tbl_cols=-1, fmt_str_lengths=60, tbl_hide_column_data_types=True):
        print(result)


def _study(path: str) -> Any:
    if not Path(path).expanduser().is_dir():
        raise SeqError(f"There is no study at {path}. Give the folder of a saved ps.Study.")
    return ps.Study(path)


def _study_to_save(options: Namespace, folder: Path) -> tuple[Any, str] | None:
    """Return the study and the table for the results, refusing a mistake before any work."""
    if not given(options, "save_study"):
        if options.command != "assign" and given(options, "study_table"):
            raise SeqError("study_table= names a table in a study. Give save_study= too.")
        return None
    place = Path(options.save_study).expanduser().resolve()
    if place.is_relative_to(folder.resolve()):
        raise SeqError(
            "A study holds every person's data, so it may not lie in the report's folder. Choose "
            "another for save_study=."
        )
    study = ps.Study(place)
    table = options.study_table or _STUDY_TABLE
    if table in study.tables() and not options.overwrite:
        raise SeqError(
            f"The study already has a table {table!r}. Choose another with study_table=, or pass "
            "overwrite=True."
        )
    return study, table


def _report(write: Any, options: Namespace, chosen: dict[str, Any]) -> None:
    from polars_seq.reports.files import output_folder

    folder = output_folder(options.out, overwrite=options.overwrite)
    files = [*options.files, *(options.covariates or ()), options.population]
    inputs = [Path(file).expanduser().resolve() for file in files if file]
    if (folder / "cases.csv").resolve() in inputs:
        raise SeqError(
            "The report's cases.csv would replace the input file. Choose another folder for out=."
        )
    saved = _study_to_save(options, folder)
    with noting_warnings():
        script, names = load(options)
        data = script.frames["data"]
        for name, words in {"costs": METHODS, "indel": ("auto",)}.items():
            if texts := getattr(options, name, None):
                each = for_each_domain(f"--{name}", texts, len(names))
                values = [costs_argument(text, words) for text in each]
                chosen[name] = values if len(texts) > 1 else values[0]
        for name, typed in given(options, "id", "by").items():
            chosen[name] = column(data, typed)
        if typed := getattr(options, "summarize", None):
            chosen["summarize"] = [column(data, name) for name in items(typed)]
        # The file's other columns are never sequences or distances, whatever they look like.
        takes_one = options.command in ("deviants", "cluster")
        chosen |= {"sequence": names[0]} if takes_one else {"sequences": names}
        chosen |= given(options, "missing", "norm", "seed", "overwrite")
        with continuing(script):
            report = write(data, folder, **chosen)
    _announce(report, folder)
    if saved is not None:
        study, table = saved
        study.save(table, report.frame)
        print(f"The study is {options.save_study}, with the table {table!r}")


def _announce(report: object, folder: str | Path) -> None:
    print(f"{report}\n\nThe report is {Path(folder) / 'report.html'}")
