"""Records how an agent ended, unless it first has something to read or to mend."""

from typing import Any

from activities.prompts.wording import notice
from activities.results import unread
from activities.scope import Scope
from retinue.contracts.messages import Ending, Outcome
from retinue.jobs.fields import Answer, read_answer
from retinue.pricing import NANO
from retinue.store import blobs, inbox, ledger, runs, transcripts
from retinue.store.database import Db
from retinue.store.ledger import Agent
from retinue.text import one_line

_PLAN_REMINDERS = ("plan-1", "plan-2")
_FIELDS_REMINDER = "fields"


def settle(db: Db, ending: Ending) -> Outcome:
    scope = Scope.read(db, ending.run, ending.agent, lock=True)
    agent = _settle(db, scope, ending) if scope.agent.open else scope.agent
    result = one_line(blobs.get(db, agent.result), 300) if agent.result else ""
    return Outcome(status=agent.status, reason=agent.reason, result=result, cost_usd=agent.cost / NANO)


def _settle(db: Db, scope: Scope, ending: Ending) -> Agent:
    agent, status, reason = scope.agent, ending.status, ending.reason
    children = ledger.children(db, agent.id) if agent.delegates else []
    planned = [child for child in children if child.kind == "planned" and child.open]
    values: dict[str, Any] = {}
    if ending.answer is not None:
        if status == "done" and (unread(children) or any(child.open for child in children if child not in planned)):
            return agent
        answer = _read_answer(db, scope, ending.answer)
        values = {"result": blobs.put(db, answer.prose), "fields": answer.values or None}
        if status == "done" and _has_objection(db, agent, answer, planned):
            ledger.update(db, agent.id, **values)  # Kept, in case no turn can be paid for.
            return agent
        if status == "done" and answer.problems:
            status, reason = "partial", "its fields were not valid: " + "; ".join(answer.problems)
    if status in ("done", "partial"):
        for entry in planned:
            ledger.close(db, entry, "skipped", "planned, but never delegated")
    if status == "done" and agent.kind == "task" and not agent.delegates:
        run = scope.run
        runs.update(db, run.id, done_count=run.done_count + 1, done_cost=run.done_cost + agent.cost)
    return ledger.close(db, agent, status, reason, **values)


def _read_answer(db: Db, scope: Scope, turn: int) -> Answer:
    reply = transcripts.reply_of(db, scope.agent.id, turn)
    text = reply.said if reply else ""
    if not scope.fields:
        return Answer(prose=text)
    answer = read_answer(text, scope.fields)
    if scope.agent.result:  # A correction. It often holds the JSON alone, with a word of apology at most.
        earlier = blobs.get(db, scope.agent.result)
        answer.prose = answer.prose if len(answer.prose) > len(earlier) / 2 else earlier
        answer.values = (scope.agent.fields or {}) | answer.values
    return answer


def _has_objection(db: Db, agent: Agent, answer: Answer, planned: list[Agent]) -> bool:
    """Each objection is a note with a fixed id, so that it is raised once however often this runs."""
    notes = inbox.of(db, agent.id)
    if any(not note.read for note in notes):
        return True
    raised = {note.id for note in notes}
    if planned and (reminder := next((name for name in _PLAN_REMINDERS if name not in raised), None)):
        labels = one_line(", ".join(entry.label for entry in planned), 4000)
        inbox.send(db, agent.id, reminder, notice("open_plan", labels=labels), lasting=False)
        return True
    if answer.problems and _FIELDS_REMINDER not in raised:
        text = notice("bad_fields", problems="; ".join(answer.problems))
        inbox.send(db, agent.id, _FIELDS_REMINDER, text, lasting=False)
        return True
    return False
