"""The cases that measure flows in Python. They run in the Python that has the peers."""

import json
import shutil
import sys
from collections.abc import Callable
from functools import partial

from engine import check, metaflow_fanout, our_fanout, sum_of_squares
from harness import MIB, ROOT, Bench, Contender, Sample, Word, case

AS_INSTALLED = {"FLOWRUN_PYTHON": sys.executable, "PYTHONDONTWRITEBYTECODE": ""}
"""Modules are compiled once, as after `pip install`."""


def run_flow(bench: Bench, flow: str, *arguments: Word, **variables: str) -> Sample:
    """From a folder of its own, so that it packs no other file."""
    file = shutil.copy(ROOT / "benchmarks/python_flows.py", bench.folder)
    return bench.flowrun(
        f"{file}:{flow}", *arguments, variables=AS_INSTALLED | variables
    )


def python_fanout(bench: Bench, width: int, **variables: str) -> Sample:
    sample = run_flow(
        bench, "fanout", "--width", width, "--max-workers", 2, **variables
    )
    total = bench.flowrun("get", "fanout/latest/join/total").output
    check("the total", int(total), sum_of_squares(width))
    return sample


def flow_spec_fanout(bench: Bench, width: int) -> Sample:
    """The flow's last step checks the total."""
    file = shutil.copy(ROOT / "benchmarks/metaflow_fanout.py", bench.folder)
    arguments: list[Word] = ["run", "--width", width, "--max-workers", 2]
    return bench.flowrun(file, *arguments, variables=AS_INSTALLED)


def beside_metaflow(
    bench: Bench, ours: Callable[..., Sample], **variables: str
) -> None:
    bench.build()
    width, metaflow_width = bench.scaled(5000), bench.scaled(30)
    bench.compare(
        Contender("flowrun", partial(ours, bench, width, **variables), width + 2),
        Contender(
            "Metaflow",
            partial(metaflow_fanout, bench, metaflow_width, **variables),
            metaflow_width + 3,
            needs=("metaflow",),
            at_most=1 / 100,
        ),
        unit="tasks",
        repeats=2,
    )


@case("python-fanout")
def fanout(bench: Bench) -> None:
    """5,000 trivial tasks in Python on two workers, each a process with a stored result"""
    beside_metaflow(bench, python_fanout)


@case("python-torch")
def fanout_with_torch(bench: Bench) -> None:
    """The same in a flow that imports PyTorch"""
    beside_metaflow(bench, python_fanout, IMPORT_TORCH="1")


@case("metaflow-file")
def same_file(bench: Bench) -> None:
    """One file with a foreach, written for Metaflow, on both engines"""
    beside_metaflow(bench, flow_spec_fanout)


@case("python-startup")
def startup(bench: Bench) -> None:
    """A whole run of four trivial tasks in Python"""
    bench.build("fanout")
    python_fanout(bench, 2)  # Makes the store.
    bench.compare(
        Contender("flowrun", partial(python_fanout, bench, 2)),
        Contender("the same in C++", partial(our_fanout, bench, 2)),
        Contender(
            "Metaflow",
            partial(metaflow_fanout, bench, 2),
            needs=("metaflow",),
            repeats=2,
        ),
        repeats=15,
        seconds_at_most=0.5,
    )


@case("python-array")
def big_array(bench: Bench) -> None:
    """One step returns a NumPy array of 1 GiB, and the next reads it all"""
    bench.build()
    mib = bench.scaled(1024)
    peaks = []

    def measure() -> Sample:
        shutil.rmtree(bench.store, ignore_errors=True)
        sample = run_flow(bench, "big_array", "--mib", mib, "--json")
        tasks = json.loads(sample.output)["tasks"]
        peaks.append(
            max(sample.peak_memory, *(task["peak_memory"] for task in tasks)) / MIB
        )
        total, count = bench.flowrun("get", "latest/add_up/total").output, mib * 2**17
        check("the total", int(total), count * (count - 1) // 2)
        return sample

    bench.compare(Contender("flowrun", measure, mib), unit="MiB")
    bench.expect("the most memory of any process", peaks, round(1.3 * 1024), "MiB")
