import json
import os
import re
import subprocess
import sys
import textwrap
import time
import urllib.request
from pathlib import Path

import pytest

import flowrun

READERS = Path(os.environ["FLOWRUN_READERS"])
_ADDRESS = re.compile(r"http://\S+")


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Project:
    """An empty folder with a store of its own and no GPU, used through the real program."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"))

    def flow(self, text):
        """Its first line is line 2 of flow.py."""
        self.write("flow.py", "import flowrun\n" + textwrap.dedent(text).lstrip("\n"))

    def spec(self, body, above=""):
        """Writes flow.py with the FlowSpec `F`. `go(a)` is short for `self.next(self.a)`."""
        body = re.sub(r"\bgo\((\w+)", r"self.next(self.\1", textwrap.dedent(body))
        body = re.sub(r"^def (?!_)", "@step\ndef ", body, flags=re.MULTILINE)
        parts = [
            "import os\nfrom metaflow import *",
            textwrap.dedent(above).rstrip(),
            "class F(FlowSpec):" + textwrap.indent(body, "    "),
            "if __name__ == '__main__':\n    F()\n",
        ]
        self.write("flow.py", "\n".join(parts))

    def api(self, question):
        """What the web page is told."""
        with self.start("ui", "--port", "0") as server:
            try:
                address = next(filter(None, map(_ADDRESS.search, server.stdout)))[0]
                direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                with direct.open(address.replace("/?", f"/api/{question}&")) as answer:
                    return json.load(answer)
            finally:
                server.terminate()

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def start(self, *words, **options):
        command = [os.environ["FLOWRUN_PROGRAM"], *map(str, words)]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options}
        return subprocess.Popen(command, stderr=subprocess.STDOUT, text=True, **streams)

    def __call__(self, *words, status=0, typed=None):
        """Gives all that the command printed."""
        process = self.start(*words, **({"stdin": subprocess.PIPE} if typed else {}))
        printed = process.communicate(typed)[0]
        assert process.returncode == status, printed
        return printed

    def python(self, *words):
        finished = subprocess.run(
            [sys.executable, *words], capture_output=True, text=True, check=False
        )
        assert finished.returncode == 0, finished.stderr
        return finished.stdout

    def json(self, *words):
        return json.loads(self(*words, "--json"))

    def get(self, address):
        return flowrun.Store().get(f"latest/{address}")

    def describe(self, address):
        return flowrun.Store().describe(f"latest/{address}")

    def ran(self):
        """The tasks that the newest run started itself."""
        return [
            t.name
            for t in flowrun.Store().tasks("latest")
            if t.attempts and not t.reused
        ]


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "my project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    variables = {
        "FLOWRUN_STORE": tmp_path / "store",
        "FLOWRUN_GPUS": "",
        "FLOWRUN_CONFIG": "",
        "FLOWRUN_GPU_LEASES": tmp_path / "leases",
        "FLOWRUN_DATA_SOURCES": "packages",
        "METAFLOW_USER": "tester",
        "FLOWRUN_PYTHON": sys.executable,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    for name in ("FLOWRUN_BUILDER", "FLOWRUN_CUDA_BUILD", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)
    yield Project(folder)
    sys.modules.pop("flow", None)


@pytest.fixture
def built():
    """Gives a shipped C++ flow's name, or skips the test if the build lacks it."""

    def find(name):
        if not Path(os.environ["FLOWRUN_PROGRAM"]).with_name(name).exists():
            pytest.skip(f"{name} is not built")
        return name

    return find
