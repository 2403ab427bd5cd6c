"""Measures flowrun beside the floor and beside the peers that are installed.

The figures go to standard output as a Markdown table, and progress to standard error.
"""

import argparse
import importlib
import os
import re
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

from harness import CASES, Bench, CommandFailed
from results import Results

CASE_MODULES = ["engine", "store", "in_python", "cluster", "training", "editing"]


def title_of(name: str) -> str:
    return f"{name}: {(CASES[name].__doc__ or '').splitlines()[0]}"


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return (
        f"{cores} cores of {model[1] if model else 'an unknown processor'}, "
        f"with a load of {os.getloadavg()[0]:.1f} at the start."
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "benchmarks/run",
        description=__doc__,
        epilog="--install-peers, as the first argument, installs environment-peers.yml. "
        "FLOWRUN_PEERS names another Python environment to take them from.",
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all")
    parser.add_argument("--list", action="store_true", help="list the cases")
    parser.add_argument(
        "--repeats", type=int, help="default: each case's own; slow peers get no more"
    )
    parser.add_argument("--scale", type=float, default=1, help="of the workloads")
    parser.add_argument("--no-peers", action="store_true", help="only the floors")
    options = parser.parse_args()
    for name in options.cases:
        if name not in CASES:
            parser.error(f"there is no case '{name}'; choose from {', '.join(CASES)}")
    if options.scale <= 0 or (options.repeats is not None and options.repeats < 1):
        parser.error("--scale and --repeats must be positive")
    return options


def measure(name: str, options: argparse.Namespace, results: Results) -> bool:
    """Tells whether the case ran to its end."""
    print(title_of(name))
    results.case = name
    # In the build folder, since /tmp may be in memory, where a sync costs nothing.
    build = Path(os.environ["FLOWRUN_BUILD"]).parent
    build.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="benchmark-", dir=build) as folder:
        peers = not options.no_peers
        try:
            CASES[name](
                Bench(Path(folder), results, options.repeats, options.scale, peers)
            )
        except CommandFailed as error:
            print(error)
            return False
    return True


def main() -> int:
    for module in CASE_MODULES:
        importlib.import_module(module)
    options = parse_arguments()
    if options.list:
        print(*map(title_of, CASES), sep="\n")
        return 0

    machine, results = describe_machine(), Results()
    with redirect_stdout(sys.stderr):
        names = options.cases or list(CASES)
        failed = [name for name in names if not measure(name, options, results)]
        print()
    if options.scale != 1:
        machine += f" Workloads are scaled by {options.scale:g}, and goals are not."
    print(machine, results.table(), sep="\n\n")
    if failed:
        print(f"\nCases that failed: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
