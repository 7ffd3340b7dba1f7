"""What an activity needs to know about the agent that it serves, read from the store."""

import os
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from retinue.jobs.fields import FieldRule
from retinue.jobs.job import Job, Revision
from retinue.pricing import Prices
from retinue.store import blobs, jobs, ledger, runs
from retinue.store.database import Db

# For sizing text that the API has not yet counted. Prose has about four bytes to a token, and code about three.
BYTES_PER_TOKEN = 3
NO_FILES = "(no files)"


@dataclass(frozen=True)
class Scope:
    run: runs.Run
    revision: Revision
    agent: ledger.Agent
    own_tools: dict[str, runs.OwnTool]

    @classmethod
    def read(cls, db: Db, run_id: str, agent_id: str, *, lock: bool = False) -> "Scope":
        run = runs.lock(db, run_id) if lock else runs.get(db, run_id)
        own = runs.OWN_TOOLS.validate_json(blobs.get(db, run.own_tools)) if run.own_tools else []
        return cls(run, jobs.load(db, run.revision), ledger.get(db, agent_id), {tool.name: tool for tool in own})

    @cached_property
    def job(self) -> Job:
        return self.run.options.apply(self.revision.job)

    @property
    def prices(self) -> Prices:
        return Prices(self.job.prices)

    @property
    def fields(self) -> dict[str, FieldRule]:
        return self.job.fields if self.agent.has_row(self.job) else {}

    @property
    def room(self) -> int:
        """The bytes that one turn may add to a transcript: half of the context limit."""
        return self.job.context_limit * BYTES_PER_TOKEN // 2

    @property
    def page_size(self) -> int:
        """The bytes in one page of a tool's output."""
        return min(24_000, self.room // 2)

    @property
    def seconds_left(self) -> float:
        return self.run.started_at + self.job.max_time.total_seconds() - time.time()

    @property
    def overdue(self) -> str | None:
        return None if self.seconds_left > 0 else f"the run reached its time limit of {self.job.max_time}"


def missing_workspace(scope: Scope) -> str | None:
    """A mount that is missing leaves an empty folder, so one that had files and has none counts too."""
    folder, had_files = scope.job.workspace, scope.run.map not in (None, blobs.digest_of(NO_FILES))
    if folder is None:
        return None
    with suppress(OSError), os.scandir(folder) as entries:
        if not had_files or any(entries):
            return None
    advice = "It must be at that path on every worker"
    return f"the worker on {socket.gethostname()} cannot see the workspace {folder}. {advice}"
