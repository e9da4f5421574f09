"""The package's error and warning, and the checks of arguments that many methods share."""

import inspect
import math
import numbers
import os
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from pathlib import Path
from typing import Any, SupportsFloat

_PACKAGE = str(Path(__file__).parents[1])
Heard = dict[str, str | None]
"""Each warning, with what a report may say in its place."""
_heard: ContextVar[Heard | None] = ContextVar("heard", default=None)


class SeqError(ValueError):
    """Bad input. The message names the cause and the fix."""


class SeqWarning(UserWarning):
    """A result that is right, but that rests on something the user should know about."""


def warn(message: str, *, public: str | bool = False) -> None:
    """Issue a `SeqWarning` at the user's own line.

    A report repeats only what is `public`: True for a message that quotes no id, state, date or
    other cell of anybody's row, or else a version of it that quotes none.
    """
    level = 1
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        level = level + 1
        frame = frame.f_back
    if (heard := _heard.get()) is not None:
        heard[message] = message if public is True else public or None
    warnings.warn(message, SeqWarning, stacklevel=level)


@contextmanager
def noting_warnings() -> Iterator[Heard]:
    """Yield this thread's warnings, which are issued all the same. Blocks may nest."""
    heard = _heard.get()
    token = _heard.set(heard := {} if heard is None else heard)
    try:
        yield heard
    finally:
        _heard.reset(token)


def listing(values: Iterable[object], limit: int = 8, *, quote: bool = True) -> str:
    """Spell out the first few values, for a message."""
    first = [repr(value) if quote else str(value) for value in islice(values, limit + 1)]
    return ", ".join(first[:limit]) + (", ..." if len(first) > limit else "")


def counted(n: SupportsFloat, singular: str, plural: str | None = None) -> str:
    """Return a number with its noun: ``1 row``, ``2,000 rows``."""
    return f"{float(n):,.0f} {singular if float(n) == 1 else plural or singular + 's'}"


def check_choice(parameter: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not one of `choices`."""
    if not any(type(value) is type(choice) and value == choice for choice in choices):
        raise SeqError(f"{parameter}={value!r} is not known. Use one of {listing(choices, 30)}.")


def whole_number(parameter: str, value: Any, *, minimum: int = 1) -> int:
    """Return an integer argument, refusing any other type and anything below `minimum`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise SeqError(f"{parameter} must be a whole number of {minimum} or more, not {value!r}.")
    return int(value)


def absolute_path(parameter: str, path: Any) -> Path:
    """Return a path argument in full, so that a later change of folder does not move it."""
    if not isinstance(path, str | os.PathLike):
        raise SeqError(f"{parameter} must be text or a Path, not {path!r:.60}.")
    return Path(path).expanduser().absolute()


def real_number(
    parameter: str,
    value: Any,
    *,
    minimum: float = 0.0,
    maximum: float = math.inf,
    positive: bool = False,
) -> float:
    """Return a finite number from `minimum` to `maximum`; `positive` also refuses 0."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    try:
        number = float(value) if is_number else math.nan
    except OverflowError:
        number = math.inf
    if not (math.isfinite(number) and minimum <= number <= maximum) or (positive and number <= 0):
        lower = "above 0" if positive else f"of at least {minimum:g}"
        upper = f" and at most {maximum:g}" if maximum < math.inf else ""
        raise SeqError(f"{parameter} must be a finite number {lower}{upper}, not {value!r}.")
    return number
