"""R's comparisons of groups and pairs, on real data."""

import json

import pytest

from tests.support import SHARED, needs_shared

_PATH = SHARED / "further" / "comparison.json"
_CASES = json.loads(_PATH.read_text(encoding="utf-8")) if _PATH.exists() else []


def of_analysis(name):
    cases = [pytest.param(c, id=c["id"]) for c in _CASES if c["settings"]["analysis"] == name]
    return pytest.mark.parametrize("case", cases or [pytest.param(None, marks=needs_shared)])
