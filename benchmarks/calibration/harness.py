"""Designs, the rates that they must reach, and running them."""

import importlib
import math
import pkgutil
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

import polars_seq as ps
from benchmarks.calibration import suites


@dataclass(frozen=True)
class Required:
    """The range in which a rate must lie. One without bounds is only reported, as power may be."""

    low: float = 0.0
    high: float = 1.0

    def __str__(self):
        if self.low == 1:
            return "100%"
        if self.low and self.high < 1:
            return f"{100 * self.low:g} to {100 * self.high:g}%"
        if self.low:
            return f"{100 * self.low:g}% or more"
        return f"{100 * self.high:g}% or fewer" if self.high < 1 else ""


@dataclass(frozen=True)
class Design:
    """`trial(generator)` simulates one data set, and returns a Boolean or a share by outcome."""

    suite: str
    description: str
    trial: Callable
    outcomes: dict[str, Required]
    replications: int
    quick: int
    """The replications of the small version, which the tests run; 0 leaves the design out."""


@dataclass(frozen=True)
class Rate:
    outcome: str
    required: Required
    values: np.ndarray

    @property
    def mean(self):
        return float(self.values.mean())

    @property
    def error(self):
        """The Monte Carlo standard error of the mean."""
        return float(self.values.std(ddof=1)) / math.sqrt(len(self.values))

    @property
    def holds(self):
        return self.required.low <= self.mean <= self.required.high


_DESIGNS = []


def design(description, outcomes, *, replications=200, quick=10):
    """Register a trial. Call it in a loop, with `functools.partial`, for a family of designs."""

    def register(trial):
        suite = getattr(trial, "func", trial).__module__.rpartition(".")[2]
        _DESIGNS.append(Design(suite, description, trial, outcomes, replications, quick))
        return trial

    return register


def load_suites():
    """Return each suite's heading and designs, by name."""
    found = {}
    for info in pkgutil.iter_modules(suites.__path__):
        module = importlib.import_module(f"{suites.__name__}.{info.name}")
        heading = module.__doc__.splitlines()[0].rstrip(".")
        found[info.name] = heading, [each for each in _DESIGNS if each.suite == info.name]
    return found


def measure(design, replications):
    """Run a design. A trial leaves an outcome out where it does not arise."""
    seed = zlib.crc32(design.description.encode())
    with ps.Config(threads=1, progress=False), threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ps.SeqWarning)
        trials = [design.trial(np.random.default_rng([seed, i])) for i in range(replications)]
    return [
        Rate(outcome, required, np.array([t[outcome] for t in trials if outcome in t], float))
        for outcome, required in design.outcomes.items()
    ]
