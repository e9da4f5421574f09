"""Draw the charts of docs/explaining.md into a folder, by default the current one."""

import sys
from pathlib import Path

import polars_seq as ps


def main(folder):
    careers = ps.datasets.careers(1000, periods=60).seq.om().seq.pam(3).seq.flag_deviant()
    model = careers.seq.regression_sensitivity("cluster ~ education * region + siblings")
    windows = careers.seq.discrepancy_over_time("education", window=(-2, 2))
    grown = careers.seq.tree(["education", "cohort", "region", "siblings"], max_depth=3)
    charts = {
        "coefficients": model.seq.plot.coefficients(),
        "discrepancy_over_time": windows.seq.plot.discrepancy_over_time(),
        "tree": grown.seq.plot.tree(distance="work_om"),
    }
    for name, chart in charts.items():
        chart.save(folder / f"{name}.png", ppi=76 if name == "tree" else 100)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
