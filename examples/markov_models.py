"""Draw the charts of docs/markov-models.md into a folder, by default the current one."""

import sys
from pathlib import Path

import polars_seq as ps


def main(folder):
    careers = ps.datasets.careers(500, periods=48)
    mixture = careers.seq.markov_mixture(2, starts=10)
    hidden = careers.seq.hmm(4, starts=10)
    compared = careers.seq.hmm(range(2, 6), k=[1, 2], starts=6)
    charts = {
        "model_transitions": mixture.transitions.seq.plot.model_transitions(),
        "emissions": hidden.emissions.seq.plot.emissions(),
        "model_sizes": compared.sizes.seq.plot.model_sizes(),
    }
    for name, chart in charts.items():
        chart.save(folder / f"{name}.png", ppi=72)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
