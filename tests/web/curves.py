"""A flow with curves and numbers that are hard to show."""

import math

import flowrun
from flowrun import report


@flowrun.step(outputs=("model", "score"))
def train(rate: float):
    for epoch in range(1, 11):
        loss = 2 / (1 + rate * epoch)
        if rate == 5:
            loss = 10.0**epoch
        if rate == 6 and epoch > 3:
            loss = math.nan
        flowrun.task().metric("loss", loss, epoch)
    return {"weights": [rate]}, 1 - rate / 1000


@flowrun.step(outputs=("best_model", "best_score"))
def join(models, scores):
    task = flowrun.task()
    rows = [[1234567891, 0.99991], [1234567892, 0.99994], [2**60 + 1, 0.5]]
    task.keep("ids", report.Table(["id", "accuracy"], rows))
    for name, y in {"large": [0, 4e8], "close": [0.99991, 0.99994]}.items():
        series = report.Series(name, [0, 3_000_000_000], y)
        task.keep(name, report.Chart(x_label=name, series=[series]))
    task.keep("long", report.Table(["n"], [[n] for n in range(1001)]))
    return models[scores.index(max(scores))], max(scores)


@flowrun.flow
def curves(learning_rates: list[float] = [0.01, 0.001]):
    join(*flowrun.foreach(learning_rates, train))


@flowrun.flow
def grid(columns: list[float] = [0.1] * 10):
    flowrun.foreach([1, 2], lambda _: flowrun.foreach(columns, train))
