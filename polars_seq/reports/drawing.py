"""Drawing a report's figures while the analysis goes on.

vl-convert holds the GIL, so it takes other processes: one lays charts out, and pipes them to one
that paints them. Those of `multiprocessing` would run the user's script again.
"""

import functools
import json
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from subprocess import PIPE, Popen
from typing import IO, NamedTuple, ParamSpec, TypeVar, cast

from altair.utils.schemapi import debug_mode

from polars_seq.matrices.tasks import awaited, progress_bar
from polars_seq.plots.output.figure import Figure
from polars_seq.plots.output.fonts import check_letters, unusual_letters
from polars_seq.plots.output.layout import fold_wide_tables
from polars_seq.plots.output.specs import Spec
from polars_seq.reports import converter
from polars_seq.reports.processes import may_start_python, start_python

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Pictures(NamedTuple):
    """A figure in both formats."""

    svg: str
    png: bytes


class _Pipeline:
    """The two processes, which end with the `ExitStack`."""

    def __init__(self, stack: ExitStack) -> None:
        self._writer = stack.enter_context(ThreadPoolExecutor(1, "polars_seq"))
        self._reader = stack.enter_context(ThreadPoolExecutor(1, "polars_seq"))
        first = _start("lay_out", PIPE, stack)
        with cast(IO[bytes], first.stdout) as layouts:
            second = _start("paint", layouts, stack)
        self._input = cast(IO[bytes], first.stdin)
        self._output = cast(IO[bytes], second.stdout)
        self._sent: dict[int, tuple[Figure, Future[bytes]]] = {}

    def send(self, figure: Figure) -> None:
        if id(figure) not in self._sent:
            line = json.dumps(_specification(figure)) + "\n"
            self._writer.submit(self._write, line.encode())
            self._sent[id(figure)] = (figure, self._reader.submit(self._output.readline))

    def receive(self, figure: Figure) -> Pictures | None:
        """Wait for a figure that was sent. None if a process has failed."""
        try:
            svg, png = json.loads(awaited(self._sent[id(figure)][1]))
        except ValueError:
            return None
        return Pictures(svg, bytes.fromhex(png))

    def _write(self, line: bytes) -> None:
        self._input.write(line)
        self._input.flush()


def _specification(figure: Figure) -> Spec:
    return fold_wide_tables(figure.to_dict(validate=False))


def _start(stage: str, source: int | IO[bytes], stack: ExitStack) -> Popen[bytes]:
    return start_python([converter.__file__, stage], source, stack)


_pipeline: ContextVar[_Pipeline | None] = ContextVar("pipeline", default=None)


def draws_ahead(report: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let a function that writes a report have its figures drawn as it makes them."""

    @functools.wraps(report)
    def drawing(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        # Altair would check each part of a chart as it is built, for longer than it takes to draw.
        with debug_mode(False), ExitStack() as stack:
            if may_start_python():
                with suppress(OSError):
                    stack.callback(_pipeline.reset, _pipeline.set(_Pipeline(stack)))
            return report(*arguments, **options)

    return drawing


def draw_ahead(figure: Figure) -> None:
    """Begin to draw a figure that `pictures_of` will be asked for."""
    if pipeline := _pipeline.get():
        pipeline.send(figure)


def pictures_of(figures: Sequence[Figure]) -> list[Pictures]:
    """Return the figures' pictures, drawing here whatever the other processes have not."""
    for figure in figures:
        draw_ahead(figure)
    pipeline = _pipeline.get()
    drawn = []
    with progress_bar("Figures", len(figures)) as advance:
        for figure in figures:
            pictures = pipeline.receive(figure) if pipeline else None
            # Only this process has the fonts that the user registered for other scripts.
            if pictures is None or unusual_letters(pictures.svg):
                svg = converter.lay_out(_specification(figure))
                pictures = Pictures(svg, converter.paint(svg))
            drawn.append(pictures)
            advance(1)
    check_letters("".join(pictures.svg for pictures in drawn))
    return drawn
