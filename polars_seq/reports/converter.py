"""The two stages of drawing a figure. Run as a program, it is one of them, on lines of JSON.

It imports nothing of the package, so that it starts at once.
"""

import json
import sys
from typing import Any

import vl_convert


def lay_out(specification: dict[str, Any]) -> str:
    """Return a chart as SVG."""
    return vl_convert.vegalite_to_svg(specification)


def paint(svg: str) -> bytes:
    """Return an SVG as PNG."""
    return vl_convert.svg_to_png(svg, ppi=144)


def _serve(stage: str) -> None:
    if stage == "lay_out":
        lay_out({"mark": "point"})  # Starts JavaScript before the first chart comes.
    for line in sys.stdin:
        given = json.loads(line)
        made = lay_out(given) if stage == "lay_out" else [given, paint(given).hex()]
        print(json.dumps(made), flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
