"""From codes with value labels to Enums.

An Enum keeps labels but not codes. So whatever rests on the codes is settled here: which are
missing, which label a code has in every wave, and how far apart two times are.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import pairwise
from typing import Any, TypeAlias

import polars as pl

from polars_seq.core.errors import listing, warn
from polars_seq.core.frames import col
from polars_seq.core.groups import natural_key
from polars_seq.core.limits import MAX_PERIODS
from polars_seq.io.null_values import without_values
from polars_seq.io.options import Options
from polars_seq.sequences.states import distinct_values, loose_spelling, shown_code, spelling
from polars_seq.sequences.time.period_names import shape_of

Labels: TypeAlias = dict[str, str]
"""The label of each code, both as `spelling` gives them."""
_WHOLE = re.compile(r"0|-?[1-9][0-9]*")


def with_labels(
    table: pl.DataFrame, value_labels: Mapping[str, Mapping[Any, str]], options: Options
) -> pl.DataFrame:
    """Leave out the null values, by code or label, and make Enums in the order of the codes."""
    labels = {name: _spelt(value_labels.get(name, {})) for name in table.columns}
    found = distinct_values(table, table.columns) if any(labels.values()) else {}
    series = list(_series_of_waves(labels, found)) if found else []
    nulls = set(map(spelling, options.null_values or ()))
    missing = {name: (*nulls, *_codes_of(nulls, own)) for name, own in labels.items()}
    for names, _ in series:
        in_any_wave = tuple({code for name in names for code in missing[name]})
        missing |= dict.fromkeys(names, in_any_wave)
    table = without_values(table, missing)
    if not options.labels:
        return table
    if options.null_values is None:
        _report_negative_codes(labels, found)
    for names, shared in series:
        _report_other_labels(names, shared, labels)
    # Two variables that are named alike may be the start and the end of spells.
    waves = {name for names, _ in series if len(names) > 2 for name in names}
    sharing = defaultdict(list)
    for name, own in (
        labels | {name: shared for names, shared in series for name in names}
    ).items():
        if own:
            sharing[frozenset(own.items())].append(name)
    columns = []
    for pairs, names in sharing.items():
        known = dict(pairs)
        codes = set().union(*(_codes(found[name]) - set(missing[name]) for name in names))
        if not _are_mostly_labelled(codes, known):  # An income with a label for "refused".
            continue
        if waves.isdisjoint(names):
            is_time = partial(_tells_rows_apart, table, names)
            codes |= _skipped_times(codes, known, is_time) - set(missing[names[0]])
        label_of = _distinct_labels(codes, known)
        dtype = pl.Enum(label_of.values())
        for name in names:
            old = found[name]
            new = pl.Series([label_of.get(spelling(value) or "") for value in old], dtype=dtype)
            columns.append(col(name).replace_strict(old, new, default=None, return_dtype=dtype))
    return table.with_columns(columns)


def _spelt(labels: Mapping[Any, str]) -> Labels:
    pairs = ((spelling(code), spelling(label)) for code, label in labels.items())
    return {code: label for code, label in pairs if code and label}


def _codes(values: pl.Series) -> set[str]:
    return set(filter(None, map(spelling, values)))


def _codes_of(texts: set[str | None], labels: Labels) -> list[str]:
    return [code for code, label in labels.items() if label in texts]


def _are_mostly_labelled(codes: set[str], labels: Labels) -> bool:
    return 2 * len(codes & labels.keys()) > len(codes)


def _distinct_labels(codes: set[str], labels: Labels) -> Labels:
    texts = {code: labels.get(code, code) for code in sorted(codes, key=natural_key)}
    times = Counter(texts.values())
    return {code: text if times[text] == 1 else f"{text} ({code})" for code, text in texts.items()}


def _series_of_waves(
    labels: dict[str, Labels], found: dict[str, pl.Series]
) -> Iterator[tuple[list[str], Labels]]:
    """Yield the variables that are one question in several waves, with the labels of them all.

    Their names differ only in numbers (``job1``, ``job2``) or a first letter (``ajob``, ``bjob``).
    Since ``q1`` and ``q2`` do so too, their labels must also mostly agree.
    """
    by_shape = defaultdict(list)
    for name in labels:
        shape = shape_of(name)
        by_shape[shape[1:] if shape == name.casefold() and len(name) > 3 else shape].append(name)
    for names in by_shape.values():
        labelled = [labels[name] for name in names if labels[name]]
        if len(names) < 2 or not labelled:
            continue
        votes = Counter(pair for own in labelled for pair in own.items())
        shared: Labels = {}
        for (code, label), _ in votes.most_common():
            shared.setdefault(code, label)
        commonest = dict(Counter(tuple(own.items()) for own in labelled).most_common(1)[0][0])
        if not all(_agree(own, commonest) for own in labelled):
            continue
        bare = [name for name in names if not labels[name]]
        if len(names) < 3 or not all(_codes(found[name]) <= shared.keys() for name in bare):
            names = [name for name in names if labels[name]]
        yield names, shared


def _agree(one: Labels, other: Labels) -> bool:
    """Tell whether no label has moved to another code, and at least half are the same."""
    words = _words(one)
    other_words = _words(other)
    moved = (
        word in other_words.values() and other_words.get(code) != word
        for code, word in words.items()
    )
    # Unrelated questions share their codes for no answer, which are negative, or 90 and above.
    common = [code for code in words.keys() & other_words.keys() if not _is_reserved(code)]
    n_same = sum(words[code] == other_words[code] for code in common)
    return one == other or (not any(moved) and 2 * n_same >= max(len(common), 1))


def _is_reserved(code: str) -> bool:
    return code.startswith("-") or (len(code) > 1 and code.startswith("9"))


def _words(labels: Labels) -> Labels:
    """Return labels without their own codes, and whatever else may be typed in several ways."""
    return {
        code: loose_spelling(
            label.replace(code, "", 1).strip(" []().:") if shown_code(label) == code else label
        )
        for code, label in labels.items()
    }


def _report_other_labels(names: list[str], shared: Labels, labels: dict[str, Labels]) -> None:
    words = _words(shared)
    changed = {
        f"{labels[name][code]!r} in {name!r} as {shared[code]!r}"
        for name in names
        for code, word in _words(labels[name]).items()
        if word != words[code]
    }
    if changed:
        warn(
            f"A code has one label in all of {listing(names, 3)}, so these are read: "
            f"{listing(sorted(changed), 4, quote=False)}. If they are different states, read the "
            "file with labels=False."
        )


def _report_negative_codes(labels: dict[str, Labels], found: dict[str, pl.Series]) -> None:
    """Warn of the codes that surveys use for no answer, but that a scale or a time may use too."""
    meanings: Labels = {}
    for name, own in labels.items():
        negative = {code for code in own if code.startswith("-") and _WHOLE.fullmatch(code)}
        is_series = len(own) > 1 and len(set(map(shape_of, own.values()))) == 1
        if negative and not is_series:
            meanings |= {code: own[code] for code in negative & _codes(found[name])}
    if codes := sorted(meanings, key=int, reverse=True):
        spelt = listing((f"{code} ({meanings[code]!r})" for code in codes), quote=False)
        warn(
            f"These negative codes are kept as values: {spelt}. If they mean missing, pass "
            f"null_values={codes!r}; if not, null_values=[] confirms that.",
            public="Labelled negative codes, which may mean no answer, are kept as values.",
        )


def _skipped_times(codes: set[str], labels: Labels, is_time: Callable[[], bool]) -> set[str]:
    """Return the unused codes between those in use, if leaving them out would close up a time axis.

    That is so where the labels are one series (``Wave 1``, ``Wave 2``), or the codes run unbroken,
    or the variable `is_time` by the table's layout.
    """
    whole = {int(code): code for code in (*codes, *labels) if _WHOLE.fullmatch(code)}
    is_series = len({shape_of(label) for label in labels.values()}) == 1
    if not is_series:  # Negative codes are then for no answer, and not times before an event.
        whole = {number: code for number, code in whole.items() if number >= 0}
        is_series = len({shape_of(labels[code]) for code in whole.values() if code in labels}) == 1
    used = sorted(number for number, code in whole.items() if code in codes)
    if len(used) < 2 or used[-1] - used[0] > MAX_PERIODS:
        return set()
    step = math.gcd(*(after - before for before, after in pairwise(sorted(whole))))
    between = set(map(str, range(used[0], used[-1], step)))
    if is_series or between <= labels.keys():
        return between
    # A last code such as 99 is for no answer, however far it lies from the times.
    used = [number for number in used if not _is_reserved(str(number))] or used
    step = math.gcd(*(number - used[0] for number in whole if number <= used[-1])) or 1
    between = set(map(str, range(used[0], used[-1], step)))
    return between if not between <= codes and is_time() else set()


def _tells_rows_apart(table: pl.DataFrame, names: list[str]) -> bool:
    """Tell whether a variable differs between all of a person's rows, as a long table's time does.

    Any column whose values repeat may be the people's id. A few rows may be there twice.
    """
    sizes = table.select(pl.all().n_unique()).row(0, named=True)
    ids = [name for name, size in sizes.items() if name not in names and 1.5 * size <= len(table)]
    enough = 0.99 * len(table)
    return any(
        table.select(col(person), col(name)).n_unique() >= enough
        for name in names
        for person in ids
        if sizes[person] * sizes[name] >= enough
    )
