"""How the embedded Temporal server is started."""

import os
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

NO_VERSION_CHECK = {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}
_TUNING = (
    "history.transferProcessorMaxPollRPS=1000",  # The stock 20 makes each dispatch wait 50 ms.
    'history.timerProcessorMaxTimeShift="50ms"',  # The stock value makes each retry wait a second.
    "system.enableActivityEagerExecution=true",
    "matching.enableFairness=true",
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
)


def server_command(binary: Path, database: Path, port: int, ui_port: int, tuning: Sequence[str] = ()) -> list[str]:
    command = [str(binary), "server", "start-dev", "--ip", "127.0.0.1", "--port", str(port), "--ui-port", str(ui_port)]
    command += ["--db-filename", str(database), "--log-level", "error"]
    command += ["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=NORMAL"]
    return command + [part for value in (*_TUNING, *tuning) for part in ("--dynamic-config-value", value)]


def own_environment() -> dict[str, str]:
    """This process's environment, less the settings that are meant for some other Temporal."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("TEMPORAL_")}
    return kept | NO_VERSION_CHECK


def free_port(preferred: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", preferred))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def listens(process: psutil.Process, port: int) -> bool:
    """Whether it is this process that has the port, and not one that took it first."""
    with suppress(psutil.Error):
        return any(
            each.status == psutil.CONN_LISTEN and each.laddr[1] == port for each in process.net_connections("tcp4")
        )
    return False


def keep_histories(binary: Path, address: str) -> bool:
    """Raises the dev server's retention from one day to 30. It succeeds once the server is ready."""
    command = [str(binary), "operator", "namespace", "update", "--namespace", "default", "--retention", "720h"]
    command += ["--address", address, "--disable-config-file", "--command-timeout", "5s"]
    return subprocess.run(command, env=own_environment(), capture_output=True).returncode == 0
