"""A table with many rows for each person, streamed into sequences."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from polars_seq.core.adding import check_free
from polars_seq.core.errors import SeqError, counted, listing, warn
from polars_seq.core.frames import col, require_columns, schema_of
from polars_seq.core.typing import AnyFrame, Floats, Frame, Integers
from polars_seq.sequences.columns import start_column
from polars_seq.sequences.time.axis import Window, refuse_placeholders
from polars_seq.sequences.time.period_names import find_name
from polars_seq.sequences.time.times import Times, read_times
from polars_seq.sequences.weights import WEIGHT_COLUMNS

BATCH_ROWS = 500_000


def role_columns(frame: AnyFrame, **roles: str) -> list[str]:
    """Return the column that each argument names, whatever its letter case."""
    names = schema_of(frame).names()
    found = [(isinstance(name, str) and find_name(names, name)) or name for name in roles.values()]
    require_columns(frame, found)
    if len(set(found)) < len(found):
        raise SeqError(f"{listing(roles, quote=False)} must each name a different column.")
    return found


class LongTable:
    """A table's rows, and `people`: a row for each id, sorted, with its `summaries` and origin.

    The rows are only ever streamed. `batches` must be read through before `with_sequences`,
    since it is what finds the columns that vary within ids.
    """

    def __init__(
        self,
        frame: AnyFrame,
        id: str,
        state: str,
        times: Times,
        origin: str | None,
        day_first: bool | None,
        **summaries: pl.Expr,
    ) -> None:
        schema = schema_of(frame)
        if schema[id].is_nested() or schema[id] == pl.Object:
            raise SeqError(f"Column {id!r} has type {schema[id]}, and cannot hold ids.")
        self._rows = frame.lazy()
        self._id = id
        self._origin = origin
        self.times = times
        used = (id, state, *times.instants)
        others = [name for name, dtype in schema.items() if name not in used and dtype != pl.Object]
        self._varying: dict[str, int] = {}  # Each such column, with a person in whom it varies.
        # Users' columns go by number inside, so that no name of theirs can clash with ours.
        self._keys = {name: f"column {place}" for place, name in enumerate(others)}
        firsts = [col(name).first().alias(key) for name, key in self._keys.items()]
        self._in_order = _is_in_order(frame, id)
        ids = col(id).set_sorted() if self._in_order else col(id)
        grouped = self._rows.group_by(ids.alias("id"))
        if origin:
            summaries["origin"] = _origins(frame, origin, times, day_first).first()
        self.people = grouped.agg(*firsts, **summaries).sort("id").collect()
        if self.people["id"].has_nulls():
            n_rows = self._rows.select(col(id).null_count()).collect().item()
            raise SeqError(f"{id!r} is empty in {counted(n_rows, 'row')}. Fill it, or drop them.")

    def id_of(self, person: Any) -> str:
        """Name a person, for a message."""
        return f"{self._id} {self.people['id'][int(person)]!r}"

    def batches(self, **columns: pl.Expr) -> Iterator[tuple[Integers, pl.DataFrame]]:
        """Yield the table's rows in order: each one's person, and the columns asked for."""
        others = [col(name).alias(key) for name, key in self._keys.items()]
        rows = self._rows.select(col(self._id).alias("id"), *others, **columns)
        if self._in_order:
            numbered = rows.with_columns(person=pl.col("id").rle_id().cast(pl.Int64)).drop("id")
        else:
            numbers = self.people.select("id", person=pl.int_range(pl.len())).lazy()
            numbered = rows.join(numbers, on="id", how="left", maintain_order="left").drop("id")
        for batch in numbered.collect_batches(chunk_size=BATCH_ROWS):
            person = batch["person"]
            if person.has_nulls():
                raise SeqError("The table changed while it was read. Call collect() first.")
            for name, key in self._keys.items():
                if name not in self._varying:
                    firsts = self.people[key].gather(person)
                    if not batch[key].equals(firsts):
                        self._varying[name] = person.filter(batch[key].ne_missing(firsts))[0]
            yield person.to_numpy(), batch
        for name in filter(None, (self._origin, *WEIGHT_COLUMNS.values())):
            if name in self._varying:
                raise SeqError(
                    f"The {'origin' if name == self._origin else 'weight'} {name!r} differs "
                    f"between rows of one {self._id!r}. Give each person one value, on all their "
                    "rows."
                )

    def origins(self) -> Floats | None:
        """Return each person's origin, which nobody may lack, if one was asked for."""
        if not self._origin:
            return None
        if len(lacking := self.people["origin"].is_null().arg_true()):
            who = listing(map(self.id_of, lacking), quote=False)
            raise SeqError(
                f"The origin {self._origin!r} is empty for {who}. Fill it in on all their rows, "
                "or drop them."
            )
        return self.people["origin"].to_numpy()

    def with_sequences(self, like: Frame, sequences: pl.DataFrame, *, overwrite: bool) -> Frame:
        """Return the result, which is lazy if `like` is, but never reads the long table again."""
        # A spell's duration, as to_spells() writes it, lives on in the sequence.
        if lost := [name for name in self._keys if name in self._varying and name != "duration"]:
            warn(
                f"{counted(len(lost), 'column')} left out for varying within a person: "
                f"{listing(lost, 20)}. {lost[0]!r} varies within "
                f"{self.id_of(self._varying[lost[0]])}. To keep a column, give each person one "
                "value, on all their rows.",
                public=f"Left out for varying within a person: {listing(lost, 20)}.",
            )
        kept = [
            pl.col(key).alias(name) for name, key in self._keys.items() if name not in self._varying
        ]
        people = self.people.select(pl.col("id").alias(self._id), *kept)
        check_free(people, sequences.columns, overwrite=overwrite)
        result = people.with_columns(sequences.get_columns())
        return result.lazy() if isinstance(like, pl.LazyFrame) else result


def _is_in_order(frame: AnyFrame, id: str) -> bool:
    """Tell whether a table in memory is sorted by id, as most are, which spares hashing the ids."""
    if isinstance(frame, pl.LazyFrame):
        return False
    ids = frame.get_column(id)
    is_plain = ids.dtype.is_integer() or ids.dtype == pl.String
    return is_plain and not ids.has_nulls() and ids.is_sorted()


def check_name(name: str, id: str) -> None:
    """Refuse a name for the sequence column that is no text, or that would replace the ids."""
    check_free(pl.DataFrame(), [name], overwrite=False)
    if id in (name, start_column(name)):
        raise SeqError(f"name={name!r} would replace the ids. Choose another name.")


def _origins(frame: AnyFrame, origin: str, times: Times, day_first: bool | None) -> pl.Expr:
    """Return a column of origins as instants, on the scale of the times."""
    origins = read_times(frame, [origin], day_first=day_first, enums=False)
    if origins.scale.kind != times.scale.kind and len(origins.distinct):
        raise SeqError(
            f"The origin {origin!r} holds {origins.scale.kind}s, but the times in {times.source} "
            f"are {times.scale.kind}s. Convert one of them, as with pl.date(year, 1, 1)."
        )
    if len(origins.distinct):
        refuse_placeholders(origins, Window(None, None))
    return origins.instants[origin]
