"""Running snippets in other processes, and making this one forget what it has computed."""

import subprocess
import sys
import textwrap
from pathlib import Path

from polars_seq.core.registry import Registry, registry
from polars_seq.matrices.handles import lookup

_START = "import os, sys, polars as pl, polars_seq as ps\nps.Config(progress=False)\n"


def start(code, *arguments):
    """Start Python on a snippet, which finds the arguments in sys.argv."""
    return subprocess.Popen(
        [sys.executable, "-c", _START + textwrap.dedent(code), *map(str, arguments)],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def run(code, *arguments):
    """Return what a snippet prints."""
    process = start(code, *arguments)
    output, _ = process.communicate(timeout=300)
    assert process.returncode == 0
    return output.strip()


def forget_everything(monkeypatch):
    """Leave no matrix, entry or lineage, as in a new process, until the test ends."""
    for name, empty in vars(Registry()).items():
        monkeypatch.setattr(registry, name, empty)


def matrix_of(frame, column="work_om"):
    return lookup(frame[column])[0].matrix


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())
