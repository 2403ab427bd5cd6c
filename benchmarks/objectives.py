"""Functions to minimise, written for any trial with Optuna's interface."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol


class Trial(Protocol):
    def suggest_float(
        self, name: str, low: float, high: float, *, log: bool = False
    ) -> float: ...
    def suggest_int(self, name: str, low: int, high: int) -> int: ...
    def suggest_categorical(self, name: str, choices: Sequence[str]) -> str: ...


Objective = Callable[[Trial], float]


def reals(trial: Trial, count: int, low: float, high: float) -> list[float]:
    return [trial.suggest_float(f"x{i}", low, high) for i in range(count)]


def branin(trial: Trial) -> float:
    x, y = trial.suggest_float("x", -5, 10), trial.suggest_float("y", 0, 15)
    valley = y - 5.1 * x**2 / (4 * math.pi**2) + 5 * x / math.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10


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
    return (1 + (x + y + 1) ** 2 * first) * (30 + (2 * x - 3 * y) ** 2 * second)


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
    floor = {"left0": 0.1, "left1": 0.2, "right0": 0.3, "right1": 0.4}[leaf]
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


# With the least value of each.
OBJECTIVES: list[tuple[Objective, float]] = [
    (branin, 0.3979),
    (rosenbrock, 0),
    (rastrigin, 0),
    (styblinski_tang, 0),
    (ackley, 0),
    (goldstein_price, 3),
    (levy_integers, 0),
    (categorical, 0),
    (conditional_tree, 0.1),
    (conditional_network, 0),
]
