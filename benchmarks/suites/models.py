"""Discrepancy analysis, trees and regression."""

import time

import numpy as np
import polars as pl

import polars_seq as ps
from benchmarks.harness import Comparison, available, benchmark, library, run_r, timed, wide_codes

PERMUTATIONS = 999
COVARIATES = ["education", "cohort", "region", "siblings"]
_MODEL = "d ~ " + " + ".join(COVARIATES)
_READ = 'people <- read.csv("people.csv", stringsAsFactors = TRUE)\n'
_DISTANCES = 'd <- matrix(scan("distances.csv", skip = 1, quiet = TRUE), nrow(people))\n'


def _careers(n):
    return ps.datasets.careers(n, periods=240, seed=8).seq.om()


def _in_r(frame, script):
    distances = pl.DataFrame({"d": frame.seq.matrix().ravel()})
    return run_r(_READ + _DISTANCES + script, people=frame[COVARIATES], distances=distances)


@benchmark
def discrepancy():
    careers = _careers(4323)
    square = careers.seq.matrix()
    fewer, few = careers.head(1000), 99

    def traminer():
        found = _in_r(
            fewer,
            f"""
            test <- function(r) dissassoc(d, people$education, R = r, squared = TRUE)
            once <- seconds(test(2))
            all <- seconds(found <- test({PERMUTATIONS}))
            report(seconds = all - once, f = found$stat$t0[1])
            """,
        )
        ours = fewer.seq.discrepancy("education", squared=True, permutations=0)
        np.testing.assert_allclose(ours["pseudo_f"], found["f"], rtol=1e-5)
        return found["seconds"] * (careers.height / fewer.height) ** 2

    def scikit_bio(by, ours):
        distance = library("skbio.stats.distance")
        matrix, groups = distance.DistanceMatrix(square), careers[by].cast(pl.String).to_list()
        seconds = []
        for permutations in (1, 1, 1 + few):  # The first call warms it up.
            start = time.perf_counter()
            found = distance.permanova(matrix, groups, permutations=permutations, seed=0)
            seconds.append(time.perf_counter() - start)
        np.testing.assert_allclose(ours["pseudo_f"], found["test statistic"], rtol=1e-5)
        return seconds[1] + (seconds[2] - seconds[1]) * PERMUTATIONS / few

    for by, others in [("education", {"TraMineR": traminer}), ("career_type", {})]:
        seconds, ours = timed(lambda by=by: careers.seq.discrepancy(by, squared=True))
        peers = available(**{"scikit-bio": lambda by=by, ours=ours: scikit_bio(by, ours)}, **others)
        work = f"Discrepancy, {careers[by].n_unique()} groups, 999 permutations, n = 4,323"
        yield Comparison(
            work,
            seconds,
            peers,
            3,
            "scikit-bio scaled from 99 permutations, TraMineR from n = 1,000",
        )


@benchmark
def discrepancy_of_terms():
    careers = _careers(500)
    seconds, ours = timed(lambda: careers.seq.discrepancy(COVARIATES))
    script = f"""
        time <- seconds(found <- dissmfacw({_MODEL}, people, R = 40))
        report(seconds = time * 25, f = found$mfac$PseudoF)
    """
    for name, found in available(TraMineR=lambda: _in_r(careers, script)).items():
        np.testing.assert_allclose(ours["pseudo_f"], found["f"], rtol=1e-5)
        work = "Discrepancy, 4 terms, 999 permutations, n = 500"
        yield Comparison(work, seconds, {name: found["seconds"]}, 3, "scaled from 40 permutations")


@benchmark
def tree():
    script = f"""
        grow <- function() disstree({_MODEL}, people, R = 1)
        leaf <- disstreeleaf(grow())
        report(seconds = seconds(grow()), leaf = leaf)
    """
    for n in (500, 2000):
        careers = _careers(n)
        seconds, grown = timed(lambda careers=careers: careers.seq.tree(COVARIATES))
        for name, found in available(TraMineR=lambda c=careers: _in_r(c, script)).items():
            pairs = set(zip(grown["leaf"], found["leaf"], strict=True))
            assert len(pairs) == len(set(found["leaf"])) == grown["leaf"].n_unique()
            yield Comparison(f"Regression tree, n = {n:,}", seconds, {name: found["seconds"]}, 2)


@benchmark
def discrepancy_over_time():
    careers = ps.datasets.careers(500, periods=12, seed=8)
    seconds, ours = timed(lambda: careers.seq.discrepancy_over_time("education"))
    script = """
        sequences <- as_sequences("wide")
        time <- seconds(found <- seqdiff(sequences, people$education))
        report(seconds = time, r2 = found$stat[, "Pseudo R2"])
    """
    tables = {"people": careers[COVARIATES], "wide": wide_codes(careers)}
    for name, found in available(TraMineR=lambda: run_r(_READ + script, **tables)).items():
        np.testing.assert_allclose(ours["pseudo_r2"].gather_every(2), found["r2"], atol=1e-6)
        yield Comparison("Differences along time, 500 × 12", seconds, {name: found["seconds"]}, 2)


@benchmark
def regression():
    people = ps.datasets.careers(50_000, periods=2, seed=8)
    people = people.with_columns(income=np.random.default_rng(0).normal(size=people.height))
    outcome = people["career_type"].to_physical().to_numpy()
    for kind, last in [("discrete", "siblings"), ("continuous", "income")]:
        formula = f"career_type ~ education + cohort + region + {last}"
        seconds, ours = timed(lambda formula=formula: people.seq.multinomial(formula))
        design = people.select(pl.lit(1.0), pl.col(*COVARIATES[:3], last).to_physical()).to_numpy()
        model = library("statsmodels.discrete.discrete_model").MNLogit
        theirs, fitted = timed(lambda m=model, x=design: m(outcome, x).fit(disp=False), repeats=1)
        np.testing.assert_allclose(ours["estimate"], fitted.params.T.ravel(), atol=1e-6)
        np.testing.assert_allclose(ours["std_error"], fitted.bse.T.ravel(), rtol=1e-5)
        work = f"Multinomial logit, 8 outcomes, {kind} covariates, n = 50,000"
        yield Comparison(work, seconds, {"statsmodels": theirs}, 2)
