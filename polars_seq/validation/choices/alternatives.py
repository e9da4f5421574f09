"""The other distances over which a study is repeated."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_seq.core.arguments import is_several
from polars_seq.core.errors import SeqError, check_choice
from polars_seq.distances.distance import distance as add_distance
from polars_seq.matrices.handles import Entry, lookup, sequence_behind
from polars_seq.measures.catalogue import MEASURES

# Between them they favour durations, timing and order (Studer and Ritschard 2016).
_USUAL_MEASURES = ("om", "ham", "omspell")
_USUAL_COSTS = ("trate", "constant")
_NEW = "robustness distance"


@dataclass(frozen=True, eq=False)
class Alternative:
    """A way of measuring, and the study's rows with its distance in `column`."""

    measure: str
    costs: str | None
    frame: pl.DataFrame
    column: str


def alternatives(
    table: pl.DataFrame, own: str, others: list[str], measures: Any, costs: Any
) -> Iterator[Alternative]:
    """Yield the study's own distance, the frame's `others`, and then each measure with each cost.

    Each is computed when its turn comes. One that repeats the study's own is left out.
    """
    entry, _ = lookup(table[own])
    if len(entry.sources) == 1:
        plan = _plan(measures, costs)
    elif measures is None and costs is None:
        plan = []
    else:
        raise SeqError(
            f"measures= and costs= measure one sequence column again, but {own!r} is a joint or a "
            "given distance. Add the other distances yourself, and name them in distances=."
        )
    yield Alternative(*_own_labels(entry, own), table, own)
    for name in others:
        yield Alternative(name, None, table, name)
    for label, cost_label, arguments in plan:
        options = {"sequence": sequence_behind(table, None, own), "missing": _missing(entry)}
        try:
            measured = add_distance(table, name=_NEW, **options | arguments)
        except SeqError:
            if measures is None and label != "om":  # Such as Hamming's, on unequal lengths.
                continue
            raise
        new, _ = lookup(measured[_NEW])
        # A procedure only marks a table of costs, so there the matrices must tell.
        is_named = isinstance(arguments.get("costs", ""), str)
        is_same = is_named or new.matrix.recipe.id == entry.matrix.recipe.id
        if not (is_same and new.procedure == entry.procedure):
            yield Alternative(label, cost_label, measured, _NEW)


def _plan(measures: Any, costs: Any) -> list[tuple[str, str | None, dict[str, Any]]]:
    """Return the labels, and the arguments of `distance`, for each measure with each cost."""
    cost_choices = _labelled_costs(_USUAL_COSTS if costs is None else costs)
    given = _USUAL_MEASURES if measures is None else measures
    plan: list[tuple[str, str | None, dict[str, Any]]] = []
    for each in given if is_several(given) and not isinstance(given, Mapping) else [given]:
        arguments = dict(each) if isinstance(each, Mapping) else {"measure": each}
        name = arguments.get("measure")
        name = name.lower() if isinstance(name, str) else name
        check_choice("measure", name, MEASURES)
        takes = inspect.signature(MEASURES[str(name)].prepare).parameters
        settings = [_spelt(key, value) for key, value in arguments.items() if key != "measure"]
        label = f"{name}({', '.join(settings)})" if settings else str(name)
        if "costs" not in takes or "costs" in arguments:
            plan.append((label, None, arguments))
            continue
        for cost_label, value in cost_choices.items():
            # An indel of 1 suits only substitutions of about 2.
            is_usual = isinstance(value, str) and value in _USUAL_COSTS
            indel = {"indel": "auto"} if "indel" in takes and not is_usual else {}
            plan.append((label, cost_label, indel | arguments | {"costs": value}))
    if costs is not None and all(cost_label is None for _, cost_label, _ in plan):
        raise SeqError("None of these measures takes costs=. Leave it out, or add 'om'.")
    return plan


def _labelled_costs(costs: Any) -> dict[str, Any]:
    if isinstance(costs, Mapping):
        return {str(label): value for label, value in costs.items()}
    several = is_several(costs) and not isinstance(costs, pl.DataFrame)
    values = list(costs) if several else [costs]
    if not all(isinstance(value, str | int | float) for value in values):
        raise SeqError("Give each table of costs a name, as in costs={'theory': table}.")
    return {str(value): value for value in values}


def _spelt(key: str, value: Any) -> str:
    return f"{key}={value}" if isinstance(value, str | int | float) else f"own {key}"


def _own_labels(entry: Entry, column: str) -> tuple[str, str | None]:
    if len(entry.sources) != 1 or entry.procedure is None or entry.procedure.arguments is None:
        return column, None
    costs = entry.procedure.arguments.get("costs")
    cost_label = "own table" if isinstance(costs, dict) else None if costs is None else str(costs)
    return f"{entry.measure} (own)", cost_label


def _missing(entry: Entry) -> Any:
    if entry.procedure is not None and entry.procedure.missing is not None:
        return entry.procedure.missing
    return "drop" if entry.sources[0].drops_missing else "state"
