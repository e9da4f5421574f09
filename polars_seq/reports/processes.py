"""Other processes of the same Python, which work for a report and end with it."""

import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import IO

from polars_seq.core.config import settings

# Where Python is embedded, as in Stata, the executable is the other program.
CAN_RUN = Path(sys.executable or "").name.lower().startswith("python")


def may_start_python() -> bool:
    return CAN_RUN and settings().threads > 1


def start_python(arguments: list[str], source: int | IO[bytes], stack: ExitStack) -> Popen[bytes]:
    """Start a process that ends with the `ExitStack`."""
    command = [sys.executable, "-P", *arguments]
    process = Popen(command, bufsize=2**20, stdin=source, stdout=PIPE, stderr=DEVNULL)
    stack.callback(_end, process)
    return process


def _end(process: Popen[bytes]) -> None:
    with suppress(OSError), process:  # Its pipes close, perhaps on a line that is half written.
        process.kill()
