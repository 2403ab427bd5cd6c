"""The problems that the samplers' constants were chosen on, for any trial like Optuna's."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol


class Trial(Protocol):
    def suggest_float(
        self, name: str, low: float, high: float, *, log: bool = False
    ) -> float: ...
    def suggest_int(self, name: str, low: int, high: int) -> int: ...
    def suggest_categorical(self, name: str, choices: Sequence[str]) -> str: ...


Objective = Callable[[Trial], float | list[float]]


@dataclass(frozen=True)
class Problem:
    name: str
    objective_for: Callable[[int], Objective]
    """Takes a seed."""
    budgets: tuple[int, ...] = (50, 300)
    objectives: int = 1
    """Two are judged by the area that their front dominates, up to (1.1, 1.1)."""


def reals(trial: Trial, count: int, low: float, high: float) -> list[float]:
    return [trial.suggest_float(f"x{i}", low, high) for i in range(count)]


def branin(trial: Trial) -> float:
    x, y = trial.suggest_float("x", -5, 10), trial.suggest_float("y", 0, 15)
    valley = y - 5.1 * x**2 / (4 * math.pi**2) + 5 * x / math.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10 - 0.397887


def rosenbrock(trial: Trial) -> float:
    x = reals(trial, 4, -2, 2)
    return sum(100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 for i in range(3))


def rastrigin(trial: Trial) -> float:
    # The range is off centre, so that a sampler gains nothing by favouring the middle.
    x = reals(trial, 5, -3, 7)
    return sum(v**2 + 10 - 10 * math.cos(2 * math.pi * v) for v in x)


def styblinski_tang(trial: Trial) -> float:
    return sum(
        (v**4 - 16 * v**2 + 5 * v) / 2 + 39.16617 for v in reals(trial, 4, -5, 5)
    )


def ackley(trial: Trial) -> float:
    x = reals(trial, 10, -15, 30)
    radius = math.sqrt(sum(v**2 for v in x) / len(x))
    ripple = sum(math.cos(2 * math.pi * v) for v in x) / len(x)
    return 20 + math.e - 20 * math.exp(-0.2 * radius) - math.exp(ripple)


def goldstein_price(trial: Trial) -> float:
    x, y = reals(trial, 2, -2, 2)
    first = 19 - 14 * x + 3 * x**2 - 14 * y + 6 * x * y + 3 * y**2
    second = 18 - 32 * x + 12 * x**2 + 48 * y - 36 * x * y + 27 * y**2
    return (1 + (x + y + 1) ** 2 * first) * (30 + (2 * x - 3 * y) ** 2 * second) - 3


def levy_integers(trial: Trial) -> float:
    w = [1 + (trial.suggest_int(f"x{i}", -10, 10) - 1) / 4 for i in range(6)]
    middle = sum(
        (v - 1) ** 2 * (1 + 10 * math.sin(math.pi * v + 1) ** 2) for v in w[:-1]
    )
    last = (w[-1] - 1) ** 2 * (1 + math.sin(2 * math.pi * w[-1]) ** 2)
    return math.sin(math.pi * w[0]) ** 2 + middle + last


def categorical(trial: Trial) -> float:
    """Eight choices of five, each with a cost, and a charge for equal neighbours."""
    letters = "abcde"
    picks = [
        letters.index(trial.suggest_categorical(f"c{i}", list(letters)))
        for i in range(8)
    ]
    costs = sum((3 * pick + i) % 5 for i, pick in enumerate(picks))
    return costs + sum(picks[i] == picks[i + 1] for i in range(7))


def conditional_tree(trial: Trial) -> float:
    """Two choices lead to one of four leaves. Each has a variable, and each pair another."""
    side = trial.suggest_categorical("side", ["left", "right"])
    shared = trial.suggest_float(side, 0, 1)
    leaf = side + trial.suggest_categorical(side + "_leaf", ["0", "1"])
    floor = {"left0": 0, "left1": 0.1, "right0": 0.2, "right1": 0.3}[leaf]
    return trial.suggest_float(leaf, -1, 1) ** 2 + floor + shared


def conditional_network(trial: Trial) -> float:
    """Shaped like a network's tuning: the best rate depends on the optimizer."""
    layers = trial.suggest_int("layers", 1, 3)
    units = [trial.suggest_int(f"units{i}", 4, 128) for i in range(layers)]
    optimizer = trial.suggest_categorical("optimizer", ["adam", "rmsprop", "sgd"])
    best_exponent, floor = {"adam": (-3, 0), "rmsprop": (-2.5, 0.1), "sgd": (-1, 0.3)}[
        optimizer
    ]
    rate = trial.suggest_float("rate", 1e-5, 1, log=True)
    misfit = sum(((count - 90) / 64) ** 2 for count in units) / layers
    return (
        (math.log10(rate) - best_exponent) ** 2 + floor + misfit + 0.1 * abs(layers - 2)
    )


def dot(a: list[float], b: list[float]) -> float:
    return sum(x * y for x, y in zip(a, b, strict=True))


def tilted(
    dimensions: int, shape: Callable[[list[float]], float], seed: int
) -> Objective:
    """The shape, mirrored twice at random and moved off centre."""
    chance = random.Random(seed)
    centre = [chance.uniform(-0.7, 0.7) for _ in range(dimensions)]
    mirrors = [[chance.gauss(0, 1) for _ in centre] for _ in range(2)]

    def objective(trial: Trial) -> float:
        x = [
            v - c for v, c in zip(reals(trial, dimensions, -1, 1), centre, strict=True)
        ]
        for normal in mirrors:
            depth = 2 * dot(x, normal) / dot(normal, normal)
            x = [v - depth * n for v, n in zip(x, normal, strict=True)]
        return shape(x)

    return objective


def valley(x: list[float]) -> float:
    return sum(4.0**i * v**2 * (2 if v > 0 else 1) for i, v in enumerate(x))


def zakharov(x: list[float]) -> float:
    slope = sum((i + 1) * v for i, v in enumerate(x))
    return dot(x, x) + slope**2 + slope**4


def wells(x: list[float]) -> float:
    """The deepest of 12 is the narrowest."""
    chance = random.Random(0)
    centres = [[chance.uniform(-0.8, 0.8) * bool(k) for _ in x] for k in range(12)]
    return 1 - max(
        (1 - k / 20) * math.exp(-((math.dist(x, centre) / (0.4 + k / 30)) ** 2))
        for k, centre in enumerate(centres)
    )


def noisy_training(seed: int) -> Objective:
    """Flat where it learns nothing, with noise, and with two settings that do not matter."""
    chance = random.Random(seed)

    def objective(trial: Trial) -> float:
        rate = math.log10(trial.suggest_float("rate", 1e-6, 1, log=True))
        batch = trial.suggest_int("batch", 3, 10)
        decay, dropout, *_ = reals(trial, 4, 0, 1)
        kind = trial.suggest_categorical("kind", ["a", "bb", "ccc"])
        best_rate = -4.5 + 0.2 * batch + 0.3 * len(kind)
        if rate > best_rate + 1.5:
            return 0.9
        misfit = 0.1 * (rate - best_rate) ** 2 + 0.002 * (batch - 5) ** 2
        misfit += 0.1 * (decay + dropout - 0.6) ** 2 + 0.01 * abs(len(kind) - 2)
        return 0.9 - 0.8 * math.exp(-misfit) + chance.gauss(0, 0.002)

    return objective


def zdt1(trial: Trial) -> list[float]:
    first, *rest = reals(trial, 5, 0, 1)
    distance = 1 + 3 * sum(abs(v - 0.3) for v in rest) / len(rest)
    return [first, distance * (1 - math.sqrt(first / distance))]


def fonseca_fleming(trial: Trial) -> list[float]:
    x = reals(trial, 4, -1.5, 2.5)
    return [1 - math.exp(-(math.dist(x, [end] * 4) ** 2)) for end in (0.5, -0.5)]


def two_bowls(trial: Trial) -> list[float]:
    x = reals(trial, 5, -2, 3)
    return [valley(x) / valley([1] * 5), zakharov([(v - 1) / 4 for v in x]) / 212]


def unseeded(objective: Objective, objectives: int = 1) -> Problem:
    return Problem(objective.__name__, lambda _: objective, objectives=objectives)


PROBLEMS = [
    *map(unseeded, [branin, rosenbrock, rastrigin, styblinski_tang, ackley]),
    *map(unseeded, [goldstein_price, levy_integers, categorical]),
    *map(unseeded, [conditional_tree, conditional_network]),
    Problem("valley", partial(tilted, 6, valley)),
    Problem("zakharov", partial(tilted, 8, zakharov)),
    Problem("wells", partial(tilted, 4, wells)),
    Problem("noisy_training", noisy_training),
    *(unseeded(each, objectives=2) for each in (zdt1, fonseca_fleming, two_bowls)),
]
