"""The code that each step can reach. docs/reuse.md says what counts.

It is a graph of parts. Each is known by a key: the method that examines it, and that
method's arguments. A step's fingerprint is a digest of all parts that it reaches.
"""

from __future__ import annotations

import ast
import collections
import contextlib
import functools
import glob
import hashlib
import os
import re
import sys
import types
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib import machinery, util
from typing import Any

from flowrun.running import syntax
from flowrun.running.bundle import Bundle, is_library
from flowrun.running.live_values import Digest
from flowrun.running.syntax import Chain, Module
from flowrun.wiring.graph import Call, Value
from flowrun.wiring.requirements import THIS_PYTHON

Key = tuple[Any, ...]

_ANY_NAME = {"globals", "eval", "exec"}
_ANY_MODULE = {"import_module", "__import__", "__subclasses__", "runpy", "instantiate"}
_MADE_BY_PYTHON = re.compile(r"__\w+__|_abc_impl")


@dataclass
class Part:
    name: str = ""
    """As `resume` calls it, in "NAME changed"."""
    content: bytes = b""
    reaches: list[Key] = field(default_factory=list)
    can_be_pickled: bool = False
    """A pickle holds only the name of a class or function, so later steps depend on it too."""

    @functools.cached_property
    def number(self) -> int:
        return int.from_bytes(hashlib.sha256(self.content).digest()[:8], "little")


class Fingerprints:
    def __init__(self, bundle: Bundle, flow_module: str) -> None:
        self._bundle = bundle
        self._flow_module = flow_module
        self._parts: dict[Key, Part] = {}
        self._objects: dict[int, Any] = {}
        self._paths_read: set[str] = set()
        self._module = functools.cache(self._read_module)
        self.place: tuple[str, int] | None = None
        """That of the step which is being examined."""

    def describe(self, calls: dict[str, Call], inputs: list[Value]) -> dict[str, Any]:
        """Gives the engine's `ProgramCode`. `inputs` are the artifacts of other runs."""
        roots: dict[Call, dict[Key, None]] = {}
        makers = collections.defaultdict(list)
        for call in calls.values():
            self.place = call.place
            roots[call] = dict.fromkeys(self._roots_of(call))
            makers[tuple(roots[call])].append(call)
        for keys, same in makers.items():
            self.place = same[0].place
            pickled = [
                key for key in self._closure(keys) if self._parts[key].can_be_pickled
            ]
            for later in _calls_fed_by(same) if pickled else []:
                roots[later].update(dict.fromkeys(pickled))
        for later in _calls_fed_by(inputs):
            roots[later][self._every_class,] = None

        codes: dict[tuple[Key, ...], int] = {}
        code_of_step = {
            name: codes.setdefault(
                tuple(roots[call]) if call.function else (), len(codes)
            )
            for name, call in calls.items()
        }
        return {
            "codes": [self._code_of(keys) for keys in codes],
            "code_of_step": code_of_step,
            "commands": [n for n, c in calls.items() if not (c.function or c.borrowed)],
            "borrowed": {n: c.borrowed for n, c in calls.items() if c.borrowed},
            "names": [
                *{p.number: p.name for p in self._parts.values() if p.content}.items()
            ],
            "sources": {
                path: util.decode_source(source)
                for path, source in self._bundle.sources.items()
                if path in self._paths_read or path == self._bundle.manifest["script"]
            },
        }

    def _roots_of(self, call: Call) -> list[Key]:
        if call.function is None:
            return []
        arguments = call.arguments, call.outputs, call.is_trial
        return [
            *(
                (self._own_function, self._remember(each))
                if isinstance(each, types.FunctionType)
                else self._value(f"the value of {name}", name, each)
                for name, each in (call.code or {"the step": call.function}).items()
            ),
            self._value("a step's arguments", "", None if call.code else arguments),
            (self._importing, (*self._flow_module.split("."),)),
            (self._digest, "the version of Python", THIS_PYTHON.encode()),
        ]

    def _closure(self, roots: Iterable[Key]) -> list[Key]:
        """The nearest come first."""
        keys = list(roots)
        seen = set(keys)
        for key in keys:
            if key not in self._parts:
                self._parts[key] = key[0](*key[1:])
            for further in self._parts[key].reaches:
                if further not in seen:
                    seen.add(further)
                    keys.append(further)
        return keys

    def _code_of(self, roots: Iterable[Key]) -> dict[str, Any]:
        parts = [self._parts[key] for key in self._closure(roots)]
        # A changed statement says more than the changed value that follows from it.
        parts.sort(key=lambda part: part.name.startswith("the value"))
        numbers = list(dict.fromkeys(part.number for part in parts if part.content))
        machine = hashlib.sha256(str(sorted(numbers)).encode()).hexdigest()
        return {"machine": machine, "parts": numbers}

    # Objects

    def _remember(self, value: object) -> int:
        self._objects[id(value)] = value
        return id(value)

    def _keys(self, code: Iterable[Any]) -> list[Key]:
        return [(self._held_code, self._remember(each)) for each in code]

    def _digest(self, name: str, content: bytes, *reaches: Key) -> Part:
        return Part(name, content, list(reaches))

    def _value(self, name: str, owner: str, value: object) -> Key:
        digest = Digest(value)
        return (
            self._digest,
            name,
            owner.encode() + digest.bytes,
            *self._keys(digest.code),
        )

    def _held_code(self, identity: int) -> Part:
        """A function, class or module that an object holds."""
        code = self._objects[identity]
        if isinstance(code, types.ModuleType):
            return Part(reaches=[(self._dotted, (*code.__name__.split("."),), False)])
        examine = self._class if isinstance(code, type) else self._own_function
        is_own = not self._is_installed(code.__module__)
        return Part(reaches=[(examine, identity)], can_be_pickled=is_own)

    def _own_function(self, identity: int) -> Part:
        function = self._objects[identity]
        code, name = function.__code__, function.__qualname__
        home = function.__globals__.get("__name__", "")
        held = [
            function.__defaults__,
            function.__kwdefaults__,
            vars(function).get("__wrapped__"),
        ]
        for variable, cell in zip(code.co_freevars, function.__closure__ or ()):
            with contextlib.suppress(ValueError):  # The variable has no value yet.
                # A step of a FlowSpec lists for itself what `super` reaches.
                if variable != "__class__" or not hasattr(
                    cell.cell_contents, "_is_flowruns"
                ):
                    held.append(cell.cell_contents)
        reaches = (
            [self._value(f"the value of what {name} holds", name, held)]
            if any(each is not None for each in held)
            else []
        )

        module = None if self._is_installed(home) else self._module(home)
        if module and module.path == code.co_filename and module.functions_of(code):
            reaches += [
                (self._syntax, module, node) for node in module.functions_of(code)
            ]
        elif self._is_installed(home):
            reaches.append((self._library, home.partition(".")[0]))
        else:
            reaches += self._bytecode(function, code)
        return Part(reaches=reaches)

    def _bytecode(self, function: Any, code: types.CodeType) -> list[Key]:
        """For a function with no file, such as a notebook's."""
        name, scope = function.__qualname__, function.__globals__
        inner = [each for each in code.co_consts if isinstance(each, types.CodeType)]
        constants = [each for each in code.co_consts if each not in inner]
        facts = (
            code.co_code,
            code.co_exceptiontable,
            code.co_varnames,
            code.co_names,
            constants,
        )
        keys = [self._value(f"the function {name}", name, facts)]
        for used in code.co_names:
            if used in scope and not _MADE_BY_PYTHON.fullmatch(used):
                keys.append(self._value(f"the value of {used}", used, scope[used]))
            elif used not in scope:  # It may be a module that the function imports.
                keys.append((self._dotted, (used,), False))
        return keys + [key for each in inner for key in self._bytecode(function, each)]

    def _class(self, identity: int) -> Part:
        kind = self._objects[identity]
        if self._is_installed(kind.__module__):
            return Part(reaches=[(self._library, kind.__module__.partition(".")[0])])
        name, module = kind.__qualname__, self._module(kind.__module__)
        members = {
            key: value
            for key, value in vars(kind).items()
            if isinstance(value, types.FunctionType)
            or not _MADE_BY_PYTHON.fullmatch(key)
        }
        reaches = [
            self._value(
                f"the value of an attribute of {name}", name, (kind.__bases__, members)
            )
        ]
        if module:
            reaches.append((self._name, module, (name.partition(".")[0],), True))
        return Part(reaches=reaches)

    # Text

    def _syntax(self, module: Module, node: ast.AST) -> Part:
        text = ast.unparse(node)
        file = os.path.basename(module.path)
        title = getattr(node, "name", f"line {getattr(node, 'lineno', 1)}")
        part = Part(f"{title} in {file}", f"{module.name}\n{text}".encode())
        names = syntax.global_names(text)
        imports = module.imports_in(ast.walk(node))
        part.reaches += [(self._importing, target) for target in imports[""]]
        for chain, is_only_called in syntax.uses_in(node):
            for target in imports.get(chain[0], []):
                part.reaches.append((self._dotted, target + chain[1:], is_only_called))
            if names is None or chain[0] in names:
                part.reaches.append((self._name, module, chain, is_only_called))
            if chain[0] in _ANY_NAME and (names is None or chain[0] in names):
                part.reaches.append((self._whole_module, module))
            if _ANY_MODULE.intersection(chain) or chain[:2] == ("sys", "modules"):
                part.reaches.append((self._whole_project,))
        part.reaches += [
            (self._file, path) for path in syntax.settings_named(node, module.path)
        ]
        return part

    def _name(self, module: Module, chain: Chain, is_only_called: bool) -> Part:
        """A global of the module, perhaps with attributes."""
        name = chain[0]
        writers = module.writers.get(name, [])
        targets = [target + chain[1:] for target in module.imports.get(name, [])]
        targets += [star + chain for star in module.imports.get("*", [])]
        part = Part(reaches=[(self._importing, (*module.name.split("."),))])
        part.reaches += [(self._syntax, module, statement) for statement in writers]
        part.reaches += [(self._dotted, target, is_only_called) for target in targets]
        if name in module.imports:
            part.name = f"the import of {name}"
            part.content = str((module.name, name, module.imports[name])).encode()
        elif not writers and "__getattr__" in module.writers:
            part.reaches.append((self._whole_module, module))

        kinds = {type(statement) for statement in writers}
        part.can_be_pickled = ast.ClassDef in kinds or (
            ast.FunctionDef in kinds and not is_only_called
        )
        scope = vars(sys.modules[module.name]) if module.name in sys.modules else {}
        if (
            name not in scope
            or name in module.imports
            or _MADE_BY_PYTHON.fullmatch(name)
        ):
            return part
        if isinstance(scope[name], types.FunctionType):
            part.reaches.append((self._own_function, self._remember(scope[name])))
        else:
            part.reaches.append(
                self._value(
                    f"the value of {name}", f"{module.name}.{name}", scope[name]
                )
            )
        return part

    def _dotted(self, chain: Chain, is_only_called: bool) -> Part:
        """Something by its whole name, in the project or in a library."""
        for length in range(len(chain), 0, -1):
            name, rest = ".".join(chain[:length]), chain[length:]
            if module := self._module(name):
                key = (
                    (self._name, module, rest, is_only_called)
                    if rest
                    else (self._whole_module, module)
                )
                return Part(reaches=[key, (self._importing, chain)])
            spec = self._spec_of(name)
            if spec and spec.origin and not is_library(spec.origin):  # It is compiled.
                return Part(reaches=[(self._file, spec.origin)])
            if (
                spec
                and not spec.origin
                and not all(map(is_library, spec.submodule_search_locations or []))
            ):
                return Part(reaches=[] if rest else [(self._whole_project,)])
        return Part(reaches=[(self._library, chain[0])])

    def _importing(self, chain: Chain) -> Part:
        """What importing a module, and the packages above it, does beyond making names."""
        part = Part(reaches=[(self._importing, chain[:-1])] if chain else [])
        if module := self._module(".".join(chain)):
            effects = list(module.effects)
            # Of a module that is not imported yet, no value shows what its calls do.
            is_later = module.name not in sys.modules
            effects += [
                statement
                for statement, callee in module.callers
                if is_later or self._is_own_function(module, callee)
            ]
            part.reaches += [(self._syntax, module, statement) for statement in effects]
            part.reaches += [(self._importing, target) for target in module.imports[""]]
        return part

    def _is_own_function(self, module: Module, chain: Chain) -> bool:
        found: Any = sys.modules.get(module.name)
        for name in chain:
            found = (
                vars(found).get(name) if isinstance(found, types.ModuleType) else None
            )
        return isinstance(found, types.FunctionType) and not self._is_installed(
            found.__module__
        )

    def _whole_module(self, module: Module) -> Part:
        names = [
            name for name in (*module.writers, *module.imports) if name.isidentifier()
        ]
        part = Part(reaches=[(self._name, module, (name,), False) for name in names])
        part.reaches += [
            (self._dotted, star, False) for star in module.imports.get("*", [])
        ]
        inner = [name for name in sys.modules if name.rpartition(".")[0] == module.name]
        part.reaches += [(self._dotted, (*name.split("."),), False) for name in inner]
        return part

    def _whole_project(self) -> Part:
        part = Part(can_be_pickled=True)
        part.reaches += [(self._source, path) for path in self._bundle.sources]
        part.reaches += [
            (self._whole_module, module) for module in self._loaded_modules()
        ]
        return part

    def _every_class(self) -> Part:
        return Part(
            reaches=[
                (self._name, module, (name,), False)
                for module in self._loaded_modules()
                for name, writers in module.writers.items()
                if isinstance(writers[0], ast.ClassDef)
            ]
        )

    def _source(self, path: str) -> Part:
        text, name = self._bundle.sources[path], os.path.basename(path)
        with contextlib.suppress(SyntaxError, ValueError):
            text = ast.unparse(Module("", path, text, None).tree).encode()
        return Part(f"the file {name}", name.encode() + text)

    def _file(self, path: str) -> Part:
        with open(path, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").digest()
        name = os.path.basename(path)
        return Part(f"the file {name}", name.encode() + digest)

    # Modules

    def _library(self, name: str) -> Part:
        is_ours = name == "flowrun" or name in sys.stdlib_module_names
        spec = None if is_ours else self._spec_of(name)
        if not spec:
            return Part()
        places = spec.submodule_search_locations or [spec.origin or ""]
        versions = [
            v for place in places for v in _versions_of(name, os.path.dirname(place))
        ]
        return Part(f"the version of {name}", str((name, versions)).encode())

    def _is_installed(self, module: str | None) -> bool:
        """False for the project's modules, and for code that came in a pickle."""
        loaded = sys.modules.get(module or "builtins")
        file = getattr(loaded, "__file__", None)
        return bool(loaded) and module != "__main__" and (not file or is_library(file))

    def _loaded_modules(self) -> list[Module]:
        own = [name for name in sys.modules if not self._is_installed(name)]
        return [module for module in map(self._module, own) if module]

    def _read_module(self, name: str) -> Module | None:
        """None unless it is the project's, and in Python."""
        spec = self._spec_of(name)
        path = spec and spec.origin
        if not path or not path.endswith(".py"):
            return None
        self._paths_read.add(path)
        source = self._bundle.sources.get(path)
        if source is None:
            if is_library(path):
                return None
            with open(
                path, "rb"
            ) as file:  # Ignore rules have kept it out of the bundle.
                source = file.read()
        stopped_at = (
            vars(sys.modules[name]).get("__stopped_at__")
            if name in sys.modules
            else None
        )
        return Module(name, path, source, stopped_at)

    def _spec_of(self, name: str) -> machinery.ModuleSpec | None:
        """Imports nothing, not even the packages above it."""
        if name in sys.modules or not name:
            return getattr(sys.modules.get(name), "__spec__", None)
        parent = name.rpartition(".")[0]
        above = self._spec_of(parent)
        path = above and above.submodule_search_locations
        if parent and not path:
            return None
        with contextlib.suppress(KeyError):  # A namespace package looks for its parent.
            for finder in (self._bundle, machinery.PathFinder):
                if spec := finder.find_spec(name, list(path) if path else None):
                    return spec
        return None


def _calls_fed_by(sources: Iterable[Call | Value]) -> list[Call]:
    """Those that may get an object from the sources, through any number of steps."""
    reached: dict[Call | Value, None] = {}
    unread = list(sources)
    while unread:
        source = unread.pop()
        if isinstance(source, Call) and _returns_only_plain(source.function):
            continue
        unread += [later for later in source._feeds if later not in reached]
        reached.update(dict.fromkeys(source._feeds))
    return [each for each in reached if isinstance(each, Call)]


def _returns_only_plain(function: Callable[..., Any] | None) -> bool:
    returns = getattr(function, "__annotations__", {}).get("return", "Any")
    text = returns.__name__ if type(returns) is type else str(returns)
    return bool(
        re.fullmatch(r"((list|dict|tuple)\[|bool|int|float|str|None|[\],.| ])+", text)
    )


def _versions_of(module: str, folder: str) -> list[str]:
    """The distributions that put a module into the folder, each as NAME-VERSION."""
    records = glob.glob(glob.escape(folder) + "/*.dist-info/RECORD")
    names = {
        record: record.split(os.sep)[-2].removesuffix(".dist-info")
        for record in records
    }
    owners = [
        name for name in names.values() if name.lower().startswith(module.lower() + "-")
    ]
    for record in records if not owners else []:
        with open(record, encoding="utf-8", errors="replace") as file:
            if re.search(rf"^{re.escape(module)}[/.]", file.read(), re.MULTILINE):
                owners.append(names[record])
    installed = glob.glob(f"{glob.escape(folder)}/{module}*")
    return sorted(owners) or [str(os.path.getmtime(path)) for path in sorted(installed)]
