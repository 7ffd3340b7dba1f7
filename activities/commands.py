"""Runs another program within bounds of time and output."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from retinue.errors import BadInput

_MAX_OUTPUT = 20_000_000


async def run_command(
    name: str, command: Sequence[str], folder: Path, env: Mapping[str, str], seconds: float, given: bytes = b""
) -> tuple[int, bytes, bytes]:
    """Its exit status, its output, and the end of its errors. `name` is what to call it in an error."""
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *command, cwd=folder, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
    except (OSError, ValueError) as error:
        raise BadInput(f"{name} could not be started: {error}.") from None

    async def collect(stream: asyncio.StreamReader | None, *, only_end: bool) -> bytes:
        data = bytearray()
        while stream and (chunk := await stream.read(2**16)):
            data += chunk
            if only_end:
                del data[:-2000]
            elif len(data) > _MAX_OUTPUT:
                raise BadInput(f"{name} gave more than {_MAX_OUTPUT // 10**6} MB. Ask for less.")
        return bytes(data)

    try:
        async with asyncio.timeout(seconds):
            assert process.stdin
            process.stdin.write(given)
            process.stdin.close()
            out, errors = await asyncio.gather(
                collect(process.stdout, only_end=False), collect(process.stderr, only_end=True)
            )
            return await process.wait(), out, errors
    except TimeoutError:
        raise BadInput(f"{name} was stopped after {seconds:g} s.") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
