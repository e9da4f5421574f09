import re

import polars as pl
import pytest

import polars_seq as ps
from tests.support import lives


def test_a_preview_draws_each_spell_at_its_length():
    preview = lives("AA.<", None, id=["<b>", "q"]).seq.preview()
    assert repr(preview) == "id <b>\n  seq: A 2 → * 1 → < 1\nid q\n  seq: no data"
    page = preview._repr_html_()
    assert re.findall(r'title="([^"]+)" style="width:([\d.]+)%', page) == [
        ("A: 1 to 2", "50.000"),
        ("missing: 3 to 3", "25.000"),
        ("&lt;: 4 to 4", "25.000"),
    ]
    assert "<b>" not in page


def test_a_result_shows_its_words_and_tables_as_text():
    choice = ps.Choice(4, "<pam>", "Take <four>.", pl.DataFrame({"<score>": ["<0.5>"]}))
    page = choice._repr_html_()
    for text in ("<p>Take &lt;four&gt;.</p>", ".k</code> 4", "&lt;pam&gt;", "&lt;score", "&lt;0.5"):
        assert text in page


def test_a_result_does_not_show_its_people():
    table = pl.DataFrame({"jaccard": [0.25]})
    result = ps.Stability(table, table, pl.DataFrame({"id": ["person-17"]}))
    page = result._repr_html_()
    assert "0.25" in page
    assert ".cases</code> 1 × 1" in page
    assert "person-17" not in page + repr(result)


def test_disclosure_control_refuses_a_preview():
    with ps.Config(min_cell=10), pytest.raises(ps.SeqError, match="shows people"):
        lives("AB").seq.preview()


def test_a_preview_takes_colours_by_domain():
    domains = ps.datasets.domains(1, n=5)
    shown = domains.seq.preview(colors={"d1": {"A": "#123456"}}).colors
    assert shown["d1"]["A"] == "#123456" != shown["d2"]["A"]
