"""Resample, measure and cluster many times under a limit of 256 open files: nothing may pile up."""

import argparse
import resource
import shutil
import tempfile
import time
from pathlib import Path

import psutil

import polars_seq as ps


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rounds", description=__doc__)
    parser.add_argument("--rounds", type=int, default=10_000)
    parser.add_argument("--people", type=int, default=600, help="in each round")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    careers = ps.datasets.careers(5 * options.people, periods=24)
    first = careers.seq.om().seq.pam(4)
    process = psutil.Process()
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, ps.Config(scratch=folder):
        free = shutil.disk_usage(folder).free
        print("| Round | Seconds | Heap, MB | Disk, MB | Open files |\n|---|---|---|---|---|")
        for number in range(1, options.rounds + 1):
            careers.sample(options.people, seed=number).seq.om().seq.pam(4)
            if number % (options.rounds // 5) == 0:
                memory = process.memory_info()
                heap = (memory.rss - getattr(memory, "shared", 0)) / 1e6
                disk = (free - shutil.disk_usage(folder).free) / 1e6
                seconds = time.perf_counter() - start
                files = process.num_fds()
                print(f"| {number:,} | {seconds:.0f} | {heap:.0f} | {disk:.0f} | {files} |")
        ps.Study(Path(folder) / "study").save("first", first)
        first.seq.plot.index(by="cluster").save(Path(folder) / "index.png")
        print("The first frame was then saved, as a study and as a chart.")


if __name__ == "__main__":
    main()
