"""Every measure but OM, and distances to a reference, against R's values on real data."""

import numpy as np
import pytest

from tests.measures.arguments import distance_arguments
from tests.support import (
    assert_matrix_matches,
    case_frame,
    case_missing,
    case_states,
    reference_cases,
)

pytestmark = pytest.mark.filterwarnings("ignore:The costs break the triangle")


def prepared(case):
    settings = case["settings"]["distance"]
    frame = case_frame(case, weighted=settings.get("weighted", False))
    arguments = distance_arguments(settings, case_states(case))
    return frame, settings["method"], {"missing": case_missing(case), **arguments}


def has_reference(case):
    return "refseq" in case["settings"]["distance"]


@reference_cases(
    "distances",
    lambda case: case["settings"]["distance"]["method"] != "OM" and not has_reference(case),
)
def test_measure(case):
    frame, measure, arguments = prepared(case)
    matrix = frame.seq.distance(measure, **arguments).seq.matrix()
    assert_matrix_matches(matrix, case["expected"])


@reference_cases("distances", has_reference)
def test_distance_to_a_reference(case):
    frame, measure, arguments = prepared(case)
    reference = case["settings"]["distance"]["refseq"]
    result = frame.seq.distance_to(reference, measure=measure, **arguments)
    np.testing.assert_allclose(result["reference_distance"], case["expected"]["to_reference"], 1e-6)
