"""The invented people of fixtures/outcomes.json, and R's results for them."""

import json

import numpy as np
import polars as pl

from tests.support import FIXTURES

R = json.loads((FIXTURES / "outcomes.json").read_text(encoding="utf-8"))
PEOPLE = pl.DataFrame(R["people"], strict=False)
COUNTED = PEOPLE.seq.weighted("w", kind="frequency")
WEIGHTED = PEOPLE.seq.weighted("w")
DESIGN = {"strata": "stratum", "errors_by": "home", "errors": "plain"}


def assert_agrees(table, expected, rtol=1e-6):
    for name, values in expected.items():
        np.testing.assert_allclose(table[name], np.array(values, float), rtol, 1e-9, err_msg=name)
