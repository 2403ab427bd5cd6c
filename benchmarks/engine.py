"""The cases that measure the engine: tasks and the catalog."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

from harness import Bench, CommandFailed, Contender, Sample, case


def check(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise CommandFailed(f"{what} is {found}, not {expected}")


def sum_of_squares(width: int) -> int:
    return sum(number * number for number in range(width))


def our_fanout(bench: Bench, width: int) -> Sample:
    sample = bench.flowrun("fanout", "--width", width, "--max-workers", 2)
    total = bench.flowrun("get", "fanout/latest/join/total").output
    check("the total", int(total), sum_of_squares(width))
    return sample


def metaflow(
    bench: Bench, script: str, *arguments: str | int, **variables: str
) -> Sample:
    """Everything stays on this machine, whatever the user's own Metaflow is set to."""
    local = {
        "METAFLOW_HOME": str(bench.folder),
        "METAFLOW_USER": "benchmark",
        "METAFLOW_DEFAULT_DATASTORE": "local",
        "METAFLOW_DEFAULT_METADATA": "local",
    }
    return bench.python(
        script, "--no-pylint", "run", *arguments, variables=local | variables
    )


def metaflow_fanout(bench: Bench, width: int, **variables: str) -> Sample:
    return metaflow(
        bench, "metaflow_fanout.py", "--width", width, "--max-workers", 2, **variables
    )


def xargs(bench: Bench, count: int) -> Sample:
    return bench.run("sh", "-c", f"seq {count} | xargs -P2 -n1 /bin/true")


@case("fanout")
def fanout(bench: Bench) -> None:
    """10,000 trivial tasks on two workers, each a process with a stored result"""
    bench.build("fanout")
    width, dask_width, metaflow_width = map(bench.scaled, (10_000, 2_000, 30))
    bench.compare(
        Contender("flowrun", partial(our_fanout, bench, width), width),
        Contender("xargs /bin/true", partial(xargs, bench, width), width, at_most=2),
        Contender(
            "Dask, warm workers",
            lambda: Sample(float(bench.python("dask_fanout.py", dask_width).output)),
            dask_width,
            needs=("distributed",),
            repeats=2,
        ),
        # Its start, join and end are tasks too, which counts at this width.
        Contender(
            "Metaflow",
            partial(metaflow_fanout, bench, metaflow_width),
            metaflow_width + 3,
            needs=("metaflow",),
            repeats=2,
        ),
        unit="tasks",
    )


@case("wide")
def wide(bench: Bench) -> None:
    """100,000 trivial tasks beside 10,000"""
    bench.build("fanout")
    many, few = bench.scaled(100_000), bench.scaled(10_000)
    samples = bench.compare(
        Contender("flowrun", partial(our_fanout, bench, many), many),
        Contender(
            "flowrun at a tenth", partial(our_fanout, bench, few), few, at_most=1.3
        ),
        unit="tasks",
        repeats=2,
    )
    peaks = [sample.peak_memory / 1e6 for sample in samples]
    bench.expect("the coordinator's peak memory", peaks, 300, "MB")


@case("startup")
def startup(bench: Bench) -> None:
    """A whole run of four trivial tasks"""
    bench.build("fanout")
    our_fanout(bench, 2)  # Makes the store.
    bench.compare(
        Contender("flowrun", partial(our_fanout, bench, 2)),
        Contender("xargs /bin/true", partial(xargs, bench, 4)),
        Contender(
            "Metaflow",
            partial(metaflow_fanout, bench, 2),
            needs=("metaflow",),
            repeats=2,
        ),
        repeats=15,
        seconds_at_most=0.15,
    )


def repeat_first_run(catalog: Path, runs: int) -> None:
    """Copies its rows, which takes a moment where real runs would take ten minutes."""
    numbers = f"WITH RECURSIVE copy(n) AS (SELECT 2 UNION SELECT n + 1 FROM copy WHERE n < {runs})"
    with closing(sqlite3.connect(catalog)) as database, database:
        for table in ("runs", "run_inputs", "tasks", "attempts"):
            renumbered = ("id", "number") if table == "runs" else ("run", "origin_run")
            columns = [
                "n" if row[1] in renumbered else row[1]
                for row in database.execute(f"PRAGMA table_info({table})")
            ]
            database.execute(
                f"{numbers} INSERT INTO {table} SELECT {', '.join(columns)} "
                f"FROM copy, {table} WHERE {renumbered[0]} = 1"
            )
        database.execute("UPDATE flows SET last_run = ?", (runs,))


@case("inspect")
def inspect(bench: Bench) -> None:
    """`runs`, `show` and `get` in a store of 10,000 runs, beside a store of one"""
    bench.build("fanout")
    runs = bench.scaled(10_000)
    our_fanout(bench, 4)
    small = bench.folder / "small"
    shutil.copytree(bench.store, small)
    repeat_first_run(bench.store / "catalog.sqlite", runs)
    check("the runs listed", bench.flowrun("runs").output.count("fanout/"), runs)

    in_small = {"FLOWRUN_STORE": str(small)}
    for command in (["runs"], ["show", "fanout/1"], ["get", "fanout/1/join/total"]):
        bench.compare(
            Contender(f"`{command[0]}`", partial(bench.flowrun, *command)),
            Contender(
                f"`{command[0]}` in a store of one run",
                partial(bench.flowrun, *command, variables=in_small),
            ),
            repeats=15,
            seconds_at_most=0.05,
        )


@case("resume")
def resume(bench: Bench) -> None:
    """Resuming 10,000 tasks of which one failed"""
    bench.build("one_failure")
    width = bench.scaled(10_000)
    flow = bench.program("one_failure")
    first = bench.flowrun(
        flow, "--width", width, "--keep-going", variables={"BROKEN": "1"}, status=1
    )
    bench.compare(
        Contender("`resume`", partial(bench.flowrun, "resume", "one_failure/1")),
        Contender("the first run", lambda: first, repeats=1),
        repeats=5,
        seconds_at_most=1,
    )
    tasks = json.loads(bench.flowrun("show", "--json").output)["tasks"]
    ran = [task["task"] for task in tasks if not task["reused"]]
    check("what ran", ran, ["square.0", "join"])


@case("steps")
def steps(bench: Bench) -> None:
    """10,000 distinct steps beside 1,000"""
    bench.build("many_steps")

    def run(count: int) -> Sample:
        flow = bench.program("many_steps")
        sample = bench.flowrun(flow, variables={"STEPS": str(count)})
        last = bench.flowrun("get", f"latest/s{count - 1}/n").output
        check("the last result", int(last), (count - 1).bit_length() + 1)
        return sample

    many, few = bench.scaled(10_000), bench.scaled(1_000)
    bench.compare(
        Contender("flowrun", partial(run, many), many),
        Contender("flowrun at a tenth", partial(run, few), few, at_most=1.5),
        unit="steps",
    )


@case("resumes")
def resumes(bench: Bench) -> None:
    """The 50th resume in a chain beside the first, of 5,000 tasks of which one fails"""
    bench.build("one_failure")

    def failing(store: Path, *arguments: str | int | Path) -> Sample:
        variables = {"BROKEN": "1", "FLOWRUN_STORE": str(store)}
        return bench.flowrun(*arguments, "--keep-going", variables=variables, status=1)

    def resume_copy(store: Path) -> Sample:
        shutil.rmtree(bench.store, ignore_errors=True)
        shutil.copytree(store, bench.store)
        os.sync()
        return failing(bench.store, "resume")

    short, long = bench.folder / "short", bench.folder / "long"
    failing(short, bench.program("one_failure"), "--width", bench.scaled(5_000))
    shutil.copytree(short, long)
    for _ in range(49):
        failing(long, "resume")
    bench.compare(
        Contender("the 50th", partial(resume_copy, long)),
        Contender("the first", partial(resume_copy, short), at_most=1.5),
        repeats=7,
    )
