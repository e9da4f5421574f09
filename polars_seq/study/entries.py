"""What handles need in a study: entries, sources and recipes, cut down to the saved people."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.columns.handles import format_handles, parse_handles
from polars_seq.core.errors import SeqError
from polars_seq.core.typing import Array, Block, Integers
from polars_seq.matrices.handles import Entry, Source
from polars_seq.matrices.matrix import Matrix, matrix_for
from polars_seq.matrices.scratch import working_array
from polars_seq.matrices.view import View
from polars_seq.measures.recipes.procedure import Procedure
from polars_seq.measures.recipes.recipe import Recipe
from polars_seq.study.files import damaged, read_array, write_array
from polars_seq.study.manifest import MANIFEST, Record

ARRAYS = "arrays"


def write_entry(folder: Path, entry: Entry, contents: Record) -> None:
    """Write an entry's arrays, and add its records to the contents."""
    contents["entries"][entry.key] = {
        "measure": entry.measure,
        "recipe": _write_recipe(folder, entry.matrix.recipe, contents),
        "weighted": entry.weighted,
        "sources": [
            {
                "column": source.column,
                "states": list(source.states),
                "drops_missing": source.drops_missing,
                "fingerprints": write_array(folder / ARRAYS, source.fingerprints),
            }
            for source in entry.sources
        ],
    }
    if entry.procedure is not None:
        contents["entries"][entry.key]["procedure"] = json.loads(
            json.dumps(asdict(entry.procedure))
        )


def _write_recipe(folder: Path, recipe: Recipe, contents: Record) -> str:
    contents["recipes"][recipe.id] = {
        "engine": recipe.engine,
        "size": recipe.size,
        "arrays": {name: write_array(folder / ARRAYS, a) for name, a in recipe.arrays.items()},
        "settings": json.loads(json.dumps(recipe.settings)),
        "parts": [_write_recipe(folder, part, contents) for part in recipe.parts],
    }
    return recipe.id


def read_entry(folder: Path, key: str, contents: Record) -> Entry:
    """Rebuild an entry. Its key hashes all that it holds, so only the right one can match."""
    record = contents["entries"][key]
    recipe = _read_recipe(folder, record["recipe"], contents["recipes"])
    sources = tuple(
        Source(
            source["column"],
            tuple(source["states"]),
            source["drops_missing"],
            read_array(folder / ARRAYS, source["fingerprints"]),
        )
        for source in record["sources"]
    )
    try:
        procedure = Procedure.from_record(record["procedure"]) if "procedure" in record else None
    except (KeyError, TypeError):
        raise damaged(folder / MANIFEST, f"its record of {key} is not laid out as one") from None
    entry = Entry(record["measure"], matrix_for(recipe), sources, record["weighted"], procedure)
    marks = {(source.fingerprints.shape, source.fingerprints.dtype) for source in sources}
    if entry.key != key or marks - {((recipe.size,), np.dtype(np.uint64))}:
        raise damaged(folder / MANIFEST, f"its record of {key} is not that matrix's")
    return entry


def _read_recipe(folder: Path, recipe_id: str, records: Record) -> Recipe:
    if recipe_id not in records:
        raise damaged(folder / MANIFEST, f"recipe {recipe_id} is a part of itself")
    record = records[recipe_id]
    others = {other: records[other] for other in records if other != recipe_id}
    recipe = Recipe(
        record["engine"],
        record["size"],
        {name: read_array(folder / ARRAYS, digest) for name, digest in record["arrays"].items()},
        record["settings"],
        tuple(_read_recipe(folder, part, others) for part in record["parts"]),
    )
    if recipe.id != recipe_id:
        raise damaged(folder / MANIFEST, f"recipe {recipe_id} does not match its hash")
    try:
        recipe.validate()
    except SeqError as error:
        raise damaged(folder / MANIFEST, str(error)) from None
    return recipe


@dataclass(frozen=True, eq=False)
class Subset:
    """The rows of a matrix that a table uses, and the entry that is saved for them."""

    whole: Entry
    rows: Integers
    entry: Entry
    """`whole` itself, if there is nothing to leave out."""

    @classmethod
    def of(cls, whole: Entry, rows: Integers) -> Subset:
        recipe = whole.matrix.recipe.take(rows, _square_of)
        if recipe is whole.matrix.recipe:
            return cls(whole, rows, whole)
        sources = tuple(replace(s, fingerprints=s.fingerprints[rows]) for s in whole.sources)
        return cls(whole, rows, replace(whole, matrix=Matrix(recipe), sources=sources))

    @property
    def is_cut(self) -> bool:
        return self.entry is not self.whole

    def handles(self, column: pl.Series) -> pl.Series:
        """Point a distance column of the whole matrix at the saved one."""
        if column.null_count() == len(column):
            return column
        old = parse_handles(column)[1]
        new = np.where(old < 0, -1, np.searchsorted(self.rows, old))
        return format_handles(column.name, self.entry.key, new)

    def values(self) -> Block | None:
        """Return the saved matrix's values, if those of the whole are stored."""
        values = self.whole.matrix.values
        if not self.is_cut or values is None:
            return values
        return View(self.whole.matrix, self.rows).square()


def _square_of(recipe: Recipe, rows: Integers, dtype: Any) -> Array:
    """Use stored distances, if any: a user's measure may not be registered in this process."""
    return View(matrix_for(recipe), rows).copy_into(working_array((len(rows), len(rows)), dtype))
