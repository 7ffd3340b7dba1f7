"""What the peers' programs share. Each runs in an environment of its own, and takes a job on each line of its input."""

import asyncio
import gc
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

MODEL = "anthropic:claude-sonnet-5-6"
LEAD_PROMPT = "You coordinate. Delegate each item, then write a report."
CHILD_PROMPT = "You are a reader. Read the documents, and answer in 200 words."
# These, and the threads and garbage collection in `take_jobs`, are as Retinue's own worker has them.
WORKER_OPTIONS = {"max_concurrent_activities": 500}


async def read_doc(path: str) -> str:
    """Read a document."""
    return await asyncio.to_thread((Path(os.environ["DOCUMENTS"]) / path).read_text)


async def take_jobs(run):
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(64))
    gc.freeze()
    gc.set_threshold(10_000)
    print("ready", flush=True)
    while line := await asyncio.to_thread(sys.stdin.readline):
        began, error = time.perf_counter(), None
        try:
            await asyncio.wait_for(run(**json.loads(line)), 90)
        except Exception as failure:
            error = repr(failure.__cause__ or failure)[:200]
        print(json.dumps({"seconds": time.perf_counter() - began, "error": error}), flush=True)
