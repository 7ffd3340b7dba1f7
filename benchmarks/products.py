"""Retinue and its peers behind one interface: launch a worker, run the job, and measure what it left."""

import asyncio
import json
import os
import sqlite3
import subprocess
import sys
import time
import uuid
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from benchmarks.peers.common import CHILD_PROMPT
from retinue.api import Retinue
from tests.record_histories import chain
from tests.rig import ROOT, until

PEERS = {
    "pydantic_on_temporal": ["pydantic-ai-slim[anthropic,temporal]==2.85.0", "pydantic-ai-harness==1.1.0"],
    "deepagents_on_temporal": ["temporalio-deepagents==0.0.3"],
    "deepagents_alone": ["deepagents==0.7.59", "langgraph-checkpoint-sqlite==3.2.0"],
}


class Product:
    def __init__(self, rig, name):
        self.rig, self.name, self.process = rig, name, None
        self.on_temporal = name != "deepagents_alone"
        self.reset()

    def reset(self):
        """A new queue and an empty store."""
        self.stop()
        self.queue = uuid.uuid4().hex
        self.home = self.rig.folder / self.queue
        self.home.mkdir()

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def peak_memory(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1000

    def store_bytes(self):
        if not (path := self.home / "store.db").exists():
            return 0
        with closing(sqlite3.connect(path)) as db:
            return db.execute("PRAGMA page_count").fetchone()[0] * db.execute("PRAGMA page_size").fetchone()[0]

    def history_bytes(self, workflow_id):
        events = (
            [event for history in chain(self.rig, workflow_id) for event in history.events] if self.on_temporal else []
        )
        children = {
            event.child_workflow_execution_started_event_attributes.workflow_execution.workflow_id for event in events
        }
        return sum(event.ByteSize() for event in events) + sum(map(self.history_bytes, children - {""}))


class Peer(Product):
    def __init__(self, rig, name):
        super().__init__(rig, name)
        environment = ROOT / ".cache/peers" / name
        self.python = environment / "bin/python"
        if not (environment / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", "--clear", environment], check=True)
            subprocess.run([self.python, "-m", "pip", "install", "--quiet", *PEERS[name]], check=True)
            (environment / "installed").touch()

    def launch(self):
        places = {
            "QUEUE": self.queue,
            "STORE": str(self.home / "store.db"),
            "DOCUMENTS": str(self.rig.folder / "documents"),
        }
        env = self.rig.environment(**places, LANGSMITH_TRACING="false", DO_NOT_TRACK="1")
        with (self.home / "log").open("a") as log:
            command, pipe = [self.python, ROOT / f"benchmarks/peers/{self.name}.py"], subprocess.PIPE
            self.process = subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, stderr=log, text=True)

    def wait_until_ready(self):
        assert "ready\n" in self.process.stdout, (self.home / "log").read_text()

    def begin(self, task):
        self.id = uuid.uuid4().hex if task else self.id
        print(json.dumps({"task": task, "id": self.id}), file=self.process.stdin, flush=True)

    def resume(self):
        if not self.on_temporal:
            self.begin(None)

    def run(self, task):
        """The seconds that it took, and any error."""
        self.begin(task)
        return tuple(json.loads(next(line for line in self.process.stdout if line.startswith('{"seconds"'))).values())


class Ours(Product):
    def __init__(self, rig):
        super().__init__(rig, "retinue")

    @property
    def places(self):
        return {"RETINUE_HOME": str(self.home), "RETINUE_TASK_QUEUE": self.queue}

    def launch(self):
        (self.home / "ready").unlink(missing_ok=True)
        with (self.home / "log").open("a") as log:
            self.process = self.rig.spawn(
                "worker.py", output=log, **self.places, RETINUE_READY_FILE=str(self.home / "ready")
            )

    def wait_until_ready(self):
        until(lambda: (self.home / "ready").exists() or self.process.poll() is not None)
        assert self.process.poll() is None, (self.home / "log").read_text()

    def job(self, task):
        """With the peers' prompt and one tool, and no limit that they lack."""
        files = {"agents/reader.md": f"---\ntools: read_file\n---\n{CHILD_PROMPT}"}
        limits = {"concurrency": 50, "budget": 1000, "context_limit": 900_000}
        return self.rig.job(
            files, task=task, workspace=str(self.rig.folder / "documents"), agents="agents", agent="reader", **limits
        )

    def begin(self, task):
        self.rig.cli("run", self.job(task), "--detach", **self.places)

    def resume(self):
        pass

    def run(self, task):
        async def timed(retinue, job):
            began = time.perf_counter()
            run = await retinue.wait(await retinue.start(job))
            self.id = run.id
            return time.perf_counter() - began, run.reason

        with patch.dict(os.environ, self.rig.environment(**self.places), clear=True), closing(Retinue()) as retinue:
            return asyncio.run(timed(retinue, self.job(task)))
