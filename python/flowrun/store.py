"""A store, seen through the command line."""

from __future__ import annotations

import functools
import importlib.util
import io
import json
import sys
import tempfile
from collections.abc import Iterable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flowrun import native
from flowrun.errors import FlowrunError, UsageError
from flowrun.program import Program
from flowrun.records import Artifact, Run, Task, Trial, with_floats
from flowrun.running.bundle import import_script
from flowrun.running.metaflow_files import holds_flow_spec
from flowrun.values.loading import Loader

if TYPE_CHECKING:
    import numpy.typing as npt
    import torch

    from flowrun.program import StrPath
    from flowrun.records import Json

    Words = str | Iterable[str]

_UNREADABLE_FIELDS = {"type", "preview", "digest", "bytes", "error"}


def _options(name: str, values: Words | None) -> list[str]:
    each = [values] if isinstance(values, str) else values or []
    return [word for value in each for word in (name, value)]


def _text(value: object) -> str:
    """A value as it is typed on the command line."""
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}"
    return value if isinstance(value, str) else json.dumps(value)


@functools.lru_cache(maxsize=None)
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """Holds copies of the files whose paths are asked for, until Python exits."""
    return tempfile.TemporaryDirectory()


class Store:
    """Addresses are those of the command line, such as `fanout/latest/join/total`.

    `path` is by default the store that `flowrun` would use in the current folder, and
    `program` is `$FLOWRUN_PROGRAM`, the wheel's own, or the `flowrun` on PATH.
    """

    def __init__(
        self, path: StrPath | None = None, *, program: StrPath | None = None
    ) -> None:
        if path is not None and not Path(path, "catalog.sqlite").exists():
            raise UsageError(f"there is no store at {path}")
        self._program = Program(program, path)

    def runs(
        self,
        flow: str | None = None,
        *,
        status: Words | None = None,
        tags: Words | None = None,
        user: str | None = None,
        parameters: Mapping[str, object] | Words | None = None,
        newer_than: timedelta | str | None = None,
        older_than: timedelta | str | None = None,
        columns: Words | None = None,
        sort: str | None = None,
        reverse: bool = False,
        limit: int | None = None,
    ) -> list[Run]:
        """Newest first, or highest first by the `TASK/ARTIFACT` in `sort`.

        `parameters` holds the values that they must have, or conditions like "rate<0.1".
        """
        if isinstance(parameters, Mapping):
            parameters = [f"{key}={_text(value)}" for key, value in parameters.items()]
        arguments = [
            *_options("--status", status),
            *_options("--tag", tags),
            *_options("--param", parameters),
            *_options("--column", columns),
            *(["--reverse"] if reverse else []),
        ]
        single = {
            "--user": user,
            "--newer-than": newer_than,
            "--older-than": older_than,
            "--sort": sort,
            "--limit": limit,
        }
        for name, value in single.items():
            if value is not None:
                arguments += [name, _text(value)]
        if flow:
            arguments += ["--", flow]
        return [
            Run.from_json(run, self) for run in self._program.json("runs", *arguments)
        ]

    def run(self, address: str = "latest") -> Run:
        """Its `address` has a number, so it keeps its meaning when more runs start."""
        return Run.from_json(self._show(address, "run"), self)

    def parameters(self, run: str) -> Json:
        """By name, with the defaults of those that were not given."""
        parameters = dict(self._show(run, "run")["parameters"])
        for name, value in parameters.items():
            if isinstance(value, dict) and value.keys() == _UNREADABLE_FIELDS:
                raise FlowrunError(
                    f"cannot read the parameter {name}: {value['error']}"
                )
        return parameters

    def tasks(self, run: str, step: str | None = None) -> list[Task]:
        """All of the run's, or those of one step."""
        shown = self._show(run, "run")
        return [
            Task.from_json(shown["run"], task)
            for task in shown["tasks"]
            if step in (None, task["step"])
        ]

    def trials(self, run: str) -> list[Trial]:
        """Those of the run's studies, with the pruned and failed ones."""
        return [Trial.from_json(row) for row in self._program.json("trials", "--", run)]

    def importances(self, run: str) -> dict[str, dict[str, float]]:
        """For each objective of a study, how much each hyperparameter matters, from 0 to 1."""
        rows = self._program.json("trials", "--importance", "--", run)
        if len({row["study"] for row in rows}) > 1:
            raise UsageError(
                f"{run} has several studies; name one, such as {run}/{rows[0]['study']}"
            )
        shares: dict[str, dict[str, float]] = {}
        for row in rows:
            of_objective = shares.setdefault(row["objective"], {})
            of_objective[row["hyperparameter"]] = row["importance"]
        return shares

    def metrics(self, task: str) -> dict[str, dict[int, float]]:
        """Each series as its values by step."""
        return {
            name: {point["step"]: with_floats(point["value"]) for point in points}
            for name, points in self._show(task, "task")["metrics"].items()
        }

    def logs(self, address: str) -> str:
        """What a task, or each task of a run, printed."""
        return self._program.output("logs", "--", address).decode(errors="replace")

    def describe(self, address: str) -> Artifact:
        """An artifact's type, preview and digest, with nothing loaded."""
        return Artifact.from_json(address, self._show(address, "artifact"))

    def get(self, address: str) -> Any:
        """The value as a step would get it. It may unpickle, so read only runs that you trust."""
        loader, handle = self._locate(address)
        return loader.load(handle)

    def _locate(self, address: str) -> tuple[Loader, native.Handle]:
        found = self._get(address, "handle")
        native.ensure_loaded(self._program.binding)
        store, handle = native.call(
            "locate", place=native.Place.of(found), scratch=_scratch().name
        )
        return Loader(store, lambda name: self._import_flow(address, name)), handle

    def _import_flow(self, address: str, module: str) -> Any:
        """A pickle's classes may be in the flow's file, which need not be importable here."""
        if module.partition(".")[0] in sys.modules:
            return importlib.import_module(module)
        run = "/".join(
            address.split("/")[: 1 if address.startswith(("latest", "@")) else 2]
        )
        script = Path(
            self._show(run, "run")["source"].partition(".py:")[0]
        ).with_suffix(".py")
        is_script = module in (script.stem, f"{script.stem}_flow")
        main = sys.modules["__main__"]
        if (
            is_script
            and Path(getattr(main, "__file__", "")).resolve() == script.resolve()
        ):
            return main
        sys.path.append(str(script.parent))
        try:
            spec = importlib.util.spec_from_file_location(module, script)
            if spec and is_script and script.exists():
                if (
                    holds_flow_spec(script.read_bytes())
                    and "metaflow" not in sys.modules
                ):
                    importlib.import_module("flowrun.metaflow").answer_imports()
                return import_script(spec)
            return importlib.import_module(module)
        finally:
            sys.path.remove(str(script.parent))

    def tag(self, run: str, *tags: str, remove: Words | None = None) -> list[str]:
        """Adds tags to a run or removes them, and gives those that it then has."""
        removals = [f"--remove={tag}" for tag in _options("", remove) if tag]
        return list(self._program.json("tag", *removals, "--", run, *tags))

    def cancel(self, run: str) -> Run:
        """Stops a run, and waits until its tasks are gone. What has finished is kept."""
        self._program.output("cancel", "--", run)
        return self.run(run)

    def resume(self, run: str, /, **arguments: Any) -> Run:
        """Like `Flow.resume`, with the flow from where the run found it."""
        from flowrun.launching import launch

        return launch(self, ["resume", run], arguments, self.parameters(run).keys())

    def load(self, address: str) -> Any:
        """A tensor as an array, a model as a state dict, a file as bytes, else as JSON."""
        type_tag = self.describe(address).type
        if type_tag == "tensor":
            return self.array(address)
        if type_tag == "weights" or type_tag.startswith("model<"):
            return self.state_dict(address)
        if type_tag == "file":
            return self._get(address, "raw")
        return with_floats(json.loads(self._get(address, "json")), type_tag)

    def array(self, address: str) -> npt.NDArray[Any]:
        """A tensor. Needs NumPy."""
        import numpy

        array: npt.NDArray[Any] = numpy.load(io.BytesIO(self._get(address, "npy")))
        return array

    def arrays(self, address: str) -> dict[str, npt.NDArray[Any]]:
        """A model's weights with no need of PyTorch. Needs NumPy and safetensors."""
        import safetensors.numpy

        return dict(safetensors.numpy.load(self._get(address, "safetensors")))

    def state_dict(self, address: str) -> dict[str, torch.Tensor]:
        """A model's weights on the CPU, for `load_state_dict`. Needs PyTorch."""
        import torch

        return dict(torch.load(io.BytesIO(self._get(address, "pt")), weights_only=True))

    def download(self, address: str, path: StrPath) -> None:
        """Streams an artifact of any size to a file or folder, as `flowrun get -o` does."""
        self._program.output("get", "-o", str(Path(path).absolute()), "--", address)

    def _get(self, address: str, format: str) -> bytes:
        return self._program.output("get", "--format", format, "--", address)

    def _show(self, address: str, kind: str) -> Json:
        telling_field = {"run": "tasks", "task": "metrics", "artifact": "digest"}[kind]
        shown = self._program.json("show", "--", address)
        if not isinstance(shown, dict) or telling_field not in shown:
            raise UsageError(f"{address} is not the address of one {kind}")
        return shown
