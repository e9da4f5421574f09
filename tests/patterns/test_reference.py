"""TraMineR's patterns on real data."""

import json

import numpy as np
import pytest

from tests.patterns.naive import by_pattern, key
from tests.support import SHARED, case_frame, needs_shared

_PATH = SHARED / "further" / "events.json"
_CASES = json.loads(_PATH.read_text(encoding="utf-8")) if _PATH.exists() else []
_LIMITS = {
    "max.gap": "max_gap",
    "window.size": "window",
    "age.min": "min_start",
    "age.max": "max_start",
    "age.max.end": "max_end",
}


def of_analysis(name):
    cases = [pytest.param(c, id=c["id"]) for c in _CASES if c["settings"]["analysis"] == name]
    return pytest.mark.parametrize("case", cases or [pytest.param(None, marks=needs_shared)])


def options_of(case):
    settings = case["settings"]
    limits = {_LIMITS[k]: v for k, v in dict(settings["constraints"]).items() if k in _LIMITS}
    named = {name: settings[name] for name in ("events", "max_events")}
    return {"min_support": settings["min_share"], **named, **limits}


@of_analysis("frequent")
def test_frequent_patterns(case):
    expected = case["expected"]
    frame = case_frame(case)
    options = options_of(case)
    if "quirk" in case:  # R's threshold is on the occurrences; ours stays on the people.
        options |= {"count": "occurrences", "min_support": 0.001}
    found = by_pattern(frame.seq.frequent_patterns(**options), "support", "count")
    patterns = list(map(key, expected["patterns"]))
    assert "quirk" in case or set(found) == set(patterns)
    values = np.transpose([expected["support"], expected["count"]])
    np.testing.assert_allclose([found[pattern] for pattern in patterns], values, rtol=1e-9)


@of_analysis("discriminant")
def test_discriminant_patterns(case):
    expected = case["expected"]
    group = case["settings"]["group"]
    table = case_frame(case).seq.discriminant_patterns(group, permutations=0, **options_of(case))
    assert table["statistic"].round(6).is_sorted(descending=True)
    columns = [f"{kind}_{name}" for kind in ("share", "residual") for name in expected["groups"]]
    found = by_pattern(table, "statistic", "p_unadjusted", *columns)
    patterns = list(map(key, expected["patterns"]))
    assert set(found) == set(patterns)
    values = np.column_stack([expected[name] for name in ("statistic", "p", "share", "residual")])
    np.testing.assert_allclose([found[each] for each in patterns], values, rtol=1e-9, atol=1e-25)
