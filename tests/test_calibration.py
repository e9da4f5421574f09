"""A small, seeded run of every design of `python -m benchmarks.calibration`."""

import numpy as np
import pytest
from scipy.stats import binom

from benchmarks.calibration import generators
from benchmarks.calibration.harness import Required, load_suites, measure

DESIGNS = [design for _, designs in load_suites().values() for design in designs if design.quick]


@pytest.mark.parametrize("design", DESIGNS, ids=lambda design: design.description)
def test_no_rate_is_plainly_outside_its_range(design):
    for rate in measure(design, design.quick):
        # So few runs can only refute a range: the count must be one that its nearer end could give.
        runs = len(rate.values)
        assert binom.ppf(0.005, runs, rate.required.low) <= np.ceil(rate.values.sum()), rate
        assert binom.ppf(0.995, runs, rate.required.high) >= np.floor(rate.values.sum()), rate


def test_the_generators_have_their_stated_structure():
    generator = np.random.default_rng(0)
    codes = generators.chain(generator, 2000, stay=0.9)
    assert (codes[:, 1:] == codes[:, :-1]).mean() == pytest.approx(0.9, abs=0.01)
    codes, labels = generators.types(generator, 200, 8, sd=2)
    assert len(np.unique(codes[:, [0, 18, 35]], axis=0)) == len(set(labels)) == 8
    codes[0, 1] = generators.MISSING
    assert generators.frame_of(work=codes, type=labels)["work"][0].null_count() == 1
    assert str(Required(0.02, 0.08)) == "2 to 8%"
