"""Schedules and hooks. A script stands in for `crontab`, and the tests run its line themselves."""

import http.server
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
from conftest import eventually

FLOW = """
    import os
    import time

    @flowrun.step
    def work(word, sizes):
        open("began", "w").close()
        while os.path.exists("hold"):
            time.sleep(0.01)
        if os.path.exists("fail"):
            print(os.environ.get("HOOK"))
            raise ValueError(open("fail").read())
        return ["first", word, sizes, os.environ.get("EXTRA"), os.environ.get("FLOWRUN_TRIGGER")]

    @flowrun.flow
    def nightly(word: str = "default", sizes: list[int] = []):
        work(word, sizes)
"""
CRONTAB = """#!/bin/sh
table=$(dirname "$0")/table
if [ "$1" = - ]; then cat >"$table"; exit; fi
cat "$table" 2>/dev/null || { echo "no crontab for you" >&2; exit 1; }
"""


def require_mounts(flags):
    if subprocess.run(["unshare", flags, "true"], check=False).returncode:
        pytest.skip("nothing can be mounted here")


class Cron:
    def __init__(self, project):
        self.project, self.table = project, project.folder / "bin/table"

    def turn_back(self, seconds):
        catalog = Path(os.environ["FLOWRUN_STORE"], "catalog.sqlite")
        with closing(sqlite3.connect(catalog)) as database, database:
            database.execute(
                "UPDATE schedules SET handled_until = ?1, last_look = ?1",
                [time.time() - seconds],
            )

    def begin_tick(self):
        """As cron does: in another folder, and with next to no variables."""
        line = self.table.read_text().splitlines()[-1].removeprefix("* * * * * ")
        return subprocess.Popen(
            ["/bin/sh", "-c", line], cwd="/", env={"PATH": "/usr/bin:/bin"}
        )

    def tick(self):
        assert self.begin_tick().wait() == 0

    def statuses(self, name="nightly"):
        (schedule,) = self.project.json("schedule", "list", name)
        return [tick["status"] for tick in reversed(schedule["ticks"])]


def minutes_ago(minutes):
    """An hourly expression, so that no test is still running when its next time comes."""
    return f"{time.gmtime(time.time() - 60 * minutes).tm_min} * * * *"


@pytest.fixture
def cron(project, monkeypatch):
    project.write("bin/crontab", CRONTAB)
    os.chmod("bin/crontab", 0o755)
    monkeypatch.setenv("PATH", f"{project.folder}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.folder / "cache"))
    monkeypatch.setenv("FLOWRUN_CONFIG", str(project.folder / "flowrun.toml"))
    project.write("flowrun.toml", "[[hooks]]\ncommand = 'cat >>told'")
    project.flow(FLOW)
    return Cron(project)


def add(project, *words, minutes=2, status=0):
    when = ["--cron", minutes_ago(minutes), "--timezone", "UTC"]
    return project("schedule", "add", "flow.py", *when, *words, status=status)


def told():
    lines = Path("told").read_text().splitlines() if os.path.exists("told") else []
    return [json.loads(line) for line in lines]


def test_verify_finds_that_the_pinned_code_is_lost(project, cron):
    add(project)
    project("verify")
    shutil.rmtree(Path(os.environ["FLOWRUN_STORE"], "programs"))
    assert "schedule nightly: its executable" in project("verify", status=1)


def test_a_tick_starts_one_run_of_the_code_and_parameters_as_they_were(project, cron):
    cron.table.write_text("MAILTO=me\n\n@daily backup")
    project.write("sizes.json", "[1, 2]")
    project.write("values.toml", "word = 'pinned'")
    project.write("extra.env", "EXTRA='a b'")
    add(
        project,
        "--sizes",
        "@sizes.json",
        "--params",
        "values.toml",
        "--setup",
        ". ./extra.env",
    )
    for name in ("flow.py", "sizes.json", "values.toml"):
        project.write(name, "spoiled")
    project("gc")
    cron.tick()
    assert cron.statuses() == []

    cron.turn_back(600)
    for tick in [cron.begin_tick() for _ in range(4)]:
        tick.wait()
    assert cron.statuses() == ["succeeded"]
    assert project.get("work/result") == ["first", "pinned", [1, 2], "a b", None]
    assert [each["run"] for each in told()] == ["nightly/1"]

    project.flow(FLOW.replace('"first"', '"second"'))
    assert "--replace" in add(project, status=2)
    add(project, "--replace")
    project("schedule", "start", "nightly")
    assert project.get("work/result")[0] == "second"
    assert cron.table.read_text().count("schedule tick") == 1
    project("schedule", "rm", "nightly")
    assert cron.table.read_text() == "MAILTO=me\n\n@daily backup\n"
    assert project.json("schedule", "list") == []


@pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("cron"), reason="it starts cron, as root"
)
def test_the_real_cron_runs_the_line(project, monkeypatch):
    require_mounts("--mount")
    monkeypatch.setenv("FLOWRUN_STORE", str(project.folder / "a 100% 'odd' store"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.folder / "cache"))
    project.flow(FLOW)
    # This cron has a spool of its own, and sees none of the system's jobs.
    script = """
        for folder in /var/spool/cron/crontabs /etc/cron.d /run; do mount -t tmpfs none $folder; done
        mount --bind /dev/null /etc/crontab
        "$0" schedule add flow.py --cron '* * * * *'
        timeout 100 cron -f & trap 'kill $!' EXIT
        until "$0" schedule list | grep succeeded; do sleep 1; kill -0 $!; done
    """
    program = os.environ["FLOWRUN_PROGRAM"]
    subprocess.run(["unshare", "--mount", "sh", "-ec", script, program], check=True)
    assert project.get("work/result")[:2] == ["first", "default"]


def test_missed_times_show_even_before_cron_is_back(project, cron):
    add(project, minutes=30)
    cron.turn_back(3 * 3600)
    listed = project("schedule", "list", "nightly")
    assert "3 runs in a row" in listed and "has not looked at nightly" in listed
    cron.tick()
    assert cron.statuses() == ["missed"]
    assert [each["status"] for each in told()] == ["missed"]
    assert "no runs" in project("runs")


def test_no_run_starts_on_top_of_the_last_and_a_crash_shows(project, cron):
    add(project)
    project.write("hold", "")
    cron.turn_back(600)
    first = cron.begin_tick()
    eventually(lambda: os.path.exists("began"))
    cron.turn_back(600)
    cron.tick()
    assert cron.statuses() == ["running", "skipped"]
    assert "nightly/1 is still running" in project(
        "schedule", "start", "nightly", status=2
    )

    os.kill(project.json("show")["process"], signal.SIGKILL)
    first.wait()
    eventually(lambda: len(told()) == 2)
    assert [each["status"] for each in told()] == ["skipped", "crashed"]
    os.remove("began")
    with project.start("resume") as resumed:
        eventually(lambda: os.path.exists("began"))
        cron.turn_back(600)
        cron.tick()
        os.remove("hold")
        resumed.communicate()
    assert cron.statuses() == ["crashed", "skipped", "skipped"]


def test_a_run_that_cannot_start_is_recorded_and_reported(project, cron):
    project.write("extra.env", "")
    add(project, "--setup", ". ./extra.env")
    os.remove("extra.env")
    cron.turn_back(600)
    cron.tick()
    assert cron.statuses() == ["failed"]
    assert "extra.env: No such file" in told()[0]["message"]


def test_a_flow_runs_once_after_all_that_it_waits_for_have_succeeded(project, cron):
    project("fanout")
    project("schedule", "add", "flow.py", "--after", "fanout", "--after", "diamond")
    project("diamond")
    cron.tick()
    assert cron.statuses() == []
    project("fanout")
    project.write("fail", "")
    cron.tick()
    cron.tick()
    assert cron.statuses() == ["failed"]
    os.remove("fail")
    project("resume", "nightly")
    assert project.get("work/result")[-1] == "fanout/2 diamond/1"


def test_the_latest_run_of_an_input_is_the_one_that_has_started_the_run(project, cron):
    project.write(
        "after.py",
        """
        import flowrun

        @flowrun.step
        def take(made):
            return made[1]

        @flowrun.flow
        def after(made=flowrun.Input("nightly/latest-successful/work/result")):
            take(made)
    """,
    )
    project("flow.py")
    project("schedule", "add", "after.py", "--after", "nightly")
    project.write("hold", "")
    os.remove("began")
    with project.start("flow.py", "--word", "slow") as slow:
        eventually(lambda: os.path.exists("began"))
        project("resume", "nightly/1")
        os.remove("hold")
        slow.communicate()
    cron.tick()
    assert project.get("take/result") == "slow"
    assert "from nightly/2/work/result" in project("show")


def test_a_full_disk_is_reported_to_the_hooks(project, cron):
    require_mounts("-rm")
    script = """
        mkdir disk && mount -t tmpfs -o size=20m small disk
        export FLOWRUN_STORE=disk/store
        "$0" schedule add flow.py --after other
        sed s/nightly/other/ flow.py >other.py && "$0" other.py
        cat /dev/zero >disk/filler || ! "$0" schedule tick
    """
    program = os.environ["FLOWRUN_PROGRAM"]
    subprocess.run(["unshare", "-rm", "sh", "-ec", script, program], check=True)
    assert told()[-1]["schedule"] == "nightly" and "No space" in told()[-1]["message"]


def test_metaflows_decorators_say_when(project, cron):
    steps = "\ndef start(self):\n    self.x = {}\n    go(end)\ndef end(self): pass\n"
    project.spec(steps.format(7), "@schedule(cron='0 10 ? * 2-6 *')")
    project("schedule", "add", "flow.py")
    (listed,) = project.json("schedule", "list")
    assert (listed["cron"], listed["timezone"]) == ("0 10 ? * 1-5", "UTC")

    project.spec(
        steps.format("current.trigger.run.data.x + 1"),
        "@trigger_on_finish(flow='p.prod.F')",
    )
    project.edit("flow.py", "class F(", "class G(")
    project.edit("flow.py", "    F()", "    G()")
    project("schedule", "add", "flow.py")
    project("schedule", "start", "F")
    cron.tick()
    assert cron.statuses("G") == ["succeeded"]
    assert project.get("end/x") == 8


def test_what_could_never_run_or_would_leak_is_refused(project, cron, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2hunter2hunter2")
    for words, complaint in (
        ([], "either --cron or --after"),
        (["--cron", "0 25 * * *"], "'25' is no hour"),
        (["--after", "nightly"], "never stop"),
        (["--cron", "@daily", "--wrod", "x"], "did you mean --word"),
        (["--cron", "@daily", "--sizes", "x"], "--sizes"),
        (["--cron", "@daily", "--with", "secret=MY_TOKEN"], "--setup adds others"),
        (
            ["--cron", "@daily", "--with", "env.API_KEY=abcdef123456abcdef"],
            "credential",
        ),
        (
            ["--cron", "@daily", "--setup", "API_KEY=abcdef123456abcdef"],
            "secret API_KEY",
        ),
        (["--cron", "@daily", "--word", "hunter2hunter2hunter2"], "secret MY_TOKEN"),
    ):
        assert complaint in project("schedule", "add", "flow.py", *words, status=2)
    project.write("flowrun.toml", "[[hooks]]\nwebhook = '${CHAT}'")
    assert "a hook needs the variable CHAT" in add(project, status=2)
    project.write("flowrun.toml", "")
    assert not cron.table.exists()
    add(project)
    assert (
        b"hunter2"
        not in Path(os.environ["FLOWRUN_STORE"], "catalog.sqlite").read_bytes()
    )


def test_hooks_get_a_message_as_text_and_cannot_fail_a_run(project, cron, monkeypatch):
    posted = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(
                json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            )
            self.send_response(200 if self.path == "/key" else 404)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("HOOK", address + "/key")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        project.write(
            "flowrun.toml",
            f"""
            [[hooks]]
            on = "succeeded"
            webhook = "{address}/wrong-key"
            [[hooks]]
            on = ["failed"]
            webhook = "$HOOK"
            [[hooks]]
            flow = "night*"
            command = 'echo "$FLOWRUN_SUMMARY" >>said'
        """,
        )
        printed = project("fanout")
        assert "hook 1 of" in printed and "wrong-key" not in printed
        message = '"$(touch x)" <!channel> @all'
        project.write("fail", message)
        project("flow.py", status=1)
        server.shutdown()

    assert [each["run"] for each in posted] == ["fanout/1", "nightly/1"]
    assert posted[1]["message"].endswith(message)
    assert posted[1]["text"].endswith("&lt;!channel&gt; @\u200ball")
    assert Path("said").read_text() == f"nightly/1 failed: {posted[1]['message']}\n"
    assert not os.path.exists("x")
    assert project("logs", "nightly").startswith("***\n")
    project.write("flowrun.toml", "[[hooks]]\non = 'fails'\ncommand = 'true'")
    assert "flowrun.toml:2" in project("fanout", status=2)


def test_a_crash_that_takes_the_watcher_too_is_reported_later(project, cron):
    project.write("hold", "")
    with project.start("flow.py") as run:
        eventually(lambda: os.path.exists("began"))
        children = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()

        def watchers():
            return [
                c
                for c in children
                if Path(f"/proc/{c}/comm").read_text() == "hook-watcher\n"
            ]

        eventually(watchers)
        os.kill(int(watchers()[0]), signal.SIGKILL)
        run.kill()
    project("fanout")
    project("fanout")
    assert [each["status"] for each in told()] == ["crashed", "succeeded", "succeeded"]
