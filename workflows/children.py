"""Starts an agent's queued tasks as child workflows, a window at a time."""

import asyncio
from collections import deque
from contextlib import suppress

from temporalio import workflow
from temporalio.exceptions import CancelledError, FailureError, TerminatedError

from retinue.contracts import names
from retinue.contracts.messages import TASK_TIMEOUT, AgentState, Ending, Outcome, QueuedTask, TaskQuery, Wait
from retinue.text import one_line
from workflows import steps


class Children:
    def __init__(self, state: AgentState) -> None:
        self.running: dict[int, asyncio.Task[None]] = {}
        self._state = state
        self._queue: deque[QueuedTask] = deque()
        self._stopped = False
        self._dispatcher = asyncio.create_task(self._dispatch())

    def have_ended(self, wait: Wait) -> bool:
        if wait.positions is None:
            return self._state.started >= self._state.tasks and not self.running
        return all(position <= self._state.started and position not in self.running for position in wait.positions)

    async def stop(self) -> None:
        """Starts no more, and cancels those that still run."""
        self._stopped = True
        for child in self.running.values():
            child.cancel()
        while not self._have_stopped():
            with suppress(asyncio.CancelledError):
                await workflow.wait_condition(self._have_stopped)

    def _have_stopped(self) -> bool:
        return self._dispatcher.done() and not self.running

    def _has_room(self) -> bool:
        # Continue-as-new would end the running children, so none starts once it is due.
        return (
            self._state.started < self._state.tasks
            and len(self.running) < self._state.rules.concurrency
            and not workflow.info().is_continue_as_new_suggested()
        )

    async def _dispatch(self) -> None:
        state = self._state
        while not self._stopped:
            if not self._has_room():
                await workflow.wait_condition(lambda: self._stopped or self._has_room())
            elif self._queue:
                self._start(self._queue.popleft())
            else:
                known = state.tasks
                self._queue += (await steps.next_tasks(TaskQuery(parent=state.agent, after=state.started))).tasks
                if not self._queue:
                    state.started = known

    def _start(self, task: QueuedTask) -> None:
        self._state.started = task.position
        self.running[task.position] = asyncio.create_task(self._see_through(task))
        self.running[task.position].add_done_callback(lambda _: self.running.pop(task.position))

    async def _see_through(self, task: QueuedTask) -> None:
        state = self._state
        rules = state.rules.model_copy(update={"own_calls": None, "own_files": None})
        try:
            outcome: Outcome = await workflow.execute_child_workflow(
                names.SUB_AGENT,
                AgentState(run=state.run, agent=task.agent, label=task.label, task=task.task, rules=rules),
                id=task.agent,
                result_type=Outcome,
                task_timeout=TASK_TIMEOUT,
                static_summary=one_line(task.label, 90),
            )
        except FailureError as error:
            # A child that was terminated had no chance to record its own end.
            ending = Ending(run=state.run, agent=task.agent, status="cancelled")
            if isinstance(error.cause, TerminatedError):
                ending.reason = "terminated in Temporal"
            elif not isinstance(error.cause or error, CancelledError):
                ending.status, ending.reason = "failed", steps.cause_of(error)
            outcome = await steps.settle(ending)
        state.ended[outcome.status] = state.ended.get(outcome.status, 0) + 1
        if outcome.status == "skipped":
            self._queue.clear()  # The ledger may have skipped the rest as well.
        show_progress(state)


def show_progress(state: AgentState) -> None:
    """Fills the web UI's current details. They are Markdown, so they hold no text from users or models."""
    lines = [f"**Turns taken:** {state.turn}"]
    if state.tasks:
        ended = ", ".join(f"{number} {status}" for status, number in sorted(state.ended.items())) or "none has ended"
        lines.append(f"**Sub-agents:** {state.tasks} listed; {ended}")
    workflow.set_current_details("\n\n".join(lines))
