"""Regression."""

from functools import partial

import numpy as np
import polars as pl
from scipy import special

from benchmarks.calibration.harness import Required, design

N = 150
EFFECT = 0.6
COVERS = Required(0.92)
LEVEL = Required(0.02, 0.08)
POWER = Required()
TERMS = "x + inert + binary + shared"


def sample(generator, n=N, groups=None, weight_sd=0.0, uneven=False):
    """Covariates of which only x matters. `shared` has one value in each group."""
    group = np.arange(n) % (groups or n)
    if uneven:
        group[groups:] = generator.choice(groups, n - groups, p=generator.dirichlet([2] * groups))
    frame = pl.DataFrame(
        {
            "group": group,
            "x": generator.normal(size=n),
            "inert": generator.normal(size=n),
            "binary": generator.binomial(1, 0.4, n),
            "shared": generator.normal(size=n)[group],
        }
    )
    if weight_sd:
        return frame.with_columns(seq_weight=generator.lognormal(0, weight_sd, n))
    return frame


def correlated(generator, frame, columns):
    """Standard normal errors, a quarter of whose variance a group shares."""
    own, common = generator.normal(size=(2, frame.height, columns))
    return np.sqrt(0.75) * own + 0.5 * common[frame["group"].to_numpy()]


def with_outcome(generator, frame, family):
    """Add y, and return x's true coefficients. They hold over all groups, through a copula."""
    x = frame["x"].to_numpy()
    if family == "linear":
        return frame.with_columns(y=EFFECT * x + correlated(generator, frame, 1)[:, 0]), [EFFECT]
    slopes = [0, EFFECT, -EFFECT] if family == "multinomial" else [0, EFFECT]
    gumbel = -np.log(-special.log_ndtr(correlated(generator, frame, len(slopes))))
    chosen = (np.outer(x, slopes) + gumbel).argmax(axis=1)
    return frame.with_columns(y=pl.Series(chosen).cast(pl.String)), slopes[1:]


def covered(table, truth):
    """The share of intervals that hold the truth. One that is not given does not."""
    holds = (table["conf_low"] <= pl.Series(truth)) & (table["conf_high"] >= pl.Series(truth))
    return holds.fill_null(False).mean()


def significant(table):
    return (table["p_value"] < 0.05).fill_null(False).mean()


def true_coefficients(table, slopes):
    truth = np.zeros(table.height)
    truth[(table["term"] == "x").to_numpy()] = slopes
    return truth


def coefficient_rates(table, slopes):
    return {
        "Intervals cover": covered(table, true_coefficients(table, slopes)),
        "Power": significant(table.filter(term="x")),
    }


def coefficients(family, options, generator):
    frame, slopes = with_outcome(generator, sample(generator, **options), family)
    errors_by = "group" if "groups" in options else None
    table = frame.seq.regression(f"y ~ {TERMS}", errors_by=errors_by)
    rates = coefficient_rates(table, slopes)
    if options:
        plain = frame.seq.regression(f"y ~ {TERMS}", errors_by=errors_by, errors="plain")
        rates["Plain ones cover"] = covered(plain, true_coefficients(plain, slopes))
    return rates


COEFFICIENTS = {"Intervals cover": COVERS, "Power": POWER}
SAMPLES = {
    "independent people": {},
    "`errors_by` with 5 groups": {"groups": 5},
    "`errors_by` with 10 groups": {"groups": 10},
    "`errors_by` with 50 groups": {"groups": 50},
    "`errors_by` with 10 groups of uneven size": {"groups": 10, "uneven": True},
    "sampling weights of log-SD 1.2": {"weight_sd": 1.2},
}
for family, names in {
    "multinomial": SAMPLES,
    "binary": ["independent people", "sampling weights of log-SD 1.2"],
    "linear": ["independent people", "`errors_by` with 5 groups", "sampling weights of log-SD 1.2"],
}.items():
    for name in names:
        outcomes = COEFFICIENTS | ({"Plain ones cover": Required()} if SAMPLES[name] else {})
        register = design(f"Coefficients, {family}: {name}", outcomes, replications=300, quick=5)
        register(partial(coefficients, family, SAMPLES[name]))


def stratified(generator):
    frame = sample(generator, 200, groups=20, weight_sd=0.5)
    return frame.with_columns(stratum=pl.col("group") // 2)


@design("Coefficients, multinomial: 10 strata of 2 groups, weighted", COEFFICIENTS, quick=5)
def in_strata(generator):
    frame, slopes = with_outcome(generator, stratified(generator), "multinomial")
    table = frame.seq.regression(f"y ~ {TERMS}", strata="stratum", errors_by="group")
    return coefficient_rates(table, slopes)


@design("Coefficients, binary: its 20 jackknife weights", COEFFICIENTS, quick=2)
def with_replicates(generator):
    frame, slopes = with_outcome(generator, stratified(generator), "binary")
    elsewhere = [pl.col("stratum") != group // 2 for group in range(20)]
    weights = {
        f"rep{group}": pl.when(other).then(1).otherwise(2 * (pl.col("group") != group))
        * pl.col("seq_weight")
        for group, other in enumerate(elsewhere)
    }
    table = frame.with_columns(**weights).seq.regression(
        f"y ~ {TERMS}", replicate_weights=list(weights), replicate_scale=0.5
    )
    return coefficient_rates(table, slopes)


def true_probabilities(x):
    return special.softmax(np.outer(x, [0, EFFECT, -EFFECT]), axis=1)


def marginal_effects(options, generator):
    frame, _ = with_outcome(generator, sample(generator, **options), "multinomial")
    errors_by = "group" if "groups" in options else None
    table = frame.seq.marginal_effects(f"y ~ {TERMS}", errors_by=errors_by)
    x = special.ndtri(np.linspace(0.0005, 0.9995, 1000))  # The population's values.
    slopes = (true_probabilities(x + 1e-5) - true_probabilities(x - 1e-5)).mean(axis=0) / 2e-5
    return {
        "Intervals cover": covered(table, true_coefficients(table, slopes)),
        "Power": significant(table.filter(pl.col("outcome") != "0", term="x")),
    }


MAIN_SAMPLES = [
    "independent people",
    "`errors_by` with 10 groups",
    "sampling weights of log-SD 1.2",
]
for name in MAIN_SAMPLES:
    register = design(f"Marginal effects: {name}", COEFFICIENTS, replications=300, quick=5)
    register(partial(marginal_effects, SAMPLES[name]))


def shifts(n, draws, generator):
    """Flags are random within each cluster, or else fall on those with a high x in one."""
    frame, _ = with_outcome(generator, sample(generator, n), "binary")
    frame = frame.rename({"y": "cluster"})
    second = (frame["cluster"] == "1").to_numpy()
    chance = np.where(second, 0.2, 0.1)
    tilted = chance * np.where(second, 2 * special.ndtr(frame["x"].to_numpy()), 1)
    rates = {}
    for outcome, share in {"Rejects": chance, "Power": tilted}.items():
        far = pl.Series(generator.random(n) < share)
        flagged = frame.with_columns(
            far_from_cluster=far, far_from_medoid=far, noise=False, deviant=far
        )
        seed = int(generator.integers(2**31))
        table = flagged.seq.coefficient_shifts(
            "cluster ~ x + inert + binary", draws=draws, seed=seed
        )
        table = table.filter(pl.col("term") != "Intercept", sample="without_deviant")
        table = table.filter(term="x") if outcome == "Power" else table
        rates[outcome] = (table["p_value"] <= 0.05).mean()
    return rates


SHIFTS = {"Rejects": LEVEL, "Power": POWER}
design("`coefficient_shifts`: random flags, 39 draws", SHIFTS, replications=150, quick=2)(
    partial(shifts, N, 39)
)
design("`coefficient_shifts`: random flags, n = 1,000, `draws=0`", SHIFTS, quick=3)(
    partial(shifts, 1000, 0)
)
