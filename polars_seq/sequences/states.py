"""From the values in users' cells to an alphabet of states."""

import functools
import numbers
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, TypeAlias

import polars as pl

from polars_seq.core.arguments import as_list, is_several
from polars_seq.core.errors import SeqError, listing, warn
from polars_seq.core.frames import col, schema_of
from polars_seq.core.groups import natural_key
from polars_seq.core.limits import MAX_STATES, check_states
from polars_seq.core.typing import AnyFrame

States: TypeAlias = Sequence[Any] | Mapping[Any, Any] | None

_BATCH_CELLS = 2_000_000
_WHOLE = re.compile(r"(-?\d+)\.0+", re.ASCII)
_MISSING_LOOKING = re.compile(r"NA|#?N/A|n/a|NaN|nan|NULL|\.[a-zA-Z_]?|\*|%")
_CODE = re.compile(r"-?\d+", re.ASCII)
# "-7 Incomplete data", "[-1] no answer", "1. school" and "other (9)".
_SHOWN_CODE = re.compile(r"^[\[(]?(-?\d+)[\]).:]? +(?=\S)| [\[(](-?\d+)[\])]$", re.ASCII)


def spelling(value: Any) -> str | None:
    """Spell a cell as a label: ``1``, ``1.0`` and ``" 1"`` are one label, and a blank is None."""
    if value is None or value != value:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, numbers.Real) and value % 1 == 0:
        return str(int(value))  # type: ignore[call-overload]
    text = unicodedata.normalize("NFC", str(value).strip())
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text or None


def loose_spelling(label: str) -> str:
    """Return a form that is the same for labels which may be slips for one another."""
    text = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    text = text.removesuffix(".") or text
    return text.lstrip("0") if text.isdigit() else text


def shown_code(label: str) -> str | None:
    """Return the code that a value label spells out, as ``"-7 Incomplete data"`` does."""
    shown = _SHOWN_CODE.search(label)
    return (shown[1] or shown[2]) if shown else None


@dataclass(frozen=True)
class Coding:
    """An alphabet, and for each source column the state of each value that it holds."""

    dtype: pl.Enum
    values: dict[str, pl.Series]
    labels: dict[str, list[str | None]]

    def states_of(self, column: str) -> pl.Expr:
        """Return an expression for a source column as states."""
        values = self.values[column]
        labels = self.labels[column]
        if not any(labels):
            return pl.repeat(None, pl.len(), dtype=self.dtype).alias(column)
        dtype = values.dtype
        if (isinstance(dtype, pl.String) or dtype == self.dtype) and values.to_list() == labels:
            return col(column).cast(self.dtype)
        states = pl.Series(labels, dtype=self.dtype)
        return col(column).replace_strict(values, states, return_dtype=self.dtype)


def find_states(
    frame: AnyFrame, columns: Sequence[str], states: States, null_values: Any
) -> Coding:
    """Read the distinct values of the columns that hold states, and settle the alphabet."""
    values = _possible_states(frame, columns, trust_enums=states is None)
    nulls = {spelling(value) for value in as_list(null_values)}
    declared = _declared([found.dtype for found in values.values()])
    source = f"the columns {listing(columns, 3)}" if len(columns) > 1 else repr(columns[0])
    nulls |= _labels_of_null_codes(declared, nulls, source)
    spell = functools.lru_cache(maxsize=None, typed=True)(spelling)  # Periods repeat their values.
    spelt = {
        # An Enum's labels were chosen, so they are taken to the letter.
        name: found.to_list()
        if isinstance(found.dtype, pl.Enum)
        else list(map(spell, found.to_list()))
        for name, found in values.items()
    }
    seen = {label for labels in spelt.values() for label in labels if label is not None} - nulls
    check_states(len(seen), source)
    if states is None:
        if declared:
            _check_labels(values, spelt, {None, *nulls}, declared)
        label_of = _found_states(seen, [each for each in declared if each not in nulls], source)
    else:
        label_of = _given_states(states)
    alphabet = [label for label in dict.fromkeys(label_of.values()) if label is not None]
    check_states(len(alphabet), source if states is None else "states=")
    matched = _match(seen, label_of, source)
    labels = {name: [matched.get(label) for label in each] for name, each in spelt.items()}
    return Coding(pl.Enum(alphabet), values, labels)


def distinct_values(frame: AnyFrame, columns: Sequence[str]) -> dict[str, pl.Series]:
    """Return each column's distinct values, without nulls, in one pass."""
    table = frame.select(pl.selectors.by_name(columns))
    if isinstance(table, pl.LazyFrame):  # In batches, since one query would hold all the columns.
        batches = table.collect_batches(chunk_size=max(1000, _BATCH_CELLS // len(columns)))
        found = [distinct_values(batch, columns) for batch in batches] or [
            table.clear().collect().to_dict()
        ]
        return {
            name: pl.concat([each[name] for each in found]).rename("").unique() for name in columns
        }
    lists = table.select(pl.all().unique().drop_nulls().implode())
    return {column.name: column[0] for column in lists}


def _possible_states(
    frame: AnyFrame, columns: Sequence[str], *, trust_enums: bool
) -> dict[str, pl.Series]:
    """Return each column's distinct values, refusing what cannot be states."""
    schema = schema_of(frame)
    for name in columns:
        if schema[name].is_nested() or schema[name] in (pl.Object, pl.Binary):
            raise SeqError(
                f"Column {name!r} has type {schema[name]}, which cannot hold a state. "
                "Select only columns of text or codes."
            )
    dtypes = [schema[name] for name in columns]
    if trust_enums and isinstance(dtypes[0], pl.Enum) and dtypes.count(dtypes[0]) == len(dtypes):
        return dict.fromkeys(columns, dtypes[0].categories.cast(dtypes[0]))  # No need to read.
    values = distinct_values(frame, columns)
    for name, found in values.items():
        if len(found) > 2 * MAX_STATES:  # Refuse before spelling out a million ids.
            check_states(len(found), repr(name))
    return values


def _declared(dtypes: Sequence[pl.DataType]) -> list[str]:
    """Return the categories of the Enums among the types, the fullest one setting the order."""
    enums = dict.fromkeys(
        tuple(dtype.categories.to_list()) for dtype in dtypes if isinstance(dtype, pl.Enum)
    )
    fullest_first = sorted(enums, key=len, reverse=True)
    return list(dict.fromkeys(label for labels in fullest_first for label in labels))


def _labels_of_null_codes(labels: list[str], nulls: set[str | None], source: str) -> set[str]:
    """Return the labels that show a code among `nulls`. An Enum does not keep other codes."""
    codes = sorted(each for each in nulls if each and _CODE.fullmatch(each))
    shown = {label: shown_code(label) for label in labels}
    words = [label for label in labels if not (shown[label] or _CODE.fullmatch(label))]
    matched = {label for label in labels if label in nulls or shown[label] in codes}
    if codes and not matched and 2 * len(words) > len(labels):
        raise SeqError(
            f"null_values has the code {codes[0]}, but in {source} the codes have been replaced by "
            f"their labels, {listing(words, 12)}. Name the label instead, or give the code where "
            f"the file is read: ps.read(path, null_values={codes[0]})."
        )
    return matched


def _check_labels(
    values: dict[str, pl.Series],
    spelt: dict[str, list[str | None]],
    nulls: set[str | None],
    declared: list[str],
) -> None:
    """Refuse periods in which one code would be several states, and warn where it may be."""
    remedy = "Read the file with labels=False, and pass states=."
    coded = [name for name, found in values.items() if found.dtype.is_numeric()]
    if bare := [name for name in coded if set(spelt[name]) - nulls - set(declared)]:
        raise SeqError(
            f"Columns {listing(bare)} hold bare codes, while other periods have labels such as "
            f"{declared[0]!r}. {remedy}"
        )
    examples = {found.dtype: name for name, found in values.items() if found.dtype == pl.Enum}
    sets = {name: set(_declared([dtype])) - nulls for dtype, name in examples.items()}
    for name, own in sets.items():
        others = set().union(*(labels for other, labels in sets.items() if other != name))
        if len(own) > 1 and len(others) > 1 and own.isdisjoint(others):
            raise SeqError(
                f"The labels of {name!r}, {listing(sorted(own), 3)}, are none of those of the "
                f"other periods, {listing(sorted(others), 3)}. If they are other states, list "
                f"them all in states=. If they name the same codes: {remedy}"
            )
    # R and pandas sort the levels that they find. Any other order is that of codes.
    orders = [_declared([dtype]) for dtype in examples]
    if all(order == sorted(order, key=natural_key) for order in orders):
        return
    for labels in zip(*orders, strict=False):
        for one, other in combinations(sorted(set(labels) - nulls), 2):
            if not any({one, other} <= own for own in sets.values()):
                warn(
                    f"Some periods have the label {one!r} where others have {other!r}. If they "
                    f"are different states, list all in states=. If they name one code: {remedy}"
                )
                return


def _found_states(seen: set[str], declared: list[str], source: str) -> dict[str, str | None]:
    others = sorted(seen.difference(declared), key=natural_key)
    alike = defaultdict(list)
    for label in (*declared, *others):
        alike[loose_spelling(label)].append(label)
    for label in others:
        if len(spellings := alike[loose_spelling(label)]) > 1:
            raise SeqError(
                f"The labels {listing(spellings)} in {source} differ only in letter case or "
                "in how they are typed. Pass states= with every state: list one of these "
                "spellings to merge them, or all of them to keep them apart."
            )
    if doubtful := [label for label in others if _MISSING_LOOKING.fullmatch(label)]:
        warn(
            f"{listing(doubtful)} in {source}: kept as a state. If it marks a missing value, "
            f"pass null_values={doubtful!r}; if it is a state, list it in states=.",
            public="A value that may mark missing data is kept as a state.",
        )
    return {label: label for label in (*declared, *others)}


def _given_states(states: Any) -> dict[str, str | None]:
    if not is_several(states) or isinstance(states, set):
        raise SeqError(
            f"states= must be a list of the states in order, or a mapping from code to label, "
            f"not {states!r}."
        )
    pairs = states.items() if isinstance(states, Mapping) else [(each, each) for each in states]
    label_of: dict[str, str | None] = {}
    for value, label in pairs:
        code = spelling(value)
        if code is None or code in label_of:
            problem = "an empty state" if code is None else f"{code!r} twice"
            raise SeqError(f"states= has {problem}. List each state once.")
        label_of[code] = spelling(label)
    return label_of


def _match(
    seen: set[str], label_of: dict[str, str | None], source: str
) -> dict[str | None, str | None]:
    """Give each value its state: by its exact spelling, or else by the only one like it."""
    alike = defaultdict(set)
    for code, label in label_of.items():
        alike[loose_spelling(code)].add(label)
    matched: dict[str | None, str | None] = {}
    for value in seen:
        labels = {label_of[value]} if value in label_of else alike[loose_spelling(value)]
        if len(labels) == 1:
            (matched[value],) = labels
    if unknown := sorted(seen.difference(matched), key=natural_key):
        raise SeqError(
            f"The values {listing(unknown)} in {source} are not among states= "
            f"({listing(label_of, 12)}). Add them there, or to null_values= if they mean missing. "
            "To rename them, give states= a mapping from each value to its label."
        )
    return matched
