"""SQL and saved studies, which have no peer in the field."""

import math
import tempfile
from pathlib import Path

import polars_seq as ps
from benchmarks.harness import Comparison, benchmark, timed


@benchmark
def sql():
    careers = ps.datasets.careers(4323).seq.om()
    total, n_pairs = careers.seq.matrix().sum(), careers.height**2
    for work, query in {
        "view of pairs": "select sum(work_om) from t_pairs",
        "seq_distance": "select sum(seq_distance(a.work_om, b.work_om)) from t a, t b",
    }.items():
        seconds, result = timed(lambda query=query: ps.sql(query, t=careers), repeats=1)
        assert math.isclose(result.item(), total)
        note = f"{n_pairs / seconds / 1e6:.0f} million pairs a second"
        yield Comparison(f"SQL, sum over all pairs, {work}", seconds, {}, note=note)
    query = "select avg(work_om) from t_pairs where a_id = 1"
    yield Comparison("SQL, one person's pairs", timed(lambda: ps.sql(query, t=careers))[0], {})

    large = ps.datasets.careers(100_000, periods=72)
    seconds, result = timed(lambda: ps.sql("from seq_transitions('t', 'work')", t=large))
    assert result["count"].sum() == large.seq.transition_rates()["count"].sum()
    yield Comparison("SQL, transitions, 100,000 × 72", seconds, {})


@benchmark
def study():
    careers = ps.datasets.careers(4323).seq.om()
    with tempfile.TemporaryDirectory() as folder:
        paths = (Path(folder, str(number)) for number in range(9))
        seconds, _ = timed(lambda: ps.Study(next(paths)).save("careers", careers))
        yield Comparison("Save a study with its matrix", seconds, {})

        def reopen():
            return ps.Study(Path(folder, "0")).table("careers").head(2).seq.matrix()

        seconds, square = timed(reopen, distances=True)
        assert (square == careers.head(2).seq.matrix()).all()
        yield Comparison("Open it, and check its matrix", seconds, {})
