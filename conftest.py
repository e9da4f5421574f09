"""What the tests and the docstrings' examples share."""

import signal

import polars as pl
import pytest
from hypothesis import HealthCheck, settings

import polars_seq as ps

# Seeded and quick; no deadline, since a first example may have to compile a kernel.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A job that a shell starts in the background ignores Ctrl-C, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _drawing_in_this_process(request, monkeypatch):
    """Spare each report the start of two processes, and let tests stand in for vl-convert."""
    # The kernels' tests also run where nothing that draws is installed.
    if request.path.name != "test_drawing.py" and request.path.parent.name != "measures":
        monkeypatch.setattr("polars_seq.reports.processes.CAN_RUN", False)


@pytest.fixture(autouse=True)
def _examples(request, doctest_namespace, tmp_path_factory, monkeypatch):
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace.update(pl=pl, ps=ps, cs=pl.selectors)
        monkeypatch.chdir(tmp_path_factory.mktemp("example"))
