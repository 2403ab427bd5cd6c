"""The running task, as a step sees it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, SupportsFloat, TypeVar

from flowrun import native, reporting
from flowrun.errors import FlowrunError
from flowrun.values.loading import Loader
from flowrun.values.saving import Saver

T = TypeVar("T")

current: RunningTask | None = None


class Pruned(Exception):
    """Raise this to end a trial when `should_prune` returns true."""


def task() -> RunningTask:
    """The task that this process runs. Outside a run, it is one that records nothing."""
    global current
    if current is None:
        current = _TaskOutsideRun()
    return current


class RunningTask:
    """`metric`, `progress`, `notice` and `stopping` may be called from any thread."""

    def __init__(self) -> None:
        self._process = os.getpid()
        facts = self._ask("facts")
        self.run: str = facts["run"]
        """Such as "tune/3"."""
        self.name: str = facts["name"]
        """Such as "train.1"."""
        self.attempt: int = facts["attempt"]
        """Counts from 1 in each run."""
        self.seed: int = facts["seed"] % 2**31
        """Follows from the run's seed and the task's inputs. Every library accepts it."""
        self.cpus: int = facts["cpus"]
        self.nodes: int = facts["nodes"]
        self.rank: int = facts["rank"]
        """Which of the task's `nodes` this is. Only what rank 0 makes is kept."""
        self.gpus: list[str] = facts["gpus"]
        self.device: str = facts["device"]
        """It is "cuda:0" if the task has a GPU, else "cpu"."""
        self.requires_gpu: bool = facts["requires_gpu"]
        self.grace = timedelta(seconds=facts["grace"])

    @property
    def scratch(self) -> Path:
        """A folder of the attempt's own, removed once the step's results are stored."""
        return Path(self._ask("scratch"))

    def stopping(self) -> bool:
        """Whether the task has been told to stop. If so, save a checkpoint, and return.

        Until a step first asks, SIGTERM ends it at once.
        """
        return bool(self._ask("stopping"))

    def metric(self, name: str, value: SupportsFloat, step: int | None = None) -> None:
        """Without a `step`, points count from 0, and go on from a restored checkpoint."""
        index = None if step is None else int(step)
        self._ask("metric", name=name, value=_real(value), step=index)

    def progress(self, done: int, total: int, unit: str = "items") -> None:
        self._ask("progress", done=int(done), total=int(total), unit=unit)

    def notice(self, text: str) -> None:
        """Tells the user something once, however many tasks say it."""
        self._ask("notice", text=text)

    def keep(self, name: str, value: object) -> None:
        """Stores an artifact beside the step's results. No other step can read it."""
        self._ask("keep", name=name, artifact=self._save(value))

    def checkpoint(self, state: object) -> None:
        """Replaces the task's checkpoint, and returns once the new one is durable."""
        self._ask("saving_checkpoint", begins=True)
        try:
            self._ask("checkpoint", artifact=self._save(state))
        finally:
            self._ask("saving_checkpoint", begins=False)

    def restore(self) -> Any:
        """The last checkpoint, of this attempt, an earlier one or the resumed run; else None."""
        state = self._ask("restore")
        return state and Loader().load(state)

    def _save(self, value: object) -> native.Handle | None:
        return Saver().save(value)

    def _ask(self, operation: str, /, **arguments: Any) -> Any:
        if os.getpid() != self._process:
            raise FlowrunError("only the step's own process can use its task")
        return native.call(operation, **arguments)


class _TaskOutsideRun(RunningTask):
    """For a step that is called as a plain function, as in a unit test, and for a script.

    If flowrun runs the script as a command, its metrics and its progress are recorded.
    """

    def _save(self, value: object) -> None:
        return None

    def metric(self, name: str, value: SupportsFloat, step: int | None = None) -> None:
        reporting.metric(name, value, step)

    def progress(self, done: int, total: int, unit: str = "items") -> None:
        reporting.progress(done, total, unit)

    def _ask(self, operation: str, /, **arguments: Any) -> Any:
        if operation == "scratch":
            import tempfile

            folder = vars(self).setdefault("_folder", tempfile.TemporaryDirectory())
            return folder.name
        facts = {"run": "", "name": "", "attempt": 1, "seed": 0, "cpus": 1, "grace": 0}
        devices = {"gpus": [], "device": "cpu", "requires_gpu": False}
        alone = {"nodes": 1, "rank": 0}
        return {**facts, **devices, **alone} if operation == "facts" else None


class RunningTrial(RunningTask):
    """The task of a study's objective. A name gives the same value on retry and resume."""

    def __init__(self) -> None:
        super().__init__()
        self.number = int(self.name.rpartition(".")[2])
        self.parameters: dict[str, Any] = {}
        """All hyperparameters that the trial has asked for so far."""

    def real(self, name: str, low: float, high: float, step: float = 0) -> float:
        """Both ends belong to the range. A `step` of zero leaves it continuous."""
        return self.suggest_float(name, low, high, step=step)

    def log_real(self, name: str, low: float, high: float) -> float:
        return self.suggest_float(name, low, high, log=True)

    def integer(self, name: str, low: int, high: int, step: int = 1) -> int:
        return self.suggest_int(name, low, high, step=step)

    def log_integer(self, name: str, low: int, high: int) -> int:
        return self.suggest_int(name, low, high, log=True)

    def choice(self, name: str, choices: Sequence[T]) -> T:
        """A choice that is no number, string or bool is recorded by its name or `repr`."""
        labels = [_label_of(choice) for choice in choices]
        spelt = [repr(label) for label in labels]  # Python takes True for 1.
        if len(set(spelt)) < len(spelt):
            raise FlowrunError(f"the hyperparameter {name!r}: two choices look alike")
        label = self._suggest(name, 2, choices=labels)
        chosen = self.parameters[name] = choices[spelt.index(repr(label))]
        return chosen

    def suggest_float(
        self,
        name: str,
        low: float,
        high: float,
        *,
        step: float | None = None,
        log: bool = False,
    ) -> float:
        return float(self._suggest(name, 0, low, high, step or 0, log))

    def suggest_int(
        self, name: str, low: int, high: int, *, step: int = 1, log: bool = False
    ) -> int:
        return int(self._suggest(name, 1, low, high, step, log))

    suggest_categorical = choice
    set_user_attr = RunningTask.keep

    def report(
        self, value: SupportsFloat | Sequence[SupportsFloat], step: int | None = None
    ) -> None:
        """Records the score so far, or one for each objective. Trials are compared at equal steps."""
        given: Any = value.tolist() if hasattr(value, "tolist") else value
        scores = given if isinstance(given, Sequence) else [given]
        index = None if step is None else int(step)
        self._ask("report", scores=[_real(each) for each in scores], step=index)

    def should_prune(self) -> bool:
        """Whether the pruner, going by the last report, would stop the trial."""
        return bool(self._ask("should_prune"))

    def _suggest(
        self,
        name: str,
        kind: int,
        low: float = 0,
        high: float = 0,
        step: float = 0,
        log: bool = False,
        choices: Sequence[object] = (),
    ) -> Any:
        """`kind` is as in the engine's `Domain`."""
        ends = {"low": native.real(low), "high": native.real(high), "step": float(step)}
        domain = {"kind": kind, **ends, "log": log, "choices": choices}
        self.parameters[name] = self._ask("suggest", name=name, domain=domain)
        return self.parameters[name]


def _real(value: SupportsFloat) -> object:
    return native.real(value.item() if hasattr(value, "item") else float(value))


def _label_of(choice: Any) -> object:
    if getattr(choice, "ndim", None) == 0:
        choice = choice.item()
    if type(choice) in (bool, int, float, str):
        return choice
    return getattr(choice, "__name__", None) or repr(choice)
