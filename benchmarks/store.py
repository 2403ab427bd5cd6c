"""The cases that measure the store with large values."""

import json
import os
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

from engine import check, metaflow
from harness import MIB, Bench, Contender, Sample, Word, case


def bytes_under(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


@case("big-artifact")
def big_artifact(bench: Bench) -> None:
    """One step writes 1 GiB of noise, and the next reads it all"""
    bench.build("big_artifact")
    mib, metaflow_mib = bench.scaled(1024), bench.scaled(128)
    copy = bench.folder / "copy"

    def clear() -> None:
        shutil.rmtree(bench.store, ignore_errors=True)
        copy.unlink(missing_ok=True)
        os.sync()

    def store_noise() -> Sample:
        """With the most memory of any of its processes, mapped files included."""
        sample = bench.flowrun("big_artifact", "--mib", mib, "--json")
        peaks = [task["peak_memory"] for task in json.loads(sample.output)["tasks"]]
        read = bench.flowrun("get", "latest/read/bytes").output
        check("what was read", int(read), mib * MIB)
        return Sample(sample.seconds, peak_memory=max(sample.peak_memory, *peaks))

    def ours() -> Sample:
        clear()
        return store_noise()

    def dd() -> Sample:
        clear()
        return bench.run(
            "dd", "if=/dev/zero", f"of={copy}", "bs=1M", f"count={mib}", "conv=fsync"
        )

    def dd_and_hash() -> Sample:
        return Sample(dd().seconds + bench.run("openssl", "sha256", copy).seconds)

    samples = bench.compare(
        Contender("flowrun", ours, mib),
        Contender("dd conv=fsync, then openssl sha256", dd_and_hash, mib, at_most=1.3),
        Contender(
            "Metaflow",
            partial(metaflow, bench, "metaflow_big_artifact.py", "--mib", metaflow_mib),
            metaflow_mib,
            needs=("metaflow",),
            repeats=2,
        ),
        unit="MiB",
        repeats=5,
    )
    peaks = [sample.peak_memory / MIB for sample in samples]
    bench.expect("the most memory of any process", peaks, 256, "MiB")
    ours()
    before = bytes_under(bench.store / "blobs")
    store_noise()
    growth = bytes_under(bench.store / "blobs") - before
    bench.expect("new blobs from storing it again", [growth], 0, "bytes")


def set_aside(folder: Path) -> None:
    """For a while after many files are removed, ext4 can be much slower to make new ones."""
    if folder.exists():
        folder.rename(tempfile.mkdtemp(dir=folder.parent))
    os.sync()


def bulk(bench: Bench, work: str, count: int, *more: Word) -> Sample:
    """Runs bulk.cpp in an empty store."""
    set_aside(bench.store)
    return bench.flowrun(bench.program("bulk"), "--work", work, "--count", count, *more)


@case("small-files")
def small_files(bench: Bench) -> None:
    """A folder of 100,000 files of 2 kB, made once and read by 20 tasks on two workers"""
    bench.build("bulk")
    count, program = bench.scaled(100_000), bench.program("bulk")
    bench.run(program, "write-files", "files", count)

    def ours() -> Sample:
        sample = bulk(
            bench,
            "files",
            count,
            "--readers",
            json.dumps([*range(20)]),
            "--max-workers",
            2,
        )
        while any((bench.store / "scratch").iterdir()):  # The copies go after the run.
            time.sleep(0.1)
        check(
            "what was read",
            int(bench.flowrun("get", "latest/read.19/bytes").output),
            2000 * count,
        )
        return sample

    def floor() -> Sample:
        set_aside(bench.folder / "copy")
        script = 'cp -r files copy && for i in $(seq 20); do "$0" read-files copy; done'
        return bench.run("sh", "-ec", script, program)

    bench.compare(
        Contender("flowrun", ours), Contender("cp -r, then 20 reads", floor, at_most=3)
    )


@case("known-folder")
def known_folder(bench: Bench) -> None:
    """A folder of 10,000 files of 1 MiB as a parameter, the second time"""
    bench.build("bulk")
    data = bench.folder / "data"
    data.mkdir()
    for number in range(bench.scaled(10_240)):
        (data / str(number)).write_bytes(os.urandom(MIB))

    def run() -> Sample:
        return bench.flowrun(bench.program("bulk"), "--data", data)

    first = run()
    bench.compare(
        Contender("flowrun", run),
        Contender("the first time", lambda: first, repeats=1),
        repeats=5,
        seconds_at_most=1,
    )
    facts = (data / "1").stat()
    changed = bytes([(data / "1").read_bytes()[0] ^ 1])
    with (data / "1").open("r+b") as file:
        file.write(changed)
    os.utime(data / "1", ns=(facts.st_atime_ns, facts.st_mtime_ns))
    before = bytes_under(bench.store / "blobs")
    bench.expect("with one byte changed, and its time kept", [run().seconds], 1, "s")
    check("a new blob", bytes_under(bench.store / "blobs") - before >= MIB, True)


@case("split")
def split(bench: Bench) -> None:
    """Splitting a list of 20,000 items of 5 kB for a foreach"""
    bench.build("bulk")
    count = bench.scaled(20_000)

    def ours() -> Sample:
        bulk(bench, "split", count)
        return Sample(float(bench.flowrun("get", "latest/split/seconds").output))

    bench.compare(
        Contender("flowrun", ours, count), unit="items", seconds_at_most=count / 7000
    )


@case("structs")
def structs(bench: Bench) -> None:
    """Loading a list of a million small structs"""
    bench.build("bulk")
    count = bench.scaled(1_000_000)
    tasks = {
        t["task"]: t
        for t in json.loads(bulk(bench, "structs", count, "--json").output)["tasks"]
    }
    check("the last id", int(bench.flowrun("get", "latest/load/last").output), count)
    stored = tasks["make_points"]["artifacts"]["points"]["bytes"]
    bench.expect("its stored size", [stored / 1e6], None, "MB")
    bench.expect(
        "the task's peak memory",
        [tasks["load"]["peak_memory"] / stored],
        3,
        "times that",
    )


@case("metrics")
def metrics(bench: Bench) -> None:
    """`show --json` for a task with a million metric points"""
    bench.build("bulk")
    count = bench.scaled(1_000_000)
    bulk(bench, "metrics", count)
    shown = bench.flowrun("show", "latest/log", "--json")
    check("the points", shown.output.count('"step": ') - 1, count)
    bench.expect("its time", [shown.seconds], None, "s")
    bench.expect("its peak memory", [shown.peak_memory / 1e6], 50, "MB")


@case("checkpoints")
def checkpoints(bench: Bench) -> None:
    """A task that saves 15 checkpoints of 200 MB"""
    bench.build("bulk")
    bulk(bench, "checkpoints", bench.scaled(200))
    most = int(bench.flowrun("get", "latest/train/most").output)
    bench.expect("the most that the store holds", [most / 1e6], 450, "MB")
    bench.expect(
        "what it holds afterwards", [bytes_under(bench.store / "blobs") / 1e6], 1, "MB"
    )
