"""What Metaflow's own decorators mean to the engine."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterable
from typing import Any

from flowrun.metaflow import secret_sources
from flowrun.metaflow.graph import Node
from flowrun.wiring.requirements import THIS_PYTHON, recipe

_RESOURCES = {"cpu", "gpu", "memory"}
_PACKAGES = {"packages", "libraries", "python", "disabled"}
_HONOURED = {
    "batch": _RESOURCES,
    "card": {"type", "id"},
    "catch": {"var", "print_exception"},
    "conda": _PACKAGES,
    "conda_base": _PACKAGES,
    "environment": {"vars"},
    "kubernetes": _RESOURCES,
    "parallel": set(),
    "project": {"name", "branch", "production"},
    "pypi": _PACKAGES,
    "pypi_base": _PACKAGES,
    "resources": _RESOURCES,
    "retry": {"times", "minutes_between_retries"},
    "schedule": {"cron", "hourly", "daily", "weekly", "timezone"},
    "secrets": {"sources", "allow_override"},
    "timeout": {"seconds", "minutes", "hours"},
    "trigger_on_finish": {"flow", "flows", "options"},
}
_WHY_UNUSED = {
    "batch": "the executor's settings in flowrun.toml decide that",
    "kubernetes": "the executor's settings in flowrun.toml decide that",
    "resources": "flowrun reserves only cores, memory and GPUs",
    "card": "a card's parts are shown on the task's page",
}
"""Other arguments of these decorators get a notice. Those of the rest are refused."""
_NODE_PER_ITEM = -1  # As in the engine.
_TIME_TO_SAVE = 600
"""After so many seconds more, the engine ends a step that has not heeded its timeout."""


class Settings:
    """A step's decorators, and those of its flow."""

    def __init__(self, node: Node, declared: list[tuple[str, dict[str, Any]]]) -> None:
        self._node = node
        self.cards = [arguments for name, arguments in declared if name == "card"]
        self.given = {
            name: {key: value for key, value in arguments.items() if value is not None}
            for name, arguments in declared
        }
        self.notices: list[str] = []
        for name, arguments in declared:
            self._check_arguments(name, arguments)
        self._check_combination()
        limit = self.given.get("timeout", {})
        units = {"seconds": 1, "minutes": 60, "hours": 3600}
        self.timeout = sum(float(limit[unit]) * units[unit] for unit in limit)

    def _check_arguments(self, name: str, arguments: dict[str, Any]) -> None:
        if name not in _HONOURED:
            self.notices.append(f"@{name} has no effect, since flowrun has no events")
            return
        unknown = sorted(arguments.keys() - _HONOURED[name])
        if unknown and name not in _WHY_UNUSED:
            raise self._node.mistake(
                f"gives @{name} {unknown[0]}, which flowrun leaves out"
            )
        if unknown:
            self.notices.append(
                f"@{name} does not use {', '.join(unknown)}: {_WHY_UNUSED[name]}"
            )

    def _check_combination(self) -> None:
        given, mistake = self.given.keys(), self._node.mistake
        if {"batch", "kubernetes"} <= given:
            raise mistake("has both @batch and @kubernetes")
        if "catch" in given and self._node.transition in ("foreach", "split-switch"):
            raise mistake("decides what follows it, so it cannot have @catch")
        for kind in {card.get("type") for card in self.cards} - {
            None,
            "default",
            "blank",
        }:
            raise mistake(f"has a card of type {kind}; flowrun leaves out plug-ins")
        for source in self.given.get("secrets", {}).get("sources", []):
            if problem := secret_sources.problem_with(source):
                raise mistake(problem)

    def _most(self, resource: str, usual: float = 0) -> float:
        asked = [self.given.get(n, {}) for n in ("resources", "batch", "kubernetes")]
        return max((float(a[resource]) for a in asked if resource in a), default=usual)

    def options(self) -> dict[str, Any]:
        """As a step in Python takes them."""
        service = next((n for n in ("batch", "kubernetes") if n in self.given), None)
        retry = self.given.get("retry")
        variables = self.given.get("environment", {}).get("vars", {})
        options = {
            # The last attempt of a step with @catch is there to record a crash.
            "retries": int(retry.get("times", 3) if retry is not None else 0)
            + ("catch" in self.given),
            # As in Metaflow, only a service is given time to recover.
            "backoff": 60 * float(retry.get("minutes_between_retries", 2))
            if service and retry is not None
            else 0,
            "timeout": self.timeout and self.timeout + _TIME_TO_SAVE,
            "environment": {name: str(value) for name, value in variables.items()},
        }
        memory = self._most("memory", 4096 if service else 0)
        return {
            **options,
            "cpus": -int(-self._most("cpu") // 1),
            "gpus": self._most("gpu"),
            "memory": int(memory * 2**20),
            "executor": service and f"type:{service}",
            "nodes": _NODE_PER_ITEM if "parallel" in self.given else 0,
        }

    def environment(self) -> tuple[str, str] | None:
        """The name and the recipe of the step's own environment, if it has one."""
        names = ("conda_base", "pypi_base", "conda", "pypi")
        layers = [(name, self.given[name]) for name in names if name in self.given]
        latest = {key: value for _, each in layers for key, value in each.items()}
        is_local = os.environ.get("METAFLOW_ENVIRONMENT") == "local"
        if not layers or is_local or latest.get("disabled"):
            return None
        wanted: dict[str, dict[str, str]] = {}
        for name, each in layers:
            packages = {**each.get("libraries", {}), **each.get("packages", {})}
            wanted.setdefault(name.partition("_")[0], {}).update(packages)
        python = str(latest.get("python", THIS_PYTHON))
        from_pypi = _pinned(wanted.get("pypi", {}))
        if "conda" not in wanted:
            return recipe([*from_pypi, "boto3"], python, "")
        return _conda_recipe([f"python={python}", *_pinned(wanted["conda"])], from_pypi)


def _pinned(packages: dict[str, str]) -> list[str]:
    """A version is exact unless it starts with a comparison, or is a git reference."""
    return [
        name + "==" * bool(re.match(r"\w", str(version))) + str(version)
        for name, version in sorted(packages.items())
    ]


def _conda_recipe(packages: list[str], from_pypi: list[str]) -> tuple[str, str]:
    def listed(items: Iterable[str], depth: int = 1) -> str:
        return "".join(f"{'  ' * depth}- {json.dumps(item)}\n" for item in items)

    channels = (os.environ.get("CONDA_CHANNELS") or "conda-forge").split(",")
    text = f"channels:\n{listed([*channels, 'nodefaults'])}dependencies:\n"
    text += listed([*packages, "boto3", "cloudpickle"])
    if from_pypi:
        text += f"  - pip\n  - pip:\n{listed(from_pypi, 3)}"
    return "conda-" + hashlib.sha256(text.encode()).hexdigest()[:8], text
