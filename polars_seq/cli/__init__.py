"""The command ``polars-seq``."""

import atexit
import gc
import io
import re
import sys
import warnings
from collections.abc import Collection, Sequence

from polars_seq.cli.arguments import build_parser
from polars_seq.core.config import Config
from polars_seq.core.errors import SeqError, SeqWarning

# `name=`, `name=True` or `name='value'`, as a message spells a Python argument.
_ARGUMENT = re.compile(r"(?:ps\.Config\()?\b([a-z_]+)=(True|False|\[\]|'[\w-]+'|\.\.\.\))?")
_LIST = re.compile(r"\b(null_values|states)=\[('[^']*'(?:, '[^']*')*)\]")
_OPENING = re.compile(r"^([a-z_]+)(?= (?:must|gives|has|needs) )")
_LIMITS = ("threads", "memory_limit", "disk_limit", "scratch", "min_cell")
_RENAMED = {"kind": "weight_kind", "how='inner'": "join", "form": "text_form"}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if arguments is None:
        _spare_full_collections()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would write a file or pipe in its legacy code page, which lacks most letters.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    options = build_parser().parse_args(arguments)
    from polars_seq.cli import commands

    def say(kind: str, message: object) -> None:
        print(f"polars-seq: {kind}: {_in_options(str(message), vars(options))}", file=sys.stderr)

    try:
        limits = {name: getattr(options, name, None) for name in _LIMITS}
        with warnings.catch_warnings(), Config(**limits):
            warnings.simplefilter("default", SeqWarning)
            warnings.showwarning = lambda message, *_, **__: say("warning", message)
            getattr(commands, options.command)(options)
        sys.stdout.flush()  # A full disk shows only now.
    except (SeqError, OSError) as error:
        say("error", error)
        return 1
    except MemoryError:
        say("error", "The memory ran out. Set a lower memory_limit=.")
        return 1
    except KeyboardInterrupt:
        say("error", "Interrupted.")
        return 130
    return 0


def _spare_full_collections() -> None:
    """In our own process, seldom search all of the libraries' objects for cycles."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 1000)
    atexit.register(gc.freeze)


def _in_options(message: str, known: Collection[str]) -> str:
    """Spell the Python arguments that a message names as the command's options."""

    def option(match: re.Match[str]) -> str:
        name = _RENAMED.get(match[0]) or _RENAMED.get(match[1], match[1])
        value = match[2] or ""
        if name not in known or _LIST.match(match.string, match.start()):
            return match[0]
        flag = "--" + name.replace("_", "-")
        if value == "False":
            return f"--no-{flag[2:]}"
        if value == "[]":
            return f"{flag}=''"
        if value.startswith("'"):
            return f"{flag} {value[1:-1]}"
        # In "k=3", the value is what follows the match.
        following = match.string[match.end() : match.end() + 1]
        return flag if value or following in " ,.:;)" else f"{flag} "

    def listed(match: re.Match[str]) -> str:
        return f"--{match[1].replace('_', '-')}=" + ",".join(match[2][1:-1].split("', '"))

    message = _OPENING.sub(lambda name: name[1] + "=" * (name[1] in known), message)
    return _LIST.sub(listed, _ARGUMENT.sub(option, message))
