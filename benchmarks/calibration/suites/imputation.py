"""Gaps and drop-out."""

import warnings
from functools import cache, partial

import numpy as np
import polars as pl
from scipy import special

import polars_seq as ps
from benchmarks.calibration import generators
from benchmarks.calibration.harness import Required, design
from benchmarks.harness import DATA
from polars_seq.sequences.reshape.grids import grid_of

PERIODS = 24
_COVERS = "The pooled 95% interval covers the effect"
_FIRST = "That of the first imputation alone does"
_REJECTS = "`discrepancy` rejects at 5%"
_JOINT = "`mantel` rejects at 5%"
_WARNS = "`pam` warns"


def _panel(generator, n):
    """Return careers in which x speeds the move to work, and an outcome that follows the work."""
    x = generator.integers(2, size=n)
    codes = np.zeros((n, PERIODS), dtype=np.int64)
    frailty = generator.normal(0, 0.5, n)
    for period in range(1, PERIODS):
        before = codes[:, period - 1]
        to_work = generator.random(n) < special.expit(-2.8 + 0.8 * x + frailty)
        leaves = generator.random(n) < 0.04
        codes[:, period] = np.where(before == 1, 1 + leaves, np.where(to_work, 1, before))
    return codes, x, (codes == 1).sum(axis=1) / 6 + generator.normal(size=n)


def _with_gaps(generator, codes, x, kind):
    """Blank states at random, given x and the observed states."""
    if kind == "gaps":
        start = generator.integers(-4, PERIODS, size=(len(codes), 1))
        gone = (np.arange(PERIODS) >= start) & (np.arange(PERIODS) < start + 8)
        gone &= generator.random((len(codes), 1)) < 0.5 + 0.3 * x[:, None]
    else:
        hazard = 0.015 + 0.02 * x[:, None] + 0.02 * (np.roll(codes, 1, axis=1) != 1)
        gone = np.logical_or.accumulate((generator.random(codes.shape) < hazard)[:, 2:], axis=1)
        gone = np.pad(gone, ((0, 0), (2, 0)))
    return np.where(gone, generators.MISSING, codes)


def _described(frame):
    work = pl.col("life").seq.time_in("B")
    return frame.with_columns(work=work, cluster=(work >= PERIODS / 2).cast(pl.Int64))


@cache
def _true_effect(formula):
    codes, x, y = _panel(np.random.default_rng(0), 200_000)
    work = (codes == 1).sum(axis=1)
    frame = pl.DataFrame({"x": x, "y": y, "work": work, "cluster": (work >= PERIODS / 2) * 1})
    return frame.seq.regression(formula)["estimate"][1]


def coverage(kind, formula, generator):
    codes, x, y = _panel(generator, 400)
    frame = generators.frame_of(life=_with_gaps(generator, codes, x, kind), x=x, y=y)
    covariates = ["x", "y"] if formula.startswith("y") else "x"
    stack = _described(frame.seq.impute(5, covariates=covariates, seed=generator.integers(2**31)))
    tables = {_COVERS: stack, _FIRST: stack.filter(seq_imputation=1)}
    rows = {name: each.seq.regression(formula).row(1, named=True) for name, each in tables.items()}
    truth = _true_effect(formula)
    return {name: row["conf_low"] <= truth <= row["conf_high"] for name, row in rows.items()}


for kind, formula, words in [
    ("drop-out", "cluster ~ x", "logit of a type"),
    ("drop-out", "work ~ x", "time in a state"),
    ("drop-out", "y ~ cluster + x", "the type as a predictor"),
    ("gaps", "cluster ~ x", "logit of a type"),
]:
    design(
        f"400 people, {kind} at random given x and the past, m = 5: {words}",
        {_COVERS: Required(0.92, 0.98), _FIRST: Required()},
        replications=250,
        quick=3,
    )(partial(coverage, kind, formula))


def pooled_test(has_effect, generator):
    codes, x, _ = _panel(generator, 120)
    group = x if has_effect else generator.permutation(x)
    frame = generators.frame_of(life=_with_gaps(generator, codes, group, "drop-out"), group=group)
    stack = frame.seq.impute(5, covariates="group", seed=generator.integers(2**31)).seq.om()
    return {_REJECTS: stack.seq.discrepancy("group", permutations=99)["p_value"].item() <= 0.05}


design(
    "120 people, imputed with a group that affects only drop-out",
    {_REJECTS: Required(high=0.08)},
    replications=120,
    quick=2,
)(partial(pooled_test, False))
design("The same. Power: it affects the careers", {_REJECTS: Required()}, replications=30, quick=2)(
    partial(pooled_test, True)
)


_OTHER_TESTS = ("homogeneity", "compare_groups", "fit_statistics", "survival")


def other_pooled_tests(has_effect, generator):
    codes, x, _ = _panel(generator, 120)
    group = x if has_effect else generator.permutation(x)
    time = generator.exponential(np.exp(has_effect * ((codes == 1).sum(axis=1) >= PERIODS / 2)))
    life = _with_gaps(generator, codes, group, "drop-out")
    frame = generators.frame_of(life=life, group=group, time=time, log_time=np.log(time))
    stack = frame.seq.impute(5, covariates=["group", "log_time"], seed=generator.integers(2**31))
    stack = _described(stack).with_columns(event=True).seq.om()
    tables = [
        stack.seq.homogeneity("group", permutations=99),
        stack.seq.compare_groups("group", permutations=99),
        stack.seq.fit_statistics("work ~ group"),
        stack.seq.survival("time", event="event", landmark=0).tests,
    ]
    return {
        f"`{name}` rejects": table["p_value"].drop_nulls()[0] <= 0.05
        for name, table in zip(_OTHER_TESTS, tables, strict=True)
    }


design(
    "120 people, other pooled tests, no effect",
    {f"`{name}` rejects": Required(high=0.08) for name in _OTHER_TESTS},
    replications=200,
    quick=2,
)(partial(other_pooled_tests, False))
design(
    "120 people, other pooled tests. Power: the group and the type have effects",
    {f"`{name}` rejects": Required() for name in _OTHER_TESTS},
    replications=30,
    quick=2,
)(partial(other_pooled_tests, True))


@design(
    "Two independent domains with shared drop-out, imputed once from each other",
    {_JOINT: Required(high=0.08)},
    replications=100,
    quick=2,
)
def shared_drop_out(generator):
    a, x, _ = _panel(generator, 120)
    b = generators.chain(generator, 120, PERIODS, stay=0.9)
    a = _with_gaps(generator, a, x, "drop-out")
    frame = generators.frame_of(a=a, b=np.where(a == generators.MISSING, a, b))
    measured = frame.seq.impute(1, seed=generator.integers(2**31)).seq.om(["a", "b"])
    return {_JOINT: measured.seq.mantel(permutations=99)["p_value"].item() <= 0.05}


def warnings_of(missing, earliest, generator):
    codes, _ = generators.types(generator, 300, 3)
    ends = np.where(generator.random(300) < 0.3, generator.integers(earliest, 36, 300), 36)
    codes[np.arange(36) >= ends[:, None]] = generators.MISSING
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        generators.frame_of(life=codes).seq.om(missing=missing).seq.pam(4 - (earliest > 20))
    return {_WARNS: any("follow missingness" in str(each.message) for each in heard)}


design(
    '3 types, of whom 30% leave too late to change cluster, `missing="state"`',
    {_WARNS: Required(high=0.02)},
    replications=100,
    quick=3,
)(partial(warnings_of, "state", 30))
design(
    'Power: they leave from period 4 on, `missing="state"`, k = 4',
    {_WARNS: Required(low=0.9)},
    replications=20,
    quick=2,
)(partial(warnings_of, "state", 4))


def attrition(generator):
    path = DATA / "pairfam_family_by_month.csv"
    whole = ps.read(path).seq.from_wide([str(month) for month in range(1, 265)])
    codes = grid_of(whole, "seq", 264)[0]
    left = generator.random(len(codes)) < 0.3
    ends = np.where(left, generator.integers(60, 201, len(codes)), 264)
    cut = whole.select("id", "seq", "seq_start", left=left, end=ends).with_columns(
        pl.col("seq").list.head("end")
    )
    stack = cut.seq.impute(5, extend=True, seed=generator.integers(2**31))
    stack = stack.seq.om().seq.pam(5).seq.flag_deviant()
    shares = stack.group_by("cluster").agg(pl.col("left").mean())["left"]
    flagged = stack.group_by("left").agg(pl.col("deviant").mean())["deviant"]
    return {
        _MIXED: shares.is_between(0.2, 0.4).all(),
        _ALIKE: abs(flagged[0] - flagged[1]) <= 0.07,
    }


_MIXED = "Drop-outs are 20 to 40% of every cluster"
_ALIKE = "Their share flagged is within 7 points of the others'"
if (DATA / "pairfam_family_by_month.csv").exists():
    design(
        "pairfam's family lives, 30% leaving between months 60 and 200; `impute`, PAM, k = 5",
        {_MIXED: Required(low=0.9), _ALIKE: Required(low=0.9)},
        replications=5,
        quick=2,
    )(attrition)
