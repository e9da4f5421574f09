"""Reading the arguments that many methods share: one value or several, a column, a seed."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from polars_seq.core.errors import SeqError, whole_number


def is_several(value: object) -> bool:
    """Tell a list, tuple, range, array or the like from one value, which may be text."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def as_list(values: Any) -> list[Any]:
    """Return one value or several as a list."""
    return list(values) if is_several(values) else [values]


def listed(parameter: str, values: Any) -> list[Any]:
    """Return one value or several as a list without repeats, refusing an empty one."""
    distinct: list[Any] = []
    for value in as_list(values):
        if value not in distinct:
            distinct.append(value)
    if not distinct:
        raise SeqError(f"{parameter} is empty. Give at least one value.")
    return distinct


def random_generator(seed: int, *stream: int) -> np.random.Generator:
    """Return a seed's generator or, for work that runs in any order, one of its streams."""
    return np.random.default_rng([whole_number("seed", seed, minimum=0), *stream])
