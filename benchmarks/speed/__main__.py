"""Runs the speed benchmarks, and prints the table of docs/figures.md.

python -m benchmarks.speed [GROUP]... [--quick] [--match TEXT] [--models DIR] [--transformers DIR] [--released DIR]

Times are of whole processes unless a row says otherwise. A group that lacks a path or a package is skipped.
It exits with 1 if a target is missed or a benchmark fails.
"""

import sys
import tempfile
import time
import traceback
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from importlib import import_module
from pathlib import Path

from benchmarks.speed.measuring import Setup, Skipped

GROUPS = (
    "transformers", "networks", "released", "scale", "goldens", "diff", "model_tools", "many_models", "corpus",
    "fuzzer", "reports", "features",
)  # fmt: skip
PATHS = {
    "models": "the real networks of docs/figures.md",
    "transformers": "what benchmarks/conversions/convert_transformers.py wrote, or other transformers",
    "released": "a checkout of the last release, installed in its own .venv",
    "corpus": "AOSP's specs",
    "nnsmith": "a Python that has nnsmith",
    "page": "an HTML report, to open in Chromium",
}
HEADERS = ("Job", "Figure", "Beside", "Its figure", "Ratio", "Target")


def print_cells(cells):
    print("|", " | ".join(cells), "|", flush=True)


def run_group(name, setup):
    """Prints its rows, and gives whether all is well."""
    start, is_well = time.perf_counter(), True
    try:
        for row in import_module(f"benchmarks.speed.{name}").rows(setup):
            print_cells(row.cells())
            is_well &= not row.is_missed
    except (Skipped, ModuleNotFoundError) as reason:
        print(f"{name}: skipped: {reason}", file=sys.stderr)
    except RuntimeError:
        traceback.print_exc()
        is_well = False
    print(f"{name}: {time.perf_counter() - start:.0f} s", file=sys.stderr)
    return is_well


def main():
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--quick", action="store_true", help="fewer rounds, models and cases")
    parser.add_argument("--match", default="", help="in `transformers` and `scale`, only the models so named")
    for option, meaning in PATHS.items():
        parser.add_argument(f"--{option}", type=Path, metavar="PATH", help=meaning)
    args = parser.parse_args()
    if unknown := set(args.groups) - set(GROUPS):
        parser.error(f"there is no group {min(unknown)}")
    print_cells(HEADERS)
    print("|---" * len(HEADERS) + "|")
    outcomes = []
    for name in args.groups or GROUPS:
        with tempfile.TemporaryDirectory() as scratch:
            paths = {option: getattr(args, option) for option in PATHS}
            outcomes.append(run_group(name, Setup(Path(scratch), args.quick, paths, args.match)))
    return int(not all(outcomes))


if __name__ == "__main__":
    sys.exit(main())
