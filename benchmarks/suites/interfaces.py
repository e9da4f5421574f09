"""The same work through each interface, and the charts. These have no peer."""

import io

import polars_seq as ps
from benchmarks.harness import Comparison, benchmark, timed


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
