"""Calling the tools of MCP servers. Each call has a connection of its own, so one that hangs or dies harms no other."""

import os
import shutil
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from tempfile import TemporaryFile
from typing import Any, TypeVar

import anyio

from ...errors import InputError, require_extra
from ...settings import Config
from ...settings.config import ToolConfig
from ...values import Value, canon

T = TypeVar("T")

LONGEST_DESCRIPTION = 1000
LONGEST_SCHEMA = 3000


class ToolError(Exception):
    """The server hung, died or could not be reached."""


class Tool(Value):
    name: str
    """As SERVER.TOOL."""
    description: str
    arguments: str
    """Their JSON schema."""


def require_servers(config: Config, names: Sequence[str]) -> None:
    """Refuse, before any call is paid for, a server that is sure to fail."""
    for name in names:
        require_extra("tools", "mcp")
        if not (server := config.tools.get(name)):
            known = ", ".join(config.tools) or "none"
            raise InputError(f"--tool {name}: no trusted config has [tools.{name}]. The tools that it has: {known}.")
        if server.command and not shutil.which(server.command[0]):
            raise InputError(f"tools.{name}.command: there is no program {server.command[0]!r}.")
        if unset := [variable for variable in server.variables if not os.environ.get(variable)]:
            raise InputError(f"tools.{name} needs ${unset[0]}, which is not set.")


async def list_tools(name: str, server: ToolConfig) -> list[Tool]:
    """The allowed tools that the server has."""

    async def every_page(client: Any) -> list[Any]:
        pages = [await client.list_tools()]
        while pages[-1].next_cursor:
            pages.append(await client.list_tools(cursor=pages[-1].next_cursor))
        return [tool for page in pages for tool in page.tools if tool.name in server.allow]

    return [
        Tool(
            name=f"{name}.{tool.name}",
            description=(tool.description or "")[:LONGEST_DESCRIPTION],
            arguments=canon(tool.input_schema)[:LONGEST_SCHEMA],
        )
        for tool in await _connected(server, every_page)
    ]


async def call_tool(server: ToolConfig, tool: str, arguments: dict[str, Any]) -> tuple[str, bool]:
    """The text of the result, and whether the tool reported an error."""

    async def call(client: Any) -> tuple[str, bool]:
        from mcp import MCPError
        from mcp.types import INVALID_PARAMS

        try:
            result = await client.call_tool(tool, arguments)
        except MCPError as error:
            if error.code != INVALID_PARAMS:
                raise
            return str(error), True
        parts = (getattr(part, "resource", part) for part in result.content)
        text = "\n".join(getattr(part, "text", None) or str(getattr(part, "uri", "[not text]")) for part in parts)
        return text or canon(result.structured_content or ""), bool(result.is_error)

    return await _connected(server, call)


async def _connected(server: ToolConfig, work: Callable[[Any], Awaitable[T]]) -> T:
    import httpx2
    from mcp import Client, StdioServerParameters, stdio_client
    from mcp.client.streamable_http import streamable_http_client

    results: list[T] = []
    with TemporaryFile("w+", errors="replace") as log:
        try:
            with anyio.fail_after(server.timeout):
                async with AsyncExitStack() as stack:
                    if server.url:
                        token = os.environ.get(server.token_env or "", "").strip()
                        headers = {"authorization": f"Bearer {token}"} if token else {}
                        http = await stack.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=None))
                        transport = streamable_http_client(server.url, http_client=http)
                    else:
                        program, *arguments = server.command
                        given = {name: os.environ.get(name, "") for name in server.env}
                        transport = stdio_client(StdioServerParameters(command=program, args=arguments, env=given), log)
                    client = await stack.enter_async_context(Client(transport, validate_tool_results=False))
                    results.append(await work(client))
        except Exception as error:  # Another program's faults arrive as nearly any exception, often in a group.
            if not results:
                log.seek(max(0, log.seek(0, os.SEEK_END) - 2000))
                raise ToolError(_cause(error, server, log.read())) from None
    return results[0]


def _cause(error: BaseException, server: ToolConfig, log: str) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"it did not answer in {server.timeout:g} s"
    said = [str(error)[:300] or type(error).__name__, *log.strip().splitlines()[-1:]]
    return f"it failed ({'; '.join(said)})"
