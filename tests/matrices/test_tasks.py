"""The task runner leaves nothing behind, and stops at the first error."""

import _thread
import threading
import time

import pytest

import polars_seq as ps
from polars_seq.matrices.tasks import run_tasks, stream_tasks


def test_many_small_jobs_leave_no_threads():
    before = set(threading.enumerate())
    with ps.Config(threads=3):
        for _ in range(200):
            assert run_tasks([int] * 4, "") == [0] * 4
            assert list(stream_tasks(abs, [-1, -2, -3], "")) == [1, 2, 3]
    assert set(threading.enumerate()) <= before


def test_an_error_drops_the_waiting_tasks():
    begun = []

    def slow():
        begun.append(1)
        time.sleep(0.01)

    with ps.Config(threads=2), pytest.raises(ZeroDivisionError):
        run_tasks([lambda: 1 / 0, *[slow] * 1000], "")
    assert len(begun) < 1000


def test_ctrl_c_while_threads_start_leaves_no_task_running():
    running = []

    def interrupt():
        running.append(1)
        _thread.interrupt_main()
        time.sleep(0.02)
        running.pop()

    with ps.Config(threads=2), pytest.raises(KeyboardInterrupt):
        run_tasks([interrupt, int, int], "")
    assert not running
