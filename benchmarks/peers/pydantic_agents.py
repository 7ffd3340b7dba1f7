from common import CHILD_PROMPT, LEAD_PROMPT, MODEL, read_doc
from pydantic_ai import Agent, UsageLimits
from pydantic_ai.capabilities import Caching, SetToolMetadata
from pydantic_ai.durable_exec.temporal import TemporalDurability
from pydantic_ai_harness.sub_agents import SubAgent, SubAgents

UNLIMITED = UsageLimits(request_limit=None)
SETTINGS = {"max_tokens": 8192}
reader = Agent(
    MODEL,
    name="reader",
    instructions=CHILD_PROMPT,
    tools=[read_doc],
    model_settings=SETTINGS,
    capabilities=[Caching(), TemporalDurability()],
)
lead = Agent(
    MODEL,
    name="lead",
    instructions=LEAD_PROMPT,
    model_settings=SETTINGS,
    capabilities=[
        Caching(),
        SubAgents(agents=[SubAgent(reader, description="Reads documents.", usage_limits=UNLIMITED)]),
        SetToolMetadata(tools=["delegate_task"], temporal={"child_workflow": {}}),
        TemporalDurability(),
    ],
)
