"""Records how an agent ended, unless it first has something to read or to mend."""

from typing import Any

from activities.prompts.wording import notice
from activities.results import result_size, unread
from activities.scope import Scope
from retinue.contracts.messages import Ending, Outcome
from retinue.jobs.fields import Answer, read_answer
from retinue.pricing import NANO
from retinue.reports.citations import check
from retinue.reports.prose import links, plain_text
from retinue.store import blobs, inbox, ledger, runs, transcripts
from retinue.store.database import Db
from retinue.store.ledger import Agent
from retinue.text import byte_size, one_line

_AROUND_A_RESULT = 60
_PLAN_REMINDERS = ("plan-1", "plan-2")
_FIELDS_REMINDER = "fields"
_CITATIONS_REMINDER = "citations"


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
        if unread(children) or sum(child.open for child in children) > len(planned):
            return agent
        notes = inbox.of(db, agent.id)
        answer = _read_answer(db, scope, ending.answer, notes)
        values = {"result": blobs.put(db, answer.prose), "fields": answer.values or None}
        has_mail = any(not note.read for note in notes)
        if status != "done" and has_mail:
            reason = f"{reason}, and a message came too late to be read"
        elif status == "done":
            objections = {} if has_mail else _objections(db, scope, answer, children, {note.id for note in notes})
            for note_id, text in objections.items():
                inbox.send(db, agent.id, note_id, text, lasting=False)
            if has_mail or objections:
                ledger.update(db, agent.id, **values)  # Kept, in case no turn can be paid for.
                return agent
        if status == "done" and answer.problems:
            status, reason = "partial", "its fields were not valid: " + "; ".join(answer.problems)
    if status in ("done", "partial"):
        for entry in planned:
            ledger.close(db, entry, "skipped", "planned, but never delegated")
    run = scope.run
    if values and agent.depth == 1 and agent.kind == "task":
        shown = min(byte_size(answer.prose + str(answer.values)), result_size(scope)) + _AROUND_A_RESULT
        runs.update(db, run.id, result_bytes=run.result_bytes + shown)
    if status == "done" and agent.kind == "task" and not agent.delegates:
        runs.update(db, run.id, done_count=run.done_count + 1, done_cost=run.done_cost + agent.cost)
    return ledger.close(db, agent, status, reason, **values)


def _read_answer(db: Db, scope: Scope, turn: int, notes: list[inbox.Note]) -> Answer:
    reply = transcripts.reply_of(db, scope.agent.id, turn)
    text = reply.said if reply else ""
    agent = scope.agent
    answer = read_answer(text, scope.fields, agent.fields or {}) if scope.fields else Answer(prose=text)
    # What follows an answer may be the JSON alone, an apology or "Noted", and must not take the answer's place.
    if agent.result and len(answer.prose) < len(plain_text(earlier := blobs.get(db, agent.result))) / 2:
        asked = {note.id for note in notes}
        if not answer.prose or asked == {_FIELDS_REMINDER}:
            answer.prose = earlier
        elif _CITATIONS_REMINDER not in asked or not any(links(answer.prose)):
            answer.prose = f"{earlier}\n\nAdded later:\n\n{answer.prose}"
    return answer


def _objections(db: Db, scope: Scope, answer: Answer, children: list[Agent], raised: set[str]) -> dict[str, str]:
    """Notes by their ids. The ids are fixed, so that each is raised once however often this runs."""
    planned = [child.label for child in children if child.kind == "planned" and child.open]
    if planned and (reminder := next((name for name in _PLAN_REMINDERS if name not in raised), None)):
        return {reminder: notice("open_plan", labels=one_line(", ".join(planned), 4000))}
    notes = {}
    # An agent with children passes on their citations, and they have had their chance.
    if _CITATIONS_REMINDER not in raised and scope.agent.kind != "digest" and not children:
        cited = check(db, scope.run.id, scope.job.workspace, [answer.prose])
        if bad := [each for each in cited if each.problem][:20]:
            lines = (f"- {one_line(each.target)} {one_line(each.quote, 80)!r}: {each.problem}" for each in bad)
            notes[_CITATIONS_REMINDER] = notice("bad_citations", problems="\n".join(lines))
    if answer.problems and _FIELDS_REMINDER not in raised:
        notes[_FIELDS_REMINDER] = notice("bad_fields", problems="; ".join(answer.problems))
    return notes
