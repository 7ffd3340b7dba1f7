"""Drafts an agent's next turn: tool outputs, children's results, notes and notices. Nothing here writes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from activities import results
from activities.prompts.wording import notice
from activities.scope import BYTES_PER_TOKEN, Scope
from activities.tools.catalogue import describe_call
from retinue.contracts.messages import Turn
from retinue.store import inbox, transcripts
from retinue.store.database import Db
from retinue.store.ledger import Agent
from retinue.store.transcripts import Entry, TurnRecord
from retinue.text import byte_size, clip, count, one_line

# More than the API adds around one block of a message.
_BLOCK_OVERHEAD = 60


@dataclass
class Draft:
    record: TurnRecord
    # The chapter so far, what tools have saved for this turn, and this turn's prompt.
    history: list[Entry]
    saved: list[Entry]
    prompt: list[Entry]
    delivered: list[Agent] = field(default_factory=list)
    read_notes: bool = False
    # Results were cut short, because there is no money to read them whole.
    squeezed: bool = False
    reuse_key: str | None = None

    def say(self, text: str) -> None:
        self.prompt.append(Entry(self.record.number, "text", text))

    @property
    def unmeasured_bytes(self) -> int:
        return self.record.unmeasured_bytes + size_of(self.prompt)


def size_of(entries: Sequence[Entry]) -> int:
    return sum(byte_size(entry.text) + _BLOCK_OVERHEAD for entry in entries if entry.kind != "carried")


def first_draft(turn: Turn, brief: list[Entry], setup_bytes: int) -> Draft:
    record = TurnRecord(agent_id=turn.agent, number=turn.number, chapter=turn.number, unmeasured_bytes=setup_bytes)
    return Draft(record, [], [], brief)


def next_draft(db: Db, scope: Scope, turn: Turn, before: TurnRecord, children: list[Agent], setup_bytes: int) -> Draft:
    entries = transcripts.read(db, turn.agent, before.chapter, turn.number)
    history = [entry for entry in entries if entry.turn < turn.number]
    if before.ends_chapter:
        return first_draft(turn, _new_chapter(db, scope, turn, history, children), setup_bytes)
    record = TurnRecord(
        agent_id=turn.agent,
        number=turn.number,
        chapter=before.chapter,
        known_tokens=before.known_tokens,
        unmeasured_bytes=before.unmeasured_bytes,
    )
    saved = entries[len(history) :]
    return Draft(record, history, saved, _tool_outputs(scope, turn, history, saved))


def add_news(db: Db, draft: Draft, turn: Turn, arrived: Sequence[tuple[Agent, str]], children: list[Agent]) -> None:
    """Results go inside the output of the call that waited for them, if there is one."""
    calls = _open_calls(draft.history)
    waiting = [index for index, call in enumerate(calls) if call["name"] in ("spawn", "wait_for")]
    waiting = [index for index in waiting if draft.prompt[index].kind == "result"]
    if arrived:
        text = "\n".join(text for _, text in arrived if text)
        draft.prompt.append(Entry(turn.number, "delivery", text, waiting[-1] if waiting else None))
        draft.delivered = [child for child, _ in arrived]
    notes = [note.text for note in inbox.of(db, turn.agent) if not note.read]
    for text in notes:
        draft.say(text)
    draft.read_notes, draft.record.news = bool(notes), bool(notes or arrived)
    still_open = [child.label for child in children if child.open and child.kind != "planned"]
    if still_open and (draft.record.news or not draft.prompt):
        draft.say(notice("still_open", tasks=f"{count(len(still_open), 'task')} ({one_line(', '.join(still_open))})"))
    elif arrived and not calls and draft.history:
        draft.say(notice("all_ended"))
    if turn.notice:
        draft.say(notice(turn.notice))
    if not draft.prompt:
        draft.say(notice("go_on"))


def is_full(scope: Scope, draft: Draft) -> bool:
    """A brief that is itself near the limit raises it, or every other turn would be a hand-over."""
    opening = size_of([entry for entry in draft.history if entry.kind in ("shared", "brief")])
    limit = max(scope.job.context_limit, (opening + scope.room) // BYTES_PER_TOKEN)
    return bool(draft.history) and draft.record.known_tokens + draft.unmeasured_bytes // BYTES_PER_TOKEN > limit


def hand_over(draft: Draft) -> None:
    """Asks for notes. What this turn would have shown is carried into the next chapter, where there is room."""
    number = draft.record.number
    stubs = [Entry(number, "result", notice("held_output"), index) for index in range(len(_open_calls(draft.history)))]
    carried = [Entry(number, "carried", text) for text in _as_text(draft.history, draft.prompt)]
    draft.prompt, draft.record.mode = stubs + carried, "handover"
    draft.say(notice("handover"))


def _open_calls(history: Sequence[Entry]) -> list[transcripts.Block]:
    return history[-1].tool_calls if history and history[-1].kind == "reply" else []


def _tool_outputs(scope: Scope, turn: Turn, history: list[Entry], saved: list[Entry]) -> list[Entry]:
    """One output for each call of the last reply, in order, and no more in all than one turn has room for."""
    rule, by_call = scope.job.delegate_after, {entry.call: entry for entry in saved}
    outputs, space = [], scope.room
    for index in range(len(_open_calls(history))):
        missing = notice("refused", calls=rule.calls, files=rule.files) if index in turn.refused else None
        entry = by_call.get(index) or Entry(turn.number, "error", missing or notice("lost_output"), index)
        if byte_size(entry.text) > max(space, 500):
            entry = replace(entry, kind="error", text=notice("no_room"))
        space -= byte_size(entry.text)
        outputs.append(entry)
    return outputs


def _as_text(history: Sequence[Entry], prompt: Sequence[Entry]) -> list[str]:
    """A prompt's entries for a transcript that does not hold the calls that they answer."""
    calls = _open_calls(history)
    return [
        entry.text
        if entry.call is None
        else notice("carried_output", call=describe_call(calls[entry.call]), text=entry.text)
        for entry in prompt
    ]


def _new_chapter(db: Db, scope: Scope, turn: Turn, history: list[Entry], children: list[Agent]) -> list[Entry]:
    last = [entry for entry in history if entry.turn == history[-1].turn]
    if last[-1].kind in ("reply", "discarded"):
        notes, carried = last[-1].said, [entry.text for entry in last if entry.kind == "carried"]
    else:  # The API refused the transcript, so the agent could write no notes.
        held = [entry.text for entry in last if entry.kind == "carried"]
        notes, carried = "", held or _as_text(history[: -len(last)], last)
    if not notes:
        calls = [describe_call(call) for entry in history if entry.kind == "reply" for call in entry.tool_calls]
        notes = notice("no_notes", calls="\n".join(calls[-30:]))
    texts = [notice("after_handover", notes=clip(notes, scope.room))]
    if listed := [f"{one_line(child.label, 80)}: {child.status}" for child in children if child.listed]:
        texts.append(notice("tasks_so_far", tasks=clip("\n".join(listed), results.result_size(scope))))
    texts += [note.text for note in inbox.of(db, turn.agent) if note.lasting and note.read and note.text not in carried]
    brief = [replace(entry, turn=turn.number) for entry in history if entry.kind in ("shared", "brief")]
    return brief + [Entry(turn.number, "text", text) for text in texts + carried]
