"""`current`: what a step can know of its task."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from flowrun import context


@dataclass(frozen=True)
class Trigger:
    runs: list[Any]

    @property
    def run(self) -> Any:
        return self.runs[0]

    def __getitem__(self, flow: str) -> Any:
        return {run.parent.id: run for run in self.runs}[flow]


class Current:
    """A decorator such as `@project` or `@card` adds attributes of its own."""

    is_running_flow = False
    flow_name: Any = None
    run_id: Any = None
    origin_run_id: Any = None
    step_name: Any = None
    task_id: Any = None
    pathspec: Any = None
    retry_count: Any = None
    namespace: Any = None
    username: Any = None
    tags: Any = None

    @property
    def task(self) -> Any:
        from flowrun.metaflow.client import Task

        return Task._at(self.pathspec) if self else None

    @property
    def run(self) -> Any:
        return self.task.parent.parent if self else None

    @property
    def trigger(self) -> Any:
        """The runs whose success has started this one, if a schedule did."""
        from flowrun.metaflow.client import Run

        addresses = os.environ.get("FLOWRUN_TRIGGER", "").split()
        if not addresses:
            return None
        return Trigger([Run(each, _namespace_check=False) for each in addresses])

    @property
    def tempdir(self) -> str:
        return str(context.task().scratch)

    def get(self, key: str, default: Any = None) -> Any:
        return getattr(self, key, default)

    def __contains__(self, key: str) -> bool:
        return self.get(key) is not None

    def __bool__(self) -> bool:
        return self.is_running_flow

    def _update_env(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)


current = Current()
