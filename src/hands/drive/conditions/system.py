"""Runs a script, or the code after -c, and tells it that it is on the system in settings.json.

The standard library and the build tools are told the truth, so they keep working.
"""

import json
import os
import platform
import runpy
import sys
from types import ModuleType

TRUSTED_PACKAGES = {"setuptools", "distutils", "_distutils_hack", "pip", "wheel", "packaging", "pkg_resources"}
STANDARD_LIBRARY = os.path.dirname(os.__file__)

with open(os.path.join(os.path.dirname(__file__), "settings.json"), encoding="utf-8") as file:
    NAMES: dict[str, str] = json.load(file)["names"]


def is_trusted(depth: int) -> bool:
    frame = sys._getframe(depth + 1)
    path = frame.f_code.co_filename
    is_standard = path.startswith((STANDARD_LIBRARY, "<frozen")) and "site-packages" not in path
    return is_standard or str(frame.f_globals.get("__name__")).split(".")[0] in TRUSTED_PACKAGES


def pretend(module: ModuleType, name: str, pretended: object) -> None:
    real = getattr(module, name)
    attribute = property(lambda _: real if is_trusted(1) else pretended)
    module.__class__ = type("module", (type(module),), {name: attribute})


def main() -> None:
    machine = platform.uname()._replace(system=NAMES["system"])
    pretend(sys, "platform", NAMES["platform"])
    pretend(os, "name", NAMES["family"])
    pretend(platform, "system", lambda: NAMES["system"])
    pretend(platform, "platform", lambda *_, **__: NAMES["description"])
    pretend(platform, "uname", lambda: machine)
    del sys.argv[0]
    if sys.argv[0] != "-c":
        runpy.run_path(sys.argv[0], run_name="__main__")
        return
    code = sys.argv.pop(1)
    sys.path.insert(0, "")
    exec(code, {"__name__": "__main__"})  # noqa: S102 - this is the command that the hands gave


main()
