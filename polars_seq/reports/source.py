"""Laying statements out as a person would: in chains, with long calls broken into lines."""

from collections.abc import Sequence
from dataclasses import dataclass

_WIDTH = 88
_INDENT = "    "


@dataclass(frozen=True)
class Call:
    """A function, or a method with its leading dot, and its arguments as Python."""

    name: str
    arguments: list[str]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(self.arguments)})"

    def lines(self, opening: str, indent: str) -> list[str]:
        """Write the call after an opening, with an argument a line if it is too long for one."""
        if len(line := f"{indent}{opening}{self}") <= _WIDTH:
            return [line]
        arguments = [f"{indent}{_INDENT}{argument}," for argument in self.arguments]
        return [f"{indent}{opening}{self.name}(", *arguments, f"{indent})"]


@dataclass(frozen=True)
class Statement:
    """``target = source`` and a chain of calls. Without a source, the first is a function."""

    target: str
    source: str
    calls: list[Call]

    def lines(self) -> list[str]:
        opening = f"{self.target} = {self.source}"
        if len(self.calls) == 1:
            return self.calls[0].lines(opening, "")
        if len(line := opening + "".join(map(str, self.calls))) <= _WIDTH:
            return [line]
        first, *others = self.calls
        chain = first.lines(self.source, _INDENT)
        chain += [line for call in others for line in call.lines("", _INDENT)]
        return [f"{self.target} = (", *chain, ")"]


def quoted(text: str) -> str:
    """Write text as a Python string, in double quotes unless it holds quotes of its own."""
    return repr(text) if {'"', "'"} & set(text) else f'"{repr(text)[1:-1]}"'


def source_of(parts: Sequence[str | Statement]) -> str:
    """Return a whole script. Steps that follow each other on one variable become a chain."""
    joined: list[str | Statement] = []
    for part in parts:
        last = joined[-1] if joined else None
        if isinstance(part, Statement) and isinstance(last, Statement):
            if part.target == last.target == part.source:
                part = Statement(last.target, last.source, [*last.calls, *part.calls])
            if part.target == last.target:  # It goes on from the last, or takes its place.
                joined.pop()
        joined.append(part)
    lines = [
        line for part in joined for line in ([part] if isinstance(part, str) else part.lines())
    ]
    body = "\n".join(lines).strip()
    return "import polars as pl\n\n" * ("pl." in body) + f"import polars_seq as ps\n\n{body}\n"
