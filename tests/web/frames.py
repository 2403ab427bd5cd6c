"""A flow with the kinds of value that only Python makes."""

import collections

import pandas
import pyarrow

import flowrun


@flowrun.step(outputs=("scores", "table", "counts", "settings"))
def make(text: str):
    scores = pandas.DataFrame(
        {"id": range(1234567890, 1234567990), "name": text, "loss": float("nan")},
        index=pandas.Index([f"row {n}" for n in range(100)], name="sample"),
    )
    table = pyarrow.table({"x": [1.5, None]})
    return scores, table, collections.Counter("aab"), {"rate": 0.1, "layers": (2, 3)}


@flowrun.flow
def frames(text: str = "plain"):
    make(text)
