"""The transaction after a model call: settle its cost, save the reply, and tell the loop what comes next."""

import time

from activities.holding import Hold
from activities.model import outages
from activities.model.api import Attempt, Failure
from activities.model.preparing import Order
from activities.prompts.wording import notice
from activities.tools.catalogue import TOOLS, describe_call
from retinue.contracts.messages import MOST_MAX_TOKENS, Reply, ToolCall
from retinue.pricing import NANO
from retinue.store import blobs, ledger, runs, spend, transcripts
from retinue.store.database import Db
from retinue.store.transcripts import Block
from retinue.text import one_line, suggestion

_CALLS_PER_TURN = 64
_PAUSES_IN_A_ROW = 5


def record(db: Db, order: Order, attempt: Attempt) -> Reply | Hold:
    turn = order.turn
    runs.lock(db, turn.run)
    cost = order.scope.prices.cost(order.call.model, attempt.usage, us_only=attempt.us_only)
    spend.settle(db, order.call, attempt.usage, cost, "estimated" if attempt.estimated else "settled")
    latest = transcripts.latest_turn(db, turn.agent, turn.number)
    if latest and latest.reply:  # This attempt was given up for lost, and another has answered.
        return latest.reply
    if not ledger.get(db, turn.agent).open:
        return Reply(stop="closed")

    measured = {}
    if attempt.failure:
        reply = _after_failure(db, order, attempt.failure)
        if isinstance(reply, Hold):
            ledger.update(db, turn.agent, step=reply.why)
            return reply
    else:
        reply, blocks, kept = _read_reply(db, order, attempt)
        transcripts.add_reply(db, turn.agent, turn.number, blocks, kept=kept)
        measured = {"known_tokens": attempt.usage.prompt + attempt.usage.output_tokens * kept, "unmeasured_bytes": 0}
    reply.limit, reply.news, reply.tasks = order.record.limit_reached, order.record.news, order.tasks
    reply.tokens, reply.cost_usd = attempt.usage.total, cost / NANO
    transcripts.update_turn(db, order.record, reply=reply.model_dump(exclude_defaults=True), **measured)
    step = one_line(", ".join(f"{call.tool} {call.summary}" for call in reply.calls), 120)
    ledger.update(db, turn.agent, step=step or None)
    return reply


def _after_failure(db: Db, order: Order, failure: Failure) -> Reply | Hold:
    record, kind = order.record, failure.kind
    if kind == "aborted":
        return Hold("the worker is stopping", 0)
    if kind == "garbled":
        return Reply(stop="handover" if record.mode == "handover" else "garbled", reason=failure.reason)
    if kind == "transcript" and record.number > record.chapter:
        return Reply(stop="handover")
    # A run that is under way can outlast a worker that was restarted without its key.
    if kind == "account" or (kind == "keyless" and not order.scope.run.spent):
        ledger.close(db, ledger.get(db, order.turn.run), "failed", failure.reason)
        return Reply(stop="closed", reason=failure.reason)
    if kind in ("request", "transcript"):
        return Reply(stop="failed", reason=failure.reason)

    since = record.failing_since or time.time()
    wait = outages.wait_out(db, order.scope, order.call.model, failure, since, record.failures)
    if not isinstance(wait, Hold):
        return Reply(stop="failed", reason=wait)
    not_before = time.time() + (wait.seconds or 0)
    transcripts.update_turn(db, record, failures=record.failures + 1, failing_since=since, not_before=not_before)
    return wait


def _read_reply(db: Db, order: Order, attempt: Attempt) -> tuple[Reply, list[Block], bool]:
    """What the reply means, its blocks, and whether they join the transcript."""
    mode, why = order.record.mode, attempt.stop_reason
    blocks = [block for block in attempt.blocks if block["type"] != "text" or block["text"].strip()]
    asks_for_tools = any(block["type"] == "tool_use" for block in blocks)
    if mode != "normal":  # Not every model obeys `tool_choice`.
        blocks = [block for block in blocks if block["type"] == "text"]
    while blocks and blocks[-1]["type"] in ("thinking", "redacted_thinking"):
        blocks.pop()
    text = one_line("".join(block["text"] for block in blocks if block["type"] == "text"), 300)
    calls = [block for block in blocks if block["type"] == "tool_use"]

    if why == "refusal":
        return Reply(stop="failed", reason=f"the model refused ({attempt.refusal or 'no reason given'})"), [], False
    if mode == "handover":
        return Reply(stop="handover", text=text), blocks, False
    if why in ("max_tokens", "model_context_window_exceeded"):
        # A tool call that was cut short can look whole, so none of them runs.
        could_be_longer = why == "max_tokens" and order.turn.max_tokens == order.body["max_tokens"] < MOST_MAX_TOKENS
        usable = bool(text) and not asks_for_tools and not could_be_longer
        return Reply(stop="truncated" if usable else "cut", text=text, reason="its reply was cut short"), blocks, False
    if why not in ("end_turn", "stop_sequence", "tool_use", "pause_turn") or len({c["id"] for c in calls}) < len(calls):
        return Reply(stop="garbled", reason=f"the model's reply could not be used ({why})"), blocks, False
    if calls:
        return Reply(stop="tools", text=text, calls=_runnable(db, order, calls)), blocks, True
    if why == "pause_turn" and blocks:
        if _pauses_before(db, order) >= _PAUSES_IN_A_ROW:
            return Reply(stop="failed", reason="the API kept pausing the model's turn"), blocks, False
        return Reply(stop="paused", text=text), blocks, True
    if not text:
        return Reply(stop="empty", reason="the model's replies were empty"), blocks, False
    return Reply(stop="answer", text=text), blocks, True


def _pauses_before(db: Db, order: Order) -> int:
    for pauses in range(_PAUSES_IN_A_ROW):
        before = transcripts.latest_turn(db, order.turn.agent, order.turn.number - pauses - 1)
        if not (before and before.reply and before.reply.stop == "paused"):
            return pauses
    return _PAUSES_IN_A_ROW


def _runnable(db: Db, order: Order, calls: list[Block]) -> list[ToolCall]:
    """The calls that get an activity. The others are answered here, with an error."""
    turn, scope = order.turn, order.scope
    offered = [tool["name"] for tool in order.body.get("tools", [])]
    # At the depth limit spawn is not offered. A call to it still runs, and ends the agent as any limit does.
    allowed = offered + ["spawn"] * (scope.agent.kind == "task" and scope.agent.depth >= scope.job.max_depth)
    runnable = []
    for index, call in enumerate(calls):
        name = call["name"]
        if name not in allowed:
            fault = notice("unknown_tool", name=one_line(name, 64), suggestion=suggestion(name, offered))
        elif index >= _CALLS_PER_TURN:
            fault = notice("too_many_calls", limit=_CALLS_PER_TURN)
        else:
            path = call["input"].get("path") if name == "read_file" and isinstance(call["input"], dict) else None
            runnable.append(
                ToolCall(
                    run=turn.run,
                    agent=turn.agent,
                    turn=turn.number,
                    index=index,
                    tool=name,
                    summary=describe_call(call).removeprefix(name).strip() or name,
                    delegation=name in TOOLS and TOOLS[name].delegation,
                    file=blobs.digest_of(str(path))[:8] if path else None,
                )
            )
            continue
        transcripts.add_tool_output(db, turn.agent, turn.number, index, fault, error=True)
    return runnable
