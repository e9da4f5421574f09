"""The encoding of text in a file that does not name it."""

import codecs
import re

from polars_seq.core.errors import warn

# A few words cannot tell the Latin code pages apart, so only the commonest is a candidate.
_EXPECTED = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_OTHERS = ("cp1251", "gb18030", "cp932", "cp949")
_NON_LATIN_WORD = re.compile(rb"[\x80-\xff]{4}")


def encoding_of(text: bytes, source: str) -> str:
    """Return the encoding of some text, with a warning if it is a less common one."""
    if text.isascii():
        return "utf-8"
    import chardet

    candidates = _EXPECTED + (_OTHERS if _NON_LATIN_WORD.search(text) else ())
    guess = chardet.detect(text, max_bytes=len(text), include_encodings=candidates)
    encoding = codecs.lookup(guess["encoding"] or "utf-8").name
    if encoding not in _EXPECTED:
        warn(f"{source} is read as {encoding}. If its letters look wrong, pass encoding=.")
    return encoding
