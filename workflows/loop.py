"""The loop that every agent runs: ask the model, run its tools, wait for its children, and settle in the ledger."""

import asyncio
from contextlib import suppress

from temporalio import workflow

from retinue.contracts.messages import (
    MOST_MAX_TOKENS,
    AgentState,
    Ending,
    Outcome,
    Reply,
    Status,
    ToolCall,
    ToolResult,
    Turn,
    Wait,
)
from workflows import habits, steps
from workflows.children import Children, show_progress

_BAD_REPLIES = 3
# Temporal ends a workflow at 51,200 events. Past this many, an agent stands still until it can continue as new.
_FULL_HISTORY = 30_000


class Loop:
    state: AgentState
    children: Children
    woken = False
    _wakes = 0

    def wake(self) -> None:
        """A note or an approval is waiting in the store."""
        self.woken, self._wakes = True, self._wakes + 1

    async def run(self, state: AgentState) -> Outcome | None:
        """Returns None when the workflow should continue as new, with `state`."""
        self.state, self.children = state, Children(state)
        outcome = None
        while outcome is None and workflow.cancellation_reason() is None:
            with suppress(asyncio.CancelledError):
                await workflow.wait_condition(lambda: self._is_ready() or self._can_roll_over())
                if self._is_ready():
                    state.wait = None
                if self._can_roll_over():
                    break
                outcome = await self._settle(state.ending) if state.ending else await self._take_turn()
        if outcome is None and workflow.cancellation_reason() is None:
            await self.children.stop()
            if self._is_ready():  # A signal may have come meanwhile, and would not reach the next execution.
                state.wait = None
        if outcome is None and workflow.cancellation_reason() is not None:
            outcome = await steps.settle(Ending(run=state.run, agent=state.agent, status="cancelled"))
        await self.children.stop()
        return outcome

    def _is_ready(self) -> bool:
        if workflow.info().get_current_history_length() > _FULL_HISTORY:
            return self.woken and self._can_roll_over() and not self.state.ending
        wait = self.state.wait
        return wait is None or self.children.have_ended(wait) or (self.woken and not self.state.ending)

    def _can_roll_over(self) -> bool:
        return workflow.info().is_continue_as_new_suggested() and not self.children.running

    async def _take_turn(self) -> Outcome | None:
        state, self.woken = self.state, False
        show_progress(state)
        if state.turn + 1 >= state.rules.max_turns:
            state.limit = state.limit or f"it reached the limit of {state.rules.max_turns} turns"
        asked = state.model_dump(include={"run", "agent", "max_tokens", "limit", "notice", "refused"})
        reply = await steps.call_model(Turn(number=state.turn, **asked))
        state.tasks = max(state.tasks, reply.tasks)
        if workflow.cancellation_reason() is not None:
            return None
        if reply.stop == "closed":
            return await self._settle(Ending(run=state.run, agent=state.agent, status="cancelled"))
        if reply.stop == "wait":
            state.wait = Wait()
            return None
        state.turn, state.notice, state.refused = state.turn + 1, None, []
        state.limit = state.limit or reply.limit
        state.idle_turns *= not reply.news
        await self._act_on(reply)
        return None

    async def _act_on(self, reply: Reply) -> None:
        state = self.state
        state.bad_replies = state.bad_replies + 1 if reply.stop in ("cut", "empty", "garbled") else 0
        if state.bad_replies > _BAD_REPLIES:
            self._end("partial" if state.limit else "failed", state.limit or reply.reason)
        elif reply.stop == "tools":
            await self._use_tools(reply.calls)
        elif reply.stop in ("answer", "truncated") and not self.children.have_ended(Wait()):
            state.wait = Wait()  # That was no answer yet: it has not seen their results.
        elif reply.stop in ("answer", "truncated"):
            gap = state.limit or reply.reason
            self._end("partial" if gap else "done", gap, answer=state.turn - 1)
        elif reply.stop == "cut":
            state.notice, state.max_tokens = "cut", min(state.max_tokens * 4, MOST_MAX_TOKENS)
        elif reply.stop == "empty":
            state.notice = "empty"
        elif reply.stop in ("failed", "spent"):
            self._end("failed" if reply.stop == "failed" else "partial", reply.reason)

    async def _use_tools(self, calls: list[ToolCall]) -> None:
        state = self.state
        state.refused = [call.index for call in calls if not habits.may_do_itself(state, call)]
        work = [self._call(call) for call in calls if not call.delegation and call.index not in state.refused]
        in_order = self._delegate([call for call in calls if call.delegation])
        worked, delegated = await asyncio.gather(asyncio.gather(*work), in_order)
        habits.watch_for_circles(state, [*worked, *delegated])

    async def _delegate(self, calls: list[ToolCall]) -> list[ToolResult]:
        """These run in order, because one may name a task that the one before it added."""
        state, results = self.state, []
        for call in calls:
            results.append(result := await self._call(call))
            if result.tasks > state.tasks:
                state.tasks, state.own_calls, state.own_files = result.tasks, 0, []
            state.limit = state.limit or result.limit
            if result.wait:
                state.wait = result.wait.joined(state.wait)
        return results

    async def _call(self, call: ToolCall) -> ToolResult:
        while True:
            wakes = self._wakes
            if not (result := await steps.call_tool(call)).pending or workflow.cancellation_reason() is not None:
                return result
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda wakes=wakes: self._wakes > wakes,  # type: ignore[misc]
                    timeout=result.recheck_seconds,
                    timeout_summary=f"waiting for approval of {call.tool}",
                )

    def _end(self, status: Status, reason: str | None, answer: int | None = None) -> None:
        """Children are never abandoned: their results are kept even if their parent has failed."""
        state = self.state
        state.ending = Ending(run=state.run, agent=state.agent, status=status, reason=reason, answer=answer)
        state.wait = Wait()

    async def _settle(self, ending: Ending) -> Outcome | None:
        outcome = await steps.settle(ending)
        self.state.ending = None
        return None if outcome.status == "running" else outcome
