"""Each measure but OM, as a whole call, beside TraMineR and Sequenzo; LCS beside rapidfuzz."""

import json
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

import polars_seq as ps
from benchmarks.harness import (
    Comparison,
    available,
    benchmark,
    library,
    run_python,
    run_r,
    timed,
    wide_codes,
)

PEOPLE, SEED = 4323, 2027


@dataclass(frozen=True)
class Job:
    """A measure as the peers spell it, and how many people they get: about a second's work."""

    method: str
    people: int
    target: int
    options: dict = field(default_factory=dict)
    periods: int = 240

    def ours(self, frame):
        options = {"costs" if key == "sm" else key: value for key, value in self.options.items()}
        return frame.seq.distance(self.method, **options)


RATES = {"sm": "TRATE", "indel": 1.0}
EDIT_JOBS = [
    Job("OMspell", 2000, 20, RATES),
    Job("OMloc", 100, 150, {"sm": "TRATE", "expcost": 0.25}),
    Job("OMslen", 100, 150, RATES),
    Job("OMstran", 150, 20, {**RATES, "otto": 0.5}),
    Job("TWED", 100, 300, {"sm": "TRATE", "nu": 0.5}),
    Job("TWED", 100, 300, {"sm": "TRATE", "nu": 0.01}),
]
OTHER_JOBS = [
    Job("HAM", 2000, 5),
    Job("DHD", 2000, 5),
    Job("LCP", PEOPLE, 5),
    Job("RLCP", PEOPLE, 5),
    Job("CHI2", 500, 5),
    Job("EUCLID", 1200, 5, {"step": 12}),
    Job("NMSMST", 1500, 5),
    Job("SVRspell", 1500, 5),
    # Past about 128 periods its distances no longer fit a float32, and ours refuses.
    Job("NMS", 60, 5, periods=120),
]

TRAMINER = """
jobs <- jsonlite::fromJSON('%s', simplifyVector = FALSE)
whole <- list()
run <- function(job) {
  name <- paste0("lives", job$periods)
  if (is.null(whole[[name]])) whole[[name]] <<- as_sequences(name)
  lives <- whole[[name]][seq_len(job$people), ]
  call <- c(list(lives, method = job$method, full.matrix = FALSE), job$options)
  time <- seconds(d <- do.call(seqdist, call))
  list(seconds = time, total = 2 * sum(d))
}
report(results = lapply(jobs, function(job) tryCatch(run(job), error = function(e) "failed")))
"""
SEQUENZO = """
import numpy, pandas, sequenzo
def run(job):
    wide = pandas.read_csv(f"lives{job['periods']}.csv", nrows=job["people"])
    lives = sequenzo.SequenceData(wide, time=list(wide.columns), states=numpy.unique(wide).tolist())
    call = lambda: sequenzo.get_distance_matrix(lives, method=job["method"], **job["options"])
    try:
        time_taken, d = seconds(call)
    except Exception:
        return "failed"
    return {"seconds": time_taken, "total": float(numpy.asarray(d).sum())}
run({"method": "LCS", "periods": 240, "people": 20, "options": {}})  # To warm it up.
# Its DHD ends the process.
report(results=["failed" if job["method"] == "DHD" else run(job) for job in json.loads('%s')])
"""


def distinct_pairs(frame):
    n = frame["work"].n_unique()
    return n * (n - 1) / 2


def compare(jobs):
    """Time ours on the whole frame, and the peers on its first rows, scaled by distinct pairs."""
    frames = {
        job.periods: ps.datasets.careers(PEOPLE, periods=job.periods, seed=SEED) for job in jobs
    }
    most = max(job.people for job in jobs)
    tables = {f"lives{periods}": wide_codes(frame.head(most)) for periods, frame in frames.items()}
    listed = json.dumps([vars(job) for job in jobs])
    reports = available(
        TraMineR=partial(run_r, TRAMINER % listed, **tables),
        Sequenzo=partial(run_python, "sequenzo", SEQUENZO % listed, **tables),
    )
    for number, job in enumerate(jobs):
        frame = frames[job.periods]
        sample = frame.head(job.people)
        total = job.ours(sample).seq.matrix().sum()  # This also compiles the kernels.
        ours, _ = timed(partial(job.ours, frame), distances=True, repeats=2 * (job.people > 200))
        peers, notes = {}, []
        if job.people < PEOPLE:
            notes.append(f"peers on {job.people:,} people, scaled by distinct pairs")
        for peer, report in reports.items():
            result = report["results"][number]
            if result == "failed":
                notes.append(f"{peer} fails")
                continue
            if peer == "TraMineR":
                np.testing.assert_allclose(total, result["total"], rtol=1e-6, err_msg=job.method)
            elif not np.isclose(total, result["total"], rtol=1e-6):
                notes.append(f"{peer}'s values differ from TraMineR's")
            peers[peer] = result["seconds"] * distinct_pairs(frame) / distinct_pairs(sample)
        stiffness = f", nu = {job.options['nu']}" if "nu" in job.options else ""
        work = f"{job.method}{stiffness}, {PEOPLE:,} × {job.periods}"
        yield Comparison(work, ours, peers, job.target, "; ".join(notes))


@benchmark
def edit_distances():
    yield from compare(EDIT_JOBS)


@benchmark
def other_distances():
    yield from compare(OTHER_JOBS)


@benchmark
def lcs():
    process, indel = library("rapidfuzz.process"), library("rapidfuzz.distance.Indel")
    frame = ps.datasets.careers(PEOPLE, seed=SEED)
    texts = [
        bytes(codes).decode()
        for codes in frame["work"].to_physical().cast(pl.List(pl.UInt8)).to_list()
    ]
    frame.head(50).seq.distance("lcs")
    ours, result = timed(partial(frame.seq.distance, "lcs"), distances=True, repeats=1)
    found = result.seq.matrix()
    call = partial(process.cdist, texts, texts, scorer=indel.distance, workers=-1)
    theirs, expected = timed(call, repeats=0)
    np.testing.assert_array_equal(found, expected)
    yield Comparison(f"LCS, {PEOPLE:,} × 240", ours, {"rapidfuzz": theirs}, 2)
