import asyncio
import os
from datetime import timedelta

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from common import CHILD_PROMPT, LEAD_PROMPT, MODEL, WORKER_OPTIONS, read_doc, take_jobs
    from langchain_core.tools import tool
    from temporalio.client import Client
    from temporalio.deepagents import DeepAgentsPlugin, create_temporal_deep_agent, tool_as_activity
    from temporalio.worker import Worker

READ = tool_as_activity(tool(read_doc), start_to_close_timeout=timedelta(seconds=60))


@workflow.defn
class Lead:
    @workflow.run
    async def run(self, task: str) -> str:
        reader = {"name": "reader", "description": "Reads documents.", "system_prompt": CHILD_PROMPT, "tools": [READ]}
        agent = create_temporal_deep_agent(model=MODEL, system_prompt=LEAD_PROMPT, subagents=[reader])
        result = await agent.ainvoke({"messages": [{"role": "user", "content": task}]}, {"recursion_limit": 10_000})
        return str(result["messages"][-1].content)


async def main():
    client, queue = (
        await Client.connect(os.environ["TEMPORAL_ADDRESS"], plugins=[DeepAgentsPlugin()]),
        os.environ["QUEUE"],
    )
    async with Worker(client, task_queue=queue, workflows=[Lead], **WORKER_OPTIONS):
        await take_jobs(lambda task, id: client.execute_workflow(Lead.run, task, id=id, task_queue=queue))


if __name__ == "__main__":
    asyncio.run(main())
