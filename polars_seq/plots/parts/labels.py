"""The user's words for names and values: one dict serves every table and chart of a study."""

from collections.abc import Mapping
from typing import Any

from polars_seq.core.errors import SeqError, listing

NO_VALUE = "(no value)"


class Labels:
    """Looks up ``labels=``, and remembers the names that were asked for."""

    def __init__(self, labels: Mapping[Any, str] | None) -> None:
        if not isinstance(labels, Mapping | None):
            raise SeqError(f"labels must be a dict, such as {{'sex': 'Gender'}}, not {labels!r}.")
        self._words = {str(name): str(label) for name, label in (labels or {}).items()}
        self._asked: set[str] = set()

    def of(self, name: object, otherwise: str | None = None) -> str:
        text = NO_VALUE if name is None else str(name)
        self._asked.add(text)
        return self._words.get(text, text if otherwise is None else otherwise)

    def of_level(self, variable: str, level: object) -> str:
        """Name a value by the entry ``variable=level``, or else by the entry ``level``."""
        return self.of(f"{variable}={level}", self.of(level))

    def of_term(self, term: str) -> str:
        """Spell a model's term, such as ``sex=m × age``, as ``sex: m × age``."""
        factors = (factor.partition("=") for factor in term.split(" × "))
        parts = (
            f"{self.of(name)}: {self.of_level(name, level)}" if is_level else self.of(name)
            for name, is_level, level in factors
        )
        return self.of(term, " × ".join(parts))

    def check_used(self) -> None:
        """Refuse a dict that named nothing."""
        if self._words and self._asked.isdisjoint(self._words):
            raise SeqError(
                f"The table has none of the names in labels: {listing(self._words)}. It has "
                f"{listing(sorted(self._asked), 20)}."
            )
