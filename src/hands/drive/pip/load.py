"""Takes the packages in load.json in turn: imports them, runs their commands, calls their exports, or tries those for a
proof."""

from __future__ import annotations

import atexit
import contextlib
import functools
import importlib
import inspect
import json
import os
import runpy
import signal
import site
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from time import monotonic, sleep
from typing import Any

with open(__file__[: -len("py")] + "json", encoding="utf-8") as file:
    PLAN = json.load(file)
MODE = sys.argv[1]
GUIDE = runpy.run_path(os.path.join(os.path.dirname(__file__), "guide.py")) if MODE == "calls" else {}
PROVER = runpy.run_path(os.path.join(os.path.dirname(__file__), "prove.py")) if MODE == "proofs" else {}
PATIENCE: float = PLAN["patience"]
OWN_PROCESS = os.getpid()
leave = os._exit
owners: dict[threading.Thread, int] = {}


class Overdue(BaseException):
    """Ends code that takes too long. Few handlers catch it."""


def interrupt(*_: object) -> None:
    raise Overdue


def announce(name: object) -> None:
    with contextlib.suppress(OSError):
        os.open(f"{PLAN['turns']}{name}", os.O_RDONLY)


def attempt(work: Callable[[], Any], seconds: float) -> Any:
    """Gives the result, or the exception."""
    try:
        signal.signal(signal.SIGALRM, interrupt)
        try:
            signal.setitimer(signal.ITIMER_REAL, seconds, seconds / 4)
            return work()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except BaseException as error:  # noqa: BLE001 - foreign code may end in any way
        return error
    finally:
        # A fork must not take the other packages' turns again.
        if os.getpid() != OWN_PROCESS:
            leave(0)


def run_commands(distribution: str, turn: int) -> None:
    from importlib import metadata

    found = metadata.distribution(distribution)
    named = [point for point in found.entry_points if point.group == "console_scripts"]
    for point in {point.value: point for point in named}.values():
        sys.argv = [point.name, "--help"]
        if isinstance(attempt(functools.partial(start, point), PATIENCE / 2), Overdue):
            announce(f"part/{turn}")
    for path in found.files or []:
        if path.parts[-2:-1] == ("bin",) and path.parts[0] == ".." and all(path.name != it.name for it in named):
            sys.argv = [str(path.locate()), "--help"]
            if isinstance(attempt(run_file, PATIENCE / 2), (Overdue, subprocess.TimeoutExpired)):
                announce(f"part/{turn}")


def run_file() -> None:
    """A new Python would run every package's start-up file, so a script runs in this one."""
    with open(sys.argv[0], "rb") as program:
        first = program.readline(200)
    if first.startswith(b"#!") and b"python" in first:
        runpy.run_path(sys.argv[0], run_name="__main__")
    else:
        subprocess.run(sys.argv, timeout=PATIENCE / 4, check=False)


def start(point: Any) -> None:
    point.load()()


def exports(holder: Any, roots: set[str]) -> Iterator[Any]:
    """What a package defines itself. It also holds whatever it has imported."""
    for name in dir(holder):
        with contextlib.suppress(Exception):
            value = inspect.getattr_static(holder, name)
            function = getattr(value, "__func__", value)
            if not name.startswith("_") and callable(function) and function.__module__.split(".")[0] in roots:
                yield getattr(holder, name)


def argument_lists(callee: Any) -> Iterator[list[Any]]:
    word = PLAN["word"]
    try:
        kinds = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
        parameters = inspect.signature(callee).parameters.values()
        count = sum(it.kind in kinds and it.default is it.empty for it in parameters)
    except (TypeError, ValueError):
        count = 0
    if count == 0:
        yield []
    for value in (word, {"name": word}, [word], 7, word.encode()):
        yield [value] * max(count, 1)


def set_going(made: Any) -> None:
    if inspect.iscoroutine(made):
        importlib.import_module("asyncio").run(made)
    elif inspect.isgenerator(made):
        next(made, None)


def try_guided(callee: Any, guide: Any) -> None:
    for arguments, keywords in guide.calls(callee):
        with contextlib.suppress(Exception, SystemExit):
            set_going(callee(*arguments, **keywords))


def try_arguments(callee: Any, thorough: bool) -> Any:
    """Calls until one list of arguments is taken. Gives what came of it."""
    made = None
    for arguments in argument_lists(callee):
        with contextlib.suppress(Exception, SystemExit):
            made = callee(*arguments)
            set_going(made)
            if not thorough:
                break
    return made


def toggle_ci() -> None:
    """Code may look at CI's variables only when it is called, so each export is called with and without them."""
    if "GITHUB_ACTIONS" in os.environ:
        for name in PLAN["ci"]:
            os.environ.pop(name, None)
    else:
        os.environ.update(PLAN["ci"])


def call_each(calls: list[Any], work: Callable[[Any], None], seconds: float, turn: int) -> None:
    """`calls` may grow meanwhile."""
    end = monotonic() + seconds
    for _ in range(2):
        for callee in calls:
            if monotonic() >= end:
                announce(f"part/{turn}")
                break
            attempt(functools.partial(work, callee), PATIENCE / 16)
        toggle_ci()


def call_exports(modules: list[Any], subject: dict[str, Any], turn: int, began: float) -> None:
    roots, thorough = {module.__name__.split(".")[0] for module in modules}, subject["thorough"]
    calls = list({id(callee): callee for module in modules for callee in exports(module, roots)}.values())
    unmade = {id(callee) for callee in calls if thorough and inspect.isclass(callee)}

    def call_plainly(callee: Any) -> None:
        made = try_arguments(callee, thorough)
        if id(callee) in unmade and isinstance(made, callee):
            unmade.remove(id(callee))
            calls.extend(exports(made, roots))

    share = PATIENCE / (4 if thorough else 8)
    call_each(calls, call_plainly, share, turn)
    if subject["guided"]:
        guide = GUIDE["Guide"](PLAN, subject, roots)
        left = began + PATIENCE * 0.75 - monotonic()
        call_each(calls, functools.partial(try_guided, guide=guide), min(share, left), turn)


def prove(modules: list[Any], subject: dict[str, Any], turn: int, began: float) -> None:
    def leave_out() -> None:
        announce(f"part/{turn}")

    def load(name: str) -> None:
        left = began + PATIENCE * 0.7 - monotonic()
        loaded = attempt(functools.partial(importlib.import_module, name), left) if left > 0 else Overdue()
        if isinstance(loaded, Overdue):
            leave_out()
        elif isinstance(loaded, BaseException):
            announce(f"failed/{turn}/{describe(loaded)}")

    def call(trial: dict[str, Any]) -> None:
        set_going(PROVER["make_call"](trial, PLAN["word"]))

    if subject["trials"] is None:
        listed = {"entry": subject["entries"][0], "exports": PROVER["list_exports"](modules, load, leave_out)}
        with open(PLAN["exports"], "a", encoding="utf-8") as file:
            print(json.dumps(listed), file=file)
        return
    for name in {trial["address"][0] for trial in subject["trials"]}:
        load(name)
    stopped = []
    for trial in subject["trials"]:
        if monotonic() >= began + PATIENCE * 0.8:
            return leave_out()
        if trial["address"] in stopped:
            continue
        if isinstance(attempt(functools.partial(call, trial), PATIENCE / 16), Overdue):
            stopped.append(trial["address"])
            leave_out()


def describe(error: BaseException) -> str:
    """The text goes into a path, which holds no NUL and has a limit on its length."""
    text = f"{type(error).__name__}: {attempt(error.__str__, 1)}"
    return text[:500].replace("\0", " ").encode("ascii", "backslashreplace").decode()


def take_turn(subject: dict[str, Any], turn: int) -> None:
    if MODE == "commands":
        for distribution in subject["commands"]:
            run_commands(distribution, turn)
        return
    modules, began = [], monotonic()
    if MODE == "proofs" and not subject["name"]:
        # Nothing may have installed the project's modules.
        sys.path.append(subject["folder"])
    errors: list[BaseException] = []
    for name in subject["entries"]:
        left = began + PATIENCE * 0.9 - monotonic()
        loaded = attempt(functools.partial(importlib.import_module, name), left) if left > 0 else Overdue()
        if isinstance(loaded, Overdue):
            announce(f"part/{turn}")
        elif isinstance(loaded, BaseException):
            errors.append(loaded)
        else:
            modules.append(loaded)
    if not modules:
        announce(f"failed/{turn}/{describe(errors[0]) if errors else ''}")
    if MODE == "calls":
        call_exports(modules, subject, turn, began)
    elif MODE == "proofs":
        prove(modules, subject, turn, began)


def settle() -> None:
    """Makes every timer fire early, and waits for threads, within a bound."""
    began = monotonic()
    while monotonic() < began + PATIENCE / (2 if MODE == "import" else 8):
        others = [thread for thread in threading.enumerate() if thread is not threading.main_thread()]
        # Honest ones of these never end.
        others = [it for it in others if not it.daemon or monotonic() < began + PATIENCE / 8]
        timers = [it for it in others if isinstance(it, threading.Timer) and not it.finished.is_set()]
        if not others:
            return
        announce(owners.get((timers or others)[0], len(PLAN["subjects"])))
        if timers:
            timers[0].cancel()
            attempt(functools.partial(timers[0].function, *timers[0].args, **timers[0].kwargs), PATIENCE / 8)
        sleep(0.01)


def main() -> None:
    # Without `site`, no package's start-up file runs under another's name.
    sys.prefix = sys.exec_prefix = os.environ["VIRTUAL_ENV"]
    sys.path.append(f"{sys.prefix}/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages")
    site.setquit()
    del sys.argv[1:]
    if MODE == "proofs":
        # This Python ignores the variable, by which a server's finds the module.
        runpy.run_path(os.path.join(os.environ["PYTHONPATH"], "sitecustomize.py"))
    for turn, subject in enumerate(PLAN["subjects"]):
        announce(turn)
        with contextlib.suppress(Exception):
            take_turn(subject, turn)
        for thread in threading.enumerate():
            owners.setdefault(thread, turn)
    announce(len(PLAN["subjects"]))
    settle()
    announce(len(PLAN["subjects"]))
    attempt(atexit._run_exitfuncs, PATIENCE / 4)
    attempt(sys.stdout.flush, 1)
    if MODE != "import":
        # Workers that a call started would never end. One that has left the group is waited for.
        os.killpg(0, signal.SIGKILL)
    leave(0)


main()
