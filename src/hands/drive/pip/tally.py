"""Writes down, in a file beside this one, whether tests ran and which could not be started.

pytest loads it as a plug-in. Run as a script, it takes pytest's place for the modules that it is given.
"""

from __future__ import annotations

import os
import sys
from typing import Any

# Both are taken before any test can replace them with a mock.
write = os.write
tally = os.open(os.path.splitext(__file__)[0] + ".txt", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
noted: set[str] = set()


def note(line: str) -> None:
    if line not in noted:
        noted.add(line)
        write(tally, (line + "\n").encode(errors="replace"))


def pytest_collectreport(report: Any) -> None:
    if report.failed:
        note("unstarted " + report.nodeid)


def pytest_runtest_logreport(report: Any) -> None:
    if report.when == "setup" and report.failed:
        note("unstarted " + report.nodeid)
    elif report.when == "call" and (not report.skipped or hasattr(report, "wasxfail")):
        note("ran")


def pytest_sessionfinish(exitstatus: int) -> None:
    # 2 to 4 stand for an interruption, an internal error and a wrong use.
    if exitstatus not in (2, 3, 4):
        note("finished")


def run_without_pytest(names: list[str]) -> bool:
    """Runs test cases and plain test functions. A module that fails to load hides no other."""
    import importlib
    import inspect
    import traceback
    import unittest

    class Result(unittest.TextTestResult):
        def startTest(self, test: unittest.TestCase) -> None:
            self.skipped_before = len(self.skipped)
            super().startTest(test)

        def stopTest(self, test: unittest.TestCase) -> None:
            super().stopTest(test)
            if len(self.skipped) == getattr(self, "skipped_before", None):
                note("ran")

        def addError(self, test: unittest.TestCase, error: Any) -> None:
            super().addError(test, error)
            if test.id().startswith(("setUpClass", "setUpModule")):
                note("unstarted " + test.id())

    suite = unittest.TestSuite()
    for name in names:
        try:
            module = importlib.import_module(name)
        except unittest.SkipTest:
            continue
        except BaseException:  # noqa: BLE001 - foreign code may end in any way
            traceback.print_exc()
            note("unstarted " + name)
            continue
        suite.addTest(unittest.defaultTestLoader.loadTestsFromModule(module))
        for key, test in inspect.getmembers(module, inspect.isfunction):
            if key.startswith("test") and not inspect.signature(test).parameters:
                suite.addTest(unittest.FunctionTestCase(test))
    # The type stubs ask for a class that is generic in its stream, which the real one cannot be.
    result_class: Any = Result
    result = unittest.TextTestRunner(resultclass=result_class).run(suite)
    note("finished")
    return result.wasSuccessful()


if __name__ == "__main__":
    # The project's folder comes first, as under `python -m unittest`.
    sys.path[0] = ""
    sys.exit(not run_without_pytest(sys.argv[1:]))
