"""What the models refuse, and the remedy that they name."""

import math
import subprocess
import sys

import polars as pl
import pytest

import polars_seq as ps

PEOPLE = pl.DataFrame(
    {
        "cluster": [1, 2, 3, 1, 2, 3],
        "x": [1.0, 2.0, 4.0, 3.0, 5.0, 0.5],
        "sex": list("fmfmfm"),
        "one": 1,
        "endless": [1.0, 2.0, math.inf, 1.0, 2.0, 3.0],
        "w": [0, 0, 0, 0, 0, 1],
        "early": [1.0, 2.0, 3.0, None, None, None],
    }
)
TABLE = pl.DataFrame(
    {"sample": ["all"], "outcome": 2, "term": "x", "estimate": 1, "std_error": 1, "p_value": 0.3}
)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PEOPLE.seq.multinomial(3), "A formula is text"),
        (lambda: PEOPLE.seq.multinomial("cluster ~ 0"), "has no term"),
        (lambda: PEOPLE.seq.multinomial("cluster ~ endless"), "infinite values"),
        (lambda: PEOPLE.seq.multinomial("cluster ~ x", errors_by="one"), "two or more groups"),
        (lambda: PEOPLE.seq.weighted("w").seq.multinomial("cluster ~ early"), "has weight 0"),
        (lambda: PEOPLE.seq.regression("sex ~ x", family="gaussian"), "needs numbers"),
        (lambda: PEOPLE.seq.multinomial("log(x) ~ sex"), "is a number"),
        (lambda: PEOPLE.seq.marginal_effects("cluster ~ 1"), "no covariate"),
        (lambda: PEOPLE.seq.coefficient_changes(), "Use the table that"),
        (lambda: TABLE.clear().seq.coefficient_changes(), "no row"),
        (lambda: TABLE.vstack(TABLE).seq.coefficient_changes(), "a term twice"),
        (lambda: PEOPLE.seq.tree("x", max_depth=13), "past the limit"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ps.SeqError, match=message):
        call()


def test_only_a_logit_waits_for_statsmodels_to_import():
    script = (
        "import sys, polars as pl, polars_seq\n"
        "people = pl.DataFrame({'cluster': [1, 2, 1, 2], 'x': [0.0, 0.5, 2.0, 1.0]})\n"
        "people.seq.regression('x ~ cluster')\n"
        "assert 'statsmodels' not in sys.modules\n"
        "people.seq.multinomial('cluster ~ x')\n"
        "assert 'statsmodels.base.model' in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
