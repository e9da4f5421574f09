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


def predictions(options, generator):
    frame, _ = with_outcome(generator, sample(generator, **options), "multinomial")
    errors_by = "group" if "groups" in options else None
    x = np.array([-1.5, 0, 1.5])
    table = frame.seq.predicted_probabilities(f"y ~ {TERMS}", at={"x": x}, errors_by=errors_by)
    outer = table.filter(pl.col("outcome") != "0", pl.col("x") != 0)
    return {
        "Intervals cover": covered(table, true_probabilities(x).T.ravel()),
        "Power": 1 - covered(outer, np.full(outer.height, 1 / 3)),
    }


def effects_by_group(generator):
    frame, _ = with_outcome(generator, sample(generator, 300), "binary")
    table = frame.seq.marginal_effects("y ~ (x + inert) * binary", by="binary")
    x = special.ndtri(np.linspace(0.0005, 0.9995, 1000))
    slope = EFFECT * np.mean(special.expit(EFFECT * x) * special.expit(-EFFECT * x))
    return coefficient_rates(table.filter(outcome="1"), slope)


def joint_tests(family, options, generator):
    frame, _ = with_outcome(generator, sample(generator, **options), family)
    frame = frame.with_columns(kind=generator.choice(list("abc"), frame.height))
    errors_by = "group" if "groups" in options else None
    table = frame.seq.fit_statistics("y ~ x + kind + shared", errors_by=errors_by)
    return {
        "Rejects": significant(table.filter(pl.col("term").is_in(["kind", "shared"]))),
        "Power": significant(table.filter(term="x")),
    }


TESTS = {"Rejects": Required(high=0.08), "Power": POWER}
design("Marginal effects `by=` two groups, n = 300", COEFFICIENTS, quick=3)(effects_by_group)
for name in MAIN_SAMPLES:
    register = design(f"Predicted probabilities: {name}", COEFFICIENTS, quick=3)
    register(partial(predictions, SAMPLES[name]))
for name in MAIN_SAMPLES:
    register = design(f"`fit_statistics`, multinomial: {name}", TESTS, replications=300, quick=3)
    register(partial(joint_tests, "multinomial", SAMPLES[name]))
design("`fit_statistics`, linear: independent people", TESTS, quick=3)(
    partial(joint_tests, "linear", {})
)


def counts(options, dispersion, generator):
    frame = sample(generator, **options)
    years = generator.uniform(0.5, 5, N)
    proneness = generator.gamma(1 / dispersion, dispersion, N) if dispersion else 1
    visits = generator.poisson(years * proneness * np.exp(EFFECT * frame["x"].to_numpy()))
    model = partial(
        frame.with_columns(y=visits, years=years).seq.regression,
        f"y ~ {TERMS}",
        family="poisson",
        offset="log(years)",
    )
    plain = coefficient_rates(model(errors="plain"), EFFECT)["Intervals cover"]
    return coefficient_rates(model(), EFFECT) | {"Plain ones cover": plain}


for name, arguments in {
    "Poisson counts": ({}, 0),
    "counts with a gamma factor of variance 1": ({}, 1),
    "those, with sampling weights of log-SD 1.2": ({"weight_sd": 1.2}, 1),
}.items():
    outcomes = COEFFICIENTS | {"Plain ones cover": Required()}
    design(f"Poisson with an offset: {name}", outcomes, quick=3)(partial(counts, *arguments))


def survival(options, generator):
    """Exponential lives, some censored. The last cluster's hazard is the same, or higher."""
    frame = sample(generator, 200, **options).with_columns(cluster=generator.integers(3, size=200))
    errors_by = "group" if "groups" in options else None
    lives = -special.log_ndtr(correlated(generator, frame, 1)[:, 0])
    last_seen = generator.uniform(0.5, 2.5, frame.height)
    results = []
    for effect in (0, EFFECT):
        death = lives / np.exp(effect * (frame["cluster"] == 2).to_numpy())
        followed = frame.with_columns(time=np.minimum(death, last_seen), died=death < last_seen)
        results.append(
            followed.seq.survival(
                "time", event="died", landmark=0.1, covariates="x", errors_by=errors_by
            )
        )
    alike, apart = results
    points = pl.concat(
        alike.curves.filter(pl.col("time") <= time)
        .unique("cluster", keep="last")
        .with_columns(truth=np.exp(-time))
        for time in (0.3, 0.7, 1.2)
    )
    rates = {
        "Curves' intervals cover": covered(points, points["truth"]),
        "Cox intervals cover": covered(apart.cox, [0.0, EFFECT, 0.0]),
    }
    for statistic, name in {"wald_f": "Wald", "log_rank": "Log-rank"}.items():
        if statistic in alike.tests["statistic"]:
            rates[f"{name} test rejects"] = significant(alike.tests.filter(statistic=statistic))
            rates[f"{name} test's power"] = significant(apart.tests.filter(statistic=statistic))
    return rates


for name in MAIN_SAMPLES:
    outcomes = {"Curves' intervals cover": COVERS, "Cox intervals cover": COVERS}
    for test in ["Wald"] if SAMPLES[name] else ["Wald", "Log-rank"]:
        outcomes |= {f"{test} test rejects": TESTS["Rejects"], f"{test} test's power": POWER}
    register = design(f"`survival`, n = 200: {name}", outcomes, replications=300, quick=2)
    register(partial(survival, SAMPLES[name]))
