"""Each person's nearest neighbours, in one pass over the distances."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from polars_seq.core.columns.adding import add_columns, check_free
from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError, counted, whole_number
from polars_seq.core.frames import id_column
from polars_seq.core.jit import kernel
from polars_seq.core.typing import Array, Block, Frame, Integers
from polars_seq.distances.distance_to import measured_cases
from polars_seq.matrices.view import View, map_rectangle
from polars_seq.stats.cases import Cases
from polars_seq.stats.neighbors import nearest_columns

_PURPOSE = "Finding nearest neighbours"
# A place, a distance and an id as text, each with its working copy.
_BYTES_PER_NEIGHBOR = 64


def nearest_neighbors(
    frame: Frame,
    k: int = 5,
    *,
    distance: str | None = None,
    measure: str | None = None,
    among: pl.Expr | None = None,
    id: str | None = None,
    name: str = "nearest",
    overwrite: bool = False,
    **parameters: Any,
) -> Frame:
    """Add each row's `k` nearest other people, as the lists ``nearest`` and ``nearest_distance``.

    Identical sequences count, at distance 0. Ties go to the first sequence in the order of the
    alphabet, then to the lowest id. A frequency weight counts as that many people with one id.

    Parameters
    ----------
    distance, measure, **parameters
        A distance column, or else a measure and its parameters, as in `distance_to`.
    among
        A condition on who may be a neighbour, such as ``~pl.col("treated")``.
    id
        The column that names people. By default the one called ``id``, or else rows count from 0.

    Examples
    --------
    >>> lives = pl.DataFrame({"id": ["x", "y", "z"], "t1": list("aab"), "t2": list("abb")})
    >>> near = lives.seq.from_wide(["t1", "t2"]).seq.nearest_neighbors(2, measure="ham")
    >>> near.select("nearest", "nearest_distance").row(0)
    (['y', 'z'], [1.0, 2.0])
    """
    k = whole_number("k", k)
    check_free(frame, [name, f"{name}_distance"], overwrite=overwrite)
    id = id_column(frame) if id is None else id
    columns = [] if id is None else [id]
    cases, eligible = measured_cases(
        frame, distance, measure, parameters, condition=among, columns=columns
    )
    if _BYTES_PER_NEIGHBOR * k * len(cases.rows) > settings().memory_limit:
        raise SeqError(
            f"Lists of {k:,} neighbours for {counted(len(cases.rows), 'row')} do not fit the "
            "memory limit. Lower k, or raise ps.Config(memory_limit=...)."
        )
    is_eligible = np.zeros(cases.table.height, dtype=np.bool_)
    is_eligible[cases.rows] = eligible
    results = cases.in_each_imputation(partial(_neighbors, k, id, name, is_eligible))
    return add_columns(frame, results, inputs=cases.inputs, overwrite=overwrite)


def _neighbors(
    k: int, id: str | None, name: str, is_eligible: Array, cases: Cases
) -> list[pl.Series]:
    cases.row_weights.require_whole("nearest_neighbors")
    eligible = is_eligible[cases.rows]
    ids = pl.Series(np.arange(cases.table.height)) if id is None else cases.table[id]
    ids = ids.gather(cases.rows)
    people = (np.minimum(cases.row_weights.people, k + 1) * eligible).astype(np.int64)
    _check_candidates(k, people)

    # Each unit's candidates, by id. One more than k is kept, in case it is the person themselves.
    by_id = ids.arg_sort(nulls_last=True).to_numpy().astype(np.int64)
    members = by_id[np.argsort(cases.unit[by_id], kind="stable")]
    members = members[people[members] > 0]
    units, firsts = np.unique(cases.unit[members], return_index=True)
    nearest, distances = _nearest_units(cases.view, units, min(k + 1, len(units)))
    found = np.empty((len(people), k), dtype=np.int64)
    apart = np.empty((len(people), k))
    candidates = np.append(firsts, len(members)), members, people
    _list_people(cases.unit, nearest, distances, candidates, found, apart)

    lists = {name: ids.gather(found.ravel()), f"{name}_distance": pl.Series(apart.ravel())}
    return [
        cases.per_row(column, values.reshape((len(people), k)).arr.to_list())
        for column, values in lists.items()
    ]


def _check_candidates(k: int, people: Integers) -> None:
    # Candidates are not their own neighbours, so there must be one to spare.
    if people.sum() <= k:
        raise SeqError(
            f"{counted(k, 'neighbour')} for everyone need {k + 1:,} people who may be one, but "
            f"there are {people.sum():,}. Lower k, or widen among=."
        )


def _nearest_units(view: View, candidates: Integers, k: int) -> tuple[Integers, Block]:
    """Return each unit's nearest candidates, as places among them, and their distances."""

    def search(start: int, block: Block) -> tuple[Integers, Block]:
        return nearest_columns(block, k, int(np.searchsorted(candidates, start)), with_own=True)

    columns = slice(None) if len(candidates) == len(view) else candidates
    found = map_rectangle(search, view, np.arange(len(view)), columns, description=_PURPOSE)
    nearest, distances = zip(*found, strict=True)
    return np.concatenate(nearest), np.concatenate(distances)


@kernel
def _list_people(
    units: Integers,
    nearest: Integers,
    distances: Block,
    candidates: tuple[Integers, Integers, Integers],
    found: Integers,
    apart: Array,
) -> None:
    """List each row's neighbours: the people of its nearest units, less the person themselves."""
    offsets, members, people = candidates
    k = found.shape[1]
    for row in range(len(units)):
        listed = 0
        for rank in range(nearest.shape[1]):
            other = nearest[units[row], rank]
            for place in range(offsets[other], offsets[other + 1]):
                if listed == k:
                    break
                member = members[place]
                for _ in range(min(people[member] - (member == row), k - listed)):
                    found[row, listed] = member
                    apart[row, listed] = distances[units[row], rank]
                    listed += 1
