"""CSV and TSV files, plain or gzipped, in any common encoding and dialect."""

import codecs
import csv
import gzip
import io
import re
from itertools import islice
from pathlib import Path

import polars as pl

from polars_seq.core.errors import SeqError
from polars_seq.io.cells import Conventions, typed_table
from polars_seq.io.encodings import encoding_of
from polars_seq.io.headers import SAMPLE_ROWS, find_header, tidy_rows
from polars_seq.io.options import Options

_SEPARATORS = (",", ";", "\t", "|")
# Larger files are streamed, and their encoding and layout are judged on this many bytes.
HEAD_BYTES = 16_000_000
_SAMPLE_CHARACTERS = 1_000_000
_DIALECT_CHARACTERS = 20_000
_QUOTED = r'"(?:[^"]++|"")*+"'
_GZIP = b"\x1f\x8b"


def scan_delimited(path: Path, options: Options) -> pl.LazyFrame:
    """Scan a text file. Only a small one, or one that polars cannot parse as it is, is held."""
    source = repr(path.name)
    head = _bytes(path, HEAD_BYTES)
    is_whole = len(head) < HEAD_BYTES
    encoding = options.encoding or encoding_of(head, source)
    start = head[: 4 * _SAMPLE_CHARACTERS + 4]  # No character takes more than four bytes.
    sample = _decoded(start, encoding, source, final=False)[:_SAMPLE_CHARACTERS]
    is_cut = len(sample) == _SAMPLE_CHARACTERS
    separator = options.separator or _separator(sample)
    data: Path | bytes = head if is_whole else path
    is_utf8 = codecs.lookup(encoding).name in ("ascii", "utf-8", "utf-8-sig")
    is_aligned = separator == " " and _is_spaced_table(sample, None)
    if not is_utf8 or _plain(sample, separator, is_aligned) != sample:
        data = _plain(_decoded(_bytes(path), encoding, source), separator, is_aligned).encode()
        sample = _plain(sample, separator, is_aligned)
    limit = SAMPLE_ROWS + (options.header_row or 0)
    reader = csv.reader(io.StringIO(sample, None), delimiter=separator)
    lines_read = [0]  # A row may have several lines.
    rows = []
    for row in islice(reader, limit):
        rows += tidy_rows([row])
        lines_read.append(reader.line_num)
    if is_cut and 1 < len(rows) < limit:
        rows.pop()  # It may be cut short.
    header = find_header(rows, options.header_row, source, quoted='"' in sample)
    width = max(map(len, [header.names, *rows[header.row :]]))
    cells = pl.scan_csv(
        data,
        has_header=False,
        separator=separator,
        skip_lines=lines_read[header.row],
        # One spare column catches a row that is too long, so that the message can quote it.
        schema={str(place): pl.String for place in range(width + 1)},
        missing_columns="insert",
        raise_if_empty=False,
        glob=False,
    )
    # R quotes its text but not its NA.
    edge = re.escape(separator)
    by_r = sample.startswith('"') and bool(re.search(rf"{edge}NA({edge}|\r?$)", sample, re.M))
    conventions = Conventions(source, options, separator, by_r)
    try:
        return typed_table(
            cells.collect() if is_whole or options.hold else cells, header, conventions
        )
    except pl.exceptions.PolarsError as error:
        raise SeqError(
            f"{source} is not a well-formed table, separated by {separator!r} and encoded as "
            f'{encoding}. Look for a quote (") that is not closed and for a row with more cells '
            f"than the header, or pass separator= or encoding=. ({str(error).splitlines()[0]:.200})"
        ) from error


def _bytes(path: Path, size: int = -1) -> bytes:
    with path.open("rb") as file:
        is_gzipped = file.read(2) == _GZIP
    with gzip.open(path) if is_gzipped else path.open("rb") as file:
        return file.read(size)


def _decoded(data: bytes, encoding: str, source: str, *, final: bool = True) -> str:
    try:
        return codecs.getincrementaldecoder(encoding)().decode(data, final).removeprefix("\ufeff")
    except UnicodeError as error:
        raise SeqError(
            f"{source} is not text encoded as {encoding}. Pass encoding=, or give the file the "
            "extension of its format, such as .xlsx, .dta, .sav or .parquet."
        ) from error


def _separator(sample: str) -> str:
    if declared := re.match(r"sep=(.)\r?\n", sample):  # Excel's hint.
        return declared[1]
    # R's write.table(). A comma between digits may be a decimal sign.
    bare = re.sub(rf"{_QUOTED}|(?<=\d),(?=\d)", "", sample[:_DIALECT_CHARACTERS])
    has_others = any(separator in bare for separator in _SEPARATORS)
    if not has_others and (_is_spaced_table(sample, None) or _is_spaced_table(sample, " ")):
        return " "
    present = [separator for separator in _SEPARATORS if separator in sample]
    if len(present) < 2:  # Nothing to choose, so the detector's slow import is saved.
        return present[0] if present else ","
    import clevercsv

    lines = sample[: sample.find("\n", _DIALECT_CHARACTERS) + 1 or None]
    dialect = clevercsv.Detector().detect(lines.replace("\0", ""), delimiters=present)
    return (dialect and dialect.delimiter) or present[0]


def _is_spaced_table(sample: str, space: str | None) -> bool:
    """Tell whether one space, or a run of them (None), cuts the first lines into equal rows."""
    lines = "\n".join(re.sub(_QUOTED, "x", sample).strip().splitlines()[:SAMPLE_ROWS])
    table = max(re.split(r"\n\s*\n", lines), key=len)  # Below a title, if there is one.
    header, *body = (len(line.split(space)) for line in table.split("\n"))
    return header > 1 and set(body) in ({header}, {header + 1})  # R's row names have no header.


def _plain(text: str, separator: str, is_aligned: bool) -> str:
    """Remove what polars cannot parse: lines that end in CR alone, and spaces that only pad."""
    if "\r" in text:
        text = re.sub(r"\r(?!\n|\Z)", "\n", text)
    if is_aligned:
        return re.sub(rf"({_QUOTED})|^ +| +(?= |\r?$)", r"\1", text, flags=re.MULTILINE)
    if separator == " " or '"' not in text or (' "' not in text and '" ' not in text):
        return text
    edge = re.escape(separator)
    quoted = rf"(^|{edge}) *+({_QUOTED}) *+(?={edge}|\r?$)"
    return re.sub(quoted, r"\1\2", text, flags=re.MULTILINE)
