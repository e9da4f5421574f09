"""Where a time axis has its ticks. Period i spans i to i + 1."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

TIME_STYLE = "time"
_DECIMAL_STEPS = tuple(digit * 10**power for power in range(7) for digit in (1, 2, 5))
_MONTHLY_STEPS = (1, 2, 3, 4, 6, 12, 24, 36, 60, 120, 240, 360, 600, 1200, 2400, 6000, 12000, 60000)
_NUMBER = re.compile(r"-?\d{1,9}(\.\d{1,9})?", re.ASCII)
_PIXELS_PER_CHARACTER = 6


def time_ticks(labels: Sequence[str], width: float) -> dict[str, Any]:
    """Return an axis's settings. They list every label, so that another width can have others.

    Numbered periods are labelled in their middles. Time that is measured, in fractions or from
    an index date, is labelled where it is reached, and a line marks the index date.
    """
    shown = list(labels)
    scale = _even_scale(labels)
    settings: dict[str, Any] = {}
    if scale is None or (scale[1] == 1 and scale[0] > 0 and not scale[0] % 1):
        first, step = _period_ticks(labels, width, None if scale is None else int(scale[0]))
        values = [position + 0.5 for position in range(first, len(labels), step)]
    else:
        start, size = scale
        end = f"{round(start + size * len(labels), 2) + 0.0:g}"
        shown.append(end)
        values = list(_instant_ticks(shown, size, width))
        if start < 0 and "0" in labels:
            is_zero = {"test": f"datum.value == {labels.index('0')}", "value": 1}
            opacity = {"condition": is_zero, "value": 0}
            settings = {"grid": True, "gridColor": "black", "gridOpacity": opacity, "zindex": 1}
    # The end of the last period is not itself a period, so it stands apart from their list.
    expression = f"{json.dumps(list(labels))}[floor(datum.value)] || {json.dumps(shown[-1:])}[0]"
    return {"values": values, "labelExpr": expression, **settings}


def default_time_title(labels: Sequence[str]) -> str | None:
    """Name an axis that has no title, where its labels would not explain themselves."""
    scale = _even_scale(labels)
    if scale is not None and scale[0] < 0:
        return "Time since the index date"
    return "Period" if scale == (1, 1) else None


def _even_scale(labels: Sequence[str]) -> tuple[float, float] | None:
    """Return the first number and the step, if the labels are numbers that rise evenly."""
    if len(labels) < 2 or not all(map(_NUMBER.fullmatch, labels)):
        return None
    numbers = np.array(labels, dtype=np.float64)
    size = (numbers[-1] - numbers[0]) / (len(numbers) - 1)
    if size <= 0 or np.abs(numbers - numbers[0] - size * np.arange(len(numbers))).max() > size / 4:
        return None
    if size > 1 and numbers[0] > 0:  # Waves, such as 1990, 1995, 2000.
        return None
    if size < 1 and abs(1 / size - round(1 / size)) < 0.05 / size:  # Labels are rounded.
        size = 1 / round(1 / size)
    return float(numbers[0]), float(size)


def _period_ticks(labels: Sequence[str], width: float, start: int | None) -> tuple[int, int]:
    """Return the first labelled period and the step: round numbers, or whole years of months."""
    room = _PIXELS_PER_CHARACTER * max(map(len, labels), default=1) + 14
    monthly = start is None or (start == 1 and len(labels) % 12 == 0)
    steps = _MONTHLY_STEPS if monthly else _DECIMAL_STEPS
    step = next((step for step in steps if step * width >= room * len(labels)), steps[-1])
    return (0 if start is None else -start % step % len(labels)), step


def _instant_ticks(labels: Sequence[str], size: float, width: float) -> list[int]:
    """Return the edges at round times, which include zero, and the first edge."""
    n_periods = len(labels) - 1
    numbers = np.array(labels, dtype=np.float64)
    digits = max(len(str(math.floor(end))) for end in numbers[[0, -1]])
    apart = (_PIXELS_PER_CHARACTER * digits + 8) * n_periods / width
    in_years = size == 1 and not numbers[0] % 6 and not n_periods % 6
    steps = (1, 2, 3, 6, 12, 24, *_MONTHLY_STEPS[8:]) if in_years else _DECIMAL_STEPS
    step = next((step for step in steps if step >= apart * size), steps[-1])
    edges = np.flatnonzero(numbers % step == 0).tolist()
    if len(edges) < 2 and "0" not in labels[1:]:
        return [0, n_periods]
    if numbers[0] < 0 or numbers[0] % 1:
        return list(edges)
    return [0, *(edge for edge in edges if edge >= apart * 0.9)]
