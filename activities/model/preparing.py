"""The transaction before a model call: seal the turn's prompt and reserve its cost, or say why there is no call."""

import time
from dataclasses import dataclass
from typing import Any

from activities import briefs, results
from activities.holding import Hold
from activities.model import budget, outages, prompting, twins, warming
from activities.model.prompting import Draft
from activities.model.request import request_body
from activities.prompts.wording import notice
from activities.scope import Scope
from retinue.contracts.messages import Reply, Turn
from retinue.store import blobs, inbox, ledger, spend, transcripts
from retinue.store.database import Db
from retinue.store.ledger import Agent
from retinue.store.transcripts import Setup, TurnRecord
from retinue.text import byte_size

# An item with a longer brief than this may be too dear when the others are not.
_ORDINARY_BRIEF = 20_000


@dataclass(frozen=True)
class Order:
    """A call that has been reserved."""

    scope: Scope
    turn: Turn
    record: TurnRecord
    call: spend.Call
    body: dict[str, Any]
    tasks: int
    shared_prefix: warming.Prefix | None


def prepare(db: Db, turn: Turn, own_map: str | None) -> Order | Reply | Hold:
    scope = Scope.read(db, turn.run, turn.agent, lock=True)
    outcome = _prepare(db, scope, turn, own_map)
    if isinstance(outcome, Hold) and outcome.why != scope.agent.step:
        ledger.update(db, turn.agent, step=outcome.why)
    return outcome


def _prepare(db: Db, scope: Scope, turn: Turn, own_map: str | None) -> Order | Reply | Hold:
    agent = scope.agent
    if not agent.open:
        return Reply(stop="closed")
    latest = transcripts.latest_turn(db, agent.id, turn.number)
    sealed = latest if latest and latest.number == turn.number else None
    if sealed and sealed.reply:
        return sealed.reply
    if sealed and (left := (sealed.not_before or 0) - time.time()) > 0 and not scope.overdue:
        return Hold(agent.step or "waiting", left)
    if sealed:
        if any(call.agent_id == agent.id for call in spend.in_flight(db, turn.run)):
            return Hold("waiting for a call that another worker has in flight")
        scope = Scope.read(db, turn.run, turn.agent)  # Lost calls have just moved from reserved to spent.
    if agent.status == "queued" and (held := _admit(db, scope)):
        return held

    setup_text = blobs.get(db, agent.setup) if agent.setup else _new_setup(db, scope)
    setup = Setup.model_validate_json(setup_text)
    if pause := outages.shared_pause(db, scope, setup.model):
        return pause

    children = ledger.children(db, agent.id) if agent.delegates else []
    if sealed:
        draft: Draft | Reply = Draft(sealed, transcripts.read(db, agent.id, sealed.chapter, turn.number), [], [])
    else:
        draft = _draft(db, scope, turn, latest, children, setup, own_map)
    if isinstance(draft, Reply):
        return draft

    record, limit = draft.record, turn.limit or (scope.overdue if setup.tools else None)
    limit = limit or (budget.exhausted(scope) if draft.squeezed else None)
    final = record.mode == "last" if sealed else bool(limit) or not setup.tools
    size = record.known_tokens, draft.unmeasured_bytes
    granted = budget.grant(db, scope, setup.model, *size, turn.max_tokens, final=final)
    if isinstance(granted, budget.Short):
        return _go_without(db, scope, granted.reason, draft)
    if isinstance(granted, Hold):
        spend.in_flight(db, turn.run)  # Frees what dead workers had reserved.
        return granted
    if not sealed:
        if limit or granted.last:
            if any(child.open and child.kind != "planned" for child in children):
                return Reply(stop="wait", tasks=ledger.last_position(children))
            _make_last(scope, draft, limit, children)
            if granted.last:
                _start_no_more_like_it(db, scope)
        elif prompting.is_full(scope, draft):
            prompting.hand_over(draft)
        _seal(db, draft)

    started = {"status": "running", "started_at": time.time()} if agent.status == "queued" else {}
    ledger.update(db, agent.id, step="thinking", setup=agent.setup or blobs.put(db, setup_text), **started)
    body = request_body(setup, draft.history + draft.prompt, record.mode, granted.max_tokens)
    prefix = warming.shared_prefix(db, scope, body) if turn.number == 0 else None
    call = spend.reserve(db, turn.run, agent.id, turn.number, setup.model, granted.amount, held_back=bool(prefix))
    return Order(scope, turn, record, call, body, ledger.last_position(children), prefix)


def _admit(db: Db, scope: Scope) -> Reply | Hold | None:
    if isinstance(twin := twins.resolve(db, scope), Hold):
        return twin
    if twin is None and scope.agent.kind == "task" and scope.overdue:
        ledger.skip_queued(db, scope.run.id, scope.overdue)
    elif twin is None:
        return None
    return Reply(stop="closed")


def _new_setup(db: Db, scope: Scope) -> str:
    return briefs.setup_for(scope, ledger.task_of(db, scope.agent)).model_dump_json()


def _draft(
    db: Db,
    scope: Scope,
    turn: Turn,
    before: TurnRecord | None,
    children: list[Agent],
    setup: Setup,
    own_map: str | None,
) -> Draft | Reply:
    tasks = [child for child in children if child.kind != "planned"]
    all_ended = not any(child.open for child in tasks)
    if before is None and tasks and all_ended and not any(child.result for child in tasks):
        # No item gave a result, so a model could only make the answer up.
        failed = next((child for child in tasks if child.status == "failed"), None)
        return Reply(stop="failed" if failed else "spent", reason=(failed or tasks[0]).reason)
    groups = results.batches(db, scope, results.unread(children))
    if len(groups) > 1 and all_ended:
        return Reply(stop="wait", tasks=results.condense(db, scope, groups, ledger.last_position(children)))

    setup_bytes = byte_size(setup.model_dump_json()) if before is None or before.ends_chapter else 0
    if before is None:
        brief = briefs.brief_for(db, scope, ledger.task_of(db, scope.agent), own_map, turn.number)
        draft = prompting.first_draft(turn, brief + briefs.last_answer(db, scope, turn.number), setup_bytes)
        draft.reuse_key = briefs.reuse_key(scope, setup, brief, children) if all_ended else None
    else:
        draft = prompting.next_draft(db, scope, turn, before, children, setup_bytes)
    # The API must get a paused reply back with nothing after it.
    if not (before and before.reply and before.reply.stop == "paused"):
        arrived = groups[0] if groups else []
        if arrived and all_ended:
            space = budget.affordable_bytes(scope, setup.model, draft.record.known_tokens + draft.unmeasured_bytes)
            if space < sum(byte_size(text) for _, text in arrived):
                arrived, draft.squeezed = results.squeezed(arrived, space), True
        prompting.add_news(db, draft, turn, arrived, children)
    return draft


def _go_without(db: Db, scope: Scope, reason: str, draft: Draft) -> Reply:
    agent = scope.agent
    if agent.status != "queued":
        _start_no_more_like_it(db, scope)
        return Reply(stop="spent", reason=reason)
    own_bytes = prompting.size_of([entry for entry in draft.prompt if entry.kind == "brief"])
    if agent.kind == "task" and agent.origin is None and own_bytes < _ORDINARY_BRIEF:
        ledger.skip_queued(db, agent.run_id, reason)
    else:
        ledger.close(db, agent, "skipped", reason)
    return Reply(stop="closed")


def _start_no_more_like_it(db: Db, scope: Scope) -> None:
    """If there is no money to finish an ordinary task, there is none for another."""
    if scope.agent.kind == "task" and 0 < scope.agent.cost <= 2 * scope.run.usual_cost:
        ledger.skip_queued(db, scope.run.id, budget.exhausted(scope))


def _make_last(scope: Scope, draft: Draft, limit: str | None, children: list[Agent]) -> None:
    reason = limit or budget.exhausted(scope)
    # Writing up the items is all that their coordinator had left to do, so it loses nothing with its tools.
    writes_up = scope.agent.depth == 0 and scope.job.items is not None and bool(children)
    draft.record.mode, draft.record.limit_reached = "last", None if writes_up and not limit else reason
    draft.say(notice("last_turn", reason=reason))


def _seal(db: Db, draft: Draft) -> None:
    draft.record.unmeasured_bytes = draft.unmeasured_bytes
    transcripts.seal(db, draft.record, draft.prompt, draft.saved)
    ledger.mark_delivered(db, draft.delivered)
    if draft.reuse_key:
        ledger.update(db, draft.record.agent_id, reuse_key=draft.reuse_key)
    if draft.read_notes:
        inbox.mark_read(db, draft.record.agent_id)
