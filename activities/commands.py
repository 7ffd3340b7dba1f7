"""Runs another program within bounds of time and output."""

import asyncio
import os
import signal
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from retinue.errors import BadInput

_MAX_OUTPUT = 20_000_000


async def run_command(
    name: str, command: Sequence[str], folder: Path, env: Mapping[str, str], seconds: float, given: bytes = b""
) -> tuple[int, bytes, str]:
    """Its exit status, its output, and the last line of its errors. `name` is what to call it in an error."""
    pipe, out = asyncio.subprocess.PIPE, bytearray()
    # As pipes, the input would break if the program ended first, and the errors be held open by what it left running.
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as errors:
        stdin.write(given)
        stdin.seek(0)
        try:
            process = await asyncio.create_subprocess_exec(
                *command, cwd=folder, env=env, stdin=stdin, stdout=pipe, stderr=errors, start_new_session=True
            )
        except (OSError, ValueError) as error:
            raise BadInput(f"{name} could not be started: {error}.") from None
        assert process.stdout
        try:
            async with asyncio.timeout(seconds):
                while chunk := await process.stdout.read(2**16):
                    out += chunk
                    if len(out) > _MAX_OUTPUT:
                        raise BadInput(f"{name} gave more than {_MAX_OUTPUT // 10**6} MB. Ask for less.")
                return await process.wait(), bytes(out), last_line(errors)
        except TimeoutError:
            raise BadInput(f"{name} was stopped after {seconds:g} s.") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def last_line(file: IO[Any]) -> str:
    tail = os.pread(file.fileno(), 2000, max(os.fstat(file.fileno()).st_size - 2000, 0))
    return tail.decode(errors="replace").strip().rpartition("\n")[2]
