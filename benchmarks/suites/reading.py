"""Files to sequences in each format, beside pandas and TraMineR."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs

import polars_seq as ps
from benchmarks.harness import Comparison, available, benchmark, library, run_r, timed


def _wide(n, periods):
    careers = ps.datasets.careers(n, periods=periods, seed=3)
    return careers.select("id", "work", "work_start").seq.to_wide(prefix="t")


def _write_duckdb(table, path):
    with library("duckdb").connect(path) as connection:
        connection.from_arrow(table.to_arrow()).create("people")


def _read_duckdb(path):
    with library("duckdb").connect(path, read_only=True) as connection:
        return connection.table("people").df()


def _write_labelled(table, path):
    labels = dict(enumerate(table.schema["t1"].categories))
    codes = table.with_columns(cs.enum().to_physical().cast(pl.Int32)).to_pandas()
    write = getattr(library("pyreadstat"), f"write_{path.suffix[1:]}")
    write(codes, path, variable_value_labels=dict.fromkeys(table.columns[1:], labels))


def _formats():
    """Each format's sizes, its writer, and the peer's reader."""
    pandas = library("pandas")

    def read_excel(path):  # The same engine as ours, in place of pandas's default.
        return pandas.read_excel(path, engine="calamine")

    return {
        "csv": ([(712, 72), (4_323, 240), (100_000, 72)], pl.DataFrame.write_csv, pandas.read_csv),
        "parquet": ([(100_000, 60)], pl.DataFrame.write_parquet, pandas.read_parquet),
        "arrow": ([(100_000, 60)], pl.DataFrame.write_ipc, pandas.read_feather),
        "duckdb": ([(20_000, 60)], _write_duckdb, _read_duckdb),
        "dta": ([(20_000, 60), (300_000, 60)], _write_labelled, pandas.read_stata),
        "sav": ([(20_000, 60)], _write_labelled, pandas.read_spss),
        "xlsx": ([(2_000, 60)], pl.DataFrame.write_excel, read_excel),
    }


def _coded(table):
    """The peer's last step: one alphabet for all the periods, and an array of its codes."""
    periods = [column.astype("category").array for _, column in table.iloc[:, 1:].items()]
    states = list(dict.fromkeys(state for period in periods for state in period.categories))
    return states, np.column_stack([period.set_categories(states).codes for period in periods])


def _agree(frame, states, codes):
    return frame["seq"].list.last().to_list() == [states[code] for code in codes[:, -1]]


def _format(suffix, n, periods, write, peer, folder):
    table, path = _wide(n, periods), folder / f"wide.{suffix}"
    write(table, path)
    seconds, frame = timed(lambda: ps.read(path).seq.from_wide(cs.starts_with("t")), repeats=1)
    peer_seconds, theirs = timed(lambda: _coded(peer(path)), repeats=1)
    assert _agree(frame, *theirs)
    return Comparison(
        f"Read .{suffix} into sequences, {n:,} × {periods}",
        seconds,
        {"pandas": peer_seconds},
        note="the peer loads the table and codes its periods on one alphabet",
    )


@benchmark
def reading():
    with tempfile.TemporaryDirectory() as folder:
        for suffix, (sizes, write, peer) in _formats().items():
            for size in sizes:
                yield _format(suffix, *size, write, peer, Path(folder))


_R_WIDE = """
wide <- read.csv("wide.csv")
report(seconds = seconds(s <- seqdef(wide[-1])), last = as.character(s[[ncol(s)]]))
"""
_R_SPELLS = """
spells <- read.csv("spells.csv")
time <- seconds(s <- seqformat(spells, from = "SPELL", to = "STS", id = "id", begin = "start",
  end = "end", status = "state", process = FALSE))
report(seconds = time, last = as.character(s[[ncol(s)]]))
"""


@benchmark
def reshaping():
    wide = _wide(5_000, 72).cast({cs.enum(): pl.String})
    seconds, frame = timed(lambda: wide.seq.from_wide(cs.starts_with("t")))
    spells = frame.seq.to_spells().cast({cs.enum(): pl.String}).cast({"start": int, "end": int})
    spell_seconds, again = timed(lambda: spells.seq.from_spells("state"))
    last = wide["t72"].to_list()
    assert frame["seq"].list.last().to_list() == again["seq"].list.last().to_list() == last
    for layout, ours, script in (("wide", seconds, _R_WIDE), ("spell", spell_seconds, _R_SPELLS)):
        results = available(TraMineR=lambda script=script: run_r(script, wide=wide, spells=spells))
        assert all(result["last"] == last for result in results.values())
        peers = {name: result["seconds"] for name, result in results.items()}
        yield Comparison(f"Sequences from a {layout} table, 5,000 × 72", ours, peers, target=2)

    long = _wide(100_000, 15).seq.from_wide(cs.starts_with("t")).seq.to_long()
    long = long.cast({cs.enum(): pl.String}).cast({"time": int})
    for order, rows in (
        ("sorted", long),
        ("shuffled", long.sample(fraction=1, shuffle=True, seed=0)),
    ):
        ours, frame = timed(lambda rows=rows: rows.seq.from_long("state"))
        table = rows.to_pandas()
        peer, theirs = timed(lambda table=table: _pivoted(table))
        assert _agree(frame, *theirs)
        work = f"Sequences from a {order} long table, 100,000 × 15"
        yield Comparison(work, ours, {"pandas pivot": peer}, note="the peer pivots coded states")


def _pivoted(table):
    codes, states = table["state"].factorize()
    grid = table.assign(state=codes).pivot(index="id", columns="time", values="state")
    return list(states), grid.to_numpy()
