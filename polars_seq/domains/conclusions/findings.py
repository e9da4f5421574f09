"""The findings of a joint analysis, in plain words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from polars_seq.clustering.wording import in_words, numbers_in_words
from polars_seq.core.errors import counted
from polars_seq.disclosure.cells import counted_safely, min_cell
from polars_seq.domains.conclusions.verdict import SIGNIFICANT, Evidence
from polars_seq.domains.loading import Run
from polars_seq.domains.mantel import alphas, principal_components

_LOOSE = 1.0  # At this dispersion ratio a cluster is as varied as the whole sample.
_SHOWN = 0.005  # A smaller difference would not show in two decimals.


@dataclass(frozen=True, eq=False)
class Findings:
    """The sentences about some evidence. `words` has what they call each domain, in order."""

    evidence: Evidence
    words: Sequence[str]

    def about_people(self, n_people: float, n_left_out: int) -> list[str]:
        """Say whom the analysis is about, and how it treats what the domains share."""
        association = self.evidence.association
        alpha, *without = alphas(association.r)
        text = f"Among {counted(association.group.n, 'person', 'people')} with "
        text += "both domains, " if len(self.words) == 2 else f"all {len(self.words)} domains, "
        text += f"Cronbach's alpha is {_two(alpha)}" if np.isfinite(alpha) else "alpha is undefined"
        if len(self.words) > 2:
            best = np.nan_to_num(without, nan=-np.inf)
            if best.max() > alpha + _SHOWN:
                text += f" ({_two(best.max())} without {self.words[int(best.argmax())]})"
            eigenvalues, _ = principal_components(association.r)
            text += f"; the largest eigenvalues are {in_words([*map(_two, eigenvalues[:3])])}"
        lines = [f"{text}."]
        if n_left_out:
            rows = counted_safely(n_left_out, "row").capitalize()
            lines.append(f"{rows} without every domain had to be left out.")
        if association.group.sampled:
            lines.append(
                f"Those analysed are a random sample of the {n_people:,.0f} people, and the "
                "numbers here are the sample's. The others joined the nearest medoid's cluster."
            )
        return lines + self._about_test()

    def _about_test(self) -> list[str]:
        test = self.evidence.association.test
        tested = self.evidence.association.tested
        if test is None or tested is None:
            return [
                "No test was run, so domains count as associated at a correlation of "
                f"{self.evidence.min_correlation:g} or more, even if shared gaps explain it."
            ]
        lines = []
        if (1 + len(test.null)) * SIGNIFICANT < 1:
            lines.append(f"{counted(len(test.null), 'permutation')} cannot give p ≤ 0.05.")
        if self.evidence.is_stratified:
            shared = ["unobserved periods"] * tested.shares_gaps
            shared += [f"the state {state!r}" for state in tested.shared_states]
            comparable = (
                f": {tested.n_permuted:,} of {len(tested.people):,} have someone to compare with"
            )
            lines.append(
                f"The domains share {in_words(shared)}, which would make even independent ones "
                "correlate. So the tests and each R² here compare only people for whom those "
                f"periods are the same{comparable * (not min_cell())}."
            )
        return lines

    def about_association(self) -> list[str]:
        """Say which domains go together."""
        evidence = self.evidence
        if len(self.words) == 2:
            both = in_words(self.words)
            if evidence.associated[0, 1]:
                return [f"{both} are {self._weakly(0, 1)}associated ({self._figures(0, 1)})."]
            return [f"The correlation of {both} is {self._too_low()} ({self._figures(0, 1)})."]
        if not evidence.associated.any():
            p, q = max(combinations(evidence.everything, 2), key=evidence.strength.__getitem__)
            return [
                f"Every correlation is {self._too_low()}. The strongest is that of "
                f"{self.words[p]} and {self.words[q]} ({self._figures(p, q)})."
            ]
        lines = [line for block in evidence.blocks for line in self._about_block(block)]
        return lines + [self._about_alone(p) for p in evidence.alone]

    def _about_block(self, block: Run) -> list[str]:
        pairs = list(combinations(block, 2))
        figures = f"r = {_span([self.evidence.association.r[pair] for pair in pairs])}"
        if self.evidence.is_stratified:
            figures += f", against {_span([self.evidence.by_chance[p] for p in pairs])} by chance"
        lines = [f"{self._named(block)} form a block ({figures})."]
        partners = {p: self._closest(p, block) for p in block}
        if weak := [p for p, q in partners.items() if self._weakly(p, q)]:
            whose = "their" if len(weak) == len(block) else f"for {self._named(weak)} the"
            lines.append(f"However, {whose} association is weak.")
        return lines

    def _about_alone(self, p: int) -> str:
        q = self._closest(p, self.evidence.everything)
        if not self.evidence.associated[p, q]:
            return (
                f"{self.words[p]} stands alone: its strongest correlation, with {self.words[q]}, "
                f"is {self._too_low()} ({self._figures(p, q)})."
            )
        return (
            f"{self.words[p]} is {self._weakly(p, q)}associated with {self.words[q]} "
            f"({self._figures(p, q)}). But no typology that was tried serves them together, so "
            f"{self.words[p]} stands alone."
        )

    def _closest(self, p: int, among: Run) -> int:
        evidence = self.evidence
        others = [q for q in among if q != p]
        return max(others, key=lambda q: (evidence.associated[p, q], evidence.strength[p, q]))

    def _weakly(self, p: int, q: int) -> str:
        return "weakly " if self.evidence.strength[p, q] < self.evidence.min_correlation else ""

    def _too_low(self) -> str:
        is_tested = self.evidence.p_value is not None
        return "within chance" if is_tested else f"below {self.evidence.min_correlation:g}"

    def _figures(self, p: int, q: int) -> str:
        evidence = self.evidence
        text = f"r = {_two(evidence.association.r[p, q])}"
        if evidence.is_stratified:
            text += f", against {_two(evidence.by_chance[p, q])} by chance"
        if evidence.p_value is not None:
            text += f"; {'adjusted ' * (len(self.words) > 2)}p = {evidence.p_value[p, q]:.2g}"
        return text

    def about_fit(self, fit: pl.DataFrame) -> str:
        """Say how far the joint distance resembles the domains."""
        whole = fit.filter(pl.col("without").is_null())
        r = whole["r"].to_numpy()
        ends = [f"{_two(r[p])} with {self.words[p]}" for p in np.argsort(r, kind="stable")[[0, -1]]]
        text = f"The joint distance correlates from {ends[0]} to {ends[1]}"
        text += f" (mean squared correlation {_two(whole['mean_ssc'][0])})"
        if self.evidence.verdict == "no_evidence":
            text += "; it is made from the domains, so that is no sign of association"
        return f"{text}."

    def about_partition(self, k: int, ks: Sequence[int], dispersion: pl.DataFrame) -> list[str]:
        """Say what the joint partition into k clusters, chosen from `ks`, describes."""
        evidence = self.evidence
        describing = evidence.serving(evidence.everything)
        text = f"The joint partition has {counted(k, 'cluster')}"
        if len(ks) > 1 and 0 < len(describing) < len(ks):
            text += f": of the numbers that fit every domain ({_numbers(describing)}), "
            text += "this has the widest silhouette"
        elif len(ks) > 1:
            text += f", which have the widest silhouette of k = {_numbers(ks)}"
        lines = [f"{text}."]
        if evidence.verdict == "no_evidence":
            return [*lines, "Its clusters may only cross the types that each domain has anyway."]

        row = evidence.ks.index(k)
        described = evidence.described(evidence.everything)[row]
        scores = zip(evidence.r2(evidence.everything)[row], evidence.ceiling[row], strict=True)
        shown = [
            f"{word} (R² {_two(r2)}; clustered alone, {_two(ceiling)})"
            for word, (r2, ceiling) in zip(self.words, scores, strict=True)
        ]
        if good := [shown[p] for p in np.flatnonzero(described)]:
            lines.append(f"It describes {in_words(good)}.")
        if poor := [shown[p] for p in np.flatnonzero(~described)]:
            lines.append(f"It fails to describe {in_words(poor, 'or')}.")
        if poor and evidence.verdict == "joint":
            lines.append(f"With {_numbers(describing)} clusters it would describe every domain.")
        for p in np.flatnonzero(described).tolist():
            own = dispersion.filter(distance=evidence.association.names[p])
            if loose := own.filter(pl.col("ratio") >= _LOOSE)["cluster"].cast(pl.String).to_list():
                subject = "Clusters {} are" if len(loose) > 1 else "Cluster {} is"
                lines.append(
                    f"{subject.format(in_words(loose))} no more alike in {self.words[p]} than the "
                    "whole sample."
                )
        return lines

    def about_reduced(self, run: Run, k: int, column: str) -> str:
        """Say what the partition of some of the domains explains, of them and of the others."""
        r2 = self.evidence.r2(run)[self.evidence.ks.index(k)]
        others = [p for p in self.evidence.everything if p not in run]
        return (
            f"On {self._named(run)} alone, {counted(k, 'cluster')} (column {column!r}) reach an R² "
            f"of {_span(r2[list(run)])} there, and of {_span(r2[others])} in {self._named(others)}."
        )

    def advice(self) -> str:
        """Put the verdict into words."""
        evidence = self.evidence
        if evidence.verdict == "no_evidence":
            return (
                "There is no evidence that the domains are associated, so nothing here supports "
                "a joint analysis. Analyse each on its own."
            )
        if evidence.verdict == "separate":
            return (
                f"There is association, but typologies of {_numbers(evidence.ks)} clusters mostly "
                "fail to describe all the associated domains. Analyse each on its own, and "
                "compare their clusters with crosstab()."
            )
        if evidence.verdict == "joint":
            text = "A joint analysis of all the domains is supported."
            if any(
                self._weakly(p, self._closest(p, evidence.everything)) for p in evidence.everything
            ):
                text += (
                    " Where association is weak, clusters largely cross the domains' own types, "
                    "or one type matches several: the index plot shows which."
                )
            return text
        return f"The domains do not all belong in one typology. Consider analysing {self._plan()}."

    def about_subgroup(self, where: str) -> str:
        """Give a subgroup's verdict in a sentence."""
        evidence = self.evidence
        size = counted(evidence.association.group.n, "person", "people")
        verdicts = {
            "joint": "a joint analysis of all the domains is supported",
            "blocks": f"consider analysing {self._plan()}",
            "separate": "there is association, but no one typology serves",
            "no_evidence": "there is no evidence that the domains are associated",
        }
        drawn = "a sample of " * evidence.association.group.sampled
        return f"W{where.strip()[1:]} ({drawn}{size}), {verdicts[evidence.verdict]}."

    def _plan(self) -> str:
        parts = [f"{self._named(block)} jointly" for block in self.evidence.blocks]
        if alone := self.evidence.alone:
            parts.append(f"{self._named(alone)} {'each ' * (len(alone) > 1)}on its own")
        return "; ".join(parts)

    def _named(self, domains: Sequence[int]) -> str:
        return in_words([self.words[p] for p in domains])


def about_differences(difference: pl.DataFrame, by: str, words: Mapping[str, str]) -> list[str]:
    """Say which correlations differ between subgroups, after Bonferroni's adjustment."""
    tested = difference.drop_nulls("p_value")
    if tested.is_empty():
        return []
    clear = tested.filter(pl.col("p_value") * tested.height <= SIGNIFICANT).sort(
        "p_value", "a", "b"
    )
    if clear.is_empty():
        return [f"No correlation differs between the groups of {by} by more than chance."]
    row = clear.row(0, named=True)
    text = (
        f"{words[row['a']]} and {words[row['b']]} correlate at {_two(row['r'])} where {by} is "
        f"{row['group']!r}, and at {_two(row['r_other'])} where it is {row['other']!r}. That "
        "difference is beyond chance"
    )
    if clear.height > 1:
        text += f", like {clear.height - 1:,} more of the {tested.height:,} comparisons"
    return [f"{text}."]


def _two(value: float) -> str:
    return f"{round(float(value), 2) + 0.0:.2f}"  # Adding 0 takes the sign off -0.00.


def _span(values: Sequence[float] | np.ndarray) -> str:
    return " to ".join(dict.fromkeys(_two(end) for end in (min(values), max(values))))


def _numbers(ks: Sequence[int]) -> str:
    return numbers_in_words(ks, "or")
