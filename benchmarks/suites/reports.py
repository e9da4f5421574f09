"""The report and the demo beside those of release 0.1, which makes none of their checks."""

import compileall
import os
import tempfile
import time
from pathlib import Path

import polars_seq as ps
from benchmarks.harness import Absent, Comparison, benchmark, python, real_file

_REPORT = """
import tempfile, time, warnings
import polars.selectors as cs, polars_seq as ps
warnings.simplefilter("ignore")
everyone = {data}
for people in (everyone.head(60), everyone):  # The first loads the libraries and kernels.
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        people.seq.deviant_report(folder, formula={formula!r})
print(time.perf_counter() - start)
"""
_SIMULATED = [(100, 24), (400, 36), (1000, 240), (4323, 240), (30_000, 72)]
# Each file's periods, and a formula.
_SURVEYS = {
    "mvad": (r"\.\d\d$", "male + funemp + gcse5eq"),
    "biofam": (r"^a\d+$", "sex + birthyr"),
    "actcal": (r"^(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)00$", "sex + age00"),
    "pairfam_activity_by_month": (r"^\d+$", "sex + east + highschool"),
    "pairfam_family_by_month": (r"^\d+$", "sex + east + highschool"),
}


def checkouts():
    """Return our folder and the release's, with the bytecode that an installed package has."""
    if not os.environ.get("RELEASED"):
        raise Absent("release 0.1 (set RELEASED to a checkout of it)")
    folders = [Path(ps.__file__).parents[1], Path(os.environ["RELEASED"])]
    for folder in folders:
        compileall.compile_dir(folder / "polars_seq", quiet=1)
    return folders


def compared(name, data, formula):
    script = _REPORT.format(data=data, formula=formula)
    ours, theirs = (float(python("-c", script, checkout=checkout)) for checkout in checkouts())
    return Comparison(f"Report on deviant cases, {name}", ours, {"release 0.1": theirs}, 0.5)


@benchmark
def report_beside_release():
    """With all its tests, the report may take twice as long as that of release 0.1."""
    for n, periods in _SIMULATED:
        data = f"ps.datasets.careers({n}, periods={periods}, seed=2027)"
        yield compared(f"{n:,} × {periods}", data, "education + region + cohort")
    for name, (periods, formula) in _SURVEYS.items():
        path = real_file(f"{name}.csv").as_posix()
        yield compared(name, f"ps.read({path!r}).seq.from_wide(cs.matches({periods!r}))", formula)


@benchmark
def demo_beside_release():
    """The first run compiles the kernels. The two versions take turns."""
    times = {checkout: [] for checkout in checkouts()}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(4):
            for number, (checkout, own) in enumerate(times.items()):
                command = ["-m", "polars_seq", "demo", "--out", f"{folder}/out", "--overwrite"]
                start = time.perf_counter()
                python(*command, checkout=checkout, NUMBA_CACHE_DIR=f"{folder}/kernels-{number}")
                own.append(time.perf_counter() - start)
    ours, theirs = times.values()
    yield Comparison("`polars-seq demo`, first run", ours[0], {"release 0.1": theirs[0]}, 1)
    later = {"release 0.1": min(theirs[1:])}
    yield Comparison("`polars-seq demo`, later runs", min(ours[1:]), later, 1)
