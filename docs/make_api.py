"""Write docs/api.md, and the methods in core/interface/chains.pyi: ``python docs/make_api.py``."""

import ast
import dataclasses
import inspect
import re
import textwrap
from pathlib import Path

import polars as pl

import polars_seq as ps

PAGE = Path(__file__).with_name("api.md")
STUB = Path(__file__).parents[1] / "polars_seq" / "core" / "interface" / "chains.pyi"
STUB_MARK = "# docs/make_api.py writes the rest, from the public functions.\n"
DESCRIPTORS = {"Frame": "_Step", "DataFrame": "_Table"}
INTRODUCTION = """\
# API reference

<!-- Written by docs/make_api.py from the docstrings. Edit those, and run it again. -->
<!-- fmt:off -->

Each `df.seq.name(...)` is also the typed function `ps.name(df, ...)`, and each
`df.seq.plot.name(...)` is `ps.plots.name(df, ...)`; `expr.seq.name(...)` is
`ps.expressions.name(expr, ...)`. `ps.__version__` is the installed version. The examples assume
`import polars as pl`, `import polars.selectors as cs` and `import polars_seq as ps`.

These parameters mean the same everywhere, so most entries leave them out:

| Parameter | Meaning |
|---|---|
| `sequence`, `distance` | A sequence or distance column. It may be left out if the frame has one. |
| `cluster` | Any column of groups. |
| `by` | Columns whose groups are treated apart; in the models, the explaining variables. |
| `name` | The name of the column that is added. |
| `overwrite` | Replace that column, and drop what was derived from it. |
| `prefix` | Text before the names of several columns that are added, or were. |
| `sample` | Estimate from this many people, and mark the result as sampled. |
| `seed` | Fixes whatever is random. |
| `colors`, `title` | A chart's colours, as a list or a mapping; its title. |
"""
# A heading for each subpackage that has public names, in the page's order.
TOPICS = {
    "io": "Reading files",
    "sequences": "Sequence columns",
    "imputation": "Gaps",
    "describe": "Descriptions",
    "measures": "Distances",
    "distances": "Distances",
    "matrices": "Settings and errors",
    "clustering": "Clusters",
    "deviance": "Deviant cases",
    "domains": "Joint analysis",
    "validation": "Validation",
    "regressions": "Regression",
    "discrepancies": "Discrepancy analysis",
    "comparisons": "Groups and pairs",
    "patterns": "Event patterns",
    "tables": "Tables",
    "markov": "Markov models",
    "reports": "Reports",
    "study": "Studies and SQL",
    "queries": "Studies and SQL",
    "core": "Settings and errors",
}
SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
TERM = re.compile(r"^(\S.*)\n((?:(?: {4}.*)?\n)*)", re.MULTILINE)


def page() -> str:
    """Return the whole reference."""
    topics = public_names()
    parts = [INTRODUCTION, "| Topic | Names |\n|---|---|"]
    for title, entries in topics.items():
        links = (f"[{call.split('.')[-1]}](#{call.replace('.', '').lower()})" for call in entries)
        parts[-1] += f"\n| {title} | {', '.join(links)} |"
    for title, entries in topics.items():
        parts += [f"## {title}", *(entry(call, item) for call, item in entries.items())]
    return "\n\n".join(part.strip() for part in parts) + "\n"


def public_names() -> dict[str, dict[str, object]]:
    """Return every public function and class by topic, under the way that it is called."""
    topics = {title: {} for title in TOPICS.values()}
    for name in sorted(ps.__all__, key=str.lower):
        item = inspect.unwrap(getattr(ps, name))
        if not inspect.ismodule(item):
            module = item.__module__.removeprefix("polars_seq.")
            title = next(TOPICS[start] for start in TOPICS if module.startswith(f"{start}."))
            is_method = inspect.isfunction(item) and "frame" in inspect.signature(item).parameters
            topics[title][f"{'df.seq' if is_method else 'ps'}.{name}"] = item
    for title, owner, module in (
        ("Expressions", "expr.seq", ps.expressions),
        ("Charts", "df.seq.plot", ps.plots),
        ("Simulated data", "ps.datasets", ps.datasets),
    ):
        topics[title] = {
            f"{owner}.{name}": getattr(module, name) for name in sorted(module.__all__)
        }
    return topics


def entry(call: str, item, level: str = "###") -> str:
    parts = [f"{level} `{call}`"]
    is_result = dataclasses.is_dataclass(item)
    if inspect.isfunction(item) or (not is_result and "__init__" in vars(item)):
        parts.append(f"```py\n{signature(call, item)}\n```")
    parts.append(markdown(inspect.getdoc(item)))
    if is_result:
        parts.append(fields(item))
    if inspect.isclass(item):
        for name, member in vars(item).items():
            if not name.startswith("_") and inspect.isfunction(member):
                parts.append(entry(f"{item.__name__}.{name}", member, "####"))
    return "\n\n".join(parts)


def signature(call: str, item) -> str:
    """Write a call as users do: without types, and without the frame that it is a method of."""
    found = inspect.signature(item)
    parameters = [each.replace(annotation=each.empty) for each in found.parameters.values()]
    own = parameters if call.startswith("ps.") else parameters[1:]
    text = f"{call}{found.replace(parameters=own, return_annotation=found.empty)}"
    return textwrap.fill(text, 92, subsequent_indent="    ", break_on_hyphens=False)


def fields(result: type) -> str:
    """List a dataclass's fields, each with the string that follows it in the source."""
    lines = []
    for node in ast.parse(inspect.getsource(result)).body[0].body[1:]:
        if isinstance(node, ast.AnnAssign):
            lines.append(f"- `{node.target.id}`")
        elif isinstance(node, ast.Expr):
            lines[-1] += f": {prose(' '.join(node.value.value.split()))}"
    return "\n".join(lines)


def markdown(docstring: str) -> str:
    """Convert a numpydoc docstring."""
    summary, *rest = SECTION.split(f"{docstring}\n")
    parts = [prose(summary)]
    for heading, body in zip(rest[::2], rest[1::2], strict=True):
        if heading == "Examples":
            parts.append(f"```pycon\n{body.strip()}\n```")
        elif heading in ("Parameters", "Attributes", "Returns", "Raises"):
            lead = "" if heading in ("Parameters", "Attributes") else f"{heading} "
            parts.append("\n".join(term(lead, *found) for found in TERM.findall(body)))
        else:
            parts.append(f"**{heading}.** {prose(body)}")
    return "\n\n".join(parts)


def term(lead: str, names: str, meaning: str) -> str:
    spelt = ", ".join(f"`{name}`" for name in names.split(", "))
    return f"- {lead}{spelt}: {textwrap.indent(prose(textwrap.dedent(meaning)), '  ').lstrip()}"


def prose(text: str) -> str:
    return text.strip().replace("``", "`")


def stub() -> str:
    """Return core/interface/chains.pyi, with a line for each method of a frame and each chart."""
    namespace = pl.DataFrame().seq
    lines = ["", "class FrameNamespace(Generic[_Frame]):", "    plot: PlotNamespace"]
    for name in dir(namespace):
        if name != "plot":
            annotation = inspect.signature(getattr(ps, name)).return_annotation
            result = getattr(annotation, "__name__", str(annotation)).removeprefix("pl.")
            lines.append(f"    {name} = {DESCRIPTORS.get(result, '_Method')}(ps.{name})")
    lines += ["", "class PlotNamespace:"]
    lines += [f"    {name} = _Method(ps.plots.{name})" for name in dir(namespace.plot)]
    by_hand = STUB.read_text(encoding="utf-8").partition(STUB_MARK)[0]
    return by_hand + STUB_MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    STUB.write_text(stub(), encoding="utf-8", newline="\n")
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
