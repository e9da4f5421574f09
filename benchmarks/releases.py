"""Time the same public calls in this checkout and in another, turn by turn."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path


def calls():
    """Yield each call's name, and a function of a seed: other data defeat every cache."""
    import polars as pl

    import polars_seq as ps

    def careers(n, periods):
        return ps.datasets.careers(n, periods=periods, seed=2027)

    def afresh(frame, measure):
        return lambda seed: frame.slice(seed).seq.distance(measure)

    yield "om, 4,323 × 240", afresh(careers(4323, 240), "om")
    yield "om, 15,000 × 16", afresh(careers(15_000, 16), "om")
    for measure in ("lcs", "ham", "omspell", "chi2"):
        yield f"{measure}, 5,000 × 72", afresh(careers(5000, 72), measure)
    yield "omloc, 1,000 × 72", afresh(careers(1000, 72), "omloc")

    measured = careers(8000, 72).seq.om()
    flagged = measured.seq.pam(5).seq.flag_deviant()
    small = flagged.head(3000).seq.flag_deviant(overwrite=True)
    formula = "cluster ~ education + region"
    yield "pam", lambda seed: measured.seq.pam(8)
    yield "ward", lambda seed: measured.slice(seed).seq.ward(8)
    yield "quality", lambda seed: flagged.seq.quality()
    yield "compare_partitions", lambda seed: small.slice(seed).seq.compare_partitions()
    yield "stability", lambda seed: small.seq.stability(resamples=10, overwrite=True)
    yield "mds", lambda seed: measured.seq.mds()
    yield "seriate", lambda seed: measured.seq.seriate()
    yield "representatives", lambda seed: measured.seq.representatives()
    yield "nearest_neighbors", lambda seed: measured.seq.nearest_neighbors()
    yield "discrepancy", lambda seed: small.seq.discrepancy("region", permutations=999)
    yield "tree", lambda seed: measured.seq.tree(["education", "region"])
    yield "flagged_index", lambda seed: flagged.seq.plot.flagged_index().to_dict()
    pairs = "select avg(work_om) from small_pairs"
    yield "SQL over pairs", lambda seed: ps.sql(pairs, small=small)

    domains = careers(2500, 72).with_columns(home=pl.col("work").shuffle(1))
    domains = domains.with_columns(home_start="work_start").seq.om(["work", "home"])
    yield "joint", lambda seed: domains.slice(seed).seq.joint()
    yield "mantel", lambda seed: domains.seq.mantel(permutations=199)
    yield "mantel, Spearman", lambda seed: domains.seq.mantel(method="spearman", permutations=0)

    register = careers(1_000_000, 24)
    many = flagged.sample(500_000, with_replacement=True, seed=0).drop("id")
    long = register.head(300_000).seq.to_long()
    wide = register.seq.to_wide()
    periods = [name for name in wide.columns if name not in register.columns]
    yield "indicators, 1M", lambda seed: register.seq.indicators()
    yield "state_distribution, 1M", lambda seed: register.seq.state_distribution(by="region")
    yield "transition_rates, 1M", lambda seed: register.seq.transition_rates()
    yield "frequent_sequences, 1M", lambda seed: register.seq.frequent_sequences()
    yield "from_wide, 1M", lambda seed: wide.seq.from_wide(periods)
    yield "from_long, 300,000", lambda seed: long.seq.from_long("state")
    yield "flag_deviant, 500,000", lambda seed: many.seq.flag_deviant(prefix="new_")
    yield "regression_sensitivity, 500,000", lambda seed: many.seq.regression_sensitivity(formula)
    survey = many.head(200_000).with_row_index("row")
    survey = survey.with_columns(x=pl.col("row").sin(), home=pl.col("row") // 3)
    weighted = survey.with_columns(w=pl.col("row").cos().exp()).seq.weighted("w")
    slopes = f"{formula} + x"
    yield "multinomial, weighted, 200,000", lambda seed: weighted.seq.multinomial(slopes)
    yield "multinomial, clustered", lambda seed: survey.seq.multinomial(slopes, errors_by="home")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "wide.csv"
        wide.head(300_000).write_csv(path)
        yield "read, CSV of 300,000", lambda seed: ps.read(path)
        yield "Study.save", lambda seed: ps.Study(Path(folder) / str(seed)).save("a", flagged)


def serve():
    """Time each call when a line of input asks for it."""
    warnings.simplefilter("ignore")
    for _, (name, call) in zip(sys.stdin, calls(), strict=False):
        times = []
        for seed in range(4):
            start = time.perf_counter()
            call(seed)
            times.append(time.perf_counter() - start)
        print(json.dumps([name, min(times)]), flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.releases", description=__doc__)
    parser.add_argument("other", type=Path, help="a checkout of another version")
    folders = [parser.parse_args().other, Path(__file__).parents[1]]
    servers = [
        subprocess.Popen(
            [sys.executable, "-P", __file__],
            env={**os.environ, "PYTHONPATH": str(folder), "SEQ_SERVE": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for folder in folders
    ]
    print("| Call | Other | This | Ratio |\n|---|---|---|---|")
    while True:
        answers = []
        for server in servers:
            print(file=server.stdin, flush=True)
            answers.append(server.stdout.readline())
            if not answers[-1]:
                return
        (name, other), (_, this) = map(json.loads, answers)
        print(f"| {name} | {other:.3f} s | {this:.3f} s | {this / other:.2f} |", flush=True)


if __name__ == "__main__":
    serve() if "SEQ_SERVE" in os.environ else main()
