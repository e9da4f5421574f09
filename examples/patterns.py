"""Draw the charts of docs/patterns.md into a folder, by default the current one."""

import sys
from pathlib import Path

import polars_seq as ps


def main(folder):
    careers = ps.datasets.careers(1000, periods=60)
    tables = {
        "frequent_patterns": careers.seq.frequent_patterns(closed=True),
        "patterns_by_region": careers.seq.frequent_patterns(events="state", by="region"),
        "discriminant_patterns": careers.seq.discriminant_patterns("education", closed=True),
    }
    for name, table in tables.items():
        table.seq.plot.patterns(top=10).save(folder / f"{name}.png", ppi=90)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
