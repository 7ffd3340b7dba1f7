import asyncio
import os

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from common import WORKER_OPTIONS, take_jobs
    from pydantic_agents import UNLIMITED, lead, reader
    from pydantic_ai.durable_exec.temporal import AgentPlugin, PydanticAIPlugin
    from temporalio.client import Client
    from temporalio.worker import Worker


@workflow.defn
class Lead:
    @workflow.run
    async def run(self, task: str) -> str:
        return (await lead.run(task, usage_limits=UNLIMITED)).output


async def main():
    client, queue = (
        await Client.connect(os.environ["TEMPORAL_ADDRESS"], plugins=[PydanticAIPlugin()]),
        os.environ["QUEUE"],
    )
    plugins = [AgentPlugin(lead), AgentPlugin(reader)]
    async with Worker(client, task_queue=queue, workflows=[Lead], plugins=plugins, **WORKER_OPTIONS):
        await take_jobs(lambda task, id: client.execute_workflow(Lead.run, task, id=id, task_queue=queue))


if __name__ == "__main__":
    asyncio.run(main())
