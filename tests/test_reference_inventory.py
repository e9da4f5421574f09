"""Every reference case is run by a test, or listed with its reason in a module's `NOT_RUN`."""

import functools
import importlib
from pathlib import Path

import pytest

from tests.support import SHARED, all_reference_cases, needs_shared

TESTS = Path(__file__).parent
FILES = sorted(path.stem for path in (SHARED / "reference").glob("*.json"))
pytestmark = needs_shared


@functools.cache
def inventory():
    """Return the (file, name) of the cases that tests run, and the reasons for those left out."""
    run, reasons = set(), {}
    for path in sorted(TESTS.rglob("test_*.py")):
        name = ".".join(path.relative_to(TESTS.parent).with_suffix("").parts)
        members = vars(importlib.import_module(name))
        reasons |= members.get("NOT_RUN", {})
        for member, test in members.items():
            marks = {mark.name for mark in getattr(test, "pytestmark", ())}
            if member.startswith("test_") and not marks & {"skip", "xfail"}:
                run |= getattr(test, "reference_cases", set())
    return run, reasons


@pytest.mark.parametrize("file", FILES)
def test_every_case_is_run_or_excused(file):
    run, reasons = inventory()
    cases = {(file, case["name"]) for case in all_reference_cases(file) if not case.get("quirk")}
    assert sorted(name for _, name in cases - run - set(reasons)) == []


def test_each_excuse_has_a_reason_and_a_case_that_is_not_run():
    run, reasons = inventory()
    cases = {(file, case["name"]) for file in FILES for case in all_reference_cases(file)}
    assert cases
    assert set(reasons) - (cases - run) == set()
    assert [case for case, reason in reasons.items() if not str(reason or "").strip()] == []
