"""The analysis that a null test repeats, on the data and on each simulated data set."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from polars_seq.clustering.around_medoids.tie_order import label_order
from polars_seq.clustering.judging.evidence import Evidence
from polars_seq.clustering.labels import check_k
from polars_seq.clustering.partitions import partition_codes
from polars_seq.core.config import settings
from polars_seq.core.errors import SeqError
from polars_seq.core.groups import group_sums
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.distances.remeasuring import Padded, measure_again, sequences_of
from polars_seq.matrices.handles import Entry
from polars_seq.matrices.matrix import Stored
from polars_seq.matrices.scratch import working_array
from polars_seq.matrices.squares import fill_square
from polars_seq.matrices.view import View, map_rows
from polars_seq.stats.cases import Cases
from polars_seq.stats.cluster_sums import ClusterSums, cluster_sums
from polars_seq.validation.nulls.max_t import compared, is_hopeless, widths_of
from polars_seq.validation.nulls.models import Simulator
from polars_seq.validation.nulls.samples import Units, people_within, varied_sample
from polars_seq.validation.nulls.valley import VALLEY_REPLICATES, depth_needed, valley_depth
from polars_seq.validation.replicates import Score, run_replicates

# Simulating a person takes far less than measuring a sequence, but not nothing.
_PEOPLE_PER_SEQUENCE = 20
_BYTES_PER_CELL = 50
_LEAST_ROOM = 10**8
# People whose timing differs by up to this many periods count as no closer than that.
_STEPS_APART = 2
_TWINS = 50
_VALLEY_SCHEMA = {"null": str, "method": str, "k": int, "valley": float, "valley_needed": float}


class NullTest:
    """The people who are tested, and the analysis that is repeated on them and on each replicate.

    Replicates and samples settle ties by the states' labels. All the data settle them as `ward`
    and `pam` do, by the order of the alphabet, unless `by_labels` is set.
    """

    def __init__(
        self,
        cases: Cases,
        sample: int | None,
        seed: int,
        *,
        by_labels: bool = False,
        most_people: int | None = None,
    ) -> None:
        self._entry: Entry = next(iter(cases.entries.values()))
        self._seed = seed
        self._sample = sample
        if sample is None:
            most_people = int(cases.n)
            require_room(self._entry, most_people)  # Before they are listed.
        else:
            most_people = min(_PEOPLE_PER_SEQUENCE * sample, most_people or int(cases.n))
        self.people = varied_sample(cases, sample, most_people, seed)
        require_room(self._entry, int(self.people.n))
        self._weight = self.people.row_weights.values
        self._everyone = self.people.view.subset(self.people.unit)
        self._domains = sequences_of(self._entry, self._everyone.index)
        self._by_labels = by_labels or self.people.sampled

    def table(
        self,
        ks: Sequence[int],
        methods: Sequence[str],
        models: Sequence[str],
        n_replicates: int,
        *,
        stop_early: bool,
    ) -> pl.DataFrame:
        """Return the table of `null_test`."""
        data = self._units(self._everyone, self._domains if self._by_labels else None)
        ks = [check_k(k, data.weight) for k in ks]
        data.view.require_passes(n_replicates / 2, "The null test")
        step = self._step(data)
        partitions = _partitions(data, ks, methods)
        observed = widths_of(partitions, _STEPS_APART * step)
        r2 = pl.Series([sums.r2(squared=False) for sums in partitions]).fill_nan(None)
        labels = pl.DataFrame([(m, k) for m in methods for k in ks], ["method", "k"], orient="row")

        def score(units: Units) -> Floats:
            return widths_of(_partitions(units, ks, methods), _STEPS_APART * step)

        tables = []
        for model in models:
            scores = []
            for found in self._replicates(model, score, n_replicates):
                scores.append(found)
                if stop_early and is_hopeless(observed[0], np.array(scores)[:, 0], n_replicates):
                    break
            named = labels.select(pl.lit(model).alias("null"), pl.all())
            table = named.hstack(compared(observed, np.array(scores)))
            tables.append(
                table.with_columns(pseudo_r2=r2, replicates=pl.lit(len(scores), pl.Int64))
            )
        table = pl.concat(tables).with_columns(
            n=pl.lit(self.people.n), sampled=self.people.sampled, costs=pl.lit(self._costs())
        )
        is_open = 2 in ks and not Evidence.of(table).beats_null
        rows = [
            row
            for method in (methods if is_open else [])
            for row in self._valleys(data, method, models, step)
        ]
        valleys = pl.DataFrame(rows, _VALLEY_SCHEMA, orient="row")
        return table.join(valleys, on=["null", "method", "k"], how="left", maintain_order="left")

    def _valleys(
        self, data: Units, method: str, models: Sequence[str], step: float
    ) -> Iterator[tuple[str, str, int, float, float]]:
        """Yield, for each model, the valley between two clusters and the depth that it needs."""

        def depth(units: Units) -> float:
            (codes,) = _codes(units, [2], [method])
            return valley_depth(units, codes, step)

        observed = depth(data)
        for model in models:
            simulated = self._replicates(model, depth, VALLEY_REPLICATES)
            yield model, method, 2, observed, depth_needed(observed, simulated)

    def _replicates(
        self, model: str, score: Callable[[Units], Score], n_replicates: int
    ) -> Iterator[Score]:
        alphabets = [source.states for source in self._entry.sources]
        simulator = Simulator(model, self._domains, alphabets, self._weight)
        return run_replicates(
            lambda generator: score(self._simulated(simulator, n_replicates, generator)),
            n_replicates,
            n_units=min(len(self._weight), 2 * (self._sample or len(self._weight))),
            seed=self._seed,
            description=f"Null model {model!r}",
        )

    def _step(self, data: Units) -> float:
        """Return the smallest distance that one period's difference makes.

        Noisy or invariable data have no such pair, so some people get a twin who changes later.
        """
        domains = []
        for codes, lengths in self._domains:
            some = codes[:_TWINS]
            domains.append((np.vstack([some, _delayed(some)]), np.tile(lengths[:_TWINS], 2)))
        twins = measure_again(self._entry, domains, np.tile(self._weight[:_TWINS], 2))
        least = [
            map_rows(_least_positive, view, description="The null test").min()
            for view in (data.view, twins)
        ]
        return float(np.nan_to_num(min(least), posinf=0))

    def _costs(self) -> str:
        procedure = self._entry.procedure
        if procedure is None or not procedure.is_known:
            return "saved"
        return "estimated" if procedure.estimates_anything else "fixed"

    def _simulated(
        self, simulator: Simulator, n_replicates: int, generator: np.random.Generator
    ) -> Units:
        domains = simulator(generator)
        weight = self._weight if self._entry.weighted else np.ones(len(self._weight))
        people = measure_again(self._entry, domains, weight)
        if self._sample is not None:  # A null far more varied than the data must not cost more.
            n_kept = people_within(people.index, 2 * self._sample)
            if n_kept < len(people):
                domains = [(codes[:n_kept], lengths[:n_kept]) for codes, lengths in domains]
                people = measure_again(self._entry, domains, weight[:n_kept])
        whole = View(people.matrix, np.arange(len(people.matrix)))
        whole.require_passes(n_replicates / 2, "The null test")
        square = working_array((len(whole), len(whole)), np.float32)
        fill_square(people.matrix, square)
        square.flags.writeable = False
        people.matrix.stored = Stored(square)
        return self._units(people, domains)

    def _units(self, people: View, domains: Sequence[Padded] | None) -> Units:
        """Collapse people: in the order of the states' labels if their sequences are given."""
        view, unit, example = people.distinct()
        weight = self._weight[: len(people)]
        order = np.arange(len(view))
        if domains is not None:
            distinct = [(codes[example], lengths[example]) for codes, lengths in domains]
            order = label_order(self._entry, distinct)
        totals = group_sums(unit, weight, len(view))[order]
        return Units(view.subset(order), totals, group_sums(unit, weight**2, len(view))[order])


def periods_of(entry: Entry) -> int:
    """Return the length of the longest sequence, summed over a joint distance's domains."""
    one_person = sequences_of(entry, np.zeros(1, dtype=np.int64))
    return max(1, sum(codes.size for codes, _ in one_person))


def require_room(entry: Entry, n_people: int) -> None:
    """Refuse to simulate more cells than the memory limit allows."""
    n_bytes = _BYTES_PER_CELL * n_people * periods_of(entry)
    if n_bytes > max(settings().memory_limit, _LEAST_ROOM):
        raise SeqError(
            f"Simulating {n_people:,} people needs about {n_bytes / 1e9:,.1f} GB, above the "
            "memory limit. Pass sample=1000, or raise ps.Config(memory_limit=...)."
        )


def _delayed(codes: Array) -> Array:
    """Put off each row's first change of state by one period."""
    changes = codes[:, 1:] != codes[:, :-1]
    is_first = changes & (changes.cumsum(axis=1) == 1)
    delayed = codes.copy()
    delayed[:, 1:][is_first] = codes[:, :-1][is_first]
    return delayed


def _least_positive(start: int, block: Floats) -> Floats:
    return np.asarray(np.where(block > 0, block, np.inf).min(axis=1))


def _codes(units: Units, ks: Sequence[int], methods: Sequence[str]) -> list[Integers]:
    ks = [min(k, len(units.view)) for k in ks]
    return [
        codes
        for method in methods
        for codes in partition_codes(units.view, units.weight, method, ks, keep=False)
    ]


def _partitions(units: Units, ks: Sequence[int], methods: Sequence[str]) -> list[ClusterSums]:
    return cluster_sums(units.view, units.weight, _codes(units, ks, methods), units.self_weight)
