"""`Study`: a folder of tables with their matrices, which outlives the process."""

import builtins
import contextlib
import copy
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self, TypeVar

import polars as pl

from polars_seq.core.errors import SeqError, absolute_path, listing, warn
from polars_seq.core.typing import AnyFrame
from polars_seq.matrices.matrix_file import (
    MatrixFile,
    discarded_matrices,
    is_unfinished,
    matrix_files,
    remove_matrix,
)
from polars_seq.matrices.scratch import file_lock, remove
from polars_seq.matrices.store import study_folders
from polars_seq.queries.sql_text import named_tables, plain_client_script
from polars_seq.study import manifest
from polars_seq.study.entries import ARRAYS, Subset
from polars_seq.study.files import TEMPORARY_SUFFIX, refuse_links, write_atomically
from polars_seq.study.manifest import MANIFEST, TABLE_FILE, Record, read_contents, write_contents
from polars_seq.study.models import Model, read_model, remove_table, tables_to_save
from polars_seq.study.tables import MATRICES, TABLES, cut_orphans, read_table, write_table

Result = TypeVar("Result")
_LOCK = "write.lock"
_VIEWS = "views.sql"
_ARRAY_FILE = re.compile(r"[0-9a-f]{64}\.npy")
_LISTING: Record = {
    "kind": pl.String,
    "name": pl.String,
    "rows": pl.Int64,
    "bytes": pl.Int64,
    "complete": pl.Boolean,
    "used_by": pl.List(pl.String),
}


class Study:
    """A folder that keeps tables, and what their distance columns need, between runs.

    The folder is made on the first save, readable by its owner alone, and may be moved or copied.
    Inside ``with study:``, matrices are computed straight into it, so that the same call resumes
    from the finished blocks after an interruption.

    Examples
    --------
    >>> with ps.Study("lives") as study:
    ...     study.save("careers", ps.datasets.careers(50, periods=24).seq.om())
    >>> ps.Study("lives").table("careers").seq.matrix().shape
    (50, 50)
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = absolute_path("A study's path", path)
        self._matrices = self.path / MATRICES
        self._exists()

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r})"

    def __contains__(self, name: object) -> bool:
        return name in self.tables()

    def __enter__(self) -> Self:
        has_folders = all((self.path / name).is_dir() for name in (TABLES, ARRAYS, MATRICES))
        # A study that cannot be written is still worth reading, and fails if it is saved to.
        if not self._exists() or (os.access(self.path, os.W_OK) and not has_folders):
            with self._writing():
                pass
        study_folders.set((*study_folders.get(), self._matrices))
        return self

    def __exit__(self, *exception: object) -> None:
        study_folders.set(study_folders.get()[:-1])

    def save(self, name: str, frame: "AnyFrame | Model", *, matrices: bool = True) -> None:
        """Keep a frame or a fitted model under a name, replacing any of that name, wholly or not.

        A model's `frame` is the table ``name``, and its others are ``name_transitions`` and so on.

        Of a frame's matrices only its own rows are kept, so people who were filtered out do not
        reach the study. Its handles then change, unless a saved table already has the whole matrix.

        Parameters
        ----------
        matrices
            Whether to copy the values of stored matrices too. Without them the study is small,
            and distances are computed again, with the same results, when they are next needed.
        """
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise SeqError(f"A table's name must be printable text, not {name!r}.")
        frames, model = tables_to_save(name, frame)
        with self._writing() as contents:
            remove_table(name, contents)
            subsets = []
            for each, table in frames.items():
                _check_unused(each, name, contents)
                subsets += write_table(self.path, each, table, contents)
            if model:
                contents["tables"][name]["model"] = model
            self._cut_orphans(contents)
            # The commit may remove a whole matrix, which Windows then cannot go on reading.
            held = matrix_files(self._matrices)
            urgent = [s for s in subsets if s.is_cut and s.whole.matrix.recipe.id in held]
            for subset in urgent if matrices else ():
                self._save_values(subset)
        for subset in subsets if matrices else ():
            if subset not in urgent:
                self._save_values(subset)
        # Inside ``with study:``, the whole matrix was computed into the folder.
        for recipe in {s.whole.matrix.recipe.id for s in subsets} - _users(contents).keys():
            if recipe in matrix_files(self._matrices):
                remove_matrix(self._matrices, recipe)
        self._finish_removals()

    def table(self, name: str) -> pl.DataFrame:
        """Return a saved frame, with its types, the order of its states and working handles."""
        return self._named(name, read_table)

    def model(self, name: str) -> Model:
        """Return a saved model, from `hmm`, `markov_mixture` or `survival`."""
        return self._named(name, read_model)

    def _named(self, name: str, read_item: Callable[[Path, str, Record], Result]) -> Result:
        def read(contents: Record) -> Result:
            if not isinstance(name, str) or name not in contents["tables"]:
                raise self._unknown(name, contents)
            return read_item(self.path, name, contents)

        return self._reading(read)

    def tables(self) -> builtins.list[str]:
        """Return the names of the tables, sorted."""
        return sorted(read_contents(self.path)["tables"]) if self._exists() else []

    def sql(self, query: str, /, **frames: AnyFrame) -> pl.DataFrame:
        """Run a query over the saved tables and any further frames, as `ps.sql` does."""
        from polars_seq.queries.sql import sql

        def read(contents: Record) -> dict[str, pl.DataFrame]:
            names = named_tables(query, [*contents["tables"], *frames])
            return {n: read_table(self.path, n, contents) for n in names if n not in frames}

        return sql(query, **self._reading(read), **frames)

    def list(self) -> pl.DataFrame:
        """Return ``kind, name, rows, bytes, complete, used_by`` for each table and matrix file.

        A matrix that no table uses was computed inside ``with study:`` and not saved since.
        """
        contents = read_contents(self.path) if self._exists() else manifest.empty_contents()
        users = _users(contents)
        rows: builtins.list[tuple[object, ...]] = []
        for name, table in sorted(contents["tables"].items()):
            size = _size(self.path / TABLES / table["file"])
            rows.append(("table", name, table["rows"], size, size is not None, []))
        for name, path in matrix_files(self._matrices).items():
            n = contents["recipes"].get(name, {}).get("size")
            rows.append(
                ("matrix", name, n, _size(path), not is_unfinished(path), users.get(name, []))
            )
        return pl.DataFrame(rows, schema=_LISTING, orient="row")

    def drop(self, name: str) -> None:
        """Remove a table or model, with the matrices that only it uses; or one matrix file.

        A matrix file is a cache, so the tables that use it keep working.
        """
        read_contents(self.path)
        with self._writing() as contents:
            if isinstance(name, str) and name in contents["tables"]:
                remove_table(name, contents)
                self._cut_orphans(contents)
            elif isinstance(name, str) and name in matrix_files(self._matrices):
                if not remove_matrix(self._matrices, name):
                    raise SeqError(f"Matrix {name} is being computed. Drop it when that has ended.")
            else:
                raise self._unknown(name, contents)
        self._finish_removals()

    def _finish_removals(self) -> None:
        """Remove the matrices that Windows kept because they were open, or say that they stay."""
        for recipe in discarded_matrices(self._matrices):
            if remove_matrix(self._matrices, recipe) and recipe in matrix_files(self._matrices):
                warn(
                    f"Matrix {recipe} cannot be removed from {self.path} while a program has it "
                    "open, and may hold the distances of people who are in no table. Close that "
                    "program, then save or drop anything, before you share the study."
                )

    def _exists(self) -> bool:
        """Tell whether there is a study, refusing one too new and a folder that is not ours."""
        try:
            names = [path.name for path in self.path.iterdir()]
        except FileNotFoundError:
            return False
        except OSError as error:
            raise SeqError(f"{self.path} cannot be a study's folder: {error.strerror}.") from error
        if (self.path / MANIFEST).exists():
            refuse_links(self.path)
            read_contents(self.path)
            return True
        if foreign := sorted(n for n in names if n != _LOCK and not n.startswith(".")):
            raise SeqError(
                f"{self.path} holds {listing(foreign, 3)} but no {MANIFEST}, so it is not a study. "
                "Give a new or empty folder, or restore that file."
            )
        return False

    def _reading(self, read: Callable[[Record], Result]) -> Result:
        """Read one version of the study, without a lock: start again if a writer removes it."""
        contents = read_contents(self.path)
        refuse_links(self.path)
        while True:
            try:
                return read(contents)
            except SeqError:
                if (newer := read_contents(self.path)) == contents:
                    raise
                contents = newer

    @contextlib.contextmanager
    def _writing(self) -> Iterator[Record]:
        """Yield the contents to the one writer, and commit them if no error comes."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            refuse_links(self.path)
            with file_lock(self.path / _LOCK):
                if not self._exists():
                    write_contents(self.path, manifest.empty_contents())
                for name in (TABLES, ARRAYS, MATRICES):
                    (self.path / name).mkdir(mode=0o700, exist_ok=True)
                before = read_contents(self.path)
                try:
                    yield (contents := copy.deepcopy(before))
                    write_contents(self.path, manifest.pruned(contents))
                finally:
                    with contextlib.suppress(OSError):  # The next writer tidies what is left.
                        self._tidy(before)
        except (OSError, pl.exceptions.PolarsError) as error:
            raise SeqError(
                f"Nothing was saved in {self.path}, and what it held is intact: {error}"
            ) from error

    def _tidy(self, before: Record) -> None:
        """Remove the files, of ours, that the committed contents do not need."""
        contents = read_contents(self.path)
        needed = {table["file"] for table in contents["tables"].values()}
        needed |= {f"{digest}.npy" for digest in manifest.arrays_of(contents)}
        if contents != before:
            remove(self.path / _VIEWS)  # If no new one can be written, none is better than this.
        for folder, pattern in ((TABLES, TABLE_FILE), (ARRAYS, _ARRAY_FILE)):
            files = (self.path / folder).iterdir()
            remove(*(p for p in files if pattern.fullmatch(p.name) and p.name not in needed))
        for folder in ("", TABLES, ARRAYS):
            remove(*(self.path / folder).glob(f".*{TEMPORARY_SUFFIX}"))
        for recipe in _users(before).keys() - _users(contents).keys():
            remove_matrix(self._matrices, recipe)
        if contents != before or not (self.path / _VIEWS).exists():
            try:
                write_atomically(
                    self.path / _VIEWS, plain_client_script(TABLES, contents["tables"])
                )
            except OSError as error:
                if contents != before:
                    warn(f"The tables are saved, but not {_VIEWS} ({error.strerror}). Save again.")

    def _cut_orphans(self, contents: Record) -> None:
        for subset in cut_orphans(self.path, contents):
            if subset.whole.matrix.recipe.id in matrix_files(self._matrices):
                self._save_values(subset)

    def _save_values(self, subset: Subset) -> None:
        matrix = subset.entry.matrix
        file = MatrixFile(matrix, self._matrices)
        try:
            if matrix.stored is None and file.is_whole():
                return
            if (values := subset.values()) is None:
                return
            with file_lock(file.lock_path):
                if not file.is_whole():
                    file.copy(values)
        except OSError as error:
            file.remove()
            warn(
                f"The table is saved, but not its {matrix.n_bytes / 1e9:.3g} GB matrix "
                f"({error.strerror}), whose distances will be computed again when needed."
            )

    def _unknown(self, name: object, contents: Record) -> SeqError:
        held = listing(sorted(contents["tables"]), 20) or "none"
        return SeqError(f"The study in {self.path} has no table {name!r}. It has {held}.")


def _check_unused(table: str, saved: str, contents: Record) -> None:
    for other in contents["tables"]:
        if table != saved and other.lower() == table.lower():
            raise SeqError(
                f"The model {saved!r} needs the name {other!r} for one of its tables, but the "
                "study has such a table. Drop that, or choose another name."
            )
        if other.lower() == table.lower():
            raise SeqError(
                f"The study has a table {other!r}, which SQL cannot tell from {table!r}. "
                "Use the same spelling to replace it, or another name."
            )


def _users(contents: Record) -> dict[str, list[str]]:
    """Return the tables that use each matrix."""
    users: dict[str, list[str]] = {}
    for name, table in sorted(contents["tables"].items()):
        for recipe in {contents["entries"][key]["recipe"] for key in table["lineage"]}:
            users.setdefault(recipe, []).append(name)
    return users


def _size(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except OSError:
        return None
