"""The same work through each interface, and the charts. These have no peer."""

import io
import os
import subprocess
import sys
from pathlib import Path

import polars_seq as ps
from benchmarks.harness import Absent, Comparison, benchmark, timed


def chain(frame):
    return frame.seq.om().seq.pam(4).seq.flag_deviant()


@benchmark
def lazy_frames():
    for n in (200, 4323):
        careers = ps.datasets.careers(n, seed=2027)
        eager, _ = timed(lambda careers=careers: chain(careers), distances=True)
        lazy, _ = timed(lambda careers=careers: chain(careers.lazy()).collect(), distances=True)
        yield Comparison(
            f"`om`, `pam`, `flag_deviant`, {n:,} × 240", eager, {}, note=f"LazyFrame: {lazy:.3g} s"
        )


@benchmark
def charts():
    careers = chain(ps.datasets.careers(4323, seed=2027))
    plot = careers.seq.plot
    calls = {
        "index": lambda: plot.index(by="cluster"),
        "flagged_index": plot.flagged_index,
        "distribution": lambda: plot.distribution(by="cluster"),
        "entropy": lambda: plot.entropy(by="cluster"),
        "modal_states": lambda: plot.modal_states(by="cluster"),
        "mean_time": lambda: plot.mean_time(by="cluster"),
        "transition_rates": plot.transition_rates,
        "frequent_sequences": plot.frequent_sequences,
        "covariates": lambda: plot.covariates(["education*cohort"]),
        "crosstab": lambda: plot.crosstab("career_type"),
        "dendrogram": plot.dendrogram,
        "silhouettes": plot.silhouettes,
        "mds": plot.mds,
        "representatives": lambda: plot.representatives(by="cluster"),
        "relative_frequency": plot.relative_frequency,
    }
    for name, call in calls.items():
        seconds, _ = timed(lambda call=call: call().save(io.BytesIO(), "png"), repeats=1)
        yield Comparison(f"`plot.{name}` to PNG, 4,323 × 240", seconds, {})


_REPORT = """
import sys, tempfile, time, warnings
import polars_seq as ps
warnings.simplefilter("ignore")
for n, periods in [(60, 12), map(int, sys.argv[1:])]:  # The first loads the kernels.
    careers = ps.datasets.careers(n, periods=periods, seed=2027)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        careers.seq.deviant_report(folder, formula="education + region + cohort")
print(time.perf_counter() - start)
"""


def report_seconds(package_folder, n, periods):
    command = [sys.executable, "-c", _REPORT, str(n), str(periods)]
    environment = {**os.environ, "PYTHONPATH": str(package_folder)}
    options = {"cwd": package_folder, "env": environment, "capture_output": True, "text": True}
    return float(subprocess.run(command, check=True, **options).stdout)


@benchmark
def report_beside_release():
    """With all its tests, the report may take twice as long as that of release 0.1."""
    released = os.environ.get("RELEASED")
    if not released:
        raise Absent("release 0.1 (set RELEASED to a checkout of it)")
    for n, periods in [(100, 24), (400, 36), (1000, 240), (4323, 240), (30_000, 72)]:
        ours = report_seconds(Path(ps.__file__).parents[1], n, periods)
        theirs = {"release 0.1": report_seconds(released, n, periods)}
        yield Comparison(f"Report on deviant cases, {n:,} × {periods}", ours, theirs, 0.5)
