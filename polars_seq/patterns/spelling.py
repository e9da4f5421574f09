"""A pattern as users give and read it: a list of sets of simultaneous events."""

from collections.abc import Iterable
from typing import Any

from polars_seq.core.arguments import as_list
from polars_seq.core.errors import SeqError


def label_of(pattern: Iterable[Iterable[str]]) -> str:
    """Spell a pattern for a reader: ``school → endschool + job``."""
    return " → ".join(" + ".join(events) for events in pattern)


def read_pattern(pattern: Any) -> list[list[str]]:
    """Return a pattern as lists of events. An event alone stands for a set of one."""
    sets = [as_list(events) for events in as_list(pattern)]
    if not sets or not all(each and all(isinstance(name, str) for name in each) for each in sets):
        raise SeqError(
            "A pattern is a list of events, or of lists of simultaneous events, such as "
            f"['school', 'school>job']; {pattern!r} is not. Take one from the column 'pattern' of "
            "frequent_patterns()."
        )
    return sets
