"""What a run keeps on the disk, and what it does not copy or read again."""

import os
import random
import shutil
from pathlib import Path

import pytest
from conftest import eventually

SIZE = 200_000


def large_blobs():
    blobs = Path(os.environ["FLOWRUN_STORE"], "blobs").glob("*/*")
    return [blob for blob in blobs if blob.stat().st_size >= SIZE]


def ran(project):
    tasks = project.json("show")["tasks"]
    return sorted(t["task"] for t in tasks if t["attempts"] and not t["reused"])


@pytest.fixture
def stamped(project):
    kind = os.popen("stat -f -c %T .").read().strip()
    if kind in ("tmpfs", "fuseblk"):
        pytest.skip(f"flowrun does not trust the times of files in {kind}")
    return project


def test_a_checkpoint_is_freed_when_it_is_replaced_unless_something_has_its_bytes(
    project,
):
    project.flow(f"""
        import os

        def part(name):
            path = flowrun.task().scratch / "part"
            path.write_bytes(name.encode() * {SIZE})
            return flowrun.File(path)

        @flowrun.step
        def earlier():
            return part("a")

        @flowrun.step
        def train(_):
            task = flowrun.task()
            for name in "abcdefgh":
                task.checkpoint({{"changes": part(name), "frozen": b"z" * {SIZE}}})
                if name == "c":
                    restored = task.restore()["changes"]
                if name == "e":
                    task.keep("fifth", part(name))
            if os.path.exists("crash"):
                os._exit(1)
            return restored

        @flowrun.flow
        def main():
            train(earlier())
    """)
    project.write("crash", "")
    project("flow.py", status=1)
    assert sorted(blob.read_bytes()[:1] for blob in large_blobs()) == [
        b"a",
        b"c",
        b"e",
        b"h",
        b"z",
    ]
    project("verify")
    os.remove("crash")
    project("resume")
    assert project.get("train/result").path.read_bytes() == b"c" * SIZE
    project("verify")


def test_tasks_with_equal_checkpoints_do_not_free_each_others(project):
    project.flow(f"""
        @flowrun.step
        def train(last):
            for round in range(last):
                flowrun.task().checkpoint(bytes([round]) * {SIZE})
            raise ValueError

        @flowrun.flow
        def main(lasts: list[int] = [3, 9, 6, 12]):
            flowrun.foreach(lasts, train)
    """)
    project("flow.py", "--keep-going", status=1)
    project("verify")
    assert project.get("train.2/checkpoint") == bytes([5]) * SIZE


PIPELINE = f"""
    import os

    def check(name):
        if os.path.exists("fail-" + name):
            raise ValueError(name)

    @flowrun.step(temporary=True)
    def fetch(n):
        return bytes([n]) * {SIZE}

    @flowrun.step(temporary=True)
    def unpack(data):
        folder = flowrun.task().scratch / "files"
        folder.mkdir()
        (folder / "large").write_bytes(data + b"!")
        (folder / "small").write_bytes(data[:5000])
        return flowrun.Directory(folder)

    @flowrun.step
    def measure(folder, n):
        check(f"measure{{n}}")
        return sum((folder.path / "small").read_bytes())

    @flowrun.step
    def total(sums):
        check("total")
        return sum(sums)

    @flowrun.flow
    def main(shards: list[int] = [1, 2, 3]):
        total(flowrun.foreach(shards, lambda n: measure(unpack(fetch(n)), n)))
"""


def test_temporary_results_go_once_used_and_only_those_needed_are_made_again(project):
    project.flow(PIPELINE)
    project.write("fail-total", "")
    project("flow.py", status=1)
    assert large_blobs() == []
    project("verify")
    assert "was temporary" in project("get", "latest/fetch.0/result", status=2)
    assert "has been dropped" in project("debug", "latest/measure.0", status=2)
    os.remove("fail-total")
    project("resume")
    assert ran(project) == ["total"]

    project.edit("flow.py", '"small").read_bytes())', '"large").read_bytes())')
    assert "was dropped, and may be needed" in project("resume", "--dry-run")
    project("resume", "--shards", "2")
    assert ran(project) == ["fetch.0", "measure.0", "total", "unpack.0"]
    assert project.get("total/result") == 2 * SIZE + ord("!")
    assert large_blobs() == []
    project("resume", "--with", "fetch.temporary=false")
    assert project.get("fetch.0/result") == bytes([2]) * SIZE
    project("gc")
    project("verify")


def test_what_a_failed_task_takes_stays_until_a_resume_has_succeeded(project):
    project.flow(PIPELINE)
    project.write("fail-measure2", "")
    project("flow.py", "--keep-going", status=1)
    project("gc")
    assert len(large_blobs()) == 1
    project("export", "-o", "run.tar.zst")
    shutil.rmtree(os.environ["FLOWRUN_STORE"])
    project("import", "run.tar.zst")
    os.remove("fail-measure2")
    project("resume")
    assert ran(project) == ["measure.1", "total"]
    project("gc")
    assert large_blobs() == []
    project("verify")
    project("du")


def test_a_temporary_result_stays_if_it_is_passed_on_or_never_taken(project):
    project.flow(f"""
        @flowrun.step(temporary=True, outputs=("passed", "used", "unused"))
        def make():
            path = flowrun.task().scratch / "file"
            path.write_bytes(b"a" * {SIZE})
            return flowrun.File(path), b"b" * {SIZE}, b"c" * {SIZE}

        @flowrun.step
        def choose(file, data):
            return [file]

        @flowrun.flow
        def main():
            passed, used, _ = make()
            choose(passed, used)
    """)
    project("flow.py")
    for _ in range(2):
        assert sorted(blob.read_bytes()[:1] for blob in large_blobs()) == [b"a", b"c"]
        project("gc")
    assert project.get("choose/result")[0].path.read_bytes() == b"a" * SIZE


@pytest.mark.parametrize("seed", range(3))
def test_any_resume_with_temporaries_gives_what_a_run_without_them_does(project, seed):
    project.flow(f"""
        import os

        def grow(name, *parts):
            if os.path.exists("fail-" + name):
                raise ValueError(name)
            return bytes([(sum(part[0] for part in parts) + ord(name)) % 256]) * {SIZE}

        def step(name):
            return flowrun.step(lambda *parts: grow(name, *parts), name=name)

        @flowrun.step
        def a():
            return [grow("a", [n]) for n in range(2)]

        @flowrun.step
        def e(lists):
            return grow("e", *lists)

        @flowrun.step
        def end(*parts):
            return grow("z", *parts)[0]

        @flowrun.flow
        def main(arm: bool = True):
            shared = step("b")()
            passes = flowrun.foreach(a(), lambda item: step("d")(step("c")(item, shared)))
            looped = flowrun.loop(e(passes), 2, step("f"))
            arms = [flowrun.when(True, lambda: shared), flowrun.otherwise(step("g"))]
            end(looped, flowrun.switch_on(arm, *arms))
    """)
    project("flow.py")
    expected = project.get("end/result")
    shutil.rmtree(os.environ["FLOWRUN_STORE"])

    chance = random.Random(seed)
    marks = [f"--with={name}.temporary=true" for name in chance.sample("abcdef", 5)]
    words = ["flow.py", *marks]
    for name in chance.sample("cdefz", 3):
        project.write(f"fail-{name}", "")
        project(*words, status=1)
        os.remove(f"fail-{name}")
        project("gc")
        words = ["resume", "--from", chance.choice("abc")]
    for words in (["resume"], ["resume", "--from", chance.choice(["d", "f", "end"])]):
        project(*words)
        assert project.get("end/result") == expected
        project("gc")
        project("verify")
    assert len(large_blobs()) <= 3


def test_a_large_result_is_moved_unless_it_could_still_change(project):
    project.flow("""
        import os

        still_open = []

        @flowrun.step(outputs=("file", "folder", "inode"))
        def write(how):
            folder = flowrun.task().scratch
            path = (folder if how != "outside" else folder.cwd()) / "large"
            path.write_bytes(how.encode() * (17 << 20))
            os.utime(path, (0, 0))
            if how == "open":
                still_open.append(open(path, "ab"))
            if how == "linked":
                os.link(path, "link")
            return flowrun.File(path), flowrun.Directory(folder), path.stat().st_ino

        @flowrun.flow
        def main(ways: list[str] = ["m", "open", "linked", "outside"]):
            flowrun.foreach(ways, write)
    """)
    project("flow.py", "--max-workers", "1")
    blobs = {blob.stat().st_size >> 20: blob.stat() for blob in large_blobs()}
    inodes = [project.get(f"write.{i}/inode") for i in range(4)]
    assert [
        blobs[17 * n].st_ino == inode for n, inode in zip((1, 4, 6, 7), inodes)
    ] == [
        True,
        False,
        False,
        False,
    ]
    assert blobs[17].st_mtime > 0 and blobs[17].st_mode & 0o222 == 0
    assert (project.get("write.0/folder").path / "large").stat().st_size == 17 << 20
    project("verify")

    moved = next(blob for blob in large_blobs() if blob.stat().st_ino == inodes[0])
    moved.chmod(0o644)
    with moved.open("r+b") as file:
        file.write(b"M")
    assert "write.0/file" in project("verify", status=1)


def test_an_untouched_copy_serves_the_next_task_and_an_edit_harms_none(stamped):
    stamped.flow("""
        import mmap
        import os

        @flowrun.step
        def make():
            folder = flowrun.task().scratch
            (folder / "inner").mkdir()
            for number in range(300):
                (folder / "inner" / str(number)).write_text("good")
            return flowrun.Directory(folder)

        @flowrun.step
        def read(folder, edit):
            inner = folder.path / "inner"
            assert [file.read_text() for file in inner.iterdir()] == ["good"] * 300
            target = inner / "7"
            facts = target.stat()
            if edit == "write":
                target.write_text("evil")
                os.utime(target, ns=(facts.st_atime_ns, facts.st_mtime_ns))
            if edit == "map":
                with open(target, "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
                    memory[:] = memory[:].upper()
            if edit == "add":
                (inner / "more").write_text("evil")
            if edit == "remove":
                target.unlink()
            return facts.st_ctime_ns

        @flowrun.flow
        def main(edits: list[str] = ["no", "write", "map", "add", "remove", "none"]):
            folder = make()
            flowrun.foreach(edits, lambda edit: read(folder, edit))
    """)
    stamped("flow.py", "--max-workers", "1")
    copies = [stamped.get(f"read.{i}/result") for i in range(6)]
    assert copies[0] == copies[1] and len(set(copies)) == 5
    eventually(lambda: not os.listdir(Path(os.environ["FLOWRUN_STORE"], "scratch")))


def test_a_parameters_files_are_read_again_only_if_they_may_have_changed(stamped):
    stamped.flow("""
        @flowrun.step
        def heads(data):
            return {file.name: file.read_bytes()[:1] for file in data.path.iterdir()}

        @flowrun.flow
        def main(data: flowrun.Directory):
            heads(data)
    """)
    files = {name: Path("data", name) for name in "ab"}
    for name, file in files.items():
        stamped.write(file, name * SIZE)

    def run_and_list_what_was_read():
        # Storing a blob that is there already leaves a claim on it.
        claims = Path(os.environ["FLOWRUN_STORE"], "claims")
        before = set(large_blobs())
        shutil.rmtree(claims, ignore_errors=True)
        stamped("flow.py", "--data", "data")
        return sorted(
            blob.read_bytes()[:1]
            for blob in large_blobs()
            if blob not in before or (claims / (blob.parent.name + blob.name)).exists()
        )

    assert run_and_list_what_was_read() == [b"a", b"b"]
    assert run_and_list_what_was_read() == []
    facts = files["b"].stat()
    with files["b"].open("r+b") as file:
        file.write(b"B")
    os.utime(files["b"], ns=(facts.st_atime_ns, facts.st_mtime_ns))
    assert run_and_list_what_was_read() == [b"B"]
    assert stamped.get("heads/result") == {"a": b"a", "b": b"B"}
    files["b"].unlink()
    assert run_and_list_what_was_read() == []
    assert stamped.get("heads/result") == {"a": b"a"}

    stamped("gc", "--keep-last", "0")
    assert run_and_list_what_was_read() == [b"a"]
    large_blobs()[0].unlink()
    stamped("flow.py", "--data", "data", status=1)
    assert run_and_list_what_was_read() == [b"a"]


def test_more_metrics_than_one_page_come_out_whole(project):
    project.flow("""
        @flowrun.step
        def log():
            for step in range(10_003):
                flowrun.task().metric('a "b"', step / 2)
            flowrun.task().metric("z", float("inf"), step=-4)

        @flowrun.flow
        def main():
            log()
    """)
    project("flow.py")
    metrics = project.json("show", "latest/log")["metrics"]
    assert [(p["step"], p["value"]) for p in metrics['a "b"']] == [
        (n, n / 2) for n in range(10_003)
    ]
    assert [(p["step"], p["value"]) for p in metrics["z"]] == [(-4, "Infinity")]
