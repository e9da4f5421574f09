"""Products of distances with vectors."""

import numpy as np
import pytest

from polars_seq.stats.pair_sums import panel_products


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("n_vectors", [1, 2, 5])
@pytest.mark.parametrize("width", [3, 16, 205])
def test_a_rows_products_do_not_depend_on_its_place_in_the_panel(squared, n_vectors, width):
    rng = np.random.default_rng(width)
    block = rng.random((7, width), dtype=np.float32)
    vectors = rng.random((n_vectors, width))
    whole = panel_products(vectors, squared, 0, block)
    np.testing.assert_allclose(whole, block.astype(float) ** (1 + squared) @ vectors.T, rtol=1e-13)
    for top in range(1, 7):
        np.testing.assert_array_equal(panel_products(vectors, squared, 0, block[top:]), whole[top:])
