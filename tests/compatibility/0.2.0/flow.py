"""The Python flow that made a run in the store beside it. It is frozen, as flow.cpp is."""

import datetime
import fractions

import numpy
import pandas

import flowrun


@flowrun.step(outputs=("plain", "array", "frame", "pickled", "raw"))
def make(count: int):
    plain = {"pair": (1, "a"), "by_number": {2: None}, "wait": datetime.timedelta(1)}
    frame = pandas.DataFrame({"x": [1.5, 2.5]}, index=[7, 9])
    return plain, numpy.arange(count), frame, fractions.Fraction(1, 3), b"\x00\xff"


@flowrun.step
def square(number: int) -> int:
    return number * number


@flowrun.flow
def values(count: int = 3):
    make(count)
    flowrun.foreach([2, 3], square)
