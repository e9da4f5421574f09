"""A program that follows the released manual keeps working."""

import doctest
import subprocess
import tempfile
from unittest import mock

import polars as pl
import pytest

import polars_seq as ps
from polars_seq.measures.catalogue import MEASURES
from tests.test_docs import ROOT, blocks

RELEASED = "73f3886"
PAGES = [
    "README.md",
    *(
        f"docs/{name}.md"
        for name in [
            "clustering",
            "data",
            "describing",
            "deviant-cases",
            "distances",
            "explaining",
            "from-traminer",
            "joint-analysis",
            "large-data",
            "reports",
            "representatives",
        ]
    ),
]

# The examples that need a step from the changelog's "Upgrading".
UPGRADES = {'last=20, open_end="extend"': 'last=20, open_end="extend", censor="2022-06-30"'}


def released(path, folder):
    shown = subprocess.run(["git", "show", f"{RELEASED}:{path}"], cwd=ROOT, capture_output=True)
    if shown.returncode:
        pytest.skip("needs the repository's history")
    (folder / "released.md").write_bytes(shown.stdout)
    return folder / "released.md"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")
@pytest.mark.parametrize("path", PAGES)
def test_the_released_examples_run(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    with mock.patch.dict(MEASURES):  # A page may register a measure.
        for block in blocks(released(path, tmp_path), "python"):
            for old, new in UPGRADES.items():
                block = block.replace(old, new)
            exec(compile(block, path, "exec"), namespace)
    assert "ps" in namespace


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")
def test_the_examples_of_the_released_api_reference_run(tmp_path, monkeypatch):
    """Their output may differ, since tables have gained columns."""
    sections = released("docs/api.md", tmp_path).read_text(encoding="utf-8").split("\n### ")
    for section in sections:
        monkeypatch.chdir(tempfile.mkdtemp(dir=tmp_path))
        namespace = {"pl": pl, "ps": ps, "cs": pl.selectors}
        examples = doctest.DocTestParser().get_examples(section.replace("```", ""))
        with mock.patch.dict(MEASURES):
            for example in (each for each in examples if each.exc_msg is None):
                exec(example.source, namespace)
    assert len(sections) > 100
