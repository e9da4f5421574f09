"""Keeping a user's columns out of the way of a report's results of the same names."""

import re
from collections.abc import Iterable, Mapping

from polars_seq.core.columns.handles import handle_keys
from polars_seq.core.columns.lineage import derived_from
from polars_seq.core.errors import warn
from polars_seq.core.frames import schema_of
from polars_seq.core.typing import AnyFrame
from polars_seq.reports.script import Script

_FORMULA_NAME = re.compile(r"`([^`]+)`|([\w.]+)")


def set_aside(script: Script, variable: str, names: Iterable[str]) -> dict[str, str]:
    """Rename those of these columns that are not earlier results, and return their new names."""
    frame: AnyFrame = script.frames[variable]
    columns = schema_of(frame)
    names = [name for name in names if name in columns]
    if not names:
        return {}
    distances = handle_keys(frame)
    results = {*distances, *derived_from(frame, distances)}
    renamed = {}
    for name in names:
        if name not in results:
            new = f"own_{name}"
            while new in columns:
                new = f"own_{new}"
            renamed[name] = new
            warn(
                f"The analysis needs the name {name!r}, so your column is called {new!r} here.",
                public=True,
            )
    if renamed:
        script.edit(variable, "rename", renamed)
    return renamed


def with_new_names(formula: str, renamed: Mapping[str, str]) -> str:
    """Spell a formula with the columns' new names."""

    def spelt(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        return match[0].replace(name, renamed.get(name, name))

    return _FORMULA_NAME.sub(spelt, formula)
