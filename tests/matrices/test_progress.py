"""The progress bar shows where somebody is watching, and nowhere else."""

import sys

import pytest

import polars_seq as ps
from polars_seq.matrices import tasks


@pytest.mark.parametrize(
    ("place", "progress", "shown"),
    [
        ("terminal", None, True),
        ("notebook", None, True),
        ("pipe", None, False),
        ("pipe", True, True),
        ("terminal", False, False),
    ],
)
def test_long_work_shows_the_time_left(place, progress, shown, monkeypatch, capsys):
    monkeypatch.setattr(tasks, "_SECONDS_BEFORE_A_BAR", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: place == "terminal")
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", object())
    with ps.Config(progress=progress):
        assert tasks.run_tasks([lambda: 1, lambda: 2], "Counting") == [1, 2]
    printed = capsys.readouterr().err
    assert ("Counting" in printed and "left" in printed) if shown else not printed


def test_short_work_shows_nothing(capsys):
    with ps.Config(progress=True):
        tasks.run_tasks([lambda: 1], "Counting")
    assert "Counting" not in capsys.readouterr().err
