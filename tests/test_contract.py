"""What every public method, chart and expression promises. tests/contract/ has the table."""

import functools

import polars as pl
import pytest

import polars_seq as ps
from tests.contract import people
from tests.contract.methods import ENTRIES
from tests.contract.results import differences, nans, plain

pytestmark = pytest.mark.filterwarnings("ignore::polars_seq.SeqWarning")
every_method = pytest.mark.parametrize("name", ENTRIES)


def first_rows(n):
    return lambda frame: frame.head(n)


def copies_of_one_row(frame):
    copies = pl.concat([frame.head(1)] * 12)
    return copies.with_columns(id=pl.int_range(12)) if "id" in frame.columns else copies


# A sample, and what is done to it once the method's input has been prepared.
AWKWARD = {
    "empty": (lambda: people.ordinary().clear(), None),
    "one row": (lambda: people.ordinary().head(1), None),
    "one state": (people.one_state, None),
    "identical rows": (people.identical, None),
    "only null sequences": (people.all_null, None),
    "zero weights": (people.zero_weights, None),
    "filtered to nothing": (people.ordinary, first_rows(0)),
    "filtered to one row": (people.ordinary, first_rows(1)),
    "one row repeated": (people.ordinary, copies_of_one_row),
}
EQUIVALENT = {
    "nulls": (people.with_nulls, people.ordinary),
    "shuffled": (people.shuffled, people.ordinary),
    "frequency": (people.counted, people.repeated),
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@functools.cache
def prepared(prepare, sample):
    return prepare(sample())


@functools.cache
def outcome(name, sample):
    entry = ENTRIES[name]
    return comparable(entry, entry.call(prepared(entry.prepare, sample)))


def comparable(entry, result):
    return plain(
        entry.invariant(result) if entry.invariant else result, row_by_row=entry.row_by_row
    )


def test_every_public_method_has_an_entry():
    frame = pl.DataFrame()
    names = {name for name in dir(frame.seq) if name != "plot"}
    names |= {f"plot.{name}" for name in dir(frame.seq.plot)}
    names |= {f"expr.{name}" for name in dir(pl.col("a").seq)}
    assert sorted(names ^ set(ENTRIES)) == []


@every_method
def test_a_lazy_frame_gives_the_same_result(name):
    entry, eager = ENTRIES[name], outcome(name, people.ordinary)
    lazy = entry.call(prepared(entry.prepare, people.ordinary).lazy())
    assert eager
    assert not nans(eager)
    assert differences(comparable(entry, lazy), eager)[:5] == []


@every_method
@pytest.mark.parametrize("case", AWKWARD)
def test_an_awkward_sample_gives_a_result_without_nan_or_a_seq_error(name, case):
    entry, (sample, edit) = ENTRIES[name], AWKWARD[case]
    try:
        frame = prepared(entry.prepare, sample)
        result = plain(entry.call(edit(frame) if edit else frame))
    except ps.SeqError as error:
        assert str(error).strip()
    else:
        assert nans(result)[:5] == []


@pytest.mark.parametrize(
    ("name", "case"),
    [(name, case) for name in ENTRIES for case in EQUIVALENT if case not in ENTRIES[name].exempt],
)
def test_equivalent_samples_give_the_same_result(name, case):
    left, right = (outcome(name, sample) for sample in EQUIVALENT[case])
    assert differences(left, right)[:5] == []


@pytest.mark.parametrize("name", [name for name, entry in ENTRIES.items() if entry.row_by_row])
def test_rows_keep_their_order_and_a_lazy_frame_stays_lazy(name):
    entry = ENTRIES[name]
    frame = prepared(entry.prepare, people.shuffled)
    for given in (frame, frame.lazy()):
        result = entry.call(given)
        if isinstance(result, pl.DataFrame | pl.LazyFrame):
            assert type(result) is type(given)
            order = result.lazy().collect()["id"].unique(maintain_order=True)
            assert "order" in entry.exempt or order.equals(frame["id"].unique(maintain_order=True))
