"""The tool activities. Each tool is registered under its own name, which is what the web UI shows."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from pathlib import Path

import structlog
from pydantic import ValidationError
from temporalio import activity

from activities.scope import Scope
from activities.tools.catalogue import TOOLS
from activities.tools.tool import DelegationTool, Desk, Effect, Team, Tool, WorkTool
from retinue.client import signals
from retinue.contracts.messages import ToolCall, ToolResult
from retinue.errors import BadInput
from retinue.reports.citations import source_name
from retinue.store import blobs, ledger, sources, transcripts
from retinue.store.database import Db, Store
from retinue.text import one_line

log = structlog.get_logger()


class ToolCalls:
    def __init__(self, store: Store, home: Path) -> None:
        self._store, self._home = store, home

    def activities(self) -> list[Callable[[ToolCall], Awaitable[ToolResult]]]:
        def named(name: str) -> Callable[[ToolCall], Awaitable[ToolResult]]:
            @activity.defn(name=name)
            async def call_tool(call: ToolCall) -> ToolResult:
                return await self._call(call)

            return call_tool

        return [named(name) for name in TOOLS]

    async def _call(self, call: ToolCall) -> ToolResult:
        scope, arguments = await self._store.read(_read_call, call)
        try:
            result = await self._run(call, scope, TOOLS[call.tool].model_validate(arguments))
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])
            result = await self._store.write(_save, call, one_line("Bad arguments. " + "; ".join(faults), 600), True)
        except BadInput as error:
            result = await self._store.write(_save, call, str(error), True)
        result.digest = blobs.digest_of(json.dumps([call.tool, arguments, result.digest], sort_keys=True))[:8]
        log.info("tool call", tool=call.tool, turn=call.turn, error=result.error)
        return result

    async def _run(self, call: ToolCall, scope: Scope, tool: Tool) -> ToolResult:
        if isinstance(tool, WorkTool):
            desk = Desk(scope, self._home)
            return await self._store.write(_save_work, call, await asyncio.to_thread(tool.run, desk), desk)
        assert isinstance(tool, DelegationTool)
        effect, result = await self._store.write(_delegate, call, tool)
        if effect.wake:
            await signals.wake(activity.client(), effect.wake)
        if effect.cancel:
            await signals.cancel(activity.client(), effect.cancel)
        return result


def _read_call(db: Db, call: ToolCall) -> tuple[Scope, object]:
    reply = transcripts.reply_of(db, call.agent, call.turn)
    assert reply, "a tool call points to a saved reply"
    return Scope.read(db, call.run, call.agent), reply.tool_calls[call.index]["input"]


def _delegate(db: Db, call: ToolCall, tool: DelegationTool) -> tuple[Effect, ToolResult]:
    scope = Scope.read(db, call.run, call.agent, lock=True)
    if not scope.agent.open:
        raise BadInput("This agent has ended.")
    team = Team(db, scope, ledger.children(db, call.agent), f"{call.turn}:{call.index}")
    effect = tool.run(team)
    result = _save(db, call, effect.text, False)
    result.tasks, result.wait, result.limit = team.last_position, effect.wait, effect.limit
    return effect, result


def _save_work(db: Db, call: ToolCall, text: str, desk: Desk) -> ToolResult:
    sources.add(db, call.run, {source_name(name, desk.scope.job.workspace): text for name, text in desk.read.items()})
    return _save(db, call, text, False)


def _save(db: Db, call: ToolCall, text: str, error: bool) -> ToolResult:
    transcripts.add_tool_output(db, call.agent, call.turn, call.index, text, error=error)
    return ToolResult(text=one_line(text, 120), error=error, digest=blobs.digest_of(text))
