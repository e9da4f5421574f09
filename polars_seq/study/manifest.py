"""``study.json``: what a study holds. Replacing this one file is what commits a save.

docs/studies.md describes the format. Whatever a release wrote must open in every later one.
"""

import hashlib
import json
import re
from pathlib import Path
from typing import Any, TypeAlias

from polars_seq.core.errors import SeqError
from polars_seq.study.files import damaged, write_atomically

FORMAT = 2
MANIFEST = "study.json"
Record: TypeAlias = dict[str, Any]

_DIGEST = re.compile("[0-9a-f]{64}")
_RECIPE_ID = re.compile("[0-9a-f]{32}")
TABLE_FILE = re.compile(r"[a-z0-9_]*-[0-9a-f]{16}\.parquet")

# A shape is a type, a pattern, a list of one shape, a record, or a mapping {key's shape: shape}.
_TABLE = {
    "file": TABLE_FILE,
    "sha256": _DIGEST,
    "rows": int,
    "enums": {str: {"labels": [str], "is_list": bool}},
    "lineage": {str: {str: [str]}},
}
_ORIGIN = {"results": [str], "anchor": str, "inputs": [str], "kind": str}
_MODEL = {"type": str, "tables": {str: str}, "values": {str: int | float}}
_SOURCE = {"column": str, "states": [str | None], "drops_missing": bool, "fingerprints": _DIGEST}
_ENTRY = {"measure": str, "recipe": _RECIPE_ID, "weighted": bool, "sources": [_SOURCE]}
_RECIPE = {
    "engine": str,
    "size": int,
    "arrays": {str: _DIGEST},
    "settings": dict,
    "parts": [_RECIPE_ID],
}
_CONTENTS = {"tables": {str: _TABLE}, "entries": {str: _ENTRY}, "recipes": {_RECIPE_ID: _RECIPE}}


def empty_contents() -> Record:
    return {part: {} for part in _CONTENTS}


def read_contents(folder: Path) -> Record:
    """Return a study's tables, entries and recipes, having checked their version and shape."""
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError) as error:
        raise SeqError(
            f"There is no study in {folder}: it has no {MANIFEST}. Check the path, or save a "
            "table there first."
        ) from error
    except OSError as error:
        raise SeqError(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise damaged(path, "it is not JSON") from error
    version = manifest.get("format") if isinstance(manifest, dict) else None
    if type(version) is int and version > FORMAT:
        raise SeqError(
            f"The study in {folder} has format version {version}, and this release reads up to "
            f"version {FORMAT}. Upgrade polars_seq."
        )
    if not _fits(manifest, {"format": int, "sha256": _DIGEST, "contents": _CONTENTS}) or not (
        manifest["format"] >= 1 and _refers_within(manifest["contents"])
    ):
        raise damaged(path, "it is not laid out as a study's")
    contents: Record = manifest["contents"]
    if _checksum(contents) != manifest["sha256"]:
        raise damaged(path, "it does not match its checksum")
    return contents


def write_contents(folder: Path, contents: Record) -> None:
    manifest = {"format": FORMAT, "sha256": _checksum(contents), "contents": contents}
    write_atomically(folder / MANIFEST, json.dumps(manifest, indent=1) + "\n")


def pruned(contents: Record) -> Record:
    """Return the contents with just the entries and recipes that the tables need."""
    tables = contents["tables"]
    entries = {key: contents["entries"][key] for t in tables.values() for key in t["lineage"]}
    recipes: Record = {}
    waiting = [entry["recipe"] for entry in entries.values()]
    while waiting:
        if (recipe := waiting.pop()) not in recipes:
            recipes[recipe] = contents["recipes"][recipe]
            waiting += recipes[recipe]["parts"]
    return {"tables": tables, "entries": entries, "recipes": recipes}


def arrays_of(contents: Record) -> set[str]:
    """Return the digests of all the arrays that a study needs."""
    of_recipes = {d for recipe in contents["recipes"].values() for d in recipe["arrays"].values()}
    sources = [source for entry in contents["entries"].values() for source in entry["sources"]]
    return of_recipes | {source["fingerprints"] for source in sources}


def _checksum(contents: Record) -> str:
    return hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()


def _refers_within(contents: Record) -> bool:
    try:
        pruned(contents)
    except KeyError:
        return False
    return all(
        _fits(table.get("borrowed", []), [str])
        and _fits(table.get("origins", []), [_ORIGIN])
        and ("model" not in table or _fits(table["model"], _MODEL))
        for table in contents["tables"].values()
    )


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, re.Pattern):
        return isinstance(value, str) and shape.fullmatch(value) is not None
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(item, shape[0]) for item in value)
    if not isinstance(shape, dict):
        return isinstance(value, shape)
    if not isinstance(value, dict):
        return False
    key_shape, item_shape = next(iter(shape.items()))
    if isinstance(key_shape, str):
        return all(name in value and _fits(value[name], part) for name, part in shape.items())
    return all(_fits(key, key_shape) and _fits(item, item_shape) for key, item in value.items())
