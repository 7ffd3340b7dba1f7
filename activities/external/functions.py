"""Asks the process that hosts a job's Python functions."""

import json
import os
from typing import Any

from activities.commands import run_command
from retinue.errors import BadInput
from retinue.jobs.job import Job
from retinue.processes import IMPORT_ROOT, keyless_environment, module_command
from retinue.text import one_line


async def ask_functions(job: Job, name: str, **request: object) -> Any:
    given = json.dumps({"file": str(job.tools), **request}).encode()
    command, seconds = module_command("retinue.function_host", str(os.getpid())), job.tool_timeout.total_seconds()
    status, out, _ = await run_command(name, command, IMPORT_ROOT, keyless_environment(), seconds, given)
    if not out.endswith(b"\n"):
        raise BadInput(f"{name} ended its process with status {status}, and gave no answer.")
    answer = json.loads(out)
    if "error" in answer:
        raise BadInput(f"{name} failed. {one_line(answer['error'], 1000)}")
    return answer["value"]
