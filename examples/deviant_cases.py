"""Redo Piccarreta and Struffolino's study of deviant cases on simulated careers.

Writes each of the paper's figures and tables, and a few more, into a folder.
"""

import argparse
from pathlib import Path

import polars as pl
from PIL import Image

import polars_seq as ps

MODEL = "cluster ~ education * region + cohort + siblings"
IN_THE_DOCS = (
    "figure-1-flagged",
    "figure-2-coefficients",
    "figure-3-quality",
    "figure-6-subtypes",
    "figure-7-covariates",
    "sweep",
    "kinds",
    "map",
    "representatives",
    "relative-frequency",
)


def study(people: int, periods: int) -> tuple[dict, dict[str, pl.DataFrame]]:
    """Return the study's charts and tables, by name."""
    careers = ps.datasets.careers(people, periods=periods).seq.om(costs="trate", indel=1)
    partitions = careers.seq.compare_partitions(range(2, 16), methods=("pam", "ward"))
    clustered = careers.seq.pam(4)
    medoids = clustered.seq.medoids().select("cluster", "career_type")
    names = {number: f"{number} {planted}" for number, planted in medoids.iter_rows()}
    flagged = clustered.seq.name_clusters(names).seq.flag_deviant()
    sweep = flagged.seq.deviance_sweep()
    refined = flagged.seq.refine(11).seq.explain_deviant()
    model = flagged.seq.regression_sensitivity(MODEL)
    stability = flagged.seq.stability(resamples=50)

    covariates = ["cohort", "education*region"]
    charts = {
        "figure-1-flagged": flagged.seq.plot.flagged_index(),
        "figure-2-coefficients": model.seq.plot.coefficients(),
        "figure-3-quality": partitions.seq.plot.quality(),
        "figure-4-nine-clusters": types(careers, 9),
        "figure-5-fifteen-clusters": types(careers, 15),
        "figure-6-subtypes": refined.seq.plot.index(by="subtype", per_row=5, width=170, height=120),
        "figure-7-covariates": refined.seq.plot.covariates(covariates, by="subtype"),
        "table-2-subtypes": refined.seq.plot.crosstab("subtype"),
        "severity": flagged.seq.plot.flagged_index(panels="severity"),
        "sweep": sweep.seq.plot.deviance_sweep(),
        "kinds": refined.seq.plot.index(by="deviant_kind"),
        "map": flagged.seq.plot.mds("cluster", mark="deviant"),
        "representatives": flagged.seq.plot.representatives(by="cluster", coverage=0.5),
        "relative-frequency": flagged.seq.plot.relative_frequency(50),
    }
    tables = {
        "table-1-covariates": careers.seq.summary_table(
            ["education", "region", "cohort", "siblings"]
        ),
        "table-2-subtypes": refined.seq.crosstab("subtype", wide=True),
        "flags": flagged.seq.deviance_summary(),
        "coefficients": model,
        "planted-types": refined.seq.crosstab("career_type", columns="deviant_kind", wide=True),
        "stability-of-clusters": stability.clusters,
        "stability-of-flags": stability.flags,
    }
    return charts, tables


def types(careers: pl.DataFrame, k: int):
    """Draw a finer partition of everyone, to set against the refined typology."""
    return careers.seq.pam(k).seq.plot.index(by="cluster", per_row=5, width=170, height=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("deviant-cases"))
    parser.add_argument("--people", type=int, default=4323)
    parser.add_argument("--periods", type=int, default=240)
    parser.add_argument("--docs", action="store_true", help="write only the docs' small pictures")
    options = parser.parse_args()

    charts, tables = study(options.people, options.periods)
    options.folder.mkdir(parents=True, exist_ok=True)
    if options.docs:
        for name in IN_THE_DOCS:
            path = options.folder / f"deviance-{name}.png"
            charts[name].save(path, dpi=84)
            small = Image.open(path).convert("RGB").quantize(200, Image.Quantize.FASTOCTREE)
            small.save(path, optimize=True)
        return
    for name, chart in charts.items():
        chart.save(options.folder / f"{name}.png")
    for name, table in tables.items():
        table.write_csv(options.folder / f"{name}.csv")
    print(tables["planted-types"])
    print(f"Wrote {len(charts)} charts and {len(tables)} tables to {options.folder}.")


if __name__ == "__main__":
    main()
