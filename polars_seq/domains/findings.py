"""Reading the tables of a joint analysis: blocks of domains, and the verdict in plain words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl

from polars_seq.core.errors import counted
from polars_seq.core.ties import first_greatest
from polars_seq.domains.association.mantel import Association, alphas, principal_components

_SIGNIFICANT = 0.05
# At this dispersion ratio a cluster is as varied as the whole sample.
_LOOSE = 1.0


@dataclass(frozen=True, eq=False)
class Verdict:
    """What the tables say. `scores` has each domain's R² and ceiling in the chosen partition.

    `words` has what the sentences call each distance column.
    """

    association: Association
    scores: pl.DataFrame
    min_correlation: float
    min_described: float
    words: Mapping[str, str]

    @cached_property
    def groups(self) -> list[list[int]]:
        """Domains by position, merged while their mean correlation is high and beyond chance."""
        groups = [[p] for p in range(len(self.words))]
        test = self.association.test
        while len(groups) > 1:
            pairs = list(combinations(groups, 2))
            means = np.array([self.association.r[np.ix_(*pair)].mean() for pair in pairs])
            first, second = pairs[first_greatest(means)]
            between = np.ix_(first, second)
            by_chance = test is not None and test.p_value[between].min() > _SIGNIFICANT
            if means.max() < self.min_correlation or by_chance:
                break
            others = [group for group in groups if group not in (first, second)]
            groups = sorted([sorted(first + second), *others])
        return groups

    @property
    def blocks(self) -> list[list[str]]:
        names = self.association.names
        return [[names[p] for p in group] for group in self.groups if len(group) > 1]

    @property
    def alone(self) -> list[str]:
        return [self.association.names[group[0]] for group in self.groups if len(group) == 1]

    @property
    def undescribed(self) -> list[str]:
        poor = pl.col("pseudo_r2_sq") < self.min_described * pl.col("ceiling")
        return self.scores.filter(poor)["distance"].to_list()

    def sentences(self, fit: pl.DataFrame, dispersion: pl.DataFrame, k: str) -> list[str]:
        """Return the findings of the four steps, then the advice that follows from them."""
        groups = sorted(self.groups, key=lambda group: len(group) == 1)
        return [
            self._overall(),
            *map(self._about_group, groups if len(self.association.names) > 2 else groups[:1]),
            _about_fit(fit, self.words),
            *self._about_partition(k),
            *self._about_clusters(dispersion),
            self._advice(),
        ]

    def _spoken(self, names: Sequence[str]) -> list[str]:
        return [self.words[name] for name in names]

    def _overall(self) -> str:
        names = self._spoken(self.association.names)
        alpha, *without = alphas(self.association.r)
        eigenvalues, _ = principal_components(self.association.r)
        text = f"Among {counted(self.association.group.n, 'person', 'people')} with "
        text += "both domains, " if len(names) == 2 else f"all {len(names)} domains, "
        text += f"Cronbach's alpha is {alpha:.2f}" if np.isfinite(alpha) else "alpha is undefined"
        if len(names) == 2:
            return text + "."
        best = np.nan_to_num(without, nan=-np.inf)
        if best.max() > alpha + 0.005:  # A smaller rise would not show in two decimals.
            text += f" ({best.max():.2f} without {names[best.argmax()]})"
        leading = _joined([f"{value:.2f}" for value in eigenvalues[:3]])
        return f"{text}; the largest eigenvalues are {leading}."

    def _about_group(self, group: list[int]) -> str:
        r = self.association.r
        test = self.association.test
        names = self._spoken(self.association.names)
        if len(group) > 1:
            within = [r[pair] for pair in combinations(group, 2)]
            span = dict.fromkeys(f"{value:.2f}" for value in (min(within), max(within)))
            return f"{_joined([names[p] for p in group])} form a block (r = {' to '.join(span)})."
        (p,) = group
        q = max((q for q in range(len(names)) if q != p), key=lambda q: r[p, q])
        text = f"{names[p]} stands alone: its strongest correlation is {r[p, q]:.2f}"
        text += f", with {names[q]}"
        if len(names) == 2:
            text = f"{_joined(names)} each stand alone: their correlation is {r[p, q]:.2f}"
        if test is None:
            return text + "."
        p_value = test.p_value[p, q]
        reading = "beyond" if p_value <= _SIGNIFICANT else "within"
        return f"{text}, which is {reading} chance (p = {p_value:.2g})."

    def _about_partition(self, k: str) -> list[str]:
        scores = self.scores.select("distance", "pseudo_r2_sq", "ceiling")
        shown = {
            name: f"{self.words[name]} (R² {r2:.2f}; clustered alone, {ceiling:.2f})"
            for name, r2, ceiling in scores.rows()
        }
        poor = [shown.pop(name) for name in self.undescribed]
        lines = [f"The joint partition has {k}."]
        if shown:
            lines.append(f"It describes {_joined(list(shown.values()))}.")
        if poor:
            lines.append(f"It fails to describe {_joined(poor, 'or')}.")
        return lines

    def _about_clusters(self, dispersion: pl.DataFrame) -> list[str]:
        lines = []
        for name in self.association.names:
            loose = dispersion.filter(pl.col("distance") == name, pl.col("ratio") >= _LOOSE)
            if name not in self.undescribed and loose.height:
                which = _joined([str(cluster) for cluster in loose["cluster"]])
                subject = f"Clusters {which} are" if loose.height > 1 else f"Cluster {which} is"
                lines.append(
                    f"{subject} no more alike in {self.words[name]} than the whole sample."
                )
        return lines

    def _advice(self) -> str:
        if not self.undescribed and len(self.groups) == 1:
            return "A joint analysis of all the domains is supported."
        if not self.undescribed:
            return (
                f"Although some domains correlate weakly, the joint partition reaches at least "
                f"{self.min_described:.0%} of the R² of each domain's own. That happens when one "
                "type of sequence matches several in another domain, or when the clusters simply "
                "cross the domains' own types: the index plot shows which."
            )
        if len(self.groups) == 1:
            return (
                f"The domains are associated, but read the clusters without "
                f"{_joined(self._spoken(self.undescribed))}, or use more clusters or other "
                "domain weights."
            )
        parts = [f"{_joined(self._spoken(block))} jointly" for block in self.blocks]
        if alone := self._spoken(self.alone):
            parts.append(f"{_joined(alone)} {'each ' * (len(alone) > 1)}on its own")
        return (
            f"One typology does not serve all the domains. Consider analysing {'; '.join(parts)}."
        )


def _about_fit(fit: pl.DataFrame, words: Mapping[str, str]) -> str:
    whole = fit.filter(pl.col("without").is_null()).sort("r", maintain_order=True)
    (least, low), (most, high) = whole.select("domain", "r")[[0, -1]].rows()
    return (
        f"The joint distance correlates from {low:.2f} with {words[least]} to {high:.2f} with "
        f"{words[most]} (mean squared correlation {whole['mean_ssc'][0]:.2f})."
    )


def _joined(words: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else words[0]
