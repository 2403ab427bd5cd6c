"""flowrun's side of samplers.py."""

import json
import os
import subprocess
from collections.abc import Sequence
from typing import Any

from objectives import Objective

SAMPLERS = {f"flowrun {name}": name for name in ("auto", "gp", "cmaes", "tpe")}


class ServedTrial:
    def __init__(self, server: subprocess.Popen[str]) -> None:
        assert server.stdin and server.stdout
        self.requests, self.answers = server.stdin, server.stdout

    def send(self, request: object) -> None:
        print(json.dumps(request), file=self.requests, flush=True)

    def ask(self, name: str, **domain: object) -> Any:
        self.send({"name": name, "domain": domain})
        return json.loads(self.answers.readline())

    def suggest_float(
        self, name: str, low: float, high: float, *, log: bool = False
    ) -> float:
        return float(self.ask(name, kind=0, low=low, high=high, log=log))

    def suggest_int(self, name: str, low: int, high: int) -> int:
        return int(self.ask(name, kind=1, low=low, high=high, step=1))

    def suggest_categorical(self, name: str, choices: Sequence[str]) -> str:
        return str(self.ask(name, kind=2, choices=choices))


def minimize(
    sampler: str, objective: Objective, objectives: int, trials: int, seed: int
) -> list[list[float]]:
    """The scores of each trial."""
    program = os.path.join(os.environ["FLOWRUN_BUILD"], "bin/sampler_server")
    command = [program, SAMPLERS[sampler], str(objectives), str(trials), str(seed)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as server:
        trial = ServedTrial(server)
        scores = []
        for _ in range(trials):
            score = objective(trial)
            scores.append(score if isinstance(score, list) else [score])
            trial.send(scores[-1])
    return scores
