"""Time aimed beside the fastest peer for each job, and print a Markdown table."""

import argparse
import compileall
import importlib
import pkgutil
import re
import tempfile
from pathlib import Path

import aimed_cli
from benchmarks import cases
from benchmarks.data import Data
from benchmarks.harness import CASES, PEERS, measure


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run the cases that match this")
    parser.add_argument("--list", action="store_true", help="only name the cases")
    parser.add_argument("--data", type=Path, help="folder of real sets; see docs/benchmarks.md")
    parser.add_argument("--scratch", type=Path, help="keep the prepared inputs in this folder")
    parser.add_argument(
        "--literal",
        type=Path,
        default=PEERS / "literal.py",
        help="another script of the paper's equations, with the same arguments",
    )
    options = parser.parse_args()
    for module in pkgutil.iter_modules(cases.__path__):
        importlib.import_module(f"{cases.__name__}.{module.name}")
    names = [name for name in CASES if re.search(options.pattern, name)]
    if options.list:
        print(*names, sep="\n")
        return

    # Installing does this for every peer, but not for an editable package.
    compileall.compile_dir(Path(aimed_cli.__file__).parent, quiet=1)
    print("| Job | aimed | Peak memory | Fastest peer | Its time | Ratio |")
    print("|---|--:|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (options.scratch or Path(temporary)).resolve()
        data = Data(options.data and options.data.resolve(), scratch, options.literal.resolve())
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
