"""Every script in examples/ runs, and writes its charts."""

import runpy
import sys
from pathlib import Path

import pytest
import vl_convert
from PIL import Image

from polars_seq.plots.parts.chart import Figure

EXAMPLES = Path(__file__).parents[1] / "examples"
SMALL = {
    "article.py": [".", "--people", "150", "--k", "2"],
    "deviant_cases.py": [".", "--people", "300", "--periods", "24"],
    "gallery.py": [".", "--people", "100"],
    "joint_domains.py": ["--out", "."],
}


def compile_only(chart, path, **options):
    """Stand in for drawing, which takes most of the time and which the charts' tests check."""
    assert vl_convert.vegalite_to_vega(chart.to_dict(validate=False))["marks"]
    Image.new("RGB", (1, 1)).save(path)


# So few people leave some cells of a regression empty.
@pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")
@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.py")))
def test_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name, *SMALL[name]])
    monkeypatch.setattr(Figure, "save", compile_only)
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    assert len(list(tmp_path.glob("*.png"))) >= 3
