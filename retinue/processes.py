"""Starting helper processes, and telling whether a process is still the one that it was."""

import os
import socket
import sys
from functools import cache
from pathlib import Path

import psutil

# Where this very copy of `retinue` can be imported from.
IMPORT_ROOT = Path(__file__).parents[1]


def module_command(module: str, *arguments: str) -> list[str]:
    """To be run with IMPORT_ROOT as its working directory."""
    return [sys.executable, "-m", module, *arguments]


def keyless_environment() -> dict[str, str]:
    """For a process that has no business with Retinue's own credentials."""
    ours = ("ANTHROPIC_", "TEMPORAL_", "RETINUE_", "PGPASSWORD")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)}


def age_mark(process: psutil.Process) -> float:
    """When a process began. On Linux psutil adds the boot time, which moves when the wall clock is stepped."""
    return process.create_time() - (psutil.boot_time() if psutil.LINUX else 0)


@cache
def this_process() -> str:
    """Names this process as the holder of a lease."""
    return _holder(psutil.Process())


def _holder(process: psutil.Process) -> str:
    return f"{socket.gethostname()} {process.pid} {age_mark(process):.1f}"


def is_here(holder: str) -> bool:
    return holder.rsplit(" ", 2)[0] == socket.gethostname()


def has_died(holder: str) -> bool:
    """On its own machine a holder's death is seen at once. Elsewhere its lease has to run out."""
    if holder == this_process() or not is_here(holder):
        return False
    try:
        process = psutil.Process(int(holder.split()[-2]))
        return process.status() == psutil.STATUS_ZOMBIE or _holder(process) != holder
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False
