"""The background process that keeps the embedded server and its worker running."""

import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from retinue.engine import server
from retinue.engine.state import READY_FILE_VARIABLE, EngineState, Process, is_alive, stop, worker_script
from retinue.processes import keyless_environment
from retinue.settings import Settings

_LOG_BYTES = 50_000_000
_SERVER_START_SECONDS = 60
_SERVER_TRIES = 3


class Supervisor:
    def __init__(self, settings: Settings, binary: Path) -> None:
        self._settings, self._binary, self._folder = settings, binary, settings.folder("engine")
        self._state = EngineState.read(settings)
        self._children: list[subprocess.Popen[bytes]] = []
        self.stopping = threading.Event()

    def run(self) -> None:
        state, failures = self._state, 0
        while not self.stopping.is_set():
            self._children = [child for child in self._children if child.poll() is None]
            started = False
            with suppress(OSError):  # A full disk can pass.
                if state.server_is_up or self._start_server():
                    started = is_alive(state.worker) or self._start_worker()
                self._trim_logs()
            failures = 0 if started else failures + 1
            self.stopping.wait(min(0.2 * 2 ** min(failures, 8), 30))
        stop(state.worker)
        stop(state.server, grace=5)

    def _start_server(self) -> bool:
        """Another socket can take a free port before the server binds it, so one failure is not yet an error."""
        tries = (self._try_server() for _ in range(_SERVER_TRIES) if not self.stopping.is_set())
        return self._note("server", any(tries))

    def _try_server(self) -> bool:
        state, settings = self._state, self._settings
        stop(state.server, grace=0)
        port = server.free_port(state.port or settings.server_port)
        if port != state.port:
            stop(state.worker, grace=0)  # It would go on polling an address that is now someone else's.
        state.port, state.ui_port, state.serving = port, server.free_port(state.ui_port or settings.ui_port), False
        command = server.server_command(self._binary, self._folder / "temporal.db", state.port, state.ui_port)
        environment = keyless_environment() | server.NO_VERSION_CHECK
        state.server = self._launch("server", command, environment)
        state.write(settings)
        deadline = time.monotonic() + _SERVER_START_SECONDS
        while (process := state.server.find()) and time.monotonic() < deadline and not self.stopping.wait(0.05):
            if server.listens(process, state.port) and server.keep_histories(self._binary, state.address):
                state.serving = True
                break
        return state.serving

    def _start_worker(self) -> bool:
        state, ready = self._state, self._folder / "worker.ready"
        ready.unlink(missing_ok=True)
        own = {"TEMPORAL_ADDRESS": state.address, "TEMPORAL_NAMESPACE": "default", READY_FILE_VARIABLE: str(ready)}
        state.worker = self._launch("worker", [sys.executable, str(worker_script())], server.own_environment() | own)
        state.write(self._settings)
        while state.worker.find() and not ready.exists() and state.server_is_up and not self.stopping.wait(0.05):
            pass
        return self._note("worker", bool(state.worker.find()))

    def _note(self, name: str, started: bool) -> bool:
        self._state.error = None if started else f"The engine's {name} did not start. See {self._folder / name}.log."
        self._state.write(self._settings)
        return started

    def _launch(self, name: str, command: list[str], environment: dict[str, str]) -> Process:
        with (self._folder / f"{name}.log").open("ab") as log:
            child = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self._children.append(child)
        return Process.of(child.pid)

    def _trim_logs(self) -> None:
        for log in self._folder.glob("*.log"):
            if log.stat().st_size > _LOG_BYTES:
                log.with_suffix(".old").write_bytes(log.read_bytes())
                log.write_bytes(b"")


def main() -> None:
    sys.stdin.read()  # The launcher closes it once it has recorded this process.
    supervisor = Supervisor(Settings.from_environment(), Path(sys.argv[1]))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: supervisor.stopping.set())
    supervisor.run()


if __name__ == "__main__":
    main()
