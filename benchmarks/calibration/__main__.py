"""Measure the error rates of our conclusions, and print each with its Monte Carlo error."""

import argparse
import re
import sys
import time
from pathlib import Path

from benchmarks.calibration.harness import load_suites, measure

PAGE = Path(__file__).parents[2] / "docs" / "calibration.md"
HEADER = "| Design | Runs | Outcome | Rate | Required |\n|---|---|---|---|---|"


def table_rows(design, rates):
    for number, rate in enumerate(rates):
        required = f"{rate.required}{'' if rate.holds else ' (missed)'}"
        measured = f"{100 * rate.mean:.1f}% ± {100 * rate.error:.1f}"
        description = "" if number else design.description
        yield f"| {description} | {len(rate.values)} | {rate.outcome} | {measured} | {required} |"


def write_table(heading, table):
    """Replace the table under a heading of the page, which has the text around it."""
    pattern = rf"(^## {re.escape(heading)}\n(?:(?!\||## ).*\n)*)(?:\|.*\n)*"
    text, found = re.subn(
        pattern, lambda match: match[1] + table, PAGE.read_text("utf-8"), flags=re.M
    )
    if not found:
        sys.exit(f"Add the heading '## {heading}' to {PAGE.name} first.")
    PAGE.write_text(text, "utf-8")


def main():
    suites = load_suites()
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all of: {', '.join(suites)}")
    parser.add_argument("--only", default="", help="the designs whose description has this text")
    parser.add_argument("--replications", type=int, help="instead of each design's own number")
    parser.add_argument("--write", action="store_true", help=f"put the tables in {PAGE.name}")
    options = parser.parse_args()
    if unknown := set(options.names) - set(suites):
        parser.error(f"no suite is called {', '.join(unknown)}")
    if options.write and (options.only or options.replications):
        parser.error("--write takes whole suites, at their own replications")
    all_hold = True
    for name in options.names or suites:
        heading, designs = suites[name]
        print(f"\n## {heading}\n\n{HEADER}")
        lines = [HEADER]
        start = time.process_time()
        for design in (each for each in designs if options.only in each.description):
            rates = measure(design, options.replications or design.replications)
            all_hold &= all(rate.holds for rate in rates)
            rows = "\n".join(table_rows(design, rates))
            lines.append(rows)
            print(rows, flush=True)
        print(f"\n{time.process_time() - start:.0f} s of processor time", flush=True)
        if options.write:
            write_table(heading, "\n".join(lines) + "\n")
    sys.exit(not all_hold)


if __name__ == "__main__":
    main()
