"""OM and costs against R's values on real data."""

import numpy as np
import polars as pl
import pytest

from tests.support import (
    assert_matrix_matches,
    case_costs,
    case_frame,
    case_missing,
    case_states,
    reference_cases,
)


def is_plain_om(case):
    distance = case["settings"]["distance"]
    return distance["method"] == "OM" and "refseq" not in distance


@pytest.mark.filterwarnings("ignore:The costs break the triangle")
@reference_cases("distances", is_plain_om)
def test_om(case):
    distance = case["settings"]["distance"]
    frame = case_frame(case, weighted=distance.get("weighted", False))
    # R compares a person without data as an empty sequence; here that takes an empty list.
    frame = frame.with_columns(pl.col("seq").fill_null(pl.lit([], dtype=frame.schema["seq"])))
    result = frame.seq.om(missing=case_missing(case), norm=distance.get("norm"), **case_costs(case))
    assert_matrix_matches(result.seq.matrix(), case["expected"])


@reference_cases("costs")
def test_costs(case):
    options = dict(case["settings"]["costs"])
    missing = "state" if options.pop("with_missing", False) else "skip"
    options["missing"] = "drop" if case_missing(case) == "drop" else missing
    if "state_features" in options:
        features = {"state": case_states(case), **options["state_features"]}
        options["state_features"] = pl.DataFrame(features, strict=False).reverse()
    frame = case_frame(case)
    expected = np.array(case["expected"]["sm"], dtype=float)
    found = frame.seq.costs(**options)["cost"].to_numpy().reshape(expected.shape)
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(
        frame.seq.indels(**options)["cost"], case["expected"]["indel"], rtol=1e-9
    )
