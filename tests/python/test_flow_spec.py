"""The language of Metaflow's flows. `Project.spec` explains the short form that they have here."""

import os
import subprocess
import sys

import pytest

import flowrun

SHAPES = """
    width = Parameter("width", default=2)
    grid = Parameter("the-grid", type=JSONType, default='{"b": 1, "a": [2.5]}')
    words = Parameter("words", separator=",", default="x,y")
    seed = Parameter("seed", type=int)
    text = IncludeFile("text", default="text.txt")
    absent = IncludeFile("absent")
    settings = Config("settings", default_value={"deep": {"factor": 3}})
    LIMIT = 3

    def start(self):
        self.outer, self.trail, self.rounds = range(self.width), ["start"], 0
        self.seen = [list(self.grid), self.words, self.seed, self.text, self.absent]
        go(left, self.right)

    def left(self):
        self.trail.append("left")
        go(letters, foreach="outer")

    def letters(self):
        self.inner = "ab"
        go(cell, foreach="inner")

    def cell(self):
        self.stack = self.foreach_stack(), self.index, self.input, self.trail
        go(row)

    def row(self, inputs):
        self.cells = [(each.index, each.input, each.stack) for each in inputs]
        self.hidden = hasattr(self, "trail"), self.index
        go(table)

    def table(self, inputs):
        self.merge_artifacts(inputs, exclude=["cells", "hidden"])
        self.rows = [(each.cells, each.hidden) for each in inputs]
        go(both)

    def right(self):
        self.rounds += self.settings.deep.factor // 3
        self.way = "again" if self.rounds < self.LIMIT else ["near", "far"][self.width % 2]
        self.next({"again": self.right, "near": self.near, "far": self.far}, condition="way")

    def far(self):
        self.trail = [*self.trail, "far"]
        go(near)

    def near(self):
        self.trail = [*self.trail, "near"]
        go(both)

    def both(self, inputs):
        self.merge_artifacts(inputs, include=["rows", "rounds", "seen"])
        self.trail = inputs.near.trail
        go(end)

    def end(self):
        print("RESULT", self.rows, self.rounds, self.seen, self.trail, self.name)
"""

DECORATED = """
    @retry(times=2)
    def start(self):
        self.tries = current.retry_count
        assert self.tries == 2
        go(raises)

    @catch(var="error", print_exception=False)
    @retry(times=1)
    def raises(self):
        self.before = current.retry_count
        raise KeyError("why")
        go(sleeps)

    @catch(var="late")
    @timeout(seconds=1)
    def sleeps(self):
        __import__("time").sleep(60)
        go(crashes)

    @catch(var="crash")
    def crashes(self):
        os.kill(os.getpid(), 9)
        go(skipped)

    @skipping
    def skipped(self):
        raise AssertionError
        go(end)

    @catch(var="nothing")
    @environment(vars={"GREETING": config_expr("settings.word")})
    @noting(mark="!")
    def end(self):
        caught = [each.type for each in (self.error, self.late, self.crash)]
        print("RESULT", self.tries, self.before, self.error.exception, caught, self.notes,
              os.environ["GREETING"], os.environ["ADDED"], current.project_flow_name)

    settings = Config("settings", default_value={"word": "hello"})
"""

DECORATORS = """
    @user_step_decorator
    def noting(step_name, flow, inputs, attributes):
        flow.notes = [step_name + attributes["mark"]]
        yield

    @user_step_decorator
    def skipping(step_name, flow, inputs):
        yield USER_SKIP_STEP

    class adding(FlowMutator):
        def mutate(self, flow):
            source = {"type": "inline", "id": "1", "options": {"env_vars": {"ADDED": "yes"}}}
            dict(flow.steps)["end"].add_decorator(secrets, deco_kwargs={"sources": [source]})

    @adding
    @project(name="demo")
"""


def on_metaflow(project, *words):
    local = {
        "METAFLOW_HOME": str(project.folder),
        "METAFLOW_DEFAULT_DATASTORE": "local",
        "METAFLOW_DEFAULT_METADATA": "local",
    }
    finished = subprocess.run(
        [sys.executable, "flow.py", "--no-pylint", "--quiet", *words],
        env={**os.environ, **local},
        capture_output=True,
        text=True,
        check=False,
    )
    assert finished.returncode == 0, finished.stderr
    assert (project.folder / ".metaflow").exists()
    return finished.stdout


def result_in(printed):
    (line,) = (each for each in printed.splitlines() if "RESULT" in each)
    return line.partition("RESULT")[2]


@pytest.mark.parametrize(
    ("body", "above", "words"),
    [
        (SHAPES, "", ["run", "--width", "1", "--seed", "7"]),
        (DECORATED, DECORATORS, ["--branch", "b", "run"]),
    ],
    ids=["shapes", "decorators"],
)
def test_both_engines_give_the_same(project, body, above, words):
    project.spec(body, above)
    project.write("text.txt", "año")
    assert result_in(project("flow.py", *words)) == result_in(
        on_metaflow(project, *words)
    )


def test_a_switch_skips_the_steps_that_it_does_not_choose(project):
    project.spec(SHAPES)
    project.write("text.txt", "")
    project("flow.py")
    assert project.get("end/trail") == ["start", "near"]
    assert {"right.2", "cell.1.1"} < {*project.ran()}
    assert "far" not in project.ran()


def test_artifacts_keep_their_types_and_every_reader_finds_them(project):
    project.spec(
        """
        def start(self):
            self.score, self.kept, self.rates = numpy.float32(0.5), Kept(), [0.1]
            go(train, foreach="rates")

        @card(id="notes")
        def train(self):
            self.loss = self.score.astype(int) + 2
            current.card.append(Markdown("# Done"))
            current.card["notes"].extend([Table([[1, Image(PIXEL)]]), Artifact({"a": 1})])
            go(join)

        def join(self, inputs):
            self.merge_artifacts(inputs)
            go(end)

        def end(self):
            self.kinds = type(self.loss).__name__, type(self.kept) is Kept
        """,
        """
        import numpy
        from metaflow.cards import Artifact, Image, Markdown, Table
        PIXEL = b"GIF89a" + bytes(20)
        class Kept: ...
        """,
    )
    project("flow.py")
    assert project.get("end/kinds") == ("int64", True)
    assert project("get", "latest/end/score") == "0.5\n"
    assert "train/loss" in project("show", "latest/train")
    assert "self-changes" not in project("show")
    assert "loss" in [each["name"] for each in project.api("run?run=latest")["results"]]
    kept = project.json("show", "latest/train.0")["artifacts"]
    assert [kept[f"notes-{number}"]["type"] for number in (1, 2, 3, 4)] == [
        f"report-{kind}" for kind in ("markdown", "table", "image", "markdown")
    ]
    script = "import flowrun; print(flowrun.Store().get('latest/end/kept'))"
    assert "flow.Kept" in project.python("-c", script)


def test_an_artifact_comes_back_as_a_pickle_would(project):
    project.spec(
        """
        def start(self):
            row = [0]
            self.shared, self.turned = {"a": row, "b": row}, numpy.ones((2, 3)).T
            self.daily = pandas.DataFrame({"x": [1]}, pandas.date_range("2020", periods=1))
            self.texts = pandas.DataFrame({"x": ["a", None]}, dtype=object)
            go(end)

        def end(self):
            assert self.shared["a"] is self.shared["b"] and self.turned.flags.f_contiguous
            assert self.daily.index.freq and self.texts.x[1] is None
        """,
        "import numpy, pandas",
    )
    project("flow.py")
    assert "'end'" in project("debug", "latest/end", typed="p self._current_step\nc\n")


def test_start_can_repeat_itself_and_a_constant_cannot_be_set(project):
    project.spec("""
        seed = Parameter("seed", default=2)
        model = None

        def start(self):
            self.count = getattr(self, "count", 0) + 1
            self.is_done = self.count == self.seed
            self.next({False: self.start, True: self.end}, condition="is_done")

        def end(self):
            self.model = 1
    """)
    assert "model is a constant" in project("flow.py", "--seed", 3, status=1)
    assert project.get("end/count") == 3


START = "def start(self):\n    go(end)\n"
END = "def end(self):\n    pass\n"
SPLIT = "def start(self):\n    go(a, self.b)\ndef a(self):\n    go(end)\ndef b(self):\n    go(end)\n"


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (START, "one step called end"),
        (
            "def start(self):\n    pass\n" + END,
            "flow.py:6: the step start must end with",
        ),
        (START.replace("end", "edn") + END, "leads to edn, which is no @step"),
        (START + END + START.replace("start", "lost"), "lost cannot be reached"),
        (START.replace("end", "start") + END, "only a switch can repeat itself"),
        (SPLIT + END, "needs `def end(self, inputs)`"),
        (START + END.replace("self", "self, inputs"), "has no split to join"),
        ("@retry(time=1)\n" + START + END, "gives @retry time"),
        ("@card(type='html')\n" + START + END, "leaves out plug-ins"),
        ("@secrets(sources=[{'type': 'az'}])\n" + START + END, "secrets from az"),
        ("@project(name='p')\n" + START + END, "@project belongs above a FlowSpec"),
        (
            "from metaflow import Deployer\n" + START + END,
            "leaves out metaflow.Deployer",
        ),
        (
            "from metaflow.unbounded_foreach import UnboundedForeachInput\n"
            + START
            + END,
            "metaflow.unbounded_foreach",
        ),
        ("c = Config('c', required=True)\n" + START + END, "--config c FILE"),
        ("p = Parameter('p', required=True)\n" + START + END, "--p: it is required"),
        (
            "p = Parameter('p', default='{', type=JSONType)\n" + START + END,
            "is not JSON",
        ),
    ],
)
def test_a_mistake_or_what_is_left_out_is_named_before_any_step(
    project, body, complaint
):
    project.spec("\n" + body)
    assert complaint in project("flow.py", status=2)
    assert flowrun.Store().runs() == []


def test_what_has_no_effect_gets_one_notice(project):
    asks = "@kubernetes(cpu=512, image='mine')\n"
    project.spec("\n" + asks + START + asks + END, "@trigger(event='new')")
    printed = project("flow.py", "--datastore=s3", "run")
    for notice in (
        "no executor has the type kubernetes",
        "@kubernetes does not use image",
        "@trigger has no effect",
        "--datastore has no effect",
        "start asks for more than this machine has",
    ):
        assert printed.count(notice) == 1


def test_the_nodes_of_parallel_run_together_and_again_together(project):
    project.spec("""
        def start(self):
            go(node, num_parallel=3)

        @parallel
        def node(self):
            open(f"{current.run_id}-{current.parallel.node_index}", "w").close()
            while not all(os.path.exists(f"{current.run_id}-{n}") for n in range(3)):
                os.sched_yield()
            self.nodes = current.parallel.num_nodes
            go(end)

        def end(self, inputs):
            self.merge_artifacts(inputs)
    """)
    assert "needs --max-workers 3" in project("flow.py", "--max-workers", 2, status=1)
    project("resume", "--max-workers", 3)
    project("resume")
    assert project.ran() == ["node.0", "node.1", "node.2"]
    assert project.get("end/nodes") == 3


def test_the_nodes_of_parallel_are_retried_together(project):
    project.spec("""
        def start(self):
            go(node, num_parallel=2)

        @retry(times=1)
        @parallel
        def node(self):
            if current.retry_count == 0:
                assert current.parallel.node_index == 0
                __import__("time").sleep(600)
            self.meeting = current.parallel.main_ip, os.environ["MASTER_PORT"]
            go(end)

        def end(self, inputs):
            self.merge_artifacts(inputs)
    """)
    assert "node.0 lost rank 1, which threw" in project("flow.py", "--max-workers", 2)
