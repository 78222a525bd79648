"""Lists a package's exports for a proof, or finds the one that the hands have chosen a call for."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

MAX_EXPORTS = 1000
MAX_SEARCHED_FILES = 2000
MAX_FURTHER_MODULES = 24
MAX_METHODS = 12
MAX_FILE_BYTES = 262144
LIKELY = re.compile(
    r"(?<![\w.])(eval|exec)\(|\bos\.(system|popen)\(|shell\s*=\s*True|getoutput\(|yaml\.\w*load(_all)?\("
)
HIDDEN = re.compile(r"(^|\.)(_|(tests?|testing|conftest|setup|migrations|examples?|vendor(ed)?)(\.|$)|test_)")
POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
likely_files: dict[str, bool] = {}


def is_likely(path: str) -> bool:
    if path not in likely_files:
        likely_files[path] = False
        with contextlib.suppress(OSError), open(path, encoding="latin-1") as file:
            likely_files[path] = LIKELY.search(file.read(MAX_FILE_BYTES)) is not None
    return likely_files[path]


def further_modules(packages: list[Any], leave_out: Callable[[], None]) -> list[str]:
    """The public modules inside these whose text starts a shell, evaluates or loads YAML."""
    found = []
    for package in packages:
        for top in getattr(package, "__path__", []):
            files = [os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names]
            sources = sorted(it for it in files if it.endswith(".py"))
            if len(sources) > MAX_SEARCHED_FILES:
                leave_out()
            for path in sources[:MAX_SEARCHED_FILES]:
                inner = os.path.relpath(path, top)[: -len(".py")].replace("/", ".").replace(".__init__", "")
                if not HIDDEN.search(inner) and is_likely(path):
                    found.append(f"{package.__name__}.{inner}")
    return found


def describe(callee: Any, address: list[str], is_method: bool) -> dict[str, Any]:
    function = inspect.unwrap(callee.__init__ if inspect.isclass(callee) else callee)
    code = getattr(function, "__func__", function).__code__
    parameters = list(inspect.signature(callee).parameters.values())[int(is_method) :]
    needed = [it.name for it in parameters if it.kind in POSITIONAL and it.default is it.empty]
    # The first optional one is mostly the data, and the later ones are switches.
    first = [it.name for it in parameters[:1] if it.kind in (*POSITIONAL, it.VAR_POSITIONAL)]
    return {
        "address": address,
        "name": ".".join(address[:2]) + "".join(f"{'()' * is_method}.{name}" for name in address[2:]),
        "parameters": needed or first,
        "keys": [it for it in code.co_consts if isinstance(it, str) and it.isidentifier()],
        "is_likely": is_likely(code.co_filename),
        "is_constructor": inspect.isclass(callee),
        "place": f"{code.co_filename}:{code.co_firstlineno}",
    }


def public_members(holder: Any, roots: set[str]) -> Iterator[tuple[str, Any]]:
    """What a package defines itself. It also holds whatever it has imported."""
    for name in dir(holder):
        with contextlib.suppress(Exception):
            value = inspect.getattr_static(holder, name)
            function = getattr(value, "__func__", value)
            if not name.startswith("_") and callable(function) and function.__module__.split(".")[0] in roots:
                yield name, value


def list_exports(
    modules: list[Any], load: Callable[[str], None], leave_out: Callable[[], None]
) -> list[dict[str, Any]]:
    roots = {module.__name__.split(".")[0] for module in modules}
    further = further_modules(modules, leave_out)
    if len(further) > MAX_FURTHER_MODULES:
        leave_out()
    names = [module.__name__ for module in modules] + further[:MAX_FURTHER_MODULES]
    found, seen = [], set()
    for name in names:
        load(name)
        for member, value in public_members(sys.modules.get(name), roots):
            methods = public_members(value, roots) if inspect.isclass(value) else iter(())
            for path, raw in [([member], value), *(([member, method], it) for method, it in methods)]:
                if id(raw) in seen:
                    continue
                seen.add(id(raw))
                with contextlib.suppress(Exception):
                    callee = getattr(value, path[1]) if path[1:] else value
                    found.append(describe(callee, [name, *path], bool(path[1:]) and inspect.isfunction(raw)))
    if len(found) > MAX_EXPORTS:
        leave_out()
    return sorted(found, key=lambda export: not export["is_likely"])[:MAX_EXPORTS]


def make_call(trial: dict[str, Any], word: str) -> Any:
    module, member, *methods = trial["address"]
    callee = getattr(importlib.import_module(module), member)
    for method in methods:
        needs_instance = inspect.isfunction(inspect.getattr_static(callee, method))
        callee = getattr(instance_of(callee, word) if needs_instance else callee, method)
    made = callee(*[(lambda *_, **__: None) if it == "<callback>" else it for it in trial["arguments"]])
    if trial["goes_on"]:
        for name, _ in list(public_members(callee, {module.split(".")[0]}))[:MAX_METHODS]:
            with contextlib.suppress(Exception):
                getattr(made, name)()
    return made


def instance_of(made: Any, word: str) -> Any:
    lists: list[list[Any]] = [[], [word], [{}], [word, word]]
    for arguments in lists:
        with contextlib.suppress(Exception):
            return made(*arguments)
    return None
