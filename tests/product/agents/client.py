"""Drives an MCP server with the official SDK, which checks each result against its tool's output schema."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def drive(mode, program, *arguments):
    server = StdioServerParameters(command=program, args=list(arguments), env=dict(os.environ))
    progress = []

    async def note(value, _total, _message):
        progress.append(value)

    async with Client(server, mode=mode) as client:
        tools = await client.list_tools()
        thief = await client.call_tool("review_package", {"ecosystem": "cargo", "name": "thief"}, None, note)
        started = await client.call_tool("review_package", {"ecosystem": "cargo", "name": "honest", "wait_seconds": 0})
        polled = await client.call_tool("get_review", {"review": started.structured_content["review"]})
        refused = await client.call_tool("review_folder", {"path": "/"})
        return {
            "revision": client.protocol_version,
            "tools": [tool.name for tool in tools.tools],
            "thief": [thief.structured_content["verdict"], thief.structured_content["findings"][0]["rule"]],
            "progressed": bool(progress),
            "polled": polled.structured_content["verdict"],
            "refused": refused.is_error,
        }


print(json.dumps(asyncio.run(drive(*sys.argv[1:]))))
