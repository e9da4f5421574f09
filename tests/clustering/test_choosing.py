"""Choosing k from a table of criteria."""

import polars as pl
import pytest

import polars_seq as ps

TABLE = pl.DataFrame(
    {
        "method": "pam",
        "k": [2, 3, 2, 3],
        "distance": ["work", "work", "family", "family"],
        "silhouette": [0.6, 0.4, 0.1, 0.3],
        "hubert_c": [0.2, 0.1, 0.2, 0.1],
    }
)


def test_the_silhouette_outvotes_hubert_c_and_distances_are_averaged():
    assert TABLE.seq.choose_k("work").ranking["score"].to_list() == pytest.approx([2 / 3, 1 / 3])
    assert [TABLE.seq.choose_k(on).k for on in ("work", "family", None)] == [2, 3, 3]
    assert "No larger k was tried" in str(TABLE.seq.choose_k())


def test_a_lone_sampled_partition():
    said = str(TABLE.head(1).drop("silhouette").with_columns(sampled=True).seq.choose_k())
    assert said == (
        "The only partition scored is PAM with 2 clusters. "
        "The criteria were estimated from a sample."
    )


def test_tables_that_cannot_be_read():
    with pytest.raises(ps.SeqError, match="several rows for one method"):
        TABLE.drop("distance").seq.choose_k()
    with pytest.raises(ps.SeqError, match="two or more clusters"):
        TABLE.with_columns(k=1).head(1).seq.choose_k()
