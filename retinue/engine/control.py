"""Starts, reuses and stops the embedded engine: a Temporal server and a worker, under a supervisor."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from filelock import FileLock

from retinue.engine.binary import temporal_binary
from retinue.engine.state import EngineState, Process, code_fingerprint, is_alive, stop
from retinue.errors import RetinueError
from retinue.processes import IMPORT_ROOT, module_command
from retinue.settings import Settings, credentials_fingerprint, has_credentials
from retinue.store import runs
from retinue.store.database import Store

Say = Callable[[str], object]
# What a command needs of the worker: any will do, one with this shell's key, or a new one.
Need = Literal["any", "same key", "restart"]
_START_SECONDS = 120


def ensure(settings: Settings, store: Store, say: Say, need: Need = "any") -> EngineState:
    with FileLock(settings.folder("engine") / "control.lock"):
        state = EngineState.read(settings)
        if (is_alive(state.worker) or is_alive(state.supervisor)) and _must_replace(settings, store, state, need, say):
            stop(state.supervisor, grace=0)  # Killed outright, it leaves the server to the next supervisor.
            stop(EngineState.read(settings).worker)
        elif is_alive(state.supervisor):
            return _wait_until_ready(settings)
        _launch(settings, temporal_binary(settings, say))
        try:
            started = _wait_until_ready(settings)
        except RetinueError:
            _stop_all(settings)
            raise
    if state.server != started.server:
        say(f"Started the engine in the background, with its web UI at {started.ui}. `retinue down` stops it.")
    elif state.worker != started.worker:
        say("Restarted the engine's worker.")
    return started


def shut_down(settings: Settings) -> bool:
    """Returns whether anything was running. Open runs go on when the engine next starts."""
    with FileLock(settings.folder("engine") / "control.lock"):
        return _stop_all(settings)


def stay_in_foreground(settings: Settings) -> None:
    """Returns when the engine has stopped, and stops it when told to."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    if "INVOCATION_ID" in os.environ:  # systemd sets it.
        (settings.folder("engine") / "service.json").write_text(Process.of(os.getpid()).model_dump_json())
    while not stopping.wait(1):
        with FileLock(settings.folder("engine") / "control.lock"):
            if not is_alive(EngineState.read(settings).supervisor):
                return
    shut_down(settings)


def is_a_service(settings: Settings) -> bool:
    path = settings.folder("engine") / "service.json"
    return path.exists() and is_alive(Process.model_validate_json(path.read_text()))


def _stop_all(settings: Settings) -> bool:
    state = EngineState.read(settings)
    was_running = any(map(is_alive, (state.supervisor, state.worker, state.server)))
    stop(state.supervisor, grace=30)
    state = EngineState.read(settings)
    stop(state.worker)
    stop(state.server, grace=5)
    return was_running


def _must_replace(settings: Settings, store: Store, state: EngineState, need: Need, say: Say) -> bool:
    if need == "restart":
        return True
    other_key = has_credentials() and state.credentials != credentials_fingerprint()
    if not other_key and state.code == code_fingerprint(settings):
        return False
    with store.reading() as db:
        idle = not runs.newest(db, limit=1, only_open=True)
    if idle and (has_credentials() or not state.has_key):
        return True
    problem = "other API settings than this shell" if other_key else "older code or another store"
    advice = f"The engine's worker has {problem}. `retinue up --restart` replaces it, and open runs carry on."
    if other_key and need == "same key":
        raise RetinueError(advice)
    say(advice)
    return False


def _launch(settings: Settings, binary: Path) -> None:
    folder, state = settings.folder("engine"), EngineState.read(settings)
    with (folder / "supervisor.log").open("ab") as log:
        supervisor = subprocess.Popen(
            module_command("retinue.engine.supervisor", str(binary)),
            cwd=IMPORT_ROOT,
            env=os.environ | {"RETINUE_HOME": str(settings.home), "RETINUE_DATABASE_URL": settings.database_url},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    state.supervisor, state.error = Process.of(supervisor.pid), None
    if not is_alive(state.server):
        state.port = state.ui_port = 0
    if not is_alive(state.worker):
        state.code, state.credentials = code_fingerprint(settings), credentials_fingerprint()
        state.has_key = has_credentials()
    state.write(settings)
    assert supervisor.stdin
    supervisor.stdin.close()


def _wait_until_ready(settings: Settings) -> EngineState:
    ready, deadline = settings.folder("engine") / "worker.ready", time.monotonic() + _START_SECONDS
    while True:
        state = EngineState.read(settings)
        if state.server_is_up and is_alive(state.worker) and ready.exists():
            return state
        if state.error or not is_alive(state.supervisor) or time.monotonic() > deadline:
            raise RetinueError(state.error or f"The engine did not start. See the logs in {ready.parent}.")
        time.sleep(0.03)
