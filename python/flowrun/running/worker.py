"""Loads a bundle's flow, wires it, and then does what the engine asks."""

from __future__ import annotations

import ctypes
import gc
import importlib
import inspect
import os
import pickle
import re
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from flowrun import context, native
from flowrun.errors import UsageError
from flowrun.running import debugging, files_read, seeding, tracebacks
from flowrun.running.bundle import Bundle, import_script, remember_lines
from flowrun.values import pickles
from flowrun.values.kinds import Ref
from flowrun.values.loading import Loader
from flowrun.values.saving import Saver
from flowrun.wiring import graph
from flowrun.wiring.flows import Flow
from flowrun.wiring.graph import Call, Slot
from flowrun.wiring.parameters import conform

# As in the engine's `Failure::Kind`.
_EXCEPTION, _EXIT, _OUT_OF_MEMORY = 0, 1, 4
_AROUND_FORK = ctypes.pythonapi.PyOS_BeforeFork, ctypes.pythonapi.PyOS_AfterFork_Child


def serve(leads: bool, file: str, root: str = "") -> NoReturn:
    role = native.call("take_role")
    del os.environ["FLOWRUN_ROLE"]
    # With a second thread, each task would have to start Python anew.
    os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    seeding.seed_all(0)

    debugging.is_wanted = role == "debugged"
    worker = Worker(Bundle(file, root), root)
    mistake = {}
    try:
        worker.wire(leads, describes=leads and role == "server")
    except (Exception, SystemExit) as error:  # noqa: BLE001
        if not (leads and role == "server"):
            sys.exit(tracebacks.format_for_user(error))
        mistake = worker.as_mistake(error)
    gc.freeze()  # Else each task's first collection would copy all pages.
    operations: dict[str, Callable[..., Any]] = {
        "describe": lambda: worker.code,
        "parse": worker.parse,
        "forked": _forked,
        "run": worker.run,
    }
    os._exit(native.play(operations, name=worker.name, **mistake))


class Worker:
    def __init__(self, bundle: Bundle, root: str) -> None:
        self._bundle, self._root = bundle, root
        self.name = re.sub(r"[^\w-]", "_", bundle.manifest["module"], flags=re.ASCII)
        self.code: dict[str, Any] = {}
        self._place = (bundle.manifest["script"] or "", 1)
        self._fingerprints: Any = None

    def wire(self, leads: bool, describes: bool) -> None:
        flow = self._load(describes)
        self.name, self._place = flow.name, flow.place
        parameters = flow.parameters(is_strict=leads)
        self._parameters = {each.name: each for each in parameters.values()}
        values = {name: each.declare(self._place) for name, each in parameters.items()}
        graph.current = wired = graph.Graph(leads)
        flow.function(**values)
        graph.current = None
        self._calls = wired.calls
        if "numpy" in sys.modules:  # NumPy would leave that to each task.
            importlib.import_module("numpy.random")
        if describes:
            from flowrun.running.fingerprints import Fingerprints

            inputs = [
                values[name] for name, each in parameters.items() if each.is_input
            ]
            self._fingerprints = Fingerprints(
                self._bundle, self._bundle.manifest["module"]
            )
            self.code = self._fingerprints.describe(wired.calls, inputs)
            pickles.pickler_class()

    def _load(self, describes: bool) -> Flow[..., Any]:
        manifest = self._bundle.manifest
        self._bundle.install()
        if self._root:
            self._settle_in()
        if self._bundle.pickled:
            flow: Flow[..., Any]
            flow, cells = pickle.loads(self._bundle.pickled)
            for file, lines in cells.items():
                remember_lines(file, lines)
            return flow

        script, name = self._bundle.locate(manifest["script"]), manifest["module"]
        sys.argv = [script]
        if name in sys.modules or name in getattr(sys, "stdlib_module_names", ()):
            name = manifest["module"] = name + "_flow"  # Such as test.py or select.py
        if "metaflow" in manifest:
            from flowrun.metaflow import answer_imports, compiling

            os.environ.update(manifest["metaflow"])
            answer_imports()
        if "." in name:
            importlib.import_module(name.rpartition(".")[0])
        module = sys.modules.get(name) or import_script(
            self._bundle.spec_of(name, script)
        )
        if "metaflow" in manifest:
            spec = compiling.flow_spec_in(vars(module), manifest["flow"])
            return compiling.CompiledFlow(spec, describes)
        return _choose_flow(vars(module), manifest["flow"], script)

    def _settle_in(self) -> None:
        """On another machine, adds what was installed from paths, and the named settings."""
        import shutil
        import site

        site.addsitedir(self._root + "/site")
        folder = self._bundle.locate(self._bundle.manifest["folder"])
        if os.path.isdir(folder):
            shutil.copytree(folder, ".", dirs_exist_ok=True)

    def as_mistake(self, error: BaseException) -> dict[str, Any]:
        frames = tracebacks.users_frames(error)
        place = getattr(self._fingerprints, "place", None) or self._place
        if frames:
            place = frames[-1].filename, frames[-1].lineno or 1
        place = getattr(error, "place", None) or place
        if isinstance(error, SyntaxError) and error.filename:
            place = error.filename, error.lineno or 1
        message = tracebacks.headline(error)
        if isinstance(error, ModuleNotFoundError):
            message += f" in {sys.executable}"
        if not isinstance(error, (UsageError, SyntaxError)):
            message += "".join(
                f"\n  called from {frame.filename}:{frame.lineno}"
                for frame in frames[-2::-1][:5]
            )
        return {"mistake": message, "place": place}

    def parse(self, name: str, given: Any) -> Any:
        return self._parameters[name].parse(given)

    def run(self, step: str, inputs: list[native.Handle]) -> dict[str, Any]:
        """Gives the task's `results`, or that it is `pruned`, or the `cause` of its failure."""
        call, process = self._calls[step], os.getpid()
        try:
            task = context.RunningTrial() if call.is_trial else context.RunningTask()
            context.current = task
            seeding.seed_all(task.seed)
            files_read.Watch(task, self._bundle)
            returned = self._call(call, inputs)
            is_helper = task.rank > 0 and call.code is None
            return {"results": [] if is_helper else _save(call, returned)}
        except SystemExit as stop:
            code = (
                stop.code if isinstance(stop.code, int) else int(stop.code is not None)
            )
            if os.getpid() != process:  # The step has forked, and this is its child.
                os._exit(code)
            said = f": {stop.code}" if isinstance(stop.code, str) else ""
            said += "" if code else ", and returned nothing"
            return {
                "kind": _EXIT,
                "cause": f"exited with status {code}{said}",
                "code": code,
            }
        except BaseException as error:  # noqa: BLE001
            if (
                isinstance(error, context.Pruned)
                or type(error).__name__ == "TrialPruned"
            ):
                return {"pruned": True}
            sys.stderr.write(tracebacks.format_for_user(error))
            cause = tracebacks.headline(error).partition("\n")[0][:1000]
            if isinstance(error, MemoryError):
                return {
                    "kind": _OUT_OF_MEMORY,
                    "cause": f"ran out of memory: {cause}",
                    "code": 0,
                }
            return {"kind": _EXCEPTION, "cause": f"threw: {cause}", "code": 0}
        finally:
            for stream in (sys.stdout, sys.stderr):
                stream.flush()

    def _call(self, call: Call, inputs: list[native.Handle]) -> Any:
        assert call.function
        arguments, named = _fill(call.arguments, inputs)
        arguments = [context.task(), *arguments[1:]] if call.is_trial else arguments
        if call.code is not None:
            return call.function(*arguments)
        result = debugging.call(call.function, *arguments, **named)
        if inspect.iscoroutine(result):
            return importlib.import_module("asyncio").run(result)
        return result


def _choose_flow(names: dict[str, Any], wanted: str, script: str) -> Flow[..., Any]:
    flows = {name: each for name, each in names.items() if isinstance(each, Flow)}
    own = [name for name, each in flows.items() if each.__module__ == names["__name__"]]
    candidates = own or list(flows)
    file = os.path.basename(script)
    if len(candidates) == 1 and not wanted:
        return flows[candidates[0]]
    if found := flows.get(wanted or file[:-3]):
        return found
    if not flows:
        raise UsageError(
            "it has no function with @flowrun.flow; to run it as a script, "
            f"use `python {file}` or `flowrun exec -- python {file}`"
        )
    raise UsageError(
        f"name one of its flows: {', '.join(f'{file}:{n}' for n in candidates)}"
    )


def _forked(variables: dict[str, str | None]) -> None:
    """Does what `os.fork` would have, and takes up the task's variables, which come in hex.

    The parent has one thread and runs no Python, so it is spared the part before the fork too.
    """
    for step in _AROUND_FORK:
        step()
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environb[name.encode()] = bytes.fromhex(value)


def _fill(argument: Any, inputs: list[native.Handle]) -> Any:
    """Puts its input in the place of each `Slot`."""
    if type(argument) is dict:
        return {key: _fill(each, inputs) for key, each in argument.items()}
    if type(argument) in (list, tuple):
        return type(argument)([_fill(each, inputs) for each in argument])
    if type(argument) is not Slot:
        return argument
    handle, loader = inputs[argument.index], Loader()
    if argument.lazy:
        return (
            loader.refs_in(handle)
            if argument.lazy is list
            else Ref(handle, loader.load)
        )
    value = loader.load(handle)
    try:
        return conform(value, argument.hint) if argument.hint else value
    except (
        UsageError
    ):  # A loop's state began as a parameter, and is now something else.
        return value


def _save(call: Call, returned: Any) -> list[native.Handle]:
    results = [returned] if call.outputs == 1 else returned
    if call.outputs == 0:
        return []
    if not isinstance(results, (tuple, list)) or len(results) != call.outputs:
        raise UsageError(
            f"the step must return {call.outputs} values, one for each of its outputs, "
            f"but returned {pickles.preview_of(returned)}"
        )
    if call.is_trial:
        if not hasattr(results[0], "__float__"):
            raise UsageError(
                f"an objective returns its score, not {pickles.preview_of(results[0])}; "
                "give a direction for each score, and name further results with outputs=..."
            )
        # A number in a tensor is a number to the study too.
        others = [r.item() if getattr(r, "ndim", None) == 0 else r for r in results[1:]]
        results = [float(results[0]), *others]
    native.call("step_has_ended")
    saver = Saver()
    return [saver.save(result) for result in results]
