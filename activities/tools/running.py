"""The tool activity. It is dynamic, so that each call runs under its tool's own name, which the web UI shows."""

import re
import time
from collections.abc import Sequence
from pathlib import Path

import structlog
from pydantic import ValidationError
from temporalio import activity
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError

from activities import endings
from activities.external.toolbox import Toolbox
from activities.holding import Hold
from activities.scope import Scope, missing_workspace
from activities.tools.catalogue import TOOLS
from activities.tools.tool import DelegationTool, Desk, Effect, Team, WorkTool
from activities.web.pages import Pages
from activities.web.searches import Searches
from retinue.client import signals
from retinue.contracts.messages import Ending, ToolCall, ToolResult
from retinue.errors import BadInput
from retinue.jobs.agent_files import FILE_TOOLS, GIT_TOOLS, matches
from retinue.settings import fingerprint
from retinue.store import approvals, blobs, ledger, observations, outputs, runs, transcripts
from retinue.store.database import Db, Store
from retinue.store.observations import Observation
from retinue.text import clip, one_line

_GONE = re.compile(r"does not exist\. list_files|the server answered 4(04|10)\.$")
log = structlog.get_logger()


class ToolCalls:
    def __init__(self, store: Store, home: Path, pages: Pages, searches: Searches, toolbox: Toolbox) -> None:
        self._store, self.home, self._pages, self._searches, self._toolbox = store, home, pages, searches, toolbox

    @activity.defn(dynamic=True)
    async def call_tool(self, raw: Sequence[RawValue]) -> ToolResult:
        call: ToolCall = activity.payload_converter().from_payload(raw[0].payload, ToolCall)
        # What runs is what the saved reply asked for, whoever scheduled the activity.
        scope, call.tool, arguments = await self._store.read(_read_call, call)
        desk = self.desk(scope, call)
        try:
            if not scope.agent.open:
                raise BadInput("This agent has ended.")
            if matches(scope.job.approve, call.tool) and not await self._store.write(
                _is_approved, scope, call, arguments
            ):
                # It is looked at again now and then, in case the signal that follows a decision is lost.
                seconds = min(max(scope.seconds_left, 1), max(600, scope.job.max_time.total_seconds() / 100))
                return ToolResult(text="waiting for approval", pending=True, recheck_seconds=seconds)
            if call.tool in (*FILE_TOOLS, *GIT_TOOLS) and (trouble := missing_workspace(scope)):
                await self._leave_to_another_worker(scope, trouble)
            if call.tool in TOOLS and TOOLS[call.tool].delegation:
                result = await self._delegate(desk, arguments)
            else:
                result = await self._store.write(_save_work, desk, arguments, await self._work(desk, arguments))
        except ApplicationError:  # A wait.
            raise
        except Exception as error:
            result = await self._store.write(_save, desk, arguments, _explained(error), error)
        log.info("tool call", tool=call.tool, turn=call.turn, error=result.error)
        return result

    async def _leave_to_another_worker(self, scope: Scope, trouble: str) -> None:
        """Told that a file does not exist, the agent would give a wrong answer and be done."""
        waited = time.time() - activity.info().scheduled_time.timestamp()
        if scope.overdue or waited > scope.job.patience.total_seconds():
            await self._store.write(
                endings.settle, Ending(run=scope.run.id, agent=scope.agent.id, status="failed", reason=trouble)
            )
            raise BadInput(trouble)
        log.warning(trouble)
        await self._store.write(ledger.update, scope.agent.id, step=f"waiting: {trouble}")
        raise Hold(trouble).error()

    def desk(self, scope: Scope, call: ToolCall) -> Desk:
        return Desk(scope, self.home, call, self._pages, self._searches)

    async def answers_alike(self, desk: Desk, earlier: Observation) -> bool:
        """Makes an earlier run's call again, outside any transcript."""
        if not _is_repeatable(desk):  # The job may have changed since.
            return False
        try:
            text, failed = await self._work(desk, earlier.arguments), False
        except Exception as error:
            text, failed = _explained(error), True
        return (blobs.digest_of(text), failed) == (earlier.answer, earlier.failed)

    async def _work(self, desk: Desk, arguments: object) -> str:
        if own := desk.scope.own_tools.get(desk.call.tool):
            desk.read[own.name] = whole = await self._toolbox.call(desk.scope, desk.call, own, arguments)
            text = clip(whole, desk.scope.page_size)
            return text + f"\n[Cut at {len(text)} of {len(whole)} characters. Ask for less.]" * (len(text) < len(whole))
        tool = TOOLS[desk.call.tool].model_validate(arguments)
        assert isinstance(tool, WorkTool)
        return await tool.use(desk)

    async def _delegate(self, desk: Desk, arguments: object) -> ToolResult:
        effect, result = await self._store.write(_delegate, desk, arguments)
        try:
            if effect.wake:
                await signals.wake(activity.client(), effect.wake)
            if effect.cancel:
                await signals.cancel(activity.client(), effect.cancel)
        except Exception as error:
            raise ApplicationError("Temporal did not take the signal") from error
        return result


def _explained(error: Exception) -> str:
    if isinstance(error, BadInput | ApplicationError):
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


def _delegate(db: Db, desk: Desk, arguments: object) -> tuple[Effect, ToolResult]:
    call, tool = desk.call, TOOLS[desk.call.tool].model_validate(arguments)
    assert isinstance(tool, DelegationTool)
    scope = Scope.read(db, call.run, call.agent, lock=True)
    if not scope.agent.open:
        raise BadInput("This agent has ended.")
    team = Team(db, scope, ledger.children(db, call.agent), f"{call.turn}:{call.index}")
    effect = tool.run(team)
    result = _save(db, desk, arguments, effect.text)
    result.tasks, result.wait, result.limit = team.last_position, effect.wait, effect.limit
    return effect, result


def _save_work(db: Db, desk: Desk, arguments: object, text: str) -> ToolResult:
    call = desk.call
    for path, content in desk.written.items():
        runs.lock(db, call.run)
        outputs.write(db, call.run, call.agent, path, content)
    desk.save_sources(db)
    return _save(db, desk, arguments, text)


def _save(db: Db, desk: Desk, arguments: object, text: str, error: Exception | None = None) -> ToolResult:
    call, scope = desk.call, desk.scope
    transcripts.add_tool_output(db, call.agent, call.turn, call.index, text, error=bool(error))
    # That a file is missing is a fact to check again. That a page could not be reached says nothing about the page.
    gone = bool(error and _GONE.search(text))
    is_fact = error is None or (gone and call.tool in FILE_TOOLS)
    seen = Observation(
        agent_id=call.agent,
        turn=call.turn,
        call=call.index,
        tool=call.tool,
        arguments=arguments if _is_repeatable(desk) else fingerprint(arguments),
        answer=blobs.digest_of(text),
        failed=bool(error),
        gone=gone,
        repeatable=is_fact and _is_repeatable(desk),
    )
    if scope.job.items is not None and scope.agent.depth <= 1 and not isinstance(error, ValidationError):
        observations.add(db, seen)
    return ToolResult(text=one_line(text, 120), error=seen.failed, digest=fingerprint([seen.subject, seen.answer])[:8])


def _is_repeatable(desk: Desk) -> bool:
    name, scope = desk.call.tool, desk.scope
    if matches(scope.job.approve, name):
        return False
    return scope.own_tools[name].read_only if name in scope.own_tools else name in TOOLS and TOOLS[name].repeatable
