"""The tool activity. It is dynamic, so that each call runs under its tool's own name, which the web UI shows."""

import json
from collections.abc import Sequence
from pathlib import Path

import structlog
from pydantic import ValidationError
from temporalio import activity
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError

from activities.external.toolbox import Toolbox
from activities.scope import Scope
from activities.tools.catalogue import TOOLS
from activities.tools.tool import DelegationTool, Desk, Effect, Team, WorkTool
from activities.web.pages import Pages
from activities.web.searches import Searches
from retinue.client import signals
from retinue.contracts.messages import ToolCall, ToolResult
from retinue.errors import BadInput
from retinue.files.names import source_name
from retinue.jobs.agent_files import matches
from retinue.store import approvals, blobs, ledger, outputs, runs, sources, transcripts
from retinue.store.database import Db, Store
from retinue.text import clip, one_line

log = structlog.get_logger()


class ToolCalls:
    def __init__(self, store: Store, home: Path, pages: Pages, searches: Searches, toolbox: Toolbox) -> None:
        self._store, self._home, self._pages, self._searches, self._toolbox = store, home, pages, searches, toolbox

    @activity.defn(dynamic=True)
    async def call_tool(self, raw: Sequence[RawValue]) -> ToolResult:
        call: ToolCall = activity.payload_converter().from_payload(raw[0].payload, ToolCall)
        structlog.contextvars.bind_contextvars(run=call.run)
        scope, name, arguments = await self._store.read(_read_call, call)
        call.tool = name  # What runs is what the saved reply asked for, whoever scheduled the activity.
        try:
            if not scope.agent.open:
                raise BadInput("This agent has ended.")
            if matches(scope.job.approve, name) and not await self._store.write(_is_approved, scope, call, arguments):
                # It is looked at again now and then, in case the signal that follows a decision is lost.
                seconds = min(max(scope.seconds_left, 1), max(600, scope.job.max_time.total_seconds() / 100))
                return ToolResult(text="waiting for approval", pending=True, recheck_seconds=seconds)
            result = await self._run(Desk(scope, self._home, call, self._pages, self._searches), arguments)
        except ApplicationError:  # A wait.
            raise
        except Exception as error:
            result = await self._store.write(_save, call, _explained(error), True)
        result.digest = blobs.digest_of(json.dumps([name, arguments, result.digest], sort_keys=True))[:8]
        log.info("tool call", tool=name, turn=call.turn, error=result.error)
        return result

    async def _run(self, desk: Desk, arguments: object) -> ToolResult:
        scope, call = desk.scope, desk.call
        if own := scope.own_tools.get(call.tool):
            desk.read[own.name] = whole = await self._toolbox.call(scope, call, own, arguments)
            text = clip(whole, scope.page_size)
            text += f"\n[Cut at {len(text)} of {len(whole)} characters. Ask for less.]" * (len(text) < len(whole))
            return await self._store.write(_save_work, desk, text)
        tool = TOOLS[call.tool].model_validate(arguments)
        if isinstance(tool, WorkTool):
            return await self._store.write(_save_work, desk, await tool.use(desk))
        assert isinstance(tool, DelegationTool)
        effect, result = await self._store.write(_delegate, call, tool)
        try:
            if effect.wake:
                await signals.wake(activity.client(), effect.wake)
            if effect.cancel:
                await signals.cancel(activity.client(), effect.cancel)
        except Exception as error:
            raise ApplicationError("Temporal did not take the signal") from error
        return result


def _explained(error: Exception) -> str:
    if isinstance(error, BadInput):
        return str(error)
    if isinstance(error, ValidationError):
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])
        return one_line("Bad arguments. " + "; ".join(faults), 600)
    log.exception("tool failed")
    return f"The tool failed ({type(error).__name__})."


def _read_call(db: Db, call: ToolCall) -> tuple[Scope, str, object]:
    turn, reply = transcripts.latest_turn(db, call.agent, call.turn), transcripts.reply_of(db, call.agent, call.turn)
    if not (
        reply and turn and turn.reply and any(each.id == call.id and each.run == call.run for each in turn.reply.calls)
    ):
        raise ApplicationError("No saved reply makes this call.", non_retryable=True)
    asked = reply.tool_calls[call.index]
    return Scope.read(db, call.run, call.agent), asked["name"], asked["input"]


def _is_approved(db: Db, scope: Scope, call: ToolCall, arguments: object) -> bool:
    asked = approvals.Approval(id=call.id, run_id=call.run, agent_id=call.agent, tool=call.tool, arguments=arguments)
    approval = approvals.ask(db, asked)
    if approval.state == "waiting" and scope.overdue:
        raise BadInput(f"Not run: nobody approved it before {scope.overdue}.")
    if approval.state == "denied":
        raise BadInput(f"Not run: approval was denied. {approval.reason or ''}".strip())
    ledger.update(db, call.agent, step=("waiting for approval of " * (approval.state == "waiting")) + call.tool)
    return approval.state == "approved"


def _delegate(db: Db, call: ToolCall, tool: DelegationTool) -> tuple[Effect, ToolResult]:
    scope = Scope.read(db, call.run, call.agent, lock=True)
    if not scope.agent.open:
        raise BadInput("This agent has ended.")
    team = Team(db, scope, ledger.children(db, call.agent), f"{call.turn}:{call.index}")
    effect = tool.run(team)
    result = _save(db, call, effect.text, False)
    result.tasks, result.wait, result.limit = team.last_position, effect.wait, effect.limit
    return effect, result


def _save_work(db: Db, desk: Desk, text: str) -> ToolResult:
    call = desk.call
    for path, content in desk.written.items():
        runs.lock(db, call.run)
        outputs.write(db, call.run, call.agent, path, content)
    sources.add(db, call.run, {source_name(name, desk.scope.job.workspace): read for name, read in desk.read.items()})
    return _save(db, call, text, False)


def _save(db: Db, call: ToolCall, text: str, error: bool) -> ToolResult:
    transcripts.add_tool_output(db, call.agent, call.turn, call.index, text, error=error)
    return ToolResult(text=one_line(text, 120), error=error, digest=blobs.digest_of(text))
