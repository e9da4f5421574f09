"""Mistakes that would exhaust memory are refused within a small heap."""

import subprocess
import sys

import pytest

SCRIPT = """
import datetime as dt, resource
import polars as pl, polars_seq as ps

people = pl.DataFrame({"id": range(200_000)}).with_columns(state=pl.lit("a"))
dated = people.with_columns(start=dt.date(2000, 1, 1), end=dt.date(9999, 12, 31))
numbered = people.with_columns(start=2000, end=9999)
mistakes = [
    *(lambda every=every: dated.seq.from_spells("state", every=every) for every in ("1d", "1y")),
    lambda: numbered.seq.from_spells("state"),
    lambda: numbered.seq.from_spells("state", last=20_000),
    lambda: people.seq.from_wide(["id", "state"]),
    lambda: people.with_columns(time="id").seq.from_long("state"),
    lambda: people.with_columns(text=pl.lit("(a,40000)")).seq.from_text("text"),
]
people.seq.from_wide(["state"])  # Starts polars's threads, whose stacks count as heap.
with open("/proc/self/status") as status:
    used = next(int(line.split()[1]) for line in status if line.startswith("VmData")) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (used + 10**9,) * 2)
for mistake in mistakes:
    try:
        mistake()
    except ps.SeqError:
        print("refused")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps the heap with RLIMIT_DATA")
def test_refusals_fit_under_a_memory_cap():
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=False
    )
    assert done.stdout.split() == ["refused"] * 7, done.stderr
