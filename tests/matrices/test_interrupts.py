"""Ctrl-C waits for one short call of a kernel, however long the sequences are."""

import _thread
import time

import numpy as np
import pytest

import polars_seq as ps
from polars_seq.matrices import matrix as matrix_module
from polars_seq.matrices.store import store_matrix
from polars_seq.matrices.view import View, map_rows
from tests.study.processes import forget_everything, matrix_of

WORK = {
    "storing": lambda matrix: store_matrix(matrix, True),
    "a pass": lambda matrix: map_rows(
        lambda start, block: block.sum(axis=1), View(matrix, np.arange(len(matrix))), description=""
    ),
}


@pytest.fixture
def slow(monkeypatch):
    """A matrix whose pairs are taken to be as slow as those of very long sequences."""
    forget_everything(monkeypatch)
    matrix = matrix_of(ps.datasets.careers(150, periods=20, seed=3).seq.om(store=False))
    matrix.engine.seconds_per_pair = matrix_module._KERNEL_SECONDS / 64
    return matrix


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("work", WORK)
def test_running_tasks_stop_at_their_next_piece(slow, work, threads):
    pieces = []

    def fill(rows, columns, out, upper):
        pieces.append(out.size)
        if len(pieces) == 3:
            _thread.interrupt_main()
        time.sleep(0.2 if len(pieces) >= 3 else 0)

    slow.engine.fill = fill
    with ps.Config(threads=threads), pytest.raises(KeyboardInterrupt):
        WORK[work](slow)
    assert max(pieces) <= 64
    assert len(pieces) <= 10


def test_pieces_give_the_same_matrix(slow):
    rows = np.arange(len(slow))
    expected = np.zeros((len(slow), len(slow)), dtype=np.float32)
    slow.engine.fill(rows, rows, expected)
    np.testing.assert_array_equal(slow.block(rows, rows), expected)
    store_matrix(slow, True)
    np.testing.assert_array_equal(slow.values, expected)
