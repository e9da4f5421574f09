import pytest

import polars_seq as ps
from tests.study.processes import forget_everything


@pytest.fixture
def restart(monkeypatch):
    """Start as a new process does, and again on each call."""
    forget_everything(monkeypatch)
    return lambda: forget_everything(monkeypatch)


@pytest.fixture
def study(tmp_path):
    return ps.Study(tmp_path / "study")


@pytest.fixture
def careers(restart):
    return ps.datasets.careers(150, periods=20, seed=3).seq.om()
