"""A fitted model as a study's tables, with its numbers in the record of the first of them."""

import dataclasses
import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from polars_seq.core.errors import SeqError
from polars_seq.core.frames import schema_of
from polars_seq.core.typing import AnyFrame
from polars_seq.study.files import damaged
from polars_seq.study.manifest import MANIFEST, Record
from polars_seq.study.tables import read_table

if TYPE_CHECKING:
    from polars_seq.markov.model import MarkovModel
    from polars_seq.regressions.durations.survival import Survival

Model: TypeAlias = "MarkovModel | Survival"
# Nothing else is ever built from a study. Each is a dataclass of frames and plain numbers.
_MODULES = {
    "MarkovModel": "polars_seq.markov.model",
    "Survival": "polars_seq.regressions.durations.survival",
}


def tables_to_save(name: str, model: Any) -> tuple[dict[str, AnyFrame], Record | None]:
    """Return a model's tables by their names in a study, and its record; or else just a frame."""
    if _MODULES.get(type(model).__name__) != type(model).__module__:
        schema_of(model)
        return {name: model}, None
    values = {field.name: getattr(model, field.name) for field in dataclasses.fields(model)}
    first, *others = (field for field in values if isinstance(values[field], pl.DataFrame))
    names = {first: name} | {field: f"{name}_{field}" for field in others}
    tables = {table: values.pop(field) for field, table in names.items()}
    return tables, {"type": type(model).__name__, "tables": names, "values": values}


def remove_table(name: str, contents: Record) -> None:
    """Take a table, if there is one, out of the contents; and with a model, all its tables."""
    for owner, table in contents["tables"].items():
        if owner != name and name in _tables_of(table):
            raise SeqError(
                f"The table {name!r} is part of the model {owner!r}. Drop or replace that model, "
                "or choose another name."
            )
    for each in _tables_of(contents["tables"].pop(name, {})):
        contents["tables"].pop(each, None)


def _tables_of(table: Record) -> list[str]:
    return list(table["model"]["tables"].values()) if "model" in table else []


def read_model(folder: Path, name: str, contents: Record) -> Model:
    """Put a model together again."""
    record = contents["tables"][name].get("model")
    if record is None:
        raise SeqError(f"{name!r} was saved as a table, not as a model. Read it with table().")
    if record["type"] not in _MODULES:
        raise SeqError(f"This release has no model of type {record['type']!r}. Upgrade polars_seq.")
    kind = getattr(importlib.import_module(_MODULES[record["type"]]), record["type"])
    fields = sorted(field.name for field in dataclasses.fields(kind))
    if sorted([*record["tables"], *record["values"]]) != fields or any(
        table not in contents["tables"] for table in record["tables"].values()
    ):
        raise damaged(folder / MANIFEST, f"it lacks a part of the model {name!r}")
    tables = {field: read_table(folder, each, contents) for field, each in record["tables"].items()}
    model: Model = kind(**tables, **record["values"])
    return model
