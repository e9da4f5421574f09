"""Draw the charts of docs/describing.md into a folder, by default the current one."""

import sys
from pathlib import Path

import polars_seq as ps


def main(folder):
    monthly = ps.datasets.careers(1000, periods=120, states=6).seq.plot
    yearly = ps.datasets.careers(1000, periods=12, states=6).seq.plot
    charts = {
        "distribution": monthly.distribution(by="region"),
        "entropy": monthly.entropy(by="education"),
        "modal_states": monthly.modal_states(by="region"),
        "mean_time": monthly.mean_time(by="region"),
        "transition_rates": monthly.transition_rates(lag=12),
        "frequent_sequences": yearly.frequent_sequences(by="education"),
    }
    for name, chart in charts.items():
        chart.save(folder / f"{name}.png", ppi=100)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
