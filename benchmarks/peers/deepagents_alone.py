import asyncio
import os

from common import CHILD_PROMPT, LEAD_PROMPT, MODEL, read_doc, take_jobs
from deepagents import create_deep_agent
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver


async def main():
    reader = {"name": "reader", "description": "Reads documents.", "system_prompt": CHILD_PROMPT, "tools": [read_doc]}
    async with AsyncSqliteSaver.from_conn_string(os.environ["STORE"]) as saver:
        agent = create_deep_agent(model=MODEL, system_prompt=LEAD_PROMPT, subagents=[reader], checkpointer=saver)

        async def run(task, id):
            """With no task, it resumes from the last checkpoint."""
            start = task and {"messages": [{"role": "user", "content": task}]}
            await agent.ainvoke(start, {"configurable": {"thread_id": id}, "recursion_limit": 10_000})

        await take_jobs(run)


asyncio.run(main())
