"""Compiling a first report's kernels on two cores, since numba compiles one at a time.

While the report compiles its distance, another process takes the later steps on invented data,
which leaves their kernels in numba's cache. The report never waits for it.
"""

import functools
from collections.abc import Callable
from contextlib import ExitStack, suppress
from subprocess import DEVNULL
from typing import ParamSpec, TypeVar

import numpy as np
import polars as pl

from polars_seq.clustering.around_medoids.pam import pam
from polars_seq.clustering.hierarchy.linkages import ward
from polars_seq.clustering.judging.quality import quality
from polars_seq.core.config import Config
from polars_seq.core.jit import on_first_compile
from polars_seq.describe.similarity.seriation import seriate
from polars_seq.deviance.flags import flag_deviant
from polars_seq.distances.arrays import with_matrix
from polars_seq.reports.processes import may_start_python, start_python

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def compiles_ahead(report: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let a function that clusters for a report start the rehearsal, once it has to compile."""

    @functools.wraps(report)
    def compiling(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        with ExitStack() as stack, on_first_compile(functools.partial(_start, stack)):
            return report(*arguments, **options)

    return compiling


def _start(stack: ExitStack) -> None:
    if may_start_python():
        with suppress(OSError):
            start_python(["-m", __name__], DEVNULL, stack)


def rehearse() -> None:
    """Take a report's steps from the last to the first, so that the two meet half way."""
    places = np.arange(40) ** 2
    people = pl.DataFrame({"cluster": places % 3})
    people = with_matrix(people, abs(places[:, None] - places))
    flag_deviant(people)
    seriate(people)
    quality(people)
    ward(people, 2, overwrite=True)
    pam(people, 2, overwrite=True)


if __name__ == "__main__":
    with Config(threads=1):
        rehearse()
