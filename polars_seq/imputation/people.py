"""From a stack of imputations back to a row for each person."""

import polars as pl

from polars_seq.core.columns.handles import handle_keys
from polars_seq.core.columns.lineage import cluster_columns
from polars_seq.core.columns.stacks import IMPUTATION, STACK
from polars_seq.core.errors import SeqError, listing
from polars_seq.core.frames import col, id_column, schema_of
from polars_seq.core.groups import groups_of
from polars_seq.core.typing import Frame
from polars_seq.deviance.flags import FLAGS


def per_person(frame: Frame) -> Frame:
    """Go back from the stack of `impute` to a row for each person, with their likeliest results.

    A cluster, a flag, or another category that differs between a person's copies becomes its most
    frequent value, and ``{name}_certainty`` is the share of the imputations that have it. Ties go
    to the first value in order. Other numbers are averaged. Sequences and distances are those of
    the copy that agrees best with the likeliest values.

    The result is for listing and drawing people. Fit models to the stack: here they would take the
    imputed states for observed ones.

    Examples
    --------
    >>> stack = pl.DataFrame({"id": 7, "seq_imputation": [1, 2, 3, 4], "cluster": [2, 1, 2, 2]})
    >>> stack.seq.per_person().rows(named=True)
    [{'id': 7, 'cluster': 2, 'cluster_certainty': 0.75}]
    """
    person = id_column(frame)
    if IMPUTATION not in schema_of(frame) or person is None:
        raise SeqError(f"per_person() needs the columns 'id' and {IMPUTATION!r}, from impute().")
    stack = frame.lazy().collect()
    copies = stack.group_by(col(person)).agg(pl.len(), distinct=pl.col(IMPUTATION).n_unique())
    m = stack[IMPUTATION].n_unique()
    if not copies.select(((pl.col("len") == m) & (pl.col("distinct") == m)).all()).item():
        raise SeqError(
            f"Each {person!r} needs one row in each of the {m} imputations. Call per_person() "
            "before filtering by a cluster or a flag."
        )
    categories, numbers = _results(stack, person)
    if taken := [name for name in categories if f"{name}_certainty" in stack]:
        raise SeqError(
            f"The frame already has {listing(f'{name}_certainty' for name in taken)}. Rename it."
        )
    # Under names of our own, so that no user's column can collide with the working ones.
    work = pl.DataFrame({"person": stack[person], "number": stack[IMPUTATION]}).with_row_index()
    work = work.with_columns(agreement=0.0, place=pl.col("index").min().over("person"))
    likeliest = []
    for rank, name in enumerate(categories):
        work = work.with_columns(code=groups_of(stack[name]).nulls_last())
        work = work.with_columns(share=pl.len().over("person", "code") / m)
        best = work.sort("place", -pl.col("share"), "code").unique("place", keep="first")
        best = best.sort("place")
        values = stack[name].gather(best["index"])
        certainty = best["share"].set(values.is_null(), None)
        likeliest += [values, certainty.alias(f"{name}_certainty")]
        agrees = pl.col("code") == pl.col("place").replace_strict(best["place"], best["code"])
        # Each column outweighs all the later ones together, and the clusters come first.
        work = work.with_columns(pl.col("agreement") + agrees * 0.5**rank)
    typical = work.sort("place", -pl.col("agreement"), "number").unique("place", keep="first")
    rows = typical.sort("place")["index"]
    means = [col(name).mean().over(col(person)) for name in numbers]
    people = stack.with_columns(means)[rows].with_columns(likeliest)
    people = people.drop(IMPUTATION, STACK, strict=False)
    return people.lazy() if isinstance(frame, pl.LazyFrame) else people


def _results(stack: pl.DataFrame, person: str) -> tuple[list[str], list[str]]:
    """Return the columns that get their likeliest value, the clusters first; and their mean."""
    skipped = {person, IMPUTATION, *handle_keys(stack)}
    plain = {
        name: dtype
        for name, dtype in stack.schema.items()
        if name not in skipped and not dtype.is_nested() and dtype != pl.Object
    }
    made = cluster_columns(stack, plain)
    clusters = [name for name in plain if name in made or name == "cluster"]
    flags = [name for name in plain if name.endswith(FLAGS) and plain[name] == pl.Boolean]
    varying = [
        name
        for name in plain
        if stack.select(col(name).ne_missing(col(name).first().over(col(person))).any()).item()
    ]
    numbers = [name for name in varying if plain[name].is_numeric() and name not in clusters]
    categories = [*clusters, *flags, *(name for name in varying if name not in numbers)]
    return list(dict.fromkeys(categories)), numbers
