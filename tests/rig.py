"""A Retinue with its own home and ports, a real Temporal server, and the stand-in behind the real SDK."""

import asyncio
import io
import itertools
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest.mock import patch

import psutil
import yaml
from filelock import FileLock

from retinue.cli.app import main
from retinue.client.connection import connect_if_running
from retinue.engine import server
from retinue.engine.binary import temporal_binary
from retinue.engine.state import EngineState
from retinue.pricing import NANO, Prices
from retinue.settings import Settings
from retinue.standin.api import StandIn
from retinue.standin.script import Call, Say
from retinue.standin.server import serving

ROOT = Path(__file__).parents[1]
KEY = "test-key-5f1c9a7e0b"


@cache
def binary():
    tools = Settings(home=ROOT / ".cache", database_url="")
    with FileLock(tools.folder() / "fetch.lock"):
        return temporal_binary(tools, print)


def until(condition, seconds=90):
    """The first true value of a condition. The time only bounds a test that would otherwise hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


@dataclass
class Printed:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Run(dict):
    """The JSON of a run."""

    @property
    def statuses(self):
        return {agent["label"]: agent["status"] for agent in self["agents"]}

    def agent(self, label):
        return next(agent for agent in self["agents"] if agent["label"] == label)

    @property
    def report(self):
        return Path(self["report"]).read_text(encoding="utf-8")


class Rig:
    def __init__(self, folder, stand_in, url, exchanges):
        self.folder, self.stand_in, self.exchanges = folder, stand_in, exchanges
        self.settings = Settings(home=folder / "home", database_url="")
        self._numbers = itertools.count(1)
        # Without bytecode files, every process that is started would compile the checkout again.
        dropped = ("ANTHROPIC_", "TEMPORAL_", "RETINUE_", "OTEL_", "TEST_POSTGRES", "PYTHONDONTWRITEBYTECODE")
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(dropped) and not name.lower().endswith("_proxy")
        } | {
            "PATH": f"{binary().parent}{os.pathsep}{os.environ['PATH']}",
            "RETINUE_HOME": str(self.settings.home),
            "RETINUE_SERVER_PORT": "0",
            "RETINUE_UI_PORT": "0",
            "TEMPORAL_CONFIG_FILE": str(folder / "none.toml"),
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": url,
        }

    def script(self, policy):
        self.stand_in.policy = policy

    def environment(self, **changes):
        return {name: value for name, value in (self.env | changes).items() if value is not None}

    def cli(self, *args, **env):
        """The command line, in this process."""
        out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8") for _ in range(2))
        with (
            patch.dict(os.environ, self.environment(**env), clear=True),
            patch.object(sys, "argv", ["retinue", *map(str, args)]),
            redirect_stdout(out),
            redirect_stderr(err),
        ):
            try:
                code = main()
            except SystemExit as stop:
                code = stop.code
        out.seek(0), err.seek(0)
        return Printed(code or 0, out.read(), err.read())

    def spawn(self, script, *args, output=subprocess.PIPE, **env):
        """starter.py or worker.py, as a process."""
        command = [sys.executable, ROOT / script, *map(str, args)]
        return subprocess.Popen(command, env=self.environment(**env), stdout=output, stderr=output, text=True)

    def job(self, files=None, **keys):
        """A job file in a new folder. `files` go beside it, and those under docs/ make its workspace."""
        folder = self.folder / f"job{next(self._numbers)}"
        folder.mkdir()
        for name, content in (files or {}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        workspace = {"workspace": "docs"} if (folder / "docs").exists() else {}
        path = folder / f"{folder.name}.yaml"
        path.write_text(yaml.safe_dump({"task": "Do the job."} | workspace | keys, sort_keys=False))
        return path

    def command(self, *args):
        printed = self.cli(*args, "--json")
        assert printed.out, printed.err
        run = Run(printed.json)
        run.code, run.err = printed.code, printed.err
        return run

    def run(self, *flags, **job):
        return self.command("run", self.job(**job), *flags)

    def start(self, *flags, **job):
        return self.run("--detach", *flags, **job)["id"]

    def status(self, run_id):
        return self.command("status", run_id)

    def watch(self, run_id):
        return self.command("watch", run_id)

    def requests(self, task=None):
        """Those that were answered: all, or the ones of the agent with this task."""
        answered = [exchange.request for exchange in list(self.exchanges) if exchange.status == 200]
        return [request for request in answered if task is None or request.task.split("\n")[0] == task]

    def use(self, *turns, **job):
        """Has one agent make these calls, a turn at a time. Returns each one's output, with errors marked."""
        moves = [turn if isinstance(turn, Say) else Say(calls=turn) for turn in turns]
        self.script(lambda request: moves[request.turn] if request.turn < len(moves) else "The answer.")
        self.last = self.run("--solo", **job)
        assert self.last["status"] == "done", self.last["reason"]
        return self.outputs

    @property
    def outputs(self):
        found = (output for request in self.requests() for output in request.outputs)
        return ["Error: " * bool(output.get("is_error")) + output["content"] for output in found]

    @property
    def billed(self):
        """The dollars that the stand-in would charge."""
        prices = Prices({})
        return sum(prices.cost(each.request.body["model"], each.usage) for each in list(self.exchanges)) / NANO

    @property
    def engine(self):
        return EngineState.read(self.settings)

    def temporal(self, work):
        async def connected():
            return await work(await connect_if_running(self.settings))

        with patch.dict(os.environ, self.env, clear=True):
            return asyncio.run(connected())

    def describe(self, workflow_id):
        return self.temporal(lambda client: client.get_workflow_handle(workflow_id).describe())

    def history(self, workflow_id):
        return self.temporal(lambda client: client.get_workflow_handle(workflow_id).fetch_history())

    def has_rolled_over(self, workflow_id):
        return bool(
            self.history(workflow_id).events[0].workflow_execution_started_event_attributes.continued_execution_run_id
        )


@contextmanager
def embedded(folder, **env):
    """The first command that needs the engine starts it."""
    exchanges = []
    stand_in = StandIn(lambda _: "Done.", key=KEY, observe=exchanges.append)
    with serving(stand_in) as url:
        rig = Rig(folder, stand_in, url, exchanges)
        rig.env |= env
        try:
            yield rig
        finally:
            rig.cli("down")


@contextmanager
def external(folder, *, tuning=(), workers=1, **env):
    """A Temporal server that Retinue did not start, and workers run as `python worker.py`."""
    with embedded(folder) as rig, ExitStack() as stack, (folder / "processes.log").open("w") as log:

        def keep(process):
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        def serve():
            """Its address, or None if it died, as it does when another socket takes one of its ports first."""
            port, ui_port = server.free_port(), server.free_port()
            command = server.server_command(binary(), folder / "temporal.db", port, ui_port, tuning)
            process = keep(subprocess.Popen(command, env=server.own_environment(), stdout=log, stderr=log))
            found, address = psutil.Process(process.pid), f"127.0.0.1:{port}"

            def ready():
                listening = server.listens(found, port) and server.listens(found, ui_port)
                return listening and server.keep_histories(binary(), address)

            until(lambda: process.poll() is not None or ready())
            return address if process.poll() is None else None

        rig.env |= {"TEMPORAL_ADDRESS": until(serve)} | env
        rig.add_worker = lambda *command, **env: keep(rig.spawn(*command or ["worker.py"], output=log, **env))
        rig.workers = [rig.add_worker() for _ in range(workers)]
        yield rig


def kill(process):
    with suppress(ProcessLookupError):
        os.kill(process.pid, 9)


def call(name, **arguments):
    return Say(calls=[Call(name, arguments)])


def spawn(*labels, wait=True, **each):
    """Each task's text is its label."""
    return call("spawn", tasks=[{"label": label, "task": label, **each} for label in labels], wait=wait)


def is_coordinator(request):
    return request.system.startswith("You coordinate")


def team(coordinator="The answer.", child=None):
    """A policy from one for the coordinator and one for the rest. Each is a function, a move, or a list by turn."""

    def policy(request):
        part = coordinator if is_coordinator(request) else child or f"Result of {request.task}."
        part = part[min(request.turn, len(part) - 1)] if isinstance(part, list) else part
        return part(request) if callable(part) else part

    return policy


def items(*names):
    """Job keys that make each item its own task's text."""
    return {"items": [str(name) for name in names], "each": "{item}"}
