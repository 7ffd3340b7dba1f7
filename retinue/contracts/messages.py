"""Inputs and results of workflows and activities.

They hold references into the store and short previews, so that no payload grows with a transcript, a result or the
number of items. Running workflows hold them in their histories: a new field needs a default.
"""

from datetime import timedelta
from typing import Literal

from pydantic import BaseModel

Status = Literal["queued", "running", "done", "reused", "partial", "failed", "cancelled", "skipped"]
RunStatus = Literal["running", "done", "partial", "failed", "cancelled"]
Notice = Literal["empty", "repeating", "cut"]
OPEN: tuple[Status, ...] = ("queued", "running")
COMPLETE: tuple[Status, ...] = ("done", "reused")

FIRST_MAX_TOKENS = 8192
MOST_MAX_TOKENS = 64_000
# How long a workflow task can sit with a dead worker before another gets it.
TASK_TIMEOUT = timedelta(seconds=4)


class Rules(BaseModel):
    """The part of a job that the loop enforces."""

    concurrency: int
    max_turns: int
    # The delegation rule, which binds the coordinator alone.
    own_calls: int | None = None
    own_files: int | None = None


class Wait(BaseModel):
    """The children that an agent waits for, by their positions in the ledger. None means all."""

    positions: list[int] | None = None

    def joined(self, other: "Wait | None") -> "Wait":
        if other is None or self.positions is None:
            return self
        return other if other.positions is None else Wait(positions=other.positions + self.positions)


class Ending(BaseModel):
    """Asks the ledger to record how an agent ended. `answer` is the turn whose text is its result."""

    run: str
    agent: str
    status: Status
    reason: str | None = None
    answer: int | None = None


class AgentState(BaseModel):
    """All that the loop knows: a sub-agent's input, and what passes through continue-as-new."""

    run: str
    agent: str
    label: str
    task: str = ""
    rules: Rules
    turn: int = 0
    max_tokens: int = FIRST_MAX_TOKENS
    limit: str | None = None
    notice: Notice | None = None
    wait: Wait | None = None
    ending: Ending | None = None
    # Positions in the ledger: of the last child, and of the last one that was started or passed over.
    tasks: int = 0
    started: int = 0
    ended: dict[Status, int] = {}
    refused: list[int] = []
    own_calls: int = 0
    own_files: list[str] = []
    recent: list[str] = []
    idle_turns: int = 0
    bad_replies: int = 0


class RunInput(BaseModel):
    """Starts a saved job. `{"job": "name"}` is enough, and takes the job's latest revision."""

    job: str
    revision: str | None = None
    rehearse: bool = False
    schedule: str | None = None
    task: str = ""
    resume: AgentState | None = None


class DeliveryOrder(BaseModel):
    run: str
    position: int


class RunResult(BaseModel):
    status: RunStatus
    reason: str | None = None
    cost_usd: float = 0
    coverage: str = ""
    answer: str = ""
    deliveries: list[DeliveryOrder] = []


class Turn(BaseModel):
    """Asks for an agent's next reply. One turn number buys at most one reply."""

    run: str
    agent: str
    number: int
    max_tokens: int = FIRST_MAX_TOKENS
    limit: str | None = None
    notice: Notice | None = None
    refused: list[int] = []


class ToolCall(BaseModel):
    """Points to one call in a saved reply."""

    run: str
    agent: str
    turn: int
    index: int
    tool: str
    summary: str
    delegation: bool = False
    file: str | None = None

    @property
    def id(self) -> str:
        return f"{self.agent}@{self.turn + 1}.{self.index + 1}"


Stop = Literal[
    "answer",  # The agent ended its turn with text.
    "tools",
    "paused",  # The API wants to be called again as it is.
    "handover",  # The next turn opens a fresh transcript.
    "cut",  # The reply reached max_tokens, and a higher limit may help.
    "truncated",  # The reply was cut short, and no higher limit would help.
    "empty",
    "garbled",
    "wait",  # No call was made: the children must end first.
    "failed",
    "spent",  # No call was made: the budget or the time is used up.
    "closed",  # No call was made: the ledger already has this agent's status.
]


class Reply(BaseModel):
    stop: Stop
    text: str = ""
    calls: list[ToolCall] = []
    reason: str | None = None
    limit: str | None = None
    news: bool = False
    tasks: int = 0
    tokens: int = 0
    cost_usd: float = 0


class ToolResult(BaseModel):
    text: str
    error: bool = False
    # It has not run, because a person must approve it first.
    pending: bool = False
    recheck_seconds: float = 0
    digest: str = ""
    tasks: int = 0
    wait: Wait | None = None
    limit: str | None = None


class Outcome(BaseModel):
    """An agent's status in the ledger. Still `running` means that it has something to read before it may end."""

    status: Status
    reason: str | None = None
    result: str = ""
    cost_usd: float = 0


class TaskQuery(BaseModel):
    parent: str
    after: int


class QueuedTask(BaseModel):
    position: int
    agent: str
    label: str
    task: str


class TaskPage(BaseModel):
    tasks: list[QueuedTask]


class CheckupOrder(BaseModel):
    id: str
    models: list[str]
    workspace: str | None = None


class Check(BaseModel):
    name: str
    ok: bool
    detail: str


class Checks(BaseModel):
    checks: list[Check]
