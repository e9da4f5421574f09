"""Large studies under a cap on the heap, with each step's time and peak.

The cap is RLIMIT_DATA, which counts allocations but not mapped files, so this needs Linux.
"""

import argparse
import contextlib
import math
import multiprocessing
import os
import random
import resource
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import polars_seq as ps
from benchmarks.harness import forget
from polars_seq.matrices.tasks import run_tasks
from polars_seq.stats.cases import load_cases
from polars_seq.stats.within_groups import tiles_of

WORKLOADS = {}


def workload(cap):
    """Register a function of (step, fraction, folder), with its cap in bytes."""

    def register(function):
        WORKLOADS[function.__name__] = function, cap
        return function

    return register


def heap():
    """Return the bytes that count towards the cap, and those of them that are in use."""
    fields = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return [1024 * int(fields[name].split()[0]) for name in ("VmData", "RssAnon")]


@contextlib.contextmanager
def measured(name):
    """Print a step's row. Peaks are sampled, so it is the cap that proves the bound."""
    peaks, done = heap(), threading.Event()

    def watch():
        while not done.wait(0.01):
            peaks[:] = map(max, peaks, heap())

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    try:
        yield
    finally:
        seconds = time.perf_counter() - start
        done.set()
        watcher.join()
    reserved, resident = map(max, peaks, heap())
    print(f"| {name} | {seconds:.1f} | {resident / 1e9:.2f} | {reserved / 1e9:.2f} |", flush=True)


def distinct_careers(n, periods, seed=0):
    """Simulate people until `n` of them differ."""
    found = ps.datasets.careers(0, periods=periods)
    while found.height < n:
        seed += 1
        batch = ps.datasets.careers(min(2 * n, 200_000), periods=periods, seed=seed)
        found = pl.concat([found, batch]).unique("work", keep="first", maintain_order=True)
    return found.head(n).with_columns(id=pl.int_range(n))


def in_another_process(function, *arguments):
    """Make data elsewhere, so that it leaves nothing on the heap that is measured."""
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit("the data could not be made")


@workload(cap=3e9)
def deviance(step, fraction, folder):
    """100,000 distinct sequences of 24 periods, exactly, from distances to the flagged plot."""
    careers = distinct_careers(round(100_000 * fraction), 24)
    with step(f"om, {careers.height:,} distinct"):
        careers = careers.seq.om()
    with step("pam"):
        careers = careers.seq.pam(6)
    with step("flag_deviant"):
        careers = careers.seq.flag_deviant()
    with step("flagged plot"):
        careers.seq.plot.flagged_index().save(folder / "flagged.png")


@workload(cap=4e9)
def patterns(step, fraction, folder):
    """The patterns of a million careers of 240 periods, with and without time limits."""
    n = round(1_000_000 * fraction)
    careers = pl.concat(ps.datasets.careers(n // 10, seed=seed) for seed in range(10))
    with step(f"frequent_patterns, {careers.height:,} people"):
        careers.seq.frequent_patterns(min_support=0.01)
    with step("within a window"):
        careers.seq.frequent_patterns(min_support=0.01, events="period", window=60, closed=True)
    with step("discriminant_patterns"):
        careers.seq.discriminant_patterns("education", min_support=0.01)


@workload(cap=3e9)
def joint(step, fraction, folder):
    """50,000 people in two domains of 72 periods, exactly."""
    n = round(50_000 * fraction)
    work, home = distinct_careers(n, 72), distinct_careers(n, 72, seed=1000)
    # Sorting both by their planted type associates the domains.
    home = home.sort("career_type", maintain_order=True).select(
        home="work", home_start="work_start"
    )
    lives = work.sort("career_type", maintain_order=True).hstack(home)
    with step(f"om, {n:,} distinct in each domain"):
        lives = lives.seq.om(["work", "home"])
    with step("joint"):
        lives = lives.seq.joint()
    for method in ("pearson", "spearman"):
        with step(f"mantel, {method}"):
            lives.seq.mantel(["work_om", "home_om"], method=method)
    with step("ward"):
        lives = lives.seq.ward(6, distance="joint")
    with step("quality"):
        lives.seq.quality(distance="joint")
    with step("dispersion"):
        lives.seq.dispersion()


def write_register(n, path):
    careers = ps.datasets.careers(n, periods=15).select("id", "education", "region", "work")
    years = careers.lazy().with_columns(year=pl.int_ranges(2005, 2020)).explode("work", "year")
    years.with_columns(pl.col("work").cast(pl.String)).sink_parquet(path)


@workload(cap=4e9)
def register(step, fraction, folder):
    """1.3 million people over 15 years, from a long Parquet file to a regression and SQL."""
    n = round(1_300_000 * fraction)
    in_another_process(write_register, n, folder / "years.parquet")
    with step(f"scan and from_long, {15 * n:,} rows"):
        years = ps.scan(folder / "years.parquet")
        careers = years.seq.from_long("work", id="id", time="year", name="work").collect()
    with step(f"om, {careers['work'].n_unique():,} distinct"):
        careers = careers.seq.om()
    with step("clara"):
        careers = careers.seq.clara(6)
    with step("flag_deviant"):
        careers = careers.seq.flag_deviant()
    with step("flagged plot"):
        careers.seq.plot.flagged_index().save(folder / "flagged.png")
    with step("regression_sensitivity"):
        careers.seq.regression_sensitivity("cluster ~ education * region")
    with step("save"):
        study = ps.Study(folder / "study")
        study.save("careers", careers, matrices=False)
    with step("sql"):
        study.sql("select cluster, region, avg(deviant::int) from careers group by all")
        study.sql("from seq_cluster_profiles('careers', 'work')")


def write_tables(n, folder):
    register = ps.datasets.register(n)
    register.people.write_parquet(folder / "people.parquet")
    register.spells.write_parquet(folder / "spells", partition_by="state")
    register.visits.write_parquet(folder / "visits.parquet")
    register.prescriptions.write_parquet(folder / "prescriptions", partition_by="drug")
    # This leaves the compiled kernels in their cache.
    ps.datasets.careers(200, periods=60).seq.deviant_report(folder / "warm-up", k=3)


def follow_up(folder):
    return {
        "population": ps.scan(folder / "people.parquet").select("id", "sex", "died"),
        "every": "1mo",
        "first": "2019-01",
        "censor": "2023-12",
        "absorbing": {"dead": "died"},
    }


def working_lives(folder):
    lives = ps.scan(folder / "spells").seq.from_spells(
        "state",
        name="work",
        fill="work",
        open_end="extend",
        overlap=["hospital", "pension", "sick", "unemployed"],
        rule="priority",
        **follow_up(folder),
    )
    return lives.collect()


def three_domains(folder):
    care = ps.scan(folder / "visits.parquet").seq.from_events(
        time="date", name="care", **follow_up(folder)
    )
    drugs = ps.scan(folder / "prescriptions").seq.from_events(
        "drug",
        time="date",
        name="drugs",
        supply="days",
        overlap=["antidepressant", "painkiller"],
        rule="priority",
        **follow_up(folder),
    )
    return working_lives(folder).seq.join_domains([care.collect(), drugs.collect()])


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


def one_pass_within_clusters(lives):
    """Time the distances alone, each pair of distinct sequences within a cluster once.

    A random twentieth of the flags' tiles is computed, and the time is scaled by the pairs.
    """
    cases = load_cases(lives, None, groups=["cluster"])
    members = cases.groups["cluster"].members()
    n_pairs = sum(math.comb(len(units), 2) for units in members)
    tiles = [tile for units in members for tile in tiles_of(units)]
    drawn = random.Random(0).sample(tiles, math.ceil(len(tiles) / 20))

    def compute(rows, columns):
        return sum(cases.view.block(band, columns).size for band in np.array_split(rows, 4))

    start = clocks()
    n_computed = sum(run_tasks([partial(compute, *tile) for tile in drawn], "One pass"))
    return n_pairs, (clocks() - start) * n_pairs / n_computed


@workload(cap=4e9)
def safe_report(step, fraction, folder):
    """2 million people over 60 months, from partitioned spells to a safe report; exact flags."""
    n = round(2_000_000 * fraction)
    in_another_process(write_tables, n, folder)
    start = clocks()
    with step(f"scan and from_spells, {n:,} people"):
        lives = working_lives(folder)
    with step("deviant_report, min_cell=10"), ps.Config(min_cell=10):
        report = lives.seq.deviant_report(folder / "report", k=6)
    whole = clocks() - start
    n_pairs, one_pass = one_pass_within_clusters(report.frame)
    n_distinct = report.frame["work_om"].n_unique()
    print(f"\n{n_distinct:,} distinct sequences have {n_pairs:,} pairs within clusters.")
    print(f"From spells to the report takes {whole[0]:.1f} s, and one pass {one_pass[0]:.1f} s:")
    print(f"{whole[0] / one_pass[0]:.2f}× (target: 1.5×).", end=" ")
    print(f"In CPU time, {whole[1]:.1f} s against {one_pass[1]:.1f} s.")


@workload(cap=4e9)
def joint_report(step, fraction, folder):
    """The same 2 million people in three domains, from their tables to a safe joint report."""
    n = round(2_000_000 * fraction)
    in_another_process(write_tables, n, folder)
    with step(f"from_spells and from_events, {n:,} people"):
        lives = three_domains(folder)
    with step("joint_report, min_cell=10"), ps.Config(min_cell=10):
        report = lives.seq.joint_report(folder / "report", k=6)
    print(f"\n{report.frame['joint'].n_unique():,} distinct joint sequences.\n\n{report}")


@workload(cap=4e9)
def groups(step, fraction, folder):
    """A million weighted people over 24 periods: two groups compared, and as many dyads."""
    n = round(1_000_000 * fraction)
    careers = ps.datasets.careers(n, periods=24).with_columns(seq_weight=1 + pl.col("id") % 3)
    with step(f"typical_states, {n:,} people"):
        careers.seq.typical_states("education").seq.plot.typical_states()
    families = careers.with_columns(child=pl.col("work").reverse())
    with step("linked_lives"):
        families.seq.linked_lives(["work", "child"]).seq.plot.linked_lives()
    with step("linked_lives_test"):
        families.seq.linked_lives_test(["work", "child"])
    with step(f"om, {careers['work'].n_unique():,} distinct"):
        careers = careers.seq.om(store=False)
    with step("alignment"):
        careers.seq.alignment([1, 2])
    with step("compare_groups"):
        careers.seq.compare_groups("education")


@workload(cap=4e9)
def soft(step, fraction, folder):
    """A million people over 48 periods in soft clusters, with a regression and charts."""
    n = round(1_000_000 * fraction)
    careers = ps.datasets.careers(n, periods=48)
    with step(f"om, {n:,} people, {careers['work'].n_unique():,} distinct"):
        careers = careers.seq.om(store=False)
    with step("fuzzy_clara, with noise"):
        careers.seq.fuzzy_clara(5, noise=40).seq.soft_quality(noise=40)
    with step("fanny, on a sample"):
        careers = careers.seq.fanny(5, m=1.3, sample=2000)
    with step("representativeness"):
        careers.seq.representativeness(sample=2000)
    with step("memberships as the outcome"):
        careers.seq.multinomial("membership ~ education + siblings")
    with step("three charts"):
        careers.seq.plot.memberships()
        careers.seq.plot.index(membership="membership")
        careers.seq.plot.distribution(membership="membership")


@workload(cap=3e9)
def growth(step, fraction, folder):
    """The time for each pair, from 5,000 to 50,000 distinct sequences of 72 periods."""
    largest, times = distinct_careers(round(50_000 * fraction), 72), {}
    for size, n in {"warm-up": 300, "n": largest.height // 10, "10 n": largest.height}.items():
        forget(distances=True)
        careers = largest.head(n)
        for name, call in {
            "om": ps.om,
            "pam": lambda frame: frame.seq.pam(6),
            "flag_deviant": ps.flag_deviant,
        }.items():
            with step(f"{name}, {n:,}") if size != "warm-up" else contextlib.nullcontext():
                start = time.perf_counter()
                careers = call(careers)
                times.setdefault(name, {})[size] = (time.perf_counter() - start) / (n * (n - 1) / 2)
    times["all three"] = {size: sum(t[size] for t in times.values()) for size in ("n", "10 n")}
    print("\n| Step | ns a pair at n | at 10 n | Growth (target: 1.5×) |\n|---|---|---|---|")
    for name, pair in times.items():
        small, large = 1e9 * pair["n"], 1e9 * pair["10 n"]
        print(f"| {name} | {small:.2f} | {large:.2f} | {large / small:.2f}× |")


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.scale",
        description=__doc__,
        epilog="\n".join(f"{name}: {run.__doc__}" for name, (run, _) in WORKLOADS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("name", choices=WORKLOADS)
    parser.add_argument("--fraction", type=float, default=1.0, help="of the full number of people")
    arguments = parser.parse_args()
    run, cap = WORKLOADS[arguments.name]
    if resource.getrlimit(resource.RLIMIT_DATA)[0] != cap:
        # A job's cap is in force from its start, when libraries choose how much to reserve.
        resource.setrlimit(resource.RLIMIT_DATA, (int(cap), int(cap)))
        os.execv(sys.executable, sys.orig_argv)
    print(f"Heap capped at {cap / 1e9:g} GB, on {len(os.sched_getaffinity(0))} cores.\n")
    print("| Step | Seconds | Peak heap in use, GB | Reserved, GB |\n|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as folder, ps.Config(memory_limit=cap / 2):
        run(measured, arguments.fraction, Path(folder))


if __name__ == "__main__":
    main()
