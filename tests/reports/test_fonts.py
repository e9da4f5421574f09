"""A report's PNG figures never show boxes for letters without saying so."""

import pytest

import polars_seq as ps


def test_a_letter_that_no_font_has_is_named(tmp_path):
    # A Tangut ideograph, for which hardly any computer has a font.
    careers = ps.datasets.careers(40, periods=8).seq.recode({"school": "\U00017000"})
    with pytest.warns(ps.SeqWarning, match="No installed font has"):
        careers.seq.describe_report(tmp_path / "report")
