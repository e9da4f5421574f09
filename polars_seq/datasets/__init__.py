"""Simulated life courses, for examples, tests and benchmarks."""

from polars_seq.datasets.life_domains import domains
from polars_seq.datasets.registers import Register, register
from polars_seq.datasets.working_lives import careers

__all__ = ["Register", "careers", "domains", "register"]
