"""Usage: make_fixture.py BIN-FOLDER RELEASE

Makes RELEASE/store and RELEASE/run.tar.zst with the programs in BIN-FOLDER. First copy flow.cpp,
flow.py and expected.json from the last release, add to them what is new, and build
compatibility_test. Run this with the Python of tests/environment-readers.yml.
"""

import hashlib
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

PROGRAM = b"This stands in for the executables, which are left out.\n"
# As long as the name of a temporary folder, whose place it takes in CBOR.
NOWHERE = b"/nowhere/fixture"


def without_folders(plan):
    """A plan names the source file of each step."""

    def shortened(match):
        return b" %d %s " % (len(match[1]), match[1])

    return re.sub(rb" \d+ \S*/(\w+\.(?:[ch]pp|py)) ", shortened, plan)


def anonymize(store, work):
    """Takes out all that tells of this machine and its user."""
    assert len(bytes(work)) == len(NOWHERE)
    code = hashlib.sha256(PROGRAM)
    shutil.rmtree(store / "programs")
    (store / "programs").mkdir()
    (store / "programs" / code.hexdigest()).write_bytes(PROGRAM)
    with closing(sqlite3.connect(store / "catalog.sqlite", isolation_level=None)) as db:
        db.execute(
            "UPDATE runs SET user = 'someone', host = 'somewhere', boot = '', folder = '/',"
            " git_commit = '', git_dirty = 0, code = ?,"
            " source = CASE flow WHEN 'keepsake' THEN './flow'"
            " WHEN 'values' THEN './flow.py' ELSE source END",
            [code.digest()],
        )
        db.execute("UPDATE tasks SET code = ?", [code.digest()])
        db.execute("UPDATE tag_changes SET user = 'someone', host = 'somewhere'")
        (launch,) = db.execute("SELECT launch FROM schedules").fetchone()
        db.execute(
            "UPDATE schedules SET user = 'someone', host = 'somewhere', code = ?, launch = ?",
            [code.digest(), launch.replace(bytes(work), NOWHERE)],
        )
        rows = db.execute("SELECT run, plan, parameters FROM run_inputs").fetchall()
        for run, plan, parameters in rows:
            db.execute(
                "UPDATE run_inputs SET plan = ?, parameters = ? WHERE run = ?",
                [without_folders(plan), parameters.replace(bytes(work), NOWHERE), run],
            )
        # Vacuuming drops the old rows, and small pages keep the file small.
        db.executescript(
            "PRAGMA journal_mode = DELETE; PRAGMA page_size = 512; VACUUM;"
            " PRAGMA journal_mode = WAL"
        )


def make(programs, fixture, work):
    store = work / "store"
    environment = {
        "PATH": f"{work}/bin:{os.defpath}",
        "XDG_CACHE_HOME": str(work / "cache"),
        "FLOWRUN_STORE": str(store),
        "FLOWRUN_CONFIG": "",
        "FLOWRUN_GPUS": "",
        "FLOWRUN_DATA_SOURCES": "packages",
    }

    def flowrun(*arguments, status=0):
        command = [programs / "flowrun", *arguments]
        ended = subprocess.run(command, env=environment, cwd="/", check=False)
        if ended.returncode != status:
            sys.exit(f"{arguments} exited with {ended.returncode}")

    (work / "input.txt").write_text("A line of input\n" * 70)
    flow = programs / f"keepsake-{fixture.name}"
    options = ["--seed", "7", "--keep-going", "--with", "train.backoff=0"]
    flowrun("run", flow, "--input", work / "input.txt", *options, status=1)
    flowrun("resume", "--tag", "best", "--tag", "für immer")
    for word in ["removed", "kept"]:
        flowrun("exec", "--", "echo", word)
    flowrun("rm", "exec/1")

    shutil.copytree(fixture.parents[1] / "web/bin", work / "bin")  # It has a `crontab`.
    (work / "bin/python3").symlink_to(sys.executable)
    shutil.copy(fixture / "flow.py", work)
    flowrun(
        "schedule", "add", work / "flow.py", "--cron", "0 3 * * *", "--as", "nightly"
    )
    flowrun("schedule", "start", "nightly")

    anonymize(store, work)
    flowrun("export", "keepsake/2", "-o", fixture / "run.tar.zst")
    (fixture / "store").mkdir()
    shutil.copyfile(store / "catalog.sqlite", fixture / "store/catalog.sqlite")
    for part in ["blobs", "logs", "programs"]:
        shutil.copytree(store / part, fixture / "store" / part)


def main():
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    fixture = Path(__file__).resolve().parent / sys.argv[2]
    if (fixture / "store").exists():
        sys.exit(
            f"{fixture} has its store, which must never change once it is released"
        )
    with tempfile.TemporaryDirectory(dir="/tmp") as work:
        make(Path(sys.argv[1]).resolve(), fixture, Path(work))


if __name__ == "__main__":
    main()
