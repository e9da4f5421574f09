"""The library as a whole: right under threads, and confined to the paths that it is given."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

import polars_seq as ps
from tests.study.processes import forget_everything

# The hook sees Python's own calls; psutil and the empty folders, those of native code.
WATCHED = """
import json, os, sys
written, network = set(), []

def watch(event, arguments):
    if event.startswith("socket.") and event not in ("socket.gethostname", "socket.__new__"):
        network.append(event)
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if (writes or event == "os.mkdir") and not isinstance(arguments[0], int):
        written.add(os.path.realpath(arguments[0]))

sys.addaudithook(watch)
import polars_seq as ps, psutil
given = sys.argv[1]
ps.Config(progress=False, scratch=given + "/scratch")
careers = ps.datasets.careers(80, periods=12).seq.om().seq.pam(2).seq.flag_deviant()
careers.seq.regression_sensitivity("cluster ~ siblings")
for suffix in ("png", "html"):
    careers.seq.plot.flagged_index().save(f"{given}/flagged.{suffix}")
study = ps.Study(given + "/study")
study.save("careers", careers)
study.sql("select avg(work_om), now() from careers_pairs")
careers.seq.export_distances(given + "/pairs.parquet")
process = psutil.Process()
connections = getattr(process, "net_connections", None) or process.connections  # Before psutil 6.
network += [str(each) for each in connections("inet")]
print(json.dumps([sorted(written), network]))
"""


def test_an_analysis_writes_only_where_it_may_and_opens_no_connection(tmp_path):
    given, *unused = (tmp_path.resolve() / name for name in ("given", "home", "temporary", "cwd"))
    for folder in (given / "scratch", *unused):
        folder.mkdir(parents=True)
    package = Path(ps.__file__).resolve().parent
    places = dict.fromkeys(["HOME", "USERPROFILE"], str(unused[0]))
    places |= dict.fromkeys(["TMPDIR", "TEMP", "TMP"], str(unused[1]))
    output = subprocess.check_output(
        [sys.executable, "-B", "-c", WATCHED, str(given)],
        cwd=unused[2],
        env={**os.environ, **places, "PYTHONPATH": str(package.parent)},
    )
    written, network = json.loads(output)
    allowed = [given, unused[1], Path(os.environ.get("NUMBA_CACHE_DIR", given)).resolve()]
    strays = [
        path
        for path in map(Path, written)
        if not any(map(path.is_relative_to, allowed))
        and not (path.is_relative_to(package) and "__pycache__" in path.parts)
        and path != Path(os.path.realpath(os.devnull))
    ]
    assert (strays, network) == ([], [])
    assert any(Path(path).is_relative_to(given / "study") for path in written)
    assert [path for folder in (given / "scratch", *unused) for path in folder.iterdir()] == []


def test_calls_from_several_threads_give_the_results_of_one(monkeypatch, tmp_path):
    def analyse(job):
        careers = ps.datasets.careers(150, periods=12, seed=job % 3).seq.om(
            store=job % 2 == 0 and "auto"
        )
        careers = careers.seq.ward(2 + job % 4).seq.flag_deviant().seq.pam(3, name="group")
        study = ps.Study(tmp_path / "study")
        study.save(f"t{job}", careers)
        widest = study.sql(f"select max(work_om) as widest from t{job}_pairs").item()
        return careers.with_columns(widest=pl.lit(widest))

    forget_everything(monkeypatch)
    with ps.Config(disk_limit=150_000), ThreadPoolExecutor(6) as pool:  # Matrices evict each other.
        together = list(pool.map(analyse, range(6)))
    forget_everything(monkeypatch)
    assert all(frame.equals(analyse(job)) for job, frame in enumerate(together))
