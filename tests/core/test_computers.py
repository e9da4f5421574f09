"""What differs among computers: a job's limits, the console, and caches of compiled code."""

import os
import subprocess
import sys

import polars as pl
import pytest

import polars_seq as ps
from polars_seq.core import machine

JOB = "slurm/uid_1/job_7"
LIMITED = {
    "version 1, under SLURM": (
        f"9:memory:/{JOB}/step_0/task_0\n4:cpu,cpuacct:/{JOB}/step_0\n1:name=systemd:/\n0::/",
        {
            "memory/memory.limit_in_bytes": "9223372036854771712",
            f"memory/{JOB}/memory.limit_in_bytes": "5000000",
            f"memory/{JOB}/step_0/task_0/memory.limit_in_bytes": "9223372036854771712",
            "memory/slurm/uid_1/job_8/memory.limit_in_bytes": "1000",
            "cpu/cpu.cfs_quota_us": "-1",
            "cpu/cpu.cfs_period_us": "100000",
            f"cpu/{JOB}/cpu.cfs_quota_us": "250000",
            f"cpu/{JOB}/cpu.cfs_period_us": "100000",
        },
    ),
    "version 1, in a container": (
        "9:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc",
        {
            "memory/memory.limit_in_bytes": "5000000",
            "cpu/cpu.cfs_quota_us": "150000",
            "cpu/cpu.cfs_period_us": "50000",
        },
    ),
    "version 2": (
        f"0::/{JOB}/step_0",
        {
            f"{JOB}/memory.max": "5000000",
            f"{JOB}/cpu.max": "300000 100000",
            f"{JOB}/step_0/memory.max": "max",
            f"{JOB}/step_0/cpu.max": "max 100000",
        },
    ),
}


@pytest.mark.parametrize("system", LIMITED)
def test_the_limits_of_a_job_or_container(system, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    assert machine.usable_cores() == 64
    membership, files = LIMITED[system]
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert (machine.usable_cores(), machine.total_memory.__wrapped__()) == (3, 5_000_000)


@pytest.fixture
def command(tmp_path):
    ps.Study(tmp_path / "study").save("t", pl.DataFrame({"city": ["Łódź"]}))
    return [sys.executable, "-m", "polars_seq", "sql", str(tmp_path / "study")]


def test_redirected_output_is_utf_8_whatever_the_code_page(command):
    options = {"capture_output": True, "env": {**os.environ, "PYTHONIOENCODING": "cp1252"}}
    assert subprocess.run([*command, "from t"], **options).stdout.decode().split() == [
        "city",
        "Łódź",
    ]
    assert "Łódź" in subprocess.run([*command, 'from "Łódź"'], **options).stderr.decode()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_output_to_a_full_disk_is_an_error(command):
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        result = subprocess.run(
            [*command, "from t"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert result.returncode != 0
    assert result.stderr.startswith("polars-seq: error: [Errno 28]")


def test_a_cached_kernel_follows_what_it_takes_from_other_files(tmp_path):
    header = "from polars_seq.core.jit import kernel\n"
    sources = {
        "__init__": "",
        "constants": "STEP = 1\n",
        "inner": header + "from lab.constants import STEP\n@kernel\ndef up(x): return x + STEP\n",
        "outer": header + "from lab.inner import up\n@kernel\ndef twice(x): return up(up(x))\n",
    }
    (tmp_path / "lab").mkdir()
    for name, text in sources.items():
        (tmp_path / "lab" / f"{name}.py").write_text(text)
    script = "from lab.outer import twice; print(twice(0), len(twice.stats.cache_hits))"
    script = f"import sys; sys.path.append({str(tmp_path)!r}); {script}"

    def result():
        return subprocess.check_output([sys.executable, "-B", "-c", script], text=True).split()

    assert [result(), result()] == [["2", "0"], ["2", "1"]]
    (tmp_path / "lab" / "constants.py").write_text("STEP = 5\n")
    assert result() == ["10", "0"]
    (tmp_path / "lab" / "inner.py").write_text(sources["inner"].replace("+", "-"))
    assert result() == ["-10", "0"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts reserved memory")
def test_measuring_reserves_little_of_a_capped_heap():
    code = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2**36, 2**36))
import psutil, polars_seq as ps
careers = ps.datasets.careers(100, periods=12)
before = psutil.Process().memory_info().data
careers.seq.om()
print(psutil.Process().memory_info().data - before)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert int(done.stdout) < 800_000_000
