"""What is known about the embedded engine's processes. It lives in one file under the home."""

import os
import time
from contextlib import suppress
from pathlib import Path

import psutil
from pydantic import BaseModel

from retinue.processes import age_mark
from retinue.settings import Settings, fingerprint

# A worker writes its process id to this file once it polls.
READY_FILE_VARIABLE = "RETINUE_READY_FILE"


class Process(BaseModel):
    """An id alone could be another program's after a reboot."""

    pid: int
    born: float

    @classmethod
    def of(cls, pid: int) -> "Process":
        return cls(pid=pid, born=age_mark(psutil.Process(pid)))

    def find(self, *, dying_too: bool = False) -> psutil.Process | None:
        """Linux shows a dying process as a zombie once its main thread is gone, while others still hold its ports."""
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            present = process.status() != psutil.STATUS_ZOMBIE or (dying_too and process.num_threads() > 1)
            if present and abs(age_mark(process) - self.born) < 0.05:
                return process
        return None


class EngineState(BaseModel):
    supervisor: Process | None = None
    server: Process | None = None
    worker: Process | None = None
    port: int = 0
    ui_port: int = 0
    serving: bool = False
    code: str = ""
    credentials: str = ""
    has_key: bool = False
    error: str | None = None

    @classmethod
    def read(cls, settings: Settings) -> "EngineState":
        try:
            return cls.model_validate_json((settings.home / "engine" / "state.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return cls()

    def write(self, settings: Settings) -> None:
        draft = settings.folder("engine") / f"state.{os.getpid()}"
        draft.write_text(self.model_dump_json())
        draft.replace(draft.with_name("state.json"))

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    @property
    def ui(self) -> str:
        return f"http://127.0.0.1:{self.ui_port}"

    @property
    def server_is_up(self) -> bool:
        return self.serving and is_alive(self.server)


def is_alive(process: Process | None) -> bool:
    return bool(process and process.find())


def stop(process: Process | None, *, grace: float = 15) -> None:
    with suppress(psutil.NoSuchProcess):
        if process and (found := process.find(dying_too=True)):
            found.terminate() if grace else found.kill()
            deadline = time.monotonic() + grace
            while process.find(dying_too=True):
                if time.monotonic() > deadline:
                    found.kill()
                time.sleep(0.02)


def worker_script() -> Path:
    """The wheel's copy, or else the checkout's."""
    package = Path(__file__).parents[1]
    installed = package / "_worker" / "worker.py"
    return installed if installed.exists() else package.parent / "worker.py"


def code_fingerprint(settings: Settings) -> str:
    script = worker_script()
    folders = {Path(__file__).parents[1], script.with_name("workflows"), script.with_name("activities")}
    files = [script, *(path for folder in folders for path in folder.rglob("*.*") if path.suffix != ".pyc")]
    return fingerprint(
        [settings.database_url, settings.task_queue, *((path, path.stat().st_mtime_ns) for path in sorted(files))]
    )
