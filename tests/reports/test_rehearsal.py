"""Another process compiles a first report's later kernels, and only then."""

import json
import runpy
import subprocess
import sys

import psutil
import pytest

import polars_seq as ps
from polars_seq.reports import processes, rehearsal

KERNELS_USED = """
import json, sys
from numba.extending import is_jitted
print(json.dumps([
    f"{kernel.__module__}.{kernel.__name__}{signature}"
    for name, module in list(sys.modules.items()) if name.startswith("polars_seq.")
    for kernel in vars(module).values() if is_jitted(kernel)
    for signature in kernel.signatures
]))
"""


def kernels_used(program):
    return set(json.loads(subprocess.check_output([sys.executable, "-c", program + KERNELS_USED])))


def test_the_rehearsal_compiles_what_a_report_needs_after_its_distance(tmp_path):
    steps = "from polars_seq.reports.rehearsal import rehearse; rehearse()"
    kernels_used(steps)  # A process that compiles also lists the kernels that others call.
    rehearsed = kernels_used(steps)
    careers = "import polars_seq as ps; ps.datasets.careers(60, periods=12).seq"
    needed = kernels_used(f"{careers}.deviant_report({str(tmp_path)!r}, k=3)")
    # The report compiles those of the matrix itself, with its distance.
    assert {name for name in rehearsed if ".matrices." not in name} <= needed
    assert {name for name in needed if ".clustering." in name or ".seriation." in name} <= rehearsed


@pytest.fixture
def processes_started(tmp_path, monkeypatch):
    """Count those of a stand-in for a report, which calls two kernels from a file of this test."""
    monkeypatch.setattr(processes, "CAN_RUN", True)
    source = tmp_path / "lab.py"
    source.write_text("from polars_seq.core.jit import kernel\n@kernel\ndef up(x): return x + 1\n")

    def started(module="polars_seq.lab", threads=2):
        before = set(psutil.Process().children())
        monkeypatch.setitem(sys.modules, module, ps)  # numba looks for it when it loads a kernel.
        up = runpy.run_path(str(source), run_name=module)["up"]

        @rehearsal.compiles_ahead
        def report():
            assert (up(1), up(1.5)) == (2, 2.5)
            return len(set(psutil.Process().children()) - before)

        with ps.Config(threads=threads, progress=False):
            count = report()
        assert set(psutil.Process().children()) <= before
        return count

    return started


def test_only_a_report_that_compiles_starts_one(processes_started):
    assert [processes_started(), processes_started()] == [1, 0]


@pytest.mark.parametrize("case", [{"threads": 1}, {"module": "users_own"}])
def test_none_starts_on_one_thread_or_for_a_users_kernel(processes_started, case):
    assert processes_started(**case) == 0
