"""Sessions with a job's MCP servers. A run's agents share one with each, which closes when it has been idle."""

import asyncio
import json
import os
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, Any, TypeVar

import httpx2

from activities.commands import last_line
from activities.scope import Scope
from retinue.errors import BadInput
from retinue.jobs.job import McpServer
from retinue.settings import without_secrets
from retinue.text import one_line

if TYPE_CHECKING:  # An extra, and slow to import.
    from mcp import Client
    from mcp.types import Tool

T = TypeVar("T")
_IDLE_SECONDS = 120
_MOST_TOOLS = 500


@dataclass
class _Session:
    client: "asyncio.Future[Client]"
    task: asyncio.Task[None] | None = None
    # What the server prints can hold its secrets, so it goes to no log.
    errors: IO[str] = field(default_factory=lambda: tempfile.TemporaryFile("w+"))  # noqa: SIM115
    users: int = 0
    used_at: float = field(default_factory=time.monotonic)


class McpServers:
    def __init__(self) -> None:
        self._sessions: dict[tuple[str, str], _Session] = {}

    async def tools(self, scope: Scope, server: str) -> "list[Tool]":
        async def list_all(client: "Client") -> "list[Tool]":
            tools = (page := await client.list_tools()).tools
            while page.next_cursor and len(tools) < _MOST_TOOLS:
                tools += (page := await client.list_tools(cursor=page.next_cursor)).tools
            return tools

        return await self._use(scope, server, list_all)

    async def call(self, scope: Scope, server: str, tool: str, arguments: dict[str, Any]) -> str:
        result = await self._use(scope, server, lambda client: client.call_tool(tool, arguments))
        parts = [
            getattr(getattr(block, "resource", block), "text", f"[{block.type} left out]") for block in result.content
        ]
        text = "\n".join(parts) or json.dumps(result.structured_content, ensure_ascii=False)
        if result.is_error:
            raise BadInput(f"{tool} failed. {one_line(text, 1000)}")
        return text

    async def close(self) -> None:
        if tasks := [session.task for session in self._sessions.values() if session.task]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=5)

    async def _use(self, scope: Scope, server: str, work: "Callable[[Client], Awaitable[T]]") -> T:
        key, seconds = (scope.run.id, server), scope.job.tool_timeout.total_seconds()
        if key not in self._sessions:
            session = self._sessions[key] = _Session(asyncio.get_running_loop().create_future())
            session.task = asyncio.create_task(self._hold(key, session, scope))
        session = self._sessions[key]
        session.users += 1
        try:
            async with asyncio.timeout(seconds):
                return await work(await asyncio.shield(session.client))
        except Exception as error:
            cause = _first_cause(error)
            if type(cause).__name__ != "MCPError" or "closed" in str(cause).lower():
                self._forget(key, session)  # The next call starts the server afresh.
            why = (
                f"no answer in {seconds:g} s"
                if isinstance(cause, TimeoutError)
                else one_line(str(cause) or repr(cause))
            )
            printed = without_secrets(last_line(session.errors), scope.job.mcp[server].variables)
            last_words = f" It last printed: {one_line(printed)}" * bool(printed)
            raise BadInput(f"The MCP server {server} failed: {why}.{last_words}") from None
        finally:
            session.users, session.used_at = session.users - 1, time.monotonic()
            if not session.users and not session.client.done() and session.task:
                session.task.cancel()

    async def _hold(self, key: tuple[str, str], session: _Session, scope: Scope) -> None:
        """The SDK needs a session to be opened and closed by one task."""
        try:
            async with AsyncExitStack() as stack:
                session.client.set_result(await _connect(stack, scope, scope.job.mcp[key[1]], session.errors))
                while session.users or (key in self._sessions and time.monotonic() < session.used_at + _IDLE_SECONDS):  # noqa: ASYNC110
                    await asyncio.sleep(1)
                self._forget(key, session)
        except Exception as error:
            if not session.client.done():
                session.client.set_exception(error)
        finally:
            self._forget(key, session)

    def _forget(self, key: tuple[str, str], session: _Session) -> None:
        if self._sessions.get(key) is session:
            del self._sessions[key]


async def _connect(stack: AsyncExitStack, scope: Scope, server: McpServer, errors: IO[str]) -> "Client":
    try:
        mcp = await asyncio.to_thread(__import__, "mcp.client.streamable_http")
    except ImportError:
        raise BadInput("the worker needs Retinue's `mcp` extra") from None
    if missing := [name for name in server.variables if not os.environ.get(name)]:
        raise BadInput(f"{missing[0]} is not set where the worker runs. Set it, and restart the worker")
    if server.url:
        headers = {"authorization": f"Bearer {os.environ[server.token_env]}"} if server.token_env else {}
        http = await stack.enter_async_context(
            httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(None, connect=10))
        )
        target = mcp.client.streamable_http.streamable_http_client(server.url, http_client=http)
    else:
        folder = scope.revision.origin.parent if scope.revision.origin else None
        env = {name: os.environ[name] for name in server.env}
        parameters = mcp.StdioServerParameters(command=server.command, args=server.args, env=env, cwd=folder)
        target = mcp.stdio_client(parameters, errlog=errors)
    client: Client = await stack.enter_async_context(mcp.Client(target))
    return client


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
