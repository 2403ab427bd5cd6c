"""Wires a `FlowSpec` as an ordinary plan, in which layers of state pass from step to step."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from flowrun import native
from flowrun.errors import UsageError
from flowrun.metaflow import state
from flowrun.metaflow.configs import Config, Recorded, resolve
from flowrun.metaflow.definition import Definition
from flowrun.metaflow.flowspec import FlowSpec
from flowrun.metaflow.graph import Node, members_used
from flowrun.metaflow.parameters import Parameter
from flowrun.metaflow.running import StepRunner, wrappers_of
from flowrun.metaflow.timing import timing_of
from flowrun.values.kinds import Ref
from flowrun.wiring.blocks import foreach, loop, otherwise, switch_on, when
from flowrun.wiring.flows import Flow
from flowrun.wiring.graph import Call, Slot, Value
from flowrun.wiring.steps import Wirable


def flow_spec_in(names: dict[str, Any], wanted: str) -> type:
    """Of a module's classes, the one that is named, or the only one that is no other's base."""
    flows = [
        each
        for each in names.values()
        if isinstance(each, type)
        and issubclass(each, FlowSpec)
        and each is not FlowSpec
    ]
    last = [each for each in flows if not {*each.__subclasses__()} & {*flows}]
    own = [each for each in last if each.__module__ == names["__name__"]] or last
    found = [each for each in flows if each.__name__ == wanted] if wanted else own
    if len({*found}) == 1:
        return found[0]
    file = os.path.basename(names["__file__"])
    choices = ", ".join(f"{file}:{each.__name__}" for each in own)
    raise UsageError(
        f"name one of its flows: {choices}" if own else "it has no FlowSpec"
    )


class Scope(NamedTuple):
    """What the steps within some foreach blocks take beside their own layer."""

    outer: tuple[Value, ...] = ()
    """The layer of each step that split, innermost first."""
    items: tuple[Value, ...] = ()
    """Outermost first."""


class Reached(NamedTuple):
    layer: Value
    choice: Any
    """Selects the next step: its name, or the layer of the switch that chose it."""
    candidates: Sequence[str]


class CompiledFlow(Flow[Any, None]):
    def __init__(self, flow: type, plans: bool) -> None:
        """Unless this process `plans` the run, it wires the steps only to run their tasks."""
        super().__init__(self._wire, flow.__name__)
        self._definition, self._plans = Definition(flow), plans
        self._graph = self._definition.graph
        self._wired: set[str] = set()
        if plans:
            self._definition.settle_anew()

    @property
    def place(self) -> tuple[str, int]:
        return self._graph[self._graph.start].place

    def parameters(self, is_strict: bool = True) -> dict[str, Any]:
        definition = self._definition
        configs = definition.members_of_kind(Config) if self._plans else {}
        records = {k: Recorded(v, definition.shared[k]) for k, v in configs.items()}
        return {**definition.parameters, **records}

    def _wire(self, **_: object) -> None:
        shared = self._definition.shared
        self._shared = Value(
            native.call("constant", document=shared, type=state.SHARED)
        )
        if self._plans:
            given = self._definition.settings[self._graph.start].given
            native.call("timing", timing=timing_of(given))
        self._empty = Value(native.call("constant", document={}, type=state.LAYER))
        for join in self._sequence(self._graph.start, self._empty, Scope()).candidates:
            raise self._graph[join].mistake("takes `inputs`, but has no split to join")

    def _sequence(self, first: str, layer: Value, scope: Scope) -> Reached:
        """Wires all up to the flow's end, or up to the join of a split that is outside.

        After a switch, several steps are candidates. Each is wired to run only if chosen.
        """
        at = Reached(layer, first, [first])
        while ahead := [
            n for n in self._graph if n.name in at.candidates and not n.is_join
        ]:
            others = [name for name in at.candidates if name != ahead[0].name]
            advance = self._if_chosen if others else self._through
            at = advance(ahead[0], at, scope)
            at = at._replace(candidates=[*dict.fromkeys([*others, *at.candidates])])
        return at

    def _if_chosen(self, node: Node, at: Reached, scope: Scope) -> Reached:
        inner = []

        def arm() -> tuple[Any, ...]:
            inner.append(self._through(node, at, scope))
            return inner[0][:2]

        layer, choice = switch_on(
            at.choice, when(node.name, arm), otherwise(lambda: at[:2])
        )
        return Reached(layer, choice, inner[0].candidates)

    def _through(self, node: Node, at: Reached, scope: Scope) -> Reached:
        """Wires a step and, if it splits, its branches and their join."""
        if node.is_recursive:
            layer = loop(
                at.layer, sys.maxsize, lambda last: self._add(node, last, scope)
            )
            return Reached(layer, layer, [n for n in node.out_funcs if n != node.name])
        layer, *items = self._add(node, at.layer, scope)
        while node.transition in ("split", "foreach"):
            node, (layer, *items) = self._join(node, layer, items, scope)
        is_linear = node.out_funcs and not node.transition
        return Reached(layer, node.out_funcs[0] if is_linear else layer, node.out_funcs)

    def _join(
        self, split: Node, layer: Value, items: list[Value], scope: Scope
    ) -> tuple[Node, tuple[Value, ...]]:
        ends: list[Reached] = []

        def branch(first: str, own: Value, inner: Scope) -> Value:
            ends.append(self._sequence(first, own, inner))
            return ends[-1].layer

        def for_item(item: Value) -> Value:
            inner = Scope((layer, *scope.outer), (*scope.items, item))
            return branch(split.out_funcs[0], self._empty, inner)

        if items:
            own, joined = layer, [foreach(items[0], for_item), items[0]]
        else:
            own, joined = (
                self._empty,
                [branch(n, layer, scope) for n in split.out_funcs],
            )
        joins = {tuple(end.candidates) for end in ends}
        if len(joins) != 1 or len(ends[0].candidates) != 1:
            raise split.mistake("splits, so all its branches must end in one join")
        join = self._graph[ends[0].candidates[0]]
        return join, self._add(join, own, scope, joined, bool(items))

    def _add(
        self,
        node: Node,
        own: Value,
        scope: Scope,
        joined: Sequence[Value] = (),
        joins_foreach: bool = False,
    ) -> tuple[Value, ...]:
        if node.name in self._wired:
            raise node.mistake(
                f"joins branches, so it needs `def {node.name}(self, inputs)`"
            )
        self._wired.add(node.name)
        inputs = [own, *scope.outer, self._shared, *scope.items, *joined]
        runner = StepRunner(self._definition, node, len(scope.items), joins_foreach)
        results = runner.results
        slots = [Slot(index, lazy=Ref) for index in range(len(inputs))]
        call = Call(node.place, runner, ((slots,), {}), len(results), code={})
        options: dict[str, Any] = {}
        more: dict[str, Any] = {"types": [*results.values()]}
        if self._plans:
            call.code = self._code_of(node)
            options = self._definition.settings[node.name].options()
            if environment := self._definition.settings[node.name].environment():
                options["conda"], more["recipe"] = environment
        handles = Wirable(node.name, options)._add(call, inputs, [*results], **more)
        return handles if isinstance(handles, tuple) else (handles,)

    def _code_of(self, node: Node) -> dict[str, Any]:
        """All that decides what the step does, apart from what its tasks read."""
        definition = self._definition
        wrappers = wrappers_of(definition, node)
        code = members_used(definition.flow, node, bool(wrappers))
        for name, member in code.items():
            if isinstance(member, (Parameter, Config)):
                code[name] = definition.field_of(member)
        given = definition.settings[node.name].given
        code[f"the decorators of {node.name}"] = [
            *(given.get(name) for name in ("catch", "secrets", "card")),
            *(
                (w.kind, resolve((w.args, w.kwargs), definition.configs))
                for w in wrappers
            ),
        ]
        return code
