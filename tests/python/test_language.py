import time

import pytest

import flowrun


def test_a_step_outside_a_flow_is_the_plain_function():
    @flowrun.step(gpus=1)
    def train(rate):
        task = flowrun.task()
        task.metric("loss", rate)
        task.checkpoint(rate)
        return rate * 2, task.device, task.restore(), task.scratch.is_dir()

    assert train(2) == (4, "cpu", None, True)


def test_blocks_and_arguments(project):
    project.flow("""
        @flowrun.step
        def invert(x):
            return 1 / x

        @flowrun.step(outputs=("state", "finished"))
        def double(state, *, limit):
            return state * 2, state * 2 > limit

        @flowrun.step
        def echo(value):
            return value

        @flowrun.step
        def explain(outcomes):
            return [each.value if each else each.error for each in outcomes]

        @flowrun.flow
        def flow(mode="fast"):
            explain(flowrun.foreach([2, 0.0], lambda x: flowrun.catching(lambda: invert(x))))
            last = flowrun.loop(1, 10, lambda state: double(state, limit=20))
            with flowrun.group("arms"):
                chosen = flowrun.switch_on(
                    mode, flowrun.when("fast", lambda: echo(1)), flowrun.otherwise(lambda: 2)
                )
            rows = flowrun.foreach([[1, 2], [], [3]], lambda row: flowrun.foreach(row, echo))
            echo({"z": [last, chosen], "a": (rows, abs)})
    """)
    project("flow.py")
    assert project.get("explain/result") == [
        0.5,
        "invert.1 threw: ZeroDivisionError: float division by zero",
    ]
    assert project.get("echo_2/result") == {"z": [32, 1], "a": ([[1, 2], [], [3]], abs)}
    assert project.get("arms:echo/result") == 1
    project("resume", "--mode", "slow")
    assert project.ran() == ["invert.1", "echo_2"]


def test_parameters_come_from_the_signature(project):
    project.flow("""
        import dataclasses, datetime, enum, pathlib
        from typing import Annotated, Literal

        class Size(enum.Enum):
            small = 1
            large = 2

        @dataclasses.dataclass
        class Schedule:
            rate: float = 0.1
            steps: tuple[int, ...] = (1, 2)

        @flowrun.step
        def echo(*values):
            return repr(values)

        @flowrun.flow
        def flow(
            name: str,
            batch_size: Annotated[int, "Per step", lambda n: n > 0] = 4,
            rates=[1, 0.5],
            size: Size = Size.small,
            kind: Literal["a", "b"] = "a",
            schedule: Schedule = Schedule(0.2),
            limit: float | None = None,
            wait=datetime.timedelta(seconds=1),
            out=pathlib.Path("out"),
        ):
            echo(name, batch_size, rates, size, kind, schedule, limit, wait, out)
    """)
    assert "Per step (default: 4)" in project("flow.py", "--help")
    project(
        "flow.py",
        "--name",
        "08",
        "--size",
        "large",
        "--schedule",
        '{"steps": [3]}',
        "--wait",
        "2m",
    )
    assert project.get("echo/result") == (
        "('08', 4, [1.0, 0.5], <Size.large: 2>, 'a', Schedule(rate=0.2, steps=(3,)), None, "
        "datetime.timedelta(seconds=120), PosixPath('out'))"
    )
    for flag, text, complaint in [
        ("--batch-size", "0", "0 fails the check"),
        ("--batch-size", "1.5", "expected a whole number, but found 1.5"),
        ("--kind", "c", """'c' is not one of ["a", "b"]"""),
        ("--schedule", '{"rate": "x"}', "at rate: expected a number"),
        ("--schedule", '{"rat": 1}', "unexpected keyword argument 'rat'"),
    ]:
        assert complaint in project("flow.py", "--name", "x", flag, text, status=2)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("if one(n): pass", "use flowrun.switch_on"),
        ("if n == 1: pass", "use flowrun.switch_on"),
        ("[one(x) for x in one(n)]", "use flowrun.foreach"),
        ("range(n)", "use flowrun.loop"),
        ("one(f'{n}')", "pass it to a step"),
        ("one(n * 2)", "pass it to a step"),
        ("one(n).shape", "use .shape there"),
        ("one()", "one(): missing a required argument: 'x'"),
        ("one.options(gpu=1)(n)", "did you mean gpus?"),
        ("one.options(memory='lots')(n)", "'lots' is not a size"),
        ("one.options(retries=-1)(n)", "retries cannot be negative"),
        ("one.options(gpus=n)(n)", "--with gpus=VALUE"),
        ("flowrun.step(lambda: n)()", "not among its arguments"),
        (
            "s = []; flowrun.foreach([1], s.append); one(s[0])",
            "return it from that block",
        ),
        (
            "flowrun.switch_on(n, {1: lambda: one(n), 2: lambda: None})",
            "the same number of values",
        ),
        ("flowrun.study(one, sampler='best')()", "there is no sampler 'best'"),
        ("flowrun.study(one, direction=['minimize'] * 2)()", "to its .front()"),
        ("flowrun.study(one, n_trials=3)()", "did you mean trials?"),
        (
            "flowrun.study(one, direction='minimize b, minimize a', outputs=('c', 'a', 'b')).front()",
            "a before b",
        ),
        ("undefined(n)", "NameError: name 'undefined' is not defined"),
        ("one(n", "SyntaxError: '(' was never closed"),
    ],
)
def test_a_mistake_is_reported_with_its_line(project, line, complaint):
    project.flow(f"""
        @flowrun.step
        def one(x): ...
        @flowrun.flow
        def flow(n=1):
            {line}
    """)
    printed = project("check", "flow.py", status=2)
    assert f"{project.folder}/flow.py:6: " in printed
    assert complaint in printed


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        (
            "flowrun.foreach(one(), lambda x: x)",
            "foreach at flow.py:7 needs a list, but got 1.5",
        ),
        (
            "flowrun.loop(0, 2, lambda x: (x, one()))",
            "needs a bool after its state, but got 1.5",
        ),
        ("flowrun.loop(0, one(), lambda x: x)", "needs a whole number of rounds"),
        ("one.options(outputs=('a', 'b'))()", "must return 2 values"),
    ],
)
def test_a_value_that_does_not_fit_fails_the_run(project, block, complaint):
    project.flow(f"""
        @flowrun.step
        def one():
            return 1.5
        @flowrun.flow
        def flow():
            {block}
    """)
    assert complaint in project("flow.py", status=1)


FAILING = """
    def helper(x):
        return {}[x]

    @flowrun.step
    def first():
        return "real input"

    @flowrun.step
    def second(x):
        return helper(x)

    @flowrun.flow
    def flow():
        second(first())
"""


def test_a_traceback_has_only_the_users_frames(project):
    project.flow(FAILING)
    assert "second threw: KeyError: 'real input'" in project("flow.py", status=1)
    log = project("logs", "latest/second")
    files = [line.strip() for line in log.splitlines() if "File " in line]
    assert files == [
        f'File "{project.folder}/flow.py", line 11, in second',
        f'File "{project.folder}/flow.py", line 3, in helper',
    ]


def test_debug_opens_pdb_on_the_real_inputs_and_again_where_it_raises(project):
    project.flow(FAILING)
    project("flow.py", status=1)
    printed = project(
        "debug", "latest/second", typed="p x.upper()\nc\np x.title()\nc\n", status=1
    )
    assert (
        printed.index("second()")
        < printed.index("REAL INPUT")
        < printed.index("helper()")
    )
    assert "Real Input" in printed
    project.edit("flow.py", "{}[x]", "x")
    assert 'result = "real input"' in project("debug", "latest/second")
    project("debug", "latest/second", "--original", status=1)


def test_a_study_answers_to_optunas_names_and_ours(project):
    project.flow("""
        def objective(trial, centre):
            x = trial.suggest_float("x", -5, 5)
            pick = trial.suggest_categorical("pick", [min, None, (1, 2)])
            count = trial.integer("count", 2, 8, 2)
            trial.report(abs(x - centre), step=0)
            if trial.should_prune():
                raise flowrun.Pruned
            return abs(x - centre), (pick, count)

        @flowrun.flow
        def flow():
            first = [{"x": 1.0, "pick": "min", "count": 4}]
            flowrun.study(objective, trials=12, first=first, outputs="extra")(1)
    """)
    project("flow.py", "--max-workers", 1)
    assert project.get("objective.0/extra") == (min, 4)
    assert project.get("objective.0/parameters") == {
        "x": 1.0,
        "pick": "min",
        "count": 4,
    }
    assert {trial.status for trial in flowrun.Store().trials("latest")} == {
        "succeeded",
        "pruned",
    }


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ("direction=['minimize gap', 'maximize x'], outputs='model'", ["gap", "x"]),
        ("direction='minimize, maximize', outputs=('x', 'model')", ["score", "x"]),
    ],
)
def test_a_study_gives_its_front_to_later_steps(project, settings, names):
    project.flow(f"""
        import numpy as np

        def objective(trial):
            x = trial.suggest_int("x", 0, 9)
            trial.report(np.array([abs(x - 6), x]))
            trial.keep("twice", 2 * x)
            return abs(x - 6), np.array(x), f"model {{x}}"

        @flowrun.step
        def gather(*lists):
            return list(zip(*lists))

        @flowrun.flow
        def flow():
            search = flowrun.study(objective, trials=10, constraints=["twice <= 16"], {settings})
            gather(*search.front())
    """)
    project("flow.py")
    assert project.get("gather/result") == [
        (x - 6, {"x": x}, x, f"model {x}") for x in (6, 7, 8)
    ]
    store = flowrun.Store()
    front = [trial for trial in store.trials("latest") if trial.front]
    assert sorted(trial.results["twice"] for trial in front) == [12, 14, 16]
    assert set(front[0].scores) == set(names)
    assert store.importances("latest") == {name: {"x": 1} for name in names}


def test_a_study_with_no_sampler_resumes_with_the_one_that_it_had(project):
    source = """
        def objective(trial):
            return trial.suggest_int("x", 0, 99)

        @flowrun.flow
        def flow():
            flowrun.study(objective, {})()
    """
    project.flow(source.format("trials=2, sampler='grid'"))
    project("flow.py")
    for trials in (3, 4):
        project.flow(source.format(f"trials={trials}"))
        project("resume")
        scores = [trial.score for trial in flowrun.Store().trials("latest")]
        assert scores == list(range(trials))


def test_commands_files_after_and_inputs_of_other_runs(project):
    project.write(
        "work.sh", 'mkdir "$2/sub"; echo "$1" >"$2/sub/a.txt"; echo 3 >"$3"; touch done'
    )
    project.flow("""
        import os
        from flowrun import Directory, Output

        @flowrun.step
        def look(value):
            return os.path.exists("done"), str(value)[-5:]

        @flowrun.flow
        def flow(word="hello"):
            folder, count = flowrun.command("work", outputs=("folder", "count"))(
                "sh", "work.sh", word, Output(Directory, "out"), Output(int, "n.json")
            )
            look(0).after(folder)

        @flowrun.flow
        def later(file=flowrun.Input("flow/latest/work/folder/sub/a.txt")):
            look(file)
    """)
    project("flow.py")
    assert project.get("look/result") == (True, "0")
    assert project.describe("work/count").type == "i64"
    assert project("get", "latest/work/folder/sub/a.txt") == "hello\n"
    assert "did you mean sub/a.txt?" in project(
        "get", "latest/work/folder/sub/b.txt", status=2
    )
    project.edit("work.sh", "3 >", "4 >")
    project("resume")
    assert project.ran() == ["work", "look"]
    project("flow.py:later")
    assert project.get("look/result") == (True, "a.txt")


def test_tasks_are_forks_with_their_own_seeds_and_variables(project, monkeypatch):
    monkeypatch.setenv("PASSWORD", "hunter2-very-secret")
    monkeypatch.setenv("FLOWRUN_GPUS", "0")
    project.flow("""
        import os, types
        open("imports", "a").write("x")

        @flowrun.step
        def draw(index):
            import numpy, random
            return os.getpid(), random.random(), numpy.random.rand(), os.getenv("PASSWORD")

        @flowrun.step(secrets="PASSWORD")
        def leak():
            return types.SimpleNamespace(key=os.environ["PASSWORD"])

        @flowrun.step(gpus=1)
        def device():
            return flowrun.task().device, os.environ["CUDA_VISIBLE_DEVICES"]

        @flowrun.flow
        def flow():
            flowrun.foreach(range(3), draw)
            leak(), device()
    """)
    project("flow.py")
    assert (
        project.folder / "imports"
    ).read_text() == "xx"  # A GPU needs a new process.
    draws = [project.get(f"draw.{index}/result") for index in range(3)]
    assert [len(set(column)) for column in zip(*draws)] == [3, 3, 3, 1]
    assert draws[0][3] is None
    assert project.get("device/result") == ("cuda:0", "0")
    assert project.get("leak/result").key == "*" * 19
    stored = [
        file for file in (project.folder.parent / "store").rglob("*") if file.is_file()
    ]
    assert not any(b"hunter2" in file.read_bytes() for file in stored)
    project("flow.py")
    assert project.get("draw.1/result")[1:] == draws[1][1:]


def test_an_edit_during_a_run_changes_nothing_and_the_kept_code_can_be_resumed(project):
    project.write("tools/late.py", "VALUE = 'old'")
    project.write("notes.txt", "beside")
    project.flow("""
        import pathlib, time

        @flowrun.step
        def wait():
            pathlib.Path("started").touch()
            while not pathlib.Path("go").exists():
                time.sleep(0.01)

        @flowrun.step(environment={"NEW": "process"})
        def read():
            from tools import late
            return late.VALUE, (pathlib.Path(__file__).parent / "notes.txt").read_text()

        @flowrun.flow
        def flow():
            read.after(wait())()
    """)
    run = project.start("flow.py")
    while not (project.folder / "started").exists() and run.poll() is None:
        time.sleep(0.01)
    (project.folder / "flow.py").unlink()
    project.edit("tools/late.py", "old", "new")
    project.write("go", "")
    assert run.wait() == 0, run.communicate()[0]
    assert project.get("read/result") == ("old", "beside")

    project("export", "latest", "-o", "run.tar")
    project("rm", "flow/1")
    project("gc")
    project("import", "run.tar")
    project("gc")
    project("verify")
    assert "so the code kept with" in project("resume", "--from", "read")
    assert project.get("read/result") == ("old", "beside")


def test_only_rank_zero_has_to_return_the_results(project):
    project.flow("""
        @flowrun.step(nodes=2, outputs=("rank", "nodes"))
        def train():
            task = flowrun.task()
            task.metric("loss", task.rank)
            if task.rank == 0:
                return task.rank, task.nodes

        @flowrun.flow
        def flow():
            train()
    """)
    project("flow.py")
    assert (project.get("train/rank"), project.get("train/nodes")) == (0, 2)
    points = project.json("show", "latest/train")["metrics"]["loss"]
    assert [point["value"] for point in points] == [0]
