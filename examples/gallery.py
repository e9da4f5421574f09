"""Draw the README's picture, and the charts of docs/gallery.md that no other example draws."""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

import polars_seq as ps


def with_gaps(careers):
    """Let some people enter late, miss a year, or drop out."""
    generator = np.random.default_rng(0)
    cells = careers["work"].explode()
    periods = np.arange(len(cells) // careers.height)
    start = generator.integers(-12, 2 * len(periods), (careers.height, 1))
    length = generator.choice([12, len(periods)], start.shape, p=(0.6, 0.4))
    gone = (periods >= start) & (periods < start + np.where(start < 6, 12, length))
    kept = pl.select(pl.when(~pl.Series(gone.ravel())).then(cells)).to_series()
    return careers.with_columns(work=kept.reshape(gone.shape).arr.to_list())


def charts(people):
    careers = ps.datasets.careers(people).seq.om().seq.pam(4).seq.name_clusters()
    flagged = careers.seq.flag_deviant()
    soft = careers.seq.fanny(4, overwrite=True).seq.flag_deviant()
    components = ps.datasets.domains(6, n=people // 2).seq.om(["d1", "d2", "d3", "d4", "d5"])
    aged = careers.seq.time_axis(start=18, per_unit=12, title="Age")
    return {
        "grey": aged.seq.plot.distribution(by="cluster", entropy=True, colors="grey", per_row=2),
        "domains": components.seq.plot.distribution(
            ["d1", "d2"], colors={"d1": "blues", "d2": "oranges"}
        ).properties(width=300, height=110),
        "flagged": flagged.seq.plot.flagged_index(),
        "missing": with_gaps(ps.datasets.careers(people)).seq.plot.missing(),
        "index": careers.seq.plot.index(by="cluster"),
        "memberships": soft.seq.plot.memberships(by="deviant"),
        "soft_index": soft.seq.plot.index(membership="membership"),
        "silhouettes": careers.seq.plot.silhouettes(),
        "null_test": careers.seq.null_test(method="ward", replicates=39).seq.plot.null_test(),
        "dendrogram": careers.seq.plot.dendrogram(4, leaves=30),
        "crosstab": careers.seq.plot.crosstab("career_type"),
        "robustness": careers.seq.robustness(
            "cluster ~ region", costs="trate"
        ).seq.plot.robustness(),
        "scree": components.seq.domain_pca(permutations=99).seq.plot.scree(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("gallery"))
    parser.add_argument("--people", type=int, default=1000)
    options = parser.parse_args()

    options.folder.mkdir(parents=True, exist_ok=True)
    for name, chart in charts(options.people).items():
        path = options.folder / f"{name}.png"
        chart.save(path, dpi=90)
        with Image.open(path) as image:  # A palette makes the file a fraction of the size.
            small = image.convert("RGB").quantize(250, Image.Quantize.FASTOCTREE)
        small.save(path, optimize=True)
    print(f"The charts are in {options.folder}.")


if __name__ == "__main__":
    main()
