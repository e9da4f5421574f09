"""Run the benchmarks and print a Markdown table."""

import argparse
import importlib
import pkgutil
import sys

from benchmarks import suites
from benchmarks.harness import BENCHMARKS, Absent


def table_row(comparison):
    ours, cells = comparison.ours, ["", "", ""]
    if comparison.peers:
        ratio = min(comparison.peers.values()) / ours
        peers = "; ".join(f"{name} {seconds:.3g} s" for name, seconds in comparison.peers.items())
        missed = comparison.target and ratio < comparison.target
        target = f"{comparison.target:g}×{' (missed)' * missed}" if comparison.target else ""
        cells = [peers, f"{ratio:,.{int(ratio < 20)}f}×", target]
    return "| " + " | ".join([comparison.work, f"{ours:.3g} s", *cells, comparison.note]) + " |"


def main():
    for module in pkgutil.iter_modules(suites.__path__):
        importlib.import_module(f"{suites.__name__}.{module.name}")
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all of: {', '.join(BENCHMARKS)}")
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {', '.join(unknown)}")
    print("| Work | Ours | Peers | Ratio | Target | Note |\n|---|---|---|---|---|---|")
    for name in names:
        try:
            for comparison in BENCHMARKS[name]():
                print(table_row(comparison), flush=True)
        except Absent as absent:
            print(f"skipped {name}: needs {absent}", file=sys.stderr)


if __name__ == "__main__":
    main()
