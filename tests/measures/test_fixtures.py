"""Costs and every measure against R's values on invented sequences (fixtures/distances.R)."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import squareform

from polars_seq.measures.catalogue import MEASURES
from tests.measures.arguments import distance_arguments
from tests.support import FIXTURES, lives

R = json.loads((FIXTURES / "distances.json").read_text(encoding="utf-8"))


def label(case):
    plain = [value for value in case["settings"].values() if isinstance(value, str)]
    return "-".join([case["data"], *plain])


def frame_of(case, *, weighted):
    frame = lives(*R["data"][case["data"]], states="ABCD", w=R["weights"][case["data"]])
    return frame.seq.weighted("w", kind="frequency") if weighted else frame


def settings_of(case):
    return {key.replace(".", "_"): value for key, value in case["settings"].items()}


@pytest.mark.parametrize("case", R["distances"], ids=label)
def test_distances(case):
    settings = settings_of(case)
    result = frame_of(case, weighted=case["weighted"]).seq.distance(
        settings["method"], missing="state", **distance_arguments(settings, "ABCD")
    )
    np.testing.assert_allclose(squareform(result.seq.matrix()), case["distances"], 1e-6, 1e-9)


@pytest.mark.parametrize("case", R["costs"], ids=label)
def test_costs(case):
    frame, options = frame_of(case, weighted=True), settings_of(case) | {"missing": "state"}
    if "state_features" in options:
        features = {"state": list("ABCD"), **options["state_features"]}
        options["state_features"] = pl.DataFrame(features)
    np.testing.assert_allclose(frame.seq.costs(**options)["cost"], case["costs"], 1e-8)
    np.testing.assert_allclose(frame.seq.indels(**options)["cost"], case["indel"], 1e-8)


def test_every_built_in_measure_has_a_case():
    built_in = {name for name, measure in MEASURES.items() if hasattr(measure.prepare, "__name__")}
    assert {case["settings"]["method"].lower() for case in R["distances"]} == built_in
