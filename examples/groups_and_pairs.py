"""Draw the charts of docs/groups-and-pairs.md into a folder, by default the current one."""

import sys
from pathlib import Path

import polars as pl

import polars_seq as ps


def main(folder):
    careers = ps.datasets.careers(1000, periods=60).seq.om()
    children = careers.sort("education", "id").select("work", "work_start").seq.rename("child")
    families = careers.sort("education", -pl.col("id")).select("region", parent="work")
    families = families.hstack(children).seq.linked_lives(["parent", "child"])
    charts = {
        "typical_states": careers.seq.typical_states("education").seq.plot.typical_states(),
        "linked_lives": families.seq.plot.linked_lives(),
        "alignment": careers.seq.alignment([2, 5]).seq.plot.alignment(),
    }
    for name, chart in charts.items():
        chart.save(folder / f"{name}.png", ppi=90)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
