"""New processes: the import, the first run, and whole analyses from a file."""

import tempfile
import time
from pathlib import Path

import polars_seq as ps
from benchmarks.harness import (
    Comparison,
    available,
    benchmark,
    python,
    real_file,
    run_r,
    timed,
    wide_codes,
)
from benchmarks.suites.om import TRAMINER, distinct_pairs

OURS = """
import polars.selectors as cs, polars_seq as ps
lives = ps.read({path!r}).seq.from_wide(cs.matches({periods!r}))
print(lives.seq.om().seq.pam(4).seq.flag_deviant()["deviant"].sum())
"""
THEIRS = """
wide <- read.csv({path!r})
lives <- suppressMessages(seqdef(wide, 15:86))
d <- suppressMessages(seqdist(lives, method = "OM", sm = "TRATE", indel = 1))
fit <- cluster::pam(d, 4, diss = TRUE, variant = "faster")
a <- m <- fifth <- numeric(nrow(d)); noise <- logical(nrow(d))
groups <- split(seq_len(nrow(d)), fit$clustering)
for (g in groups) {{
  sums <- rowSums(d[g, g]); a[g] <- sums / (length(g) - 1); m[g] <- d[g, g[which.min(sums)]]
  fifth[g] <- apply(d[g, g], 1, function(row) sort(row, partial = 6)[6])
}}
radius <- quantile(fifth, 0.95)
for (g in groups) noise[g] <- rowSums(d[g, g[fifth[g] <= radius]] <= radius) == 0
report(deviant = sum(a > 1.5 * mean(a) | m > 1.5 * mean(m) | noise))
"""


def traminer_om(frame, people):
    sample = frame.head(people)
    seconds = run_r(TRAMINER, lives=wide_codes(sample))["seconds"]
    return seconds * distinct_pairs(frame) / distinct_pairs(sample)


@benchmark
def import_time():
    script = (
        "from time import perf_counter as now; a = now(); import polars; b = now(); "
        "import polars_seq; print(b - a, now() - b)"
    )
    polars, ours = map(
        min, zip(*(map(float, python("-c", script).split()) for _ in range(5)), strict=True)
    )
    yield Comparison("`import polars_seq`, after polars", ours, {"`import polars`": polars}, 2)


@benchmark
def file_to_flags():
    path = real_file("mvad.csv").as_posix()
    ours, printed = timed(
        lambda: python("-c", OURS.format(path=path, periods=r"\.\d\d$")), repeats=5
    )
    theirs, result = timed(lambda: run_r(THEIRS.format(path=path)))
    note = f"{printed.strip()} and {result['deviant']} deviant cases"
    yield Comparison("mvad, file to flags, new process", ours, {"TraMineR": theirs}, 2, note)


@benchmark
def first_run():
    careers = ps.datasets.careers(500, seed=2027)
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/careers.csv"
        careers.seq.to_wide().write_csv(path)
        script, times = OURS.format(path=path, periods=r"\d$"), []
        for _ in range(2):
            start = time.perf_counter()
            python("-c", script, NUMBA_CACHE_DIR=folder)
            times.append(time.perf_counter() - start)
    peers = available(**{"TraMineR's OM on 500 × 240": lambda: traminer_om(careers, 500)})
    yield Comparison("Compiling on the first run, file to flags", times[0] - times[1], peers, 1)


@benchmark
def whole_paper():
    careers = ps.datasets.careers(4323, seed=2027)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "careers.csv"
        careers.seq.to_wide().write_csv(path)
        periods = careers.seq.to_wide().columns[-240:]
        command = [
            "-m",
            "polars_seq",
            "deviants",
            str(path),
            "--periods",
            f"{periods[0]}:{periods[-1]}",
        ]
        command += [
            "--formula",
            "education * cohort + region",
            "--out",
            f"{folder}/out",
            "--overwrite",
        ]
        ours, _ = timed(lambda: python(*command), repeats=2)
    peers = available(**{"TraMineR's OM alone": lambda: traminer_om(careers, 400)})
    note = "peer on 400 people, scaled by distinct pairs"
    yield Comparison("The first paper, file to report, new process", ours, peers, 40, note)
