"""Draw the charts of docs/regression.md and explaining.md into a folder, by default this one."""

import sys
from pathlib import Path

import numpy as np

import polars_seq as ps


def main(folder):
    careers = ps.datasets.careers(1000, periods=60).seq.om().seq.pam(3).seq.flag_deviant()
    model = careers.seq.regression_sensitivity("cluster ~ education * region + siblings")
    predicted = careers.seq.predicted_probabilities(
        "cluster ~ education * region + siblings", by=["education", "region"]
    )
    until_event = np.random.default_rng(0).exponential(300 / careers["cluster"].to_numpy())
    followed = careers.with_columns(month=60 + until_event.clip(max=120), died=until_event < 120)
    curves = followed.seq.survival("month", event="died", landmark=60).curves
    windows = careers.seq.discrepancy_over_time("education", window=(-2, 2))
    grown = careers.seq.tree(["education", "cohort", "region", "siblings"], max_depth=3)
    charts = {
        "coefficients": model.seq.plot.coefficients(),
        "predicted_probabilities": predicted.seq.plot.predicted_probabilities(),
        "survival": curves.seq.plot.survival(time_title="Months since the sequences' end"),
        "discrepancy_over_time": windows.seq.plot.discrepancy_over_time(),
        "tree": grown.seq.plot.tree(distance="work_om"),
    }
    for name, chart in charts.items():
        chart.save(folder / f"{name}.png", ppi=76 if name == "tree" else 100)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
