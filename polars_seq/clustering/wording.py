"""Methods, partitions and null models in words, for explanations and legends."""

from collections.abc import Iterable, Sequence

METHOD_LABELS = {
    "pam": "PAM",
    "pam_ward": "PAM from Ward",
    "ward": "Ward",
    "ward_d": "Ward on plain distances",
    "average": "Average linkage",
    "complete": "Complete linkage",
}
NULL_LABELS = {
    "markov": "one Markov chain with the data's transition rates",
    "combined": "spells of random order and duration",
    "sequencing": "the data's spells in random order",
    "duration": "each person's spells with random durations",
    "stateindep": "each period's states drawn independently",
}


def method_in_words(method: str) -> str:
    """Name a method, or a cluster column, within a sentence."""
    label = METHOD_LABELS.get(method, repr(method) if method else "the one")
    return label.lower() if label.endswith("linkage") else label


def partition_in_words(method: str, k: int) -> str:
    return f"{method_in_words(method)} with {k} clusters"


def in_words(items: Sequence[str], last: str = "and") -> str:
    """Join items as in "a, b and c"."""
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def numbers_in_words(numbers: Iterable[int], last: str = "and") -> str:
    """Spell whole numbers as "2 to 15" if they have no gap, and else list them."""
    ordered = sorted(set(numbers))
    if len(ordered) > 2 and ordered[-1] - ordered[0] == len(ordered) - 1:
        return f"{ordered[0]} to {ordered[-1]}"
    return in_words([str(each) for each in ordered], last)
