import json

import pytest


@pytest.fixture
def specifications(monkeypatch):
    """Draw nothing, and write each chart's specification, with its data, in place of its SVG."""
    monkeypatch.setattr("vl_convert.vegalite_to_svg", lambda spec: json.dumps(spec))
    monkeypatch.setattr("vl_convert.svg_to_png", lambda svg, ppi: b"")
