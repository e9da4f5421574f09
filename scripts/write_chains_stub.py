"""List each public function in ``chains.pyi``, which shows ``df.seq`` to editors.

Run it after adding or removing one: ``python scripts/write_chains_stub.py``.
"""

import inspect
from pathlib import Path

import polars as pl

import polars_seq as ps

STUB = Path(__file__).parents[1] / "polars_seq" / "core" / "interface" / "chains.pyi"
MARK = "# scripts/write_chains_stub.py writes the rest, from the public functions.\n"
DESCRIPTORS = {"Frame": "_Step", "DataFrame": "_Table"}


def stub() -> str:
    """Return the file, with a line for each method of a frame and each chart."""
    namespace = pl.DataFrame().seq
    lines = ["", "class FrameNamespace(Generic[_Frame]):", "    plot: PlotNamespace"]
    for name in dir(namespace):
        if name != "plot":
            annotation = inspect.signature(getattr(ps, name)).return_annotation
            result = getattr(annotation, "__name__", str(annotation)).removeprefix("pl.")
            lines.append(f"    {name} = {DESCRIPTORS.get(result, '_Method')}(ps.{name})")
    lines += ["", "class PlotNamespace:"]
    lines += [f"    {name} = _Method(ps.plots.{name})" for name in dir(namespace.plot)]
    by_hand = STUB.read_text(encoding="utf-8").partition(MARK)[0]
    return by_hand + MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    STUB.write_text(stub(), encoding="utf-8", newline="\n")
