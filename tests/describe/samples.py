"""Random samples, and R's values on invented ones."""

import json

import numpy as np
from hypothesis import strategies as st

from tests.support import FIXTURES, lives

STATES = "ABCD"
FROM_R = json.loads((FIXTURES / "describe.json").read_text("utf-8"))

texts = st.lists(
    st.tuples(st.sampled_from("AABBC."), st.integers(1, 3)), min_size=1, max_size=7
).map(lambda spells: "".join(state * n for state, n in spells))
policies = st.sampled_from(["skip", "state"])


def invented(name):
    frame = lives(*FROM_R[name]["sequences"], states=STATES, w=FROM_R["weights"])
    return frame.seq.weighted("w"), FROM_R[name]


def assert_close(actual, expected, message=""):
    """Compare flat, with None as NaN."""
    actual, expected = (np.array(list(each), dtype=float).ravel() for each in (actual, expected))
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-9, err_msg=message)
