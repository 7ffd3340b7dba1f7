"""Finds a job's own tools when its run opens, and calls them."""

import asyncio
import re
from collections import Counter
from typing import Any

from activities.external.functions import ask_functions
from activities.external.mcp_servers import McpServers
from activities.once import Once
from activities.scope import Scope
from activities.tools.catalogue import TOOLS
from retinue.contracts import names
from retinue.contracts.messages import ToolCall
from retinue.errors import BadInput
from retinue.jobs.agent_files import matches
from retinue.settings import without_secrets
from retinue.store import blobs, ledger
from retinue.store.database import Store
from retinue.store.runs import OwnTool
from retinue.text import suggestion

_TAKEN = {
    *TOOLS,
    names.OPEN_RUN,
    names.CLOSE_RUN,
    names.CALL_MODEL,
    names.NEXT_TASKS,
    names.SETTLE,
    names.DELIVER,
    names.CHECK_UP,
}
_MAYBE_RAN = (
    "The worker stopped during this call, so it may or may not have taken effect, and it was not run again. "
    "Find out which before you repeat it."
)


class Toolbox:
    def __init__(self, store: Store, once: Once, servers: McpServers) -> None:
        self._store, self._once, self._servers = store, once, servers

    async def discover(self, scope: Scope) -> list[OwnTool]:
        job = scope.job
        tools = [OwnTool(**found) for found in await ask_functions(job, str(job.tools))] if job.tools else []
        if job.tools and not tools:
            raise BadInput(f"{job.tools} defines no public function. Add one, or remove `tools`.")
        for server in job.mcp:
            for found in await self._servers.tools(scope, server):
                hints = found.annotations
                tools.append(
                    OwnTool(
                        name=_api_name(f"mcp__{server}__{found.name}"),
                        description=found.description or "",
                        input_schema={
                            k: v for k, v in found.input_schema.items() if k not in ("oneOf", "allOf", "anyOf")
                        },
                        server=server,
                        remote_name=found.name,
                        safe=bool(hints and hints.idempotent_hint),
                        read_only=bool(hints and hints.read_only_hint),
                    )
                )
        uses = Counter(tool.name for tool in tools)
        for tool in tools:
            if tool.name in _TAKEN or tool.name != _api_name(tool.name) or uses[tool.name] > 1:
                raise BadInput(f"A tool cannot be called {tool.name}: the name is taken or unusable. Rename it.")
            tool.read_only = tool.read_only or matches(job.read_only, tool.name)
            tool.safe = tool.safe or tool.read_only or matches(job.safe_to_repeat, tool.name)
        known = [*TOOLS, *(tool.name for tool in tools)]
        for key in ("approve", "safe_to_repeat", "read_only"):
            for name in getattr(job, key):  # A slip here must not let a tool run unapproved.
                if not any(matches([name], tool) for tool in known):
                    raise BadInput(f"`{key}` names {name!r}, which is no tool of this job. {suggestion(name, known)}")
        return tools

    async def call(self, scope: Scope, call: ToolCall, tool: OwnTool, arguments: Any) -> str:
        async def work() -> str:
            secrets = [name for server in scope.job.mcp.values() for name in server.variables]
            try:
                if tool.server:
                    text = await self._servers.call(scope, tool.server, tool.remote_name, arguments)
                else:
                    text = await ask_functions(scope.job, tool.name, call=tool.name, arguments=arguments)
            except BadInput as error:
                raise BadInput(without_secrets(str(error), secrets)) from None
            return without_secrets(text, secrets) if text.strip() else "(No output.)"

        async def until_cancelled() -> str:
            working = asyncio.create_task(work())
            while not (await asyncio.wait([working], timeout=0.5))[0]:
                if await self._store.read(ledger.closed_among, [call.agent]):
                    working.cancel()
                    raise BadInput("The call was stopped, because its agent had ended.")
            return working.result()

        seconds = scope.job.tool_timeout.total_seconds() + 10
        return await self._once.get(
            call.run, f"call {call.id}", until_cancelled, seconds, "" if tool.safe else _MAYBE_RAN
        )


def _api_name(name: str) -> str:
    """The API takes up to 64 letters, digits, dashes and underscores."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return plain if len(name) <= 64 else f"{plain[:57]}_{blobs.digest_of(name)[:6]}"
