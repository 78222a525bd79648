"""Loaded into every Python process of a proof. It tells which lines hand a marker to a program, a file or a host, or
evaluate one. It tells by opening a path that the tracer knows."""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
import traceback
from typing import Any

with open(os.path.join(os.path.dirname(__file__), "settings.json"), encoding="utf-8") as file:
    SETTINGS = json.load(file)
MARKER = re.compile(SETTINGS["word"] + r"\d+x")
CHANNELS = {"open": "file", "os.system": "program", "subprocess.Popen": "program", "socket.getaddrinfo": "host"}
# A path has a limit on its length.
MAX_STACK = 3500


def note(event: str, arguments: tuple[Any, ...]) -> None:
    channel = CHANNELS.get(event)
    if channel is None:
        return
    with contextlib.suppress(Exception):
        text = repr(arguments[:2])
        marker = MARKER.search(text)
        if marker is None or SETTINGS["paths"] + "at/" in text:
            return
        if SETTINGS["paths"] + "expression/" in text:
            channel = "expression"
        frames = [f"{frame.f_code.co_filename}:{line}" for frame, line in traceback.walk_stack(sys._getframe())]
        os.open(f"{SETTINGS['paths']}at/{channel}/{marker[0]}/{'|'.join(frames)[:MAX_STACK]}", os.O_RDONLY)


sys.addaudithook(note)
