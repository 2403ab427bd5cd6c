"""What the `--json` commands describe, as it was when they were asked."""

from __future__ import annotations

import re
import time
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from typing import Self

    from flowrun.store import Store

    Json = dict[str, Any]

_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
_TYPES_WITH_TEXT = re.compile(r"string|scalar|struct")


def with_floats(value: Any, type_tag: str = "f64") -> Any:
    """Undoes JSON's spelling of NaN and the infinities, where no text can be meant."""
    if not re.search(r"\bf(32|64)\b", type_tag) or _TYPES_WITH_TEXT.search(type_tag):
        return value
    return _floats_in(value)


def _floats_in(value: Any) -> Any:
    if isinstance(value, list):
        return [_floats_in(element) for element in value]
    if isinstance(value, dict):
        return {key: _floats_in(element) for key, element in value.items()}
    return float(value) if value in _NOT_FINITE else value


def parse_time(text: str | None) -> Any:
    return text and datetime.fromisoformat(text.replace("Z", "+00:00"))


@dataclass(frozen=True)
class Run:
    """One run of a flow. Its `address` is such as `fanout/3`."""

    address: str
    flow: str
    status: str
    started: datetime
    finished: datetime | None
    tags: list[str]
    user: str
    seed: int
    git_commit: str | None
    error: str | None
    values: Json
    """By the `columns` and `sort` that `Store.runs` was given. None where a run has none."""
    store: Store = field(repr=False, compare=False)

    def get(self, address: str) -> Any:
        """`Store.get` of an address within the run, such as "train.0/model"."""
        return self.store.get(f"{self.address}/{address}")

    def tag(self, *tags: str, remove: list[str] | str | None = None) -> list[str]:
        return self.store.tag(self.address, *tags, remove=remove)

    def cancel(self) -> Run:
        return self.store.cancel(self.address)

    def resume(self, **arguments: Any) -> Run:
        return self.store.resume(self.address, **arguments)

    def wait(self) -> Run:
        """Gives the run as it is once it has ended, in whatever way."""
        while (run := self.store.run(self.address)).status == "running":
            time.sleep(0.5)
        return run

    @classmethod
    def from_json(cls, run: Json, store: Store) -> Self:
        return cls(
            address=run["run"],
            flow=run["flow"],
            status=run["status"],
            started=parse_time(run["started"]),
            finished=parse_time(run["finished"]),
            tags=run["tags"],
            user=run["user"],
            seed=run["seed"],
            git_commit=run["git_commit"],
            error=run["error"],
            values=run.get("values", {}),
            store=store,
        )


@dataclass(frozen=True)
class Artifact:
    """What is known of an artifact without loading it."""

    address: str
    type: str
    preview: str
    digest: str = field(repr=False)

    @classmethod
    def from_json(cls, address: str, artifact: Json) -> Self:
        return cls(address, artifact["type"], artifact["preview"], artifact["digest"])


@dataclass(frozen=True)
class Task:
    """One task of a run. Its `name` is its `step` with its indices: `train.1`."""

    address: str
    name: str
    step: str
    status: str
    reused: bool
    older_code: bool
    attempts: int
    executor: str | None
    devices: list[str]
    started: datetime | None
    finished: datetime | None
    error: str | None
    items: list[str]
    """Previews of the foreach items that it ran for, outermost first."""
    artifacts: dict[str, Artifact]

    @classmethod
    def from_json(cls, run: str, task: Json) -> Self:
        address = f"{run}/{task['task']}"
        return cls(
            address=address,
            name=task["task"],
            step=task["step"],
            status=task["status"],
            reused=task["reused"],
            older_code=task["older_code"],
            attempts=task["attempts"],
            executor=task["executor"],
            devices=task["devices"],
            started=parse_time(task["started"]),
            finished=parse_time(task["finished"]),
            error=task["error"],
            items=[item["preview"] for item in task["items"]],
            artifacts={
                name: Artifact.from_json(f"{address}/{name}", artifact)
                for name, artifact in task["artifacts"].items()
            },
        )


@dataclass(frozen=True)
class Trial:
    """One trial of a study, with the hyperparameters that it asked for."""

    task: str
    number: int
    status: str
    score: float | None
    seconds: float | None
    parameters: Json
    scores: dict[str, float | None]
    """For each objective, by its name."""
    results: dict[str, float]
    """Its other results that are numbers."""
    feasible: bool
    front: bool
    """Whether no other trial of its study beats it."""

    @classmethod
    def from_json(cls, trial: Json) -> Self:
        return cls(
            task=trial["task"],
            number=trial["number"],
            status=trial["status"],
            score=with_floats(trial["score"]),
            seconds=trial["seconds"],
            parameters=trial["parameters"],
            scores=with_floats(trial["scores"]),
            results=with_floats(trial["results"]),
            feasible=trial["feasible"],
            front=trial["front"],
        )
