"""The commands' options. Each has the name of the Python argument that it sets."""

import argparse
from typing import NoReturn

_METHODS = ("pam", "ward", "ward_d", "average", "complete")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"polars-seq: error: {message}. See '{self.prog} --help'.\n")


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all the commands."""
    parser = _Parser(
        prog="polars-seq", description="Social sequence analysis, from a file to a report."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sentence = f"{summary[0].upper()}{summary[1:]}."
        return commands.add_parser(name, help=summary, description=sentence, allow_abbrev=False)

    deviants = command(
        "deviants", "cluster sequences, find their deviant cases, and write a report"
    )
    formats = "CSV, Excel, Stata, SPSS, SAS, R, Arrow or DuckDB; or Parquet files, or their folder"
    _add_input(deviants, formats)
    _add_deviants(deviants)

    cluster = command("cluster", "cluster sequences, and write a report")
    _add_input(cluster, formats)
    _add_clustering(cluster)

    describe = command("describe", "describe sequences, and write a report")
    _add_input(describe, formats, measures=False)
    describe.add_argument("--by", metavar="COLUMN", help="describe these groups apart")

    assign = command("assign", "put a new cohort into the clusters of a saved study")
    assign.add_argument("study", metavar="STUDY", help="the folder from --save-study")
    _add_input(assign, "the new cohort: a file for each of the study's domains", measures=False)
    assign.add_argument(
        "--align",
        choices=("periods", "position", "none"),
        help="position allows other dates than the study's, and none other lengths too",
    )

    joint = command("joint", "analyse several life domains together, and write a report")
    files = "a file for each domain, matched by id; or one file, with --periods or --state repeated"
    _add_input(joint, files)
    _add_joint(joint)

    demo = command("demo", "run the deviants command on simulated careers")
    demo.add_argument("--n", type=int, default=1000, help="people to simulate (default 1000)")
    demo.add_argument("--out", metavar="DIR", help="by default, a new folder polars-seq-demo")

    sql = command("sql", "query a saved study")
    sql.add_argument("study", metavar="STUDY", help="the study's folder")
    sql.add_argument("query", metavar="QUERY", help="SQL, in DuckDB's dialect")
    sql.add_argument(
        "--format", choices=("table", "csv"), help="by default a table in a terminal, and else CSV"
    )

    for each in (describe, assign):
        each.add_argument("--names", metavar="A,B", help="the domains' names, if there are several")
    for each in (cluster, describe, assign):
        each.add_argument("--summarize", metavar="A,B", help="columns for a table by group")
    for each in (deviants, cluster, joint):
        each.add_argument(
            "--save-study", metavar="DIR", help="keep the results, for sql and assign"
        )
    for each in (assign, deviants, cluster, joint):
        each.add_argument(
            "--study-table", metavar="NAME", help="their table there (default: lives)"
        )
    reports = (deviants, cluster, describe, assign, joint, demo)
    for each in reports:
        each.add_argument("--overwrite", action="store_true", help="replace an earlier report")
        each.add_argument(
            "--min-cell",
            type=int,
            metavar="N",
            help="show no person, and no cell of under N people; write no cases.csv",
        )
    for each in (*reports, sql):
        machine = each.add_argument_group("the machine")
        machine.add_argument("--threads", type=int, metavar="N")
        machine.add_argument("--memory-limit", metavar="SIZE", help="such as 3GB")
        machine.add_argument("--disk-limit", metavar="SIZE", help="room for stored distances")
        machine.add_argument(
            "--scratch", metavar="DIR", help="where they are stored during the run"
        )
    return parser


def _add_input(parser: argparse.ArgumentParser, about_files: str, *, measures: bool = True) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help=about_files)
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder for the report")
    parser.add_argument(
        "--covariates", action="append", metavar="FILE", help="a row for each person, joined by id"
    )
    parser.add_argument(
        "--join",
        choices=("exact", "inner"),
        help="inner leaves out people who are not in every file",
    )

    add = parser.add_argument_group(
        "the layout: wide (--periods), long (--state --time), spells (--state --start --end) or "
        "--text"
    ).add_argument
    add(
        "--periods",
        action="append",
        metavar="FIRST:LAST",
        help="the first and the last period column, or all of them in time order, as A,B,C",
    )
    add("--state", action="append", metavar="COLUMN")
    add("--time", metavar="COLUMN")
    add("--start", metavar="COLUMN")
    add("--end", metavar="COLUMN")
    add("--text", action="append", metavar="COLUMN", help="sequences such as A-A-B or (A,2)-(B,1)")
    add("--text-separator", metavar="CHARACTER", help="between its states (default: -)")
    add("--text-form", choices=("states", "spells"), help="by default, whichever the texts show")
    add(
        "--sequence",
        action="append",
        metavar="COLUMN",
        help="in an R, Parquet or Arrow file that holds sequences already, and so needs no layout",
    )
    add("--id", metavar="COLUMN", help="names each person (default: id)")
    add("--every", metavar="STEP", help="the length of a period, such as 1 or 1mo")
    add("--origin", metavar="COLUMN", help="each person's birth, to count time as age")
    add("--first", metavar="TIME", help="the first period to keep")
    add("--last", metavar="TIME", help="the last period to keep")
    add(
        "--day-first",
        action=argparse.BooleanOptionalAction,
        help="whether 01/02/2024 is in February",
    )
    add("--repeats", choices=("error", "first", "last"), help="for different states in one period")
    add(
        "--closed",
        choices=("both", "left"),
        help="whether a spell includes its end (default: both)",
    )
    add("--open-end", choices=("error", "extend"), help="for spells without an end")
    add("--population", metavar="FILE", help="a row for each person, with or without spells")
    add("--entry", metavar="COLUMN|TIME", help="the first observed time")
    add("--censor", metavar="COLUMN|TIME", help="the last observed time")

    add = parser.add_argument_group(
        "the states of spells (in joint, repeat an option for each domain, with '' for none)"
    ).add_argument
    add(
        "--overlap",
        action="append",
        metavar="RULE",
        help="which overlapping spell counts: later_start, earlier_start, last_row, or states by "
        "priority, such as job,school (default: error)",
    )
    add(
        "--rule",
        action="append",
        choices=("longest", "first", "last", "priority"),
        help="the state of a period that spells share (default: longest)",
    )
    add(
        "--priority",
        action="append",
        metavar="A,B",
        help="for --rule priority, the states that mark a period (default: those of --overlap)",
    )
    add("--fill", action="append", metavar="STATE", help="the state of time without a spell")
    add(
        "--absorbing",
        action="append",
        metavar="A,B",
        help="states that never end; or STATE=COLUMN, such as dead=date_of_death",
    )

    add = parser.add_argument_group("the file, where it leaves doubt").add_argument
    add("--table", metavar="NAME", help="a workbook's sheet, a DuckDB table, or an R object")
    add("--header-row", type=int, metavar="N", help="0 for none: the columns are column_1, ...")
    add("--separator", metavar="CHARACTER")
    add("--encoding", metavar="NAME")
    add("--odd-rows", choices=("drop", "keep"), help="for rows that look like notes or totals")
    add("--decimal-comma", action=argparse.BooleanOptionalAction)
    add(
        "--labels",
        action=argparse.BooleanOptionalAction,
        help="whether value labels replace their codes (default: they do)",
    )

    add = parser.add_argument_group(
        "states, weights and distances (in joint, repeat --states, --costs or --indel for each "
        "domain)"
    ).add_argument
    add("--states", action="append", metavar="A,B,C", help="the states in order, or CODE=LABEL,...")
    add(
        "--null-values",
        metavar="A,B",
        help="values that mean missing, as in --null-values=-9,NA; '' if NA is a state",
    )
    add("--leading", choices=("keep", "drop"), help="missing states at the start (default: keep)")
    add("--trailing", choices=("keep", "drop"), help="missing states at the end (default: keep)")
    add("--weights", "--weight", metavar="COLUMN")
    add("--weight-kind", choices=("sampling", "frequency"), default="sampling")
    if not measures:
        return
    add(
        "--missing",
        choices=("error", "impute", "observed", "state", "drop"),
        help="impute the remaining missing states, compare over the periods observed in both "
        "people, make missing a state, or delete it",
    )
    add(
        "--costs",
        action="append",
        help="trate (default), constant, indels, indelslog, future, a number, or a file",
    )
    add(
        "--indel", action="append", help="a number (default 1), auto, or a file of states and costs"
    )
    add("--norm", choices=("maxlength", "gmean", "maxdist", "yujianbo"), type=str.lower)
    add("--seed", type=int, default=0)


def _add_clustering(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the clusters").add_argument
    add("--k", type=int, help="the number of clusters; by default, chosen against simulated data")
    add(
        "--method",
        choices=(*_METHODS, "pam_ward", "clara"),
        help="default: the better of pam and ward, or clara on large data",
    )


def _add_deviants(parser: argparse.ArgumentParser) -> None:
    _add_clustering(parser)
    add = parser.add_argument_group("the deviant cases").add_argument
    add("--formula", help="such as 'cluster ~ sex * cohort'")
    add(
        "--reference",
        action="append",
        metavar="VARIABLE=LEVEL",
        help="a base level, such as cluster=2",
    )
    add(
        "--mean-threshold",
        metavar="X",
        help="a multiple of the mean (default 1.5), or a percentile such as p95",
    )
    add("--medoid-threshold", metavar="X", help="likewise")
    add("--neighbors", type=int, metavar="N", help="default 5")
    add("--quantile", type=float, metavar="Q", help="sets the radius (default 0.95)")
    add(
        "--baseline",
        choices=("auto", "all", "cluster"),
        help="whom the cut-offs come from; auto, the default, allows for a dominant sequence",
    )
    add("--subtypes", type=int, metavar="K", help="the number of clusters of deviant cases")


def _add_joint(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the analysis").add_argument
    add("--names", metavar="A,B", help="the domains' names; by default, from the files or columns")
    parser.set_defaults(join="exact")
    add("--k", type=int, help="the number of clusters; by default, chosen from 2 to 10")
    add("--method", choices=_METHODS, help="default: ward")
    add(
        "--how",
        choices=("costs", "states", "distances"),
        help="the joint distance (default: costs)",
    )
    add("--domain-weights", metavar="1,2")
    add("--align", choices=("periods", "position"))
    add("--correlation", choices=("pearson", "spearman"))
    add("--permutations", type=int, metavar="N", help="default 199")
    add("--shared-states", metavar="A,B", help="such as dead; by default, found from the data")
    add("--without", action="append", metavar="A,B", help="also cluster without these domains")
    add("--sample", metavar="N", help="people to analyse, or all (default: 5000 of large data)")
    add("--by", metavar="COLUMN", help="also analyse and compare these subgroups")
