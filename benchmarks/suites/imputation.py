"""Imputation, beside the stated times of seqimpute 2.2.0, which is not run here."""

import json

import numpy as np

import polars_seq as ps
from benchmarks.harness import DATA, Absent, Comparison, benchmark, mvad, timed
from polars_seq.sequences.columns import period_labels
from polars_seq.sequences.reshape.grids import Layout, grid_of


def _layout(frame):
    return Layout("work", frame.schema["work"].inner, period_labels(frame, "work"))


def _grid(frame):
    return grid_of(frame, "work", len(_layout(frame).periods))[0]


def blanked(frame, mask):
    """Give three people in five an inner gap of 1 to 6 periods, or cut their last 1 to 24."""
    layout = _layout(frame)
    grid = _grid(frame).copy()
    width = grid.shape[1]
    for row in np.flatnonzero(np.arange(len(grid)) % 5 < 3):
        length = 1 + 7 * row % (6 if mask == "inner" else 24)
        start = 1 + 13 * row % (width - length - 1) if mask == "inner" else width - length
        grid[row, start : start + length] = layout.missing
    return frame.with_columns(layout.from_grid(grid))


def brier_score(whole, gappy, stack):
    """Return 1 - 2 × accuracy + the agreement of two imputations, which is unbiased for any m."""
    missing = _layout(whole).missing
    holes = _grid(gappy) == missing
    draws = _grid(stack).reshape(-1, *holes.shape)[:, holes]
    m = len(draws)
    counts = np.array([(draws == state).sum(axis=0) for state in range(missing)])
    agreement = (counts * (counts - 1)).sum(axis=0).mean() / (m * (m - 1))
    return 1 - 2 * (draws == _grid(whole)[holes]).mean() + agreement


@benchmark
def impute():
    whole = mvad()
    for mask in ("inner", "attrition"):
        path = DATA.parent / "further" / f"imputation_{mask}.json"
        if not path.exists():
            raise Absent(path.name)
        best = min(json.loads(path.read_text()), key=lambda case: case["expected"]["brier"])
        frame = blanked(whole, mask)
        m = best["settings"]["m"]
        seconds, _ = timed(lambda frame=frame, m=m: frame.seq.impute(m))
        score = brier_score(whole, frame, frame.seq.impute(200))
        note = f"as stated; Brier score {score:.3f} against {best['expected']['brier']:.3f}"
        work = f"{m} imputations of mvad, {mask} gaps"
        yield Comparison(work, seconds, {"seqimpute": best["cpu_seconds"]}, 100, note)


@benchmark
def impute_many():
    careers = ps.datasets.careers(100_000, periods=72)
    frame = blanked(careers.seq.rename("work"), "attrition")
    seconds, _ = timed(lambda: frame.seq.impute(5, covariates=["education", "region"]), repeats=1)
    yield Comparison("5 imputations of 100,000 × 72, with two covariates", seconds, {})
