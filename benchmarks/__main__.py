"""Time aimed beside the fastest peer for each job, and print a Markdown table."""

import argparse
import importlib
import pkgutil
import re

from benchmarks import cases
from benchmarks.data import add_data_options, data_from
from benchmarks.harness import CASES, measure


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run the cases that match this")
    parser.add_argument("--list", action="store_true", help="only name the cases")
    add_data_options(parser)
    options = parser.parse_args()
    for module in pkgutil.iter_modules(cases.__path__):
        importlib.import_module(f"{cases.__name__}.{module.name}")
    names = [name for name in CASES if re.search(options.pattern, name)]
    if options.list:
        print(*names, sep="\n")
        return

    print("| Job | aimed | Peak memory | Fastest peer | Its time | Ratio |")
    print("|---|--:|--:|---|--:|--:|")
    with data_from(options) as data:
        for name in names:
            result = measure(CASES[name](data))
            print(
                f"| {name} | {duration(result.seconds)} | {result.peak_bytes / 2**20:,.0f} MB "
                f"| {result.peer} | {duration(result.peer_seconds)} "
                f"| {result.peer_seconds / result.seconds:.1f}× |",
                flush=True,
            )


if __name__ == "__main__":
    main()
