import datetime
import math
import os
import random

import numpy
import pandas
import torch

import flowrun


def random_value(rng, depth):
    def several():
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]

    scalars = [
        None,
        True,
        1,
        -(2**63),
        2**70,
        1.0,
        math.inf,
        "",
        "é,>}",
        "\0",
        "\udc80",
        b"x",
    ]
    keys = ["b", "a", "c,d", "\0", 3, (1, 2)]
    makers = [
        lambda: rng.choice([*scalars, datetime.timedelta(1), {1}]),
        several,
        lambda: tuple(several()),
        lambda: [random_value(rng, depth - 1)] * 2,
        lambda: dict(zip(rng.sample(keys[: rng.choice([3, 6])], 3), several())),
    ]
    return rng.choice(makers if depth else makers[:1])()


def test_any_nest_of_values_comes_back_with_its_types_and_order(project):
    rng = random.Random(1)
    values = [random_value(rng, 4) for _ in range(300)]
    project.flow(f"""
        import datetime
        from math import inf
        VALUES = {values!a}

        @flowrun.step
        def make():
            for index, value in enumerate(VALUES):
                flowrun.task().keep(f"v{{index}}", value)
            return VALUES

        @flowrun.step
        def show(value):
            return ascii(value)

        @flowrun.flow
        def flow():
            made = make()
            show(made)
            show(flowrun.foreach(made, lambda each: each))
            show(VALUES)
    """)
    project("flow.py")
    for step in ("show", "show_2", "show_3"):
        assert project.get(f"{step}/result") == ascii(values)
    for index in range(0, 300, 10):
        assert repr(project.get(f"make/v{index}")) == repr(values[index])


def test_plain_values_files_and_reports_are_the_artifacts_of_cpp(project, built):
    project.write("input.txt", "one\n")
    project(built("fanout"), "--width", 3)
    project(built("files"), "--input", "input.txt")
    project.flow("""
        @flowrun.step(outputs=("numbers", "total", "input", "chart"))
        def make():
            chart = flowrun.report.BarChart(["a"], [1], "%")
            return [0, 1, 2], 5, flowrun.File("input.txt"), chart

        @flowrun.step
        def ragged():
            return flowrun.report.Table(["a"], [[1, 2]])

        @flowrun.flow
        def flow():
            make(), ragged()
    """)
    assert "has a row of 2 cells" in project("flow.py", "--keep-going", status=1)
    store = flowrun.Store()
    for theirs in (
        "fanout/1/start/numbers",
        "fanout/1/join/total",
        "files/1/parameters/input",
    ):
        ours = project.describe("make/" + theirs.rpartition("/")[2])
        assert ours.digest == store.describe(theirs).digest
    assert project.describe("make/chart").preview == "a chart of 1 bar"


def test_the_objects_of_machine_learning_need_no_code(project):
    project.flow("""
        import numpy, pandas, torch
        from sklearn.linear_model import Ridge
        from torch.utils.data import DataLoader, TensorDataset

        class Tied(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.first, self.second = torch.nn.Linear(3, 3), torch.nn.Linear(3, 3)
                self.second.weight = self.first.weight
                self.first.bias.requires_grad = False

        @flowrun.step(outputs="array odd tensor model train test frame lists ridge both".split())
        def make():
            data = TensorDataset(torch.arange(2.0**21), torch.ones(2**21).long())
            model = Tied().eval()
            return (
                numpy.arange(2.0**17).reshape(2, -1).T,
                numpy.array([1, 2], ">i4"),
                torch.ones(2, dtype=torch.bfloat16),
                model,
                DataLoader(data, 4, collate_fn=lambda batch: len(batch)),
                DataLoader(data, 8),
                pandas.DataFrame({"x": [1.5], "name": ["a"]}, index=[7]),
                pandas.DataFrame({"x": [[1], {"a": 2}]}),
                Ridge(alpha=0).fit([[0], [1]], [0, 2]),
                [model, torch.optim.SGD(model.parameters())],
            )

        @flowrun.step
        def use(array, train, model, both):
            address = array.ctypes.data
            for line in open("/proc/self/maps"):
                start, end = (int(bound, 16) for bound in line.split()[0].split("-"))
                if start <= address < end:
                    is_mapped = "/blobs/" in line
            array[0] = -1
            model.first.weight.sum().backward()
            is_joined = both[0].first.weight is both[1].param_groups[0]["params"][0]
            return is_mapped, next(iter(train)), is_joined

        @flowrun.step(outputs=("model", "optimizer"))
        def apart():
            model = Tied()
            return model, torch.optim.SGD(model.parameters())

        @flowrun.flow
        def flow():
            array, _, _, model, train, *_, both = make()
            use(array, train, model, both)
            apart()
    """)
    assert "must be one result" in project("flow.py", "--keep-going", status=1)
    assert project.get("use/result") == (True, 4, True)
    assert (project.get("make/array") == numpy.arange(2.0**17).reshape(2, -1).T).all()
    assert project.get("make/odd").dtype == ">i4"
    assert project.get("make/tensor").dtype == torch.bfloat16
    model = project.get("make/model")
    assert model.first.weight is model.second.weight
    assert (model.training, model.first.bias.requires_grad) == (False, False)
    assert (
        flowrun.Store().state_dict("latest/make/model").keys()
        == model.state_dict().keys()
    )
    frame = pandas.DataFrame({"x": [1.5], "name": ["a"]}, index=[7])
    assert project.get("make/frame").equals(frame)
    project("get", "latest/make/frame", "-o", "frame.parquet")
    assert pandas.read_parquet("frame.parquet").equals(frame)
    assert "format parquet" in project("get", "latest/make/frame", "-o", "frame.csv")
    screen, terminal = os.openpty()
    assert project.start("get", "latest/make/frame", stdout=terminal).wait() == 2
    assert b"write it to a file with -o" in os.read(screen, 1000)
    assert project.get("make/lists")["x"].tolist() == [[1], {"a": 2}]
    assert project.get("make/ridge").predict([[2]]).round() == [4]

    blobs = (project.folder.parent / "store/blobs").rglob("*")
    assert (
        24 < sum(blob.stat().st_size for blob in blobs if blob.is_file()) / 2**20 < 26
    )
    previews = {
        name: a.preview
        for name, a in flowrun.Store().tasks("latest", "make")[0].artifacts.items()
    }
    assert (
        previews.items()
        >= {
            "array": "float64[65536, 2]",
            "tensor": "bfloat16[2]",
            "model": "Tied, 15 weights",
            "test": "2097152 samples in batches of 8",
            "frame": "1 x 2: x, name",
            "ridge": "Ridge(alpha=0)",
        }.items()
    )
    project("report", "latest", "-o", "report.html")
    assert "Tied, 15 weights" in (project.folder / "report.html").read_text()
    shown = project.api("artifact?address=latest/make/model")
    assert "first.weight" in str(shown["tensors"])
    assert project.api("artifact?address=latest/make/ridge")["view"] == "pickle"


def test_only_get_unpickles(project):
    project.flow("""
        import os

        class Trap:
            def __reduce__(self):
                return os.mkdir, ("sprung",)

        @flowrun.flow
        def flow():
            flowrun.step(Trap, name="make")()
    """)
    project("flow.py")
    for words in (
        ["show"],
        ["show", "latest/make/result"],
        ["get", "--json", "latest/make/result"],
    ):
        assert "Trap" in project(*words)
    project("report", "latest", "-o", "report.html")
    flowrun.Store().load("latest/make/result")
    assert not (project.folder / "sprung").exists()
    project.get("make/result")
    assert (project.folder / "sprung").exists()
