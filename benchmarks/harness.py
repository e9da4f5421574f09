"""Timing our calls, and running peers in their own interpreters."""

import importlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import polars as pl

import polars_seq as ps
from polars_seq.core.registry import registry
from polars_seq.matrices import store
from polars_seq.measures.kernels.vectors import VECTOR_BYTES

DATA = Path(__file__).parents[2] / "shared" / "data"
BENCHMARKS = {}


class Absent(Exception):
    """A peer or a data file is not on this machine."""


@dataclass(frozen=True)
class Comparison:
    """One row of results. `peers` maps names to seconds, and the ratio is to the fastest."""

    work: str
    ours: float
    peers: dict[str, float]
    target: float | None = None
    note: str = ""


def om_target(with_avx512):
    """Halve a target where vectors are half as wide."""
    return with_avx512 * VECTOR_BYTES // 64


def benchmark(function):
    """Register a generator of comparisons under its name."""
    BENCHMARKS[function.__name__] = function
    return function


def forget(*, distances=False):
    """Drop kept results, such as trees, and on request the stored matrices too."""
    for each in registry.matrices.items():
        each.memo.clear()
        if distances:
            store.evict(each)


def timed(call, *, distances=False, repeats=3):
    """Return the best seconds of a warm call, with no kept result, and its result."""
    times = []
    while len(times) <= repeats and (len(times) < 2 or sum(times) < 20):
        forget(distances=distances)
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def python(*arguments, checkout=None, **variables):
    """Run a new interpreter, on our package or another checkout's, and return what it prints."""
    # Installed packages have their bytecode.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", **variables}
    if checkout:
        environment["PYTHONPATH"] = str(checkout)
    options = {"cwd": checkout, "env": environment, "capture_output": True, "text": True}
    return subprocess.run([sys.executable, *arguments], check=True, **options).stdout


def library(name):
    """Import a peer that shares our environment."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise Absent(name) from error


def real_file(name):
    """Return the path of a real data set."""
    if not (DATA / name).exists():
        raise Absent(name)
    return DATA / name


def mvad():
    return ps.read(real_file("mvad.csv")).seq.from_wide(
        pl.selectors.matches(r"\.\d\d$"), name="work"
    )


def wide_codes(frame, sequence="work"):
    """A column for each period, with the states numbered from 1, as the peers take them."""
    lists = frame[sequence].to_physical().cast(pl.List(pl.Int32))
    periods = range(lists.list.len().max())
    return pl.DataFrame({f"t{t + 1}": lists.list.get(t, null_on_oob=True) + 1 for t in periods})


_R_START = """
suppressMessages(library(TraMineR))
as_sequences <- function(name) suppressMessages(seqdef(read.csv(paste0(name, ".csv"))))
seconds <- function(call) system.time(suppressMessages(call))[["elapsed"]]
report <- function(...)
  jsonlite::write_json(list(...), "result.json", digits = NA, auto_unbox = TRUE)
"""
# Some peers look for updates over the network when they are imported.
_PYTHON_START = """
import json, time, urllib.request
def _offline(*arguments, **options):
    raise OSError("offline")
urllib.request.urlopen = _offline
def seconds(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result
def report(**values):
    with open("result.json", "w") as file:
        json.dump(values, file)
"""


def run_r(script, **tables):
    """Run R with each table as NAME.csv, and return what it passes to `report(...)`."""
    program = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    return _run("TraMineR (set RSCRIPT)", program, "peer.R", _R_START + script, tables)


def run_python(peer, script, **tables):
    """Like `run_r`, in the interpreter that the variable PEER_PYTHON names."""
    variable = f"{peer.upper()}_PYTHON"
    program = os.environ.get(variable)
    return _run(f"{peer} (set {variable})", program, "peer.py", _PYTHON_START + script, tables)


def _run(peer, program, file_name, script, tables):
    if not program:
        raise Absent(peer)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for table_name, table in tables.items():
            table.write_csv(folder / f"{table_name}.csv")
        (folder / file_name).write_text(script)
        done = subprocess.run(
            [program, file_name], cwd=folder, capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise Absent(f"{peer}, which failed: {done.stderr[-600:]}")
        return json.loads((folder / "result.json").read_text())


def available(**peers):
    """Call each peer's function, and return the results of those that are present."""
    results = {}
    for name, call in peers.items():
        try:
            results[name] = call()
        except Absent as absent:
            print(f"skipped {absent}", file=sys.stderr)
    return results
