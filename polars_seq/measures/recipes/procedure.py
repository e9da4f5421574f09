"""How a distance was asked for. A recipe holds the costs' values; this holds their method."""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.arguments import as_list, is_several

_MEASURES = {
    "om": "optimal matching",
    "lcs": "the longest common subsequence",
    "lcp": "the longest common prefix",
    "rlcp": "the longest common suffix",
    "ham": "the Hamming distance",
    "dhd": "the dynamic Hamming distance",
    "omspell": "optimal matching of spells",
    "omloc": "localised optimal matching",
    "omslen": "optimal matching sensitive to spell length",
    "omstran": "optimal matching of transitions",
    "twed": "the time warp edit distance",
    "chi2": "the chi-square distance between shares of states",
    "euclid": "the Euclidean distance between shares of states",
    "nms": "the number of matching subsequences",
    "nmsmst": "matching subsequences weighted by shared time",
    "svrspell": "the subsequence vector representation of spells",
    "given": "a matrix given by the user",
    "joint": "a joint distance",
}
_JOINTS = {
    "costs": "multichannel optimal matching",
    "states": "optimal matching of the combined states",
    "distances": "the sum of the domains' distances",
}
COST_METHODS = {
    "trate": "2 less the transition rates between the two states",
    "constant": "2",
    "indels": "the sum of the two states' inverse frequencies",
    "indelslog": "the sum of the two states' logarithmic inverse frequencies",
    "future": "the chi-square distance between the two states' transition rates",
}
_HAMMING_COSTS = {
    ("ham", "constant"): "1",
    ("dhd", "trate"): "4 less the transition rates before and after each period",
}
MISSING_IN_WORDS = {
    "error": "no missing states",
    "state": "missing as a state of its own",
    "drop": "missing states deleted",
    "observed": "compared over the periods observed in both",
}


@dataclass(frozen=True)
class Procedure:
    """A measure and its arguments, as plain data that JSON can hold."""

    measure: str
    missing: str | None = None
    arguments: Mapping[str, Any] | None = None
    """With the defaults filled in. None if unknown, as in a study saved by release 0.1."""
    estimated: bool = False
    """Whether any cost or weight came from the data."""
    domains: tuple[Procedure, ...] = ()
    """Those of a joint distance."""

    @classmethod
    def of(
        cls,
        measure: str,
        prepare: Callable[..., Any],
        given: Mapping[str, Any],
        *,
        missing: str,
        estimated: bool,
    ) -> Procedure:
        """Record a call of a measure's function, alike whether or not it spelt out the defaults."""
        _, *parameters = inspect.signature(prepare).parameters.values()
        values = {each.name: given.get(each.name, each.default) for each in parameters}
        return cls(measure, missing, plain_arguments(values, keep_tables=estimated), estimated)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Procedure:
        """Read back what `dataclasses.asdict` wrote."""
        return cls(**{**record, "domains": tuple(map(cls.from_record, record["domains"]))})

    @property
    def estimates_anything(self) -> bool:
        """Whether measuring other sequences estimates some costs from them."""
        return self.estimated or any(domain.estimates_anything for domain in self.domains)

    @property
    def is_known(self) -> bool:
        return self.arguments is not None and all(domain.is_known for domain in self.domains)

    def keywords(self) -> dict[str, Any] | None:
        """Return the arguments for the measure; None if only the recipe has their values."""
        if self.arguments is None or {"table": None} in self.arguments.values():
            return None
        return {name: _restored(value) for name, value in self.arguments.items()}

    def in_words(self) -> str:
        """Return a phrase that completes "Distances were ..."."""
        name = _MEASURES.get(self.measure, f"the user's measure {self.measure!r}")
        if self.arguments is None:
            return name if self.measure == "given" else f"{name} (its settings were not saved)"
        arguments = dict(self.arguments)
        parts_of_joint = ""
        if self.domains:
            name = _JOINTS[arguments.pop("how")]
            domains = zip(arguments.pop("domains"), self.domains, strict=True)
            each = [f"{own!r} was {procedure.in_words()}" for own, procedure in domains]
            parts_of_joint = f", where {' and '.join(each)}"
        has_norm = "norm" in arguments
        norm = arguments.pop("norm", None)
        parts = [self._setting(key, value) for key, value in arguments.items() if value is not None]
        if self.missing is not None:
            parts.append(MISSING_IN_WORDS[self.missing])
        if has_norm:
            parts.append("no normalisation" if norm in (None, "none") else f"{norm} normalisation")
        return f"{name} ({'; '.join(parts)}){parts_of_joint}"

    def _setting(self, parameter: str, value: Any) -> str:
        if isinstance(value, dict):
            words = "as in the user's table"
        elif parameter == "costs" and isinstance(value, str):
            method = value.lower()
            words = _HAMMING_COSTS.get((self.measure, method)) or COST_METHODS.get(method, method)
        elif parameter == "indel" and isinstance(value, str):
            words = "the cost method's own"
        else:
            items = as_list(value)
            words = ", ".join(
                f"{item:g}" if isinstance(item, float) else str(item) for item in items
            )
        label = {"costs": "substitution cost", "indel": "indel cost"}.get(parameter, parameter)
        return f"{label}: {words}"


def plain_arguments(arguments: Mapping[str, Any], *, keep_tables: bool) -> dict[str, Any]:
    """Return arguments as JSON would. A table that the recipe holds anyway is only marked."""
    plain = {name: _plain(value, keep_tables) for name, value in arguments.items()}
    costs = [name for name in ("costs", "indel") if isinstance(plain.get(name), int)]
    return plain | {name: float(plain[name]) for name in costs}


def _plain(value: Any, keep_tables: bool) -> Any:
    if isinstance(value, pl.DataFrame | pl.LazyFrame):
        if not keep_tables:
            return {"table": None}
        table = value.lazy().collect()
        return {"table": [[column.name, _plain(column, keep_tables)] for column in table]}
    if isinstance(value, Mapping):
        return {"mapping": _plain(list(value.items()), keep_tables)}
    if is_several(value):
        return [_plain(item, keep_tables) for item in value]
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    return None if value is None else str(value)


def _restored(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return pl.DataFrame(dict(value["table"])) if "table" in value else dict(value["mapping"])
