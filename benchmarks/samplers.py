"""Compares flowrun's TPE with Optuna's. Usage: samplers.py SAMPLER-SERVER [FIRST-SEED]"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import optuna
from objectives import OBJECTIVES, Objective, Trial, ackley

SEEDS = 30
TRIALS = 100

Minimizer = Callable[[Objective, int, int], float]


class ServedTrial:
    def __init__(self, server: subprocess.Popen[str]) -> None:
        assert server.stdin and server.stdout
        self.requests, self.answers = server.stdin, server.stdout

    def send(self, request: object) -> None:
        print(json.dumps(request), file=self.requests, flush=True)

    def ask(self, name: str, **domain: object) -> Any:
        self.send([name, domain])
        return json.loads(self.answers.readline())

    def suggest_float(
        self, name: str, low: float, high: float, *, log: bool = False
    ) -> float:
        return float(self.ask(name, kind=0, low=low, high=high, log=log))

    def suggest_int(self, name: str, low: int, high: int) -> int:
        return int(self.ask(name, kind=1, low=low, high=high, step=1))

    def suggest_categorical(self, name: str, choices: Sequence[str]) -> str:
        return str(self.ask(name, kind=2, choices=choices))


def with_flowrun(objective: Objective, seed: int, trials: int) -> float:
    pipe = subprocess.PIPE
    command = [sys.argv[1], str(seed)]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as server:
        trial = ServedTrial(server)
        scores = []
        for _ in range(trials):
            scores.append(objective(trial))
            trial.send(scores[-1])
    return min(scores)


def with_optuna(objective: Objective, seed: int, trials: int) -> float:
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, n_trials=trials)
    return float(study.best_value)


def milliseconds_per_suggestion(minimize: Minimizer) -> float:
    """Over trials 1,000 to 1,019 of a study of ten reals."""
    times = []

    def timed(trial: Trial) -> float:
        started = time.perf_counter()
        score = ackley(trial)
        times.append(time.perf_counter() - started)
        return score

    minimize(timed, 0, 1020)
    return statistics.mean(times[1000:]) * 1000 / 10


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    first_seed = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    seeds = range(first_seed, first_seed + SEEDS)
    print(f"Median best of {TRIALS} trials over {SEEDS} seeds")
    print(f"{'':22}{'least':>10}{'flowrun':>10}{'Optuna ' + optuna.__version__:>14}")
    for objective, least in OBJECTIVES:
        ours, theirs = (
            statistics.median(minimize(objective, seed, TRIALS) for seed in seeds)
            for minimize in (with_flowrun, with_optuna)
        )
        print(f"{objective.__name__:22}{least:10.4g}{ours:10.4g}{theirs:14.4g}")
    ours, theirs = map(milliseconds_per_suggestion, (with_flowrun, with_optuna))
    print(f"{'ms per suggestion':32}{ours:10.2f}{theirs:14.2f}")


if __name__ == "__main__":
    main()
