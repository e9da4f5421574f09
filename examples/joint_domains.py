"""Joint sequence analysis in four steps: do the domains go together, and do clusters fit them all?

    python examples/joint_domains.py
    python examples/joint_domains.py activity.csv family.csv

Without files it simulates two independent blocks of domains. Each file holds one domain: a column
`id`, and a column for each period, named by a number.
"""

import argparse
from pathlib import Path

import polars as pl
import polars.selectors as cs

import polars_seq as ps


def read_domains(paths, periods):
    # What the files' names share says nothing about the domain.
    words = [path.stem.split("_") for path in paths]
    shared = set.intersection(*map(set, words))
    lives = None
    for number, (path, own) in enumerate(zip(paths, words, strict=True), start=1):
        name = "_".join(word for word in own if word not in shared) or f"domain{number}"
        domain = ps.read(path).seq.from_wide(cs.matches(periods), name=name)
        lives = domain if lives is None else lives.seq.join_domains(domain)
    return lives


def show(heading, table):
    with pl.Config(tbl_rows=40, tbl_cols=12, float_precision=3, tbl_hide_dataframe_shape=True):
        print(f"\n{heading}\n{table}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path, help="a wide file for each domain")
    parser.add_argument("--periods", default=r"^\d+$", help="a pattern for the period columns")
    parser.add_argument("--weight", help="a column of sampling weights")
    parser.add_argument("--k", type=int, default=5, help="the number of clusters")
    parser.add_argument("--out", type=Path, default=Path("joint_domains"), help="where charts go")
    options = parser.parse_args()

    lives = (
        read_domains(options.files, options.periods) if options.files else ps.datasets.domains(6)
    )
    lives = lives.seq.weighted(options.weight).seq.om(cs.list(), costs="trate", indel=1)
    result = lives.seq.joint_analysis(k=options.k)

    show("Step 1. Mantel correlations", result.mantel)
    show("Cronbach's alpha", result.cronbach)
    show("Principal components", result.pca.filter(pl.col("component") <= 2))
    show("Step 2. Fit of the joint distance", result.fit)
    show("What its map explains", result.mds)
    show("Step 3. R² and silhouettes of the joint partitions", result.partitions)
    show("Step 4. Dispersion of the clusters", result.dispersion)
    if result.reduced.height:
        show("The same for each block's own clusters", result.reduced)
    print(f"\n{result}\nVerdict: {result.verdict}")

    options.out.mkdir(parents=True, exist_ok=True)
    charts = {
        "mantel": result.mantel.seq.plot.mantel(),
        "scree": result.pca.seq.plot.scree(),
        "loadings": result.pca.seq.plot.loadings(),
        "fit": result.fit.seq.plot.joint_fit(),
        "partitions": result.by_k.seq.plot.joint_partitions(),
        "dispersion": result.dispersion.seq.plot.dispersion(),
        "index": result.frame.seq.plot.joint_index(),
    }
    for name, chart in charts.items():
        chart.save(options.out / f"joint-{name}.png", dpi=100)
    print(f"\nThe charts are in {options.out}.")


if __name__ == "__main__":
    main()
