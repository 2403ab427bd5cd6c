"""Usage: events.py FOLDER

Prints the scalars and the graph that TensorBoard finds in one run's folder.
"""

import sys

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def main(folder):
    run = EventAccumulator(folder, size_guidance={"scalars": 0}).Reload()
    assert run.file_version == 2
    for tag in run.Tags()["scalars"]:
        for event in run.Scalars(tag):
            print(tag, event.step, event.value, event.wall_time)
    if run.Tags()["graph"]:
        for node in run.Graph().node:
            shapes = [
                [d.size for d in s.dim] for s in node.attr["_output_shapes"].list.shape
            ]
            print(
                node.name, node.op, list(node.input), shapes, node.attr["description"].s
            )


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    main(sys.argv[1])
