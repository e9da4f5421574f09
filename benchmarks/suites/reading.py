"""Files to sequences in each format, beside pandas and TraMineR."""

import tempfile
from pathlib import Path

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
    """Each format's number of people, its writer, and the reader that we are compared with."""
    pandas = library("pandas")
    return {
        "csv": (100_000, pl.DataFrame.write_csv, pandas.read_csv),
        "parquet": (100_000, pl.DataFrame.write_parquet, pandas.read_parquet),
        "arrow": (100_000, pl.DataFrame.write_ipc, pandas.read_feather),
        "duckdb": (20_000, _write_duckdb, _read_duckdb),
        "dta": (20_000, _write_labelled, pandas.read_stata),
        "sav": (20_000, _write_labelled, pandas.read_spss),
        "xlsx": (2_000, pl.DataFrame.write_excel, lambda path: pl.read_excel(path).to_pandas()),
    }


def _format(suffix, n, write, peer, folder):
    table, path = _wide(n, 60), folder / f"wide.{suffix}"
    write(table, path)
    seconds, frame = timed(lambda: ps.read(path).seq.from_wide(cs.starts_with("t")), repeats=1)
    peer_seconds, theirs = timed(lambda: peer(path).iloc[:, 1:].astype("category"), repeats=1)
    assert frame["seq"].list.last().cast(pl.String).to_list() == theirs["t60"].to_list()
    return Comparison(
        f"Read .{suffix} into sequences, {n:,} × 60",
        seconds,
        {"pandas": peer_seconds},
        note="the peer loads the table and makes its periods categorical",
    )


@benchmark
def reading():
    with tempfile.TemporaryDirectory() as folder:
        for suffix, arguments in _formats().items():
            yield _format(suffix, *arguments, Path(folder))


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
    ours, frame = timed(lambda: long.seq.from_long("state"))
    table = long.to_pandas()
    peer, pivoted = timed(lambda: table.pivot(index="id", columns="time", values="state"))
    assert frame["seq"].list.last().to_list() == pivoted[15].to_list()
    yield Comparison("Sequences from a long table, 100,000 × 15", ours, {"pandas pivot": peer})
