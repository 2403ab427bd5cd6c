"""Steps: functions, studies, commands, and those of C++ flows."""

from __future__ import annotations

import copy
import functools
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from flowrun import native
from flowrun.errors import UsageError
from flowrun.values.kinds import Directory, File, OnDisk, Ref
from flowrun.wiring import graph, requirements
from flowrun.wiring.graph import Call, Done, Slot, Value, place, supply, wiring

R = TypeVar("R")
if TYPE_CHECKING:
    from typing import ParamSpec, Self, TypedDict, Unpack

    P = ParamSpec("P")
    Duration = float | str | timedelta

    class Options(TypedDict, total=False):
        """docs/flows.md and docs/python.md explain them."""

        name: str
        outputs: str | Sequence[str]
        cpus: int | str
        memory: int | str
        gpus: float
        gpu_memory: int | str
        retries: int
        backoff: Duration
        memory_growth: float
        timeout: Duration
        grace: Duration
        cache: bool
        version: int | str
        environment: Mapping[str, str]
        secrets: str | Sequence[str]
        conda: str
        requirements: str | os.PathLike[str] | Sequence[str]
        python: str
        executor: str
        max_parallel: int
        nodes: int
        same_seed: bool
        temporary: bool
else:
    P = TypeVar("P")


class Wirable:
    """What becomes a step when a flow calls it."""

    def __init__(self, name: str, options: Mapping[str, Any]) -> None:
        self._options = {"name": name, **options}
        self._earlier: tuple[object, ...] = ()
        self._folder = os.path.dirname(place()[0])

    def options(self, **changes: Unpack[Options]) -> Self:
        """A copy with other options, such as a `name`."""
        changed = copy.copy(self)
        changed._options = {**self._options, **changes}
        return changed

    def after(self, *earlier: object) -> Self:
        """A copy that waits for these steps or blocks, without loading their results."""
        changed = copy.copy(self)
        changed._earlier += earlier
        return changed

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def _output_names(self, usual: Sequence[str]) -> list[str]:
        names = self._options.get("outputs", usual)
        return [names] if isinstance(names, str) else list(names)

    def _add(
        self, call: Call, inputs: list[Value], names: list[str], /, **more: Any
    ) -> Any:
        flow = wiring("step")
        options = dict(self._options)
        options.pop("outputs", None)
        name = flow.add_call(options.pop("name"), call, inputs)
        wanted = options.pop("requirements", None), options.pop("python", None)
        if wanted != (None, None) and flow.leads:
            if "conda" in options:
                raise UsageError("give a step either conda or requirements")
            options["conda"], more["recipe"] = requirements.recipe(
                *wanted, self._folder
            )
        finished = native.call(
            "study" if call.is_trial else "step",
            name=name,
            options=list(_as_text(options)),
            inputs=[value._id for value in inputs],
            names=names,
            place=call.place,
            **{"types": ["any"] * len(names), **more},
        )
        results = graph.results_of(finished, [[call]] * len(names), [None] * len(names))
        return results.after(*self._earlier)


def _as_text(options: Mapping[str, Any]) -> Iterable[tuple[str, str]]:
    """The options as `--with` takes them, which is how the engine reads and checks them."""
    for key, value in options.items():
        if isinstance(value, Value):
            raise UsageError(
                f"a step's {key} is fixed in the code; change it with --with {key}=VALUE"
            )
        if key == "environment":
            yield from ((f"env.{name}", str(text)) for name, text in value.items())
        elif key == "secrets":
            names = [value] if isinstance(value, str) else value
            yield from (("secret", name) for name in names)
        elif isinstance(value, timedelta):
            yield key, f"{value.total_seconds():f}"
        elif value is not None:
            yield key, str(value)


class Step(Wirable, Generic[P, R]):
    """In a flow, a call wires it and gives handles. Anywhere else it is the plain function."""

    def __init__(self, function: Callable[P, R], options: Mapping[str, Any]) -> None:
        if not callable(function):
            raise UsageError(
                "a step's options have names, as in step(name=..., gpus=1)"
            )
        functools.update_wrapper(self, function, updated=())
        super().__init__(getattr(function, "__name__", "step").strip("<>"), options)
        self.function = function

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if graph.current is None:
            return self.function(*args, **kwargs)
        returns = inspect.signature(self.function).return_annotation
        names = self._output_names([] if returns in (None, "None") else ["result"])
        results: R = self._add(*self._bind(args, kwargs, len(names)), names)
        return results

    def _bind(
        self, args: Sequence[object], kwargs: Mapping[str, object], outputs: int
    ) -> tuple[Call, list[Value]]:
        try:
            bound = inspect.signature(self.function).bind(*args, **kwargs)
        except TypeError as error:
            raise UsageError(f"{self._options['name']}(): {error}") from None
        inputs: list[Value] = []
        for name, argument in bound.arguments.items():
            annotation = bound.signature.parameters[name].annotation
            text = inspect.formatannotation(annotation)
            bound.arguments[name] = _with_slots(argument, inputs, text)
        return Call(place(), self.function, (bound.args, bound.kwargs), outputs), inputs

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A step that can be imported is pickled by its name, as a function is."""
        name = getattr(self, "__qualname__", "")
        found = getattr(sys.modules.get(self.__module__), name, None)
        is_importable = found is self and self.__module__ != "__main__"
        return name if is_importable else super().__reduce_ex__(protocol)


def _with_slots(argument: Any, inputs: list[Value], annotation: str = "") -> Any:
    """Handles and plain constants become inputs. Other objects stay, and count as code."""
    if isinstance(argument, Done):
        raise UsageError(
            "that step or block has no result; to wait for it, use .after()"
        )
    if isinstance(argument, OnDisk):
        raise UsageError(f"make {argument!r} the default of a parameter, and pass that")
    value = argument if isinstance(argument, Value) else graph.constant(argument)
    if value is not None:
        inputs.append(value)
        lazy = re.match(r"'?([\w.]*(?:[lL]ist|Sequence)\[)?(\w+\.)*Ref\b", annotation)
        return Slot(len(inputs) - 1, value._hint, lazy and (list if lazy[1] else Ref))
    if type(argument) is dict:
        return {key: _with_slots(each, inputs) for key, each in argument.items()}
    if type(argument) in (list, tuple, graph.Values):
        members = [
            _with_slots(each, inputs, annotation.partition("[")[2]) for each in argument
        ]
        return members if type(argument) is list else tuple(members)
    return argument


@overload
def step(function: Callable[P, R], /, **options: Unpack[Options]) -> Step[P, R]: ...
@overload
def step(**options: Unpack[Options]) -> Callable[[Callable[P, R]], Step[P, R]]: ...
def step(function: Any = None, /, **options: Any) -> Any:
    """Makes a function a step. Each of its tasks runs in a process of its own."""
    if function is None:
        return lambda function: Step(function, options)
    return Step(function, options)


class _Trial:
    """Stands for an objective's first argument."""


@dataclass(frozen=True)
class Study:
    """Call it, or its `front`, with the objective's arguments after the trial."""

    _trial: Step[..., object]
    _objectives: list[str]
    """The name of each. Unless the direction is a constant, there is one, with no name."""
    _settings: list[object]

    def __call__(self, *args: object, **kwargs: object) -> Any:
        """Gives the best trial's score, its parameters, and its other results."""
        return self._wire("{}", args, kwargs)

    def front(self, *args: object, **kwargs: object) -> Any:
        """Gives the same as lists, with an item for each trial that no other beats."""
        return self._wire("list<{}>", args, kwargs)

    def _result_names(self) -> list[str]:
        """An objective that `outputs` leaves out is a result before those."""
        first, *others = self._objectives
        outputs = [n for n in self._trial._output_names([]) if n != "parameters"]
        first = first if first and first not in outputs[1:] else "score"
        outputs = [name for name in outputs if name != first]
        missing = [
            name or f"score{number}"
            for number, name in enumerate(others, 2)
            if name not in outputs and (name or number - 1 > len(outputs))
        ]
        return [first, *missing, *outputs]

    def _wire(
        self, shape: str, args: Sequence[object], kwargs: Mapping[str, object]
    ) -> Any:
        score, *others = self._result_names()
        call, inputs = self._trial._bind((_Trial, *args), kwargs, 1 + len(others))
        call.is_trial = True
        types = ["f64", "map<scalar>", *["any"] * len(others)]
        return self._trial._add(
            call,
            inputs,
            [score, "parameters", *others],
            trial_types=types,
            types=[shape.format(each) for each in types],
            settings=[supply(each, "a study's setting")._id for each in self._settings],
        )


def study(
    objective: Callable[..., object],
    /,
    *,
    direction: str | Sequence[str] = "minimize",
    trials: int = 100,
    time: float | timedelta = 0,
    sampler: str = "",
    pruner: str = "median",
    min_reports: int = 1,
    first: Sequence[Mapping[str, object]] = (),
    constraints: str | Sequence[str] = "",
    start_from: str | Sequence[str] = "",
    **options: Unpack[Options],
) -> Study:
    """Searches for the hyperparameters that give `objective(trial, ...)` its best scores.

    docs/tuning.md explains the settings. `outputs` names what it returns after its score.
    """
    wiring("study")
    for theirs, ours in (("directions", "direction"), ("n_trials", "trials")):
        if theirs in options:
            raise UsageError(f"a study has no setting '{theirs}'; did you mean {ours}?")
    if callable(constraints):
        raise UsageError('constraints bound results by name, as in "latency <= 20"')
    trial = objective if isinstance(objective, Step) else Step(objective, {})
    direction, constraints, start_from = (
        ",".join(each) if isinstance(each, (list, tuple)) else each
        for each in (direction, constraints, start_from)
    )
    entries = direction.split(",") if isinstance(direction, str) else [""]
    names = [entry.strip().partition(" ")[2].strip() for entry in entries]
    method = [direction, sampler, pruner, min_reports, first]
    settings = [trials, time, *method, constraints, start_from]
    return Study(
        trial.options(**options), [n.replace("/", "_") for n in names], settings
    )


@dataclass(frozen=True)
class Output:
    """Stands in a command for a path at which the program must leave something.

    That becomes a result: a `File`, a `Directory`, or for any other `kind` the file's JSON.
    """

    kind: type
    name: str
    """The last part of the path, such as "model.pt"."""


class Command(Wirable):
    def __call__(self, *words: object) -> Any:
        wiring("command")
        inputs, kinds = [], []
        for word in words:
            if isinstance(word, Output):
                kinds.append(word.kind.tag if word.kind in (File, Directory) else "any")
                word = graph.constant(word.name, f"output<{kinds[-1]}>")
            elif isinstance(word, os.PathLike):
                word = os.fspath(word)
            inputs.append(supply(word, "each word of a command"))
        usual = [
            f"result{number + 1 if number else ''}" for number in range(len(kinds))
        ]
        names = self._output_names(usual)
        if len(names) != len(kinds):
            raise UsageError("give outputs one name for each Output of the command")
        return self._add(Call(place()), inputs, names, command_outputs=kinds)


def command(name: str, /, **options: Unpack[Options]) -> Command:
    """A step that runs a program. Call it with the program and its arguments."""
    return Command(name, options)


class CppStep(Wirable):
    def __init__(self, flow: str, step: str, options: Mapping[str, Any]) -> None:
        super().__init__(step, options)
        is_path = "/" in flow or "." in flow
        flow = os.path.join(self._folder, flow) if is_path else flow
        self._borrowed = {"flow": flow, "step": step}

    def __call__(self, *arguments: object) -> Any:
        wiring("cpp_step")
        inputs = [supply(each, "each argument of a C++ step") for each in arguments]
        call = Call(place(), borrowed=self._borrowed)
        return self._add(call, inputs, self._output_names(["result"]))


def cpp_step(flow: str, step: str, /, **options: Unpack[Options]) -> CppStep:
    """A step of a C++ flow: a shipped one by its name, or a path from this file's folder."""
    return CppStep(flow, step, options)
