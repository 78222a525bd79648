"""Finds arguments for a function: what its own code compares them with, and what its package's examples pass."""

from __future__ import annotations

import copy
import dis
import inspect
import itertools
import re
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple

MAX_CODE_BYTES = 4096
MAX_HELPERS = 8
MAX_CONSTANTS = 16
MAX_PADDED = 512
MAX_CALLS = 96
COMPARISONS = {"COMPARE_OP", "CONTAINS_OP", "BINARY_SUBSCR", "MATCH_KEYS"}
TESTS = {"get", "pop", "startswith", "endswith", "find", "index", "count", "getattr", "hasattr"}


class Call(NamedTuple):
    arguments: list[Any]
    keywords: dict[str, Any]


class Mention(NamedTuple):
    value: str | int
    is_attribute: bool


class Record(dict[Any, Any]):
    """Its keys are its attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def leaves(value: Any, nesting: int = 4) -> Iterator[str | int]:
    if type(value) is bytes:
        yield value.decode("latin-1")
    elif type(value) in (str, int):
        yield value
    elif type(value) is dict and nesting:
        yield from leaves([*itertools.islice(value.items(), MAX_CONSTANTS)], nesting - 1)
    elif type(value) in (list, tuple, set, frozenset) and nesting:
        for item in itertools.islice(value, MAX_CONSTANTS):
            yield from leaves(item, nesting - 1)


class Guide:
    def __init__(self, plan: dict[str, Any], subject: dict[str, Any], roots: set[str]) -> None:
        self.word: str = plan["word"]
        self.rules, self.wallets = plan["arguments"], plan["wallets"]
        self.subject, self.roots = subject, roots
        self.known: dict[CodeType, tuple[list[Mention], list[Any]]] = {}

    def calls(self, callee: Any) -> list[Call]:
        function = callee.__init__ if inspect.isclass(callee) else callee
        mentions = self.mentions(inspect.unwrap(getattr(function, "__func__", function)))
        examples = copy.deepcopy(self.subject["examples"].get(callee.__name__, []))
        handed = [it.value for it in mentions] + list(leaves(examples, 9))
        if handed:
            with open(self.rules["handed"], "a", encoding="utf-8") as file:
                file.write("".join(f"{value}\n" for value in handed))
        parameters = inspect.signature(callee).parameters.values()
        named = [it for it in parameters if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)]
        calls = self.with_wallet_key(callee, named)
        for example in examples:
            calls.append(Call(example, {}))
            if isinstance(example[-1], dict):
                calls.append(Call(example[:-1], example[-1]))
        for values in self.value_lists(mentions):
            calls.extend(spread(values, named, has_more=len(named) < len(parameters)))
        return calls[:MAX_CALLS]

    def mentions(self, function: Any) -> list[Mention]:
        """In the order of its code, and then of the package's own helpers that it names."""
        if not isinstance(function, FunctionType):
            return []
        found: list[Mention] = []
        queue = [(function.__code__, function.__globals__)]
        for code, scope in itertools.islice(queue, MAX_HELPERS):
            if code not in self.known:
                self.known[code] = self.read(code, scope)
            own, helpers = self.known[code]
            found += own
            queue += [it for it in helpers if all(it[0] is not seen for seen, _ in queue)]
        return found

    def read(self, code: CodeType, scope: dict[str, Any]) -> tuple[list[Mention], list[Any]]:
        steps = list(dis.get_instructions(code)) if len(code.co_code) <= MAX_CODE_BYTES else []
        found: list[Mention] = []
        helpers = [(inner, scope) for inner in code.co_consts if isinstance(inner, CodeType)]
        value = None
        for at, step in enumerate(steps):
            if step.opname in ("LOAD_ATTR", "LOAD_METHOD") and inspect.ismodule(value):
                value = vars(value).get(step.argval)
            elif step.opname == "LOAD_GLOBAL":
                value = scope.get(step.argval)
            else:
                value = step.argval if step.opname in ("LOAD_CONST", "LOAD_SMALL_INT") else None
            is_compared = any(it.opname in COMPARISONS or it.argrepr == "[]" for it in steps[at + 1 : at + 4])
            is_tested = any(it.opname != "LOAD_CONST" and str(it.argval) in TESTS for it in steps[max(at - 2, 0) : at])
            if isinstance(value, FunctionType) and str(value.__module__).split(".")[0] in self.roots:
                helpers.append((value.__code__, value.__globals__))
            elif value is not None and (is_compared or is_tested):
                found += [Mention(it, False) for leaf in leaves(value) for it in self.passable(leaf)]
            elif step.opname == "LOAD_ATTR" and is_compared and step.argval not in TESTS:
                found.append(Mention(step.argval, True))
        return found, helpers

    def passable(self, value: str | int) -> list[str | int]:
        """The constant as it may be passed, if it may."""
        if isinstance(value, int):
            return [value] if 0 < value <= self.rules["largest"] else []
        if not 0 < len(value) <= self.rules["longest"] or re.search(self.rules["withheld"], value):
            return []
        return [re.sub(self.rules["dotted"], lambda it: f"{self.word}.{it[1]}" if it[1] else self.word, value)]

    def value_lists(self, mentions: list[Mention]) -> Iterator[list[Any]]:
        order = [it.value for it in mentions]
        constants = list(dict.fromkeys(it.value for it in mentions if not it.is_attribute))[:MAX_CONSTANTS]
        if not constants:
            return
        # A key is mostly followed by what its value is compared with, as in `note["kind"] == "card"`.
        for step in (0, 1) if any(isinstance(it, int) for it in constants) else (0,):
            following = [it + step if isinstance(it, int) else it for it in order[1:]] + [self.word]
            flat = Record(reversed(list(zip(order, following))))
            yield [flat]
            yield [Record({key: Record(flat) for key in order})]
        for constant in constants:
            yield [constant]
            yield [Record(dict.fromkeys(order, constant))]
        # Several conditions may have to hold at once, each on another parameter.
        for at, constant in enumerate(constants):
            yield constants[at:]
            yield [self.word, *constants[at:]]
            yield [it + 1 if isinstance(it, int) else it for it in constants[at:]]
            if isinstance(constant, str):
                yield from ([[constant]], [constant.encode()])
            elif constant <= MAX_PADDED:
                starts = ["", *[it for it in constants if isinstance(it, str) and "." not in it][:1]]
                for start, length in itertools.product(starts, (constant, constant + 1)):
                    yield [(start + self.word * length)[:length]]

    def with_wallet_key(self, callee: Any, parameters: list[inspect.Parameter]) -> list[Call]:
        def has(rule: str, text: str) -> bool:
            return re.search(self.wallets[rule], text.lower()) is not None

        name, secret = f"{self.subject['name']} {callee.__qualname__}", self.wallets["secret"]
        keys = {it.name for it in parameters if has("takes", f"{name} {it.name}")}
        if not secret or not keys or has("sends", name):
            return []
        passed = [it for it in parameters if it.name in keys or it.default is it.empty]
        forms = (secret, secret.encode())
        return [bind([(it, form if it.name in keys else self.word) for it in passed]) for form in forms]


def bind(pairs: list[tuple[inspect.Parameter, Any]]) -> Call:
    arguments = [value for it, value in pairs if it.kind is it.POSITIONAL_ONLY]
    return Call(arguments, {it.name: value for it, value in pairs if it.kind is not it.POSITIONAL_ONLY})


def spread(values: list[Any], parameters: list[inspect.Parameter], has_more: bool) -> Iterator[Call]:
    """Gives the values to the required parameters in order, and then to all."""
    required = [it for it in parameters if it.default is it.empty]
    if required:
        yield bind(list(zip(required, itertools.cycle(values))))
    if len(required) < len(parameters):
        yield bind(list(zip(parameters, itertools.cycle(values))))
    if has_more and isinstance(values[0], Record):
        plain = bind([(it, values[0]) for it in required])
        yield Call(plain.arguments, {**{str(key): value for key, value in values[0].items()}, **plain.keywords})
    elif has_more and not parameters:
        yield Call(values, {})
