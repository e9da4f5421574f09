"""The file that a user asked for: checked first, and then written whole or not at all."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from polars_seq.core.errors import SeqError, absolute_path, listing
from polars_seq.study.files import move_into_place, temporary_file


def checked_target(
    path: str | os.PathLike[str], suffixes: Sequence[str], *, overwrite: bool
) -> Path:
    """Return the absolute path, refusing an unknown format, and a file that is in the way."""
    target = absolute_path("path", path)
    if target.suffix.lower() not in suffixes:
        raise SeqError(f"{target.name!r} must end in one of {listing(suffixes)}, for its format.")
    if target.exists() and not overwrite:
        raise SeqError(f"{target} exists. Choose another path, or pass overwrite=True.")
    return target


@contextmanager
def written_whole(target: Path) -> Iterator[Path]:
    """Yield a private file to write, which then takes the target's place."""
    try:
        with temporary_file(target.parent) as temporary:
            yield temporary
            move_into_place(temporary, target)
    except (OSError, pl.exceptions.ComputeError) as error:  # The second is a full disk, in Parquet.
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise SeqError(
            f"{target} cannot be written: {cause}. Check that its folder exists "
            "and has room, and that no program has the file open."
        ) from error
