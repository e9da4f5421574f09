"""Draw the gallery's pictures, except those of deviant_cases.py and joint_domains.py."""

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


def descriptions(people):
    monthly = ps.datasets.careers(people, periods=120, states=6).seq.plot
    yearly = ps.datasets.careers(people, periods=12, states=6).seq.plot
    return {
        "distribution": monthly.distribution(by="region"),
        "entropy": monthly.entropy(by="education"),
        "modal_states": monthly.modal_states(by="region"),
        "mean_time": monthly.mean_time(by="region"),
        "transition_rates": monthly.transition_rates(lag=12),
        "frequent_sequences": yearly.frequent_sequences(by="education"),
    }


def typologies(people):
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


def regressions(people):
    careers = ps.datasets.careers(people, periods=60).seq.om().seq.pam(3).seq.flag_deviant()
    formula = "cluster ~ education * region + siblings"
    predicted = careers.seq.predicted_probabilities(formula, by=["education", "region"])
    until_event = np.random.default_rng(0).exponential(300 / careers["cluster"].to_numpy())
    followed = careers.with_columns(month=60 + until_event.clip(max=120), died=until_event < 120)
    curves = followed.seq.survival("month", event="died", landmark=60).curves
    return {
        "coefficients": careers.seq.regression_sensitivity(formula).seq.plot.coefficients(),
        "predicted_probabilities": predicted.seq.plot.predicted_probabilities(),
        "survival": curves.seq.plot.survival(time_title="Months since the sequences' end"),
    }


def comparisons(people):
    careers = ps.datasets.careers(people, periods=60).seq.om()
    windows = careers.seq.discrepancy_over_time("education", window=(-2, 2))
    grown = careers.seq.tree(["education", "cohort", "region", "siblings"], max_depth=3)
    children = careers.sort("education", "id").select("work", "work_start").seq.rename("child")
    parents = careers.sort("education", -pl.col("id")).select("region", parent="work")
    families = parents.hstack(children).seq.linked_lives(["parent", "child"])
    frequent = careers.seq.frequent_patterns(closed=True)
    discriminant = careers.seq.discriminant_patterns("education", closed=True)
    return {
        "discrepancy_over_time": windows.seq.plot.discrepancy_over_time(),
        "tree": grown.seq.plot.tree(distance="work_om"),
        "typical_states": careers.seq.typical_states("education").seq.plot.typical_states(),
        "linked_lives": families.seq.plot.linked_lives(),
        "alignment": careers.seq.alignment([2, 5]).seq.plot.alignment(),
        "frequent_patterns": frequent.seq.plot.patterns(top=10),
        "discriminant_patterns": discriminant.seq.plot.patterns(top=10),
    }


def markov_models(people):
    careers = ps.datasets.careers(people // 2, periods=48)
    mixture = careers.seq.markov_mixture(2, starts=10)
    hidden = careers.seq.hmm(4, starts=10)
    compared = careers.seq.hmm(range(2, 6), k=[1, 2], starts=6)
    return {
        "model_transitions": mixture.transitions.seq.plot.model_transitions(),
        "emissions": hidden.emissions.seq.plot.emissions(),
        "model_sizes": compared.sizes.seq.plot.model_sizes(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("gallery"))
    parser.add_argument("--people", type=int, default=1000)
    options = parser.parse_args()

    options.folder.mkdir(parents=True, exist_ok=True)
    topics = (descriptions, typologies, regressions, comparisons, markov_models)
    charts = {name: chart for topic in topics for name, chart in topic(options.people).items()}
    for name, chart in charts.items():
        path = options.folder / f"{name}.png"
        chart.save(path, dpi=90)
        with Image.open(path) as image:  # A palette makes the file a fraction of the size.
            small = image.convert("RGB").quantize(250, Image.Quantize.FASTOCTREE)
        small.save(path, optimize=True)
    print(f"The charts are in {options.folder}.")


if __name__ == "__main__":
    main()
