"""Joint distances: their engines, and all that it takes to make one again from fewer domains."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from polars_seq.core.errors import SeqError, counted, listing
from polars_seq.core.groups import distinct_tuples, group_sums
from polars_seq.core.jit import kernel
from polars_seq.core.limits import MAX_STATES
from polars_seq.core.typing import Array, Floats, Integers
from polars_seq.measures.normalising import normalised, normalised_om
from polars_seq.measures.optimal_matching import om_recipe, optimal_matching
from polars_seq.measures.recipes.recipe import Engine, Recipe
from polars_seq.sequences.encoding import Sequences, distinct_rows

How = Literal["costs", "states", "distances"]
_SETTINGS = ("how", "names", "weights", "link", "norm", "states", "costs", "indel")


@dataclass(frozen=True, eq=False)
class Design:
    """The domains and the rule that joins them. A person is a row in each domain's matrix."""

    how: How
    names: Sequence[str]
    domains: Sequence[Recipe]
    weights: Sequence[float]
    link: str = "sum"
    norm: str | None = None
    channels: Sequence[Recipe] = ()
    """For aligned domains: OM recipes with the sequence of each matrix row, and the costs."""
    states: Sequence[Sequence[str | None]] = ()
    costs: Any = None
    indel: Any = None
    """The arguments of OM on the combined alphabet; None for a table, which fits no other."""

    def __len__(self) -> int:
        return len(self.names)

    @property
    def scale(self) -> Floats:
        """The factor of each domain's costs or distances."""
        divisor = (sum(self.weights) or 1) if self.link == "mean" else 1
        return np.asarray(np.array(self.weights) / divisor)

    def keeping(self, kept: Sequence[int]) -> Design:
        """Return the same rule on some of the domains."""
        if self.how == "states" and len(kept) > 1 and (self.costs is None or self.indel is None):
            raise SeqError(
                "The joint distance has costs for each combined state, which do not say what to "
                "charge without a domain. Pass without=[], or name a cost method in joint()."
            )
        fields = ("names", "domains", "weights", "channels", "states")
        lists: dict[str, Any] = {field: getattr(self, field) for field in fields}
        lists = {field: [each[p] for p in kept] for field, each in lists.items() if each}
        return replace(self, **lists)

    def combine(self, rows: Integers, weight: Floats) -> tuple[Recipe, Integers]:
        """Return the distance among people, given as people by domains, and each one's row in it.

        The people's `weight` enters only the costs that are estimated on a combined alphabet.
        """
        if len(self) == 1:
            return self.domains[0], rows[:, 0]
        if self.how == "distances":
            number, example = distinct_tuples(list(rows.T))
            arrays = {"rows": rows[example]}
            settings = {"weights": self.scale.tolist()}
            return Recipe("summed", len(example), arrays, settings, tuple(self.domains)), number
        tokens, flat, lengths = _tokenised(self.channels, rows)
        number, codes, lengths = distinct_rows(flat, lengths)
        if self.how == "costs":
            return self._multichannel(codes, lengths, tokens, self.scale), number
        totals = group_sums(number, weight, len(lengths))
        labels = self._combined_labels(tokens)
        combined = Sequences("joint", labels, codes.astype(np.uint16), lengths, totals, number)
        arguments = {"costs": self.costs, "indel": self.indel, "norm": self.norm}
        return optimal_matching(combined, **arguments).recipe, number

    def _multichannel(
        self, codes: Array, lengths: Integers, tokens: Array, scale: Floats
    ) -> Recipe:
        costs = [channel.arrays for channel in self.channels]
        substitutions = [v * own["substitution_0"] for v, own in zip(scale, costs, strict=True)]
        indels = [v * own["indel_0"] for v, own in zip(scale, costs, strict=True)]
        raw = om_recipe(codes, lengths, substitutions, indels, tokens)
        if self.norm is None:
            return raw
        dearest = np.sum([own[states] for own, states in zip(indels, tokens.T, strict=True)], 0)
        indel = float(dearest.max(initial=0))
        if self.norm == "maxlength":
            return normalised(raw, self.norm, per_gap=indel, per_match=0)
        substitution = _dearest_substitution(tokens, substitutions, 2 * indel)
        return normalised_om(raw, self.norm, indel, substitution)

    def _combined_labels(self, tokens: Array) -> tuple[str | None, ...]:
        """Name the combined states. The one that is missing in every domain sorts last."""
        if len(tokens) > MAX_STATES:
            raise SeqError(
                f"{listing(self.names)} combine into {len(tokens):,} states, and the limit is "
                f"{MAX_STATES:,}. Use how='costs', which needs no table of combined states."
            )
        parts = [[own[code] for own, code in zip(self.states, row, strict=True)] for row in tokens]
        return tuple(
            None
            if all(label is None for label in labels)
            else "+".join("*" if label is None else label for label in labels)
            for labels in parts
        )

    def lengths(self, rows: Integers) -> Integers:
        """Return the length that each person's domains must share; 0 if they are not aligned."""
        if self.how == "distances":
            return np.zeros(len(rows), dtype=np.int64)
        return np.asarray(self.channels[0].arrays["lengths"][rows[:, 0]])


@dataclass(frozen=True, eq=False)
class Joint:
    """A joint distance's design, and what each row of its matrix is in the domains."""

    design: Design
    rows: Integers
    """Matrix rows by domains."""
    weight: Floats
    """The weight with which each matrix row entered the costs."""

    def recipe(self, combined: Recipe) -> Recipe:
        """Wrap the combined distance in a recipe that also records how it was made."""
        settings = {name: getattr(self.design, name) for name in _SETTINGS}
        for name in ("costs", "indel"):
            if not isinstance(settings[name], str | float):
                settings[name] = None
        parts = (combined, *self.design.domains, *self.design.channels)
        arrays = {"rows": self.rows, "weight": self.weight}
        return Recipe("joint", combined.size, arrays, settings, parts)

    def extended(
        self, recipe: Recipe, known: Integers, channels: Sequence[Recipe], rows: Integers
    ) -> tuple[Recipe, Integers]:
        """Return `recipe`'s aligned distance on other people, and each one's row in it.

        `rows` has people by domains, as rows of `channels`. The first people are the `known` rows
        of `recipe`, from whom combined states get their codes. Costs and norms stay as they are.
        """
        own = [
            channel.arrays["lengths"][row] for channel, row in zip(channels, rows.T, strict=True)
        ]
        if n_uneven := np.count_nonzero(np.ptp(own, axis=0)):
            raise SeqError(
                f"The domains have different lengths for {counted(n_uneven, 'new case')}, so they "
                "cannot be aligned. Cut them to their common periods with window()."
            )
        combined = recipe.parts[0]
        raw = combined.unnormalised
        tokens, flat, lengths = _tokenised(channels, rows)
        width = raw.arrays["codes"].shape[1]
        if self.design.how == "states":
            inside = np.arange(width) < lengths[: len(known), None]
            old = raw.arrays["codes"][known][inside]
            code = np.full(len(tokens), -1)
            code[flat[: len(old)]] = old
            if (code < 0).any():
                unknown = [label or "*" for label in self.design._combined_labels(tokens[code < 0])]
                raise SeqError(
                    f"The new cases have the combined states {listing(unknown)}, which the joint "
                    "distance has no costs for. Use how='costs', which takes any combination."
                )
            flat = code.astype(np.uint16)[flat]
            tokens = raw.arrays["tokens"]
        number, codes, lengths = distinct_rows(flat, lengths)
        # The width sets the fixed-point scale: keeping it gives known people their known distances.
        codes = np.pad(codes, ((0, 0), (0, max(0, width - codes.shape[1]))))
        raw = replace(raw, arrays={**raw.arrays, "tokens": tokens.astype(np.int32)})
        combined = raw if combined.norm is None else replace(combined, parts=(raw,))
        return combined.with_sequences(codes, lengths), number

    @classmethod
    def of(cls, recipe: Recipe) -> Joint:
        """Read back what `recipe` recorded."""
        settings = {name: recipe.settings[name] for name in _SETTINGS}
        end = 1 + len(settings["names"])
        design = Design(domains=recipe.parts[1:end], channels=recipe.parts[end:], **settings)
        return cls(design, recipe.arrays["rows"], recipe.arrays["weight"])


def measured_sequences(
    recipe: Recipe, rows: Integers
) -> Iterator[tuple[Array, Integers, Integers]]:
    """Yield each sequence column behind a recipe: codes, lengths, and where its `rows` are."""
    if recipe.is_joint:
        joint = Joint.of(recipe)
        for domain, own in zip(joint.design.domains, joint.rows[rows].T, strict=True):
            yield from measured_sequences(domain, own)
    elif recipe.sequences is not None:
        yield *recipe.sequences, rows


def lcs_channel(domain: Recipe, rows: Integers, n_states: int) -> Recipe:
    """Return OM with the costs of LCS on a domain's sequences; those not in `rows` are emptied."""
    is_used = np.isin(np.arange(domain.size), rows)
    lengths = domain.arrays["lengths"] * is_used
    codes = domain.arrays["codes"][:, : lengths.max(initial=0)] * is_used[:, None]
    return om_recipe(codes, lengths, [2 - 2 * np.eye(n_states)], [np.ones(n_states)])


def _tokenised(channels: Sequence[Recipe], rows: Integers) -> tuple[Array, Array, Integers]:
    """Return the tuples of states that occur, people's sequences of them, flat, and lengths."""
    lengths = channels[0].arrays["lengths"][rows[:, 0]]
    width = int(lengths.max(initial=0))
    inside = np.arange(width) < lengths[:, None]
    domains = [
        (channel.arrays["codes"], own) for channel, own in zip(channels, rows.T, strict=True)
    ]
    # Numbering only the cells at which some domain changes saves most of the time and memory.
    changes = np.zeros_like(inside)
    changes[:, :1] = True
    for codes, own in domains:
        changes[:, 1:] |= (codes[:, 1:width] != codes[:, :width][:, :-1])[own]
    changes &= inside
    states = [codes[own, :width][changes] for codes, own in domains]
    number, example = distinct_tuples(states)
    tokens = np.column_stack([each[example] for each in states])
    narrow = number.astype(np.uint16 if len(tokens) < 2**16 - 1 else np.uint32)
    durations = np.diff(np.flatnonzero(changes[inside]), append=lengths.sum())
    return tokens, np.repeat(narrow, durations), lengths


def _dearest_substitution(tokens: Array, substitutions: list[Floats], enough: float) -> float:
    """Return the largest cost between two tuples that occur, or the first to reach `enough`."""
    bound = min(enough, sum(table.max(initial=0) for table in substitutions))
    dearest = 0.0
    for token in tokens:
        own = zip(substitutions, token, tokens.T, strict=True)
        dearest = max(dearest, np.sum([table[a, others] for table, a, others in own], 0).max())
        if dearest >= bound:
            break
    return float(dearest)


def joint_engine(recipe: Recipe) -> Engine:
    """Return the first part's engine. The other parts are the domains that it was made from."""
    return recipe.parts[0].build()


class SummedEngine:
    """A weighted sum of other distances, added before any is rounded, so that ties stay ties."""

    def __init__(self, recipe: Recipe) -> None:
        self._parts = [part.build() for part in recipe.parts]
        self._rows = recipe.arrays["rows"]
        self._weights = recipe.settings["weights"]
        self.seconds_per_pair = sum(part.seconds_per_pair + 1e-9 for part in self._parts)

    def fill(self, rows: Integers, columns: Integers, out: Array, upper: bool = False) -> None:
        total = np.zeros(out.shape)
        for part, own, weight in zip(self._parts, self._rows.T, self._weights, strict=True):
            own_rows, row_of = np.unique(own[rows], return_inverse=True)
            own_columns, column_of = np.unique(own[columns], return_inverse=True)
            block = np.empty((len(own_rows), len(own_columns)))
            part.fill(own_rows, own_columns, block)
            _add(total, block, row_of, column_of.astype(np.uint32), float(weight))
        out[:] = total


@kernel
def _add(total: Floats, block: Floats, rows: Integers, columns: Array, weight: float) -> None:
    for i in range(len(rows)):
        source = block[rows[i]]
        target = total[i]
        for j in range(len(columns)):
            target[j] += weight * source[columns[j]]
