"""Usage: read_store.py STORE

Prints the artifacts of each run as JSON. It goes by docs/stored-format.md alone, and fails on whatever
differs from that page: a digest, a list of references, a plan, a trial or a task's key.
"""

import hashlib
import io
import json
import math
import sqlite3
import struct
import sys
from pathlib import Path

STORE = Path(sys.argv[1])
ARTIFACT_TAG = 0x666C
PACKED_TAGS = dict(zip([64, 69, 70, 71, 72, 77, 78, 79, 85, 86], "BHIQbhiqfd"))


def sha256(data):
    return hashlib.sha256(data).digest()


def blob(digest):
    data = (STORE / "blobs" / digest.hex()[:2] / digest.hex()[2:]).read_bytes()
    assert sha256(data) == digest
    return data


def cbor(data, found=None):
    """Adds the artifacts that it meets to `found`."""
    stream = io.BytesIO(data)

    def item():
        major, small = divmod(stream.read(1)[0], 32)
        extra = stream.read(1 << (small - 24)) if small >= 24 else b""
        number = int.from_bytes(extra) if extra else small
        match major:
            case 0 | 1:
                return -1 - number if major else number
            case 2:
                return stream.read(number)
            case 3:
                return stream.read(number).decode(errors="replace")
            case 4:
                return [item() for _ in range(number)]
            case 5:
                return {item(): item() for _ in range(number)}
            case 6 if number == ARTIFACT_TAG:
                artifact = Artifact(item())
                if found is not None:
                    found.append(artifact)
                return artifact
            case 6:
                return [
                    x for (x,) in struct.iter_unpack("<" + PACKED_TAGS[number], item())
                ]
            case 7 if extra:
                return struct.unpack(">" + "efd"[small - 25], extra)[0]
        return {20: False, 21: True, 22: None}[small]

    value = item()
    assert not stream.read()
    return value


class Artifact:
    def __init__(self, handle):
        self.is_stored = {b"i": False, b"s": True}[handle[:1]]
        encoded = blob(handle[1:]) if self.is_stored else handle[1:]
        self.digest = sha256(encoded)
        self.envelope = envelope = cbor(encoded)
        refers = "blob" in envelope or "references" in envelope
        assert self.is_stored == (refers or len(encoded) > 1024)

    @property
    def payload(self):
        envelope = self.envelope
        payload = blob(envelope["blob"]) if "blob" in envelope else envelope["data"]
        assert ("blob" in envelope) == (len(payload) > 65536)
        assert envelope.get("size", len(payload)) == len(payload)
        return payload

    def value(self):
        if self.envelope["format"] != "value":
            facts = {key: self.envelope[key] for key in ["type", "preview"]}
            return facts | {"bytes": len(self.payload), "digest": self.digest.hex()}
        held = []
        value = cbor(self.payload, held)
        assert self.envelope.get("references", []) == [
            a.digest for a in held if a.is_stored
        ]
        return plain(value)


def plain(value):
    """As `flowrun get --json` prints it."""
    match value:
        case Artifact():
            return value.value()
        case list():
            return [plain(element) for element in value]
        case dict():
            return {key: plain(field) for key, field in value.items()}
        case float() if not math.isfinite(value):
            return json.dumps(value)
    return value


# A field is NAME:TYPE, or a number if it names no type. [T is a list, and ?T an optional.
RECORDS = {
    "Plan": "flow:text parameters:[Parameter constants:[Constant values:[Value nodes:[Node"
    " scopes:[Scope mistakes:[Mistake environments:[Pair cloud:Cloud",
    "Parameter": "name:text help:text value default:?text choices:[text place:Place",
    "Constant": "value cbor:text",
    "Value": "type:text name:text scope producer",
    "Node": "kind name:text scope inputs:[number after:[number outputs:[number completion"
    " bodies:[number options:Options place:Place",
    "Scope": "block nodes:[number argument results:[number label:?text",
    "Options": "cpus memory gpus gpu_memory retries memory_growth cache version:text"
    " environment:[Pair secrets:[text conda:text executor:text max_parallel backoff timeout",
    "Cloud": "vm_type:text region:text image:text spot:?flag max_cost:?number",
    "Mistake": "place:Place message:text",
    "Place": "file:text line",
    "Pair": "key:text value:text",
}


def read_plan(text):
    stream = io.BytesIO(text)
    versions = {"[number": 0}

    def read(kind="number"):
        if kind in ("number", "flag"):
            word = b"".join(iter(lambda: stream.read(1).strip(), b""))
            return json.loads(word)
        if kind == "text":
            return stream.read(read() + 1)[:-1]
        if kind not in versions:
            assert read() == 0
            versions[kind] = read()
            allowed = (
                (0, 1, 2, 3) if kind in ("Plan", "Options") else (int(kind[0] == "?"),)
            )
            assert versions[kind] in allowed
        if kind[0] == "?":
            return read(kind[1:]) if read() else None
        if kind[0] == "[":
            count, _version = read(), read()
            return [read(kind[1:]) for _ in range(count)]
        fields = [field.split(":") for field in RECORDS[kind].split()]
        if kind == "Options":
            fields += [["grace"], ["nodes"], ["same_seed"], ["temporary"]][
                : (0, 1, 3, 4)[versions[kind]]
            ]
        return {name: read(*of_type) for name, *of_type in fields}

    assert read("text") == b"serialization::archive"
    read()
    plan = read("Plan")
    assert not stream.read()
    return plan


def hashed(*fields):
    def spelt(field):
        if isinstance(field, int):
            return field.to_bytes(8, "little")
        return spelt(len(field)) + field

    return sha256(b"".join(map(spelt, fields)))


def possible_keys(plan, step, seed, inputs, items, most):
    options = step["options"]
    fields = [step["name"], options["version"]]
    for values in step["inputs"], step["outputs"]:
        fields += [len(values), *(plan["values"][value]["type"] for value in values)]
    for variable in options["environment"]:
        fields += variable.values()
    fields += [e["value"] for e in plan["environments"] if e["key"] == options["conda"]]
    fields += [b"same seed"] if options.get("same_seed") else []
    work = hashed(hashed(*fields), seed, *(artifact.digest for artifact in inputs))
    lane = bytes(32)
    for item in items:  # No fixture has equal items.
        lane = hashed(lane, item.digest, 0)
    works = [work, hashed(work, lane)]
    return [hashed(work, occurrence) for work in works for occurrence in range(most)]


def read_run(db, run):
    inputs = db.execute(
        "SELECT * FROM run_inputs WHERE run = ?", [run["id"]]
    ).fetchone()
    plan = read_plan(inputs["plan"])
    assert plan["flow"].decode() == run["flow"]
    steps = {node["name"].decode(): node for node in plan["nodes"] if node["kind"] == 0}
    artifacts = {
        f"parameters/{k}": v["value"] for k, v in cbor(inputs["parameters"]).items()
    }
    read = {"keys": 0, "trials": {}, "logs": {}}
    tasks = db.execute("SELECT * FROM tasks WHERE run = ?", [run["id"]]).fetchall()
    for task in tasks:
        name = task["name"]
        step = steps[name.split(".")[0]]
        if not step["options"].get(
            "temporary"
        ):  # Else its payload may have been dropped.
            artifacts |= {f"{name}/{k}": v for k, v in cbor(task["artifacts"])}
        if task["checkpoint"]:
            artifacts[f"{name}/checkpoint"] = Artifact(task["checkpoint"])
        if task["trial"]:
            read["trials"][name] = {
                s["value0"]: s["value2"] for s in cbor(task["trial"])["value1"]
            }
        log = (
            STORE
            / f"logs/{task['origin_run']}/{task['origin_task']}.{task['attempts']}.log"
        )
        if log.exists():
            read["logs"][name] = log.read_text()
        if task["key"] and not step["after"]:
            given = cbor(task["inputs"])
            assert task["key"] in possible_keys(
                plan, step, run["seed"], given, cbor(task["items"]), len(tasks)
            ), name
            read["keys"] += 1
    return read | {"artifacts": plain(artifacts)}


def main():
    db = sqlite3.connect(STORE / "catalog.sqlite")
    db.row_factory = sqlite3.Row
    assert db.execute("PRAGMA user_version").fetchone()[0] == 3
    runs = db.execute(
        "SELECT * FROM runs WHERE id NOT IN (SELECT run FROM removed_runs)"
    )
    print(
        json.dumps(
            {f"{r['flow']}/{r['number']}": read_run(db, r) for r in runs.fetchall()}
        )
    )


main()
