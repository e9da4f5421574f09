"""What each command does."""

import itertools
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import polars as pl

import polars_seq as ps
from polars_seq.cli import loading
from polars_seq.cli.loading import given, items, number_or_text
from polars_seq.core.errors import SeqError, noting_warnings
from polars_seq.io.writing.spreadsheets import as_csv
from polars_seq.measures.costs.estimation import METHODS
from polars_seq.reports.script import Script, continuing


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
    formula = "cluster ~ education + cohort + region"
    with continuing(script):
        report = ps.deviant_report(careers, out, k=4, formula=formula, overwrite=options.overwrite)
    _announce(report, out)
    print(f"The flagged index plot is {Path(out) / 'figures' / 'flagged.png'}")


def sql(options: Namespace) -> None:
    if not Path(options.study).expanduser().is_dir():
        raise SeqError(
            f"There is no study at {options.study}. Give the folder of a saved ps.Study."
        )
    result = ps.Study(options.study).sql(options.query)
    if (options.format or ("table" if sys.stdout.isatty() else "csv")) == "csv":
        sys.stdout.write(as_csv(result))
        return
    with pl.Config(tbl_rows=100, tbl_cols=-1, fmt_str_lengths=60, tbl_hide_column_data_types=True):
        print(result)


def _report(write: Any, options: Namespace, chosen: dict[str, Any]) -> None:
    from polars_seq.reports.files import output_folder

    folder = output_folder(options.out, overwrite=options.overwrite)
    inputs = [Path(file).expanduser().resolve() for file in options.files]
    if (folder / "cases.csv").resolve() in inputs:
        raise SeqError(
            "The report's cases.csv would replace the input file. Choose another folder for out=."
        )
    with noting_warnings():
        script, names = loading.load(options)
        data = script.frames["data"]
        for name, words in {"costs": METHODS, "indel": ("auto",)}.items():
            if texts := getattr(options, name):
                each = loading.for_each_domain(f"--{name}", texts, len(names))
                values = [loading.costs_argument(text, words) for text in each]
                chosen[name] = values if len(texts) > 1 else values[0]
        for name, typed in given(options, "id", "by").items():
            chosen[name] = loading.column(data, typed)
        # The file's other columns are never sequences or distances, whatever they look like.
        chosen |= {"sequences": names} if len(names) > 1 else {"sequence": names[0]}
        chosen |= given(options, "missing", "norm", "seed", "overwrite")
        with continuing(script):
            _announce(write(data, folder, **chosen), folder)


def _announce(report: object, folder: str | Path) -> None:
    print(f"{report}\n\nThe report is {Path(folder) / 'report.html'}")
