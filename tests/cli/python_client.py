"""Checks the Python package against a store. Usage: python_client.py PACKAGE FLOWRUN STORE"""

import math
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import torch

PACKAGE, PROGRAM, STORE = sys.argv[1:]
sys.path.insert(0, PACKAGE)
sys.dont_write_bytecode = True

import flowrun

store = flowrun.Store(STORE, program=PROGRAM)
MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3)


def addresses(**conditions):
    return [run.address for run in store.runs(**conditions)]


class Records(unittest.TestCase):
    def test_runs_are_filtered(self):
        self.assertEqual(addresses(flow="fanout"), ["fanout/2", "fanout/1"])
        self.assertEqual(addresses(tags="--odd [a,b]"), ["fanout/1"])
        self.assertEqual(addresses(parameters={"width": 2}), ["fanout/2"])
        self.assertEqual(addresses(parameters="width>2"), ["fanout/1"])
        self.assertEqual(addresses(status=["failed", "crashed"]), [])
        self.assertEqual(addresses(older_than=timedelta(hours=1)), [])
        self.assertEqual(addresses(newer_than="1h", limit=1), ["tensors/1"])

    def test_runs_are_sorted(self):
        values = [run.values["join/total"] for run in store.runs(sort="join/total")]
        self.assertEqual(values, [5, 1, None])

    def test_a_run_and_its_tasks(self):
        run = store.run("fanout/latest-successful")
        self.assertEqual((run.address, run.status), ("fanout/2", "succeeded"))
        self.assertTrue(run.started <= run.finished <= datetime.now(UTC))
        self.assertEqual(store.parameters(run.address), {"width": 2})
        squares = store.tasks("fanout/1", "square")
        self.assertEqual([task.items for task in squares], [["0"], ["1"], ["2"]])
        self.assertEqual(store.load(squares[2].artifacts["square"].address), 4)

    def test_mistakes_are_explained(self):
        with self.assertRaisesRegex(flowrun.UsageError, "did you mean total"):
            store.load("fanout/1/join/totl")
        with self.assertRaisesRegex(flowrun.UsageError, "of one artifact"):
            store.load("fanout/1/join")
        with self.assertRaisesRegex(flowrun.UsageError, "no format 'npy'"):
            store.array("fanout/1/join/total")
        with self.assertRaisesRegex(flowrun.UsageError, "no store"):
            flowrun.Store(PACKAGE)
        with self.assertRaisesRegex(flowrun.FlowrunError, "cannot find"):
            flowrun.Store(STORE, program="./missing")

    def test_a_lost_parameter_is_an_error(self):
        with tempfile.TemporaryDirectory() as folder:
            command = [PROGRAM, "exec", "--", "true", "x" * 5000]
            variables = os.environ | {"FLOWRUN_STORE": folder}
            subprocess.run(command, env=variables, capture_output=True, check=True)
            shutil.rmtree(Path(folder) / "blobs")
            with self.assertRaisesRegex(flowrun.FlowrunError, "is missing"):
                flowrun.Store(folder, program=PROGRAM).parameters("exec/1")


class Artifacts(unittest.TestCase):
    def test_only_numbers_become_infinite(self):
        self.assertEqual(store.load("tensors/1/make/numbers"), [0.5, math.inf])
        self.assertEqual(store.load("tensors/1/make/word"), "NaN")
        self.assertTrue(math.isnan(store.metrics("tensors/1/make")["loss"][7]))

    def test_a_tensor_is_an_array(self):
        matrix = store.load("tensors/1/make/matrix")
        np.testing.assert_array_equal(matrix, MATRIX, strict=True)

    def test_weights_fit_a_module(self):
        layer = torch.nn.Linear(3, 2, bias=False)
        layer.load_state_dict(store.load("tensors/1/make/weights"))
        self.assertEqual(layer(torch.ones(3)).tolist(), [3, 12])
        arrays = store.arrays("tensors/1/make/weights")
        np.testing.assert_array_equal(arrays["weight"], MATRIX, strict=True)

    def test_a_file_is_its_bytes(self):
        self.assertEqual(store.load("tensors/1/make/file"), b"\xff" * 100_000)
        with tempfile.TemporaryDirectory() as folder:
            store.download("tensors/1/make/file", folder)
            self.assertEqual(Path(folder, "large.bin").stat().st_size, 100_000)


unittest.main(argv=sys.argv[:1])
