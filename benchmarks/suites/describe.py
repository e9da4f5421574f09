"""Descriptions and indicators of 100,000 sequences of 72 periods."""

import numpy as np
import polars as pl

import polars_seq as ps
from benchmarks.harness import (
    Comparison,
    available,
    benchmark,
    run_python,
    run_r,
    timed,
    wide_codes,
)

ROWS, CHECKED = 100_000, 200
# A peer moves on to the next size only if that should take less than `_BUDGET` seconds.
_SIZES, _BUDGET = (CHECKED, 2_000, 10_000, ROWS), 1.0
_WORK = pl.col("work").seq
_OURS = {
    "State distribution and entropy": lambda frame: frame.seq.entropy_over_time()["entropy"],
    "Mean time": lambda frame: frame.seq.mean_time()["mean"],
    "Transition rates": lambda frame: frame.seq.transition_rates()["rate"],
    "Modal states": lambda frame: frame.seq.modal_states()["share"],
    "Frequent sequences": lambda frame: frame.seq.frequent_sequences()["count"],
    "Number of transitions": lambda frame: frame.select(_WORK.n_transitions())["work"],
    "Entropy of each sequence": lambda frame: frame.select(_WORK.entropy())["work"],
    "Complexity": lambda frame: frame.select(_WORK.complexity())["work"],
    "Turbulence": lambda frame: frame.select(_WORK.turbulence())["work"],
}

_TRAMINER = f"""
calls <- list(
  "State distribution and entropy" = function(s) seqstatd(s)$Entropy,
  "Mean time" = function(s) seqmeant(s),
  "Transition rates" = function(s) t(seqtrate(s)),
  "Modal states" = function(s) apply(attr(seqmodst(s), "Frequencies"), 2, max),
  "Frequent sequences" = function(s) attr(seqtab(s), "freq")$Freq,
  "Number of transitions" = seqtransn,
  "Entropy of each sequence" = seqient,
  "Complexity" = seqici,
  "Turbulence" = seqST
)
wide <- read.csv("wide.csv", colClasses = "integer")
made <- list()
first <- function(n) {{
  key <- as.character(n)
  if (is.null(made[[key]])) made[[key]] <<- suppressMessages(seqdef(head(wide, n)))
  made[[key]]
}}
do.call(report, lapply(calls, function(call) {{
  values <- as.numeric(suppressMessages(call(first({CHECKED}))))
  each <- 0
  for (n in c{_SIZES}) if (each * n < {_BUDGET}) {{
    sequences <- first(n)
    each <- seconds(call(sequences)) / n
    rows <- n
  }}
  list(seconds = each * {ROWS}, rows = rows, values = values)
}}))
"""
_TIME_CALLS = f"""
import functools
first, results = functools.cache(first), {{}}
for work, call in calls.items():
    call(first({CHECKED}))
    each = 0
    for n in {_SIZES}:
        if each * n < {_BUDGET}:
            sequences = first(n)
            each, rows = seconds(lambda: call(sequences))[0] / n, n
    results[work] = dict(seconds=each * {ROWS}, rows=rows)
report(**results)
"""
_SEQUENZO = """
import pandas as pd, sequenzo
from sequenzo import sequence_characteristics_indicators as s
wide = pd.read_csv("wide.csv")
periods, states = list(wide.columns), list(range(1, wide.max().max() + 1))
def first(n):
    return sequenzo.SequenceData(wide.head(n).assign(id=range(n)), periods, states, id_col="id")
calls = {
    "State distribution and entropy": s.get_cross_sectional_entropy,
    "Mean time": s.get_mean_time_in_states,
    "Modal states": sequenzo.get_modal_state_sequence,
    "Number of transitions": s.get_number_of_transitions,
    "Entropy of each sequence": s.get_within_sequence_entropy,
    "Complexity": s.get_complexity_index,
    "Turbulence": s.get_turbulence,
}
"""
_YASQAT = """
import polars as pl, yasqat
from yasqat import statistics as s
wide = pl.read_csv("wide.csv", infer_schema=False)
def first(n):
    rows = wide.head(n).select(state=pl.concat_list(pl.all()), time=pl.int_ranges(wide.width))
    return yasqat.SequencePool(rows.with_row_index("id").explode("state", "time"))
# Its state_distribution pools all the periods, which is another and smaller job.
calls = {
    "Mean time": s.mean_time_in_state,
    "Transition rates": s.transition_rate_matrix,
    "Modal states": s.modal_states,
    "Frequent sequences": lambda pool: s.sequence_frequency_table(pool, 10),
    "Number of transitions": lambda pool: s.transition_count(pool, per_sequence=True),
    "Entropy of each sequence": lambda pool: s.longitudinal_entropy(pool, per_sequence=True),
    "Complexity": lambda pool: s.complexity_index(pool, per_sequence=True),
    "Turbulence": lambda pool: s.turbulence(pool, per_sequence=True),
}
"""


@benchmark
def describe():
    frame = ps.datasets.careers(ROWS, periods=72, states=6, seed=3)
    wide = wide_codes(frame)
    peers = available(
        TraMineR=lambda: run_r(_TRAMINER, wide=wide),
        Sequenzo=lambda: run_python("sequenzo", _SEQUENZO + _TIME_CALLS, wide=wide),
        yasqat=lambda: run_python("yasqat", _YASQAT + _TIME_CALLS, wide=wide),
    )
    for work, call in _OURS.items():
        theirs = {name: results[work] for name, results in peers.items() if work in results}
        if "TraMineR" in theirs:
            expected = theirs["TraMineR"]["values"]
            np.testing.assert_allclose(call(frame.head(CHECKED)), expected, atol=1e-9)
        scaled = [f"{name} {it['rows']:,}" for name, it in theirs.items() if it["rows"] < ROWS]
        yield Comparison(
            f"{work}, 100,000 × 72",
            timed(lambda call=call: call(frame))[0],
            {name: result["seconds"] for name, result in theirs.items()},
            target=10,
            note=f"scaled from fewer rows: {', '.join(scaled)}" if scaled else "",
        )
    yield Comparison("Twenty indicators, 100,000 × 72", timed(frame.seq.indicators)[0], {})
