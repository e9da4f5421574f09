"""Whether the deviant cases are those who lie between soft clusters."""

import numpy as np
import polars as pl

from polars_seq.clustering.soft.columns import membership_columns
from polars_seq.clustering.soft.quality import highest_and_margin
from polars_seq.core.errors import SeqError, real_number
from polars_seq.core.frames import read_columns
from polars_seq.core.groups import group_sums
from polars_seq.core.typing import AnyFrame, Array, Floats
from polars_seq.deviance.flags import FLAGS, flag_columns
from polars_seq.sequences.weights import read_weights, weight_columns
from polars_seq.stats.f_ratios import quotient


def deviance_memberships(
    frame: AnyFrame, membership: str = "membership", *, threshold: float = 0.5, prefix: str = ""
) -> pl.DataFrame:
    """Compare the memberships of the regular cases, and of those with each flag of `flag_deviant`.

    Returns ``flag, n, weight``; the mean of the ``highest`` membership, and of its ``margin`` over
    the second; the share that is ``ambiguous``; and ``of_ambiguous``, the share of all ambiguous
    people who are in this row. With a noise cluster, which counts in none of those,
    ``noise_membership`` is the mean membership in it.

    Parameters
    ----------
    membership
        The start of the names of the membership columns.
    threshold
        People are ambiguous if their highest membership is below this.
    prefix
        That of the columns of `flag_deviant`.

    Examples
    --------
    >>> careers = ps.datasets.careers(200, periods=36).seq.om().seq.fanny(3).seq.flag_deviant()
    >>> careers.seq.deviance_memberships()["flag"].to_list()
    ['regular', 'far_from_cluster', 'far_from_medoid', 'noise', 'deviant']
    """
    threshold = real_number("threshold", threshold, maximum=1)
    columns = membership_columns(frame, membership)
    names = flag_columns(frame, prefix)
    table = read_columns(frame, [*columns.names, *names, *weight_columns(frame)])
    shares = columns.read(table)
    known = np.logical_and.reduce([table[name].is_not_null().to_numpy() for name in names])
    known &= ~np.isnan(shares[0])
    if not known.any():
        raise SeqError("No row has both flags and memberships. Compute them on the same rows.")
    shares = shares[:, known]
    weights = read_weights(table, known)
    flags = [table[name].filter(known).to_numpy() for name in names]
    masks = [~flags[-1], *flags]

    def totals(values: Array) -> Floats:
        return np.array([group_sums(mask.astype(np.int64), values, 2)[1] for mask in masks])

    weight = totals(weights.values)
    highest, margin = highest_and_margin(shares[: columns.k])
    ambiguous = totals(weights.values * (highest < threshold))
    found = {
        "n": totals(weights.people),
        "weight": weight,
        "highest": quotient(totals(weights.values * highest), weight),
        "margin": quotient(totals(weights.values * margin), weight),
        "ambiguous": quotient(ambiguous, weight),
        "of_ambiguous": quotient(ambiguous, ambiguous[0] + ambiguous[-1]),
    }
    if columns.has_noise:
        found["noise_membership"] = quotient(totals(weights.values * shares[-1]), weight)
    return pl.DataFrame({"flag": ["regular", *FLAGS], **found}, nan_to_null=True)
