"""The problems that samplers are judged on. None has a part in choosing a constant.

A seed also picks the instance of a BBOB function, and the split of a data set.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import cocoex
from objectives import Objective, Problem, Trial, reals
from sklearn import datasets, metrics
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier


def bbob(number: int, dimensions: int, seed: int) -> Objective:
    function = cocoex.BareProblem("bbob", number, dimensions, seed + 1)
    return lambda trial: (
        function(reals(trial, dimensions, -5, 5)) - function.best_value()
    )


def bbob_pair(numbers: tuple[int, int], seed: int) -> Objective:
    """As in bbob-biobj, each function is 0 at its own optimum and 1 at the other's."""
    pair = [
        cocoex.BareProblem("bbob", n, 5, 2 * seed + i + 1)
        for i, n in enumerate(numbers)
    ]
    ends = [
        (f.best_value(), f(g.best_parameter()))
        for f, g in zip(pair, pair[::-1], strict=True)
    ]

    def objective(trial: Trial) -> list[float]:
        x = reals(trial, 5, -5, 5)
        return [
            (f(x) - low) / (high - low)
            for f, (low, high) in zip(pair, ends, strict=True)
        ]

    return objective


@cache
def halves(load: Callable[..., Any], seed: int) -> Any:
    x, y = load(return_X_y=True)
    return train_test_split(scale(x[:600]), y[:600], test_size=0.5, random_state=seed)


def support_vectors(seed: int, trial: Trial) -> float:
    x, test_x, y, test_y = halves(datasets.load_diabetes, seed)
    model = SVR(
        kernel=trial.suggest_categorical("kernel", ["rbf", "sigmoid", "poly"]),
        C=trial.suggest_float("C", 0.1, 1e4, log=True),
        gamma=trial.suggest_float("gamma", 1e-4, 1, log=True),
        epsilon=trial.suggest_float("epsilon", 0.1, 100, log=True),
        coef0=trial.suggest_float("coef0", -1, 1),
        max_iter=5000,
    )
    return float(metrics.mean_absolute_error(test_y, model.fit(x, y).predict(test_x)))


def boosting(seed: int, trial: Trial) -> float:
    x, test_x, y, test_y = halves(datasets.load_breast_cancer, seed)
    model = GradientBoostingClassifier(
        n_estimators=20,
        learning_rate=trial.suggest_float("rate", 0.01, 2, log=True),
        max_depth=trial.suggest_int("depth", 1, 8),
        min_samples_leaf=trial.suggest_int("leaf", 1, 60),
        subsample=trial.suggest_float("subsample", 0.2, 1),
        max_features=trial.suggest_float("features", 0.05, 0.5),
        random_state=0,
    )
    return float(metrics.log_loss(test_y, model.fit(x, y).predict_proba(test_x)))


def perceptron(seed: int, trial: Trial) -> float:
    """Its space is conditional."""
    x, test_x, y, test_y = halves(datasets.load_digits, seed)
    layers = trial.suggest_int("layers", 1, 2)
    solver = trial.suggest_categorical("solver", ["adam", "sgd"])
    model = MLPClassifier(
        [trial.suggest_int(f"units{i}", 8, 64) for i in range(layers)],
        trial.suggest_categorical("activation", ["relu", "tanh", "logistic"]),
        solver=solver,
        momentum=trial.suggest_float("momentum", 0, 0.99) if solver == "sgd" else 0,
        learning_rate_init=trial.suggest_float("rate", 1e-4, 1, log=True),
        alpha=trial.suggest_float("alpha", 1e-5, 10, log=True),
        batch_size=64,
        max_iter=10,
        random_state=0,
    )
    return float(metrics.log_loss(test_y, model.fit(x, y).predict_proba(test_x)))


def tree_error_and_size(seed: int, trial: Trial) -> list[float]:
    x, test_x, y, test_y = halves(datasets.load_digits, seed)
    model = DecisionTreeClassifier(
        criterion=trial.suggest_categorical("criterion", ["gini", "entropy"]),
        max_depth=trial.suggest_int("depth", 1, 12),
        min_samples_leaf=trial.suggest_int("leaf", 1, 30),
        max_features=trial.suggest_float("features", 0.05, 1),
        ccp_alpha=trial.suggest_float("alpha", 1e-4, 0.3, log=True),
        random_state=0,
    ).fit(x, y)
    return [1 - model.score(test_x, test_y), model.get_n_leaves() / 100]


def seeded(function: Callable[[int, Trial], Any], **facts: Any) -> Problem:
    return Problem(function.__name__, lambda seed: partial(function, seed), **facts)


# Of each of BBOB's five groups, the first function and the second.
PROBLEMS = [
    *(
        Problem(f"bbob_{n}_in_5", partial(bbob, n, 5), budgets=(50, 300))
        for n in (2, 7, 12, 17, 22)
    ),
    *(
        Problem(f"bbob_{n}_in_10", partial(bbob, n, 10), budgets=(50,))
        for n in (1, 6, 11, 16, 21)
    ),
    seeded(support_vectors, budgets=(50, 300)),
    seeded(boosting, budgets=(50, 300)),
    seeded(perceptron, budgets=(50,)),
    *(
        Problem(f"bbob_{a}_and_{b}", partial(bbob_pair, (a, b)), (50,), objectives=2)
        for a, b in ((1, 2), (6, 17), (7, 22))
    ),
    seeded(tree_error_and_size, budgets=(50,), objectives=2),
]
