"""Time against the number of people (`people CHART.png`) or of threads (`threads`)."""

import os
import sys

import polars as pl

import polars_seq as ps
from benchmarks.harness import timed


def steps(careers):
    """Yield the seconds of each step of the main job."""
    seconds, careers = timed(careers.seq.om, distances=True, repeats=2)
    yield "om", seconds
    seconds, careers = timed(lambda: careers.seq.pam(4), repeats=2)
    yield "pam", seconds
    yield "flag_deviant", timed(careers.seq.flag_deviant, repeats=2)[0]
    yield "ward", timed(lambda: careers.seq.ward(4, name="tree"), repeats=2)[0]
    yield "quality", timed(careers.seq.quality, repeats=2)[0]


def by_people(path):
    import altair as alt

    from polars_seq.plots.parts.chart import figure, inline
    from polars_seq.plots.parts.colors import palette_for

    sizes = [250, 500, 1000, 2000, 4000, 8000, 16000]
    rows = [(n, *step) for n in sizes for step in steps(ps.datasets.careers(n, seed=2027))]
    table = pl.DataFrame(rows, schema=["people", "step", "seconds"], orient="row")
    print(table.pivot("step", index="people"))
    lines = (
        alt.Chart(inline(table), width=420, height=260)
        .mark_line(point=True)
        .encode(
            x=alt.X("people:Q").scale(type="log", nice=False).axis(values=sizes, title="People"),
            y=alt.Y("seconds:Q")
            .scale(type="log")
            .axis(values=[0.001, 0.01, 0.1, 1, 10, 100], format="~g", title="Seconds"),
            color=palette_for(
                table["step"].unique(maintain_order=True).to_list(), offset=1
            ).encoding("step"),
        )
    )
    figure(lines, title="Time against n", subtitle="240 periods, 10 states").save(path, ppi=110)


def by_threads():
    careers, rows = ps.datasets.careers(12_000, seed=2027), []
    for threads in (2**power for power in range(os.cpu_count().bit_length())):
        with ps.Config(threads=threads):
            rows += [(threads, *step) for step in steps(careers)]
    print(
        pl.DataFrame(rows, schema=["threads", "step", "seconds"], orient="row").pivot(
            "step", index="threads"
        )
    )


if __name__ == "__main__":
    {"people": by_people, "threads": by_threads}[sys.argv[1]](*sys.argv[2:])
