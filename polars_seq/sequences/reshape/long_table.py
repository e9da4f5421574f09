"""A table with many rows for each person, streamed into sequences."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from polars_seq.core.columns.adding import check_free
from polars_seq.core.errors import SeqError, counted, listing, warn
from polars_seq.core.frames import col, read_columns, require_columns, schema_of
from polars_seq.core.typing import AnyFrame, Floats, Frame, Integers
from polars_seq.sequences.columns import start_column
from polars_seq.sequences.ids import checked_ids, comparable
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
    """A table's rows, and `people`: a row for each id, sorted, with its `summaries`.

    The rows are only ever streamed. `batches` must be read through before `with_sequences`,
    since it is what finds the columns that vary within ids. A `population` says who the people
    are, whether or not they have rows, and its columns take the place of their namesakes.
    """

    def __init__(
        self,
        frame: AnyFrame,
        id: str,
        used: Sequence[str],
        times: Times,
        summaries: Mapping[str, pl.Expr],
        *,
        day_first: bool | None,
        population: AnyFrame | None = None,
    ) -> None:
        schema = schema_of(frame)
        if schema[id].is_nested() or schema[id] == pl.Object:
            raise SeqError(f"Column {id!r} has type {schema[id]}, and cannot hold ids.")
        self._rows = frame.lazy()
        self._id = id
        self._row_ids = col(id)
        self.day_first = day_first
        self.times = times
        self.has_population = population is not None
        listed_id = id if population is None else role_columns(population, id=id)[0]
        listed = [] if population is None else schema_of(population).names()
        listed = [name for name in listed if name != listed_id]
        taken = {id, *used, *times.instants, *listed}
        others = [
            name for name, dtype in schema.items() if name not in taken and dtype != pl.Object
        ]
        self._varying: dict[str, int] = {}  # Each such column, with a person in whom it varies.
        # The columns that must not vary, and what each is for.
        self._fixed = dict.fromkeys(WEIGHT_COLUMNS.values(), "weight")
        # Users' columns go by number inside, so that no name of theirs can clash with ours.
        self._keys = {name: f"column {place}" for place, name in enumerate([*listed, *others])}
        self._streamed = {name: self._keys[name] for name in others}
        firsts = [col(name).first().alias(key) for name, key in self._streamed.items()]
        self._in_order = population is None and _is_in_order(frame, id)
        if population is not None:
            self._row_ids = comparable(id, schema[id], schema_of(population)[listed_id])
        ids = self._row_ids.set_sorted() if self._in_order else self._row_ids
        self.people = self._rows.group_by(ids.alias("id")).agg(*firsts, **summaries).collect()
        if self.people["id"].has_nulls():
            n_rows = self._rows.select(col(id).null_count()).collect().item()
            raise SeqError(f"{id!r} is empty in {counted(n_rows, 'row')}. Fill it, or drop them.")
        if population is None:
            self.people = self.people.with_columns(match="id")
        else:
            self.people = self._among(population, listed_id, listed)
        self.people = self.people.sort("id")

    def _among(self, population: AnyFrame, id: str, columns: list[str]) -> pl.DataFrame:
        """Return the population's people, each with the summaries of any rows."""
        table = read_columns(population, [id, *columns])
        key = comparable(id, schema_of(self._rows)[self._id], table.schema[id])
        matches = checked_ids(table, "population", key, id)
        found = self.people.rename({"id": "match"})
        outsiders = found["match"].filter(~found["match"].is_in(matches.implode())).sort()
        if len(outsiders) == found.height:
            raise SeqError(
                f"No {id!r} of the table, such as {listing(outsiders, 3)}, is in population, which "
                f"has {listing(matches, 3) or 'no rows'}. Spell the ids alike in both."
            )
        if len(outsiders):
            warn(
                f"The rows of {counted(len(outsiders), 'person', 'people')} outside population "
                f"are left out: {id} {listing(outsiders, 4)}. Check that the ids are spelt alike, "
                "or drop those rows with a semi join.",
                public="The rows of people outside the population were left out.",
            )
        kept = [col(name).alias(self._keys[name]) for name in columns]
        people = table.select(col(id).alias("id"), matches.alias("match"), *kept)
        return people.join(found, on="match", how="left")

    def id_of(self, person: Any) -> str:
        """Name a person, for a message."""
        return f"{self._id} {self.people['id'][int(person)]!r}"

    def batches(self, **columns: pl.Expr) -> Iterator[tuple[Integers, pl.DataFrame]]:
        """Yield the people's rows in order: each one's person, and the columns asked for."""
        others = [col(name).alias(key) for name, key in self._streamed.items()]
        rows = self._rows.select(self._row_ids.alias("id"), *others, **columns)
        if self._in_order:
            numbered = rows.with_columns(person=pl.col("id").rle_id().cast(pl.Int64))
        else:
            numbers = self.people.select(id="match", person=pl.int_range(pl.len())).lazy()
            how: Literal["inner", "left"] = "inner" if self.has_population else "left"
            numbered = rows.join(numbers, on="id", how=how, maintain_order="left")
        for batch in numbered.drop("id").collect_batches(chunk_size=BATCH_ROWS):
            person = batch["person"]
            if person.has_nulls():
                raise SeqError("The table changed while it was read. Call collect() first.")
            for name, key in self._streamed.items():
                if name not in self._varying:
                    firsts = self.people[key].gather(person)
                    if not batch[key].equals(firsts):
                        self._varying[name] = person.filter(batch[key].ne_missing(firsts))[0]
            yield person.to_numpy(), batch
        for name, role in self._fixed.items():
            if name in self._varying:
                raise SeqError(
                    f"The {role} {name!r} differs between rows of one {self._id!r}. Give each "
                    "person one value, on all their rows."
                )

    def has_column(self, name: object) -> bool:
        """Tell whether an argument names a column, of the table or of its population."""
        names = list(dict.fromkeys([*self._keys, *schema_of(self._rows)]))
        return isinstance(name, str) and find_name(names, name) is not None

    def own_times(self, role: str, column: str) -> tuple[Floats, Times]:
        """Read a column with one time for each person, as instants that are NaN where it is null.

        Call it before `batches`, which checks that the column does not vary.
        """
        if not self.has_column(column):
            require_columns(pl.DataFrame(schema=[*self._keys]), [column])
        name = find_name(list(self._keys), column)
        if name is None:
            raise SeqError(
                f"{role} must name a different column than the rows' own ids, times and states."
            )
        self._fixed[name] = role
        values = self.people.select(pl.col(self._keys[name]).alias(name))
        scale = self.times.scale
        if scale.kind == "label":
            labels = col(name).cast(pl.String).cast(pl.Enum(scale.labels), strict=False)
            if values.select(labels).to_series().null_count() == values[name].null_count():
                values = values.select(labels)
        own = read_times(values, [name], day_first=self.day_first, enums=scale.kind == "label")
        if len(own.distinct) and (own.scale.kind, own.scale.labels) != (scale.kind, scale.labels):
            raise SeqError(
                f"The {role} {name!r} holds {own.scale.kind}s unlike the times in "
                f"{self.times.source}, which are {scale.kind}s. Convert one of them, as with "
                "pl.date(year, 1, 1)."
            )
        return values.select(own.instants[name]).to_series().to_numpy(), own

    def origins(self, column: str | None) -> Floats | None:
        """Return each person's origin, which nobody may lack, if one was asked for."""
        if not column:
            return None
        origins, times = self.own_times("origin", column)
        if len(lacking := np.flatnonzero(np.isnan(origins))):
            who = listing(map(self.id_of, lacking), quote=False)
            raise SeqError(
                f"The origin {column!r} is empty for {who}. Fill it in on all their rows, or "
                "drop them."
            )
        refuse_placeholders(times, Window(None, None))
        return origins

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
