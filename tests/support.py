"""Small frames for tests, and the way to R's values on real data."""

import functools
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import polars_seq  # noqa: F401

SHARED = Path(__file__).parents[2] / "shared"
FIXTURES = Path(__file__).parent / "fixtures"
needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="the real data are not beside the checkout"
)


def lives(*sequences, name="seq", states=None, **columns):
    """A frame from text such as "AAB.C", where a dot is missing; None is a person without data."""
    rows = [s if s is None else [None if c == "." else c for c in s] for s in sequences]
    states = states or sorted({c for row in rows for c in row or [] if c is not None})
    frame = pl.DataFrame({name: pl.Series(rows, dtype=pl.List(pl.Enum(list(states)))), **columns})
    return frame if f"{name}_start" in columns else frame.seq.time_axis(name, start=1)


def square_costs(values, states):
    """A labelled square table; the state "*" is the missing state."""
    columns = {state: [float(row[j]) for row in values] for j, state in enumerate(states)}
    return pl.DataFrame({"label": list(states), **columns})


@functools.cache
def all_reference_cases(file):
    path = SHARED / "reference" / f"{file}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else []


def reference_cases(file, keep=lambda case: True):
    """Parametrise a test over the cases of a reference file that `keep` accepts, without quirks.

    The mark lets the inventory test see which cases are run.
    """
    cases = [case for case in all_reference_cases(file) if not case.get("quirk") and keep(case)]
    params = [pytest.param(case, id=case["name"]) for case in cases]
    absent = [pytest.param(None, id="absent", marks=needs_shared)]

    def decorate(test):
        test.reference_cases = {(file, case["name"]) for case in cases}
        return pytest.mark.parametrize("case", params or absent)(test)

    return decorate


@functools.cache
def _text_table(file):
    return pl.read_csv(SHARED / "data" / file, infer_schema=False)


def domain_names(case):
    return (
        [f"d{i}" for i in range(len(case["data"]))] if isinstance(case["data"], list) else ["seq"]
    )


def case_states(case, domain=0):
    states = case["settings"]["states"]
    return states[domain] if isinstance(case["data"], list) else states


def case_missing(case):
    """The `missing=` argument that, with `case_frame`, gives a case's policy."""
    return case["settings"]["missing"]["inner"]


def case_frame(case, *, weighted=True, kind="frequency"):
    """A case's rows: sequence columns `seq` or `d0`, `d1`..., covariates as text, and weights."""
    settings = case["settings"]
    files = case["data"] if isinstance(case["data"], list) else [case["data"]]
    ends = {
        side: "drop" if settings["missing"][side] == "drop" else "keep"
        for side in ("left", "right")
    }
    frame = None
    for domain, (name, file) in enumerate(zip(domain_names(case), files, strict=True)):
        table = _text_table(file).head(case["rows"])
        table = table.seq.from_wide(
            case["columns"],
            name=name,
            states=[state for state in case_states(case, domain) if state != "*"],
            leading=ends["left"],
            trailing=ends["right"],
        )
        frame = table if frame is None else frame.with_columns(table[name], table[f"{name}_start"])
    if weighted and settings["weights"]:
        frame = frame.seq.weighted(settings["weights"], kind=kind)
    return frame


def case_costs(case, distance=None, domain=0):
    """The `costs=` and `indel=` arguments for one domain of a case's distance."""
    distance = distance or case["settings"]["distance"]
    several = isinstance(case["data"], list)
    costs, indel = distance.get("sm"), distance.get("indel", "auto")
    states = [state for state in case_states(case, domain) if state != "*"] + ["*"]
    if several:
        costs = costs[domain] if isinstance(costs, list) else costs
        indel = indel[domain] if isinstance(indel, list) else indel
    if isinstance(costs, list):
        costs = square_costs(costs, states[: len(costs)])
    if isinstance(indel, list):
        indel = dict(zip(states, indel, strict=False))
    return {"costs": costs.lower() if isinstance(costs, str) else costs, "indel": indel}


def case_with_om(case, *, kind="frequency"):
    """A case's rows with an OM column for each domain, then its weights, then its `cluster`."""
    settings = case["settings"]
    early = bool(settings["distance"].get("weighted"))
    frame = case_frame(case, weighted=early, kind=kind)
    for domain, name in enumerate(domain_names(case)):
        frame = frame.seq.om(name, missing=case_missing(case), **case_costs(case, domain=domain))
    if settings["weights"] and not early:
        frame = frame.seq.weighted(settings["weights"], kind=kind)
    if "labels" in settings:
        frame = frame.with_columns(cluster=pl.Series(settings["labels"]))
    return frame


def assert_matrix_matches(matrix, expected):
    """Compare with the head and the sums that a distance case records."""
    head = np.array(expected["head"], dtype=float)
    np.testing.assert_allclose(matrix[: len(head), : len(head)], head, rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(matrix.sum(axis=1), expected["row_sums"], rtol=1e-6)
    np.testing.assert_allclose((matrix**2).sum(), expected["sum_squares"], rtol=2e-6)
    np.testing.assert_allclose(matrix.max(), expected["max"], rtol=1e-6)
