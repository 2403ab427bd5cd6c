"""Runs as records and artifacts as values, read through the `flowrun` program.

store = flowrun.Store()
best = store.runs("scale_tuning_gpu", sort="join/best_score")[0]
weights = store.state_dict(f"{best.address}/join/best_model")

The names in `__all__` are the API. The modules, and each `from_json`, are internal.
"""

from flowrun.program import FlowrunError, UsageError
from flowrun.records import Artifact, Run, Task, Trial
from flowrun.store import Store

__all__ = ["Artifact", "FlowrunError", "Run", "Store", "Task", "Trial", "UsageError"]
