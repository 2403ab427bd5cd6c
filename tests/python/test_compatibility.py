"""What each release stored from Python can still be loaded and resumed."""

import os
import runpy
import shutil
from pathlib import Path

import pytest

FLOWS = sorted((Path(__file__).parents[1] / "compatibility").glob("*/flow.py"))


@pytest.mark.parametrize("flow", FLOWS, ids=lambda flow: flow.parent.name)
def test_an_old_run_gives_its_values_and_is_resumed(project, flow):
    shutil.copytree(flow.with_name("store"), os.environ["FLOWRUN_STORE"])
    shutil.copy(flow, "flow.py")
    project("resume", "values/1", "--flow", "flow.py", "--reuse", "all")
    assert project.ran() == []

    plain, array, frame, pickled, raw = runpy.run_path("flow.py")["make"](3)
    assert project.get("make/plain") == plain
    assert project.get("make/array").tolist() == array.tolist()
    assert project.get("make/frame").equals(frame)
    assert project.get("make/pickled") == pickled
    assert project.get("make/raw") == raw
