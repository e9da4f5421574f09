"""Sequences as text: ``A-A-B``, ``(A,2)-(B,1)`` and ``A/2-B/1``."""

import re
from typing import Any, Literal

import numpy as np
import polars as pl

from polars_seq.core.columns.adding import check_free, make_room, with_computed
from polars_seq.core.errors import SeqError, check_choice, listing
from polars_seq.core.frames import col, read_columns, schema_of, without
from polars_seq.core.limits import check_grid
from polars_seq.core.typing import Frame
from polars_seq.sequences.columns import alphabet, resolve_sequence, start_column
from polars_seq.sequences.reshape.grids import Ends, Layout, runs_of, split_at, within
from polars_seq.sequences.states import States, find_states

Form = Literal["states", "spells"]

_BRACKETED = r"(?s)^(?P<state>.*),\s*(?P<count>[0-9]+)\s*$"
_SLASHED = r"(?s)^(?P<state>.*)/(?P<count>[0-9]+)\s*$"
_BETWEEN_SPELLS = "\x1f"


def from_text(
    frame: Frame,
    column: str,
    *,
    name: str = "seq",
    separator: str = "-",
    form: Form | None = None,
    states: States = None,
    null_values: Any = ("*",),
    leading: Ends = "keep",
    trailing: Ends = "keep",
    overwrite: bool = False,
) -> Frame:
    """Replace a column of text by a sequence column and its time axis, with periods 1, 2, ...

    Parameters
    ----------
    column
        Texts such as ``A-A-B`` (TraMineR's STS), or ``(A,2)-(B,1)`` or ``A/2-B/1`` (SPS).
    separator
        What stands between states or spells. With ``""``, each character is a state.
    form
        ``"states"`` or ``"spells"``. By default, whichever the texts show.
    null_values
        The states that mean missing, besides an empty one.
    name, states, leading, trailing, overwrite
        As in `from_wide`.

    Examples
    --------
    >>> pl.DataFrame({"text": ["(A,2)-(*,1)-(B,1)"]}).seq.from_text("text").rows()
    [(['A', 'A', None, 'B'], '1')]
    """
    check_choice("form", form, (None, "states", "spells"))
    _check_separator(separator)
    source = read_columns(frame, [column]).to_series()
    if source.dtype.is_nested() or source.dtype in (pl.Object, pl.Binary):
        raise SeqError(f"Column {column!r} has type {source.dtype}, but from_text() needs text.")
    names = [name, start_column(name)]
    frame = make_room(frame, [each for each in names if each != column], overwrite=overwrite)
    texts = source.cast(pl.String).unique().drop_nulls().sort()
    texts = texts.filter(texts.str.strip_chars() != "")
    spells = _spells(texts, separator, form, column)
    counts = spells["count"].to_numpy()
    lengths = np.bincount(spells["text"].to_numpy(), weights=counts, minlength=len(texts))
    check_grid(len(source), int(lengths.max(initial=0)), repr(column))
    tokens = spells["state"].to_frame(column)
    coding = find_states(tokens, [column], states, null_values)
    periods = [str(period + 1) for period in range(int(lengths.max(initial=1)))]
    layout = Layout(name, coding.dtype, periods, leading, trailing)
    span = np.zeros(len(texts), np.int64), lengths.astype(np.int64)
    codes = tokens.select(coding.states_of(column)).to_series().to_physical().cast(pl.UInt16)
    cells = np.repeat(codes.fill_null(layout.missing).to_numpy(), counts.astype(np.int64))
    grid = layout.empty_grid(len(texts))
    grid[within(*span, len(periods))] = cells
    sequences = layout.from_grid(grid, span)

    def looked_up(table: pl.DataFrame) -> pl.DataFrame:
        text = table.to_series().cast(pl.String)
        numbers = pl.int_range(len(texts), eager=True)
        place = text.replace_strict(texts, numbers, default=None, return_dtype=pl.Int64)
        return sequences.select(pl.all().gather(place))

    made = with_computed(frame, [column], looked_up, layout.schema)
    return made if column in names else without(made, [column])


def _check_separator(separator: str) -> None:
    if not isinstance(separator, str):
        raise SeqError(f"separator must be text, such as '-', not {separator!r}.")


def _spells(texts: pl.Series, separator: str, form: Form | None, column: str) -> pl.DataFrame:
    """Split texts into a row for each spell: its text's number, its state and its length."""
    stripped = texts.str.strip_chars()
    bracketed = form != "states" and stripped.str.contains(r"(?s)^\(.*,\s*-?[0-9]").any()
    if bracketed:
        whole = stripped.str.starts_with("(") & stripped.str.ends_with(")")
        _refuse(texts.filter(~whole), column)
        # Splitting between the brackets leaves a state such as part-time whole.
        between = rf"(,\s*[0-9]+\s*)\)\s*(?:{pl.escape_regex(separator)})?\s*\("
        inner = stripped.str.strip_prefix("(").str.strip_suffix(")")
        pieces = inner.str.replace_all(between, "${1}" + _BETWEEN_SPELLS).str.split(_BETWEEN_SPELLS)
    else:
        pieces = stripped.str.split(separator)
    tokens = pieces.to_frame("token").with_row_index("text").explode("token")
    token = pl.col("token")
    pattern = _BRACKETED if bracketed else _SLASHED
    has_counts = bracketed or form == "spells"
    if not has_counts and (form == "states" or not tokens["token"].str.contains(pattern).any()):
        return tokens.select("text", state=token, count=pl.repeat(1.0, pl.len()))
    parts = token.str.extract_groups(pattern).struct
    spells = tokens.select("text", state=parts["state"], count=parts["count"].cast(pl.Float64))
    torn = pl.col("state").str.contains(rf"\)\s*{pl.escape_regex(separator)}\s*\(") & bracketed
    broken = spells.filter((pl.col("count").is_between(1, 1e15) & ~torn).ne_missing(True))
    _refuse(texts.gather(broken["text"].unique(maintain_order=True)), column)
    return spells


def _refuse(texts: pl.Series, column: str) -> None:
    if len(texts):
        raise SeqError(
            f"Column {column!r} has {listing(texts.str.head(60), 3)}, which cannot be read as "
            "spells such as (A,2)-(B,1) or A/2-B/1, each at least 1 long. Correct the text or "
            "its separator, or pass form='states' if it lists the state of each period."
        )


def to_text(
    frame: Frame,
    sequence: str | None = None,
    *,
    name: str | None = None,
    separator: str = "-",
    form: Form = "states",
    missing: str = "*",
    overwrite: bool = False,
) -> Frame:
    """Add each sequence as text, which `from_text` reads back.

    Parameters
    ----------
    sequence
        The sequence column, if the frame has several.
    name
        The new column. By default, ``{sequence}_text``.
    separator
        What stands between states or spells. Different sequences never get the same text, so
        with ``form="states"`` no state may hold it.
    form
        ``"states"`` for ``A-A-B``, or ``"spells"`` for ``(A,2)-(B,1)``.
    missing
        The text of a missing state.
    overwrite
        Replace a column called `name`.

    Examples
    --------
    >>> lives = pl.DataFrame({"text": ["A-A-B"]}).seq.from_text("text")
    >>> lives.seq.to_text(form="spells")["seq_text"].to_list()
    ['(A,2)-(B,1)']
    """
    sequence = resolve_sequence(frame, sequence)
    check_choice("form", form, ("states", "spells"))
    _check_separator(separator)
    name = f"{sequence}_text" if name is None else name
    check_free(frame, [name], overwrite=overwrite)
    dtype: pl.DataType = schema_of(frame)[sequence]
    words: list[str] = [*alphabet(dtype), missing]
    _refuse_ambiguity(words, separator, form)
    if form == "states":
        states = col(sequence).cast(pl.List(pl.String)).list.eval(pl.element().fill_null(missing))
        return frame.with_columns(states.list.join(separator).alias(name))

    def spells(table: pl.DataFrame) -> pl.DataFrame:
        runs = runs_of(table, sequence)
        lengths = pl.Series(runs.stop - runs.start).cast(pl.String)
        pieces = "(" + pl.Series(words).gather(runs.code) + "," + lengths + ")"
        texts = split_at(pieces, runs.offsets(table.height)).list.join(separator)
        return texts.replace("", None).to_frame(name)

    return with_computed(frame, [sequence], spells, pl.Schema({name: pl.String}))


def _refuse_ambiguity(words: list[str], separator: str, form: Form) -> None:
    if words[-1] in words[:-1]:
        raise SeqError(
            f"{words[-1]!r} is a state, so it cannot also mark missing ones. Pass another "
            "text, such as missing='?'."
        )
    if form == "spells":
        unsafe = [word for word in words if re.search(r",\s*\d+\s*\)", word)]
    else:
        unsafe = [word for word in words if (separator in word if separator else len(word) != 1)]
    if unsafe:
        raise SeqError(
            f"With separator={separator!r}, the states {listing(unsafe)} would make different "
            "sequences look the same. Pass another separator, such as '|', or the other form=."
        )
