"""Deviant cases."""

from functools import partial

import numpy as np
import polars as pl

from benchmarks.calibration import generators
from benchmarks.calibration.harness import Required, design
from polars_seq.reports.deviants.chance import REPLICATES, in_excess
from polars_seq.reports.deviants.regression import DRAWS, SAMPLE, moved_slopes

RARELY = Required(high=0.1)
MOSTLY = Required(low=0.85)
COVARIATES = "abcde"


def population(generator, k, sd=None, rare=0, turbulent=0.0):
    """Return 300 or 400 people of k types, and what each is: "common", "rare" or "turbulent"."""
    n = generator.choice([300, 400])
    labels = generator.integers(k, size=n)
    labels[:rare] = k
    sd = generator.uniform(2, 5) if sd is None else sd
    codes, _ = generators.types(generator, n, k + bool(rare), sd, labels=labels)
    kind = np.where(labels == k, "rare", "common").astype(object)
    if n_turbulent := round(turbulent * n):
        stay = generator.uniform(0.25, 0.7)
        codes[-n_turbulent:] = generators.chain(generator, n_turbulent, stay=stay)
        kind[-n_turbulent:] = "turbulent"
    return generators.frame_of(work=codes, kind=kind.astype(str)).seq.om().seq.pam(k)


def excess(generator, **planted):
    frame = population(generator, generator.integers(2, 6), **planted)
    table = frame.seq.expected_deviance(replicates=REPLICATES, stop_early=True)
    deviant = table.row(by_predicate=pl.col("flag") == "deviant", named=True)
    return {
        "An excess is claimed": bool(in_excess(table)),
        "Share flagged": deviant["share"],
        "Share expected": deviant["expected"],
    }


for description, planted, required in [
    ("Types, nothing planted", {}, RARELY),
    ("Tight types (SD 1), nothing planted", {"sd": 1}, RARELY),
    ("Very tight types (SD 0.5), nothing planted", {"sd": 0.5}, RARELY),
    ("Types, with 4% turbulent sequences: the excess", {"turbulent": 0.04}, Required()),
    ("Types, with a rare type of 15: the excess", {"rare": 15}, Required()),
]:
    shares = {"Share flagged": Required(), "Share expected": Required()}
    outcomes = {"An excess is claimed": required, **shares}
    design(description, outcomes, replications=60 if required.high < 1 else 20, quick=3)(
        partial(excess, **planted)
    )


@design(
    "80% share one sequence, the rest are three types",
    {
        "No medoid is flagged": Required(low=1),
        "Under half of each cluster is flagged": Required(low=0.95),
        "Share flagged of the three types": Required(high=0.5),
        'The same with `baseline="all"`': Required(),
    },
)
def dominant_sequence(generator):
    n = generator.choice([300, 400])
    codes, _ = generators.types(generator, n, 3, generator.uniform(2, 5))
    codes[n // 5 :] = 0
    frame = generators.frame_of(work=codes).seq.om().seq.pam(4)
    flagged = frame.seq.flag_deviant()
    by_the_letter = frame.seq.flag_deviant(baseline="all")
    return {
        "No medoid is flagged": not flagged.seq.medoids()["deviant"].any(),
        "Under half of each cluster is flagged": flagged.seq.deviance_summary()["share"].max()
        < 0.5,
        "Share flagged of the three types": flagged["deviant"][: n // 5].mean(),
        'The same with `baseline="all"`': by_the_letter["deviant"][: n // 5].mean(),
    }


def kinds(generator, **planted):
    frame = population(generator, generator.integers(3, 5), **planted)
    explained = frame.seq.flag_deviant().seq.explain_deviant()
    outcomes = {
        'Turbulent cases labelled "outlier"': ("turbulent", "outlier"),
        'Rare cases labelled "peculiar"': ("rare", "peculiar"),
        'Common cases labelled "outlier"': ("common", "outlier"),
    }
    return {
        outcome: (explained.filter(kind=kind)["deviant_kind"] == label).mean()
        for outcome, (kind, label) in outcomes.items()
        if kind in explained["kind"]
    }


LABELS = {
    'Turbulent cases labelled "outlier"': MOSTLY,
    'Common cases labelled "outlier"': Required(high=0.05),
}
for share in (0.04, 0.08, 0.1, 0.15):
    register = design(
        f"Types, with {share:.0%} turbulent sequences", LABELS, replications=100, quick=5
    )
    register(partial(kinds, turbulent=share))
design(
    "A rare type of 15, with 1% turbulent",
    {'Rare cases labelled "peculiar"': MOSTLY, **LABELS},
    replications=100,
)(partial(kinds, rare=15, turbulent=0.01))


def regression(generator, effect, draws):
    """Five covariates depend on the type; with an `effect`, one differs among its deviant cases."""
    flagged = population(generator, 4).seq.flag_deviant()
    cluster = flagged["cluster"].to_numpy()
    values = generator.normal(generator.normal(0, 0.3, (5, 5))[:, cluster])
    values[0] += effect * (flagged["deviant"].to_numpy() & (cluster == 2))
    columns = [*values[:3], *(values[3:] > 0.3)]
    frame = flagged.with_columns(list(map(pl.Series, COVARIATES, columns)))
    formula = "cluster ~ " + " + ".join(COVARIATES)
    shifts = frame.seq.coefficient_shifts(formula, samples=SAMPLE, draws=draws)
    return {"A conclusion rests on the deviant cases": moved_slopes(shifts).height > 0}


for description, effect, required in [
    ("Deviance independent of the covariates given the type, 15 slopes", 0, RARELY),
    ("One type's deviant cases differ by 1.5 SD in one covariate, 15 slopes", 1.5, Required()),
]:
    outcomes = {"A conclusion rests on the deviant cases": required}
    for draws, how in [(DRAWS, "refitted"), (0, "approximated")]:
        register = design(
            f"{description} ({how})",
            outcomes,
            replications=(20 if effect else 60) if draws else 100,
            quick=2,
        )
        register(partial(regression, effect=effect, draws=draws))
