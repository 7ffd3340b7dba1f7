"""One agent's transcript, for reading."""

import json

from pydantic import BaseModel

from retinue.pricing import NANO, Usage
from retinue.reports.view import AgentView
from retinue.store import blobs, ledger, spend, transcripts
from retinue.store.database import Db


class Line(BaseModel):
    turn: int
    kind: str
    text: str


class CallView(Usage):
    turn: int
    model: str
    state: spend.State
    cost_usd: float


class Transcript(BaseModel):
    agent: AgentView
    model: str | None = None
    system: str | None = None
    tools: list[str] = []
    entries: list[Line]
    calls: list[CallView]


def transcript_of(db: Db, agent: ledger.Agent) -> Transcript:
    lines = []
    for entry in transcripts.read(db, agent.id):
        if entry.kind in ("reply", "discarded"):
            lines += [Line(turn=entry.turn, kind=entry.kind, text=entry.said)] * bool(entry.said)
            for call in entry.tool_calls:
                text = f"{call['name']} {json.dumps(call['input'], ensure_ascii=False)}"
                lines.append(Line(turn=entry.turn, kind="call" if entry.kind == "reply" else entry.kind, text=text))
        elif entry.kind != "carried":
            lines.append(Line(turn=entry.turn, kind=entry.kind, text=entry.text))
    calls = [CallView(**call.__dict__, cost_usd=call.cost / NANO) for call in spend.calls_of(db, agent.id)]
    transcript = Transcript(agent=AgentView.of(agent), entries=lines, calls=calls)
    if agent.setup:
        setup = transcripts.Setup.model_validate_json(blobs.get(db, agent.setup))
        transcript.model, transcript.system = setup.model, setup.system
        transcript.tools = [tool["name"] for tool in setup.tools]
    return transcript
